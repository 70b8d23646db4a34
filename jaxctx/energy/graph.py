"""The nodes to be labelled, and what is known about them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jaxctx.arrays import AnyArray
from jaxctx.errors import InputError, some_of

UNKNOWN = -1


class Graph(eqx.Module):
    """Every node is joined to every other. Terms read `nodes` and `edges` by name.

    `beliefs` are the classes' probabilities before context. `known` holds labels that inference
    must keep, and -1 elsewhere. `present` is false for padding.
    """

    beliefs: Float[AnyArray, "node label"]
    nodes: dict[str, Float[AnyArray, "node _"]]
    edges: dict[str, Float[AnyArray, "node node _"]]
    known: Int[AnyArray, "node"]
    present: Bool[AnyArray, "node"]

    def __init__(
        self,
        beliefs: Float[AnyArray, "node label"],
        nodes: Mapping[str, Float[AnyArray, "node *channel"]] | None = None,
        edges: Mapping[str, Float[AnyArray, "node node *channel"]] | None = None,
    ) -> None:
        size = len(beliefs)
        self.beliefs = _with_channels("beliefs", beliefs, (size,))
        self.nodes = {k: _with_channels(k, v, (size,)) for k, v in (nodes or {}).items()}
        self.edges = {k: _with_channels(k, v, (size, size)) for k, v in (edges or {}).items()}
        self.known = np.full(size, UNKNOWN, np.int32)
        self.present = np.ones(size, bool)

    def given(self, known: Mapping[int, int]) -> "Graph":
        """The same graph, conditioned on the labels of some nodes."""
        size, classes = self.beliefs.shape
        labels = np.array(self.known)
        for node, label in known.items():
            if not (0 <= node < size and 0 <= label < classes):
                raise InputError(
                    f"Node {node} cannot take label {label}: "
                    f"there are {size} nodes and {classes} labels, both counted from 0."
                )
            labels[node] = label
        return eqx.tree_at(lambda graph: graph.known, self, labels)

    def node(self, name: str) -> Float[Array, "node channel"]:
        return _named(self.nodes, name, "node features")

    def edge(self, name: str) -> Float[Array, "node node channel"]:
        return _named(self.edges, name, "edges")


class Example(NamedTuple):
    """A graph to learn from. A row of `targets` adds up to how much its node counts."""

    graph: Graph
    targets: Float[AnyArray, "node label"]

    @classmethod
    def labelled(cls, graph: Graph, labels: Int[np.ndarray, "node"]) -> "Example":
        """From one label a node, or -1 where there is none."""
        classes = np.arange(graph.beliefs.shape[1])
        return cls(graph, (np.asarray(labels)[:, None] == classes).astype(np.float32))


def _with_channels(name: str, array: AnyArray, axes: tuple[int, ...]) -> AnyArray:
    if array.shape[: len(axes)] != axes or array.ndim > len(axes) + 1:
        raise InputError(f"{name!r} has shape {array.shape}, but the graph has {axes[0]} nodes.")
    return (array if array.ndim > len(axes) else array[..., None]).astype(np.float32, copy=False)


def _named(arrays: Mapping[str, Any], name: str, kind: str) -> Array:
    if name not in arrays:
        raise InputError(
            f"A term reads the {kind} {name!r}. There are: {some_of(arrays, 99) or 'none'}."
        )
    return arrays[name]
