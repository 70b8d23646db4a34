"""Turning any classifier's scores into probabilities that can be trusted."""

import equinox as eqx
import numpy as np
from jaxtyping import Bool, Float, Int

from jaxctx.regions.segments import shares_of

Scores = Float[np.ndarray, "segment label"]

_MOST_CLASSES_TO_MIX = 100


class Calibration(eqx.Module):
    """A softmax over rising functions of each score, plus what each class's score says of others.

    `signed` scores are logits or margins, of which `spread` is a usual size. Others are taken as
    proportional to probabilities, with a floor so that 0 is not final.
    """

    signed: bool = eqx.field(static=True)
    spread: float = eqx.field(static=True)
    slopes: Float[np.ndarray, "curve"]
    mixing: Float[np.ndarray, "input label"]

    @classmethod
    def fit(cls, scores: Scores, targets: Scores, signed: bool, mix: bool = False) -> "Calibration":
        """Without `mix`, each segment's classes stay in their order."""
        import scipy.optimize  # labelling does not need it

        spread = float(np.mean(scores.max(1) - np.median(scores, 1))) / 5 if signed else 1.0
        spread = spread if spread > 0 else 1.0
        curves, inputs = _inputs(scores, signed, spread)
        inputs = inputs[:, : inputs.shape[1] * mix]
        weight, start = targets.sum(1, keepdims=True), np.eye(len(curves))[0]
        shape = inputs.shape[1], scores.shape[1]

        def loss(flat: Float[np.ndarray, "parameter"]) -> tuple[float, np.ndarray]:
            slopes, mixing = np.split(flat.astype(np.float32), [len(curves)])
            logs = _log_softmax(np.tensordot(slopes, curves, 1) + inputs @ mixing.reshape(shape))
            error = weight * np.exp(logs) - targets
            change = np.concatenate([slopes - start, mixing])
            slope = np.concatenate([np.tensordot(curves, error, 2), (inputs.T @ error).ravel()])
            value = change @ change / 2 - (targets * logs).sum(dtype=float)
            return value / len(scores), (slope + change) / len(scores)

        free = np.prod(shape)
        bounds = [(0.01, None)] + [(0, None)] * (len(curves) - 1) + [(None, None)] * free
        first = np.concatenate([start, np.zeros(free)])
        found = scipy.optimize.minimize(
            loss, first, jac=True, bounds=bounds, tol=1e-6, options={"maxiter": 100}
        )
        slopes, mixing = np.split(found.x.astype(np.float32), [len(curves)])
        return cls(signed, spread, slopes, mixing.reshape(shape))

    @classmethod
    def cross_fit(
        cls, scores: Scores, targets: Scores, fold: Int[np.ndarray, "segment"], signed: bool
    ) -> tuple["Calibration", Scores]:
        """One that reorders classes only if that helps, and its held-out probabilities."""
        held_out = np.zeros((2, *scores.shape), np.float32)
        for mix in (False, True):
            for own in fold == np.unique(fold)[:, None]:
                held_out[int(mix), own] = cls.fit(scores[~own], targets[~own], signed, mix)(
                    scores[own]
                )
        plain, mixed = (
            np.take_along_axis(targets, p.argmax(1)[:, None], 1).sum() for p in held_out
        )
        mix = bool(mixed > plain)
        return cls.fit(scores, targets, signed, mix), held_out[int(mix)]

    def __call__(self, scores: Scores) -> Scores:
        curves, inputs = _inputs(scores, self.signed, self.spread)
        logits = np.tensordot(self.slopes, curves, 1) + inputs[:, : len(self.mixing)] @ self.mixing
        return np.exp(_log_softmax(logits))


class ConfidenceCurve(eqx.Module):
    """How often held-out labels were right, against the solver's own confidence in them."""

    claimed: Float[np.ndarray, "knot"]
    observed: Float[np.ndarray, "knot"]

    @classmethod
    def fit(
        cls, claimed: Float[np.ndarray, "segment"], right: Bool[np.ndarray, "segment"]
    ) -> "ConfidenceCurve":
        bins = np.array_split(
            np.argsort(claimed, kind="stable"), np.clip(len(claimed) // 60, 1, 12)
        )
        observed = np.maximum.accumulate([(right[b].sum() + 0.5) / (len(b) + 1) for b in bins])
        return cls(np.array([0, *(claimed[b].mean() for b in bins)]), np.array([0, *observed]))

    def __call__(self, claimed: Float[np.ndarray, "segment"]) -> Float[np.ndarray, "segment"]:
        return np.interp(claimed, self.claimed, self.observed)


def _inputs(scores: Scores, signed: bool, spread: float) -> tuple[np.ndarray, np.ndarray]:
    """The rising functions of the scores, and the inputs to mix: 1, and the plain probabilities."""
    if signed:
        logs = _log_softmax(scores / np.float32(spread))
        plain, curves = np.exp(logs), [logs.clip(-50)]
    else:
        plain = shares_of(scores)
        curves = [np.log(plain + 1e-3), np.log(plain + 1e-8) / 3, 3 * plain]
    mixed = plain if scores.shape[1] <= _MOST_CLASSES_TO_MIX else plain[:, :0]
    return np.stack(curves), np.hstack([np.ones((len(scores), 1), np.float32), mixed])


def _log_softmax(logits: Scores) -> Scores:
    shifted = logits - logits.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
