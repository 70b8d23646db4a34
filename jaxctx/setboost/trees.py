"""Oblivious trees, soft or hard: every node of a level applies the same test."""

import functools
from collections.abc import Callable
from typing import Annotated

import equinox as eqx
import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from jaxctx.devices import over, sum_over
from jaxctx.parts import Count, NonNegative, Share
from jaxctx.setboost import histograms
from jaxctx.setboost.items import Items
from jaxctx.setboost.learners import AbstractLearner, Lesson

_NARROWEST = 1e-30


class Gates(eqx.Module):
    """A gate opens smoothly as its feature crosses a band, `1 / slope` wide, about `threshold`."""

    feature: Int[Array, "*tree level"]
    threshold: Float[Array, "*tree level"]
    slope: Float[Array, "*tree level"]


class Trees(AbstractLearner, tag="trees"):
    """`count` trees a round, grown from histograms, whose leaves are weighed together."""

    depth: Annotated[int, msgspec.Meta(ge=1, le=10)] = 4
    count: Annotated[int, msgspec.Meta(ge=1, le=16)] = 1
    softness: Share = 0.25  # the share of a feature's values in a gate's band; 0 is a hard tree
    refine_gates: bool = True
    features: Count = 32  # drawn anew for each tree
    bins: Annotated[int, msgspec.Meta(ge=2, le=128)] = 8
    smoothing: NonNegative = 4e-3  # a share of the curvature, added to each node's when it is split

    def survey(self, items: Items) -> Float[Array, "feature quantile"]:
        return histograms.quantiles(items)

    def grow(self, lesson: Lesson, key: PRNGKeyArray) -> Gates:
        def grow_one(key: PRNGKeyArray) -> Gates:
            feature, place = histograms.best_splits(
                lesson, self.depth, self.features, self.bins, self.smoothing, key
            )
            last = lesson.survey.shape[1] - 1
            reach = round(self.softness * last / 2)
            low, high = (lesson.survey[feature, (place + d).clip(0, last)] for d in (-reach, reach))
            threshold = lesson.survey[feature, place]
            # The nearer side sets the width: a long tail must not blur the crowded side.
            width = 2 * jnp.minimum(threshold - low, high - threshold)
            return Gates(feature, threshold, 1 / jnp.maximum(width, _NARROWEST))

        return over(grow_one, jax.random.split(key, self.count))

    def freedom(self) -> int:
        return 2 * self.count * self.depth if self.refine_gates and self.softness else 0

    def nudge(self, parameters: Gates, by: Float[Array, "freedom"]) -> Gates:
        shift, stretch = by.reshape(2, self.count, self.depth)
        threshold = parameters.threshold + shift / (2 * parameters.slope)
        return Gates(parameters.feature, threshold, parameters.slope * jnp.exp(-stretch))

    def route(
        self, parameters: Gates, features: Float[Array, "feature *item"]
    ) -> Float[Array, "leaf *item"]:
        return _by_tree(lambda gates: _shares(_openings(gates, features)), parameters)

    def masses(self, parameters: Gates, items: Items) -> Float[Array, "leaf set"]:
        def of_tree(gates: Gates) -> Float[Array, "leaf set"]:
            if self.softness:
                return _soft_masses(gates, items)
            owner = jnp.arange(items.weights.shape[1])
            empty = jnp.zeros((len(owner), 2**self.depth))
            return empty.at[owner, _leaf(gates, items.features)].add(items.weights).T

        return _by_tree(of_tree, parameters)

    def vote(
        self,
        parameters: Gates,
        leaves: Float[Array, "leaf"],
        features: Float[Array, "feature *item"],
    ) -> Float[Array, "*item"]:
        @functools.partial(jax.checkpoint, prevent_cse=False)  # cheaper than storing each blend
        def add_one(votes: Array, tree: tuple[Gates, Array]) -> tuple[Array, None]:
            gates, leaves = tree
            if not self.softness:
                return votes + leaves.take(_leaf(gates, features), mode="clip"), None
            return votes + _blend(gates, leaves, features), None

        by_tree = leaves.reshape(-1, 2**self.depth)
        if self.softness:
            by_tree = _as_steps(by_tree.T).T
        # Two trees a step are worth compiling only for a whole forest, and slow hard trees down.
        unroll = 2 if self.softness and len(by_tree) > self.count else 1
        nothing = jnp.zeros(features.shape[1:])
        return jax.lax.scan(add_one, nothing, (parameters, by_tree), unroll=unroll)[0]

    def total_vote(
        self,
        rounds: Gates,
        leaves: Float[Array, "round leaf"],
        features: Float[Array, "feature *item"],
    ) -> Float[Array, "*item"]:
        forest = jax.tree.map(lambda array: array.reshape(-1, self.depth), rounds)
        return self.vote(forest, leaves.ravel(), features)


@jax.custom_vjp
def _soft_masses(gates: Gates, items: Items) -> Float[Array, "leaf set"]:
    by_item = _openings(gates, items.features), items.weights
    return sum_over(lambda item: _shares(item[0]) * item[1], by_item)


def _masses_gradient(inputs: tuple[Gates, Items], by: Float[Array, "leaf set"]) -> PyTree:
    """A weighted sum of masses is a vote in which each set has its own leaves."""

    def weighed(gates: Gates, items: Items) -> Float[Array, ""]:
        return (_blend(gates, _as_steps(by), items.features) * items.weights).sum()

    return jax.grad(weighed, (0, 1), allow_int=True)(*inputs)


_soft_masses.defvjp(lambda *inputs: (_soft_masses(*inputs), inputs), _masses_gradient)


def _as_steps(leaves: Float[Array, "leaf any"]) -> Float[Array, "leaf any"]:
    """Turns each pair of siblings, at every level, into the first and the step to the second."""
    levels = [np.array([[1, 0], [-1, 1]], np.float32)] * (len(leaves).bit_length() - 1)
    return jnp.matmul(functools.reduce(np.kron, levels), leaves, precision="highest")


def _blend(
    gates: Gates, steps: Float[Array, "leaf ..."], features: Float[Array, "feature *item"]
) -> Float[Array, "*item"]:
    """Blending siblings level by level fuses into one pass over the items."""
    nodes = list(steps)
    for opening in _openings(gates, features):
        nodes = [a + opening * b for a, b in zip(nodes[::2], nodes[1::2], strict=True)]
    return nodes[0]


def _by_tree(compute: Callable[[Gates], Array], trees: Gates) -> Float[Array, "leaf ..."]:
    results = over(compute, trees)
    return results.reshape(-1, *results.shape[2:])


def _shares(openings: list[Float[Array, "*item"]]) -> Float[Array, "leaf *item"]:
    """Bit k of a leaf's number says on which side of gate k it lies."""
    leaf = np.arange(2 ** len(openings)).reshape(-1, *[1] * openings[0].ndim)
    sides = (
        jnp.where(leaf >> level & 1, opening, 1 - opening) for level, opening in enumerate(openings)
    )
    return functools.reduce(jnp.multiply, sides)


def _openings(gates: Gates, features: Float[Array, "feature *item"]) -> list[Float[Array, "*item"]]:
    """Smoothstep gates. As the width goes to 0 they become `feature > threshold`."""
    lines = zip(_gaps(gates, features), gates.slope, strict=True)
    ramps = [jax.lax.clamp(0.0, gap * slope + 0.5, 1.0) for gap, slope in lines]
    return [ramp * ramp * (3 - 2 * ramp) for ramp in ramps]


def _leaf(gates: Gates, features: Float[Array, "feature *item"]) -> Int[Array, "*item"]:
    bits = [(gap > 0) * 2**level for level, gap in enumerate(_gaps(gates, features))]
    return sum(bits[1:], bits[0])


def _gaps(gates: Gates, features: Float[Array, "feature *item"]) -> list[Float[Array, "*item"]]:
    # Slices fuse with the arithmetic that follows. One gather of all levels is eight times slower.
    column = functools.partial(
        jax.lax.dynamic_index_in_dim, features, keepdims=False, allow_negative_indices=False
    )
    return [column(f) - t for f, t in zip(gates.feature, gates.threshold, strict=True)]
