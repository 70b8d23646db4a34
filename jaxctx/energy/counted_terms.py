"""Terms whose tables are counted from labelled graphs."""

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxctx.energy.graph import Example, Graph
from jaxctx.energy.terms import AbstractPairTerm, AbstractUnaryTerm, Index


class Prior(AbstractUnaryTerm, tag="prior"):
    """Minus the share of nodes that have the label."""

    counted = True
    context = False

    def table(self, examples: Sequence[Example]) -> Float[np.ndarray, "label"]:
        labels = np.concatenate([_labelled(example)[1] for example in examples])
        return np.bincount(labels, minlength=_classes(examples)) / max(len(labels), 1)

    def energies(self, table: Float[Array, "label"], graph: Graph) -> Float[Array, "node label"]:
        return jnp.broadcast_to(-table, graph.beliefs.shape)


class Cooccurrence(AbstractPairTerm, tag="cooccurrence"):
    """Minus the share of graphs with both labels, times the first node's belief if `by_belief`."""

    counted = True
    by_belief: bool = True

    def table(self, examples: Sequence[Example]) -> Float[np.ndarray, "label label"]:
        classes = _classes(examples)
        counts = np.array([np.bincount(_labelled(e)[1], minlength=classes) for e in examples])
        seen = (counts > 0).astype(np.float32)
        together = seen.T @ seen
        np.fill_diagonal(together, (counts > 1).sum(0))
        return together / len(examples)

    def energy(self, table: Array, graph: Graph, i: Index, j: Index, a: Index, b: Index) -> Array:
        return -table[a, b] * (graph.beliefs[i, a] if self.by_belief else 1)

    def by_class(self, table: Array) -> Float[np.ndarray, "1 label label"]:
        return np.asarray(table)[None]


class MeanRelation(AbstractPairTerm, tag="mean-relation"):
    """The distance of an edge from the mean edge between its two labels, less 1."""

    counted = True
    edges: str

    def table(self, examples: Sequence[Example]) -> Float[np.ndarray, "label label channel"]:
        sums, pairs = _edge_sums(examples, self.edges)
        return sums / pairs.clip(1)[..., None]

    def energy(self, table: Array, graph: Graph, i: Index, j: Index, a: Index, b: Index) -> Array:
        # Written out by channel, this fuses into one loop and runs twice as fast.
        edges = graph.edge(self.edges)
        squares = [(table[a, b, k] - edges[i, j, k]) ** 2 for k in range(edges.shape[-1])]
        return jnp.sqrt(sum(squares)) - 1

    def by_class(self, table: Array) -> Float[np.ndarray, "channel label label"]:
        return np.moveaxis(np.asarray(table), -1, 0)


class RelationCounts(AbstractPairTerm, tag="relation-counts"):
    """Minus the log of how much more often than by chance two labels stand in a relation."""

    counted = True
    edges: str

    def table(self, examples: Sequence[Example]) -> Float[np.ndarray, "label label channel"]:
        counts = _edge_sums(examples, self.edges)[0]
        chance = counts.sum(0) * counts.sum(1, keepdims=True) / counts.sum((0, 1)).clip(1e-9)
        return np.log((counts + 1) / (chance + 1))

    def energy(self, table: Array, graph: Graph, i: Index, j: Index, a: Index, b: Index) -> Array:
        return -(table[a, b] * graph.edge(self.edges)[i, j]).sum()

    def by_class(self, table: Array) -> Float[np.ndarray, "channel label label"]:
        return np.moveaxis(np.asarray(table), -1, 0)


def _classes(examples: Sequence[Example]) -> int:
    return examples[0].targets.shape[1]


def _labelled(example: Example) -> tuple[Int[np.ndarray, "node"], ...]:
    """The nodes that have a target, and the largest label of each."""
    targets = np.asarray(example.targets)
    nodes = np.flatnonzero(targets.any(1))
    return nodes, targets.argmax(1)[nodes]


def _edge_sums(examples: Sequence[Example], name: str) -> tuple[Float[np.ndarray, "..."], ...]:
    """For each ordered pair of labels, the sum of its edges and their number."""
    classes, channels = _classes(examples), examples[0].graph.edge(name).shape[-1]
    sums, pairs = np.zeros((classes, classes, channels), np.float32), np.zeros((classes, classes))
    for example in examples:
        nodes, labels = _labelled(example)
        i, j = np.nonzero(nodes != nodes[:, None])
        np.add.at(
            sums, (labels[i], labels[j]), np.asarray(example.graph.edge(name))[nodes[i], nodes[j]]
        )
        np.add.at(pairs, (labels[i], labels[j]), 1)
    return sums, pairs
