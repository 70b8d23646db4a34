"""Why each segment got its label, as data."""

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from jaxctx.compiling import bounded_jit
from jaxctx.energy.batches import map_batches
from jaxctx.energy.graph import Graph
from jaxctx.energy.icm import Solution, icm_batch
from jaxctx.energy.model import EnergyModel, shares
from jaxctx.errors import InputError, some_of
from jaxctx.progress import Progress
from jaxctx.regions.geometry import Geometry
from jaxctx.regions.masks import Colour, Masks
from jaxctx.regions.scenes import Scenes
from jaxctx.regions.segments import VOID, Segments

if TYPE_CHECKING:
    from jaxctx.regions.labeller import Labeller


@dataclasses.dataclass(frozen=True, eq=False)
class ImageExplanation:
    """`segments` lie on the upright image. "Before" is by appearance alone.

    `shares` are each term's part of all the energy that involves a segment, and lower is better.
    `shares_before` are the same if that one segment went back to its label before.
    `truth` is each segment's commonest true class, or -1.
    """

    id: str
    segments: Segments
    before: Int[np.ndarray, "segment"]
    after: Int[np.ndarray, "segment"]
    confidence_before: Float[np.ndarray, "segment"]
    confidence: Float[np.ndarray, "segment"]
    shares: Float[np.ndarray, "segment term"]
    shares_before: Float[np.ndarray, "segment term"]
    total_energy: float
    truth: Int[np.ndarray, "segment"] | None

    @property
    def energy(self) -> Float[np.ndarray, "segment"]:
        return self.shares.sum(1)


@dataclasses.dataclass(frozen=True, eq=False)
class RegionsExplanation:
    """`cooccurrence` is the share of the fitted images that hold two classes.

    `relations` are the terms' class-by-class tables, as in "row is above column". In all of them
    a higher value is more usual.
    """

    classes: Sequence[str]
    colours: Sequence[Colour]
    terms: Sequence[str]
    images: Sequence[ImageExplanation]
    cooccurrence: Float[np.ndarray, "label label"]
    relations: dict[str, Float[np.ndarray, "label label"]]
    scenes: Scenes

    def confusion(self, before: bool = False) -> Int[np.ndarray, "true found"]:
        """Counts of segments, by their true class and their label."""
        counts = np.zeros((len(self.classes),) * 2, int)
        for image in self.images:
            if image.truth is not None:
                known, found = image.truth != VOID, image.before if before else image.after
                np.add.at(counts, (image.truth[known], found[known]), 1)
        return counts


def explain(
    model: "Labeller", data: Scenes, truth: Masks | None, progress: Progress
) -> RegionsExplanation:
    if truth is not None and tuple(truth.classes) != model.classes:
        raise InputError(
            f"The model was fitted on the classes {some_of(model.classes)}, and the masks have "
            f"{some_of(truth.classes)}. Give the same classes, in the same order."
        )
    images = []
    for observations, evidence in model.chunks(data, progress, truth=truth):
        graphs = model.graphs_of(evidence)
        results = map_batches(lambda batch: _solve_and_split(model, batch), graphs)
        for seen, graph, (solution, now, before) in zip(observations, graphs, results, strict=True):
            counts = seen.counts
            images.append(
                ImageExplanation(
                    id=seen.id,
                    segments=seen.segments.mapped(seen.turn.apply),
                    before=np.argmax(graph.beliefs, 1),
                    after=solution.labels,
                    confidence_before=np.max(graph.beliefs, 1),
                    confidence=model.confidence(solution.confidence),
                    shares=now,
                    shares_before=before,
                    total_energy=float(solution.energy),
                    truth=None
                    if counts is None
                    else np.where(counts.any(1), counts.argmax(1), VOID),
                )
            )
    terms = [term.name for term in model.spec.terms]
    return RegionsExplanation(
        model.classes,
        model.palette,
        terms,
        images,
        model.record.cooccurrence,
        _relations(model),
        data,
    )


def _solve_and_split(model: "Labeller", graphs: Graph) -> tuple[Solution, Array, Array]:
    solution = icm_batch(model.energy, graphs, model.spec.solver)
    return solution, *both_shares(model.energy, graphs, solution.labels)


@bounded_jit
def both_shares(
    model: EnergyModel, graphs: Graph, labels: Int[Array, "graph node"]
) -> tuple[Array, Array]:
    each = jax.vmap(shares, (None, 0, 0, 0))
    return each(model, graphs, labels, labels), each(
        model, graphs, labels, graphs.beliefs.argmax(-1)
    )


def _relations(model: "Labeller") -> dict[str, Float[np.ndarray, "label label"]]:
    pair = Geometry.of(Segments.from_map(np.array([[1, 2]]))), np.zeros((2, 1), np.float32)
    channels = {relation.name: list(relation.relate(*pair)) for relation in model.spec.relations}
    found: dict[str, np.ndarray] = {}
    for term, table in zip(model.energy.terms, model.energy.tables, strict=True):
        if hasattr(term, "edges") and (matrices := term.by_class(table)) is not None:
            found |= {
                f"{name} ({term.name})": m
                for name, m in zip(channels[term.edges], matrices, strict=True)
            }
    return found
