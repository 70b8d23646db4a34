"""An energy as a weighted sum of terms, and the ways to evaluate it."""

from collections.abc import Iterator, Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from jaxctx.energy.graph import Example, Graph
from jaxctx.energy.terms import AbstractPairTerm, AbstractTerm, AbstractUnaryTerm, Index


class EnergyModel(eqx.Module):
    terms: tuple[AbstractTerm, ...] = eqx.field(static=True)
    weights: Float[Array | np.ndarray, "term"]
    tables: tuple[PyTree, ...]

    @classmethod
    def counted(cls, terms: Sequence[AbstractTerm], examples: Sequence[Example]) -> "EnergyModel":
        """The declared weights, with each term's table as it is before any learning."""
        weights, tables = [t.weight for t in terms], tuple(t.table(examples) for t in terms)
        tables = jax.tree.map(lambda array: np.asarray(array, np.float32), tables)
        return cls(tuple(terms), np.array(weights, np.float32), tables)

    def weighted(self, weights: Float[Array | np.ndarray, "term"]) -> "EnergyModel":
        return EnergyModel(self.terms, weights, self.tables)

    def unary(self, graph: Graph) -> Float[Array, "node label"]:
        """The weighted sum of the unary terms."""
        parts = (w * term.energies(table, graph) for term, w, table in self.each(AbstractUnaryTerm))
        return sum(parts, jnp.zeros(graph.beliefs.shape))

    @jax.jit  # traced once, though a solver calls it in several places
    def pull(
        self, graph: Graph, j: Index, b: Index, options: Int[Array, "node option"]
    ) -> Float[Array, "node option"]:
        """What node `j` with label `b` adds to the energy of each other node's options."""
        parts = (
            w * t.pull(table, graph, j, b, options) for t, w, table in self.each(AbstractPairTerm)
        )
        return sum(parts, jnp.zeros(options.shape))

    def pulls(
        self, graph: Graph, labels: Int[Array, "node"], options: Int[Array, "node option"]
    ) -> Float[Array, "node option"]:
        """`pull`, summed over all nodes."""

        def add(j: Index, total: Float[Array, "node option"]) -> Float[Array, "node option"]:
            return total + self.pull(graph, j, labels[j], options)

        return jax.lax.fori_loop(0, len(labels), add, jnp.zeros(options.shape))

    def each(self, kind: type) -> Iterator[tuple[Any, Float[Array, ""], PyTree]]:
        """Each term of one kind, with its weight and its table."""
        for place, (term, table) in enumerate(zip(self.terms, self.tables, strict=True)):
            if isinstance(term, kind):
                yield term, self.weights[place], table


@jax.jit
def energy(model: EnergyModel, graph: Graph, labels: Int[Array, "node"]) -> Float[Array, ""]:
    """The unary terms summed over nodes, plus the pair terms summed over ordered pairs."""
    own = jnp.take_along_axis(model.unary(graph), labels[:, None], 1)
    local = own + model.pulls(graph, labels, labels[:, None]) / 2  # both ends see each pair
    return jnp.where(graph.present, local[:, 0], 0).sum()


@jax.jit
def shares(
    model: EnergyModel,
    graph: Graph,
    labels: Int[Array, "node"],
    instead: Int[Array, "node"] | None = None,
) -> Float[Array, "node term"]:
    """Each term's part of all the energy that involves a node.

    With `instead`, each node in turn takes that label while the others keep theirs. The difference
    between the two is what that one change would do to `energy`.
    """
    option = (labels if instead is None else instead)[:, None]
    parts = []
    for place, (term, table) in enumerate(zip(model.terms, model.tables, strict=True)):
        alone = EnergyModel((term,), model.weights[place, None], (table,))
        own = jnp.take_along_axis(alone.unary(graph), option, 1)
        parts.append(own + alone.pulls(graph, labels, option))
    return jnp.where(graph.present[:, None], jnp.hstack(parts), 0)
