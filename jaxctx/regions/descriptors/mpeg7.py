"""Four MPEG-7 descriptors, over segments. They stay floats, without the standard's quantisers."""

import itertools

import cv2
import numpy as np
from jaxtyping import Float

from jaxctx.regions.descriptors.base import AbstractDescriptor
from jaxctx.regions.picture import Picture
from jaxctx.regions.segments import Segments, shares_of


class ScalableColour(AbstractDescriptor, tag="scalable-colour"):
    """The 64 coarsest Haar coefficients of a histogram of 16 hues, 4 saturations and 4 values."""

    one_unit = True

    def describe(
        self, picture: Picture, segments: Segments, learned: None
    ) -> Float[np.ndarray, "segment 64"]:
        roots = np.sqrt(shares_of(segments.count(picture.hsv_codes(16, 4, 4), 256)))
        return roots @ np.kron(np.kron(_haar(16)[:8], _haar(4)[:2]), _haar(4)).T


class HomogeneousTexture(AbstractDescriptor, tag="homogeneous-texture"):
    """The mean and deviation of the grey level, then of the energy in 5 x 6 Gabor channels."""

    def describe(
        self, picture: Picture, segments: Segments, learned: None
    ) -> Float[np.ndarray, "segment 62"]:
        height, width = picture.shape
        extra = [(0, cv2.getOptimalDFTSize(side + 32) - side) for side in picture.shape]
        grey = np.pad(picture.grey.astype(np.float32), extra, "symmetric")
        spectrum = cv2.dft(grey - grey.mean(), flags=cv2.DFT_COMPLEX_OUTPUT)
        down, right = np.meshgrid(*(2 * np.fft.fftfreq(n) for n in grey.shape), indexing="ij")
        radius, angle = np.hypot(down, right), np.degrees(np.arctan2(down, right))
        # Neighbouring channels meet at half their height.
        rings = [_bell(radius - 0.75 / 2**s, 0.5 / 2**s) for s in range(5)]
        fans = [_bell((angle - 30 * r + 180) % 360 - 180, 30) for r in range(6)]
        columns = list(segments.moments(picture.grey.astype(np.float32)))
        for ring, fan in itertools.product(rings, fans):
            response = cv2.idft(spectrum * (ring * fan)[..., None], flags=cv2.DFT_SCALE)
            energy = (response[..., 0] ** 2 + response[..., 1] ** 2)[:height, :width]
            columns += [np.log10(1 + moment) for moment in segments.moments(energy)]
        return np.hstack(columns)


class EdgeHistogram(AbstractDescriptor, tag="edge-histogram"):
    """In 4 x 4 parts of the segment's box, the share of 2 x 2 blocks with each kind of edge.

    The kinds are vertical, horizontal, 45 degrees, 135 degrees and without direction.
    """

    one_unit = True

    def describe(
        self, picture: Picture, segments: Segments, learned: None
    ) -> Float[np.ndarray, "segment 80"]:
        grey = np.pad(picture.grey.astype(np.float32), (0, 1), "edge")
        a, b, c, d = grey[:-1, :-1], grey[:-1, 1:], grey[1:, :-1], grey[1:, 1:]
        root = np.float32(np.sqrt(2))
        filters = [
            a - b + c - d,
            a + b - c - d,
            root * (a - d),
            root * (b - c),
            2 * (a - b - c + d),
        ]
        strength = abs(np.stack(filters))
        kind = np.where(strength.max(0) >= 11, strength.argmax(0), 5)
        counts = segments.count(segments.box_cells(4) * 6 + kind, 96).reshape(-1, 16, 6)
        return np.sqrt(shares_of(counts)[..., :5]).reshape(-1, 80)


class RegionShape(AbstractDescriptor, tag="region-shape"):
    """Magnitudes of the angular radial transform, 3 radial by 12 angular, over the first."""

    one_unit = True

    def describe(
        self, picture: Picture, segments: Segments, learned: None
    ) -> Float[np.ndarray, "segment 35"]:
        rows, columns = np.nonzero(segments.index)
        owner = segments.index[rows, columns].astype(int) - 1
        order = np.argsort(owner, kind="stable")
        present, first = np.unique(owner[order], return_index=True)
        offset = (columns + 1j * rows - (segments.centre @ [1j, 1])[owner])[order]
        radius = abs(offset)
        reach = np.repeat(np.maximum.reduceat(radius, first), np.diff(first, append=len(order)))
        turn = (offset / radius.clip(1e-9)).astype(np.complex64)
        basis = np.cos(np.pi * np.arange(3)[:, None] * radius / reach.clip(1)).astype(np.complex64)
        basis[1:] *= 2
        magnitudes = np.zeros((len(segments), 12, 3))
        for angular in range(12):
            magnitudes[present, angular] = abs(np.add.reduceat(basis, first, axis=1)).T
            basis *= turn
        return magnitudes.reshape(-1, 36)[:, 1:] / segments.area.clip(1)[:, None]


def _haar(size: int) -> Float[np.ndarray, "size size"]:
    """The orthonormal Haar transform, coarsest rows first."""
    if size == 1:
        return np.ones((1, 1))
    coarse, fine = np.kron(_haar(size // 2), [1, 1]), np.kron(np.eye(size // 2), [1, -1])
    return np.vstack([coarse, fine]) / np.sqrt(2)


def _bell(offset: Float[np.ndarray, "*shape"], width: float) -> Float[np.ndarray, "*shape"]:
    """A Gaussian that is `width` wide at half its height."""
    return (0.5 ** (2 * offset / width) ** 2).astype(np.float32)
