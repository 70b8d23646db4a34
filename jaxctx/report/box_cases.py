"""One image of the box page: its strongest boxes, and the votes that each one got."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int, UInt8

from jaxctx.boxes.detections import Detections
from jaxctx.report.box_review import BoxReview, BoxVerdict
from jaxctx.report.charts import class_name, largest, rounded, short
from jaxctx.report.page import Case, picture_url

_MOST_BOXES, _MOST_VOTERS, _MOST_OBJECTS = 20, 8, 300


def box_case(
    review: BoxReview,
    verdict: BoxVerdict | None,
    row: int,
    pixels: UInt8[np.ndarray, "height width 3"] | None,
    sources: Sequence[str],
) -> Case:
    """The image of the box in `row`. Its `items` are rows of `boxes`, which holds voters too."""
    before, after = (verdict.before, verdict.after) if verdict else (review.before, review.after)
    rows = np.flatnonzero(after.image == after.image[row])
    ours = rows[review.explanation.rescored[rows]]  # the others' scores are on another scale
    by_old, by_new = (
        ours[np.argsort(-found.score[ours], stable=True)] for found in (before, after)
    )
    listed = by_new[np.isin(by_new, [row, *by_old[:_MOST_BOXES], *by_new[:_MOST_BOXES]])].tolist()
    items = [_item(review, verdict, i, sources) for i in listed]
    frame, aspect = _frame(after, rows, pixels)
    voters = (vote["box"] for item in items for vote in item["votes"])
    boxes = {
        i: {
            "name": class_name(after.classes[after.label[i]]),
            "corners": _within(frame, after.boxes[i]),
            "before": rounded(before.score[i], 4),
            "after": rounded(after.score[i], 4),
        }
        for i in dict.fromkeys([*listed, *voters])
    }
    case = {
        "id": short(after.image_ids[after.image[row]]),
        "caption": f"{boxes[row]['name']} {after.score[row]:.2f} ({review.change[row]:+.2f})",
        "picture": None if pixels is None else picture_url(pixels),
        "aspect": aspect,
        "boxes": boxes,
        "items": items,
        "chosen": listed.index(row),
        "total": len(rows),
        "objects": None,
    }
    if verdict:
        truth = verdict.truth
        case["objects"] = [
            {
                "name": class_name(truth.classes[truth.label[i]]),
                "corners": _within(frame, truth.boxes[i]),
            }
            for i in np.flatnonzero(truth.image == after.image[row])[:_MOST_OBJECTS]
        ]
    return case


def _item(
    review: BoxReview, verdict: BoxVerdict | None, row: int, sources: Sequence[str]
) -> dict[str, Any]:
    """`base`, `own`, `votes` and `rest` add up to the new score's log-odds."""
    parts = review.explanation
    neighbours, votes = parts.neighbours[row], parts.votes[row]
    strongest = largest(np.abs(votes) * (neighbours >= 0), _MOST_VOTERS)
    item = {
        "box": row,
        "alone": rounded(parts.alone[row], 4),
        "base": rounded(parts.base[row]),
        "own": [(short(name), rounded(own[row])) for name, own in parts.own.items()],
        "votes": [{"box": int(neighbours[i]), "vote": rounded(votes[i])} for i in strongest],
        "rest": rounded(votes.sum() - votes[strongest].sum()),
        "outcome": verdict and {when: int(own[row]) for when, own in verdict.outcomes.items()},
        "overlap": verdict and rounded(verdict.matcher.best_iou[row], 2),
    }
    if parts.source_chances is not None and parts.source_shares is not None:
        columns = rounded(parts.source_chances[row], 5), rounded(parts.source_shares[row])
        item["sources"] = list(zip(map(short, sources), *columns, strict=True))
    return item


def _frame(
    found: Detections, rows: Int[np.ndarray, "row"], pixels: UInt8[np.ndarray, "y x 3"] | None
) -> tuple[Float[np.ndarray, "2 2"], float]:
    """The image's origin and size in the boxes' coordinates, and its width over its height."""
    size = found.sizes_or_nan()[found.image[rows[0]]]
    known = bool((size > 0).all())
    if found.coordinates == "normalised":
        frame = np.array([[0, 0], [1, 1]])
    elif known:
        frame = np.array([[0, 0], size])
    else:
        corners = found.boxes[rows].reshape(-1, 2)
        origin = corners.min(0).clip(max=0)
        frame = np.array([origin, (corners.max(0) - origin).clip(1e-9) * 1.03])
    width, height = pixels.shape[1::-1] if pixels is not None else size if known else frame[1]
    return frame, float(np.clip(width / height, 0.1, 10))


def _within(frame: Float[np.ndarray, "2 2"], box: Float[np.ndarray, "4"]) -> list[float]:
    origin, size = frame
    return rounded(((box.reshape(2, 2) - origin) / size).clip(0, 1).ravel(), 4)
