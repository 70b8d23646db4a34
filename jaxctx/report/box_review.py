"""A box explanation beside the truth: what was right, what changed, and what is worth a look."""

import functools
from typing import final

import numpy as np
from jaxtyping import Float, Int

from jaxctx.boxes.alignment import align_sources
from jaxctx.boxes.detections import Detections
from jaxctx.boxes.explanation import BoxExplanation
from jaxctx.boxes.matching import FALSE, TRUE, Matcher
from jaxctx.boxes.scoring import Evaluation, evaluate
from jaxctx.boxes.thresholds import IOU
from jaxctx.boxes.truth import Truth
from jaxctx.report.charts import largest

_LEAST_CHANGE, _CONFIDENT, _APART = 0.01, 0.25, 0.1
_MOST_OBJECTS_TO_RESAMPLE = 40_000


@final
class BoxReview:
    """A detector's scores need not be probabilities, so `change` is counted from `chance`: the
    probability that the model gives a box from its score alone."""

    def __init__(self, explanation: BoxExplanation) -> None:
        self.explanation = explanation
        self.before, self.after = explanation.before, explanation.after
        kept = self.before.score.clip(0, 1)
        self.chance = np.where(explanation.rescored, explanation.alone, kept)
        self.change = np.where(explanation.rescored, self.after.score - self.chance, 0)

    def largest_changes(self, most: int) -> Int[np.ndarray, "row"]:
        """If context changed nothing, the likeliest boxes, so that there is something to see."""
        interest = np.abs(self.change) + 1e-9 * self.chance * self.explanation.rescored
        return self.one_an_image(interest, most)

    def one_an_image(self, interest: Float[np.ndarray, "box"], most: int) -> Int[np.ndarray, "row"]:
        """The most interesting box of each of the most interesting images."""
        best = np.zeros(len(self.before.image_ids))
        np.maximum.at(best, self.before.image, interest)
        leads = np.flatnonzero(interest == best[self.before.image])
        leads = leads[np.unique(self.before.image[leads], return_index=True)[1]]
        return leads[largest(interest[leads], most)]


@final
class BoxVerdict:
    """`before` and `after` are the explanation's rows, on the truth's images and classes."""

    def __init__(self, review: BoxReview, truth: Truth, metric: str | None) -> None:
        (self.before, self.after), self.truth = align_sources([review.before, review.after], truth)
        self.review, self.matcher = review, Matcher(self.after, self.truth, metric)
        self.scores = {"before": self.before.score, "after": self.after.score}
        self.outcomes = {
            when: self.matcher.outcomes(score, [IOU])[0] for when, score in self.scores.items()
        }

    def evaluate(self, found: Detections) -> Evaluation:
        return evaluate(found, self.truth, metric=self.matcher.metric.name)

    @functools.cached_property
    def results(self) -> tuple[Evaluation, Evaluation]:
        """Before and after."""
        return self.evaluate(self.before), self.evaluate(self.after)

    def interval(self) -> tuple[float, float] | None:
        """For the gain, unless there are so many objects that it is both narrow and slow."""
        if len(self.truth) > _MOST_OBJECTS_TO_RESAMPLE:
            return None
        metric = self.matcher.metric.name
        return evaluate(self.after, self.truth, against=self.before, metric=metric).interval

    @functools.cached_property
    def rankings(self) -> dict[str, tuple[Int[np.ndarray, "box"], Int[np.ndarray, "box"]]]:
        """The rows by falling score, and their classes."""
        orders = {when: self.matcher.ranking(score) for when, score in self.scores.items()}
        return {when: (rows, self.after.label[rows]) for when, rows in orders.items()}

    def unannotated(self, most: int) -> Int[np.ndarray, "row"]:
        """Confident boxes where the truth has nothing of their class."""
        alone = (self.outcomes["after"] == FALSE) & (self.matcher.best_iou < _APART)
        confident = self.review.explanation.rescored & (self.after.score >= _CONFIDENT)
        return self.review.one_an_image(self.after.score * (alone & confident), most)

    def made_worse(self, most: int) -> Int[np.ndarray, "row"]:
        """True boxes that fell, and false ones that rose."""
        outcome, change = self.outcomes["after"], self.review.change
        harm = np.select([outcome == TRUE, outcome == FALSE], [-change, change])
        return self.review.one_an_image(harm * (harm >= _LEAST_CHANGE), most)
