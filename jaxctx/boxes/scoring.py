"""Average precision, and how sure a gain in it is."""

import dataclasses
from typing import Any, final

import numpy as np
from jaxtyping import Float, Int

from jaxctx.boxes.alignment import align_sources
from jaxctx.boxes.detections import Detections
from jaxctx.boxes.matching import Matcher
from jaxctx.boxes.metrics import METRICS
from jaxctx.boxes.thresholds import IOU, OperatingPoint, operating_point, operating_points
from jaxctx.boxes.truth import Truth
from jaxctx.errors import InputError, some_of
from jaxctx.groups import Groups, deal_folds, number_groups
from jaxctx.image_ids import match_ids
from jaxctx.tables import Table

_DRAWS = 200
_FEWEST_GROUPS, _MOST_GROUPS = 5, 100


@final
@dataclasses.dataclass(frozen=True)
class Evaluation:
    """AP is in points, from 0 to 100. `before` scores the detections given as `against`."""

    metric: str
    images: int
    ap: float
    ap_at: dict[float, float]  # by IoU threshold
    per_class: dict[str, float]
    objects: dict[str, int]
    not_searched: tuple[str, ...]
    before: "Evaluation | None" = None
    interval: tuple[float, float] | None = None  # holds the gain with 95% confidence
    at_threshold: OperatingPoint | None = None
    per_class_at_threshold: dict[str, OperatingPoint] | None = None

    @property
    def gain(self) -> float | None:
        return None if self.before is None else self.ap - self.before.ap

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.tables()))

    def tables(self) -> list[Table]:
        def cells(after: float, before: float) -> list[str]:
            if self.before is None:
                return [f"{after:.2f}"]
            return [f"{before:.2f}", f"{after:.2f}", f"{after - before:+.2f}"]

        old = self.before or self
        rows = [
            [name, f"{self.objects[name]:,}", *cells(ap, old.per_class[name])]
            for name, ap in self.per_class.items()
        ]
        rows.append(["mean", f"{sum(self.objects.values()):,}", *cells(self.ap, old.ap)])
        for iou in (0.5, 0.75) if len(self.ap_at) > 1 else ():
            rows.append([f"mean at IoU {iou}", "", *cells(self.ap_at[iou], old.ap_at[iou])])
        columns = ["class", "objects", *(["before", "after", "gain"] if self.before else ["AP"])]
        title = f"{METRICS[self.metric].title}, on {self.images:,} images"
        return [Table(title, columns, rows, self._notes()), *self._threshold_tables()]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        result: dict[str, Any] = {"metric": self.metric, "images": self.images, "ap": self.ap}
        if len(self.ap_at) > 1:
            result |= {"ap50": self.ap_at[0.5], "ap75": self.ap_at[0.75]}
        classes = {n: {"objects": self.objects[n], "ap": ap} for n, ap in self.per_class.items()}
        if self.before:
            result |= {"before": self.before.ap, "gain": self.gain, "interval": self.interval}
            for name, ap in self.before.per_class.items():
                classes[name] |= {"before": ap, "gain": self.per_class[name] - ap}
        if self.at_threshold:
            points = (self.per_class_at_threshold or {}).items()
            by_class = {name: _as_dict(point) for name, point in points}
            result["at_threshold"] = _as_dict(self.at_threshold) | {"classes": by_class}
        return result | {"classes": classes, "not_searched": self.not_searched}

    def _notes(self) -> str:
        notes = []
        if self.not_searched:
            notes.append(f"Left out, as they have no result file: {some_of(self.not_searched)}.")
        if self.interval:
            low, high = self.interval
            notes.append(f"Gain {self.gain:+.2f}, 95% interval {low:+.2f} to {high:+.2f}.")
        elif self.before:
            notes.append(f"An interval takes {_FEWEST_GROUPS} groups of images or more.")
        return "\n".join(notes)

    def _threshold_tables(self) -> list[Table]:
        if self.at_threshold is None:
            return []
        points = [*(self.per_class_at_threshold or {}).items(), ("all", self.at_threshold)]
        rows = [
            [name, f"{p.precision:.1%}", f"{p.recall:.1%}", f"{p.misses:,}", f"{p.false_alarms:,}"]
            for name, p in points
        ]
        title = f"Boxes that score {self.at_threshold.threshold:g} or more, at IoU {IOU}"
        return [Table(title, ["class", "precision", "recall", "misses", "false alarms"], rows)]


def evaluate(
    found: Detections,
    truth: Truth,
    *,
    metric: str | None = None,
    against: Detections | None = None,
    groups: Groups | None = None,
    threshold: float | None = None,
) -> Evaluation:
    """Score `found`, and with `against` its gain over those detections.

    The interval resamples whole `groups` of images, or else runs of neighbouring ids. `threshold`
    adds the counts for the boxes that score at least that.
    """
    sources, truth = align_sources([found] if against is None else [found, against], truth)
    sources = [source.take_images(truth.labelled_images) for source in sources]
    truth = truth.take_images(truth.labelled_images)
    return evaluate_aligned(sources, truth, metric, groups and _respelt(groups, truth), threshold)


def evaluate_aligned(
    sources: list[Detections],
    truth: Truth,
    metric: str | None,
    groups: Groups | None,
    threshold: float | None,
) -> Evaluation:
    """`evaluate` for one or two sources that are on the truth's classes and labelled images."""
    after, *others = (Matcher(source, truth, metric) for source in _searched_alike(sources))
    result, score = _scored(after), after.found.score
    for before in others:
        group = number_groups(truth.image_ids, groups)
        old = _scored(before)
        interval = gain_interval(result.ap - old.ap, after, score, before, group)
        result = dataclasses.replace(result, before=old, interval=interval)
    if threshold is None:
        return result
    points = zip(truth.classes, operating_points(after, score, threshold), strict=True)
    return dataclasses.replace(
        result,
        at_threshold=operating_point(after, score, threshold),
        per_class_at_threshold={name: point for name, point in points if any(point[1:])},
    )


def gain_interval(
    gain: float,
    after: Matcher,
    score_after: Float[np.ndarray, "box"],
    before: Matcher,
    group: Int[np.ndarray, "image"],
) -> tuple[float, float] | None:
    """A 95% interval about `gain`, in points, from a paired bootstrap. None with too few groups."""
    if group.max(initial=0) >= _MOST_GROUPS:
        group = deal_folds(group, _MOST_GROUPS)
    groups = int(group.max(initial=0)) + 1
    if groups < _FEWEST_GROUPS:
        return None
    draws = np.random.default_rng(0).multinomial(groups, np.full(groups, 1 / groups), _DRAWS)
    gains = after.resampled_ap(score_after, group, draws)
    gains -= before.resampled_ap(before.found.score, group, draws)
    resampled = 100 * np.nanmean(gains[~np.isnan(gains).all(1)], 1)
    freedom = groups - 1
    student = 1.96 + 2.4 / freedom + 3.4 / freedom**2  # within 0.01 of the 97.5% quantile of t
    margin = student * np.std(resampled, ddof=1) * np.sqrt(groups / freedom)
    return float(gain - margin), float(gain + margin)


def _searched_alike(sources: list[Detections]) -> list[Detections]:
    """Two means can be compared only over the same classes: those that either side looked for."""
    masks = [source.searched for source in sources if source.searched is not None]
    searched = np.any(masks, 0) if len(masks) == len(sources) else None
    return [dataclasses.replace(source, searched=searched) for source in sources]


def _scored(matcher: Matcher) -> Evaluation:
    scored, objects, names = matcher.scored_classes, matcher.objects(), matcher.truth.classes
    if not scored.any():
        raise InputError("The truth has no objects of the detections' classes in these images.")
    ap = 100 * matcher.ap_by_threshold(matcher.found.score)
    by_threshold = zip(matcher.metric.thresholds, ap[:, scored].mean(1).tolist(), strict=True)
    return Evaluation(
        metric=matcher.metric.name,
        images=len(matcher.truth.image_ids),
        ap=float(ap[:, scored].mean()),
        ap_at={round(iou, 2): value for iou, value in by_threshold},
        per_class={names[i]: float(ap[:, i].mean()) for i in np.flatnonzero(scored)},
        objects={names[i]: int(objects[i]) for i in np.flatnonzero(scored)},
        not_searched=tuple(names[i] for i in np.flatnonzero((objects > 0) & ~scored)),
    )


def _respelt(groups: Groups, truth: Truth) -> Groups:
    values = list(groups.values())
    place = match_ids(truth.image_ids, list(map(str, groups)), truth.image_files)
    return {name: values[i] for name, i in zip(truth.image_ids, place, strict=True) if i >= 0}


def _as_dict(point: OperatingPoint) -> dict[str, Any]:
    return point._asdict() | {"precision": point.precision, "recall": point.recall}
