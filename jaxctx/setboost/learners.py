"""What SetBoost asks of a weak item classifier."""

import abc

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jaxctx.parts import Part
from jaxctx.reducing import total
from jaxctx.setboost.items import Items


class Lesson(eqx.Module):
    """The items that one weak classifier is grown on."""

    features: Float[Array, "feature item"]
    pull: Float[Array, "item"]  # y D k: positive where an item's vote should rise
    curvature: Float[Array, "item"]
    survey: PyTree  # from `AbstractLearner.survey`


class AbstractLearner(Part):
    """A weak item classifier: `grow` makes its parameters, and `route` sends items to leaves.

    SetBoost learns a weight for each leaf. A plain classifier is one leaf that holds +1 or -1.
    The other methods are optional.
    """

    @abc.abstractmethod
    def grow(self, lesson: Lesson, key: PRNGKeyArray) -> PyTree:
        """Parameters, as arrays or tuples and dicts of them."""

    @abc.abstractmethod
    def route(
        self, parameters: PyTree, features: Float[Array, "feature *item"]
    ) -> Float[Array, "leaf *item"]:
        """How much of each item goes to each leaf."""

    def survey(self, items: Items) -> PyTree:
        """Whatever is worth computing once for all rounds."""
        return ()

    def freedom(self) -> int:
        """How many numbers `nudge` takes. They are refined together with the leaf weights."""
        return 0

    def nudge(self, parameters: PyTree, by: Float[Array, "freedom"]) -> PyTree:
        """The parameters, moved differentiably by amounts within [-1, 1]."""
        return parameters

    def masses(self, parameters: PyTree, items: Items) -> Float[Array, "leaf set"]:
        """The paper's H: the item weight that each set has in each leaf."""
        return total(self.route(parameters, items.features) * items.weights)

    def vote(
        self,
        parameters: PyTree,
        leaves: Float[Array, "leaf"],
        features: Float[Array, "feature *item"],
    ) -> Float[Array, "*item"]:
        """Each item's vote, before its weight."""
        return jnp.tensordot(leaves, self.route(parameters, features), 1, precision="highest")

    def total_vote(
        self,
        rounds: PyTree,
        leaves: Float[Array, "round leaf"],
        features: Float[Array, "feature *item"],
    ) -> Float[Array, "*item"]:
        """The sum of `vote` over parameters that are stacked by round."""

        def add(votes: Array, one: tuple[PyTree, Array]) -> tuple[Array, None]:
            return votes + self.vote(*one, features), None

        return jax.lax.scan(add, jnp.zeros(features.shape[1:]), (rounds, leaves))[0]
