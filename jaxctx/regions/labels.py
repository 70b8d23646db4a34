"""A labeller's output."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float, Int

from jaxctx.regions.masks import Colour, Masks
from jaxctx.regions.segments import VOID, Segments
from jaxctx.regions.sources import OnDemand

if TYPE_CHECKING:
    from jaxctx.regions.evaluation import RegionScores


@dataclasses.dataclass(frozen=True, eq=False)
class Labelling:
    """One image. `labels` and `confidence` go in the order of `segments.numbers`."""

    id: str
    segments: Segments
    labels: Int[np.ndarray, "segment"]
    confidence: Float[np.ndarray, "segment"]

    def mask(self) -> Int[np.ndarray, "height width"]:
        """Each pixel's class, with -1 outside the segments."""
        return self.segments.paint(self.labels.astype(np.int16), VOID)


@dataclasses.dataclass(frozen=True, eq=False)
class Labellings:
    classes: Sequence[str]
    colours: Sequence[Colour]
    images: Mapping[str, Labelling]

    def masks(self) -> Masks:
        maps = OnDemand({name: name for name in self.images}, lambda name: self.images[name].mask())
        return Masks(self.classes, maps, self.colours)

    def evaluate(self, truth: Masks, **options: Any) -> "RegionScores":
        """Score these images. The truth may hold others too."""
        return self.masks().evaluate(truth.select(list(self.images)), **options)
