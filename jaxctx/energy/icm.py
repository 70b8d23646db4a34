"""Iterated conditional modes: change one label at a time, while that lowers the energy."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxctx.compiling import bounded_jit
from jaxctx.energy.batches import map_batches
from jaxctx.energy.graph import UNKNOWN, Graph
from jaxctx.energy.mean_field import log_marginals
from jaxctx.energy.model import EnergyModel
from jaxctx.parts import Count, Natural, Part
from jaxctx.traces import kept

_LEAST_GAIN = 1e-5


class Icm(Part):
    """ICM starts from the beliefs, or from `mean_field` steps, and may use the best `candidates`.

    Each of the `restarts` draws a start at random from those candidates, by `seed`.
    """

    candidates: Count | None = None
    mean_field: Natural = 0
    restarts: Natural = 0
    sweeps: Count = 50
    seed: Natural = 0


class Solution(NamedTuple):
    """`confidence` is the label's marginal after mean field, else its chance given the rest."""

    labels: Int[Any, "node"]
    confidence: Float[Any, "node"]
    energy: Float[Any, ""]
    sweeps: Int[Any, ""]
    converged: Bool[Any, ""]


class _State(NamedTuple):
    choice: Int[Array, "node"]
    field: Float[Array, "node option"]
    moved: Bool[Array, "node"]
    sweeps: Int[Array, ""]


@functools.partial(jax.jit, static_argnames="solver")
def icm(model: EnergyModel, graph: Graph, solver: Icm = Icm()) -> Solution:  # noqa: B008
    """A labelling whose energy no single change lowers, and is no higher than the start's."""
    size, classes = graph.beliefs.shape
    if solver.mean_field:
        ranking = jnp.exp(log_marginals(model, graph, solver.mean_field))
    else:
        ranking = jnp.where(graph.known[:, None] == jnp.arange(classes), jnp.inf, graph.beliefs)
    if solver.candidates is None or solver.candidates >= classes:
        options, unary = jnp.broadcast_to(jnp.arange(classes), (size, classes)), model.unary(graph)
    else:
        ranking, options = jax.lax.top_k(ranking, solver.candidates)
        unary = jnp.take_along_axis(model.unary(graph), options, 1)
    free = jnp.logical_and(graph.present, graph.known == UNKNOWN)

    def solve_from(start: Int[Array, "node"]) -> Solution:
        state = _descend(model, graph, options, unary, free, start, solver.sweeps)
        chances = ranking if solver.mean_field else jax.nn.softmax(-state.field)
        local = _chosen(unary + state.field, state.choice) / 2  # both ends see each pair
        return Solution(
            labels=_chosen(options, state.choice),
            confidence=jnp.where(free, _chosen(chances, state.choice), 1),
            energy=jnp.where(graph.present, local, 0).sum(),
            sweeps=state.sweeps,
            converged=~(_gains(state, free) > _LEAST_GAIN).any(),
        )

    first = ranking.argmax(1)
    if not solver.restarts:
        return solve_from(first)
    # With the nodes first, padding does not change what the real ones draw.
    shape = size, solver.restarts
    drawn = jax.random.randint(jax.random.key(solver.seed), shape, 0, options.shape[1]).T
    solutions = jax.vmap(solve_from)(jnp.vstack([first, jnp.where(free, drawn, first)]))
    return jax.tree.map(lambda part: part[solutions.energy.argmin()], solutions)


@functools.partial(bounded_jit, static_argnames="solver")
@kept
def icm_batch(model: EnergyModel, graphs: Graph, solver: Icm) -> Solution:
    return jax.vmap(lambda graph: icm(model, graph, solver))(graphs)


def icm_all(model: EnergyModel, graphs: Sequence[Graph], solver: Icm = Icm()) -> list[Solution]:  # noqa: B008
    """`icm` for graphs of any sizes, in batches that are spread over the devices."""
    model = jax.device_put(model)
    return map_batches(lambda batch: icm_batch(model, batch, solver), graphs)


def _descend(
    model: EnergyModel,
    graph: Graph,
    options: Int[Array, "node option"],
    unary: Float[Array, "node option"],
    free: Bool[Array, "node"],
    start: Int[Array, "node"],
    most_sweeps: int,
) -> _State:
    """A sweep moves each node once at most, the largest gain first, so node order is irrelevant.

    `field` holds every node's energy for every option, and a move only adds its difference.
    """
    nodes = jnp.arange(len(start))

    def unfinished(state: _State) -> Bool[Array, ""]:
        allowed = ~state.moved | (state.sweeps < most_sweeps)
        return ((_gains(state, free) > _LEAST_GAIN) & allowed).any()

    def move(state: _State) -> _State:
        gains = _gains(state, free)
        anew = ~((gains > _LEAST_GAIN) & ~state.moved).any()
        moved = state.moved & ~anew
        j = jnp.where(moved, 0, gains).argmax()
        best = state.field[j].argmin()
        old, new = options[j, state.choice[j]], options[j, best]
        change = model.pull(graph, j, new, options) - model.pull(graph, j, old, options)
        choice = jnp.where(nodes == j, best, state.choice)
        return _State(choice, state.field + change, moved | (nodes == j), state.sweeps + anew)

    field = unary + model.pulls(graph, _chosen(options, start), options)
    return jax.lax.while_loop(unfinished, move, _State(start, field, ~free, jnp.int32(1)))


def _gains(state: _State, free: Bool[Array, "node"]) -> Float[Array, "node"]:
    return jnp.where(free, _chosen(state.field, state.choice) - state.field.min(1), 0)


def _chosen(values: Array, choice: Int[Array, "node"]) -> Array:
    return jnp.take_along_axis(values, choice[:, None], 1, mode="promise_in_bounds")[:, 0]
