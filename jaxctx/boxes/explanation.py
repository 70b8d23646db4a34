"""A rescorer's new scores, split into the votes that made them."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Sequence
from typing import final

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, PyTree

from jaxctx.boxes.combining import LOGIT, MARGINS, ONE, SCORE
from jaxctx.boxes.detections import Detections
from jaxctx.boxes.linear import sigmoid
from jaxctx.boxes.rescorer import Rescorer, prepare
from jaxctx.boxes.scorer import Ballot, Scorer
from jaxctx.boxes.strips import Packing
from jaxctx.boxes.views import Scenes, View
from jaxctx.boxes.voters import Context
from jaxctx.devices import each
from jaxctx.errors import InputError
from jaxctx.setboost.trees import Gates


@final
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class BoxExplanation:
    """`base`, the `own` votes and the neighbours' `votes` add up to the new score's log-odds.

    Where a box is not `rescored`, it has kept its score and all its parts are 0. With fusion,
    `before` holds the merged boxes and their first scores.
    """

    before: Detections
    after: Detections
    rescored: Bool[np.ndarray, "box"]
    alone: Float[np.ndarray, "box"]  # the calibrated probability, with no context
    base: Float[np.ndarray, "box"]  # from the detector's score alone
    own: dict[str, Float[np.ndarray, "box"]]  # from each context that has one item, by its name
    neighbours: Int[np.ndarray, "box neighbour"]  # rows of `before`, or -1
    votes: Float[np.ndarray, "box neighbour"]
    feature_use: dict[str, dict[str, float]]  # by context, each feature's share of the trees' tests
    source_chances: Float[np.ndarray, "box source"] | None  # 0 where a source had no such box
    source_shares: Float[np.ndarray, "box source"] | None  # of the merged corners

    def logit(self) -> Float[np.ndarray, "box"]:
        return self.base + sum(self.own.values()) + self.votes.sum(1)


def explain_boxes(model: Rescorer, data: Detections | Sequence[Detections]) -> BoxExplanation:
    found, packing, scenes = prepare(model, data)
    if not len(found):
        raise InputError("There are no detections to explain.")
    ballot = _ballot(model.scorer, packing, scenes)
    rescored = model.fitted_on.rescored[packing.label]
    blend = np.asarray(model.scorer.blend, float)[:, packing.label] * rescored
    base = blend[ONE] + blend[LOGIT] * ballot.logit + blend[SCORE] * ballot.score
    own: dict[str, np.ndarray] = {}
    votes = np.zeros((max(context.items for context in model.spec.contexts()), len(found)))
    for voter, cast, weight in zip(model.spec.voters, ballot.votes, blend[MARGINS], strict=True):
        for context, by_item in zip(voter.contexts, cast, strict=True):
            if context.items:
                votes[: context.items] += weight * by_item
            else:
                own[context.name] = own.get(context.name, 0) + weight * by_item[0]
    neighbours = ballot.neighbour[: len(votes)].T
    neighbours = np.where(neighbours == np.arange(len(found))[:, None], -1, neighbours)
    chances = shares = None
    if model.fusion is not None:
        chances, shares = model.fusion.contributions(found)
    use = _feature_use(model, packing, scenes)
    alone = sigmoid(ballot.logit.astype(float))
    result = BoxExplanation(
        found, found, rescored, alone, base, own, neighbours, votes.T, use, chances, shares
    )
    score = np.where(rescored, sigmoid(result.logit()), found.score)
    return dataclasses.replace(result, after=dataclasses.replace(found, score=score))


def _ballot(scorer: Scorer, packing: Packing, scenes: Scenes) -> Ballot:
    """In the detections' order, with neighbours as their rows."""
    by_strip = zip(each(Scorer.ballot, scorer, packing.strips(scenes)), packing.rows, strict=True)
    ballots = [dataclasses.replace(own, neighbour=rows[own.neighbour]) for own, rows in by_strip]
    return jax.tree.map(lambda *arrays: packing.unpack(iter(arrays)), *ballots)


def _feature_use(model: Rescorer, packing: Packing, scenes: Scenes) -> dict[str, dict[str, float]]:
    view, _ = jax.eval_shape(Scorer.view, model.scorer, next(packing.strips(scenes)))
    use: dict[str, dict[str, float]] = {}
    for voter in model.scorer.voters:
        kinds = zip(voter.spec.contexts, voter.learned, voter.ensemble.rounds, strict=True)
        for context, learned, (gates, leaves) in kinds:
            if not isinstance(gates, Gates):
                continue
            # JAX sorts a dict's keys, so the names are taken down while it traces.
            names: list[str] = []
            jax.eval_shape(
                functools.partial(_name_columns, context, model.classes, names), view, learned
            )
            tests = np.asarray(gates.feature)[np.asarray(leaves).any((-1, -2))].ravel()
            counts = Counter(names[i] for i in tests)
            use[context.name] = {name: counts[name] / max(len(tests), 1) for name in names}
    return use


def _name_columns(
    context: Context, classes: Sequence[str], names: list[str], view: View, learned: PyTree
) -> None:
    for name, column in context.columns(view, learned).items():
        if column.ndim < 3:
            names.append(name)
        else:
            endings = classes if name.endswith("class") else range(1, len(column) + 1)
            names.extend(f"{name} {ending}" for ending in endings)
