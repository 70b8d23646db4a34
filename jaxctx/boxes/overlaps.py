"""Which boxes touch which objects, with no table of all against all."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxctx.errors import InputError

MOST_OVERLAPS_A_BOX = 100

_PAIRS_AT_ONCE = 1 << 16
_PAIRS_TO_SPARE = 10_000_000


class Overlaps(NamedTuple):
    """The pairs that overlap at all, sorted by box and then by object."""

    box: Int[np.ndarray, "pair"]
    object: Int[np.ndarray, "pair"]
    iou: Float[np.ndarray, "pair"]

    def take(self, pairs: Int[np.ndarray, "kept"] | Bool[np.ndarray, "pair"]) -> "Overlaps":
        return Overlaps(self.box[pairs], self.object[pairs], self.iou[pairs])


def find_overlaps(
    boxes: Float[np.ndarray, "box 4"],
    box_cell: Int[np.ndarray, "box"],
    objects: Float[np.ndarray, "object 4"],
    object_cell: Int[np.ndarray, "object"],
    crowd: Bool[np.ndarray, "object"] | None = None,
    least: float = 0,
) -> Overlaps:
    """Overlaps within each cell, such as an image. With a crowd, the share of the box in it.

    Those below `least` are left out, and do not count towards the limit.
    """
    by_cell = np.argsort(object_cell, kind="stable")
    first = np.searchsorted(object_cell[by_cell], box_cell)
    count = np.searchsorted(object_cell[by_cell], box_cell, "right") - first
    cuts = np.flatnonzero(np.diff(np.cumsum(count) // _PAIRS_AT_ONCE)) + 1
    pieces, allowed = [], _PAIRS_TO_SPARE + MOST_OVERLAPS_A_BOX * len(boxes)
    for rows in np.split(np.arange(len(boxes)), cuts):
        box = np.repeat(rows, count[rows])
        step = np.arange(len(box)) - np.repeat(np.cumsum(count[rows]) - count[rows], count[rows])
        target = by_cell[first[box] + step]
        ours, theirs = boxes.take(box, 0).T.copy(), objects.take(target, 0).T.copy()
        both = _area(np.maximum(ours[:2], theirs[:2]), np.minimum(ours[2:], theirs[2:]))
        own = _area(ours[:2], ours[2:])
        union = own + _area(theirs[:2], theirs[2:]) - both
        whole = union if crowd is None else np.where(crowd[target], own, union)
        touch = (both > 0) & (both >= least * whole)
        if (allowed := allowed - touch.sum()) < 0:
            raise InputError(
                f"On average a box overlaps more than {MOST_OVERLAPS_A_BOX} others of its class, "
                "which is the limit. Are the image ids right, and the annotations free of copies?"
            )
        pieces.append((box[touch], target[touch], both[touch] / whole[touch]))
    return Overlaps(*map(np.concatenate, zip(*pieces, strict=True)))


def starts_of_runs(values: Int[np.ndarray, "row"]) -> Bool[np.ndarray, "row"]:
    """True for each row that differs from the one before."""
    starts = np.ones(len(values), bool)
    starts[1:] = values[1:] != values[:-1]
    return starts


def places_in_runs(values: Int[np.ndarray, "row"]) -> Int[np.ndarray, "row"]:
    """0, 1, 2 and so on along each run of equal values."""
    row = np.arange(len(values))
    return row - np.maximum.accumulate(row * starts_of_runs(values))


def _area(
    low: Float[np.ndarray, "2 pair"], high: Float[np.ndarray, "2 pair"]
) -> Float[np.ndarray, "pair"]:
    width, height = np.maximum(high - low, 0)
    return width * height
