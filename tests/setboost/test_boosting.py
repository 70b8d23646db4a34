import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.optimize
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

from jaxctx import AbstractLearner, AbstractLoss, Boosting, Exponential, Logistic, Refinement, Trees
from jaxctx.lbfgsb import minimise
from jaxctx.setboost.boosting import boost, draw_sample
from jaxctx.setboost.ensemble import round_margin
from jaxctx.setboost.items import Examples, Items
from jaxctx.setboost.trees import Gates


class Stump(AbstractLearner, tag="stump"):
    """The test on one binary feature with the least weighted error."""

    def grow(self, lesson, key):
        return jnp.abs((2 * lesson.features - 1) @ lesson.pull).argmax()

    def route(self, parameters, features):
        return 2 * features[parameters][None] - 1


class Hinge(AbstractLoss, tag="hinge"):
    def __call__(self, margin):
        return jax.nn.relu(1 - margin)


def random_sets(seed, sets=200):
    random = np.random.default_rng(seed)
    features, weights = random.normal(size=(3, 5, sets)), random.random((5, sets))
    target = (weights * np.sign(features[0] - 0.4)).sum(0) + random.normal(size=sets) > 0
    arrays = target[None], random.uniform(0.5, 1.5, sets), random.normal(0, 0.3, (1, sets))
    return Examples(
        (Items(jnp.float32(features), jnp.float32(weights)),), *map(jnp.float32, arrays)
    )


def gates(width):
    return Gates(jnp.array([[0, 1, 2]]), jnp.zeros((1, 3)), jnp.full((1, 3), 1 / max(width, 1e-30)))


def test_on_singleton_sets_it_is_adaboost():
    random = np.random.default_rng(0)
    x = random.integers(2, size=(400, 8))
    y = (2 * x - 1) @ np.linspace(1, 2, 8) + random.normal(0, 2, 400) > 0
    items = Items(jnp.float32(x.T[:, None]), jnp.ones((1, 400)))
    examples = Examples((items,), jnp.float32(y[None]), jnp.ones(400), jnp.zeros((1, 400)))
    exact = Refinement(penalty=0.0, normalise=True, steps=20)
    boosting = Boosting(loss=Exponential(), rate=1.0, refinement=exact)
    keys = jax.random.split(jax.random.key(0), 6)
    ensemble, _ = jax.jit(boost, static_argnums=(0, 1))(boosting, (Stump(),), examples, [()], keys)

    oracle = AdaBoostClassifier(DecisionTreeClassifier(max_depth=1), n_estimators=6).fit(x, y)
    stumps = zip(oracle.estimators_, oracle.estimator_weights_, strict=True)
    margin = sum(weight / 2 * (2 * stump.predict(x) - 1) for stump, weight in stumps)
    np.testing.assert_allclose(ensemble([items])[0], margin, atol=5e-3)


@pytest.mark.parametrize(
    ("loss", "formula", "bound"),
    [(Exponential(), lambda z: np.exp(-z), 8.0), (Logistic(), lambda z: np.log1p(np.exp(-z)), 0.3)],
)
def test_leaf_weights_agree_with_scipy(loss, formula, bound):
    examples, trees = random_sets(1), Trees(depth=3, softness=0.0)
    refinement = Refinement(penalty=0.01, normalise=True, bound=bound, steps=30)
    ((_, leaves),) = jax.jit(lambda: refinement([trees], loss, [gates(0.0)], examples))()

    (items,) = jax.device_get(examples.items)
    leaf = np.tensordot([1, 2, 4], items.features > 0, 1)
    masses = np.array([(items.weights * (leaf == m)).sum(0) for m in range(8)], float)
    y, start, weight = (
        np.float64(x) for x in (2 * examples.target[0] - 1, examples.margin[0], examples.weight)
    )
    weight /= weight @ formula(y * start)
    expected = scipy.optimize.minimize(
        lambda alpha: 0.01 * alpha @ alpha + weight @ formula(y * (start + alpha @ masses)),
        np.zeros(8),
        method="L-BFGS-B",
        bounds=[(-bound, bound)] * 8,
        tol=1e-12,
    ).x
    assert np.isclose(abs(expected).max(), bound) == (bound < 1)
    np.testing.assert_allclose(leaves[0], expected, atol=3e-3)


def test_refining_moves_a_gate_toward_the_true_threshold_and_lowers_the_loss():
    examples, trees, loss = random_sets(2, 2000), Trees(depth=3), Logistic()

    def refined(steps):
        refinement = Refinement(penalty=0.1, gate_penalty=0.1, steps=steps)
        one = jax.jit(lambda: refinement([trees], loss, [gates(1.5)], examples))()
        margin = examples.margin + round_margin([trees], one, examples.items)
        return one[0][0], (examples.weight * loss.expected(margin, examples.target)).sum()

    (_, before), (moved, after) = refined(0), refined(15)
    assert after < 0.97 * before
    assert moved.threshold[0, 0] == pytest.approx(0.4, abs=0.1)
    assert abs(moved.threshold).max() <= 0.75


def test_a_loss_with_no_curvature_is_boosted_too():
    examples, trees, loss = random_sets(3), Trees(depth=2, softness=0.0), Hinge()
    boosting = Boosting(loss=loss, refinement=Refinement(steps=0))
    keys, surveys = jax.random.split(jax.random.key(0), 20), [trees.survey(examples.items[0])]
    _, margins = jax.jit(boost, static_argnums=(0, 1))(boosting, (trees,), examples, surveys, keys)
    before, after = (
        loss.expected(m, examples.target).sum() for m in (examples.margin, margins[-1])
    )
    assert after < 0.7 * before


def test_a_sample_is_balanced_and_stands_for_all_sets():
    examples = random_sets(4, 4000)
    assert examples.target.mean() < 0.35
    sample = draw_sample(Boosting(sample=1000), examples, jax.random.key(0))
    assert sample.target.mean() == pytest.approx(0.5, abs=0.04)
    for side in lambda e: e.target, lambda e: 1 - e.target:
        totals = [float((e.weight * side(e)).sum()) for e in (sample, examples)]
        assert totals[0] == pytest.approx(totals[1], rel=0.08)


def test_probabilities_invert_each_loss():
    margin = jnp.linspace(-4, 4, 9)
    np.testing.assert_allclose(Logistic().probability(margin), jax.nn.sigmoid(margin), rtol=1e-5)
    np.testing.assert_allclose(
        Exponential().probability(margin), jax.nn.sigmoid(2 * margin), rtol=1e-5
    )


def test_minimise_steps_back_from_nan_and_keeps_to_the_bounds():
    def objective(x):
        return 50 * x[0] - jnp.log(x[0]) + (x[1] - 5) ** 2

    bounds = jnp.array([-10.0, -1.0]), jnp.array([10.0, 1.0])
    found = jax.jit(lambda: minimise(objective, jnp.array([0.5, 0.0]), *bounds, steps=100))()
    np.testing.assert_allclose(found, [0.02, 1.0], atol=1e-3)
