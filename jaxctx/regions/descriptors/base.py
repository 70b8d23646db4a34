"""What every descriptor provides."""

import abc
from collections.abc import Iterable
from typing import ClassVar

import numpy as np
from jaxtyping import Float, PyTree

from jaxctx.parts import Part
from jaxctx.regions.picture import Picture
from jaxctx.regions.segments import Segments


class AbstractDescriptor(Part):
    """Turns each segment of a picture into a vector."""

    one_unit: ClassVar[bool] = False
    """Whether the columns share a unit, as a histogram's do. If not, each is standardised."""

    def prepare(self, pictures: Iterable[Picture], random: np.random.Generator) -> PyTree:
        """Arrays learned from a sample of the pictures, which `describe` gets as `learned`."""
        return None

    @abc.abstractmethod
    def describe(
        self, picture: Picture, segments: Segments, learned: PyTree
    ) -> Float[np.ndarray, "segment feature"]: ...
