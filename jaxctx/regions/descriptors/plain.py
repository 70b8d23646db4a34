"""Descriptors that need no vocabulary: colour, local binary patterns, shape and position."""

import functools

import cv2
import numpy as np
from jaxtyping import Float, Int

from jaxctx.regions.descriptors.base import AbstractDescriptor
from jaxctx.regions.descriptors.words import Pixels
from jaxctx.regions.geometry import borders
from jaxctx.regions.picture import Picture, gradient
from jaxctx.regions.segments import Segments, shares_of

_RING = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]


class LabHistogram(AbstractDescriptor, tag="lab-histogram"):
    """The roots of the shares of 5 x 7 x 7 Lab colours, with narrow bins around grey."""

    one_unit = True

    def describe(
        self, picture: Picture, segments: Segments, learned: None
    ) -> Float[np.ndarray, "segment 245"]:
        level = np.arange(256)
        chroma = np.digitize(level - 127.5, [-20, -9, -3, 3, 9, 20])
        table = np.dstack([level * 5 // 256 * 49, chroma * 7, chroma]).astype(np.uint8)
        codes = cv2.transform(cv2.LUT(picture.lab, table), np.ones((1, 3)))
        return np.sqrt(shares_of(segments.count(codes, 245)))


class Moments(AbstractDescriptor, tag="moments"):
    """The mean and deviation of Lab, and of the gradient's strength at three scales."""

    def describe(
        self, picture: Picture, segments: Segments, learned: None
    ) -> Float[np.ndarray, "segment 12"]:
        grey = picture.grey.astype(np.float32)
        blurred = (cv2.GaussianBlur(grey, (0, 0), scale) for scale in (0.5, 1.5, 4))
        strengths = [np.log1p(gradient(plane)[0]) for plane in blurred]
        planes = np.stack([*cv2.split(picture.lab), *strengths])
        return np.hstack(segments.moments(planes.transpose(1, 2, 0)))


class BinaryPatterns(AbstractDescriptor, tag="binary-patterns"):
    """Which of 8 neighbours are brighter, and which darker, at each of `radii`.

    Unless `upright`, patterns that differ by a turn or a flip count as one.
    """

    one_unit = True
    radii: tuple[Pixels, ...] = (1, 2, 4)
    upright: bool = True

    def describe(
        self, picture: Picture, segments: Segments, learned: None
    ) -> Float[np.ndarray, "segment pattern"]:
        height, width = picture.shape
        merge = _pattern_bins(self.upright)
        histograms = []
        for radius in self.radii:
            grey = cv2.GaussianBlur(picture.grey, (0, 0), radius / 2).astype(np.int16)
            padded = np.pad(grey, radius, "edge")
            brighter, darker = codes = np.zeros((2, height, width), np.uint8)
            high, low = grey + 2, grey - 2
            for bit, (down, right) in enumerate(_RING):
                shifted = padded[radius * (1 + down) :, radius * (1 + right) :][:height, :width]
                brighter += (shifted > high).view(np.uint8) * np.uint8(1 << bit)
                darker += (shifted < low).view(np.uint8) * np.uint8(1 << bit)
            histograms += [shares_of(segments.count(code, 256) @ merge) for code in codes]
        return np.sqrt(np.hstack(histograms))


class Shape(AbstractDescriptor, tag="shape"):
    """Size, raggedness, elongation, and the share of the outline on the image's frame."""

    def describe(
        self, picture: Picture, segments: Segments, learned: None
    ) -> Float[np.ndarray, "segment 6"]:
        index, area = segments.index, segments.area.clip(1)
        frame = np.concatenate([index[0], index[-1], index[:, 0], index[:, -1]])
        on_frame, inside = (
            np.bincount(side, minlength=len(segments) + 1)[1:]
            for side in (frame, index.ravel()[borders(index)[0]])
        )
        perimeter = (on_frame + inside).clip(1)
        segment, row, first, length = segments.runs
        middle = first + (length - 1) / 2
        by_run = row**2, middle**2 + (length**2 - 1) / 12, row * middle
        y, x = segments.centre.T
        yy, xx, xy = (np.bincount(segment, own * length, len(area)) / area for own in by_run)
        mid, half = (yy - y**2 + xx - x**2) / 2, np.hypot((yy - y**2 - xx + x**2) / 2, xy - x * y)
        long, short = np.sqrt(mid + half + 1 / 12), np.sqrt((mid - half).clip(0) + 1 / 12)
        ratios = [area / index.size, perimeter**2 / area, long / short, long * short / area]
        return np.stack([*np.log(ratios), np.sqrt(area / index.size), on_frame / perimeter], 1)


class Position(AbstractDescriptor, tag="position"):
    """The height of the centre, top and bottom, the distance from the middle, and the box."""

    def describe(
        self, picture: Picture, segments: Segments, learned: None
    ) -> Float[np.ndarray, "segment 8"]:
        y, x = ((segments.centre + 0.5) / picture.shape).T
        top, left, bottom, right = (segments.bounds / np.tile(picture.shape, 2)).T
        tall, wide = (bottom - top).clip(1e-4), (right - left).clip(1e-4)
        filled = segments.area / segments.index.size / (tall * wide)
        return np.stack([y, top, bottom, abs(x - 0.5), tall, wide, np.log(tall / wide), filled], 1)


class Silhouette(AbstractDescriptor, tag="silhouette"):
    """The share of the segment in each of 6 x 6 parts of its box."""

    one_unit = True

    def describe(
        self, picture: Picture, segments: Segments, learned: None
    ) -> Float[np.ndarray, "segment 36"]:
        return np.sqrt(shares_of(segments.count(segments.box_cells(6), 36)))


@functools.cache
def _pattern_bins(upright: bool) -> Int[np.ndarray, "256 bin"]:
    """Which bin each pattern counts for. Those with more than one arc of ones share a bin."""
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    simple = (bits != np.roll(bits, 1, 1)).sum(1) <= 2
    name = np.where(simple, np.arange(256) if upright else bits.sum(1), -1)
    return (name[:, None] == np.unique(name)).astype(float)
