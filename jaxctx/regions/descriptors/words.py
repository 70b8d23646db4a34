"""Bags of visual words: local vectors on a grid, counted by their nearest learned centre."""

import abc
from collections.abc import Iterable
from typing import Annotated

import cv2
import msgspec
import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from jaxctx.regions.clustering import k_means, nearest
from jaxctx.regions.descriptors.base import AbstractDescriptor
from jaxctx.regions.picture import Picture, gradient
from jaxctx.regions.segments import Segments, shares_of

Pixels = Annotated[int, msgspec.Meta(ge=1, le=64)]

_SAMPLES_A_PICTURE = 500


class AbstractWords(AbstractDescriptor):
    """The roots of the words' shares. Each pixel counts for the word at its nearest grid point."""

    one_unit = True
    words: Annotated[int, msgspec.Meta(ge=2, le=4096)] = 256
    step: Pixels = 3

    @abc.abstractmethod
    def local(self, picture: Picture) -> Float[np.ndarray, "row column dim"]:
        """A vector for every `step`-th pixel of every `step`-th row, from the first."""

    def prepare(
        self, pictures: Iterable[Picture], random: np.random.Generator
    ) -> Float[np.ndarray, "word dim"]:
        drawn: list[np.ndarray] = []
        for grid in map(self.local, pictures):
            drawn.append(random.choice(grid.reshape(-1, grid.shape[-1]), _SAMPLES_A_PICTURE))
        points = np.concatenate(drawn)
        return k_means(points, random.choice(points, self.words, replace=len(points) < self.words))

    def describe(
        self, picture: Picture, segments: Segments, learned: Float[np.ndarray, "word dim"]
    ) -> Float[np.ndarray, "segment word"]:
        grid = self.local(picture)
        word = nearest(grid.reshape(-1, grid.shape[-1]), learned).reshape(grid.shape[:2])
        row, column = ((np.arange(side) + self.step // 2) // self.step for side in picture.shape)
        word = word.take(row, 0, mode="clip").take(column, 1, mode="clip")
        return np.sqrt(shares_of(segments.count(word, self.words)))


class SiftWords(AbstractWords, tag="sift-words"):
    """Upright dense SIFT: 8 directions in 4 x 4 cells of `cell` pixels, as RootSIFT."""

    cell: Pixels = 4

    def local(self, picture: Picture) -> Float[np.ndarray, "row column 128"]:
        smooth = cv2.GaussianBlur(picture.grey.astype(np.float32), (0, 0), self.cell / 6)
        strength, angle = gradient(smooth)
        position = angle * np.float32(4 / np.pi)
        tent = (self.cell - abs(np.arange(1 - self.cell, self.cell))) / self.cell**2
        planes = []
        for direction in range(8):
            closeness = abs(abs(position - direction) - 4) - 3  # 1 less the distance round a turn
            planes.append(cv2.sepFilter2D(strength * np.maximum(closeness, 0), -1, tent, tent))
        pooled = cv2.merge(planes)
        cells = _windows(np.sqrt(pooled), 4, self.cell, self.step)
        # Flat patches keep a small length, so that their noise does not become a pattern.
        return cells / np.sqrt(np.einsum("ijk,ijk->ij", cells, cells) + 16 * 4)[..., None]


class PatchWords(AbstractWords, tag="patch-words"):
    """Patches of 5 x 5 Lab colours `cell` pixels apart, less their mean, at an even contrast."""

    cell: Pixels = 1

    def local(self, picture: Picture) -> Float[np.ndarray, "row column 75"]:
        centred = (picture.lab - np.float32(128)) * np.array([1, 2, 2], np.float32)
        lab = cv2.GaussianBlur(centred, (0, 0), self.cell / 2)
        # Taking most of the local mean away leaves texture, with a hint of its colour.
        detail = lab - cv2.blur(lab, (4 * self.cell + 1,) * 2)
        patches = _windows(detail + 0.15 * lab, 5, self.cell, self.step)
        return patches / np.sqrt(np.einsum("ijk,ijk->ij", patches, patches) + 25 * 100)[..., None]


def _windows(
    planes: Float[np.ndarray, "height width channel"], size: int, spacing: int, step: int
) -> Float[np.ndarray, "row column dim"]:
    """Around each grid point, `size` x `size` pixels that lie `spacing` apart."""
    span = (size - 1) * spacing
    margins = (span // 2, span - span // 2) * 2
    padded = cv2.copyMakeBorder(planes, *margins, cv2.BORDER_REFLECT)
    view = sliding_window_view(padded, (span + 1, span + 1), (0, 1))
    picked = view[::step, ::step, :, ::spacing, ::spacing].transpose(0, 1, 3, 4, 2)
    return picked.reshape(*picked.shape[:2], -1)
