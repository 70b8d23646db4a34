"""Energy, ICM, marginals and samples against brute force."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import softmax

from jaxctx import InputError
from jaxctx.energy.batches import batch_graphs
from jaxctx.energy.counted_terms import Cooccurrence, MeanRelation, Prior, RelationCounts
from jaxctx.energy.gibbs import sample
from jaxctx.energy.graph import Example, Graph
from jaxctx.energy.icm import Icm, icm, icm_all
from jaxctx.energy.learned_terms import Agreement, Belief, Evidence, Linear, Pairs, Votes
from jaxctx.energy.mean_field import marginals
from jaxctx.energy.model import EnergyModel, energy, shares
from jaxctx.energy.terms import AbstractPairTerm

NODES, CLASSES = 5, 3
TERMS = (
    Belief(),
    Prior(),
    Evidence(nodes="hint"),
    Linear(nodes="hint"),
    Votes(edges="near"),
    Cooccurrence(),
    MeanRelation(edges="near"),
    RelationCounts(edges="near"),
    Pairs(edges="near"),
    Agreement(edges="near"),
)
FEW = TERMS[0], TERMS[4], TERMS[5], TERMS[8]  # quicker to compile
EVERY = np.array(list(itertools.product(range(CLASSES), repeat=NODES)))


def random_graph(seed, nodes=NODES, classes=CLASSES):
    random = np.random.default_rng(seed)
    beliefs, hint = random.dirichlet(np.ones(classes), (2, nodes))
    return Graph(beliefs, {"hint": hint}, {"near": random.random((nodes, nodes, 2))})


def random_model(seed, coupling=0.3, terms=TERMS, classes=CLASSES):
    random = np.random.default_rng(seed)
    example = Example.labelled(random_graph(0, classes=classes), np.zeros(NODES))
    tables = EnergyModel.counted(terms, [example]).tables
    tables = jax.tree.map(lambda t: random.normal(size=t.shape).astype(np.float32), tables)
    weights = [coupling if isinstance(t, AbstractPairTerm) else 0.7 for t in terms]
    return EnergyModel(terms, np.float32(weights), tables)


def by_hand(model, graph):
    """The dense unary and pair energies of `TERMS`, written out from their definitions."""
    _, prior, _, linear, votes, together, mean, counts, pairs, agreement = model.tables
    p, hint, others = graph.beliefs, graph.nodes["hint"], 1 - np.eye(NODES)
    near = graph.edges["near"]
    unary = [
        -np.log(p + 1e-6),
        -np.tile(prior, (NODES, 1)),
        -hint,
        -hint @ linear,
        -np.einsum("ij,ijr,rab,jb->ia", others, near, votes.rows, p),
    ]
    pair = [
        -np.einsum("ab,ia,ij->ijab", together, p, others),
        np.linalg.norm(mean - near[:, :, None, None], axis=-1) - 1,
        -np.einsum("ijr,abr->ijab", near, counts),
        -np.einsum("ijr,rab->ijab", near, pairs.rows),
        -np.einsum("ijr,r,ab->ijab", near, agreement, np.eye(CLASSES)),
    ]
    weights = model.weights
    return np.tensordot(weights[:5], unary, 1), np.tensordot(weights[5:], pair, 1) * others[
        ..., None, None
    ]


def all_energies(model, graph):
    unary, pair = by_hand(model, graph)
    i, j = np.indices((NODES, NODES))
    return unary[np.arange(NODES), EVERY].sum(1) + pair[i, j, EVERY[:, i], EVERY[:, j]].sum((1, 2))


def place(labels):
    return np.ravel_multi_index(np.asarray(labels).T, (CLASSES,) * NODES)


def exact_marginals(chances):
    return np.einsum("k,kia->ia", chances, np.eye(CLASSES)[EVERY])


def test_energy_counts_both_directions_of_every_pair():
    model, graph = random_model(1), random_graph(1)
    found = jax.vmap(energy, (None, None, 0))(model, graph, EVERY)
    np.testing.assert_allclose(found, all_energies(model, graph), atol=1e-4)


@pytest.mark.parametrize("solver", [Icm(), Icm(mean_field=10), Icm(restarts=3)])
def test_icm_descends_to_a_local_minimum_of_that_energy(solver):
    for seed in range(25):
        model, graph = random_model(seed), random_graph(seed)
        energies, solution = all_energies(model, graph), icm(model, graph, solver)
        start = marginals(model, graph, 10) if solver.mean_field else graph.beliefs
        found = energies[place(solution.labels)]
        assert solution.energy == pytest.approx(found, abs=1e-4)
        assert found <= energies[place(start.argmax(1))]
        assert found == energies[(np.asarray(solution.labels) != EVERY).sum(1) <= 1].min()
        assert solution.converged


def test_restarts_find_the_exact_minimum_more_often():
    cases = [(random_model(seed, coupling=1), random_graph(seed)) for seed in range(30)]
    plain, restarted = (
        sum(place(icm(*case, solver).labels) == all_energies(*case).argmin() for case in cases)
        for solver in (Icm(), Icm(restarts=30))
    )
    assert plain < restarted == 30


def test_icm_keeps_to_the_candidates():
    for seed in range(10):
        model, graph = random_model(seed, coupling=2), random_graph(seed)
        assert (icm(model, graph, Icm(candidates=2)).labels != graph.beliefs.argmin(1)).all()
        assert (icm(model, graph, Icm(candidates=1)).labels == graph.beliefs.argmax(1)).all()


def test_icm_reports_when_it_runs_out_of_sweeps():
    model = random_model(0, coupling=2, terms=FEW)
    graphs = [random_graph(seed, nodes=14) for seed in range(30)]
    whole, cut = icm_all(model, graphs), icm_all(model, graphs, Icm(sweeps=1))
    assert any(solution.sweeps > 1 for solution in whole)
    for full, short in zip(whole, cut, strict=True):
        assert (short.sweeps, short.converged) == (1, full.sweeps == 1)
        assert full.energy <= short.energy


def test_padding_batching_and_node_order_change_nothing():
    model, solver = random_model(2, terms=FEW), Icm(mean_field=5)
    graphs = [random_graph(seed, nodes) for seed, nodes in enumerate([5, 20, 1, 0, 5, 17])]
    together = icm_all(model, graphs, solver)
    assert [len(solution.labels) for solution in together] == [5, 20, 1, 0, 5, 17]
    for k in (0, 1):
        graph = graphs[k]
        back = Graph(
            graph.beliefs[::-1],
            {"hint": graph.nodes["hint"][::-1]},
            {"near": graph.edges["near"][::-1, ::-1]},
        )
        alone = icm(model, back, solver)
        np.testing.assert_array_equal(alone.labels[::-1], together[k].labels)
        np.testing.assert_allclose(alone.confidence[::-1], together[k].confidence, atol=1e-4)
        assert alone.energy == pytest.approx(together[k].energy, rel=1e-4)


def test_one_large_graph_costs_the_small_ones_nothing():
    graphs = [random_graph(0, 500), *(random_graph(seed, 3 + seed % 10) for seed in range(128))]
    shapes = [batch.graphs.known.shape for batch in batch_graphs(graphs)]
    assert shapes == [(64, 16), (64, 16), (1, 512)]


def test_compilations_do_not_grow_with_the_number_of_graphs(compilations):
    model = random_model(0, terms=FEW)
    graphs = [random_graph(seed, 1 + seed % 16) for seed in range(150)]
    for few in graphs[:1], graphs[:5]:  # a handful have a shape of their own
        icm_all(model, few)
    with compilations() as seen:
        for count in 3, 70, 150:
            icm_all(model, graphs[:count])
    assert seen == []


def test_mean_field_reaches_its_fixed_point_near_the_exact_marginals():
    model, graph = random_model(3, coupling=0.05), random_graph(3)
    found, (unary, pair) = np.asarray(marginals(model, graph)), by_hand(model, graph)
    field = unary + np.einsum("ijab,jb->ia", pair, found) + np.einsum("jiba,jb->ia", pair, found)
    np.testing.assert_allclose(found, softmax(-field, 1), atol=1e-5)
    exact = exact_marginals(softmax(-all_energies(model, graph)))
    np.testing.assert_allclose(found, exact, atol=0.02)
    assert abs(softmax(-unary, 1) - exact).max() > 0.05


def test_tables_of_low_rank_agree_with_their_dense_form():
    term, graph = Pairs(edges="near"), random_graph(0, classes=40)
    [table] = random_model(0, terms=(term,), classes=40).tables
    assert table.rows.shape == (2, 40, 32)
    near = graph.edges["near"] * (1 - np.eye(NODES))[..., None]
    pair = -np.einsum("ijr,rab->ijab", near, table.dense())
    expected = np.einsum("ijab,jb->ia", pair + pair.transpose(1, 0, 3, 2), graph.beliefs)
    for method in (Pairs.expected, AbstractPairTerm.expected):
        found = jax.jit(method, static_argnums=0)(term, table, graph, graph.beliefs)
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_samples_follow_the_exact_distribution():
    model, graph = random_model(4), random_graph(4)
    drawn = sample(model, graph, jax.random.key(0), count=20_000)
    counted = np.bincount(place(drawn), minlength=len(EVERY)) / len(drawn)
    assert abs(counted - softmax(-all_energies(model, graph))).sum() / 2 < 0.03


def test_known_labels_condition_every_kind_of_inference():
    model, free = random_model(5, coupling=0.05), random_graph(5)
    unlikely = int(free.beliefs[1].argmin())
    graph = free.given({1: unlikely})
    energies = np.where(EVERY[:, 1] == unlikely, all_energies(model, free), np.inf)
    exact = exact_marginals(softmax(-energies))
    np.testing.assert_allclose(marginals(model, graph), exact, atol=0.02)
    drawn = sample(model, graph, jax.random.key(0), count=20_000)
    np.testing.assert_allclose(np.eye(CLASSES)[drawn].mean(0), exact, atol=0.02)
    assert place(icm(model, graph, Icm(restarts=3)).labels) == energies.argmin()
    assert icm(model, graph, Icm(candidates=2)).labels[1] == unlikely
    assert (free.known == -1).all()


def test_shares_add_up_to_the_energy_and_to_each_change():
    model, graph = random_model(6), random_graph(6)
    labels, other, energies = EVERY[100], (EVERY[100] + 1) % CLASSES, all_energies(model, graph)
    parts = shares(model, graph, labels)
    assert parts[:, :5].sum() + parts[:, 5:].sum() / 2 == pytest.approx(energies[100], abs=1e-4)
    changed = energies[place(np.where(np.eye(NODES), other, labels))] - energies[100]
    np.testing.assert_allclose(
        (shares(model, graph, labels, other) - parts).sum(1), changed, atol=1e-4
    )


def test_the_energy_can_be_differentiated_inside_a_users_jit():
    model, graph = random_model(7), random_graph(7)
    slope = jax.jit(jax.grad(lambda w: energy(model.weighted(w), graph, jnp.zeros(NODES, int))))
    assert slope(model.weights) @ model.weights == pytest.approx(
        all_energies(model, graph)[0], abs=1e-4
    )


def test_mistakes_are_named():
    with pytest.raises(InputError, match=r"'near' has shape \(4, 4\), but the graph has 5"):
        Graph(np.ones((5, 3)), edges={"near": np.ones((4, 4))})
    with pytest.raises(InputError, match="Node 0 cannot take label 3"):
        random_graph(0).given({0: 3})
    with pytest.raises(InputError, match=r"edges 'far'\. There are: 'near'"):
        random_model(0, terms=(Pairs(edges="far"),))
