"""What a detector does when it is deployed with a cut-off on the score."""

from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxctx.boxes.matching import FALSE, TRUE, Matcher
from jaxctx.errors import InputError

IOU = 0.5


class OperatingPoint(NamedTuple):
    """Counts at IoU 0.5 for the boxes that score `threshold` or more."""

    threshold: float
    hits: int
    false_alarms: int
    misses: int

    @property
    def precision(self) -> float:
        return self.hits / max(self.hits + self.false_alarms, 1)

    @property
    def recall(self) -> float:
        return self.hits / max(self.hits + self.misses, 1)


def operating_points(
    matcher: Matcher, score: Float[np.ndarray, "box"], threshold: float
) -> list[OperatingPoint]:
    """One for each class."""
    if not np.isfinite(threshold):
        raise InputError(f"The threshold is {threshold}. It must be a finite number.")
    outcome, objects = matcher.outcomes(score, [IOU])[0], _objects(matcher)
    hits, false_alarms = (
        np.bincount(
            matcher.found.label[(outcome == kind) & (score >= threshold)], None, len(objects)
        )
        for kind in (TRUE, FALSE)
    )
    counts = np.column_stack([hits, false_alarms, objects - hits])
    return [OperatingPoint(threshold, *row) for row in counts.tolist()]


def operating_point(
    matcher: Matcher, score: Float[np.ndarray, "box"], threshold: float
) -> OperatingPoint:
    """For all classes together."""
    counts = np.array([point[1:] for point in operating_points(matcher, score, threshold)], int)
    return OperatingPoint(threshold, *counts.reshape(-1, 3).sum(0).tolist())


def matching_threshold(
    matcher: Matcher,
    old_score: Float[np.ndarray, "box"],
    new_score: Float[np.ndarray, "box"],
    old_threshold: float,
    keep: Literal["precision", "recall"],
    old_matcher: Matcher | None = None,
) -> OperatingPoint:
    """The cut-off on the new scores that keeps one of the two, with the most of the other.

    If none reaches the old figure, it is the one that comes nearest. `old_matcher` is for old
    scores that belong to other boxes.
    """
    old = operating_point(old_matcher or matcher, old_score, old_threshold)
    if not len(new_score):
        return operating_point(matcher, new_score, old_threshold)
    order = matcher.ranking(new_score)
    outcome, score = matcher.outcomes(new_score, [IOU])[0][order], new_score[order]
    cuts = np.flatnonzero(np.append(score[1:] != score[:-1], True))
    hits, false_alarms = np.cumsum(outcome == TRUE)[cuts], np.cumsum(outcome == FALSE)[cuts]
    precision = hits / np.maximum(hits + false_alarms, 1)
    if keep == "precision":
        ranks = -false_alarms, hits, np.minimum(precision, old.precision)
    else:
        ranks = hits, precision, np.minimum(hits, old.hits)
    return operating_point(matcher, new_score, float(score[cuts[np.lexsort(ranks)[-1]]]))


def _objects(matcher: Matcher) -> Int[np.ndarray, "class"]:
    return (matcher.objects() * matcher.scored_classes).astype(int)
