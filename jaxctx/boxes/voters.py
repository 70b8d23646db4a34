"""A SetBoost classifier over a box's contexts: its declaration, and its votes."""

import dataclasses
from collections.abc import Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PyTree

from jaxctx.boxes.features import AbstractFeatures, Columns, Training
from jaxctx.boxes.neighbours import AbstractNeighbours
from jaxctx.boxes.views import View
from jaxctx.devices import over
from jaxctx.errors import InputError
from jaxctx.parts import Count, Natural, Part, Share
from jaxctx.setboost.boosting import Boosting
from jaxctx.setboost.ensemble import Ensemble
from jaxctx.setboost.items import Items
from jaxctx.setboost.learners import AbstractLearner
from jaxctx.setboost.trees import Trees

_CLASS_TILE = 32


class Context(Part):
    """One kind of item: each of the first `items` neighbours or, with 0, the box itself."""

    name: str
    features: tuple[AbstractFeatures, ...]
    items: Natural = 0
    learner: AbstractLearner = Trees()

    def learn(self, training: Training) -> PyTree:
        if self.items:
            training = dataclasses.replace(training, view=training.view.nearest(self.items))
        return tuple(part.learn(training) for part in self.features)

    def columns(self, view: View, learned: PyTree) -> Columns:
        view = view.nearest(self.items) if self.items else view
        parts = zip(self.features, learned, strict=True)
        return {name: x for part, own in parts for name, x in part(view, own).items()}

    def describe(self, view: View, learned: PyTree, neighbours: AbstractNeighbours) -> Items:
        others = view.others[: self.items]
        weights = neighbours.weight(others) if self.items else jnp.ones((1, len(view.image)))
        blocks = []
        for name, x in self.columns(view, learned).items():
            if not self.items and x.ndim > 1 and x.shape[-2] > 1:
                raise InputError(
                    f"{name!r} describes neighbours, but {self.name!r} has no `items`."
                )
            blocks.append(jnp.broadcast_to(x, (*(x.shape[:-2] or (1,)), *weights.shape)))
        return Items(jnp.concatenate(blocks, dtype=jnp.float32), weights)


class VoterSpec(Part):
    contexts: tuple[Context, ...]
    boosting: Boosting = Boosting()
    per_class: bool = False  # a model for each class, and not one for all
    residual: bool = True  # start from the calibrated score, and not from 0
    class_balance: Share = 0.0  # 1 gives each class the same weight, as mean AP does
    most_sets: Count = 200_000  # to learn from, for each model

    def describe(
        self, view: View, learned: PyTree, neighbours: AbstractNeighbours
    ) -> tuple[Items, ...]:
        contexts = zip(self.contexts, learned, strict=True)
        return tuple(context.describe(view, own, neighbours) for context, own in contexts)


class Voter(eqx.Module):
    spec: VoterSpec = eqx.field(static=True)
    learned: PyTree  # for each context, for each of its features
    ensemble: Ensemble  # with `per_class`, stacked by class

    def __call__(
        self, view: View, neighbours: AbstractNeighbours
    ) -> Sequence[Float[Array, "item box"]]:
        """The votes of each context's items."""

        def votes(ensemble: Ensemble, view: View) -> list[Array]:
            items = self.spec.describe(view, self.learned, neighbours)
            return [of_context[0] for of_context in ensemble.votes(items)]

        if not self.spec.per_class:
            return votes(self.ensemble, view)

        def of_tile(rows: Array) -> list[Array]:
            label = view.box.label[rows[0]]
            return votes(jax.tree.map(lambda x: x[label], self.ensemble), view.take(rows))

        tiles, place = _tiles_of_one_class(view.box.label, len(self.ensemble.rounds[0][1]))
        by_tile = over(of_tile, tiles)
        return [x.swapaxes(0, 1).reshape(x.shape[1], -1)[:, place] for x in by_tile]


def _tiles_of_one_class(label: Array, classes: int) -> tuple[Array, Array]:
    """Rows in tiles that each start with a row of their class, and each row's place in them."""
    order = jnp.argsort(label)
    count = jnp.bincount(label, length=classes)
    spare = -count % _CLASS_TILE
    sorted_place = jnp.arange(len(label)) + (jnp.cumsum(spare) - spare)[label[order]]
    tiles = -(-len(label) // _CLASS_TILE) + min(classes, len(label))
    rows = jnp.zeros(tiles * _CLASS_TILE, int).at[sorted_place].set(order)
    return rows.reshape(tiles, -1), jnp.zeros_like(order).at[order].set(sorted_place)
