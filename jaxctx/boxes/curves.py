"""Precision-recall curves of all classes at once, and the area under them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxctx.boxes.overlaps import places_in_runs, starts_of_runs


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


def average_precision(
    label: Int[np.ndarray, "step"],
    hits: Float[np.ndarray, "step"],
    boxes: Float[np.ndarray, "step"],
    objects: Float[np.ndarray, "class"],
    recalls: Sequence[float] | None,
) -> Float[np.ndarray, "class"]:
    """AP from the weight of true boxes and of all boxes in each step. NaN with no objects."""
    start = np.arange(len(label)) - places_in_runs(label)

    def so_far(values: Float[np.ndarray, "step"]) -> Float[np.ndarray, "step"]:
        total = np.cumsum(values)
        return total - (total - values)[start]

    found = so_far(hits)
    precision = found / np.maximum(so_far(boxes), 1e-12)
    recall = found / np.maximum(objects[label], 1e-12)
    # Later classes lie lower, so one running maximum from the right serves them all.
    envelope = np.maximum.accumulate((precision - 2 * label)[::-1])[::-1] + 2 * label
    if recalls is not None:
        recall = np.searchsorted(recalls, recall, "right") / len(recalls)
    width = np.where(starts_of_runs(label), recall, np.diff(recall, prepend=0))
    return np.where(objects > 0, np.bincount(label, envelope * width, len(objects)), np.nan)
