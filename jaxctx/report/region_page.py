"""The page that shows why the labels of regions changed."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from jaxtyping import Float

from jaxctx.regions.explanation import ImageExplanation, RegionsExplanation
from jaxctx.regions.segments import VOID, Segments
from jaxctx.report import region_charts
from jaxctx.report.charts import largest, rounded, short
from jaxctx.report.page import (
    MOST_CASES,
    PICTURE_SIDE,
    Case,
    CaseList,
    Section,
    Tile,
    picture_url,
    render,
)

Interest = Callable[[ImageExplanation], Float[np.ndarray, "segment"]]

_CONFIDENT = 0.7


def region_page(explanation: RegionsExplanation) -> str:
    def listed(title: str, note: str, interest: Interest) -> CaseList:
        images = explanation.images
        peaks = np.array([interest(image).max(initial=0) for image in images])
        chosen = (images[i] for i in largest(peaks, MOST_CASES))
        cases = (_case(explanation, image, int(interest(image).argmax())) for image in chosen)
        return CaseList(title, note, cases)

    note = "The largest regions that context gave another label, with most confidence."
    lists = [listed("Largest changes", note, _change)]
    tables = [region_charts.cooccurrence(explanation)], region_charts.relations(explanation)
    sections = [Section("What the model goes by", tables)]
    if judged := bool(explanation.confusion().any()):
        note = "Regions where the model is confident and the truth says otherwise, or nothing."
        lists.append(listed("Likely annotation mistakes", note, _doubt))
        note = "Regions that appearance had right, and context got wrong."
        lists.append(listed("Made worse", note, _harm))
        confusions = [region_charts.confusion(explanation, before) for before in (False, True)]
        gains = region_charts.gains(explanation)
        sections.insert(0, Section("Did it help?", [[gains], confusions]))
    return render("regions", _tiles(explanation, judged), lists, sections)


def _weight(image: ImageExplanation) -> Float[np.ndarray, "segment"]:
    return image.confidence * np.sqrt(image.segments.area / image.segments.index.size)


def _change(image: ImageExplanation) -> Float[np.ndarray, "segment"]:
    """Unchanged regions come last, so that there is something to see when nothing changed."""
    return _weight(image) * np.where(image.before != image.after, 1, 1e-6)


def _doubt(image: ImageExplanation) -> Float[np.ndarray, "segment"]:
    disputed = (image.truth != image.after) & (image.confidence >= _CONFIDENT)
    return disputed * image.confidence * _weight(image) ** 0.1  # size only breaks near ties


def _harm(image: ImageExplanation) -> Float[np.ndarray, "segment"]:
    return _weight(image) * ((image.truth == image.before) & (image.truth != image.after))


def _tiles(explanation: RegionsExplanation, judged: bool) -> list[Tile]:
    images = explanation.images
    changed = sum((image.before != image.after).sum() for image in images)
    count = sum(len(image.after) for image in images)
    tiles = [
        Tile("Regions", f"{count:,}", f"in {len(images):,} images"),
        Tile("Changed", f"{changed:,}", "by context"),
    ]
    if not judged:
        return tiles
    old, new = explanation.confusion(before=True), explanation.confusion()
    before, after = (100 * counts.trace() / counts.sum() for counts in (old, new))
    return [
        Tile(
            "Regions right", f"{before:.1f} → {after:.1f}", f"percent of {new.sum():,} with truth"
        ),
        Tile("Gain", f"{after - before:+.1f}", "over appearance alone"),
        *tiles,
    ]


def _case(explanation: RegionsExplanation, image: ImageExplanation, chosen: int) -> Case:
    shape = np.array(image.segments.index.shape)
    height, width = np.ceil(shape * PICTURE_SIDE / shape.max()).astype(int).tolist()
    drawn = image.segments.resized(height, width)
    truth = np.full(len(drawn), VOID) if image.truth is None else image.truth
    classes = {
        label: {"name": short(explanation.classes[label]), "colour": explanation.colours[label]}
        for label in np.setdiff1d([image.before, image.after, truth], [VOID]).tolist()
    }
    order = np.lexsort((-image.segments.area, image.before == image.after)).tolist()
    items = [
        {
            "number": int(drawn.numbers[i]),
            "before": int(image.before[i]),
            "after": int(image.after[i]),
            "truth": int(truth[i]),
            "confidence": {
                "before": rounded(image.confidence_before[i], 2),
                "after": rounded(image.confidence[i], 2),
            },
            "shares": {
                "before": rounded(image.shares_before[i]),
                "after": rounded(image.shares[i]),
            },
            **_shape(drawn, i, max(0.7 * height / shape[0], 1)),
        }
        for i in order
    ]
    labels = dict.fromkeys([int(image.before[chosen]), int(image.after[chosen])])
    pixels = explanation.scenes.image(image.id)
    return {
        "id": short(image.id),
        "caption": " → ".join(str(classes[label]["name"]) for label in labels),
        "picture": None if pixels is None else picture_url(pixels),
        "aspect": width / height,
        "size": (width, height),
        "classes": classes,
        "terms": [*map(short, explanation.terms)],
        "judged": image.truth is not None,
        "items": items,
        "chosen": order.index(chosen),
    }


def _shape(segments: Segments, place: int, slack: float) -> dict[str, Any]:
    """A segment's outline as an SVG path, true to within `slack`, and where to write its name."""
    top, left, bottom, right = segments.bounds[place].tolist()
    inside = np.pad(segments.index[top:bottom, left:right] == place + 1, 1).view(np.uint8)
    corner = left - 1, top - 1
    rings, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=corner)
    points = (cv2.approxPolyDP(ring, slack, closed=True).ravel() for ring in rings)
    room = cv2.distanceTransform(inside, cv2.DIST_L2, 3)
    roomiest = np.argwhere(room >= 0.9 * room.max())
    y, x = roomiest[np.abs(roomiest - roomiest.mean(0)).sum(1).argmin()].tolist()
    return {
        "outline": "".join(f"M{' '.join(map(str, ring))}Z" for ring in points),
        "spot": (x + corner[0], y + corner[1]),
        "room": round(room.max()),
    }
