import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score

import jaxctx
from jaxctx import Boosting, InputError, Refinement, Sets, SetsSpec, Trees
from jaxctx.estimator import SetBoostClassifier

QUICK = SetsSpec(
    Trees(depth=2), False, Boosting(rounds=30, rate=0.5, refinement=Refinement(0.5, steps=0))
)


def baskets(seed, count=360):
    """Class 1 hides one telling item among the first kind. Class 2 tilts the second kind."""
    random = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    wide = [random.normal(size=(random.integers(1, 13), 4)) for _ in labels]
    narrow = [random.normal(2.5 * (y == 2), 1, (random.integers(2, 5), 1)) for y in labels]
    for items in (wide[i] for i in np.flatnonzero(labels == 1)):
        items[0, :2] = 3 + random.random(2)
    return wide, narrow, np.array(["plain", "needle", "tilted"])[labels]


@pytest.fixture(scope="module")
def model():
    wide, narrow, labels = baskets(0)
    kinds = Sets.from_arrays(wide), Sets.from_arrays(narrow)
    return jaxctx.fit(jaxctx.load_spec("sets"), kinds, labels)


def test_one_model_takes_many_classes_and_kinds_of_item(model):
    wide, narrow, labels = baskets(1)
    predictions = jaxctx.predict(model, [Sets.from_arrays(wide), Sets.from_arrays(narrow)])
    scores = jaxctx.evaluate(predictions, labels)
    assert scores.accuracy > 0.95
    assert scores.log_loss < 0.2
    np.testing.assert_allclose(predictions.probabilities.sum(1), 1)


def test_order_and_padding_change_nothing(model):
    wide, narrow, _ = baskets(2, 9)
    random = np.random.default_rng(0)
    margins = jaxctx.predict(model, [Sets.from_arrays(wide), Sets.from_arrays(narrow)]).margins
    shuffled = [Sets.from_arrays(map(random.permutation, kind)) for kind in (wide, narrow)]
    np.testing.assert_array_equal(jaxctx.predict(model, shuffled).margins, margins)

    def padded(items):
        features = np.pad(np.float32(items), [(0, 20 - len(items)), (0, 0)], constant_values=np.nan)
        return features, np.float32(np.arange(20) < len(items))

    batch = [tuple(map(np.stack, zip(*map(padded, kind), strict=True))) for kind in (wide, narrow)]
    np.testing.assert_allclose(
        jax.jit(jax.vmap(lambda *kinds: model(*kinds)))(*batch), margins, atol=1e-4
    )


def test_an_explanation_adds_up_and_points_at_the_telling_item(model):
    wide, narrow, labels = baskets(2, 9)
    kinds = [Sets.from_arrays(wide), Sets.from_arrays(narrow)]
    parts = jaxctx.explain(model, kinds)
    by_set = [
        np.split(votes, sets.ends[:-1]) for votes, sets in zip(parts.votes, kinds, strict=True)
    ]
    items = np.sum([[own.sum(0) for own in kind] for kind in by_set], 0)
    margins = jaxctx.predict(model, kinds).margins
    np.testing.assert_allclose(parts.base + parts.summary + items, margins, atol=1e-4)
    needle = model.classes.index("needle")
    assert all(by_set[0][i][:, needle].argmax() == 0 for i in np.flatnonzero(labels == "needle"))


def test_a_saved_model_predicts_the_same(model, tmp_path):
    kinds = [Sets.from_arrays(kind) for kind in baskets(2, 9)[:2]]
    jaxctx.save(model, tmp_path / "model.jaxctx")
    again = jaxctx.predict(jaxctx.load(tmp_path / "model.jaxctx"), kinds)
    np.testing.assert_array_equal(again.margins, jaxctx.predict(model, kinds).margins)
    assert set(again.labels) == {"plain", "needle", "tilted"}


def test_item_weights_count():
    random = np.random.default_rng(0)
    labels = random.random(240) < 0.5
    sets = [np.array([[1.0, x], [-1.0, x]]) for x in random.normal(size=240)]
    weights = [[0.9, 0.1] if label else [0.1, 0.9] for label in labels]
    data = Sets.from_arrays(sets, weights)
    assert (
        jaxctx.evaluate(jaxctx.predict(jaxctx.fit(QUICK, data, labels), data), labels).accuracy == 1
    )


def test_the_estimator_works_in_scikit_learn():
    wide, _, labels = baskets(3)
    labels = np.where(labels == "needle", "yes", "no")
    assert (
        cross_val_score(SetBoostClassifier(QUICK), wide, labels, cv=3, scoring="roc_auc").min()
        > 0.95
    )
    search = GridSearchCV(SetBoostClassifier(QUICK), {"rate": np.array([0.001, 0.5])}, cv=3)
    assert search.fit(wide, labels).best_params_ == {"rate": 0.5}


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Sets.from_arrays([np.ones((2, 3)), np.ones((2, 4))]), "one length"),
        (lambda: Sets.from_arrays([np.ones((2, 3)), [[1, np.nan, 1]]]), "Set 1 holds NaN"),
        (lambda: Sets.from_arrays([np.ones((2, 3))], [[1]]), "one number an item"),
        (lambda: jaxctx.fit(QUICK, Sets.from_arrays(np.eye(3)), [1, 1, 1]), "1 classes"),
        (lambda: jaxctx.fit(QUICK, Sets.from_arrays(np.eye(3)), [1, 0]), "3 sets"),
        (lambda: jaxctx.fit(QUICK, [np.eye(3)], [1]), "Sets.from_arrays"),
    ],
)
def test_bad_sets_are_refused_with_the_cause(make, cause):
    with pytest.raises(InputError, match=cause):
        make()


def test_empty_sets_are_classified_and_other_widths_are_refused(model):
    empty = Sets.from_arrays([[], []])
    assert np.isfinite(jaxctx.predict(model, [empty, empty]).probabilities).all()
    with pytest.raises(InputError, match=r"\[4, 1\] features"):
        jaxctx.predict(model, [Sets.from_arrays([jnp.ones((2, 5))])] * 2)
