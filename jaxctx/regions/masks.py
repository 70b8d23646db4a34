"""The class of every pixel of a set of images: the truth, or a labeller's output."""

import colorsys
import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Int

from jaxctx.errors import InputError, some_of
from jaxctx.regions.segments import LEAST_AREA, VOID, check_map, given_regions
from jaxctx.regions.sources import OnDemand, blaming, select

if TYPE_CHECKING:
    from jaxctx.regions.evaluation import RegionScores

MAX_CLASSES = 2000

Colour = tuple[int, int, int]


@dataclasses.dataclass(frozen=True, eq=False)
class Masks:
    """In each of `maps`, a pixel holds its place in `classes`, or `void_value` or -1 for none."""

    classes: Sequence[str]
    maps: Mapping[str, Int[np.ndarray, "height width"]]
    colours: Sequence[Colour] = ()

    def __post_init__(self) -> None:
        if not 0 < len(self.classes) <= MAX_CLASSES:
            raise InputError(
                f"There are {len(self.classes):,} classes. The limits are 1 and {MAX_CLASSES:,}."
            )
        if len(set(self.classes)) < len(self.classes):
            twice = {name for name in self.classes if self.classes.count(name) > 1}
            raise InputError(f"The classes {some_of(sorted(twice))} are listed twice.")
        colours = self.colours or map(_colour, range(len(self.classes)))
        object.__setattr__(self, "colours", tuple(colours))
        object.__setattr__(self, "classes", tuple(self.classes))

    @property
    def ids(self) -> list[str]:
        return list(self.maps)

    @property
    def void_value(self) -> int:
        return void_value(len(self.classes))

    def select(self, ids: Sequence[str], what: str = "mask") -> "Masks":
        return dataclasses.replace(self, maps=select(self.maps, ids, what))

    def mask(self, name: str) -> Int[np.ndarray, "height width"]:
        """One image's classes, with -1 for none."""
        with blaming(self.maps, name):
            stored = check_map(self.maps[name])
            known = (stored >= 0) & (stored < len(self.classes))
            if (wrong := ~known & (stored != self.void_value) & (stored != VOID)).any():
                row, column = np.argwhere(wrong)[0]
                raise InputError(
                    f"the value {stored[row, column]} at x={column}, y={row} is no class. The "
                    f"classes are 0 to {len(self.classes) - 1}, and {self.void_value} is void. "
                    "List every class, in the order of its value."
                )
        return (stored.astype(np.int16) + 1) * known - 1

    def given_regions(self, least_area: int = LEAST_AREA) -> Mapping[str, np.ndarray]:
        """Each mask's connected pieces of one class, as maps of segments."""

        def regions(name: str) -> Int[np.ndarray, "height width"]:
            return given_regions(self.mask(name), least_area).index

        return OnDemand({name: name for name in self.maps}, regions)

    def evaluate(self, truth: "Masks", **options: Any) -> "RegionScores":
        from jaxctx.regions.evaluation import evaluate

        return evaluate(self, truth, **options)


def void_value(classes: int) -> int:
    """How a file marks a pixel without a class."""
    return 255 if classes <= 255 else 65535


def _colour(place: int) -> Colour:
    """Steps of the golden angle keep neighbouring classes apart, however many there are."""
    parts = colorsys.hsv_to_rgb(
        place * 0.618034 % 1, 0.85 - 0.3 * (place % 2), 0.95 - 0.15 * (place % 3)
    )
    red, green, blue = (round(255 * part) for part in parts)
    return red, green, blue
