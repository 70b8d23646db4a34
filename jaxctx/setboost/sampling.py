"""Drawing sets in proportion to their weight."""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int


def draw(
    weight: Float[Array, "set"], size: int, phase: Float[Array, ""] | float
) -> Int[Array, "size"]:
    """Systematic sampling: each set is drawn its expected number of times, to within one.

    `phase`, from [0, 1), is all the randomness that it takes.
    """
    running = jnp.cumsum(weight)
    marks = (jnp.arange(size) + phase) / size * running[-1]
    return jnp.searchsorted(running, marks).clip(0, len(weight) - 1)
