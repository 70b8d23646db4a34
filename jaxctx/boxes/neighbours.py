"""One sweep over each image that picks every box's neighbours, with no table of all pairs."""

import abc
import dataclasses
import functools
from typing import Annotated

import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from jaxtyping import Array, Float, UInt32

from jaxctx.boxes.rows import MOST_BOXES_AN_IMAGE
from jaxctx.boxes.strips import Strip
from jaxctx.boxes.views import Boxes, View, overlap
from jaxctx.parts import Part

# A candidate is one integer: its relevance in the high bits and its place in the low ones.
_PLACE = np.uint32((1 << MOST_BOXES_AN_IMAGE.bit_length()) - 1)
_AT_ONCE = 4  # boxes met in a step: fewer leave kernels too small, and more repeat their work


class AbstractNeighbours(Part):
    """Which other boxes of its image a box is judged by."""

    count: Annotated[int, msgspec.Meta(ge=1, le=256)] = 12

    @abc.abstractmethod
    def relevance(self, box: Boxes, other: Boxes) -> Float[Array, "*pair"]:
        """A positive number. The `count` others with the largest are picked."""

    @abc.abstractmethod
    def weight(self, other: Boxes) -> Float[Array, "*pair"]:
        """The paper's k: how much a neighbour's vote counts."""


class Strongest(AbstractNeighbours, tag="strongest"):
    """The best-scoring boxes, weighted by their score, as in the paper."""

    def relevance(self, box: Boxes, other: Boxes) -> Float[Array, "*pair"]:
        return other.score

    def weight(self, other: Boxes) -> Float[Array, "*pair"]:
        return other.score


class Relevant(AbstractNeighbours, tag="relevant"):
    """Likely boxes that overlap, lie near, or are of the same class."""

    def relevance(self, box: Boxes, other: Boxes) -> Float[Array, "*pair"]:
        size = box.area + other.area
        near = size / (size + 0.05 * ((box.x - other.x) ** 2 + (box.y - other.y) ** 2))
        iou, inside, holds = overlap(box, other)
        ties = 0.15 * near + iou + 0.3 * jnp.maximum(inside, holds)
        return self.weight(other) * ties * (1 + (box.label == other.label))

    def weight(self, other: Boxes) -> Float[Array, "*pair"]:
        return jnp.sqrt(other.chance + 1e-30) * (other.score > 0)


def look_around(
    neighbours: AbstractNeighbours, boxes: Boxes, strip: Strip, longest: int | Array
) -> tuple[View, Array]:
    """Every row's view, and the rows of its neighbours. Each meets its image's boxes in turn."""
    tiles = len(strip.first)
    # Tiles are the inner axis, along which the j-th boxes of their images form one vector.
    box, row = jax.tree.map(lambda x: x.reshape(tiles, -1).T, (boxes, jnp.arange(len(strip.label))))

    def meet(step: Array, state: tuple) -> tuple:
        best, newcomers, crowd = state
        j = _AT_ONCE * step + jnp.arange(_AT_ONCE)[:, None, None]
        place = strip.first + j
        other, present = jax.tree.map(lambda x: x.take(place, mode="clip"), (boxes, strip.present))
        present &= j < strip.length
        rival = present & (place != row)
        relevance = jax.lax.stop_gradient(neighbours.relevance(box, other)).clip(min=1e-30)
        ranked = (relevance.view(jnp.uint32) << 1) & ~_PLACE | j.astype(jnp.uint32)
        for i in range(_AT_ONCE):
            crowd = _count_in(crowd, box, other[i], present[i], rival[i])
        # Newcomers are placed one step later: stored between steps, they are computed only once.
        return functools.reduce(_inserted, newcomers, best), jnp.where(rival, ranked, 0), crowd

    nobody = jnp.zeros(row.shape, jnp.uint32)
    crowd = dict.fromkeys(("rank", "class_rank", "class_mass", "class_top"), jnp.zeros(row.shape))
    crowd |= dict.fromkeys(("top", "right", "bottom"), jnp.zeros((1, tiles)))
    crowd["floor"] = jnp.ones((1, tiles))
    start = [nobody] * neighbours.count, jnp.stack([nobody] * _AT_ONCE), crowd
    best, _, crowd = jax.lax.fori_loop(0, -(-longest // _AT_ONCE) + 1, meet, start)
    best = jnp.stack(best)

    def by_row(array: Array) -> Array:
        array = jnp.broadcast_to(array, array.shape[:-2] + row.shape)
        return array.swapaxes(-1, -2).reshape(*array.shape[:-2], -1)

    found = by_row(best) > 0
    chosen = jnp.where(found, by_row(strip.first + (best & _PLACE).astype(int)), by_row(row))
    others = jax.tree.map(lambda x: x.take(chosen, mode="clip"), boxes)
    others = dataclasses.replace(others, score=others.score * found, chance=others.chance * found)
    crowd = {name: by_row(total) for name, total in crowd.items()}
    return View(boxes, others, crowd, strip.sources, by_row(strip.image), strip.scenes), chosen


def _inserted(best: list[UInt32[Array, "*row"]], new: UInt32[Array, "*row"]) -> list[Array]:
    """The falling list `best`, with `new` in its place and the last entry dropped."""
    offered = [new, *(jax.lax.min(above, new) for above in best[:-1])]
    return list(map(jax.lax.max, best, offered))


@jax.jit  # traced once
def _count_in(
    crowd: dict[str, Array], box: Boxes, other: Boxes, present: Array, rival: Array
) -> dict[str, Array]:
    kin, stronger = rival & (box.label == other.label), other.logit > box.logit
    return {
        "rank": crowd["rank"] + (rival & stronger),
        "class_rank": crowd["class_rank"] + (kin & stronger),
        "class_mass": crowd["class_mass"] + kin * other.chance,
        "class_top": jnp.maximum(crowd["class_top"], kin * other.chance),
        "top": jnp.maximum(crowd["top"], present * other.chance),
        "floor": jnp.minimum(crowd["floor"], jnp.where(present, other.chance, 1)),
        "right": jnp.maximum(crowd["right"], present * other.x2),
        "bottom": jnp.maximum(crowd["bottom"], present * other.y2),
    }
