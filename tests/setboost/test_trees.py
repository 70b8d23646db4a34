import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxctx.setboost.items import Items
from jaxctx.setboost.learners import Lesson
from jaxctx.setboost.sampling import draw
from jaxctx.setboost.trees import Gates, Trees


def random_trees(random, width, count=2, depth=3):
    shape = count, depth
    feature, threshold = random.integers(5, size=shape), random.normal(0, 0.5, shape)
    gates = Gates(
        jnp.asarray(feature), jnp.float32(threshold), jnp.full(shape, 1 / max(width, 1e-30))
    )
    return gates, jnp.float32(random.normal(size=count * 2**depth))


def walked(gates, leaves, features):
    """Each item walked down each tree, one test at a time."""
    votes = np.zeros(features.shape[1])
    for tree, own in enumerate(np.reshape(leaves, (len(gates.feature), -1))):
        for item, values in enumerate(features.T):
            tests = values[np.asarray(gates.feature[tree])] > np.asarray(gates.threshold[tree])
            votes[item] += own[sum(2**level for level in np.flatnonzero(tests))]
    return votes


@pytest.mark.parametrize(("softness", "width"), [(0.0, 0.0), (0.25, 0.0), (0.25, 1e-7)])
def test_hard_trees_are_the_limit_of_no_width(softness, width):
    random = np.random.default_rng(0)
    gates, leaves = random_trees(random, width)
    features = np.float32(random.normal(size=(5, 60)))
    votes = Trees(depth=3, count=2, softness=softness).vote(gates, leaves, jnp.asarray(features))
    np.testing.assert_allclose(votes, walked(gates, leaves, features), atol=1e-5)


@pytest.mark.parametrize(("softness", "width"), [(0.0, 0.0), (0.25, 1.5)])
def test_routes_masses_and_votes_agree(softness, width):
    random = np.random.default_rng(1)
    trees, (gates, leaves) = Trees(depth=3, count=2, softness=softness), random_trees(random, width)
    items = Items(jnp.float32(random.normal(size=(5, 4, 9))), jnp.float32(random.random((4, 9))))
    shares = np.asarray(trees.route(gates, items.features))
    np.testing.assert_allclose(shares.reshape(2, 8, 4, 9).sum(1), 1, atol=1e-6)
    votes = np.tensordot(leaves, shares, 1)
    np.testing.assert_allclose(trees.vote(gates, leaves, items.features), votes, atol=1e-5)
    masses = (shares * np.asarray(items.weights)).sum(1)
    np.testing.assert_allclose(trees.masses(gates, items), masses, atol=1e-5)


def test_soft_gradients_agree_with_finite_differences():
    random = np.random.default_rng(2)
    trees, (gates, leaves) = Trees(depth=3, count=2), random_trees(random, 2.0)
    features = jnp.float32(random.normal(size=(5, 30)))

    @jax.jit
    def objective(flat):
        nudged = trees.nudge(gates, flat[16:28])
        return jnp.sin(trees.vote(nudged, flat[:16], features + flat[28:, None])).sum()

    point = np.float32([*leaves, *random.uniform(-0.5, 0.5, 12), *np.zeros(5)])
    steps = 3e-3 * np.eye(len(point), dtype=np.float32)
    numeric = [(objective(point + step) - objective(point - step)) / 6e-3 for step in steps]
    assert np.abs(numeric[16:28]).max() > 0.5
    np.testing.assert_allclose(jax.grad(objective)(point), numeric, atol=1e-2)


def test_the_gradient_of_the_masses_is_that_of_the_routes():
    random = np.random.default_rng(4)
    trees, (gates, _) = Trees(depth=3, count=2), random_trees(random, 2.0)
    items = Items(jnp.float32(random.normal(size=(5, 4, 9))), jnp.float32(random.random((4, 9))))

    def routed(gates, items):
        return (trees.route(gates, items.features) * items.weights).sum(1)

    def slopes(masses):
        def objective(by, items):
            return jnp.sin(3 * masses(trees.nudge(gates, by), items)).sum()

        return jax.tree.leaves(jax.jit(jax.grad(objective, (0, 1)))(jnp.zeros(12), items))

    for ours, expected in zip(slopes(trees.masses), slopes(routed), strict=True):
        assert abs(expected).max() > 0.5
        np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_each_level_takes_the_best_split_that_brute_force_finds():
    random = np.random.default_rng(3)
    features = np.float32(random.integers(5, size=(4, 300)))
    pull, curvature = np.float32(random.normal(size=300)), np.float32(random.uniform(1, 2, 300))
    trees = Trees(depth=3, softness=0.0, smoothing=0.0)
    survey = trees.survey(Items(jnp.asarray(features[:, None]), jnp.ones((1, 300))))
    gates = trees.grow(
        Lesson(*map(jnp.asarray, (features, pull, curvature)), survey), jax.random.key(0)
    )

    def worth(node):
        return (np.bincount(node, pull) ** 2 / np.bincount(node, curvature).clip(1e-9)).sum()

    node = np.zeros(300, int)
    for feature, threshold in zip(gates.feature[0], gates.threshold[0], strict=True):
        best = max(worth(2 * node + (row > cut)) for row in features for cut in range(4))
        node = 2 * node + (features[feature] > float(threshold))
        assert worth(node) == pytest.approx(best, rel=1e-4)


def test_a_draw_gives_each_set_its_expected_count_to_within_one():
    weight = np.random.default_rng(4).random(50) * (np.arange(50) % 3 > 0)
    counts = np.bincount(draw(jnp.float32(weight), 400, 0.3), minlength=50)
    assert np.abs(counts - 400 * weight / weight.sum()).max() < 1
    assert not counts[weight == 0].any()
