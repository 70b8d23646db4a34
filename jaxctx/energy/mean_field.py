"""Approximate marginals of the distribution that is proportional to exp(-energy)."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxctx.energy.graph import UNKNOWN, Graph
from jaxctx.energy.model import EnergyModel
from jaxctx.energy.terms import AbstractPairTerm


@functools.partial(jax.jit, static_argnames="steps")
def marginals(model: EnergyModel, graph: Graph, steps: int = 30) -> Float[Array, "node label"]:
    """Each node's probabilities under mean field."""
    return jnp.exp(log_marginals(model, graph, steps))


def log_marginals(model: EnergyModel, graph: Graph, steps: int) -> Float[Array, "node label"]:
    """All nodes move at once, half of the way each step, so their order does not matter."""
    ruled_out = (graph.known != UNKNOWN)[:, None] & (
        graph.known[:, None] != jnp.arange(graph.beliefs.shape[1])
    )
    unary = jnp.where(ruled_out, 1e9, model.unary(graph))

    def step(field: Float[Array, "node label"], _: None) -> tuple[Array, None]:
        current = jax.nn.softmax(-field)
        pairs = model.each(AbstractPairTerm)
        aim = sum((w * term.expected(table, graph, current) for term, w, table in pairs), unary)
        return (field + aim) / 2, None

    return jax.nn.log_softmax(-jax.lax.scan(step, unary, length=steps)[0])
