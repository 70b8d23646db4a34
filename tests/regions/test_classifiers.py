import numpy as np
import pytest
import sklearn_regions
from scipy.special import softmax
from sklearn.datasets import make_classification
from sklearn.kernel_ridge import KernelRidge as ReferenceRidge
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import KernelCenterer
from sklearn.svm import SVC

from jaxctx.regions.calibration import Calibration, ConfidenceCurve
from jaxctx.regions.classifiers import FuzzySvm, KernelRidge
from jaxctx.regions.scaling import Scaling

RAW, LABELS = make_classification(600, 12, n_informative=6, n_classes=4, random_state=0)
X = Scaling.fit([RAW], [False])(RAW).astype(np.float32)
TARGETS, FOLD = np.eye(4, dtype=np.float32)[LABELS[:300]], np.arange(300) % 3
GAMMA = 2  # a width of 2, where two segments are 4 apart


def fit(classifier, targets=TARGETS):
    return classifier.fit(X[:300], targets, FOLD, np.random.default_rng(0))


def reference(rows, cost=10):
    return OneVsRestClassifier(SVC(C=cost, gamma=GAMMA)).fit(X[rows], LABELS[rows])


@pytest.mark.parametrize(("steps", "tolerance"), [(50, 0.15), (1000, 0.04)])
def test_the_svm_agrees_with_scikit_learn(steps, tolerance):
    machine, held_out = fit(FuzzySvm(widths=(2,), costs=(10,), steps=steps))
    expected = reference(np.arange(300)).decision_function(X[300:])
    np.testing.assert_allclose(machine(X[300:]), expected, atol=tolerance)
    expected = reference(np.flatnonzero(FOLD != 1)).decision_function(X[:300][FOLD == 1])
    assert abs(held_out[FOLD == 1] - expected).mean() < tolerance / 2


def test_a_segments_scores_do_not_depend_on_how_many_come_with_it():
    machine, _ = fit(KernelRidge(widths=(2,), penalties=(0.3,)))
    for count in 0, 1, 32, 33, 256, 257:
        np.testing.assert_allclose(machine(X[:count]), machine(X)[:count], atol=1e-5)


def test_landmarks_approximate_the_exact_svm():
    machine, _ = fit(FuzzySvm(widths=(2,), costs=(10,), landmarks=160))
    assert len(machine.landmarks) == 160
    assert (machine(X[300:]).argmax(1) == reference(np.arange(300)).predict(X[300:])).mean() > 0.85


def test_cross_validation_passes_over_bad_settings():
    machine, _ = fit(FuzzySvm(widths=(0.05, 2, 500), costs=(1e-4, 3)))
    assert (machine.width, machine.strength) == (2, 3)


def test_kernel_ridge_agrees_with_scikit_learn():
    machine, _ = fit(KernelRidge(widths=(2,), penalties=(0.3,)))
    kernel = rbf_kernel(X, X[:300], GAMMA)
    kernel, prior = KernelCenterer().fit(kernel[:300]).transform(kernel), TARGETS.mean(0)
    ridge = ReferenceRidge(0.3, kernel="precomputed").fit(kernel[:300], TARGETS - prior)
    np.testing.assert_allclose(machine(X[300:]), ridge.predict(kernel[300:]) + prior, atol=0.01)


def test_a_class_without_examples_is_never_chosen():
    classifier = FuzzySvm(widths=(2,), costs=(10,))
    machine, _ = fit(classifier, np.pad(TARGETS, [(0, 0), (0, 1)]))
    assert classifier.memberships(machine(3 * X))[:, 4].max() < 0.01


def test_memberships_follow_equations_1_and_2():
    scores = np.array([[2, 0, -1.5], [-2, -4, -4], [1, 3, -1]])
    expected = [[2 / 3, 1 / 3, 0], [1 / 2, 1 / 4, 1 / 4], [1 / 2, 1 / 2, 0]]
    np.testing.assert_allclose(FuzzySvm().memberships(scores), expected)
    np.testing.assert_allclose(sklearn_regions.memberships(scores), expected)


def test_scaling_ignores_units_and_constant_columns():
    other = np.hstack(
        [RAW * np.logspace(-6, 6, 12) + 5 * np.logspace(-6, 6, 12), np.full((600, 1), 0.1)]
    )
    np.testing.assert_allclose(Scaling.fit([other], [False])(other)[:, :12], X, atol=1e-4)
    assert ((X[:300] - X[300:]) ** 2).sum(1).mean() == pytest.approx(1, abs=0.1)


def test_wide_features_keep_their_distances():
    wide = (RAW @ np.random.default_rng(0).normal(size=(12, 900))).astype(np.float32)
    narrow, whole = Scaling.fit([wide], [True])(wide), wide - wide.mean(0)
    assert (narrow.shape, narrow.dtype) == ((600, 320), np.float32)
    expected = whole @ whole.T / (2 * whole.var(0).sum())
    np.testing.assert_allclose(narrow @ narrow.T, expected, atol=1e-3)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda logits: softmax(12 * logits, 1),
        lambda logits: softmax(3 * logits, 1).round(2) * 100,
        lambda logits: softmax(logits + np.array([2, 0, 0, -1]), 1),
        lambda logits: 40 * logits,
    ],
    ids=["near one-hot", "percentages with zeros", "biased", "logits"],
)
def test_calibration_recovers_the_true_probabilities(spoil):
    random = np.random.default_rng(0)
    logits = random.normal(0, 1.5, (3000, 4))
    labels, scores = (logits + random.gumbel(size=logits.shape)).argmax(1), spoil(logits)
    arguments = scores.astype(np.float32), np.eye(4, dtype=np.float32)[labels], np.arange(3000) % 3
    _, held_out = Calibration.cross_fit(*arguments, signed=bool(scores.min() < 0))
    assert log_loss(labels, held_out) < log_loss(labels, softmax(logits, 1)) + 0.05
    assert (held_out.argmax(1) == labels).mean() > (logits.argmax(1) == labels).mean() - 0.015


def test_calibration_of_hard_labels_learns_how_often_they_are_right():
    said = np.arange(900) % 3
    labels = np.where(np.arange(900) % 5 == 0, (said + 1) % 3, said)
    calibration = Calibration.fit(*np.eye(3, dtype=np.float32)[[said, labels]], signed=False)
    np.testing.assert_allclose(
        calibration(np.float32([[1, 0, 0], [0, 0, 0]])), [[0.8, 0.1, 0.1], [1 / 3] * 3], atol=0.01
    )


def test_confidence_is_the_share_that_was_right():
    random = np.random.default_rng(0)
    claimed = random.random(20_000)
    curve = ConfidenceCurve.fit(claimed, random.random(20_000) < claimed**2)
    np.testing.assert_allclose(curve([0.3, 0.6, 0.9]), [0.09, 0.36, 0.81], atol=0.03)
