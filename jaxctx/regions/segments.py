"""An image cut into segments, and sums over each segment taken from the one label map."""

import dataclasses
import functools
from collections.abc import Callable

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int, Real

from jaxctx.errors import InputError

MAX_SEGMENTS = 3000
LEAST_AREA = 200
VOID = -1
"""The class of a pixel or a segment that has none."""


@dataclasses.dataclass(frozen=True)
class Segments:
    """`index` counts the segments from 1, with 0 for none. `numbers` are the user's for them."""

    index: Int[np.ndarray, "height width"]
    numbers: Int[np.ndarray, "segment"]

    @classmethod
    def from_map(cls, numbered: Int[np.ndarray, "height width"]) -> "Segments":
        """From any numbering in which 0 stands for no segment."""
        numbered = check_map(numbered)
        starts, lengths = _runs(numbered)
        first = numbered.ravel()[starts]
        numbers = np.unique(first[first != 0]).astype(np.int64)
        if len(numbers) and numbers[0] < 0:
            raise InputError(f"segment number {numbers[0]} is negative. Use 0 for no segment.")
        if len(numbers) > MAX_SEGMENTS:
            raise InputError(
                f"{len(numbers):,} segments are more than the limit of {MAX_SEGMENTS:,} an image. "
                "Use larger segments, or cut the image into tiles."
            )
        index = np.repeat(np.searchsorted(numbers, first, "right").astype(np.uint16), lengths)
        return cls(index.reshape(numbered.shape), numbers)

    def __len__(self) -> int:
        return len(self.numbers)

    @functools.cached_property
    def runs(self) -> tuple[Int[np.ndarray, "run"], ...]:
        """The segment (from 0), row, first column and length of each run of pixels in a row."""
        starts, lengths = _runs(self.index)
        segment = self.index.ravel()[starts].astype(int) - 1
        kept = segment >= 0
        return segment[kept], *np.divmod(starts[kept], self.index.shape[1]), lengths[kept]

    @functools.cached_property
    def area(self) -> Float[np.ndarray, "segment"]:
        segment, _, _, length = self.runs
        return np.bincount(segment, length, len(self))

    @functools.cached_property
    def centre(self) -> Float[np.ndarray, "segment 2"]:
        """The mean row and column."""
        segment, row, column, length = self.runs
        middles = row, column + (length - 1) / 2
        sums = [np.bincount(segment, middle * length, len(self)) for middle in middles]
        return np.stack(sums, 1) / self.area.clip(1)[:, None]

    @functools.cached_property
    def bounds(self) -> Int[np.ndarray, "segment 4"]:
        """Top, left, bottom and right. The last two lie just outside the segment."""
        segment, row, column, length = self.runs
        low, high = np.full((len(self), 2), self.index.size), np.zeros((len(self), 2), int)
        np.minimum.at(low, segment, np.stack([row, column], 1))
        np.maximum.at(high, segment, np.stack([row + 1, column + length], 1))
        return np.hstack([np.minimum(low, high), high])

    def count(
        self,
        codes: Int[np.ndarray, "height width"],
        bins: int,
        weights: Real[np.ndarray, "height width"] | None = None,
    ) -> Real[np.ndarray, "segment bins"]:
        """Each segment's histogram of `codes`."""
        small = len(self) < 256 and bins <= 256 and codes.size < 1 << 24
        if weights is None and codes.dtype == np.uint8 and small:  # twice as fast, on any thread
            planes, rows = [self.index.astype(np.uint8), codes], len(self) + 1
            counts = cv2.calcHist(planes, [0, 1], None, [rows, bins], [0, rows, 0, bins])
            return counts.reshape(rows, bins)[1:].astype(int)
        narrow = np.min_scalar_type((len(self) + 1) * bins)
        cells = self.index * narrow.type(bins)
        np.add(cells, codes, out=cells, casting="unsafe")
        flat = None if weights is None else weights.ravel()
        return np.bincount(cells.ravel(), flat, (len(self) + 1) * bins)[bins:].reshape(-1, bins)

    def mean(
        self, values: Real[np.ndarray, "height width channel"]
    ) -> Float[np.ndarray, "segment channel"]:
        starts = _runs(self.index)[0]
        index, channels = self.index.ravel()[starts], values.reshape(self.index.size, -1).T
        by_run = (np.add.reduceat(channel.astype(float), starts) for channel in channels)
        sums = [np.bincount(index, own, len(self) + 1)[1:] for own in by_run]
        return np.stack(sums, 1) / self.area.clip(1)[:, None]

    def moments(
        self, values: Float[np.ndarray, "height width channel"]
    ) -> tuple[Float[np.ndarray, "segment channel"], ...]:
        """The mean and the standard deviation."""
        mean = self.mean(values)
        return mean, np.sqrt((self.mean(values**2) - mean**2).clip(0))

    def box_cells(self, parts: int) -> Int[np.ndarray, "height width"]:
        """Each pixel's cell, row by row, in a grid of `parts` x `parts` over its segment's box."""
        cell = np.zeros(self.index.shape, np.int32)
        places: tuple[np.ndarray, ...] = np.indices(self.index.shape, np.int32, sparse=True)
        for axis, place in enumerate(places):
            low, high = self.bounds[:, axis::2].T.astype(np.int32)
            within = parts * (place - self.paint(low)) // self.paint((high - low).clip(1), 1)
            cell = cell * parts + within.clip(0, parts - 1)
        return cell

    def paint(
        self, values: Real[np.ndarray, "segment"], outside: float = 0
    ) -> Real[np.ndarray, "height width"]:
        """An image in which each segment has its value."""
        return np.insert(values, 0, outside).take(self.index)

    def class_counts(
        self, mask: Int[np.ndarray, "height width"], classes: int
    ) -> Int[np.ndarray, "segment label"]:
        """How many of each segment's pixels have each class."""
        return self.count(mask - VOID, classes + 1)[:, 1:]

    def mapped(self, turn: Callable[[np.ndarray], np.ndarray]) -> "Segments":
        """The same segments, turned or flipped."""
        index = turn(self.index)
        if index.strides == self.index.strides and index.shape == self.index.shape:
            return self
        return Segments(np.ascontiguousarray(index), self.numbers)

    def resized(self, height: int, width: int) -> "Segments":
        """The same segments on another grid. One that would vanish is given a pixel."""
        if (height, width) == self.index.shape:
            return self
        index = cv2.resize(self.index, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        lost = np.flatnonzero(Segments(index, self.numbers).area == 0)
        rows, columns = (self.centre[lost] * index.shape / self.index.shape).astype(int).T
        index[rows, columns] = lost + 1
        return Segments(index, self.numbers)


def given_regions(mask: Int[np.ndarray, "height width"], least_area: int = LEAST_AREA) -> Segments:
    """The 8-connected pieces of one class that have `least_area` pixels or more."""
    pieces, count = np.zeros(mask.shape, np.int32), 0
    for label in np.setdiff1d(mask.ravel()[_runs(mask)[0]], [VOID]):
        inside: Bool[np.ndarray, "height width"] = mask == label
        left, top, width, height = cv2.boundingRect(inside.view(np.uint8))
        box = np.s_[top : top + height, left : left + width]
        found, numbered = cv2.connectedComponents(inside[box].view(np.uint8), connectivity=8)
        np.add(numbered, count, out=pieces[box], where=inside[box])
        count += found - 1
    starts, lengths = _runs(pieces)
    piece = pieces.ravel()[starts]
    large = np.bincount(piece, lengths) >= least_area
    large[0] = False
    numbered = np.repeat((large.cumsum(dtype=np.int32) * large)[piece], lengths)
    return Segments.from_map(numbered.reshape(mask.shape))


def check_map(values: object) -> Int[np.ndarray, "height width"]:
    array = np.asarray(values)
    if array.ndim != 2 or array.dtype.kind not in "iub" or not array.size:
        raise InputError(f"it must be a 2-D array of integers, not {array.dtype} {array.shape}.")
    return array


def shares_of(counts: Real[np.ndarray, "... bin"]) -> Float[np.ndarray, "... bin"]:
    """Histograms that add up to 1. An empty one stays 0."""
    return counts / counts.sum(-1, keepdims=True).clip(1e-12)


def _runs(array: Int[np.ndarray, "height width"]) -> tuple[Int[np.ndarray, "run"], ...]:
    """The flat start and the length of each run of one value within a row."""
    begins = np.ones(array.shape, bool)
    np.not_equal(array[:, 1:], array[:, :-1], out=begins[:, 1:])
    starts = np.flatnonzero(begins)
    return starts, np.diff(starts, append=array.size)
