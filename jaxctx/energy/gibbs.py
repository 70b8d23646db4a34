"""Samples from the distribution that is proportional to exp(-energy)."""

import functools

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from jaxctx.energy.graph import UNKNOWN, Graph
from jaxctx.energy.model import EnergyModel


@functools.partial(jax.jit, static_argnames=("count", "sweeps"))
def sample(
    model: EnergyModel, graph: Graph, key: PRNGKeyArray, count: int = 1, sweeps: int = 20
) -> Int[Array, "count node"]:
    """The ends of `count` independent Gibbs chains, each `sweeps` long."""
    size, classes = graph.beliefs.shape
    unary = model.unary(graph)
    every = jnp.broadcast_to(jnp.arange(classes), (size, classes))
    free = graph.present & (graph.known == UNKNOWN)

    def visit(state: tuple[Array, Array], turn: tuple[Array, Array]) -> tuple[tuple, None]:
        (labels, field), (i, key) = state, turn
        drawn = jnp.where(free[i], jax.random.categorical(key, -field[i]), labels[i])
        field += model.pull(graph, i, drawn, every) - model.pull(graph, i, labels[i], every)
        return (labels.at[i].set(drawn), field), None

    def chain(key: PRNGKeyArray) -> Int[Array, "node"]:
        keys = jax.random.split(key, sweeps * size + 1)
        labels = jnp.where(free, jax.random.categorical(keys[0], -unary), graph.known)
        state = labels, unary + model.pulls(graph, labels, every)
        return jax.lax.scan(visit, state, (jnp.tile(jnp.arange(size), sweeps), keys[1:]))[0][0]

    return jax.vmap(chain)(jax.random.split(key, count))
