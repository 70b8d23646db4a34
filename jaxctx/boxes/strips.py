"""Packing images of any size into strips of one size, so that one compiled function serves all."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, UInt64

from jaxctx import devices
from jaxctx.arrays import AnyArray
from jaxctx.boxes.detections import Detections
from jaxctx.boxes.views import Scenes
from jaxctx.hashing import hash_rows
from jaxctx.padding import bucket

TILE = 8  # each image starts a new tile of this many rows


class Strip(NamedTuple):
    """The rows of whole images, one image after another."""

    corners: Float[AnyArray, "4 row"]
    label: Int[AnyArray, "row"]
    score: Float[AnyArray, "row"]
    sources: Float[AnyArray, "column row"]
    present: Bool[AnyArray, "row"]
    first: Int[AnyArray, "tile"]  # the first row of the tile's image
    length: Int[AnyArray, "tile"]  # how many rows that image has
    image: Int[AnyArray, "tile"]  # its place in `scenes`
    scenes: Scenes


class Packing:
    """Where each detection goes. That depends on what the rows hold, never on their order.

    `rows` gives the detection in each row of each strip, or -1.
    """

    def __init__(self, found: Detections, label: Int[np.ndarray, "box"], least: int = 0) -> None:
        self.found, self.label = found, label
        count = np.bincount(found.image, minlength=len(found.image_ids))
        # Like sizes go together, since a strip takes as many steps as its largest image has rows.
        self._images = np.argsort(count, kind="stable")[np.count_nonzero(count == 0) :]
        self._count = count[self._images]
        self._tiles = -(-self._count // TILE)
        self.size = size = _strip_size(TILE * self._tiles, least)
        ends = np.cumsum(self._tiles)
        self._first = TILE * (ends - self._tiles)
        self._cuts = [0]
        while (begin := self._cuts[-1]) < len(ends):
            end = np.searchsorted(ends, ends[begin] - self._tiles[begin] + size // TILE, "right")
            self._first[begin:end] += (len(self._cuts) - 1) * size - self._first[begin]
            self._cuts.append(int(end))
        start = np.zeros(len(count), int)
        start[self._images] = self._first
        order = canonical_order(found, label)
        self._place = np.empty(len(found), int)
        self._place[order] = np.arange(len(found)) + (start + count - count.cumsum()).repeat(count)
        self.rows = np.full((len(self._cuts) - 1, size), -1)
        self.rows.ravel()[self._place] = np.arange(len(found))

    def strips(self, scenes: Scenes) -> Iterator[Strip]:
        found, size = self.found, self.size
        sources = np.zeros((len(found), 0)) if found.sources is None else found.sources
        for rows, begin, end in zip(self.rows, self._cuts, self._cuts[1:], strict=False):
            own = np.arange(begin, end).repeat(self._tiles[begin:end])
            first, length, image = by_tile = np.zeros((3, size // TILE), np.int32)
            by_tile[:, : len(own)] = self._first[own] % size, self._count[own], own - begin
            images = self._images.take(np.arange(begin, begin + size // TILE), mode="clip")
            yield Strip(
                found.boxes.take(rows, 0).T.astype(np.float32, order="C"),
                self.label[rows].astype(np.int32),
                found.score[rows].astype(np.float32),
                sources.take(rows, 0).T.astype(np.float32, order="C"),
                rows >= 0,
                first,
                length,
                image,
                Scenes(scenes.features[images], scenes.sizes[images]),
            )

    def unpack(self, by_strip: Iterator[Float[np.ndarray, "*any row"]]) -> np.ndarray:
        """One result a strip, as one array in the detections' own order."""
        return np.concatenate(list(by_strip), axis=-1).take(self._place, -1)


def fingerprints(found: Detections, label: Int[np.ndarray, "box"]) -> UInt64[np.ndarray, "box"]:
    """A hash of each row's corners, score and class."""
    numbers = np.empty((len(found), 6), np.float32)
    numbers[:, :4], numbers[:, 4], numbers[:, 5] = found.boxes, found.score, label
    return hash_rows(numbers)


def canonical_order(found: Detections, label: Int[np.ndarray, "box"]) -> Int[np.ndarray, "box"]:
    """Rows by image, and then in an order that only their content decides."""
    image = found.image.astype(np.uint64) << np.uint64(36)
    return np.argsort(image | fingerprints(found, label) >> np.uint64(28))


def _strip_size(image_rows: Int[np.ndarray, "image"], least: int) -> int:
    # A CPU wants a strip that stays in its cache, and an accelerator wants few, large ones.
    usual = 1 << (12 if devices.on_cpu() else 16)
    wanted = min(int(image_rows.sum()), usual)
    return bucket(max(wanted, int(image_rows.max(initial=0)), least), 128)
