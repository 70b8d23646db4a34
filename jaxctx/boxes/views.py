"""Boxes and their surroundings, as features see them. The arrays may be JAX's or NumPy's."""

import dataclasses
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
from jaxtyping import Array, Float, Int

TINY = 1e-9


class Boxes(eqx.Module):
    x1: Float[Array, "*box"]
    y1: Float[Array, "*box"]
    x2: Float[Array, "*box"]
    y2: Float[Array, "*box"]
    label: Int[Array, "*box"]
    score: Float[Array, "*box"]  # the detector's, mapped to [0.01, 1]
    logit: Float[Array, "*box"]  # the same, as calibrated log-odds
    chance: Float[Array, "*box"]  # the same, as a probability

    @property
    def width(self) -> Float[Array, "*box"]:
        return (self.x2 - self.x1).clip(min=TINY)

    @property
    def height(self) -> Float[Array, "*box"]:
        return (self.y2 - self.y1).clip(min=TINY)

    @property
    def area(self) -> Float[Array, "*box"]:
        return self.width * self.height

    @property
    def x(self) -> Float[Array, "*box"]:
        return (self.x1 + self.x2) / 2

    @property
    def y(self) -> Float[Array, "*box"]:
        return (self.y1 + self.y2) / 2

    def __getitem__(self, index: Any) -> Self:
        return jax.tree.map(lambda array: array[index], self)


class Overlap(NamedTuple):
    iou: Float[Array, "*pair"]
    inside: Float[Array, "*pair"]  # the share of the box that lies in the other
    holds: Float[Array, "*pair"]  # the share of the other that lies in the box


def overlap(box: Boxes, other: Boxes) -> Overlap:
    xp = box.x1.__array_namespace__()
    width = xp.minimum(box.x2, other.x2) - xp.maximum(box.x1, other.x1)
    height = xp.minimum(box.y2, other.y2) - xp.maximum(box.y1, other.y1)
    both = width.clip(min=0) * height.clip(min=0)
    return Overlap(both / (box.area + other.area - both), both / box.area, both / other.area)


class Scenes(NamedTuple):
    """What is known of whole images."""

    features: Float[Array, "image feature"]
    sizes: Float[Array, "image 2"]  # in the boxes' own coordinates


class View(eqx.Module):
    """Each box, the neighbours that were picked for it, and totals over its whole image."""

    box: Boxes  # [box]
    others: Boxes  # [neighbour, box], the most relevant first. A missing one scores 0.
    crowd: dict[str, Float[Array, "box"]]
    sources: Float[Array, "column box"]  # what fusion knows of a box
    image: Int[Array, "box"]
    scenes: Scenes

    def take(self, boxes: Int[Array, "taken"] | slice) -> Self:
        own = dataclasses.replace(self, scenes=None)
        taken = jax.tree.map(lambda array: array[..., boxes], own)
        return dataclasses.replace(taken, scenes=self.scenes)

    def nearest(self, count: int) -> Self:
        return dataclasses.replace(self, others=self.others[:count])
