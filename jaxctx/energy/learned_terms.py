"""Terms whose tables are learned by gradient, and the term for the nodes' own beliefs."""

from collections.abc import Sequence

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxctx.arrays import AnyArray
from jaxctx.energy.graph import Example, Graph
from jaxctx.energy.terms import AbstractPairTerm, AbstractUnaryTerm, Index, live_edges

_RANK = 32


class ClassTables(eqx.Module):
    """A class-by-class matrix for each channel. Past 32 classes it has rank 32."""

    rows: Float[AnyArray, "channel label rank"]
    columns: Float[AnyArray, "label rank"] | None

    @classmethod
    def zeros(cls, channels: int, classes: int) -> "ClassTables":
        basis = np.random.default_rng(0).normal(0, _RANK**-0.5, (classes, _RANK))
        rows = np.zeros((channels, classes, min(classes, _RANK)))
        return cls(rows, basis if classes > _RANK else None)

    def entry(self, a: Index, b: Index) -> Float[AnyArray, "channel"]:
        if self.columns is None:
            return self.rows[:, a, b]
        return (self.rows[:, a] * self.columns[b]).sum(-1)

    def towards(self, edges: Float[Array, "i j channel"], second: Float[AnyArray, "j b"]) -> Array:
        """For each `i` and `a`, the sum of `edges[i, j] @ entry(a, b) * second[j, b]`."""
        if self.columns is None:
            return _product("ijr,jra->ia", edges, _product("rab,jb->jra", self.rows, second))
        # The pairs are summed at the low rank, and only then spread over the many classes.
        sums = _product("ijr,jk->irk", edges, _product("jb,bk->jk", second, self.columns))
        return _product("irk,rak->ia", sums, self.rows)

    def back(self, edges: Float[Array, "i j channel"], first: Float[Array, "i a"]) -> Array:
        """For each `j` and `b`, the sum of `edges[i, j] @ entry(a, b) * first[i, a]`."""
        sums = _product("ijr,irk->jk", edges, _product("rak,ia->irk", self.rows, first))
        return sums if self.columns is None else _product("jk,bk->jb", sums, self.columns)

    def dense(self) -> Float[np.ndarray, "channel label label"]:
        rows = np.asarray(self.rows)
        return rows if self.columns is None else rows @ np.asarray(self.columns).T


class Belief(AbstractUnaryTerm, tag="belief"):
    """Minus the node's belief in the label, or minus its logarithm."""

    context = False
    log: bool = True

    def energies(self, table: None, graph: Graph) -> Float[Array, "node label"]:
        return -(jnp.log(graph.beliefs + 1e-6) if self.log else jnp.asarray(graph.beliefs))


class Evidence(AbstractUnaryTerm, tag="evidence"):
    """Minus a node feature that has one channel for each label."""

    nodes: str

    def energies(self, table: None, graph: Graph) -> Float[Array, "node label"]:
        return -graph.node(self.nodes)


class Linear(AbstractUnaryTerm, tag="linear"):
    """A learned linear function of a node's features, for each label."""

    nodes: str

    def table(self, examples: Sequence[Example]) -> Float[np.ndarray, "channel label"]:
        graph = examples[0].graph
        return np.zeros((graph.node(self.nodes).shape[-1], graph.beliefs.shape[-1]))

    def energies(self, table: Array, graph: Graph) -> Float[Array, "node label"]:
        return -_product("ik,ka->ia", graph.node(self.nodes), table)


class Votes(AbstractUnaryTerm, tag="votes"):
    """The other nodes' beliefs vote on a node's label, through a learned table for each channel."""

    edges: str

    def table(self, examples: Sequence[Example]) -> ClassTables:
        return _tables_for(examples[0].graph, self.edges)

    def energies(self, table: ClassTables, graph: Graph) -> Float[Array, "node label"]:
        return -table.towards(live_edges(graph, self.edges), graph.beliefs)

    def by_class(self, table: ClassTables) -> Float[np.ndarray, "channel label label"]:
        return table.dense()


class Pairs(AbstractPairTerm, tag="pairs"):
    """A learned table of how well two labels go together, for each channel of an edge."""

    edges: str

    def table(self, examples: Sequence[Example]) -> ClassTables:
        return _tables_for(examples[0].graph, self.edges)

    def energy(
        self, table: ClassTables, graph: Graph, i: Index, j: Index, a: Index, b: Index
    ) -> Float[Array, ""]:
        return -(graph.edge(self.edges)[i, j] * table.entry(a, b)).sum()

    def expected(
        self, table: ClassTables, graph: Graph, marginals: Float[Array, "node label"]
    ) -> Float[Array, "node label"]:
        edges = live_edges(graph, self.edges)
        return -table.towards(edges, marginals) - table.back(edges, marginals)

    def by_class(self, table: ClassTables) -> Float[np.ndarray, "channel label label"]:
        return table.dense()


class Agreement(AbstractPairTerm, tag="agreement"):
    """A learned reward for equal labels, for each channel of an edge: a Potts model."""

    edges: str

    def table(self, examples: Sequence[Example]) -> Float[np.ndarray, "channel"]:
        return np.zeros(examples[0].graph.edge(self.edges).shape[-1])

    def energy(self, table: Array, graph: Graph, i: Index, j: Index, a: Index, b: Index) -> Array:
        return -(graph.edge(self.edges)[i, j] * table).sum() * (a == b)

    def expected(
        self, table: Array, graph: Graph, marginals: Float[Array, "node label"]
    ) -> Float[Array, "node label"]:
        reward = (live_edges(graph, self.edges) * table).sum(-1)
        return -_product("ij,ja->ia", reward + reward.T, marginals)


def _tables_for(graph: Graph, edges: str) -> ClassTables:
    return ClassTables.zeros(graph.edge(edges).shape[-1], graph.beliefs.shape[-1])


def _product(subscripts: str, *operands: AnyArray) -> Array:
    return jnp.einsum(subscripts, *operands, precision="highest")
