"""Boxes and their surroundings, as features see them. The arrays may be JAX's or NumPy's."""

import dataclasses
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
from jaxtyping import Float, Int

from jaxctx.arrays import AnyArray

TINY = 1e-9


class Boxes(eqx.Module):
    x1: Float[AnyArray, "*box"]
    y1: Float[AnyArray, "*box"]
    x2: Float[AnyArray, "*box"]
    y2: Float[AnyArray, "*box"]
    label: Int[AnyArray, "*box"]
    score: Float[AnyArray, "*box"]  # the detector's, mapped to [0.01, 1]
    logit: Float[AnyArray, "*box"]  # the same, as calibrated log-odds
    chance: Float[AnyArray, "*box"]  # the same, as a probability

    @property
    def width(self) -> Float[AnyArray, "*box"]:
        return (self.x2 - self.x1).clip(min=TINY)

    @property
    def height(self) -> Float[AnyArray, "*box"]:
        return (self.y2 - self.y1).clip(min=TINY)

    @property
    def area(self) -> Float[AnyArray, "*box"]:
        return self.width * self.height

    @property
    def x(self) -> Float[AnyArray, "*box"]:
        return (self.x1 + self.x2) / 2

    @property
    def y(self) -> Float[AnyArray, "*box"]:
        return (self.y1 + self.y2) / 2

    def __getitem__(self, index: Any) -> Self:
        return jax.tree.map(lambda array: array[index], self)


class Overlap(NamedTuple):
    iou: Float[AnyArray, "*pair"]
    inside: Float[AnyArray, "*pair"]  # the share of the box that lies in the other
    holds: Float[AnyArray, "*pair"]  # the share of the other that lies in the box


def overlap(box: Boxes, other: Boxes) -> Overlap:
    xp = box.x1.__array_namespace__()
    width = xp.minimum(box.x2, other.x2) - xp.maximum(box.x1, other.x1)
    height = xp.minimum(box.y2, other.y2) - xp.maximum(box.y1, other.y1)
    both = width.clip(min=0) * height.clip(min=0)
    return Overlap(both / (box.area + other.area - both), both / box.area, both / other.area)


class Scenes(NamedTuple):
    """What is known of whole images."""

    features: Float[AnyArray, "image feature"]
    sizes: Float[AnyArray, "image 2"]  # in the boxes' own coordinates


class View(eqx.Module):
    """Each box, the neighbours that were picked for it, and totals over its whole image."""

    box: Boxes  # [box]
    others: Boxes  # [neighbour, box], the most relevant first. A missing one scores 0.
    crowd: dict[str, Float[AnyArray, "box"]]
    sources: Float[AnyArray, "column box"]  # what fusion knows of a box
    image: Int[AnyArray, "box"]
    scenes: Scenes

    def take(self, boxes: Int[AnyArray, "taken"] | slice) -> Self:
        taken = jax.tree.map(lambda array: array[..., boxes], self.without_scenes())
        return dataclasses.replace(taken, scenes=self.scenes)

    def without_scenes(self) -> Self:
        """What is left has boxes as its last axis throughout."""
        return dataclasses.replace(self, scenes=Scenes(None, None))

    def nearest(self, count: int) -> Self:
        return dataclasses.replace(self, others=self.others[:count])
