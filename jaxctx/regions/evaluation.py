"""Scoring masks against the truth. A pixel that was left unlabelled counts as wrong."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxctx.errors import InputError, some_of
from jaxctx.groups import Groups, number_groups
from jaxctx.regions.masks import Masks
from jaxctx.regions.segments import LEAST_AREA, VOID, given_regions
from jaxctx.regions.sources import place_of, size_of
from jaxctx.tables import Table
from jaxctx.threads import in_threads


@dataclasses.dataclass(frozen=True, eq=False)
class RegionScores:
    """Counts by true class and label, whose last column is "unlabelled". Scores are in percent.

    A region's label is the commonest among its pixels. `by_group` holds, for regions and for
    pixels, how many are right and how many there are.
    """

    classes: Sequence[str]
    regions: Int[np.ndarray, "true found"]
    pixels: Int[np.ndarray, "true found"]
    by_group: Int[np.ndarray, "group 2 2"]

    @property
    def region_accuracy(self) -> float:
        return float(_percent(self.regions.trace(), self.regions.sum()))

    @property
    def pixel_accuracy(self) -> float:
        return float(_percent(self.pixels.trace(), self.pixels.sum()))

    @property
    def class_accuracy(self) -> float:
        """The mean pixel accuracy of the classes that the truth has."""
        return float(np.nanmean(self.per_class()["pixel_accuracy"]))

    @property
    def mean_iou(self) -> float:
        """Over the classes that the truth or the labels have."""
        return float(np.nanmean(self.per_class()["iou"]))

    def per_class(self) -> dict[str, Float[np.ndarray, "label"]]:
        right, true = self.pixels.diagonal(), self.pixels.sum(1)
        return {
            "region_accuracy": _percent(self.regions.diagonal(), self.regions.sum(1)),
            "pixel_accuracy": _percent(right, true),
            "iou": _percent(right, true + self.pixels.sum(0)[:-1] - right),
        }

    def intervals(self) -> Float[np.ndarray, "2 2"]:
        """95% bootstrap intervals over groups of images, for region and pixel accuracy."""
        groups = len(self.by_group)
        draws = np.random.default_rng(0).multinomial(groups, np.full(groups, 1 / groups), 1000)
        sums = np.tensordot(draws, self.by_group, 1)
        scores = [own[np.isfinite(own)] for own in _percent(sums[..., 0], sums[..., 1]).T]
        return np.array(
            [
                np.percentile(s, [2.5, 97.5]) if len(s) and groups > 1 else [np.nan] * 2
                for s in scores
            ]
        )

    def to_data(self) -> dict[str, Any]:
        """As JSON holds it: a score that has nothing to count is `None`."""
        per_class, intervals = self.per_class(), self.intervals()
        return {
            "regions": int(self.regions.sum()),
            "region_accuracy": _number(self.region_accuracy),
            "region_accuracy_interval": list(map(_number, intervals[0])),
            "pixel_accuracy": self.pixel_accuracy,
            "pixel_accuracy_interval": list(map(_number, intervals[1])),
            "class_accuracy": self.class_accuracy,
            "mean_iou": self.mean_iou,
            "classes": {
                name: {key: _number(values[i]) for key, values in per_class.items()}
                for i, name in enumerate(self.classes)
            },
        }

    def tables(self) -> list[Table]:
        columns = zip(self.classes, self.regions.sum(1), *self.per_class().values(), strict=True)
        rows = [(name, f"{count:,}", *map(_cell, scores)) for name, count, *scores in columns]
        spans = [f"{_cell(low)} to {_cell(high)}" for low, high in self.intervals()]
        overall = [
            ("Region accuracy", _cell(self.region_accuracy), spans[0]),
            ("Pixel accuracy", _cell(self.pixel_accuracy), spans[1]),
            ("Mean class accuracy", _cell(self.class_accuracy), ""),
            ("Mean IoU", _cell(self.mean_iou), ""),
        ]
        return [
            Table("By class", ("Class", "Regions", "Regions right", "Pixels right", "IoU"), rows),
            Table("Overall", ("Score", "Percent", "95% interval"), overall),
        ]

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.tables()))


def evaluate(
    found: Masks, truth: Masks, groups: Groups | None = None, least_area: int = LEAST_AREA
) -> RegionScores:
    """Every image of the truth must have a mask in `found`."""
    if found.classes != truth.classes:
        raise InputError(
            f"The labels have the classes {some_of(found.classes)}, and the truth has "
            f"{some_of(truth.classes)}. Give both the same classes, in the same order."
        )
    found, classes = found.select(truth.ids, "prediction"), len(truth.classes)

    def compare(name: str) -> list[tuple[np.ndarray, np.ndarray]]:
        """For regions and for pixels, the confusion matrix's cells that occur, and how often."""
        true, label = truth.mask(name), found.mask(name)
        if true.shape != label.shape:
            raise InputError(
                f"{place_of(found.maps, name)} is {size_of(label.shape)}, but its truth, "
                f"{place_of(truth.maps, name)}, is {size_of(true.shape)}. Give them one size."
            )
        label = np.where(label == VOID, classes, label)
        regions = given_regions(true, least_area)
        votes = (
            regions.class_counts(true, classes).argmax(1),
            regions.count(label, classes + 1).argmax(1),
        )
        pairs = votes, (true[true != VOID], label[true != VOID])
        return [np.unique(t * np.int32(classes + 1) + f, return_counts=True) for t, f in pairs]

    group = number_groups(truth.ids, groups)
    confusion = np.zeros((2, classes * (classes + 1)), int)
    by_group = np.zeros((group.max(initial=0) + 1, 2, 2), int)
    for own, compared in zip(group, in_threads(compare, truth.ids), strict=True):
        for kind, (cells, counts) in enumerate(compared):
            confusion[kind, cells] += counts
            by_group[own, kind] += counts[cells % (classes + 2) == 0].sum(), counts.sum()
    if not confusion.any():
        raise InputError("The truth has no labelled pixel, so there is nothing to score.")
    regions, pixels = confusion.reshape(2, classes, classes + 1)
    return RegionScores(truth.classes, regions, pixels, by_group)


def _percent(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return 100 * part / np.where(whole > 0, whole, np.nan)


def _number(score: float) -> float | None:
    return None if np.isnan(score) else float(score)


def _cell(score: float) -> str:
    return "-" if np.isnan(score) else f"{score:.2f}"
