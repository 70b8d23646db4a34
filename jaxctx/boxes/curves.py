"""Precision-recall curves of all classes at once, and the area under them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxctx.boxes.overlaps import places_in_runs, starts_of_runs

_ENOUGH_STEPS, _ENOUGH_A_CLASS = 20_000, 400  # over all the curves that are averaged


class Steps(NamedTuple):
    """A curve rises only at a true box, so it is a list of steps, sorted by class and score."""

    label: Int[np.ndarray, "step"]
    image: Int[np.ndarray, "step"]
    # Each box that counts belongs to the first step at or after it.
    box_step: Int[np.ndarray, "counted"]
    box_image: Int[np.ndarray, "counted"]


def find_steps(
    label: Int[np.ndarray, "box"], image: Int[np.ndarray, "box"], outcome: Int[np.ndarray, "box"]
) -> Steps:
    """The steps of boxes that are sorted by class, then by falling score."""
    true = outcome == 1
    step = np.cumsum(true) - true
    counted = (outcome >= 0) & (np.append(label[true], -1)[step] == label)
    return Steps(label[true], image[true], step[counted], image[counted])


def coarser(label: Int[np.ndarray, "step"], curves: int) -> Int[np.ndarray, "step"]:
    """Numbers that join neighbouring steps of a class, and leave enough to show its curve."""
    count = np.bincount(label)[label]
    width = np.minimum(curves * len(label) // _ENOUGH_STEPS, curves * count // _ENOUGH_A_CLASS)
    return np.cumsum(places_in_runs(label) % width.clip(1) == 0) - 1


def average_precision(
    label: Int[np.ndarray, "step"],
    hits: Float[np.ndarray, "*draw step"],
    boxes: Float[np.ndarray, "*draw step"],
    objects: Float[np.ndarray, "*draw class"],
    recalls: Sequence[float] | None,
) -> Float[np.ndarray, "*draw class"]:
    """AP from the weight of true boxes and of all boxes in each step. NaN with no objects."""
    first = np.flatnonzero(starts_of_runs(label))
    lengths = np.diff(first, append=len(label))

    def so_far(values: Float[np.ndarray, "*draw step"]) -> Float[np.ndarray, "*draw step"]:
        total = values.cumsum(-1, float)
        return total - (total[..., first] - values[..., first]).repeat(lengths, -1)

    found = so_far(hits)
    precision = found / np.maximum(so_far(boxes), 1e-12)
    recall = found / np.maximum(objects[..., label[first]], 1e-12).repeat(lengths, -1)
    # Later classes lie lower, so one running maximum from the right serves them all.
    envelope = np.maximum.accumulate((precision - 2 * label)[..., ::-1], -1)[..., ::-1] + 2 * label
    if recalls is not None:
        recall = np.searchsorted(recalls, recall, "right") / len(recalls)
    width = np.diff(recall, prepend=0)
    width[..., first] = recall[..., first]
    area = np.zeros(objects.shape)
    area[..., label[first]] = np.add.reduceat(envelope * width, first, -1)
    return np.where(objects > 0, area, np.nan)
