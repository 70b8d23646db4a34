"""Stochastic SetBoost: the paper's Algorithm 1."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated

import jax
import jax.numpy as jnp
import msgspec
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jaxctx.padding import bucket
from jaxctx.parts import Natural, Part, Share
from jaxctx.reducing import total
from jaxctx.setboost.ensemble import Ensemble, Round, round_margin
from jaxctx.setboost.items import Examples, Items
from jaxctx.setboost.learners import AbstractLearner, Lesson
from jaxctx.setboost.leaves import Refinement
from jaxctx.setboost.losses import AbstractLoss, Logistic
from jaxctx.setboost.sampling import draw


class Boosting(Part):
    """How rounds are added. A round holds one weak classifier for each kind of item."""

    loss: AbstractLoss = Logistic()
    rounds: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 200
    rate: Share = 0.2
    stop_below: Share | None = None  # stop when ten rounds add less than this share of the gain
    balance: bool = False  # start the two labels with equal total weight
    sample: Natural = 4096  # sets drawn a round; 0 is the mean number of positives of a class
    undo_draw: bool = True  # weigh those so that they stand for all sets, and not by D again
    weigh_on_all: bool = False  # weigh the leaves on all sets, and not on those drawn
    refinement: Refinement = Refinement()

    def sized_for(self, positives: float) -> "Boosting":
        """With `sample = 0` replaced by the number that it stands for."""
        return self.replace(sample=self.sample or bucket(int(positives), 64, 2))


def boost(
    boosting: Boosting,
    learners: Sequence[AbstractLearner],
    examples: Examples,
    surveys: Sequence[PyTree],
    keys: PRNGKeyArray,
) -> tuple[Ensemble, Float[Array, "round output set"]]:
    """One round for each key, and every set's margin after each. Sets of weight 0 only listen."""

    def add_round(margin: Array, key: PRNGKeyArray) -> tuple[Array, tuple[Round, Array]]:
        current = dataclasses.replace(examples, margin=margin)
        draw_key, mix_key, *learner_keys = jax.random.split(key, 2 + len(learners))
        sample = draw_sample(boosting, current, draw_key)
        pull, curvature = _one_question(boosting.loss, sample, mix_key)
        grown = [
            learner.grow(_lesson(items, pull, curvature, survey), key)
            for learner, items, survey, key in zip(
                learners, sample.items, surveys, learner_keys, strict=True
            )
        ]
        weighed_on = current if boosting.weigh_on_all else sample
        refined = boosting.refinement(learners, boosting.loss, grown, weighed_on)
        added = tuple((parameters, boosting.rate * leaves) for parameters, leaves in refined)
        margin += round_margin(learners, added, examples.items)
        return margin, (added, margin)

    rounds, margins = jax.lax.scan(add_round, examples.margin, keys)[1]
    return Ensemble(tuple(learners), rounds), margins


def draw_sample(boosting: Boosting, examples: Examples, key: PRNGKeyArray) -> Examples:
    """Sets drawn in proportion to D, half of them from each label."""
    loss, size = boosting.loss, boosting.sample
    if size >= len(examples.weight):
        return examples
    sides = (
        examples.weight * (examples.target * loss.pull(examples.margin)).sum(0),
        examples.weight * ((1 - examples.target) * loss.pull(-examples.margin)).sum(0),
    )
    chance = jnp.add(*(side / jnp.maximum(side.sum(), 1e-30) for side in sides))
    chosen = draw(chance, size, jax.random.uniform(key))
    sample = examples.take(chosen)
    if not boosting.undo_draw:
        return sample
    expected_draws = size * chance[chosen] / chance.sum()
    weight = jnp.where(expected_draws > 0, sample.weight / expected_draws, 0)
    return dataclasses.replace(sample, weight=weight)


def _one_question(
    loss: AbstractLoss, sample: Examples, key: PRNGKeyArray
) -> tuple[Float[Array, "set"], Float[Array, "set"]]:
    """A random mixture of the outputs, so that growing costs the same for any number of classes."""
    pull, curvature = loss.derivatives(sample.margin, sample.target)
    mixture = jax.random.normal(key, (len(pull), 1)) if len(pull) > 1 else 1
    return sample.weight * (mixture * pull).sum(0), sample.weight * (mixture**2 * curvature).sum(0)


def _lesson(
    items: Items, pull: Float[Array, "set"], curvature: Float[Array, "set"], survey: PyTree
) -> Lesson:
    # A set's items may all move together, so each bears the curvature of their total weight.
    return Lesson(
        items.features.reshape(len(items.features), -1),
        (items.weights * pull).ravel(),
        (items.weights * total(items.weights) * curvature).ravel(),
        survey,
    )
