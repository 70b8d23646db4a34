"""Rounding sizes up to a few fixed shapes, so that compiled code is reused."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Shaped
from numpy.typing import ArrayLike


def bucket(size: int, least: int = 8, steps: int = 1) -> int:
    """The smallest padded size that holds `size`, with `steps` (a power of two) sizes an octave."""
    if size <= least:
        return least
    grain = max((1 << (int(size) - 1).bit_length()) // (2 * steps), 1)
    return int(-(-size // grain) * grain)


def pad(
    array: Shaped[np.ndarray, "..."], size: int, value: float = 0, axis: int = 0
) -> Shaped[np.ndarray, "..."]:
    """`array`, lengthened to `size` along `axis`."""
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, size - array.shape[axis])
    return np.pad(array, widths, constant_values=value)


def in_blocks(
    step: Callable[[np.ndarray], ArrayLike], rows: Shaped[np.ndarray, "row ..."], size: int
) -> Shaped[np.ndarray, "row ..."]:
    """`step(rows)`, where `step` treats each row by itself and is always given `size` of them."""
    *whole, last = np.split(rows, range(size, len(rows), size))
    return np.concatenate([step(block) for block in (*whole, pad(last, size))])[: len(rows)]
