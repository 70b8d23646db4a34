"""Learning an energy's weights and tables from labelled graphs.

Examples come in folds. Beside the final model, a learner gives one for each fold that has not
seen it, so that the gain from context can be measured honestly.
"""

import abc
import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from jaxctx.compiling import bounded_jit
from jaxctx.energy.batches import Batch, batch_examples
from jaxctx.energy.graph import Example, Graph
from jaxctx.energy.icm import Icm, icm_batch
from jaxctx.energy.mean_field import log_marginals
from jaxctx.energy.model import EnergyModel
from jaxctx.energy.terms import AbstractTerm
from jaxctx.parts import Count, NonNegative, Part, Positive
from jaxctx.progress import Progress, silent
from jaxctx.traces import kept

Folds = Sequence[Sequence[Example]]


class Learned(NamedTuple):
    model: EnergyModel
    held_out: list[EnergyModel]


class AbstractLearner(Part):
    @abc.abstractmethod
    def learn(
        self, terms: Sequence[AbstractTerm], folds: Folds, solver: Icm, progress: Progress
    ) -> Learned: ...


class Gradient(AbstractLearner, tag="gradient"):
    """Adam on the log loss of the marginals after `mean_field` steps, averaged over the folds.

    `penalty` weighs the squared change of the tables against the loss summed over graphs.
    """

    steps: Count = 300
    rate: Positive = 0.03
    penalty: NonNegative = 0.1
    mean_field: Count = 5

    def learn(
        self, terms: Sequence[AbstractTerm], folds: Folds, solver: Icm, progress: Progress
    ) -> Learned:
        batches = [batch_examples(fold, most=16) for fold in folds]
        models = []
        for place in range(len(folds)):
            progress("Learning the energy", place, len(folds))
            examples, seen = _others(folds, place), _others(batches, place)
            models.append(self._descend(EnergyModel.counted(terms, examples), examples, seen))
        return Learned(jax.tree.map(lambda *arrays: np.mean(arrays, 0), *models), models)

    def _descend(
        self, start: EnergyModel, examples: Sequence[Example], batches: Sequence[Batch]
    ) -> EnergyModel:
        total = max(sum(float(example.targets.sum()) for example in examples), 1e-9)
        scales = np.array([len(batches) / total, self.penalty / len(examples)], np.float32)
        random = np.random.default_rng(0)
        passes = (random.permutation(len(batches)) for _ in itertools.count())
        model, state = jax.device_put((start, self.optimiser().init(start)))
        for place in itertools.islice(itertools.chain.from_iterable(passes), self.steps):
            batch = batches[place]
            model, state = _step(self, model, state, start, batch.graphs, batch.targets, scales)
        return jax.device_get(model)

    def optimiser(self) -> Any:
        import optax  # labelling does not need it

        return optax.adam(optax.cosine_decay_schedule(self.rate, self.steps))


class Trial(AbstractLearner, tag="trial"):
    """Tries multiples of each weight in turn, and keeps what labels most held-out nodes right."""

    factors: tuple[NonNegative, ...] = (0.25, 0.5, 2.0, 4.0)
    rounds: Count = 3

    def learn(
        self, terms: Sequence[AbstractTerm], folds: Folds, solver: Icm, progress: Progress
    ) -> Learned:
        models = [EnergyModel.counted(terms, _others(folds, place)) for place in range(len(folds))]
        batches = [batch_examples(fold, most=64) for fold in folds]

        @functools.cache
        def score(weights: tuple[float, ...]) -> float:
            tried = (model.weighted(np.array(weights, np.float32)) for model in models)
            return sum(map(functools.partial(_right, solver=solver), tried, batches))

        best = tuple(term.weight for term in terms)
        free = [place for place, term in enumerate(terms) if not term.pinned]
        for done in range(self.rounds):
            progress("Tuning the weights", done, self.rounds)
            for k in free:
                trials = [(*best[:k], best[k] * f, *best[k + 1 :]) for f in (1, *self.factors)]
                best = max(trials, key=score)
        final = EnergyModel.counted(terms, list(itertools.chain(*folds)))
        first, *held_out = (
            model.weighted(np.array(best, np.float32)) for model in [final, *models]
        )
        return Learned(first, held_out)


def learn(
    terms: Sequence[AbstractTerm],
    examples: Sequence[Example],
    learner: AbstractLearner = Gradient(),  # noqa: B008
    solver: Icm = Icm(),  # noqa: B008
) -> EnergyModel:
    """The weights and tables of `terms` that suit the examples."""
    return learner.learn(terms, [examples], solver, silent).model


@functools.partial(bounded_jit, static_argnames="learner")
@kept
def _step(
    learner: Gradient,
    model: EnergyModel,
    state: PyTree,
    start: EnergyModel,
    graphs: Graph,
    targets: Float[Array, "graph node label"],
    scales: Float[Array, "2"],
) -> tuple[EnergyModel, PyTree]:
    def loss(model: EnergyModel) -> Float[Array, ""]:
        logs = jax.vmap(lambda graph: log_marginals(model, graph, learner.mean_field))(graphs)
        pairs = zip(jax.tree.leaves(model), jax.tree.leaves(start), strict=True)
        change = sum(((now - first) ** 2).sum() for now, first in pairs)
        return -scales[0] * (targets * logs).sum() + scales[1] * change

    slope = jax.grad(loss)(model)
    tables = tuple(
        jax.tree.map(jnp.zeros_like, table) if term.counted else table
        for term, table in zip(model.terms, slope.tables, strict=True)
    )
    weights = jnp.where(np.array([term.pinned for term in model.terms]), 0, slope.weights)
    updates, state = learner.optimiser().update(EnergyModel(model.terms, weights, tables), state)
    return jax.tree.map(jnp.add, model, updates), state


def _right(model: EnergyModel, batches: Sequence[Batch], solver: Icm) -> float:
    """The total of the targets that ICM's labels hit."""
    solutions = [icm_batch(model, batch.graphs, solver) for batch in batches]
    return sum(
        np.take_along_axis(np.asarray(batch.targets), np.asarray(s.labels)[..., None], -1).sum()
        for batch, s in zip(batches, solutions, strict=True)
    )


def _others(folds: Sequence[Sequence], place: int) -> list:
    """All that lies outside one fold, or the fold itself if it is the only one."""
    return [item for k, fold in enumerate(folds) if k != place or len(folds) == 1 for item in fold]
