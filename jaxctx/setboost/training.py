"""Boosting several members side by side, each watched on the sets that it holds back."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree, UInt32

from jaxctx.arrays import AnyArray
from jaxctx.devices import each
from jaxctx.setboost.boosting import Boosting, boost
from jaxctx.setboost.ensemble import Ensemble, combine, lengthen
from jaxctx.setboost.items import Examples
from jaxctx.setboost.learners import AbstractLearner

_STRIDE = 10  # rounds between two looks at the held-back loss


class Member(eqx.Module):
    examples: Examples
    held: Bool[AnyArray, "set"]  # never learned from
    surveys: tuple[PyTree, ...] = ()
    counter: Int[AnyArray, ""] = 0  # picks this stride's random numbers


class _Job(eqx.Module):
    boosting: Boosting = eqx.field(static=True)
    learners: tuple[AbstractLearner, ...] = eqx.field(static=True)
    seed: UInt32[AnyArray, "..."]


def train(
    boosting: Boosting,
    learners: Sequence[AbstractLearner],
    members: Sequence[Member],
    key: PRNGKeyArray,
    on_stride: Callable[[int], None] = lambda rounds_done: None,
) -> list[Ensemble]:
    """One ensemble a member. They stop together, by the sum of their held-back losses."""
    job = _Job(boosting, tuple(learners), np.asarray(jax.random.key_data(key)))
    surveys = each(_survey, job, members)
    members = [dataclasses.replace(m, surveys=s) for m, s in zip(members, surveys, strict=True)]
    margins: Sequence[AnyArray] = [member.examples.margin for member in members]
    strides: list[Sequence[Ensemble]] = []
    gains = np.zeros(1)
    for done in range(0, boosting.rounds, _STRIDE):
        on_stride(done)
        members = [
            dataclasses.replace(
                member,
                examples=dataclasses.replace(member.examples, margin=margin),
                counter=np.array(done * len(members) + i, np.int32),
            )
            for i, (member, margin) in enumerate(zip(members, margins, strict=True))
        ]
        grown, margins, gained = zip(*each(stride, job, members), strict=True)
        strides.append(grown)
        gains = np.append(gains, gains[-1] + np.sum(gained, 0))[: boosting.rounds + 1]
        recent = gains[-1] - gains[-1 - min(_STRIDE, boosting.rounds)]
        if boosting.stop_below is not None and recent <= boosting.stop_below * gains[-1]:
            break
    on_stride(boosting.rounds)
    length = boosting.rounds if boosting.stop_below is None else max(int(gains.argmax()), 1)
    cut = [jax.tree.map(lambda x: x[:length], combine(own)) for own in zip(*strides, strict=True)]
    return [lengthen(ensemble, length + -length % _STRIDE) for ensemble in cut]


def stride(job: _Job, member: Member) -> tuple[Ensemble, Array, Float[Array, "round"]]:
    """Ten more rounds, the margins after them, and the fall in held-back loss after each."""
    boosting, examples = job.boosting, member.examples
    weight = examples.weight * ~member.held
    if boosting.balance:
        sides = weight * examples.target.mean(0), weight * (1 - examples.target.mean(0))
        weight = weight.sum() / 2 * sum(side / jnp.maximum(side.sum(), 1e-30) for side in sides)
    learning = dataclasses.replace(examples, weight=weight)
    key = jax.random.fold_in(jax.random.wrap_key_data(job.seed), member.counter)
    keys = jax.random.split(key, _STRIDE)
    grown, margins = boost(boosting, job.learners, learning, member.surveys, keys)
    loss = functools.partial(boosting.loss.expected, target=examples.target)
    fall = examples.weight * member.held * (loss(examples.margin) - loss(margins))
    return grown, margins[-1], fall.sum((1, 2))


def _survey(job: _Job, member: Member) -> tuple[PyTree, ...]:
    used = (member.examples.weight > 0) & ~member.held
    return tuple(
        learner.survey(dataclasses.replace(items, weights=items.weights * used))
        for learner, items in zip(job.learners, member.examples.items, strict=True)
    )
