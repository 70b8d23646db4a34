"""Neighbours and features against brute force, and the specs that are built on them."""

from dataclasses import replace

import numpy as np
import pytest
import sklearn_setboost
import voc
from sklearn.svm import LinearSVC

import jaxctx
from jaxctx import InputError
from jaxctx.boxes.calibration import calibrate
from jaxctx.boxes.features import CinbisPair
from jaxctx.boxes.linear import fit_linear, sigmoid, squared_hinge
from jaxctx.boxes.neighbours import Strongest
from jaxctx.boxes.provenance import scenes_of
from jaxctx.boxes.scorer import Scorer
from jaxctx.boxes.strips import Packing
from jaxctx.boxes.synthetic import synthetic_scenes
from jaxctx.devices import each


def uneven_images():
    """Images of 0 to 40 boxes, in several strips, with scores far enough apart to have no ties."""
    found, _ = synthetic_scenes(600, boxes=40)
    random = np.random.default_rng(0)
    score = 0.01 + 0.99 * random.permuted(np.tile(np.linspace(0, 1, 40), (600, 1)), axis=1).ravel()
    return replace(found, score=score).take(
        random.random(len(found)) < random.random(600)[found.image]
    )


def looked_at(found, count):
    ones = np.ones(len(found))
    scorer = Scorer(Strongest(count), calibrate(found.score, found.label, found.score, ones, 32))
    packing = Packing(found, found.label)
    views = each(Scorer.view, scorer, packing.strips(scenes_of([found], frozenset())))
    return zip(views, packing.rows, strict=True)


def test_the_sweep_finds_what_brute_force_does():
    found, met = uneven_images(), 0
    for (view, neighbours), rows in looked_at(found, 5):
        for place in np.flatnonzero(rows >= 0)[::7]:
            box = rows[place]
            others = np.setdiff1d(np.flatnonzero(found.image == found.image[box]), box)
            strongest = others[np.argsort(-found.score[others])][:5].tolist()
            assert rows[neighbours[:, place]].tolist() == strongest + [box] * (5 - len(strongest))
            assert np.count_nonzero(view.others.chance[:, place]) == len(strongest)
            kin = others[found.label[others] == found.label[box]]
            assert view.crowd["class_rank"][place] == (found.score[kin] > found.score[box]).sum()
            met += 1
    assert met > 1000


def test_the_papers_features_agree_with_an_independent_reading():
    found = uneven_images().take_images(np.arange(12))
    found = found.take(np.lexsort((-found.score, found.image)))
    inclusive = found.boxes + np.array([1, 1, 0, 0])
    theirs = voc.Detections(
        found.image_ids, found.classes, found.image, found.label, found.score, inclusive
    )
    table, weight, _ = sklearn_setboost.context_sets(theirs, 0)

    (((view, _), rows),) = looked_at(found, 39)
    view = view.take([list(rows).index(box) for box in np.flatnonzero(found.label == 0)])
    columns = CinbisPair()(view, {"classes": np.arange(12)}).values()
    ours = np.concatenate([np.reshape(x, (-1, *view.others.score.shape)) for x in columns]).T
    assert len(table) > 50
    np.testing.assert_allclose(ours[view.others.score.T > 0], table, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(view.others.score.T[view.others.score.T > 0], weight, atol=1e-5)


def test_the_linear_svm_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    columns = random.normal(size=(3, 300))
    hit = np.int64([1, -2, 0.5] @ columns + random.normal(size=300) > 0)
    ours = fit_linear(columns, hit, np.ones(300), 1 / 0.1, loss=squared_hinge)
    theirs = LinearSVC(C=0.1, fit_intercept=False, tol=1e-8).fit(columns.T, hit).coef_
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_calibration_recovers_each_classes_curve_and_keeps_its_ranking():
    random = np.random.default_rng(0)
    score, label = np.sort(random.normal(3, 2, 40_000)), random.integers(2, size=40_000)
    chance = sigmoid(np.where(label, 1.2 * score - 5, 0.8 * score - 2))
    calibration = calibrate(
        score, label, np.float64(random.random(40_000) < chance), np.ones(40_000), 4
    )
    assert abs(sigmoid(calibration(score, label)) - chance).mean() < 0.015
    for own in range(4):
        assert (np.diff(calibration(np.linspace(-20, 30, 500), np.full(500, own))) > 0).all()


def with_scene(found, truth, seed):
    """A vector an image that hints at the classes in it."""
    features = np.random.default_rng(seed).normal(0, 0.3, (len(found.image_ids), 20))
    features[truth.image, truth.label] += 1
    return replace(found, image_features=features), truth


def test_the_papers_combined_model_gains_and_its_parts_add_up(scenes, gain):
    spec = jaxctx.load_spec("cinbis-combined")
    voters = [voter.replace(boosting=voter.boosting.replace(rounds=20)) for voter in spec.voters]
    model = jaxctx.fit(spec.replace(voters=voters), *with_scene(*scenes[0], 0))
    found, truth = with_scene(*scenes[1], 1)
    assert gain(model, found, truth) > 3
    parts = jaxctx.explain(model, found)
    np.testing.assert_allclose(
        sigmoid(parts.logit()), jaxctx.predict(model, found).score, atol=1e-4
    )
    assert f"score of class {found.classes[0]}" in parts.feature_use["objects"]
    with pytest.raises(InputError, match="needs image sizes"):
        jaxctx.predict(model, replace(found, image_sizes=None))


def test_a_telling_scene_adds_to_the_gain_and_is_never_done_without(quick_spec, scenes, gain):
    (voter,) = jaxctx.load_spec("boxes-scene").voters
    spec = quick_spec.replace(voters=[voter.replace(boosting=quick_spec.voters[0].boosting)])
    model = jaxctx.fit(spec, *with_scene(*scenes[0], 0))
    found, truth = with_scene(*scenes[1], 1)
    assert gain(model, found, truth) > gain(jaxctx.fit(quick_spec, *scenes[0]), found, truth) + 0.5
    with pytest.raises(InputError, match=r"needs image features.*--image-features"):
        jaxctx.predict(model, scenes[1][0])
    with pytest.raises(InputError, match="needs image features"):
        jaxctx.fit(spec, *scenes[0])
    with pytest.raises(InputError, match="20 features an image, and these have 5"):
        jaxctx.predict(model, replace(found, image_features=found.image_features[:, :5]))
