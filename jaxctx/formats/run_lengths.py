"""COCO's polygons and run-length masks, which SAM writes too."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Int
from msgspec import Struct

from jaxctx.errors import InputError

Runs = Int[np.ndarray, "run 2"]
"""Where each run of a mask starts and stops, counting pixels down the columns."""

_LONGEST_OUTLINE = 10_000_000


class RunLengths(Struct):
    size: tuple[int, int]
    counts: str | list[int]


Outline = RunLengths | list[list[float]]


def runs_of(outline: Outline, shape: tuple[int, int]) -> Runs:
    if not isinstance(outline, RunLengths):
        return np.vstack(
            [np.zeros((0, 2), int), *(_polygon(p, shape) for p in outline if len(p) > 4)]
        )
    if outline.size != shape:
        raise InputError(f"a mask's height and width are {outline.size}, and its image's {shape}.")
    counts = _unpack(outline.counts) if isinstance(outline.counts, str) else outline.counts
    if min(counts, default=0) < 0 or sum(counts) != shape[0] * shape[1]:
        raise InputError(
            f"a mask's run lengths do not fill its {shape[1]} x {shape[0]} pixels. Export it again."
        )
    return np.cumsum(counts)[: len(counts) // 2 * 2].reshape(-1, 2)


def runs_in(mask: Bool[np.ndarray, "height width"]) -> Runs:
    return np.flatnonzero(np.diff(mask.ravel("F"), prepend=False, append=False)).reshape(-1, 2)


def paint(
    masks: Sequence[Runs], values: Sequence[int], shape: tuple[int, ...], outside: int
) -> Int[np.ndarray, "height width"]:
    """Where masks overlap, the smaller one wins. Between equals, the later one does."""
    flat = np.full(shape[0] * shape[1], outside, np.int32)
    for runs, value in sorted(zip(masks, values, strict=True), key=lambda m: -np.diff(m[0]).sum()):
        for start, stop in runs.tolist():
            flat[start:stop] = value
    return np.ascontiguousarray(flat.reshape(shape, order="F"))


def _polygon(corners: list[float], shape: tuple[int, int]) -> Runs:
    import pycocotools.mask

    if len(corners) % 2 or not max(map(abs, corners)) < 1e6 or np.isnan(corners).any():
        raise InputError("a polygon must be pairs of x and y, in or near its image.")
    if abs(np.diff(np.reshape(corners, (-1, 2)), axis=0)).sum() > _LONGEST_OUTLINE:
        raise InputError(f"a polygon's outline is past the limit of {_LONGEST_OUTLINE:,} pixels.")
    [encoded] = pycocotools.mask.frPyObjects([corners], *shape)
    return runs_of(RunLengths(shape, encoded["counts"].decode()), shape)


def _unpack(text: str) -> list[int]:
    """Five bits a character, lowest first. From the fourth on, counts are differences.

    pycocotools would read past the end of a damaged string, and needs a whole image a mask.
    """
    counts: list[int] = []
    value = shift = 0
    for character in text:
        code = ord(character) - 48
        if not 0 <= code < 64 or shift > 35:
            raise InputError("a mask's `counts` are not COCO's run-length code. Export it again.")
        value, shift = value | (code & 31) << shift, shift + 5
        if not code & 32:
            value -= (code >> 4 & 1) << shift
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts
