"""The strong set classifier: a sum, over rounds and items, of weighted votes."""

import functools
from collections.abc import Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from jaxctx.devices import over
from jaxctx.reducing import total
from jaxctx.setboost.items import Items
from jaxctx.setboost.learners import AbstractLearner

Round = tuple[tuple[PyTree, Float[Array, "output leaf"]], ...]
"""For each kind of item, a weak classifier's parameters and its leaf weights."""


class Ensemble(eqx.Module):
    learners: tuple[AbstractLearner, ...] = eqx.field(static=True)
    rounds: Round  # stacked along a leading axis

    def __len__(self) -> int:
        return self.rounds[0][1].shape[-3]

    def votes(self, items: Sequence[Items]) -> tuple[Float[Array, "output item set"], ...]:
        """Each item's weighted vote, for each kind of item."""

        def of_kind(learner: AbstractLearner, rounds: PyTree, items: Items) -> Array:
            parameters, leaves = rounds
            vote = functools.partial(learner.total_vote, parameters, features=items.features)
            return over(vote, leaves.swapaxes(0, 1)) * items.weights

        return tuple(map(of_kind, self.learners, self.rounds, items))

    def __call__(self, items: Sequence[Items]) -> Float[Array, "output set"]:
        """The paper's G."""
        return functools.reduce(jnp.add, map(total, self.votes(items)))


def round_margin(
    learners: Sequence[AbstractLearner], one: Round, items: Sequence[Items]
) -> Float[Array, "output set"]:
    """The paper's F."""

    def of_kind(learner: AbstractLearner, own: PyTree, items: Items) -> Array:
        parameters, leaves = own
        if len(leaves) == 1:
            return total(learner.vote(parameters, leaves[0], items.features)[None] * items.weights)
        # The outputs share their masses, so the items are routed once for all of them.
        return jnp.matmul(leaves, learner.masses(parameters, items), precision="highest")

    return functools.reduce(jnp.add, map(of_kind, learners, one, items))


def combine(ensembles: Sequence[Ensemble], weight: float = 1) -> Ensemble:
    """The ensemble whose margin is `weight` times the sum of theirs."""
    joined = jax.tree.map(lambda *arrays: np.concatenate(arrays), *(e.rounds for e in ensembles))
    rounds = tuple((parameters, leaves * np.float32(weight)) for parameters, leaves in joined)
    return Ensemble(ensembles[0].learners, rounds)


def lengthen(ensemble: Ensemble, length: int) -> Ensemble:
    """The same classifier with idle rounds at the end, to share a compiled shape with others."""
    missing = length - len(ensemble)
    spare = jax.tree.map(lambda array: np.repeat(np.asarray(array)[:1], missing, 0), ensemble)
    return combine([ensemble, combine([spare], 0)])
