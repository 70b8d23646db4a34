"""k-means, for vocabularies and for spectral segmentation."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxctx.arrays import AnyArray
from jaxctx.padding import in_blocks

_BLOCK = 1024


def nearest(
    points: Float[np.ndarray, "point dim"], centres: Float[np.ndarray, "centre dim"]
) -> Int[np.ndarray, "point"]:
    if len(points) <= _BLOCK:
        return _closeness(points, centres).argmax(1)
    # NumPy's large products each take all cores, so that threads of images would queue for them.
    return in_blocks(lambda block: _nearest_of_block(block, centres), points, _BLOCK).astype(int)


def k_means(
    points: Float[np.ndarray, "point dim"], start: Float[np.ndarray, "centre dim"], steps: int = 10
) -> Float[np.ndarray, "centre dim"]:
    """Lloyd's steps from `start`. A centre that loses all its points stays where it is."""
    centres = start.copy()
    for _ in range(steps):
        owner = nearest(points, centres)
        order = np.argsort(owner, kind="stable")
        used, first, count = np.unique(owner[order], return_index=True, return_counts=True)
        centres[used] = np.add.reduceat(points[order], first) / count[:, None]
    return centres


@jax.jit
def _nearest_of_block(
    points: Float[Array, "point dim"], centres: Float[Array, "centre dim"]
) -> Float[Array, "point"]:
    with jax.default_matmul_precision("highest"):
        closeness = _closeness(points, centres)
    best = closeness == closeness.max(1, keepdims=True)  # `argmax` is three times slower on a CPU
    return jnp.where(best, jnp.arange(len(centres), dtype=points.dtype), len(centres)).min(1)


def _closeness(
    points: Float[AnyArray, "point dim"], centres: Float[AnyArray, "centre dim"]
) -> Float[AnyArray, "point centre"]:
    return points @ centres.T - (centres**2).sum(1) / 2
