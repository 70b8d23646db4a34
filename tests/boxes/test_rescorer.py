from dataclasses import replace

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxctx
from jaxctx import InputError
from jaxctx.boxes.linear import sigmoid
from jaxctx.boxes.matching import Matcher
from jaxctx.boxes.synthetic import synthetic_scenes
from jaxctx.boxes.targets import targets


def test_it_gains_about_what_it_says_it_will(model, scenes, gain):
    gained = gain(model, *scenes[1])
    assert gained > 10
    assert model.forecast.gain == pytest.approx(gained, abs=5)
    assert "probability that the box" in str(model.describe()[1])


def test_new_scores_are_calibrated(model, scenes):
    better = jaxctx.predict(model, scenes[1][0])
    outcome, weight = targets(Matcher(better, scenes[1][1]))
    for low, high in (0, 0.05), (0.05, 0.3), (0.3, 0.6), (0.6, 1):
        rows = (better.score >= low) & (better.score < high) & (weight > 0)
        assert outcome[rows].mean() == pytest.approx(better.score[rows].mean(), abs=0.06)


@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 2, 6]))
def test_a_score_depends_on_its_own_image_and_not_on_the_order(model, scenes, seed, digits):
    found = replace(scenes[1][0], score=scenes[1][0].score.round(digits))
    random = np.random.default_rng(seed)
    rows = random.permutation(np.flatnonzero(random.random(300)[found.image] < 0.95))
    expected = jaxctx.predict(model, found).score[rows]
    np.testing.assert_array_equal(jaxctx.predict(model, found.take(rows)).score, expected)


def test_the_pure_function_matches_predict_whatever_the_padding(model, scenes):
    found = scenes[1][0].take_images(np.arange(5))
    boxes, labels, scores = (
        np.pad(
            x.reshape(5, 16, *x.shape[1:]),
            [(0, 0), (3, 2), (0, 0)][: x.ndim + 1],
            constant_values=fill,
        )
        for x, fill in ((found.boxes, np.nan), (found.label, 99), (found.score, 1.0))
    )
    present = labels != 99
    rescore = jax.jit(jax.vmap(lambda *image: model(*image)))
    new = np.asarray(rescore(boxes, labels, scores, present))
    np.testing.assert_allclose(new[present], jaxctx.predict(model, found).score, atol=2e-4)
    assert (new[~present] == 1).all()


def test_the_pure_function_has_true_gradients(model, scenes):
    found = scenes[1][0].take_images(np.arange(1))
    scores, direction = np.float32(found.score), np.float32(np.cos(np.arange(16)) * found.score)
    total = jax.jit(jax.value_and_grad(lambda s: model(found.boxes, found.label, s).sum()))
    numeric = (total(scores + 2e-4 * direction)[0] - total(scores - 2e-4 * direction)[0]) / 4e-4
    assert abs(numeric) > 0.05
    assert total(scores)[1] @ direction == pytest.approx(float(numeric), rel=0.1, abs=0.01)


def test_an_explanation_adds_up_to_the_new_score(model, scenes):
    found = scenes[1][0]
    parts = jaxctx.explain(model, found)
    total = parts.base + sum(parts.own.values()) + parts.votes.sum(1)
    np.testing.assert_allclose(sigmoid(total), jaxctx.predict(model, found).score, atol=1e-5)
    box, place = np.nonzero(parts.neighbours >= 0)
    assert (found.image[parts.neighbours[box, place]] == found.image[box]).all()
    assert abs(parts.votes).max() > 0.1
    assert [sum(use.values()) for use in parts.feature_use.values()] == pytest.approx([1, 1])


def test_a_saved_model_predicts_the_same(model, scenes, tmp_path):
    jaxctx.save(model, tmp_path / "model.jaxctx")
    again, found = jaxctx.load(tmp_path / "model.jaxctx"), scenes[1][0]
    assert again.spec == model.spec
    assert again.describe() == model.describe()
    np.testing.assert_array_equal(
        jaxctx.predict(again, found).score, jaxctx.predict(model, found).score
    )


def test_frames_compile_nothing_after_a_warm_up(model, compilations):
    frames = [synthetic_scenes(1, boxes=size, seed=size)[0] for size in (8, 16, 100, 300)]
    jaxctx.predict(model, frames[0], largest_frame=300)
    with compilations() as seen:
        for frame in frames:
            jaxctx.predict(model, frame, largest_frame=300)
    assert seen == []


def test_odd_boxes_get_finite_scores(model, scenes):
    found = scenes[1][0]
    boxes = found.boxes.copy()
    boxes[0::5, 2], boxes[1::5] = boxes[0::5, 0], boxes[1::5] - 900
    boxes[:16], boxes[16:32] = 0, boxes[16:32, ::-1]
    score = jaxctx.predict(model, replace(found, boxes=boxes)).score
    assert ((score >= 0) & (score <= 1)).all()
    assert len(jaxctx.predict(model, found.take(np.arange(0)))) == 0


def test_a_class_never_seen_keeps_its_scores(model, scenes):
    found = replace(scenes[1][0], classes=("unicorn", *scenes[1][0].classes[1:]), class_ids=None)
    changed = jaxctx.predict(model, found).score != found.score
    np.testing.assert_array_equal(changed, found.label > 0)


def test_it_knows_the_images_it_was_fitted_on(model, scenes):
    assert model.fitted_on.seen_images(scenes[0][0].take_images(np.arange(40))) == 40
    assert model.fitted_on.seen_images(scenes[1][0]) == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda f: replace(f, score=100 * f.score), "fitted on scores from"),
        (lambda f: replace(f, score=f.score - 0.5), "fitted on scores from"),
        (lambda f: replace(f, boxes=f.boxes / 640), "normalised"),
        (lambda f: replace(f.in_coordinates("normalised"), image_sizes=None), "pixels coordinates"),
        (
            lambda f: replace(f, classes=tuple("abcdefghijkl"), class_ids=None),
            "fitted on the classes",
        ),
        (lambda f: [f, f], "1 source"),
    ],
)
def test_other_kinds_of_input_are_refused(model, scenes, change, cause):
    with pytest.raises(InputError, match=cause):
        jaxctx.predict(model, change(scenes[1][0]))


def test_normalised_boxes_of_known_size_score_as_pixels_do(model, scenes):
    found = scenes[1][0]
    normalised = jaxctx.predict(model, found.in_coordinates("normalised"))
    assert normalised.coordinates == "normalised"
    np.testing.assert_allclose(normalised.score, jaxctx.predict(model, found).score, atol=1e-4)


def test_a_program_in_double_precision_gets_the_same_scores(model, scenes):
    found = scenes[1][0].take_images(np.arange(1))
    expected = jaxctx.predict(model, found).score
    with jax.enable_x64(True):
        np.testing.assert_array_equal(jaxctx.predict(model, found).score, expected)
        pure = jax.jit(lambda *image: model(*image))(found.boxes, found.label, found.score)
    np.testing.assert_allclose(pure, expected, atol=2e-4)
