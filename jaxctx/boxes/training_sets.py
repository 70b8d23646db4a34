"""Choosing the boxes that a voter learns from, and looking around each."""

import dataclasses

import jax
import numpy as np
from jaxtyping import Float

from jaxctx.boxes.scorer import Scorer
from jaxctx.boxes.strips import Packing
from jaxctx.boxes.targets import Sample, Targets, draw_boxes
from jaxctx.boxes.views import Scenes, View
from jaxctx.boxes.voters import VoterSpec
from jaxctx.devices import each
from jaxctx.padding import bucket

_BOXES_A_HIT = 8  # more misses than this add little


def draw_sets(
    spec: VoterSpec,
    scorer: Scorer,
    packing: Packing,
    scenes: Scenes,
    wanted: Targets,
    chance: Float[np.ndarray, "box"],
) -> tuple[View, Sample]:
    found, most = packing.found, spec.most_sets
    if not spec.per_class:
        most = min(
            most, bucket(_BOXES_A_HIT * int((wanted.value * wanted.weight > 0).sum()), 8192, 2)
        )
    model = found.label * spec.per_class
    parts = [draw_boxes(np.flatnonzero(model == m), wanted, chance, most) for m in np.unique(model)]
    sample = Sample(*map(np.concatenate, zip(*parts, strict=True)))

    # Only the drawn rows are kept as the strips go by.
    place = np.full(len(found) + 1, -1)  # the last is for padding
    place[sample.rows] = np.arange(len(sample.rows))
    places = place[packing.rows]
    by_strip = zip(each(Scorer.view, scorer, packing.strips(scenes)), places, strict=True)
    pieces = [view.without_scenes().take(np.flatnonzero(own >= 0)) for (view, _), own in by_strip]
    view = jax.tree.map(lambda *arrays: np.concatenate(arrays, axis=-1), *pieces)
    view = view.take(np.argsort(places[places >= 0]))
    image = found.image[sample.rows].astype(np.int32)
    return dataclasses.replace(view, image=image, scenes=scenes), sample
