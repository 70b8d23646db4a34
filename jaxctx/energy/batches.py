"""Graphs of many sizes, padded to a few shapes so that each pays for about its own size."""

import collections
import dataclasses
from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Int, PyTree, Shaped

from jaxctx.devices import divisible, spread
from jaxctx.energy.graph import Example, Graph
from jaxctx.padding import bucket


@dataclasses.dataclass(frozen=True)
class Batch:
    """Stacked graphs, spread over the devices. `members` are their places in the whole list."""

    graphs: Graph
    members: Int[np.ndarray, "graph"]
    targets: Shaped[jax.Array, "graph node label"] | None = None


def batch_graphs(graphs: Sequence[Graph], most: int = 64, least_nodes: int = 16) -> list[Batch]:
    """Batches of `most` graphs, or of fewer large ones. A batch's shape depends on its size alone."""
    by_size = collections.defaultdict(list)
    for place, graph in enumerate(graphs):
        by_size[len(graph.known)].append(place)
    by_bucket = collections.defaultdict(list)
    for size in sorted(by_size):
        by_bucket[bucket(size, least_nodes, steps=1 if size < 512 else 4)] += by_size[size]
    batches = []
    for nodes, places in by_bucket.items():
        width = divisible(min(most, max(most * 32**2 // nodes**2, 1)))
        for first in range(0, len(places), width):
            members = places[first : first + width]
            stacked = _stack_graphs([graphs[place] for place in members], width, nodes)
            batches.append(Batch(spread(stacked), np.array(members)))
    return batches


def batch_examples(examples: Sequence[Example], most: int) -> list[Batch]:
    batches = batch_graphs([example.graph for example in examples], most)
    return [
        dataclasses.replace(
            batch,
            targets=spread(
                _stack([examples[m].targets for m in batch.members], *batch.graphs.known.shape)
            ),
        )
        for batch in batches
    ]


def unbatch(
    results: Sequence[PyTree], batches: Sequence[Batch], graphs: Sequence[Graph]
) -> list[PyTree]:
    """Each graph's own result, in the graphs' order. A result's first axis, if any, is its nodes."""
    found: list[PyTree] = [None] * len(graphs)
    for result, batch in zip(results, batches, strict=True):
        leaves, structure = jax.tree.flatten(jax.device_get(result))
        for row, place in enumerate(batch.members.tolist()):
            size = len(graphs[place].known)
            own = [leaf[row, :size] if leaf.ndim > 1 else leaf[row] for leaf in leaves]
            found[place] = structure.unflatten(own)
    return found


def _stack_graphs(graphs: Sequence[Graph], width: int, nodes: int) -> Graph:
    def stack(arrays: list[np.ndarray], node_axes: int = 1) -> np.ndarray:
        return _stack(arrays, width, nodes, node_axes)

    leaves = [
        stack([graph.beliefs for graph in graphs]),
        *(stack([graph.nodes[name] for graph in graphs]) for name in sorted(graphs[0].nodes)),
        *(stack([graph.edges[name] for graph in graphs], 2) for name in sorted(graphs[0].edges)),
        stack([graph.known for graph in graphs]),
        stack([graph.present for graph in graphs]),
    ]
    return jax.tree.unflatten(jax.tree.structure(graphs[0]), leaves)


def _stack(arrays: Sequence[np.ndarray], width: int, nodes: int, node_axes: int = 1) -> np.ndarray:
    stacked = np.zeros((width, *[nodes] * node_axes, *arrays[0].shape[node_axes:]), arrays[0].dtype)
    for row, array in enumerate(arrays):
        stacked[(row, *[slice(len(array))] * node_axes)] = array
    return stacked
