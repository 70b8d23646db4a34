"""Simple drawings of the synthetic scenes, so that there is something to look at."""

from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw

from jaxctx.boxes.synthetic import FAMILY
from jaxctx.boxes.truth import Truth

_BACKDROPS = (("#e9e2d4", "#c2a988"), ("#cfe7f7", "#5fa3cf"), ("#d5ebf5", "#9cc47f"))

# Each class's shapes, as a kind, a colour and points from 0 to 10 across its box.
_SHAPES: dict[str, list[tuple[str, str, list[float]]]] = {
    "desk": [
        ("polygon", "#7a5233", [0, 0, 10, 0, 10, 10, 9.3, 10, 9.3, 5, 0.7, 5, 0.7, 10, 0, 10]),
        ("rectangle", "#9a6c45", [0.7, 1.5, 4.5, 4.3]),
    ],
    "monitor": [
        ("polygon", "#30353f", [4.5, 7, 5.5, 7, 7, 10, 3, 10]),
        ("rectangle", "#30353f", [0, 0, 10, 8]),
        ("rectangle", "#8fc1e8", [0.6, 0.8, 9.4, 7.2]),
    ],
    "mug": [("ellipse", "#d9d9d2", [4, 2, 10, 8]), ("rectangle", "#fafaf5", [0, 0, 7.5, 10])],
    "chair": [
        ("rectangle", "#4f7a78", [1, 0, 9, 5]),
        ("polygon", "#385a58", [0, 5, 10, 5, 10, 10, 8.5, 10, 8.5, 6.5, 1.5, 6.5, 1.5, 10, 0, 10]),
    ],
    "boat": [
        ("polygon", "#34496b", [0, 0, 10, 0, 8.3, 10, 1.7, 10]),
        ("polygon", "#f1ede2", [0, 0, 10, 0, 9.8, 1.2, 0.2, 1.2]),
    ],
    "sail": [
        ("polygon", "#fffdf5", [4.5, 0, 4.5, 10, 0, 9]),
        ("polygon", "#f4d9a0", [5, 0, 10, 9, 5, 10]),
    ],
    "lifebuoy": [("ellipse", "#f08a4b", [0, 0, 10, 10]), ("ellipse", "#34496b", [3, 3, 7, 7])],
    "buoy": [("polygon", "#e3b23c", [5, 0, 9, 8, 1, 8]), ("ellipse", "#b8862b", [0, 7, 10, 10])],
    "house": [
        ("rectangle", "#f3e3c3", [0, 0, 10, 10]),
        ("rectangle", "#7a5233", [4.2, 4, 5.8, 10]),
    ],
    "roof": [("polygon", "#a9573f", [3, 0, 7, 0, 10, 10, 0, 10])],
    "window": [("rectangle", "#ffffff", [0, 0, 10, 10]), ("rectangle", "#6fa8d6", [1, 1, 9, 9])],
    "tree": [("rectangle", "#6b4a2f", [4, 6, 6, 10]), ("ellipse", "#3f7d4a", [0, 0, 10, 7.5])],
}


def pictures(truth: Truth) -> Iterator[Image.Image]:
    """One for each image of `synthetic_scenes` with its named classes."""
    for image, (width, height) in enumerate(truth.sizes_or_nan().astype(int).tolist()):
        rows = np.flatnonzero(truth.image == image)
        above, below = _BACKDROPS[truth.label[rows[0]] // FAMILY]
        picture = Image.new("RGB", (width, height), above)
        pen = ImageDraw.Draw(picture)
        pen.rectangle((0, truth.boxes[rows[0], 1::2].mean(), width, height), below)
        for label, (low, high) in zip(
            truth.label[rows], truth.boxes[rows].reshape(-1, 2, 2), strict=True
        ):
            for kind, colour, points in _SHAPES[truth.classes[label]]:
                placed = low + np.reshape(points, (-1, 2)) / 10 * (high - low)
                getattr(pen, kind)(placed.ravel().tolist(), colour)
        yield picture
