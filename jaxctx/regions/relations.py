"""Spatial relations between segments: the edges that an energy's terms read, by their tags."""

import abc

import numpy as np
from jaxtyping import Float

from jaxctx.parts import NonNegative, Part, Share
from jaxctx.regions.geometry import Geometry

Pairs = Float[np.ndarray, "segment segment"]


class AbstractRelation(Part):
    @abc.abstractmethod
    def relate(
        self, geometry: Geometry, looks: Float[np.ndarray, "segment look"]
    ) -> dict[str, Pairs]:
        """Named channels that say how the first segment stands to the second.

        Segments whose `looks` are 1 apart are about as unlike as two taken at random.
        """

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)


class Fuzzy(AbstractRelation, tag="fuzzy"):
    """Ri et al.'s Eqs. 3 to 9. With `strongest_direction`, the other two directions are 0."""

    near_crispness: NonNegative = 20.0
    near_cutoff: Share = 0.25
    surrounded_crispness: NonNegative = 10.0
    surrounded_cutoff: Share = 0.6
    strongest_direction: bool = True

    def relate(self, geometry: Geometry, looks: np.ndarray) -> dict[str, Pairs]:
        directions = _directions(geometry)
        if self.strongest_direction:
            strongest = np.argmax(list(directions.values()), 0)
            directions = {k: v * (strongest == i) for i, (k, v) in enumerate(directions.items())}
        near = self.near_crispness * (self.near_cutoff - geometry.gaps())
        surrounded = self.surrounded_crispness * (geometry.shared_border() - self.surrounded_cutoff)
        return {**directions, "near": _sigmoid(near), "surrounded by": _sigmoid(surrounded)}


class Compass(AbstractRelation, tag="compass"):
    """Eight fuzzy directions between centres, each fading to 0 at its neighbours."""

    def relate(self, geometry: Geometry, looks: np.ndarray) -> dict[str, Pairs]:
        eighths = np.arctan2(*geometry.offsets()) * (4 / np.pi)
        names = [
            "right",
            "above-right",
            "above",
            "above-left",
            "left",
            "below-left",
            "below",
            "below-right",
        ]
        return {k: (1 - abs((eighths - i + 4) % 8 - 4)).clip(0) for i, k in enumerate(names)}


class Crisp(AbstractRelation, tag="crisp"):
    """Exactly one of above, below, inside and around. Inside is by the border that two share."""

    inside_cutoff: Share = 0.6

    def relate(self, geometry: Geometry, looks: np.ndarray) -> dict[str, Pairs]:
        border = geometry.shared_border()
        inside = (border > self.inside_cutoff) & (border > border.T)
        apart, higher = ~(inside | inside.T), geometry.offsets()[0] > 0
        return {
            "above": apart & higher,
            "below": apart & ~higher,
            "inside": inside,
            "around": inside.T,
        }


class Layout(AbstractRelation, tag="layout"):
    """Direction, nearness, contact and relative size, as weights that add up to 1 at most.

    Large segments weigh more, so cutting a picture finer changes the sums little.
    """

    upright: bool = True

    def relate(self, geometry: Geometry, looks: np.ndarray) -> dict[str, Pairs]:
        others = 1 - np.eye(len(geometry), dtype=np.float32)
        size = np.sqrt(geometry.area).astype(np.float32)
        anywhere = others * size / size.sum()
        near = _averaging(others * size * np.exp(-geometry.gaps() / 0.05))
        border = geometry.shared_border()
        scale = np.tanh(np.log(size[:, None] / size))
        channels = {
            "with": anywhere,
            "near": near,
            "bordered by": border,
            "borders": border.T / np.maximum(border.T.sum(1, keepdims=True), 1),
            "larger than": near * scale,
            "alike": _averaging(others * np.exp(-3 * _unlikeness(looks)), floor=0.3),
        }
        if self.upright:
            for name, degree in _directions(geometry).items():
                channels |= {name: 2 * anywhere * degree, f"just {name}": 2 * near * degree}
        return channels


class Likeness(AbstractRelation, tag="likeness"):
    """How alike two segments look, for those that touch and for all."""

    def relate(self, geometry: Geometry, looks: np.ndarray) -> dict[str, Pairs]:
        unlike, border = _unlikeness(looks), geometry.shared_border()
        others = 1 - np.eye(len(geometry), dtype=np.float32)
        return {
            "with": _averaging(others),
            "touching": border,
            "touching at all": _averaging(border > 0, floor=1),
            "touching and similar": border * np.exp(-unlike),
            "touching and alike": border * np.exp(-4 * unlike),
            "similar": _averaging(others * np.exp(-3 * unlike), floor=0.3),
            "alike": _averaging(others * np.exp(-8 * unlike), floor=0.1),
        }


def _directions(geometry: Geometry) -> dict[str, Pairs]:
    up, right = geometry.offsets()
    steep = up**2 / (up**2 + right**2).clip(1e-12)
    return {"above": steep * (up > 0), "below": steep * (up < 0), "beside": 1 - steep}


def _unlikeness(looks: Float[np.ndarray, "segment look"]) -> Pairs:
    lengths = (looks**2).sum(1)
    return (lengths + lengths[:, None] - 2 * looks @ looks.T).clip(0)


def _averaging(weights: Pairs, floor: float = 1e-9) -> Pairs:
    return weights / (weights.sum(1, keepdims=True) + floor)


def _sigmoid(x: Pairs) -> Pairs:
    return (1 + np.tanh(x / 2)) / 2
