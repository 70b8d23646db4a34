"""The fitted model."""

import functools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import equinox as eqx
import numpy as np
from jaxtyping import UInt8

from jaxctx.contracts import AbstractModel
from jaxctx.energy.graph import Graph
from jaxctx.energy.icm import icm_all
from jaxctx.energy.model import EnergyModel
from jaxctx.errors import InputError
from jaxctx.progress import Progress, silent
from jaxctx.regions.calibration import ConfidenceCurve
from jaxctx.regions.evidence import Appearance, Evidence
from jaxctx.regions.explanation import RegionsExplanation, explain
from jaxctx.regions.labels import Labelling, Labellings
from jaxctx.regions.masks import Colour, Masks
from jaxctx.regions.observer import Observation, Observer
from jaxctx.regions.record import FitRecord
from jaxctx.regions.scenes import Scenes
from jaxctx.tables import Table
from jaxctx.threads import in_threads, one_ahead

if TYPE_CHECKING:
    from jaxctx.regions.spec import RegionsSpec

# A chunk of images is labelled at once, and ends when it reaches any of these.
_MOST_IMAGES, _MOST_PIXELS, _MOST_PAIRS = 128, 100_000_000, 2_000_000


class Labeller(AbstractModel):
    spec: "RegionsSpec" = eqx.field(static=True)
    classes: tuple[str, ...] = eqx.field(static=True)
    colours: UInt8[np.ndarray, "label 3"]
    observer: Observer
    appearance: Appearance
    energy: EnergyModel
    confidence: ConfidenceCurve
    record: FitRecord

    @property
    def palette(self) -> list[Colour]:
        return [(red, green, blue) for red, green, blue in self.colours.tolist()]

    def predict(
        self, data: Scenes, *, progress: Progress = silent, context: bool = True
    ) -> Labellings:
        images = {image.id: image for image in self.stream(data, progress, context)}
        return Labellings(self.classes, self.palette, images)

    def stream(
        self, data: Scenes, progress: Progress = silent, context: bool = True
    ) -> Iterator[Labelling]:
        """Like `predict`, with only a few images in memory at a time."""
        for observations, evidence in self.chunks(data, progress, context):
            if context:
                solutions = icm_all(self.energy, self.graphs_of(evidence), self.spec.solver)
                found = [(s.labels, self.confidence(s.confidence)) for s in solutions]
            else:
                found = [(image.beliefs.argmax(1), image.beliefs.max(1)) for image in evidence]
            for seen, own in zip(observations, found, strict=True):
                yield Labelling(seen.id, seen.segments, *own)

    def graphs(self, data: Scenes) -> dict[str, Graph]:
        """Each image as a graph for `self.energy`. Nodes go in the order of segment numbers."""
        chunks = (self.graphs_of(evidence) for _, evidence in self.chunks(data, silent))
        return dict(zip(data.ids, (graph for chunk in chunks for graph in chunk), strict=True))

    def explain(
        self, data: Scenes, *, truth: Masks | None = None, progress: Progress = silent
    ) -> RegionsExplanation:
        """With `truth`, and no segments of its own or in `data`, it takes the given regions."""
        return explain(self, data, truth, progress)

    def describe(self) -> list[Table]:
        weights = [
            (t.name, f"{w:.3g}") for t, w in zip(self.spec.terms, self.energy.weights, strict=True)
        ]
        if (machine := self.appearance.own.machine) is None:
            note = ""
        else:
            note = f"Kernel width {machine.width:.3g}; cost or penalty {machine.strength:.3g}."
        tables = self.record.tables(self.classes, self.observer.source)
        return [*tables, Table("Energy", ("Term", "Weight"), weights, note)]

    def chunks(
        self, data: Scenes, progress: Progress, context: bool = True, truth: Masks | None = None
    ) -> Iterator[tuple[list[Observation], list[Evidence]]]:
        observe, ids, done = self.observer.on(data, truth), data.ids, 0
        self._check_scores(data)
        for chunk in one_ahead(_chunked(in_threads(observe, ids))):
            if context and not done:
                self.record.check_sizes([len(seen.geometry) for seen in chunk])
            values = np.vstack([np.hstack(seen.blocks) for seen in chunk])
            geometries = [seen.geometry for seen in chunk]
            yield chunk, self.appearance.evidence(self.spec, values, geometries, context)
            done += len(chunk)
            progress("Labelling", done, len(ids))

    def graphs_of(self, evidence: Iterable[Evidence]) -> list[Graph]:
        return list(in_threads(functools.partial(Evidence.graph, spec=self.spec), evidence))

    def _check_scores(self, data: Scenes) -> None:
        calibration, table = self.appearance.own.calibration, data.table
        if table is None or calibration is None or data.scores is None:
            return
        scores = np.concatenate([np.zeros(0), *(np.ravel(rows) for rows in table.rows.values())])
        # A few logits may all be positive by chance, but they are not all below 1 as well.
        unsigned = len(scores) and scores.min() >= 0 and (scores.max() <= 1 or len(scores) > 200)
        if unsigned if calibration.signed else (scores < 0).any():
            fitted, given = ("logits", "probabilities")[:: 1 if calibration.signed else -1]
            raise InputError(
                f"{table.source}: the model was fitted on {fitted}, and these scores look like "
                f"{given}. Export the same kind, or fit a model on these."
            )


def _chunked(observations: Iterable[Observation]) -> Iterator[list[Observation]]:
    chunk, pixels, pairs = [], 0, 0
    for seen in observations:
        chunk.append(seen)
        pixels, pairs = pixels + seen.segments.index.size, pairs + len(seen.geometry) ** 2
        if len(chunk) == _MOST_IMAGES or pixels > _MOST_PIXELS or pairs > _MOST_PAIRS:
            yield chunk
            chunk, pixels, pairs = [], 0, 0
    if chunk:
        yield chunk
