"""Choosing an oblivious tree's tests from histograms."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float, Int, PRNGKeyArray

from jaxctx import devices
from jaxctx.setboost.items import Items
from jaxctx.setboost.learners import Lesson
from jaxctx.setboost.sampling import draw

QUANTILES = 256
_SURVEYED = 1024


def quantiles(items: Items) -> Float[Array, "feature quantile"]:
    """Candidate thresholds: midway between distinct values, so ties use up none of them."""
    chosen = draw(items.weights.ravel(), _SURVEYED, 0.5)
    values = jnp.sort(items.features.reshape(len(items.features), -1)[:, chosen])

    def spread_out(row: Float[Array, "value"]) -> Float[Array, "quantile"]:
        rises = jnp.cumsum(row[1:] > row[:-1])
        wanted = (jnp.arange(QUANTILES) + 0.5) / QUANTILES * rises[-1]
        below = jnp.searchsorted(rises, wanted)
        return row[below] / 2 + row[below + 1] / 2

    return jax.vmap(spread_out)(values)


def best_splits(
    lesson: Lesson, depth: int, features: int, bins: int, smoothing: float, key: PRNGKeyArray
) -> tuple[Int[Array, "level"], Int[Array, "level"]]:
    """For each level in turn, the feature and the quantile that lower the loss most."""
    noise = jax.random.uniform(key, (2, len(lesson.features)))
    offered = jax.lax.top_k(noise[0], min(features, len(lesson.features)))[1]
    places = (
        (jnp.arange(bins - 1) + noise[1, : len(offered), None]) * QUANTILES / (bins - 1)
    ).astype(int)
    edges = lesson.survey[offered[:, None], places]
    # Padding adds nothing, but in a single bin each addition would wait for the last.
    padding, spread = (
        (lesson.pull == 0) & (lesson.curvature == 0),
        jnp.arange(len(lesson.pull)) % bins,
    )

    def bin_column(one: tuple[Array, Array]) -> Int[Array, "item"]:
        return jnp.where(padding, spread, (lesson.features[one[0]] > one[1][:, None]).sum(0))

    binned = devices.over(bin_column, (offered, edges))
    # One complex scatter fills both histograms at the price of one.
    statistics = jax.lax.complex(lesson.pull, lesson.curvature)
    ridge = smoothing * lesson.curvature.sum() + 1e-30
    nodes = 2 ** (depth - 1)

    def worth(sums: Array) -> Array:
        return sums.real**2 / (jnp.maximum(sums.imag, 0) + ridge)

    def split(node: Int[Array, "item"], level: Array) -> tuple[Array, tuple[Array, Array]]:
        below = _histograms(binned, bins, node, nodes, statistics).cumsum(1)
        gain = (worth(below[:, :-1]) + worth(below[:, -1:] - below[:, :-1])).sum(-1)
        column, edge = jnp.divmod(gain.argmax(), bins - 1)
        return node + ((binned[column] > edge) << level), (offered[column], places[column, edge])

    return jax.lax.scan(split, jnp.zeros(len(statistics), int), jnp.arange(depth))[1]


def _histograms(
    binned: Int[Array, "feature item"],
    bins: int,
    node: Int[Array, "item"],
    nodes: int,
    statistics: Complex[Array, "item"],
) -> Complex[Array, "feature bin node"]:
    if not devices.on_cpu():  # scatter-add would queue up its threads, and add in any order
        in_node, in_bin = jax.nn.one_hot(node, nodes), jax.nn.one_hot(binned, bins, axis=1)
        both = jnp.stack([statistics.real, statistics.imag])[..., None] * in_node
        return jax.lax.complex(*jnp.einsum("fbi,sin->sfbn", in_bin, both, precision="highest"))

    def of_feature(column: Int[Array, "item"]) -> Array:
        cells = jnp.zeros(bins * nodes, statistics.dtype).at[column * nodes + node]
        return cells.add(statistics, mode="promise_in_bounds", wrap_negative_indices=False)

    return jax.lax.map(of_feature, binned).reshape(-1, bins, nodes)
