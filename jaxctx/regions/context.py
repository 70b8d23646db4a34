"""Learning the energy, and weakening it where held-out images show no gain."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxctx.energy.counted_terms import Cooccurrence
from jaxctx.energy.graph import Example
from jaxctx.energy.icm import icm_all
from jaxctx.energy.learned_terms import Belief
from jaxctx.energy.model import EnergyModel
from jaxctx.progress import Progress
from jaxctx.regions.evidence import Evidence
from jaxctx.threads import in_threads

if TYPE_CHECKING:
    from jaxctx.regions.spec import RegionsSpec

_STRENGTHS = (0.0, 0.25, 0.5, 1.0)
# These bound the time and memory of learning the energy, whose cost is square in a graph's size.
_MOST_NODES_A_GRAPH = 256
_MOST_NODES_A_FOLD = 12_000


class Context(NamedTuple):
    """`labels` and `confidence` are held-out results for some `rows` of the targets."""

    energy: EnergyModel
    strength: float
    cooccurrence: Float[np.ndarray, "label label"]
    rows: Int[np.ndarray, "node"]
    labels: Int[np.ndarray, "node"]
    confidence: Float[np.ndarray, "node"]


def learn_context(
    spec: "RegionsSpec",
    evidence: Sequence[Evidence],
    targets: Float[np.ndarray, "segment label"],
    fold: Int[np.ndarray, "image"],
    group: Int[np.ndarray, "segment"],
    random: np.random.Generator,
    progress: Progress,
) -> Context:
    examples, rows = _examples(spec, evidence, targets, fold, random)
    learned = spec.learner.learn(spec.terms, examples, spec.solver, progress)
    trials = {
        strength: _solve(spec, [_weakened(model, strength) for model in learned.held_out], examples)
        for strength in (_STRENGTHS if spec.fall_back else (1.0,))
    }
    best = _best_strength({s: trial[0] for s, trial in trials.items()}, targets[rows], group[rows])
    cooccurrence = Cooccurrence().table([example for own in examples for example in own])
    return Context(_weakened(learned.model, best), best, cooccurrence, rows, *trials[best])


def _examples(
    spec: "RegionsSpec",
    evidence: Sequence[Evidence],
    targets: Float[np.ndarray, "segment label"],
    fold: Int[np.ndarray, "image"],
    random: np.random.Generator,
) -> tuple[list[list[Example]], Int[np.ndarray, "node"]]:
    """The graphs of each fold, and the rows of `targets` for their nodes, in the same order."""
    first = np.cumsum([0, *(len(image.geometry) for image in evidence)])
    examples, rows = [], []
    for k in range(fold.max() + 1):
        tiles = [
            (image, members)
            for image in np.flatnonzero(fold == k).tolist()
            for members in evidence[image].geometry.tiles(_MOST_NODES_A_GRAPH)
            if targets[first[image] + members].any()
        ]
        tiles = [tiles[i] for i in random.permutation(len(tiles))]
        tiles = tiles[: np.searchsorted(np.cumsum([len(m) for _, m in tiles]), _MOST_NODES_A_FOLD)]
        graphs = in_threads(lambda tile: evidence[tile[0]].of_only(tile[1]).graph(spec), tiles)
        own = [first[image] + members for image, members in tiles]
        examples.append([Example(g, targets[r]) for g, r in zip(graphs, own, strict=True)])
        rows += own
    return examples, np.concatenate(rows)


def _weakened(model: EnergyModel, strength: float) -> EnergyModel:
    """At strength 0, only the segments' own beliefs count."""
    alone = np.array([isinstance(term, Belief) for term in model.terms], np.float32)
    return model.weighted(strength * np.asarray(model.weights) + (1 - strength) * alone)


def _solve(
    spec: "RegionsSpec", models: Sequence[EnergyModel], folds: Sequence[Sequence[Example]]
) -> tuple[Int[np.ndarray, "node"], Float[np.ndarray, "node"]]:
    """The labels and confidences of all nodes, each fold by its own model."""
    solved = [
        solution
        for model, fold in zip(models, folds, strict=True)
        for solution in icm_all(model, [example.graph for example in fold], spec.solver)
    ]
    labels, confidence = zip(*((s.labels, s.confidence) for s in solved), strict=True)
    return np.concatenate(labels), np.concatenate(confidence)


def _best_strength(
    labels: dict[float, Int[np.ndarray, "node"]],
    targets: Float[np.ndarray, "node label"],
    group: Int[np.ndarray, "node"],
) -> float:
    """The strength that gains most, among those that gain so many standard errors.

    A weak energy can do little harm, so it needs less proof than the whole one.
    """
    hits = {
        s: np.bincount(group, targets[np.arange(len(targets)), own]) for s, own in labels.items()
    }
    weakest = min(hits)
    gains = {s: own - hits[weakest] for s, own in hits.items()}
    clear = [s for s, gain in gains.items() if gain.sum() > s * np.linalg.norm(gain) + 1e-6]
    return max(clear, key=lambda s: (gains[s].sum(), s), default=weakest)
