"""Hashes of rows of numbers, which give rows an order that does not depend on how they came."""

import functools

import numpy as np
from jaxtyping import Float, UInt64


def hash_rows(rows: Float[np.ndarray, "row column"]) -> UInt64[np.ndarray, "row"]:
    """Rows that are equal in single precision hash alike."""
    mixers = _mixers(rows.shape[1] + 1)
    mixed = np.ascontiguousarray(rows, np.float32).view(np.uint32) @ mixers[1:]
    return (mixed ^ (mixed >> np.uint64(32))) * mixers[0]


@functools.cache
def _mixers(count: int) -> UInt64[np.ndarray, "count"]:
    return np.random.SeedSequence(0).generate_state(count, np.uint64) | np.uint64(1)
