import numpy as np
import pytest
from sklearn import metrics

from jaxctx import InputError, Masks, evaluate

CLASSES = ["a", "b", "c", "absent"]


def test_pixel_scores_agree_with_scikit_learn():
    true, found = np.random.default_rng(0).choice([0, 1, 2, 255], (2, 3, 20, 20))
    found = np.where(true == 1, 1, found)
    scores = evaluate(*(Masks(CLASSES, dict(zip("xyz", m, strict=True))) for m in (found, true)))
    true, found = true[true != 255], found[true != 255]
    assert scores.pixel_accuracy == pytest.approx(100 * metrics.accuracy_score(true, found))
    each = {"labels": [0, 1, 2], "average": "macro"}
    assert scores.class_accuracy == pytest.approx(100 * metrics.recall_score(true, found, **each))
    assert scores.mean_iou == pytest.approx(100 * metrics.jaccard_score(true, found, **each))
    assert scores.to_data()["classes"]["absent"]["iou"] is None
    assert scores.to_data()["region_accuracy"] is None


def test_a_region_takes_its_commonest_label_and_unlabelled_is_wrong():
    true = np.repeat([0, 1, 2, 0], [10, 10, 10, 9])[:, None].repeat(20, 1)  # the last is too small
    found = np.repeat([0, 1, 2, 255, 2, 0], [6, 8, 6, 6, 4, 9])[:, None].repeat(20, 1)
    scores = evaluate(Masks(CLASSES, {"1": found}), Masks(CLASSES, {"001": true}))
    assert scores.region_accuracy == pytest.approx(100 / 3)
    assert scores.pixel_accuracy == pytest.approx(100 * 23 / 39)
    assert "33.33" in str(scores)


def test_intervals_resample_whole_groups():
    truth = Masks(CLASSES, {str(k): np.zeros((20, 20), int) for k in range(40)})
    found = Masks(CLASSES, {str(k): np.full((20, 20), k % 2) for k in range(40)})
    np.testing.assert_allclose(evaluate(found, truth).intervals(), [[35, 65]] * 2, atol=2.6)
    twins = evaluate(found, truth, groups={str(k): k % 2 for k in range(40)})
    np.testing.assert_allclose(twins.intervals(), [[0, 100]] * 2)


def test_faults_are_named():
    truth = Masks(CLASSES, {"x": np.zeros((4, 6), int), "y": np.zeros((4, 6), int)})
    with pytest.raises(InputError, match=r"no prediction for 'y'.*--only"):
        evaluate(truth.select(["x"]), truth)
    with pytest.raises(InputError, match=r"'x' is 4 x 6, but its truth.* is 6 x 4"):
        evaluate(Masks(CLASSES, {k: mask.T for k, mask in truth.maps.items()}), truth)
