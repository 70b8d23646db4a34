"""The container for a detector's output."""

import dataclasses
from typing import Any, Literal

import numpy as np
from jaxtyping import Float, Int


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class Detections:
    """One row a box, in the order in which they were read.

    Corners are continuous `x1 y1 x2 y2`, so a box is `x2 - x1` wide.
    """

    image_ids: tuple[str, ...]
    classes: tuple[str, ...]
    image: Int[np.ndarray, "box"]
    label: Int[np.ndarray, "box"]
    score: Float[np.ndarray, "box"]
    boxes: Float[np.ndarray, "box 4"]
    coordinates: Literal["pixels", "normalised"] = "pixels"
    image_sizes: Float[np.ndarray, "image 2"] | None = None  # width, height
    image_features: Float[np.ndarray, "image feature"] | None = None
    origin: Any = None  # what a writer needs to give back the rows and fields that were read
