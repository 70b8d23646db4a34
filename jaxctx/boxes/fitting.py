"""Fitting a box rescorer: calibrate, boost on folds of images, then weigh on those held back."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import jax
import numpy as np
from jaxtyping import Bool, Float, Int, PRNGKeyArray

from jaxctx.boxes.calibration import calibrate
from jaxctx.boxes.combining import Blend, HeldOut, as_probability
from jaxctx.boxes.detections import Detections
from jaxctx.boxes.features import Training
from jaxctx.boxes.forecast import forecast, mean_ap
from jaxctx.boxes.holdout import group_images
from jaxctx.boxes.linear import sigmoid
from jaxctx.boxes.matching import Matcher
from jaxctx.boxes.provenance import remember, scenes_of
from jaxctx.boxes.rescorer import Rescorer
from jaxctx.boxes.scorer import Scorer
from jaxctx.boxes.strips import Packing, canonical_order
from jaxctx.boxes.targets import Targets, draw_boxes, targets
from jaxctx.boxes.training_sets import draw_sets
from jaxctx.boxes.truth import Truth
from jaxctx.boxes.views import Scenes
from jaxctx.boxes.voter_fitting import fit_voter
from jaxctx.devices import each
from jaxctx.errors import InputError, some_of
from jaxctx.groups import Groups, deal_folds, id_order
from jaxctx.padding import bucket
from jaxctx.progress import Progress

if TYPE_CHECKING:
    from jaxctx.boxes.spec import BoxesSpec

MOST_CLASSES_WITH_OWN_MODELS = 250
_ENOUGH_TO_COMBINE = 30_000


def fit_rescorer(
    spec: "BoxesSpec",
    sources: Sequence[Detections],
    truth: Truth,
    key: PRNGKeyArray,
    progress: Progress,
    metric: str | None,
    groups: Groups | None,
    threshold: float | None,
) -> Rescorer:
    """From `labelled_part`."""
    # Neither the order of the images nor that of the rows may matter.
    by_id = id_order(truth.image_ids)
    truth, sources = truth.take_images(by_id), [found.take_images(by_id) for found in sources]
    sources = [found.take(canonical_order(found, found.label)) for found in sources]
    rescored = _classes_to_rescore(spec, truth)
    scenes = scenes_of(sources, spec.needs())
    classes = bucket(len(truth.classes) + 1, 32)  # the spare one is for classes never seen
    matchers = [Matcher(found, truth, metric) for found in sources]
    for matcher in matchers:
        _refuse_nothing_to_learn(matcher, rescored)

    fusion, matcher = None, matchers[0]
    if len(sources) > 1 or spec.fusion.always:
        from jaxctx.boxes.fusion_fitting import fit_fusion  # SciPy is slow to import

        fusion = fit_fusion(spec.fusion, matchers, classes)
        matcher = Matcher(fusion(sources, np.arange(len(truth.classes))), truth, metric)
    group = group_images(truth, groups)
    fold = deal_folds(group, spec.folds)
    scorer, held_scores = _fit_scorer(
        spec, matcher, scenes, rescored, classes, group, fold, key, progress
    )
    return Rescorer(
        spec,
        jax.device_put(scorer),
        fusion,
        remember(sources, rescored, scenes),
        forecast(matchers, matcher, held_scores, group, fold < spec.members, scorer, threshold),
    )


def _fit_scorer(
    spec: "BoxesSpec",
    matcher: Matcher,
    scenes: Scenes,
    rescored: Bool[np.ndarray, "class"],
    classes: int,
    group: Int[np.ndarray, "image"],
    fold: Int[np.ndarray, "image"],
    key: PRNGKeyArray,
    progress: Progress,
) -> tuple[Scorer, Float[np.ndarray, "box"]]:
    """The scorer, and the new score of each held-back box from the member that did not see it."""
    found = matcher.found
    wanted = targets(matcher, spec.target_softness)
    scorer = Scorer(spec.neighbours, calibrate(found.score, found.label, *wanted, classes))
    chance = sigmoid(scorer.calibration(found.score, found.label))
    changing = rescored[found.label]

    packing, usable = Packing(found, found.label), Targets(wanted.value, wanted.weight * changing)
    drawn = [draw_sets(voter, scorer, packing, scenes, usable, chance) for voter in spec.voters]
    fitted = [
        fit_voter(
            voter,
            spec.neighbours,
            Training(view, wanted.value[rows], weight, matcher.truth, fold >= 0, classes),
            fold,
            spec.members,
            key,
            functools.partial(progress, f"Boosting {voter.contexts[0].name}"),
        )
        for voter, (view, (rows, weight)) in zip(spec.voters, drawn, strict=True)
    ]

    evidence = np.zeros((3 + len(fitted), len(found)))
    for k in range(spec.members):
        progress("Scoring held-back images", k, spec.members)
        member = dataclasses.replace(scorer, voters=tuple(members[k] for _, members in fitted))
        if (rows := fold[found.image] == k).any():
            part = Packing(found.take(rows), found.label[rows], packing.size)
            evidence[:, rows] = part.unpack(each(Scorer.evidence, member, part.strips(scenes)))
    progress("Scoring held-back images", spec.members, spec.members)

    held_images = (fold < spec.members).astype(float)
    before = mean_ap(matcher.average_precision(found.score, held_images))

    def scores(blend: Blend) -> Float[np.ndarray, "box"]:
        return np.where(changing, sigmoid((blend[:, found.label] * evidence).sum(0)), found.score)

    def gain(blend: Blend) -> float:
        return mean_ap(matcher.average_precision(scores(blend), held_images)) - before

    outcome = targets(matcher)
    held_rows = np.flatnonzero(changing & (fold[found.image] < spec.members))
    rows, weight = draw_boxes(held_rows, outcome, chance, _ENOUGH_TO_COMBINE)
    label, row_group = found.label[rows], group[found.image[rows]]
    held = HeldOut(evidence[:, rows], label, row_group, wanted.value[rows], weight, classes, gain)
    blend = spec.combiner(held)
    blend = as_probability(blend, dataclasses.replace(held, target=outcome.value[rows]))
    voters = tuple(whole for whole, _ in fitted)
    return dataclasses.replace(scorer, voters=voters, blend=np.float32(blend)), scores(blend)


def _classes_to_rescore(spec: "BoxesSpec", truth: Truth) -> Bool[np.ndarray, "class"]:
    if unknown := [name for name in spec.keep_scores if name not in truth.classes]:
        raise InputError(
            f"`keep_scores` names {some_of(unknown)}, but the classes are "
            f"{some_of(truth.classes, 30)}."
        )
    if len(truth.classes) > MOST_CLASSES_WITH_OWN_MODELS and any(v.per_class for v in spec.voters):
        raise InputError(
            f"There are {len(truth.classes):,} classes. With a model for each (`per_class`) the "
            f"limit is {MOST_CLASSES_WITH_OWN_MODELS}. The `boxes` spec has one model for all."
        )
    return truth.labelled_classes & ~np.isin(truth.classes, spec.keep_scores)


def _refuse_nothing_to_learn(matcher: Matcher, rescored: Bool[np.ndarray, "class"]) -> None:
    found = matcher.found
    outcome = matcher.outcomes(found.score, matcher.metric.thresholds[:1])[0]
    if not ((outcome > 0) & rescored[found.label]).any():
        raise InputError(
            f"None of the {len(found):,} detections finds an object of a class to be rescored, so "
            "there is nothing to learn from. Check that the truth is for these images."
        )
