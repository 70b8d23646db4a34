from dataclasses import replace

import numpy as np
import pytest
import voc
from hypothesis import given
from hypothesis import strategies as st

import jaxctx
from jaxctx import Detections, InputError
from jaxctx.boxes.fusion import Clusters
from jaxctx.boxes.linear import sigmoid


def detector(truth, seed, blur, sureness):
    """Finds most objects, with corners off by `blur` of their size, and as many false alarms."""
    random = np.random.default_rng(seed)
    rows = np.tile(np.flatnonzero(random.random(len(truth)) < 0.8), 2)
    hit = np.arange(len(rows)) < len(rows) / 2
    sides = np.tile(truth.boxes[rows, 2:] - truth.boxes[rows, :2], 2)
    away = np.tile(random.normal(0, 1, (len(rows), 2)), 2) * ~hit[:, None]
    return Detections(
        image_ids=truth.image_ids,
        classes=truth.classes,
        image=truth.image[rows],
        label=truth.label[rows],
        boxes=truth.boxes[rows] + sides * (random.normal(0, blur, sides.shape) + away),
        score=sigmoid(random.normal(sureness * (2 * hit - 1), 1)),
    )


def two_detectors(truth, seed):
    """One has good corners and poor scores. The other is the reverse, in percent, less a class."""
    blurred = detector(truth, seed + 100, 0.1, 1.5)
    blurred = replace(blurred, score=100 * blurred.score).take(blurred.label > 0)
    return [detector(truth, seed, 0.02, 0.4), blurred]


@pytest.fixture(scope="module")
def fuser(quick_spec, scenes):
    return jaxctx.fit(quick_spec, two_detectors(scenes[0][1], 0), scenes[0][1])


def test_fusion_beats_each_source_and_trusts_the_better_corners(fuser, scenes):
    truth = scenes[1][1]
    sources = two_detectors(truth, 1)
    parts = jaxctx.explain(fuser, sources)
    fused, alone = jaxctx.evaluate(parts.after, truth), [jaxctx.evaluate(s, truth) for s in sources]
    for iou in 0.5, 0.85:
        assert fused.ap_at[iou] > max(result.ap_at[iou] for result in alone) + 5
    both = (parts.source_chances > 0).all(1)
    assert parts.source_shares[both, 0].mean() > 0.8
    np.testing.assert_allclose(parts.source_shares.sum(1), 1)
    np.testing.assert_allclose(parts.after.score, jaxctx.predict(fuser, sources).score, atol=1e-5)


def test_row_order_and_a_save_change_nothing(fuser, scenes, tmp_path):
    sources = two_detectors(scenes[1][1], 1)
    jaxctx.save(fuser, tmp_path / "model")
    shuffled = [s.take(np.random.default_rng(0).permutation(len(s))) for s in sources]
    one, other = (
        jaxctx.predict(fuser, sources),
        jaxctx.predict(jaxctx.load(tmp_path / "model"), shuffled),
    )
    np.testing.assert_array_equal(one.boxes, other.boxes)
    np.testing.assert_array_equal(one.score, other.score)


def test_sources_may_be_silent(fuser, scenes):
    first, second = two_detectors(scenes[1][1], 1)
    nothing = np.arange(0)
    assert set(jaxctx.predict(fuser, [first.take(nothing), second]).image) == set(second.image)
    assert len(jaxctx.predict(fuser, [first.take(nothing), second.take(nothing)])) == 0


def test_a_wrong_number_or_order_of_sources_is_refused(fuser, scenes):
    sources = two_detectors(scenes[1][1], 1)
    with pytest.raises(InputError, match="fitted on 2 source"):
        jaxctx.predict(fuser, sources[0])
    with pytest.raises(InputError, match="Sources 1 and 2 seem to be swapped"):
        jaxctx.predict(fuser, sources[::-1])


@given(st.integers(0, 2**32 - 1))
def test_clusters_are_those_of_greedy_suppression(fuser, scenes, seed):
    random = np.random.default_rng(seed)
    corner, nothing = random.uniform(0, 40, (60, 2)), np.zeros(60, int)
    boxes = np.hstack([corner, corner + random.uniform(30, 50, (60, 2))])
    found = Detections(
        image_ids=("1",),
        classes=("a",),
        image=nothing,
        label=nothing,
        boxes=boxes,
        score=random.random(60),
    )
    clusters = fuser.fusion.cluster([found], np.arange(1))
    clusters = Clusters(*(column[clusters.member] for column in clusters))
    inclusive = clusters.boxes + np.array([1, 1, 0, 0])
    iou, leaders, expected = voc.iou(inclusive, inclusive), [], np.zeros(60, int)
    for box in np.argsort(-clusters.logit):
        if not leaders or iou[box, leaders].max() < fuser.spec.fusion.iou:
            leaders.append(box)
        expected[box] = iou[box, leaders].argmax()
    np.testing.assert_array_equal(clusters.cluster, expected)


def test_one_source_is_merged_only_on_request(quick_spec, model, scenes):
    found, truth = scenes[1]
    assert jaxctx.predict(model, found).boxes is found.boxes
    spec = quick_spec.replace(fusion=jaxctx.load_spec("boxes-merge").fusion)
    merged = jaxctx.predict(jaxctx.fit(spec, *scenes[0]), found)
    assert len(merged) < 0.95 * len(found)
    assert jaxctx.evaluate(merged, truth).ap > jaxctx.evaluate(found, truth).ap + 10
