import numpy as np
import pytest
from scipy.special import softmax

from jaxctx.energy.counted_terms import Cooccurrence, MeanRelation, Prior, RelationCounts
from jaxctx.energy.graph import Example, Graph
from jaxctx.energy.icm import Icm, icm_all
from jaxctx.energy.learned_terms import Agreement, Belief, Pairs
from jaxctx.energy.learning import Gradient, Trial, learn
from jaxctx.energy.terms import AbstractPairTerm


class Counting(AbstractPairTerm, tag="counting"):
    """A user's term, with a table of its own: what is added from one node to the next."""

    def table(self, examples):
        return np.zeros(3)

    def energy(self, table, graph, i, j, a, b):
        return -table[(b - a) % 3] * graph.edge("next")[i, j, 0]


def chains(count, seed, step=1):
    """Labels that count up along a chain, and noisy beliefs in them."""
    random, examples = np.random.default_rng(seed), []
    for size in random.integers(6, 12, count):
        labels = (random.integers(3) + step * np.arange(size)) % 3
        beliefs = softmax(np.eye(3)[labels] + random.normal(size=(size, 3)), 1)
        examples.append(Example.labelled(Graph(beliefs, edges={"next": np.eye(size, k=1)}), labels))
    return examples


def accuracy(model, examples, **solver):
    solutions = icm_all(model, [example.graph for example in examples], Icm(**solver))
    right = [s.labels == e.targets.argmax(1) for s, e in zip(solutions, examples, strict=True)]
    return np.concatenate(right).mean()


@pytest.mark.parametrize("term", [Pairs(edges="next"), Counting()])
def test_gradients_learn_our_tables_and_a_users(term):
    model, unseen = learn([Belief(), term], chains(60, 0)), chains(60, 1)
    assert accuracy(model, unseen, candidates=1) < 0.7
    assert accuracy(model, unseen, mean_field=5) > 0.85


def test_gradients_leave_pinned_weights_and_counted_tables_alone():
    terms, examples = (
        [Belief(weight=0.5, pinned=True), Prior(), Agreement(edges="next")],
        chains(20, 0, step=0),
    )
    model = learn(terms, examples, Gradient(steps=30))
    assert model.weights[0] == 0.5
    np.testing.assert_allclose(model.tables[1], Prior().table(examples))
    assert model.tables[2] > 0.1


def test_trials_mend_a_harmful_weight_unless_it_is_pinned():
    examples, weights = chains(60, 0), {}
    for pinned in (True, False):
        terms = [Belief(pinned=True), RelationCounts(edges="next", weight=0.01, pinned=pinned)]
        model = learn(terms, examples, Trial())
        weights[pinned] = model.weights[1], accuracy(model, examples)
    assert weights[True][0] == pytest.approx(0.01)
    assert weights[False][0] > 0.05
    assert weights[False][1] > weights[True][1] + 0.1


def test_a_held_out_model_has_not_seen_its_fold():
    folds = [chains(10, 0, step=1), chains(10, 1, step=2)]
    terms = [Belief(pinned=True), RelationCounts(edges="next", pinned=True)]
    first, second = Trial().learn(terms, folds, Icm(), lambda *_: None).held_out
    assert first.tables[1][0, :, 0].argmax() == 2
    assert second.tables[1][0, :, 0].argmax() == 1


def test_counted_tables_by_hand():
    def example(labels):
        gap = np.subtract.outer(np.arange(len(labels)), np.arange(len(labels)))
        return Example.labelled(Graph(np.ones((len(labels), 3)), edges={"gap": gap}), labels)

    examples = [example([0, 1, 0]), example([1, -1, 0]), example([2])]
    np.testing.assert_allclose(Prior().table(examples), [3 / 6, 2 / 6, 1 / 6])
    together = np.array([[1, 2, 0], [2, 0, 0], [0, 0, 0]]) / 3
    np.testing.assert_allclose(Cooccurrence().table(examples), together)
    mean = np.array([[0, 2, 0], [-2, 0, 0], [0, 0, 0]]) / 3  # from 0 to 1: -1, +1 and +2
    np.testing.assert_allclose(MeanRelation(edges="gap").table(examples)[..., 0], mean)
