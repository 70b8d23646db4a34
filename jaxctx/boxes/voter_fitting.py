"""Fitting one voter: its features out of fold, then SetBoost for each member."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray, PyTree

from jaxctx.boxes.features import Training
from jaxctx.boxes.neighbours import AbstractNeighbours
from jaxctx.boxes.views import View
from jaxctx.boxes.voters import Voter, VoterSpec
from jaxctx.devices import each
from jaxctx.padding import bucket, pad
from jaxctx.setboost.ensemble import Ensemble, combine, lengthen
from jaxctx.setboost.items import Examples, Items
from jaxctx.setboost.training import Member, train

_CLASSES_AT_ONCE = 4
_FEW_HITS = 20  # a class with fewer is too noisy to weigh any higher


class _Subject(eqx.Module):
    spec: VoterSpec = eqx.field(static=True)
    neighbours: AbstractNeighbours = eqx.field(static=True)
    view: View


def fit_voter(
    spec: VoterSpec,
    neighbours: AbstractNeighbours,
    training: Training,
    fold: Int[np.ndarray, "image"],
    members: int,
    key: PRNGKeyArray,
    progress: Callable[[int, int], None],
) -> tuple[Voter, list[Voter]]:
    """The voter, and for each of the first `members` folds one that has not learned from it."""
    folds = range(max(fold.max() + 1, members))
    learned = [_learn(spec, training, fold != k) for k in folds]
    label = training.view.box.label
    models = [np.arange(len(label))]
    if spec.per_class:
        models = [np.flatnonzero(label == c) for c in range(len(training.truth.classes))]
    fitted = [i for i, rows in enumerate(models) if len(rows)]
    size = bucket(max(map(len, models)), 256, 2)
    boosting = spec.boosting.sized_for(training.target.sum() / max(len(np.unique(label)), 1))
    learners = [context.learner for context in spec.contexts]
    balanced = training.weight * _class_weights(training, spec.class_balance)[label]

    def members_for(rows: Int[np.ndarray, "row"]) -> list[Member]:
        weight = pad(balanced[rows], size)
        rows = pad(rows, size, rows[0])
        view = training.view.take(rows)
        row_fold = fold[view.image]
        items = _out_of_fold(_Subject(spec, neighbours, view), learned, row_fold)
        margin = view.box.logit * spec.residual
        arrays = (x.astype(np.float32) for x in (training.target[rows][None], weight, margin[None]))
        examples = jax.device_put(Examples(items, *arrays))
        return [Member(examples, row_fold == k) for k in range(members)]

    by_model: dict[int, Sequence[Ensemble]] = {}
    batches = range(0, len(fitted), _CLASSES_AT_ONCE)

    def report(batch: int, rounds: int) -> None:
        progress(batch * boosting.rounds + rounds, len(batches) * boosting.rounds)

    for number, start in enumerate(batches):
        batch = fitted[start : start + _CLASSES_AT_ONCE]
        grown = train(
            boosting,
            learners,
            [member for i in batch for member in members_for(models[i])],
            key,
            functools.partial(report, number),
        )
        by_model |= {i: grown[j * members : (j + 1) * members] for j, i in enumerate(batch)}

    def assemble(chosen: slice) -> Ensemble:
        means = {i: combine(own[chosen], 1 / len(own[chosen])) for i, own in by_model.items()}
        if not spec.per_class:
            return means[0]
        length = max(map(len, means.values()))
        silent = combine([means[fitted[0]]], 0)
        stack = [lengthen(means.get(c, silent), length) for c in range(training.classes)]
        return jax.tree.map(lambda *arrays: np.stack(arrays), *stack)

    whole = Voter(spec, _learn(spec, training, training.images), assemble(slice(None)))
    return whole, [Voter(spec, learned[k], assemble(slice(k, k + 1))) for k in range(members)]


def _class_weights(training: Training, balance: float) -> Float[np.ndarray, "class"]:
    hits = np.bincount(training.view.box.label, training.target * training.weight)
    weights = (hits + _FEW_HITS) ** -balance
    return weights / np.average(weights, weights=hits + 1e-9)


def _learn(spec: VoterSpec, training: Training, images: np.ndarray) -> PyTree:
    weight = training.weight * images[training.view.image]
    allowed = dataclasses.replace(training, weight=weight, images=images)
    return tuple(context.learn(allowed) for context in spec.contexts)


def _out_of_fold(
    subject: _Subject, learned: Sequence[PyTree], fold: Int[np.ndarray, "box"]
) -> tuple[Items, ...]:
    """Each box's items, by what was learned without its fold."""
    if all(eqx.tree_equal(own, learned[0]) for own in learned):
        learned = learned[:1]
    versions = each(_describe, subject, learned)
    items = jax.tree.map(np.array, next(versions))
    for k, version in enumerate(versions, 1):
        for own, other in zip(items, version, strict=True):
            np.copyto(own.features, other.features, where=fold == k)
    return items


def _describe(subject: _Subject, learned: PyTree) -> tuple[Items, ...]:
    return subject.spec.describe(subject.view, learned, subject.neighbours)
