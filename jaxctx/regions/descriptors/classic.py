"""The 86 features of Ri et al.: colour, edge direction and grey-level co-occurrence."""

from typing import Annotated

import msgspec
import numpy as np
from jaxtyping import Float

from jaxctx.regions.descriptors.base import AbstractDescriptor
from jaxctx.regions.picture import Picture, gradient
from jaxctx.regions.segments import Segments, shares_of


class HsvHistogram(AbstractDescriptor, tag="hsv-histogram"):
    """The roots of the shares of 6 hues by 3 saturations by 3 values."""

    one_unit = True

    def describe(
        self, picture: Picture, segments: Segments, learned: None
    ) -> Float[np.ndarray, "segment 54"]:
        return np.sqrt(shares_of(segments.count(picture.hsv_codes(6, 3, 3), 54)))


class EdgeDirections(AbstractDescriptor, tag="edge-directions"):
    """The share of the gradient's strength in each eighth of a half turn."""

    def describe(
        self, picture: Picture, segments: Segments, learned: None
    ) -> Float[np.ndarray, "segment 8"]:
        strength, angle = gradient(picture.grey)
        direction = (angle * np.float32(8 / np.pi) + np.float32(0.5)).astype(np.uint8) & 7
        return shares_of(segments.count(direction, 8, strength))


class GreyCooccurrence(AbstractDescriptor, tag="grey-cooccurrence"):
    """Contrast, energy, entropy, homogeneity, inverse difference moment and correlation.

    Each is given for the steps right, down-right, down and down-left, over the pairs of pixels
    that lie in one segment.
    """

    levels: Annotated[int, msgspec.Meta(ge=2, le=16)] = 16

    def describe(
        self, picture: Picture, segments: Segments, learned: None
    ) -> Float[np.ndarray, "segment 24"]:
        p = self._matrices(picture, segments)
        level = np.arange(self.levels)
        gap = abs(level[:, None] - level).ravel()
        marginal = p.reshape(-1, 4, self.levels, self.levels).sum(-1)
        variance = marginal @ level**2 - (marginal @ level) ** 2
        contrast = p @ gap**2
        features = [
            contrast,
            (p**2).sum(-1),
            -(p * np.log(p.clip(1e-12))).sum(-1),
            p @ (1 / (1 + gap)),
            p @ (1 / (1 + gap**2)),
            1 - contrast / (2 * variance).clip(1e-9),  # the correlation of a symmetric matrix
        ]
        return np.hstack(features)

    def _matrices(
        self, picture: Picture, segments: Segments
    ) -> Float[np.ndarray, "segment 4 pair"]:
        index, levels = segments.index, self.levels
        level = (picture.grey * np.uint16(levels) >> 8).astype(np.uint8)
        whole, early, late = np.s_[:], np.s_[:-1], np.s_[1:]
        steps = [
            ((whole, early), (whole, late)),
            ((early, early), (late, late)),
            ((early, whole), (late, whole)),
            ((early, late), (late, early)),
        ]
        counts = [
            Segments(index[here] * (index[here] == index[there]), segments.numbers).count(
                level[here] * np.uint8(levels) + level[there], levels**2
            )
            for here, there in steps
        ]
        square = np.stack(counts, 1).reshape(-1, 4, levels, levels)
        return shares_of((square + square.swapaxes(2, 3)).reshape(-1, 4, levels**2))
