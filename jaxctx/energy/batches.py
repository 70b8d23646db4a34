"""Graphs of many sizes, padded to a few shapes so that each pays for about its own size."""

import collections
import dataclasses
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np
from jaxtyping import Int, PyTree, Shaped

from jaxctx.arrays import AnyArray
from jaxctx.devices import divisible, spread
from jaxctx.energy.graph import Example, Graph
from jaxctx.padding import bucket


@dataclasses.dataclass(frozen=True)
class Batch:
    """Stacked graphs, spread over the devices. `members` are their places in the whole list."""

    graphs: Graph
    members: Int[np.ndarray, "graph"]
    targets: Shaped[jax.Array, "graph node label"] | None = None


def batch_graphs(graphs: Sequence[Graph], most: int = 64, least_nodes: int = 16) -> Iterator[Batch]:
    """Batches of `most` graphs, or of fewer large ones, in one shape for each padded size."""
    by_size = collections.defaultdict(list)
    for place, graph in enumerate(graphs):
        by_size[len(graph.known)].append(place)
    by_bucket: dict[int, list[int]] = collections.defaultdict(list)
    for size in sorted(by_size):
        by_bucket[bucket(size, least_nodes, steps=1 if size < 512 else 4)] += by_size[size]
    for nodes, places in by_bucket.items():
        width = divisible(min(most, max(most * 32**2 // nodes**2, 1)))
        for first in range(0, len(places), width):
            members = places[first : first + width]
            stacked = _stack_graphs([graphs[place] for place in members], width, nodes)
            yield Batch(spread(stacked), np.array(members))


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


def map_batches(work: Callable[[Graph], PyTree], graphs: Sequence[Graph]) -> list[PyTree]:
    """Each graph's part of `work` on its batch. A result's first axis, if any, is its nodes."""
    # A few graphs need not wait for a batch of padding. One more size pays only for many graphs.
    batches = batch_graphs(
        graphs, most=64 if len(graphs) > 4 else 1, least_nodes=16 if len(graphs) > 1000 else 32
    )
    results = [(work(batch.graphs), batch.members) for batch in batches]
    found: list[PyTree] = [None] * len(graphs)
    for result, members in results:
        leaves, structure = jax.tree.flatten(jax.device_get(result))
        for row, place in enumerate(members.tolist()):
            size = len(graphs[place].known)
            own = [leaf[row, :size] if leaf.ndim > 1 else leaf[row] for leaf in leaves]
            found[place] = jax.tree.unflatten(structure, own)
    return found


def _stack_graphs(graphs: Sequence[Graph], width: int, nodes: int) -> Graph:
    def stack(arrays: list[AnyArray], node_axes: int = 1) -> np.ndarray:
        return _stack(arrays, width, nodes, node_axes)

    leaves = [
        stack([graph.beliefs for graph in graphs]),
        *(stack([graph.nodes[name] for graph in graphs]) for name in sorted(graphs[0].nodes)),
        *(stack([graph.edges[name] for graph in graphs], 2) for name in sorted(graphs[0].edges)),
        stack([graph.known for graph in graphs]),
        stack([graph.present for graph in graphs]),
    ]
    return jax.tree.unflatten(jax.tree.structure(graphs[0]), leaves)


def _stack(arrays: Sequence[AnyArray], width: int, nodes: int, node_axes: int = 1) -> np.ndarray:
    stacked = np.zeros((width, *[nodes] * node_axes, *arrays[0].shape[node_axes:]), arrays[0].dtype)
    for row, array in enumerate(arrays):
        stacked[row][(slice(len(array)),) * node_axes] = array
    return stacked
