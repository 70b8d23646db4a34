"""Refuse detections and truth that do not belong together, and say what would fit."""

import shlex
from collections.abc import Callable, Iterator

import numpy as np
from jaxtyping import Float, Int

from jaxctx.boxes.detections import Detections
from jaxctx.boxes.overlaps import find_overlaps, places_in_runs, starts_of_runs
from jaxctx.boxes.rows import AbstractRows
from jaxctx.boxes.truth import Truth
from jaxctx.errors import InputError, some_of

Boxes = Float[np.ndarray, "box 4"]

_FEW = 10  # so few images or boxes can be out of line by chance
_SAMPLE_IMAGES, _SAMPLE_OBJECTS, _SAMPLE_PAIRS = 500, 100, 300_000
_COCO_IDS = [i for i in range(1, 91) if i not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]

# What a file may have held, and how to get true corners from the corners that we made of it.
_OTHER_READINGS: dict[str, Callable[[Boxes, Boxes], tuple[Boxes, Boxes]]] = {
    "x1 y1 x2 y2, where x y width height is expected": lambda low, high: (low, high - low),
    "x y width height, where x1 y1 x2 y2 is expected": lambda low, high: (low, low + high),
    "centre, width and height, where the top left corner is expected": lambda low, high: (
        low - (high - low) / 2,
        low + (high - low) / 2,
    ),
    "top left corner, width and height, where the centre is expected": lambda low, high: (
        low + (high - low) / 2,
        high + (high - low) / 2,
    ),
    "y before x": lambda low, high: (low[:, ::-1], high[:, ::-1]),
}


def refuse_other_images(
    found: Detections, place: Int[np.ndarray, "own"], truth: Truth, listed: int
) -> None:
    """`place` holds the detections' own images; the truth's own are the first `listed`."""
    if not len(found):
        return
    shared = int((place < listed).sum())
    wanted = truth.image if found.searched is None else truth.image[found.searched[truth.label]]
    wanted = np.unique(wanted if len(wanted) else truth.image)
    silent = np.setdiff1d(wanted, place)
    extra = place[place >= listed]
    few_shared = min(len(place), listed) - shared > max(_FEW, shared)
    small_part = len(silent) > max(_FEW, 0.4 * len(wanted))
    mostly_empty = not truth.lists_empty_images and len(extra) > max(_FEW, 3 * shared)
    if shared and not (few_shared or small_part or mostly_empty):
        return
    ours = (found.image_ids[i] for i in (extra if len(extra) else place))
    theirs = (truth.image_ids[i] for i in (silent if len(silent) else range(listed)))
    raise InputError(
        f"The detections cover {len(place):,} images and the truth {listed:,}, with {shared:,} in "
        f"common. The detections have {some_of(ours, 3)}; the truth has {some_of(theirs, 3)}. "
        "If these are the right files, pass --only with a list of the images to use."
    )


def refuse_misfit(found: Detections, truth: Truth) -> None:
    """Compare the strongest boxes of some images with the objects there."""
    sample, objects = _sample(found, truth)
    _refuse_other_scale(sample, objects)
    _refuse_other_reading(sample, objects)
    refuse_boxes_outside(found)
    _refuse_other_classes(sample, objects)


def refuse_boxes_outside(found: Detections) -> None:
    if found.coordinates == "normalised" or found.image_sizes is None:
        return
    x1, y1, x2, y2 = found.boxes.T
    widths, heights = found.image_sizes.T[:, found.image]
    outside = np.flatnonzero((x1 + x2 > 2 * widths) | (y1 + y2 > 2 * heights))
    if len(outside) > max(3, 0.1 * len(found)):
        row = outside[0]
        raise InputError(
            f"{len(outside):,} of {len(found):,} boxes lie outside their image, such as "
            f"{found.boxes[row].round(1).tolist()} in {found.image_ids[found.image[row]]!r}, which "
            f"is {widths[row]:g} x {heights[row]:g}. If the images were resized, pass --image-info "
            "with annotations that give the sizes which the boxes refer to."
        )


def _sample(found: Detections, truth: Truth) -> tuple[Detections, Truth]:
    """Images spread over the set, each with a few more boxes than it has objects."""
    images = len(truth.image_ids)
    count = np.bincount(truth.image, minlength=images)
    both = np.flatnonzero(count * np.bincount(found.image, minlength=images))
    pairs = count[both] @ np.minimum(count[both], _SAMPLE_OBJECTS)
    chosen = np.zeros(images, bool)
    chosen[both[:: max(len(both) // _SAMPLE_IMAGES, int(pairs) // _SAMPLE_PAIRS) + 1]] = True

    def first(image: Int[np.ndarray, "box"], key: np.ndarray, most: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(chosen[image])
        rows = rows[np.lexsort((key[rows], image[rows]))]
        return rows[places_in_runs(image[rows]) < most[image[rows]]]

    return (
        found.take(first(found.image, -found.score, count + 2)),
        truth.take(first(truth.image, truth.ignored, np.full(images, _SAMPLE_OBJECTS))),
    )


def _hits(found: Detections, ours: Boxes, truth: Truth, theirs: Boxes) -> int:
    return len(set(find_overlaps(ours, found.image, theirs, truth.image, least=0.6).object))


def _refuse_other_scale(found: Detections, truth: Truth) -> None:
    if not len(found):
        return
    ours, theirs = (np.median(side.boxes[:, 2:]) for side in (found, truth))
    if min(ours, theirs) <= 1 and max(ours, theirs) > 8:
        small, large = ("detections", "truth") if ours < theirs else ("truth", "detections")
        raise InputError(
            f"The boxes of the {small} are normalised (from 0 to 1) and those of the {large} are "
            f"in pixels, though both formats call for {found.coordinates} here. They would fit if "
            f"those of the {small} were multiplied by each image's width and height."
        )


def _refuse_other_reading(found: Detections, truth: Truth) -> None:
    hits = _hits(found, found.boxes, truth, truth.boxes)
    if hits > len(truth) / 2:
        return
    options = {}
    for reading, convert in _OTHER_READINGS.items():
        ours, theirs = (np.hstack(convert(*np.hsplit(s.boxes, 2))) for s in (found, truth))
        options["detections", reading] = _hits(found, ours, truth, truth.boxes)
        options["truth", reading] = _hits(found, found.boxes, truth, theirs)
    # A fault on one side looks like the opposite fault on the other, and the truth is seldom wrong.
    side, reading = max(
        options, key=lambda key: options[key] * (2 if key[0] == "detections" else 1)
    )
    if (better := options[side, reading]) >= max(2 * hits + 3, len(truth) / 10):
        raise InputError(
            f"The boxes of the {side} seem to be {reading} (or the other side has the opposite "
            f"fault). Read that way they find {better:,} of {len(truth):,} objects tried, against "
            f"{hits:,}. Convert them and try again."
        )


def _refuse_other_classes(found: Detections, truth: Truth) -> None:
    """Each object votes for the class of the strongest box on it."""
    pairs = find_overlaps(truth.boxes, truth.image, found.boxes, found.image, least=0.5)
    pairs = pairs.take(starts_of_runs(pairs.box))
    meant, said = truth.label[pairs.box], found.label[pairs.object]
    fits, votes = _mutual_favourites(said, meant)
    unsearched = np.zeros(len(found.classes), bool) if found.searched is None else ~found.searched
    # A detector that never looked for sheep may well call them cows.
    wrong = [
        a for a, b in fits.items() if a != b and not (unsearched[b] and truth.labelled_classes[a])
    ]
    wrong_votes = sum(votes[a] for a in wrong)
    strangers = len(found) > 0 and not truth.labelled_classes[found.label].any()
    if wrong and (strangers or wrong_votes >= max(_FEW / 2, 0.2 * len(said))):
        raise InputError(
            "The boxes fit the truth but their classes do not. This would fit: --class-map "
            + shlex.quote(",".join(f"{a}={b}" for a, b in _class_map(found, truth, fits).items()))
        )
    if strangers and len(found) > _FEW:
        ours = (found.classes[i] for i in np.unique(found.label))
        theirs = np.array(truth.classes)[truth.labelled_classes]
        raise InputError(
            f"The detections' classes ({some_of(ours)}) are none of the truth's "
            f"({some_of(theirs)}). Rename them with --class-map."
        )


def _mutual_favourites(
    said: Int[np.ndarray, "vote"], meant: Int[np.ndarray, "vote"]
) -> tuple[dict[int, int], dict[int, int]]:
    """Pairs of classes that each give most of their votes to the other, and those votes."""
    pairs, votes = np.unique(np.stack([said, meant], 1), axis=0, return_counts=True)
    most = np.maximum(np.bincount(said)[pairs[:, 0]], np.bincount(meant)[pairs[:, 1]])
    strong = (votes > 0.6 * most) & (votes > 1)
    first, second = pairs[strong].T.tolist()
    return dict(zip(first, second, strict=True)), dict(zip(first, votes[strong], strict=True))


def _class_map(found: Detections, truth: Truth, fits: dict[int, int]) -> dict[str, str]:
    """A usual renumbering that explains the evidence, or else the evidence itself."""
    evidence = {_called(found, a): _called(truth, b) for a, b in fits.items()}
    for renumbering in _renumberings(found, truth):
        if sum(renumbering.get(a) == b for a, b in evidence.items()) >= 0.9 * len(evidence):
            evidence = renumbering
            break
    return {a: b for a, b in evidence.items() if a != b}


def _called(rows: AbstractRows, label: int) -> str:
    number = rows.class_numbers()[label]
    return rows.classes[label] if number is None else str(number)


def _renumberings(found: Detections, truth: Truth) -> Iterator[dict[str, str]]:
    numbers = sorted(number for number in found.class_ids or () if number is not None)
    for shift in (1, -1):
        yield {str(number): str(number + shift) for number in numbers}
    listed = [_called(truth, label) for label in np.flatnonzero(truth.labelled_classes).tolist()]
    for start in (0, 1):
        yield {str(i): str(number) for i, number in enumerate(_COCO_IDS, start)}
        yield {str(number): str(i) for i, number in enumerate(_COCO_IDS, start)}
        yield {str(i): name for i, name in enumerate(listed, start)}
