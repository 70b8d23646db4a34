"""The classifiers that label a segment by its own appearance."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_solve
from jaxtyping import Array, Float

from jaxctx.parts import Count
from jaxctx.regions.kernels import AbstractKernelClassifier, Choices, Linear, dot
from jaxctx.regions.segments import shares_of


class KernelRidge(AbstractKernelClassifier, tag="kernel-ridge"):
    """Least squares on each segment's shares of the classes."""

    penalties: Choices = (0.03, 0.15, 0.75)

    @property
    def strengths(self) -> tuple[float, ...]:
        return self.penalties

    def solve(self, embedded: Array, targets: Array, strengths: Array) -> Linear:
        weight = targets.sum(-1, keepdims=True)
        prior = _leaving_out(targets.sum(1))
        prior /= jnp.maximum(prior.sum(-1, keepdims=True), 1e-9)
        grams = _leaving_out(jax.lax.map(lambda x: dot(x.T, x), embedded * jnp.sqrt(weight)))
        sums = _leaving_out(dot(embedded.mT, jnp.concatenate([targets, weight], -1)))
        moments = sums[..., :-1] - sums[..., -1:] * prior[:, None]

        def solve(penalty: Float[Array, ""]) -> Linear:
            weights = jax.lax.map(lambda x: _ridge(x[0], penalty, x[1]), (grams, moments))
            return Linear(weights, prior)

        return jax.lax.map(solve, strengths)


class FuzzySvm(AbstractKernelClassifier, tag="fuzzy-svm"):
    """One SVM for each class against the rest, with the memberships of Ri et al.'s Eqs. 1 and 2.

    All classes and folds are solved together, by `steps` of ADMM.
    """

    costs: Choices = (2.5, 10.0)
    steps: Count = 50

    @property
    def strengths(self) -> tuple[float, ...]:
        return self.costs

    def solve(self, embedded: Array, targets: Array, strengths: Array) -> Linear:
        folds, rows, classes = targets.shape
        x, targets = embedded.reshape(folds * rows, -1), targets.reshape(-1, 1, classes)
        counts = targets.any(-1, keepdims=True)
        sign = jnp.where(targets.argmax(-1, keepdims=True) == jnp.arange(classes), 1.0, -1.0)
        # A held-out row costs nothing, so all folds can share one factorisation.
        trains = jnp.repeat(jnp.arange(folds), rows)[:, None] != jnp.arange(folds + 1)
        gram = dot(x.T, x)

        def solve(cost: Float[Array, ""]) -> Linear:
            stiffness = jnp.sqrt(cost) / 2
            reach = cost / stiffness * trains[..., None]
            projection = _ridge(gram, 1 / stiffness, x.T)

            def fitted(aim: Float[Array, "row model label"]) -> tuple[Array, Array]:
                bias = (aim * counts).sum(0) / counts.sum()
                return dot(projection, aim.reshape(len(x), -1)), bias

            def push(point: Float[Array, "row model label"]) -> Array:
                """How far the hinge's proximal step moves a score."""
                return sign * jnp.clip(1 - sign * point, 0, reach)

            def step(_: int, point: Float[Array, "row model label"]) -> Array:
                weights, bias = fitted(point + 2 * push(point))
                scores = dot(x, weights).reshape(point.shape) + bias
                return point + 1.7 * (scores - point - push(point))  # over-relaxed

            start = jnp.broadcast_to(sign, (len(x), folds + 1, classes))
            point = jax.lax.fori_loop(0, self.steps, step, jnp.where(trains[..., None], start, -1))
            weights, bias = fitted(point + 2 * push(point))
            return Linear(weights.reshape(-1, *bias.shape).swapaxes(0, 1), bias)

        return jax.lax.map(solve, strengths)

    def memberships(self, scores: Float[np.ndarray, "segment label"]) -> np.ndarray:
        degrees = ((1 + scores) / 2).clip(0, 1)
        closeness = 1 / abs(scores).clip(1e-9)
        return shares_of(np.where(degrees.any(1, keepdims=True), degrees, closeness))


def _leaving_out(by_fold: Float[Array, "fold ..."]) -> Float[Array, "model ..."]:
    """The sum without each fold in turn, then the whole sum."""
    total = by_fold.sum(0, keepdims=True)
    return jnp.concatenate([total - by_fold, total])


def _ridge(
    gram: Float[Array, "n n"], penalty: Float[Array, ""], right: Float[Array, "n k"]
) -> Array:
    # The floor keeps the matrix positive definite in float32.
    penalty = jnp.maximum(penalty, 1e-6 * gram.diagonal().max())
    root = jnp.linalg.cholesky(gram + penalty * jnp.eye(len(gram)), symmetrize_input=False)
    return cho_solve((root, True), right)
