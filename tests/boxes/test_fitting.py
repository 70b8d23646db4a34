from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxctx
from jaxctx import InputError
from jaxctx.boxes.holdout import group_images
from jaxctx.boxes.matching import Matcher
from jaxctx.boxes.synthetic import synthetic_scenes
from jaxctx.boxes.targets import Targets, draw_boxes
from jaxctx.groups import deal_folds


def repeated(rows, times, seed):
    """Every image `times` over with a little jitter, numbered so that twins lie far apart."""
    images, copy = len(rows.image_ids), np.repeat(np.arange(times), len(rows))
    many = rows.take(np.tile(np.arange(len(rows)), times))
    many = many.on_images([str(i) for i in range(images * times)], np.arange(images))
    jitter = np.random.default_rng(seed).normal(0, 1, many.boxes.shape)
    many = replace(many, image=many.image + copy * images, boxes=many.boxes + jitter)
    return replace(many, labelled_images=None) if isinstance(rows, jaxctx.Truth) else many


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="accelerators add in any order")
def test_the_same_seed_gives_the_same_bytes_whatever_the_order(model, scenes, tmp_path):
    found, truth = scenes[0]
    random = np.random.default_rng(0)
    found, truth = (
        found.take(random.permutation(len(found))),
        truth.take_images(random.permutation(300)),
    )

    def saved(model):
        jaxctx.save(model, tmp_path / "model")
        return (tmp_path / "model").read_bytes()

    assert saved(jaxctx.fit(model.spec, found, truth)) == saved(model)
    assert saved(jaxctx.fit(model.spec, found, truth, key=jax.random.key(1))) != saved(model)


def test_compilations_do_not_grow_with_images_or_classes(quick_spec, compilations):
    counts = []
    for images, classes in (100, 4), (1500, 40):
        jax.clear_caches()
        with compilations() as seen:
            jaxctx.fit(quick_spec, *synthetic_scenes(images, classes))
        counts.append(len(seen))
    assert 0 < counts[1] <= counts[0] < 15


@pytest.mark.parametrize("images", [1, 2, 5, 12])
def test_little_data_does_no_harm(quick_spec, scenes, gain, images):
    few = [rows.take_images(np.arange(images)) for rows in scenes[0]]
    assert gain(jaxctx.fit(quick_spec, *few), *scenes[1]) > -0.1


def test_with_no_signal_the_ranking_stays(quick_spec, gain):
    def chance_alone(seed):
        found, truth = synthetic_scenes(300, seed=seed)
        corner = 40.0 * np.column_stack([np.arange(len(found)) % 16, np.zeros(len(found))])
        random = np.random.default_rng(seed)
        found = replace(
            found, boxes=np.hstack([corner, corner + 30]), score=random.random(len(found))
        )
        hits = found.take(random.random(len(found)) < found.score)
        rows = {name: getattr(hits, name) for name in ("image", "label", "boxes")}
        return found, replace(truth, **rows, ignored=np.zeros(len(hits), bool))

    model = jaxctx.fit(quick_spec, *chance_alone(0))
    assert not model.forecast.uses_context
    assert gain(model, *chance_alone(1)) == pytest.approx(0, abs=0.01)


def test_twins_are_held_out_together_and_others_in_runs(scenes):
    truth = scenes[0][1]
    fold = deal_folds(group_images(repeated(truth.take_images(np.arange(40)), 20, 0), None), 4)
    assert (fold.reshape(20, 40) == fold[:40]).all()
    assert np.bincount(fold).min() >= 160
    assert (np.diff(group_images(truth, None)) != 0).sum() < 70


def test_twins_do_not_inflate_the_forecast(quick_spec, scenes, gain):
    twins = [repeated(rows.take_images(np.arange(15)), 20, i) for i, rows in enumerate(scenes[0])]
    model = jaxctx.fit(quick_spec, *twins)
    assert -0.1 < gain(model, *scenes[1]) > model.forecast.gain - 6


@pytest.mark.parametrize("scale", [lambda s: 100 * s, lambda s: np.log(s / (1 - s))])
def test_any_score_scale_serves(quick_spec, scenes, gain, scale):
    (found, truth), (new, new_truth) = ((replace(f, score=scale(f.score)), t) for f, t in scenes)
    model = jaxctx.fit(quick_spec, found, truth)
    assert gain(model, new, new_truth) > 10
    with pytest.raises(InputError, match="fitted on scores from"):
        jaxctx.predict(model, scenes[1][0])


def test_named_and_unlabelled_classes_keep_their_scores(quick_spec, scenes):
    (found, truth), (new, _) = scenes
    truth = replace(truth.take(truth.label != 1), labelled_classes=np.arange(12) != 1)
    model = jaxctx.fit(quick_spec.replace(keep_scores=found.classes[:1]), found, truth)
    np.testing.assert_array_equal(jaxctx.predict(model, new).score == new.score, new.label < 2)
    with pytest.raises(InputError, match="`keep_scores` names 'typo'"):
        jaxctx.fit(quick_spec.replace(keep_scores=["typo"]), found, truth)


def test_new_thresholds_keep_the_old_precision_or_recall(quick_spec, scenes):
    model = jaxctx.fit(quick_spec, *scenes[0], threshold=0.5)
    (found, truth), (_, same_precision, same_recall) = scenes[1], model.forecast.cut_offs[:, 0]
    better = jaxctx.predict(model, found)
    old = jaxctx.evaluate(found, truth, threshold=0.5).at_threshold
    precise = jaxctx.evaluate(better, truth, threshold=same_precision).at_threshold
    complete = jaxctx.evaluate(better, truth, threshold=same_recall).at_threshold
    assert (precise.precision, complete.recall) == pytest.approx(
        (old.precision, old.recall), abs=0.06
    )
    assert precise.recall > old.recall
    assert complete.precision > old.precision


def test_cross_validation_scores_each_image_by_a_model_that_did_not_see_it(quick_spec, scenes):
    found, truth = scenes[0]
    groups = {name: i % 2 for i, name in enumerate(found.image_ids)}
    groups = {name: f"{half} {i // 30}" for i, (name, half) in enumerate(groups.items())}
    unseen = jaxctx.cross_validate(quick_spec, found, truth, 2, groups=groups)
    odd = np.arange(300) % 2 == 1
    model = jaxctx.fit(quick_spec, found.take_images(odd), truth.take_images(odd), groups=groups)
    expected = jaxctx.predict(model, found.take_images(~odd)).score
    np.testing.assert_allclose(unseen.take_images(~odd).score, expected, atol=1e-3)


class Tint(jaxctx.AbstractFeatures, tag="tint"):
    """A user's feature. The test hides the answer in the last digits of x1."""

    def __call__(self, view, learned):
        return {"tint": jnp.mod(view.box.x1, 1)}


def test_a_users_feature_is_learned_from_saved_and_loaded(quick_spec, scenes, gain, tmp_path):
    def tinted(found, truth):
        hit = Matcher(found, truth).outcomes(found.score, [0.75])[0] > 0
        boxes = np.column_stack([np.floor(found.boxes[:, 0]) + 0.2 + 0.5 * hit, found.boxes[:, 1:]])
        return replace(found, boxes=boxes), truth

    voter = quick_spec.voters[0].replace(contexts=[jaxctx.Context("tint", [Tint()])])
    model = jaxctx.fit(quick_spec.replace(voters=[voter]), *tinted(*scenes[0]))
    jaxctx.save(model, tmp_path / "model")
    with pytest.raises(InputError, match="unknown kind 'tint'"):
        jaxctx.load(tmp_path / "model")
    assert gain(jaxctx.load(tmp_path / "model", extensions=[Tint]), *tinted(*scenes[1])) > 10


def test_a_draw_keeps_the_hits_and_its_weights_stand_for_the_rest():
    random = np.random.default_rng(0)
    chance = random.random(20_000) ** 8
    wanted = Targets(np.float64(random.random(20_000) < chance), np.ones(20_000))
    rows, weight = draw_boxes(np.arange(20_000), wanted, chance, 6000)
    assert len(rows) == 6000
    assert wanted.value[rows].sum() == wanted.value.sum()
    assert weight @ chance[rows] == pytest.approx(chance.sum(), rel=0.02)


def test_detections_that_find_nothing_are_refused(quick_spec, scenes):
    with pytest.raises(InputError, match="nothing to learn from"):
        jaxctx.fit(quick_spec, scenes[0][0].take(np.arange(0)), scenes[0][1])
