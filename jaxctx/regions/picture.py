"""An image at its working size, with the colour spaces that several descriptors share."""

import dataclasses
import functools

import cv2
import numpy as np
from jaxtyping import Float, UInt8


@dataclasses.dataclass(frozen=True)
class Picture:
    rgb: UInt8[np.ndarray, "height width 3"]

    @classmethod
    def within(cls, rgb: UInt8[np.ndarray, "height width 3"], longest_side: int) -> "Picture":
        scale = longest_side / max(rgb.shape[:2])
        if scale < 1:
            height, width = (max(round(side * scale), 1) for side in rgb.shape[:2])
            rgb = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
        return cls(np.ascontiguousarray(rgb))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.rgb.shape[:2]

    @functools.cached_property
    def grey(self) -> UInt8[np.ndarray, "height width"]:
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY)

    @functools.cached_property
    def lab(self) -> UInt8[np.ndarray, "height width 3"]:
        return cv2.cvtColor(self.rgb, cv2.COLOR_RGB2Lab)

    def hsv_codes(
        self, hues: int, saturations: int, values: int
    ) -> UInt8[np.ndarray, "height width"]:
        """Each pixel's cell in an even grid over HSV, of 256 cells at most."""
        level = np.arange(256)
        table = [
            level * hues // 256 * saturations * values,
            level * saturations // 256 * values,
            level * values // 256,
        ]
        hsv = cv2.cvtColor(self.rgb, cv2.COLOR_RGB2HSV_FULL)
        parts = cv2.LUT(hsv, np.dstack(table).astype(np.uint8))
        return cv2.transform(parts, np.ones((1, 3)))


def gradient(plane: Float[np.ndarray, "height width"]) -> tuple[Float[np.ndarray, "..."], ...]:
    """Sobel's strength, and its direction from 0 to 2 pi, clockwise from the right."""
    dx, dy = (
        cv2.Sobel(plane, cv2.CV_32F, *order, borderType=cv2.BORDER_REFLECT)
        for order in [(1, 0), (0, 1)]
    )
    return cv2.cartToPolar(dx, dy)
