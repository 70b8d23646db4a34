"""Weighing a round's leaves (the paper's Eq. 5), and refining its gates with them."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from jaxctx.lbfgsb import minimise
from jaxctx.parts import Natural, NonNegative, Part, Positive
from jaxctx.setboost.ensemble import Round, round_margin
from jaxctx.setboost.items import Examples
from jaxctx.setboost.learners import AbstractLearner
from jaxctx.setboost.losses import AbstractLoss

Leaves = Float[Array, "output leaf"]


class Refinement(Part):
    """Minimise `penalty * |leaves|^2 + loss` by one Newton step and then by L-BFGS-B."""

    penalty: NonNegative = 5.0
    normalise: bool = False  # scale the loss to 1 at the start of each round
    gate_penalty: NonNegative = 5.0
    bound: Positive = 8.0  # on the size of a leaf weight
    steps: Natural = 2

    def __call__(
        self,
        learners: Sequence[AbstractLearner],
        loss: AbstractLoss,
        grown: Sequence[PyTree],
        examples: Examples,
    ) -> Round:
        weight, margin, target = examples.weight, examples.margin, examples.target
        if self.normalise:
            weight /= jnp.maximum((weight * loss.expected(margin, target)).sum(), 1e-30)
        by_kind = [
            learner.masses(parameters, items)
            for learner, parameters, items in zip(learners, grown, examples.items, strict=True)
        ]
        masses = jnp.concatenate(by_kind)
        cuts = np.cumsum([len(kind) for kind in by_kind[:-1]], dtype=int)

        def assemble(leaves: Leaves, nudges: Sequence[Array]) -> Round:
            moved = (
                learner.nudge(parameters, by) if len(by) else parameters
                for learner, parameters, by in zip(learners, grown, nudges, strict=True)
            )
            return tuple(zip(moved, jnp.split(leaves, cuts, axis=1), strict=True))

        def cost(leaves: Leaves, nudges: Sequence[Array] = ()) -> Float[Array, ""]:
            if any(map(len, nudges)):
                change = round_margin(learners, assemble(leaves, nudges), examples.items)
            else:
                change = jnp.matmul(leaves, masses, precision="highest")
            return (
                (weight * loss.expected(margin + change, target)).sum()
                + self.penalty * (leaves**2).sum()
                + self.gate_penalty * sum((by**2).sum() for by in nudges)
            )

        pull, curvature = (weight * x for x in loss.derivatives(margin, target))
        leaves, stiffness = self._newton(masses, pull, curvature)
        # Newton's step overshoots where the loss is far from quadratic.
        candidates = jnp.array([1, 0.25, 0])[:, None, None] * leaves
        leaves = candidates[jnp.nanargmin(jax.vmap(cost)(candidates))]
        nudges = [jnp.zeros(learner.freedom()) for learner in learners]
        if not self.steps:
            return assemble(leaves, nudges)

        # A gate is about as stiff as the squared gap between the leaves that it blends.
        gate_stiffness = 2 * self.gate_penalty + (stiffness * leaves**2).sum() / 4 + 1e-12
        upper = jnp.full_like(leaves, self.bound), [jnp.ones_like(by) for by in nudges]
        refined = minimise(
            lambda both: cost(*both),
            (leaves, nudges),
            jax.tree.map(jnp.negative, upper),
            upper,
            steps=self.steps,
            stiffness=(stiffness, [jnp.full_like(by, gate_stiffness) for by in nudges]),
        )
        return assemble(*refined)

    def _newton(
        self,
        masses: Float[Array, "leaf set"],
        pull: Float[Array, "output set"],
        curvature: Float[Array, "output set"],
    ) -> tuple[Leaves, Leaves]:
        """The step from zero, and the Hessian's diagonal."""

        def solve(one: tuple[Array, Array]) -> tuple[Array, Array]:
            pull, curvature = one
            hessian = jnp.matmul(masses * curvature, masses.T, precision="highest")
            # Trees of one round share a constant, so with no penalty the Hessian is singular.
            ridge = 2 * self.penalty + 1e-6 * jnp.trace(hessian) + 1e-30
            hessian += ridge * jnp.eye(len(masses))
            step = jnp.linalg.solve(hessian, jnp.matmul(masses, pull, precision="highest"))
            return jnp.nan_to_num(step).clip(-self.bound, self.bound), jnp.diag(hessian)

        return jax.lax.map(solve, (pull, curvature))
