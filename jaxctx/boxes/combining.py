"""Weighing the voters against the detector's own score, on images that they did not see."""

import abc
import dataclasses
from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int

from jaxctx.boxes.linear import fit_linear, squared_hinge
from jaxctx.parts import NonNegative, Part, Positive

ONE, LOGIT, SCORE, MARGINS = 0, 1, 2, slice(3, None)  # the columns of `Ballot.evidence`

Blend = Float[np.ndarray, "column class"]


@dataclasses.dataclass(frozen=True)
class HeldOut:
    """A weighted sample of held-back boxes. `gain` is a blend's held-back gain in mean AP."""

    evidence: Float[np.ndarray, "column box"]
    label: Int[np.ndarray, "box"]
    group: Int[np.ndarray, "box"]
    target: Float[np.ndarray, "box"]
    weight: Float[np.ndarray, "box"]
    classes: int
    gain: Callable[[Blend], float]

    def blend(self, logit: float = 0, margins: float = 0) -> Blend:
        weights = np.zeros((len(self.evidence), self.classes))
        weights[LOGIT], weights[MARGINS] = logit, margins
        return weights


class AbstractCombiner(Part):
    @abc.abstractmethod
    def __call__(self, held: HeldOut) -> Blend:
        """A weight for each column of evidence. Only the ranking that they give matters."""


class Shrinkage(AbstractCombiner, tag="shrinkage"):
    """The calibrated score, plus as much of the votes as the held-back images vouch for.

    That is nothing until the fall in loss reaches `caution` standard errors over the groups,
    and the best share once it reaches twice as many.
    """

    caution: NonNegative = 2.0

    def __call__(self, held: HeldOut) -> Blend:
        group = np.unique(held.group, return_inverse=True)[1]
        if group.max(initial=0) < 2:
            return held.blend(logit=1)

        def loss_by_group(share: float) -> Float[np.ndarray, "group"]:
            logit = held.evidence[LOGIT] + share * held.evidence[MARGINS].sum(0)
            return np.bincount(group, held.weight * (np.logaddexp(0, logit) - held.target * logit))

        shares = np.linspace(0, 1, 11)
        losses = np.array([loss_by_group(share) for share in shares])
        best = losses.sum(1).argmin()
        fall = losses[0] - losses[best]
        sureness = fall.mean() / (fall.std(ddof=1) / np.sqrt(len(fall)) + 1e-12)
        trust = np.clip(sureness / max(self.caution, 1e-9) - 1, 0, 1)
        blend = held.blend(logit=1, margins=trust * shares[best])
        return blend if trust and held.gain(blend) > 0 else held.blend(logit=1)


class LinearSvm(AbstractCombiner, tag="linear-svm"):
    """The paper's linear SVM over the detector's score and the voters' margins."""

    cost: Positive = 1.0
    shared: bool = True  # one SVM for all classes

    def __call__(self, held: HeldOut) -> Blend:
        groups = 1 if self.shared else held.classes
        group = np.zeros_like(held.label) if self.shared else held.label
        hit = (held.target >= 0.5).astype(int)
        side = 2 * group + hit
        side_weight = np.bincount(side, held.weight, 2 * groups)
        balanced = held.weight / side_weight[side] * np.bincount(group, minlength=groups)[group] / 2
        spread = np.sqrt((held.evidence**2).mean(1, keepdims=True)) + 1e-9 if len(hit) else 1
        columns = held.evidence / spread
        columns[LOGIT] = 0
        weights = fit_linear(
            columns, hit, balanced, 1 / self.cost, group=group, groups=groups, loss=squared_hinge
        )
        # An SVM that saw only one label ranks nothing.
        informed = (side_weight.reshape(groups, 2) > 0).all(1)
        return np.where(informed, weights.T / spread, held.blend(logit=1))


def as_probability(blend: Blend, held: HeldOut) -> Blend:
    """The same ranking within each class, scaled and shifted to give calibrated log-odds."""
    value = (blend[:, held.label] * held.evidence).sum(0)
    columns = np.array([value, np.ones(len(value))])
    ((steeper, higher),) = fit_linear(columns, held.target, held.weight, 1.0, offset=value)
    blend = blend * max(1 + steeper, 0.05)
    value = value * max(1 + steeper, 0.05) + higher
    (by_class,) = fit_linear(
        columns[1:],
        held.target,
        held.weight,
        4.0,
        offset=value,
        group=held.label,
        groups=held.classes,
    ).T
    blend[ONE] += higher + by_class
    return blend
