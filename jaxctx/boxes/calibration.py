"""A detector's scores, on any scale, as log-odds that keep its ranking within each class."""

import equinox as eqx
import numpy as np
from jaxtyping import Float, Int

from jaxctx.arrays import AnyArray
from jaxctx.boxes.linear import fit_linear

_KNOTS = 48
_BINS = 128
LEAST_SCORE = 0.01


class Calibration(eqx.Module):
    """One rising curve for all classes, then a slope and a bias for each."""

    knots: Float[AnyArray, "knot"]
    levels: Float[AnyArray, "knot"]
    slope: Float[AnyArray, "class"]
    bias: Float[AnyArray, "class"]

    def __call__(
        self, score: Float[AnyArray, "box"], label: Int[AnyArray, "box"]
    ) -> Float[AnyArray, "box"]:
        level = score.__array_namespace__().interp(score, self.knots, self.levels)
        return self.slope[label] * level + self.bias[label]

    def rescaled(self, score: Float[AnyArray, "box"]) -> Float[AnyArray, "box"]:
        """The range of scores seen in fitting, mapped to [0.01, 1] as in the paper."""
        share = (score - self.knots[1]) / (self.knots[-2] - self.knots[1])
        return LEAST_SCORE + (1 - LEAST_SCORE) * share.clip(0, 1)


def calibrate(
    score: Float[np.ndarray, "box"],
    label: Int[np.ndarray, "box"],
    target: Float[np.ndarray, "box"],
    weight: Float[np.ndarray, "box"],
    classes: int,
) -> Calibration:
    knots = _knots(score, target * weight > 0)
    ranks = np.linspace(-1, 1, _KNOTS)
    # Counting in bins of rank makes the fit cost the same for any number of boxes.
    rank_bin = np.interp(score, knots, np.linspace(0.5, _BINS - 0.5, _KNOTS)).astype(int)
    boxes, hits = (
        np.bincount(label * _BINS + rank_bin, values, classes * _BINS).reshape(classes, _BINS)
        for values in (weight, weight * target)
    )
    centres = np.linspace(-1, 1, _BINS)
    ridge = np.array([1e-2, 1e-2, 0.3, 1, 1])
    rate = hits.sum(0) / boxes.sum(0).clip(1e-9)
    (shape,) = fit_linear(_curves(centres), rate, boxes.sum(0), ridge)
    levels = np.maximum.accumulate(shape @ _curves(ranks)) + 0.05 * ranks

    own, rank_bin = np.nonzero(boxes)
    level = np.interp(centres, ranks, levels)[rank_bin]
    pivot = np.average(levels, weights=1 / np.cosh(levels / 2))
    steeper, higher = fit_linear(
        np.array([level - pivot, np.ones(len(level))]),
        (hits / boxes.clip(1e-9))[own, rank_bin],
        boxes[own, rank_bin],
        np.array([20.0, 2.0]),
        offset=level,
        group=own,
        groups=classes,
    ).T
    steeper = steeper.clip(-0.75)
    # Two far knots keep the curve rising through scores beyond those seen.
    reach = 100 * (knots[-1] - knots[0])
    return Calibration(
        np.array([knots[0] - reach, *knots, knots[-1] + reach], np.float32),
        np.array([levels[0] - 50, *levels, levels[-1] + 50], np.float32),
        np.array(1 + steeper, np.float32),
        np.array(higher - steeper * pivot, np.float32),
    )


def _knots(score: Float[np.ndarray, "box"], hit: np.ndarray) -> Float[np.ndarray, "knot"]:
    """Rising scores, spread evenly through an equal mix of all distinct scores and the hits'."""
    levels = np.linspace(0, 1, 4 * _KNOTS)
    distinct = np.unique(score)
    if len(distinct) == 1:
        distinct = distinct + np.array([-0.5, 0.5]) * max(abs(distinct[0]), 1)
    mix = [np.quantile(s, levels) for s in (distinct, score[hit]) if len(s)]
    return np.quantile(np.unique(np.concatenate(mix)), np.linspace(0, 1, _KNOTS))


def _curves(rank: Float[np.ndarray, "point"]) -> Float[np.ndarray, "curve point"]:
    return np.array([np.ones_like(rank), rank, np.arctanh(0.98 * rank), rank**2, rank**3])
