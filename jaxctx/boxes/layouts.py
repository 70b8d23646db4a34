"""The ways to write a box as four numbers. The containers hold `xyxy`."""

from typing import Literal

import numpy as np
from jaxtyping import Float

from jaxctx.errors import InputError

Boxes = Float[np.ndarray, "box 4"]
Layout = Literal["xyxy", "xywh", "cxcywh", "voc"]
"""`voc` is `xyxy` in whole pixels that count from 1, with the last one included."""

_DECIMALS = 9  # drops what binary fractions add in a conversion, and nothing that a file holds


def to_corners(boxes: Boxes, layout: Layout) -> Boxes:
    first, second = np.hsplit(boxes, 2)
    match layout:
        case "xyxy":
            return boxes
        case "xywh":
            return np.hstack([first, first + second])
        case "cxcywh":
            return np.hstack([first - second / 2, first + second / 2])
        case "voc":
            return boxes - [1, 1, 0, 0]
    raise InputError(f"No layout of boxes is called {layout!r}. Use xyxy, xywh, cxcywh or voc.")


def from_corners(boxes: Boxes, layout: Layout) -> Boxes:
    """The numbers to write in a file."""
    low, high = np.hsplit(boxes, 2)
    halves = {
        "xyxy": [low, high],
        "xywh": [low, high - low],
        "cxcywh": [(low + high) / 2, high - low],
        "voc": [low + 1, high],
    }
    return np.hstack(halves[layout]).round(_DECIMALS)


def refuse_inside_out(boxes: Boxes) -> None:
    """Clipping leaves the odd box with less than no width. Many such mean another layout."""
    inside_out = (boxes[:, 2] < boxes[:, 0]) | (boxes[:, 3] < boxes[:, 1])
    if inside_out.sum() > max(2, 0.1 * len(boxes)):
        raise InputError(
            f"{inside_out.sum():,} of {len(boxes):,} boxes end before they start. They seem to be "
            "x y width height, where x1 y1 x2 y2 is expected. Convert them and try again."
        )
