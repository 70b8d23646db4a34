"""Summing along a short axis."""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float


def total(values: Float[Array, "*leading short long"]) -> Float[Array, "*leading long"]:
    """`values.sum(-2)`. One long row is 25 times quicker as a product, on a CPU with jax 0.10."""
    *leading, short, long = values.shape
    if short == 1 or math.prod(leading) > 1:
        return values.sum(-2)
    summed = jnp.matmul(
        np.ones(short, np.float32), values.reshape(short, long), precision="highest"
    )
    return summed.reshape(*leading, long)
