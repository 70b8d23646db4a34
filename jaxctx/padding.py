"""Rounding sizes up to a few fixed shapes, so that compiled code is reused."""

import numpy as np
from jaxtyping import Shaped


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
