"""What a term of an energy must provide. Lower energy is better."""

import abc
from collections.abc import Sequence
from typing import Annotated, ClassVar

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from jaxtyping import Array, Float, Int, PyTree

from jaxctx.energy.graph import Example, Graph
from jaxctx.parts import Part

Index = Int[Array, ""]


class AbstractTerm(Part, kw_only=True):
    """`weight` is where learning starts, and where it stays if `pinned`."""

    weight: Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)] = 1.0
    pinned: bool = False

    counted: ClassVar[bool] = False
    """Whether the table is a statistic of the examples, which gradients must leave alone."""
    context: ClassVar[bool] = True
    """Whether the term looks past the node's own beliefs."""

    def table(self, examples: Sequence[Example]) -> PyTree:
        """The term's arrays before learning. They are handed back to it as `table`."""
        return None

    def by_class(self, table: PyTree) -> Float[np.ndarray, "channel label label"] | None:
        """The table as class-by-class matrices for people to look at, if it has that form."""
        return None

    @property
    def name(self) -> str:
        """The tag, followed by the names of the features that the term reads."""
        reads = [getattr(self, field) for field in ("nodes", "edges") if hasattr(self, field)]
        return " ".join([str(self.__struct_config__.tag or type(self).__name__), *reads])


class AbstractUnaryTerm(AbstractTerm):
    @abc.abstractmethod
    def energies(self, table: PyTree, graph: Graph) -> Float[Array, "node label"]: ...


class AbstractPairTerm(AbstractTerm):
    """A term that is summed over ordered pairs of different nodes."""

    @abc.abstractmethod
    def energy(
        self, table: PyTree, graph: Graph, i: Index, j: Index, a: Index, b: Index
    ) -> Float[Array, ""]:
        """The energy of node `i` having label `a` while node `j` has label `b`."""

    def pull(
        self, table: PyTree, graph: Graph, j: Index, b: Index, labels: Int[Array, "node option"]
    ) -> Float[Array, "node option"]:
        """What node `j` with label `b` adds, in both directions, to each other node's options."""

        energy = jax.jit(self.energy)  # traced once for both directions

        def both(i: Index, a: Index) -> Float[Array, ""]:
            return energy(table, graph, i, j, a, b) + energy(table, graph, j, i, b, a)

        nodes = jnp.arange(len(labels))
        energies = jax.vmap(jax.vmap(both, (None, 0)))(nodes, labels)
        return jnp.where((graph.present[j] & graph.present & (nodes != j))[:, None], energies, 0.0)

    def expected(
        self, table: PyTree, graph: Graph, marginals: Float[Array, "node label"]
    ) -> Float[Array, "node label"]:
        """`pull`, summed over all nodes and averaged over their `marginals`."""
        size, classes = marginals.shape
        every = jnp.arange(classes)

        @jax.checkpoint  # or gradients would keep nodes x nodes x labels x labels
        def add(total: Float[Array, "node label"], j: Index) -> tuple[Array, None]:
            options = jnp.broadcast_to(every, marginals.shape)
            pulls = jax.vmap(lambda b: self.pull(table, graph, j, b, options))(every)
            return total + (marginals[j][:, None, None] * pulls).sum(0), None

        return jax.lax.scan(add, jnp.zeros_like(marginals), jnp.arange(size))[0]


def live_edges(graph: Graph, name: str) -> Float[Array, "node node channel"]:
    """The named edges, with 0 for padding and from a node to itself."""
    live = graph.present & graph.present[:, None] & ~jnp.eye(len(graph.present), dtype=bool)
    return jnp.where(live[..., None], graph.edge(name), 0.0)
