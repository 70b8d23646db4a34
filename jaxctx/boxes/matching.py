"""The one matcher behind training targets, scores and reports."""

import functools
from collections.abc import Iterator, Sequence
from typing import final

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxctx.boxes.curves import Steps, average_precision, coarser, find_steps
from jaxctx.boxes.detections import Detections
from jaxctx.boxes.metrics import metric_named
from jaxctx.boxes.overlaps import Overlaps, find_overlaps, places_in_runs, starts_of_runs
from jaxctx.boxes.truth import Truth
from jaxctx.groups import id_order

TRUE, FALSE, IGNORED = 1, 0, -1
_DRAWS_AT_ONCE = 8


@final
class Matcher:
    """The overlaps of aligned detections and truth, ready to judge any scores for those boxes.

    `best_object` is the truth's row that each box overlaps most among its class, or -1, and
    `best_iou` is by how much. `scored_classes` are those that mean AP is taken over.
    """

    def __init__(self, found: Detections, truth: Truth, metric: str | None = None) -> None:
        if found.image_ids != truth.image_ids or found.classes != truth.classes:
            raise ValueError("Call `align(found, truth)` before matching them.")
        self.found, self.truth, self.metric = found, truth, metric_named(metric or truth.metric)
        width, second_choice = len(found.classes), self.metric.second_choice
        self._cell = found.image.astype(np.int64) * width + found.label
        pairs = find_overlaps(
            found.boxes,
            self._cell,
            truth.boxes,
            truth.image.astype(np.int64) * width + truth.label,
            truth.ignored if second_choice else None,
        )
        # Of two equal overlaps COCO takes the later object, and VOC the earlier.
        later_first = -pairs.object if second_choice else pairs.object
        pairs = pairs.take(np.lexsort((later_first, -pairs.iou, pairs.box)))
        if not second_choice:
            pairs = pairs.take(starts_of_runs(pairs.box))
        self._claims = pairs.take(~truth.ignored[pairs.object])
        _, self._excuse = _best(pairs.take(truth.ignored[pairs.object]), len(found))
        self.best_object, self.best_iou = _best(
            self._claims if second_choice else pairs, len(found)
        )
        exhaustive = truth.exhaustive(found.image, found.label)
        self._unmatched = np.where(exhaustive, FALSE, IGNORED).astype(np.int8)
        self.scored_classes = self.objects() > 0
        if found.searched is not None:
            self.scored_classes &= found.searched

    def objects(self, weights: Float[np.ndarray, "image"] | None = None) -> Float[np.ndarray, "c"]:
        """How many objects of each class there are to find."""
        wanted = ~self.truth.ignored
        weight = None if weights is None else weights[self.truth.image[wanted]]
        return np.bincount(self.truth.label[wanted], weight, len(self.truth.classes))

    def ranking(self, score: Float[np.ndarray, "box"]) -> Int[np.ndarray, "box"]:
        """Rows by falling score. Ties go by image id and then by the box, never by row order."""
        falling = -np.asarray(score)[self._tie_order]
        order = np.argsort(falling)
        tie = np.cumsum(starts_of_runs(falling[order]))  # two quick sorts beat one stable sort
        return self._tie_order[np.sort(tie << 32 | order) & 0xFFFFFFFF]

    def outcomes(
        self, score: Float[np.ndarray, "box"], thresholds: Sequence[float] | None = None
    ) -> Int[np.ndarray, "threshold box"]:
        """1 for a true box, 0 for a false one, -1 where the truth cannot say.

        Every box is judged, even past the number of boxes an image that the metric counts.
        """
        return self._outcomes(self.ranking(score), thresholds)

    def average_precision(
        self,
        score: Float[np.ndarray, "box"],
        weights: Float[np.ndarray, "image"] | None = None,
    ) -> Float[np.ndarray, "class"]:
        """Each class's AP from 0 to 1, with each image counted `weights` times. NaN if unscored."""
        return self.ap_by_threshold(score, weights).mean(0)

    def ap_by_threshold(
        self,
        score: Float[np.ndarray, "box"],
        weights: Float[np.ndarray, "image"] | None = None,
    ) -> Float[np.ndarray, "threshold class"]:
        weight = np.ones(len(self.found.image_ids)) if weights is None else weights.astype(float)
        objects = self.objects(weight) * self.scored_classes
        rows = []
        for steps in self._steps(score):
            boxes = np.bincount(steps.box_step, weight[steps.box_image], len(steps.label))
            hits = weight[steps.image]
            rows.append(average_precision(steps.label, hits, boxes, objects, self.metric.recalls))
        return np.array(rows)

    def resampled_ap(
        self,
        score: Float[np.ndarray, "box"],
        group: Int[np.ndarray, "image"],
        weights: Float[np.ndarray, "draw group"],
    ) -> Float[np.ndarray, "draw class"]:
        """`average_precision` under many weightings of a few groups.

        Long curves are made coarser, which shifts the results but hardly changes their spread.
        """
        groups, wanted = weights.shape[1], ~self.truth.ignored

        def table(row: Int[np.ndarray, "n"], image: Int[np.ndarray, "n"], rows: int) -> np.ndarray:
            cells = np.bincount(group[image] * rows + row, minlength=groups * rows)
            return cells.reshape(groups, rows).astype(float)

        by_class = self.truth.label[wanted], self.truth.image[wanted], len(self.truth.classes)
        objects = weights @ table(*by_class) * self.scored_classes
        total = np.zeros(objects.shape)
        for steps in self._steps(score):
            joined = coarser(steps.label, len(self.metric.thresholds))
            label = steps.label[starts_of_runs(joined)]
            hits = table(joined, steps.image, len(label))
            boxes = table(joined[steps.box_step], steps.box_image, len(label))
            for start in range(0, len(weights), _DRAWS_AT_ONCE):
                own = slice(start, start + _DRAWS_AT_ONCE)
                sums = weights[own] @ hits, weights[own] @ boxes, objects[own]
                total[own] += average_precision(label, *sums, self.metric.recalls)
        return total / len(self.metric.thresholds)

    @functools.cached_property
    def _tie_order(self) -> Int[np.ndarray, "box"]:
        found = self.found
        image_rank = np.argsort(id_order(found.image_ids))
        # Unrelated weights give different boxes different sums.
        fingerprint = (found.boxes * np.sqrt([2, 3, 5, 7])).sum(1) + found.label * np.pi
        return _stable_by(image_rank[found.image], np.argsort(fingerprint))

    def _outcomes(
        self, ranking: Int[np.ndarray, "box"], thresholds: Sequence[float] | None
    ) -> Int[np.ndarray, "threshold box"]:
        thresholds = self.metric.thresholds if thresholds is None else thresholds
        rank = np.empty_like(ranking)
        rank[ranking] = np.arange(len(ranking))
        result = np.tile(self._unmatched, (len(thresholds), 1))
        for outcome, threshold in zip(result, thresholds, strict=True):
            outcome[(self._excuse >= threshold) & (self._excuse > 0)] = IGNORED
            claims = self._claims.take(self._claims.iou >= threshold)
            outcome[_winners(claims, rank, len(self.truth))] = TRUE
        return result

    def _steps(self, score: Float[np.ndarray, "box"]) -> Iterator[Steps]:
        ranking = self.ranking(score)
        order = _stable_by(self.found.label, ranking[self._counted(ranking)[ranking]])
        label, image = self.found.label[order], self.found.image[order]
        for outcome in self._outcomes(ranking, None):
            yield find_steps(label, image, outcome[order])

    def _counted(self, ranking: Int[np.ndarray, "box"]) -> Bool[np.ndarray, "box"]:
        counted = np.ones(len(ranking), bool)
        if self.metric.most is not None:
            most, per = self.metric.most
            cell = self.found.image if per == "an image" else self._cell
            crowded = (np.bincount(self.found.image) > most)[self.found.image]
            order = _stable_by(cell, ranking[crowded[ranking]])
            counted[order] = places_in_runs(cell[order]) < most
        return counted


def _winners(
    claims: Overlaps, rank: Int[np.ndarray, "box"], objects: int
) -> Int[np.ndarray, "won"]:
    """The boxes that get an object, if each in order of rank takes the best one that is left.

    A box need not wait for its turn once no better box has any claim on its favourite object, so a
    few rounds settle every image at once.
    """
    box, target = claims.box, claims.object
    won = np.zeros(len(rank), bool)
    taken = np.zeros(objects, bool)
    while len(box):
        strongest = np.full(objects, len(rank))
        np.minimum.at(strongest, target, rank[box])
        settled = starts_of_runs(box) & (strongest[target] == rank[box])
        won[box[settled]] = taken[target[settled]] = True
        left = ~won[box] & ~taken[target]
        box, target = box[left], target[left]
    return np.flatnonzero(won)


def _best(pairs: Overlaps, boxes: int) -> tuple[Int[np.ndarray, "box"], Float[np.ndarray, "box"]]:
    first = pairs.take(starts_of_runs(pairs.box))
    target, iou = np.full(boxes, -1), np.zeros(boxes)
    target[first.box], iou[first.box] = first.object, first.iou
    return target, iou


def _stable_by(key: Int[np.ndarray, "box"], rows: Int[np.ndarray, "row"]) -> Int[np.ndarray, "row"]:
    """The rows sorted by their key, and otherwise left in order. Short keys sort in linear time."""
    short = key[rows].astype(np.min_scalar_type(key.max(initial=0)))
    return rows[np.argsort(short, kind="stable")]
