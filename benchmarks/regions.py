"""Accuracy on MSRC and Stanford Background: python benchmarks/regions.py [TABLE...]

The tables are `accuracy`, `automatic` and `paper`. Every model is fitted on the fit list alone.
"""

import dataclasses
import functools
import itertools
import sys
import zlib

import harness
import jax
import numpy as np
from msgspec.structs import replace
from regions_data import data_sets

import jaxctx

CONTEXTS = ("galleguillos", "escalante", "papadopoulos", "ri-ebm")
DESCRIPTORS = {"86 features": "ri-ebm", "MPEG-7": "ri-ebm-mpeg7", "SIFT": "ri-ebm-sift"}
CANDIDATES = (1, 2, 3, 4, 5, 8, 21)
MOST_LABELLINGS = 300_000
REMEMBERED = {}


class Remembered(jaxctx.AbstractDescriptor):
    """Another descriptor, computed once for the several context models that share it."""

    inner: jaxctx.AbstractDescriptor
    data_set: str

    @property
    def one_unit(self):
        return self.inner.one_unit

    def prepare(self, pictures, random):
        if self not in REMEMBERED:
            REMEMBERED[self] = self.inner.prepare(pictures, random)
        return REMEMBERED[self]

    def describe(self, picture, segments, learned):
        key = self, zlib.crc32(picture.rgb), zlib.crc32(segments.index)
        if key not in REMEMBERED:
            REMEMBERED[key] = self.inner.describe(picture, segments, learned)
        return REMEMBERED[key]


@functools.cache
def load(data, ids, given=False):
    only = ids.read_text().split()
    truth = jaxctx.read_masks(data.root / "masks", data.root / "classes.txt", only=only)
    images = dict(jaxctx.read_scenes(data.root / "images", only=only).images)
    truth = jaxctx.Masks(truth.classes, dict(truth.maps))
    return jaxctx.Scenes(images, dict(truth.given_regions()) if given else None), truth


def score(model, data, context=True):
    scenes, truth = load(data, data.score_ids, given=model.observer.segmenter is None)
    return jaxctx.evaluate(jaxctx.predict(model, scenes, context=context), truth)


def accuracy():
    rows = []
    for name, data in data_sets().items():
        rival = harness.rival("sklearn_regions.py", *data)
        pairs = {"the rival": (rival["appearance"], rival["context"])}
        for spec in ("ri-ebm", "regions"):
            model = jaxctx.fit(jaxctx.load_spec(spec), *load(data, data.fit_ids))
            pairs[f"`{spec}`"] = [score(model, data, c).region_accuracy for c in (False, True)]
        rows += [
            [name, who, before, after, after - before] for who, (before, after) in pairs.items()
        ]
    harness.print_table(
        "Region accuracy", ["Set", "Model", "Appearance", "With context", "Gain"], rows
    )


def automatic():
    rows = []
    for name, data in data_sets().items():
        model = jaxctx.fit(
            jaxctx.load_spec("regions"), *load(data, data.fit_ids), auto_segments=True
        )
        before, after = (score(model, data, context) for context in (False, True))
        gain = after.pixel_accuracy - before.pixel_accuracy
        rows.append([name, before.pixel_accuracy, after.pixel_accuracy, gain, after.mean_iou])
    columns = ["Set", "Appearance", "With context", "Gain", "Mean IoU"]
    harness.print_table("Pixel accuracy of `regions` on its own segments", columns, rows)


def paper():
    table, figure, exact = {}, [], []
    for (name, data), source in itertools.product(data_sets().items(), DESCRIPTORS.values()):
        descriptors = [Remembered(d, name) for d in jaxctx.load_spec(source).descriptors]
        for context in CONTEXTS:
            spec = replace(jaxctx.load_spec(context), descriptors=descriptors)
            model = jaxctx.fit(spec, *load(data, data.fit_ids))
            if context == CONTEXTS[0]:
                table.setdefault("none", []).append(score(model, data, False).region_accuracy)
            table.setdefault(f"`{context}`", []).append(score(model, data).region_accuracy)
        if source == "ri-ebm":
            figure.append(
                [
                    name,
                    *(score(with_candidates(model, n), data).region_accuracy for n in CANDIDATES),
                ]
            )
            exact.append([name, *exactness(model, data)])
    columns = [f"{name}, {label}" for name in data_sets() for label in DESCRIPTORS]
    harness.print_table(
        "Context models by descriptors", ["Context", *columns], [[k, *v] for k, v in table.items()]
    )
    harness.print_table("`ri-ebm` by number of candidates", ["Set", *map(str, CANDIDATES)], figure)
    columns = ["Set", "Images", "Exact, %", "With 16 restarts, %"]
    harness.print_table("How often ICM finds the minimum of `ri-ebm`", columns, exact)


def with_candidates(model, count):
    return dataclasses.replace(model, spec=replace(model.spec, solver=jaxctx.Icm(candidates=count)))


def exactness(model, data, candidates=3):
    """Against every labelling from each region's best 3 classes, where there are few enough."""
    graphs = model.graphs(load(data, data.score_ids, given=True)[0]).values()
    graphs = [
        g for g in graphs if len(g.beliefs) > 1 and candidates ** len(g.beliefs) <= MOST_LABELLINGS
    ]
    least = np.array([least_energy(model.energy, graph, candidates) for graph in graphs])
    solvers = (jaxctx.Icm(candidates=candidates, restarts=restarts) for restarts in (0, 16))
    found = [[s.energy for s in jaxctx.icm_all(model.energy, graphs, solver)] for solver in solvers]
    return len(graphs), *(100 * np.mean(np.array(found) <= least + 1e-3, 1))


def least_energy(model, graph, candidates):
    options = np.argsort(-graph.beliefs, 1, kind="stable")[:, :candidates]
    unary, pulls = map(np.asarray, tables(model, graph, options))
    total = np.zeros(())
    for j in range(len(options)):  # one more axis for each node
        total = total[..., None] + unary[j, options[j]]
        for i in range(j):
            total += np.expand_dims(pulls[j, :, i].T, [k for k in range(j) if k != i])
    return total.min()


@jax.jit
def tables(model, graph, options):
    pull = jax.vmap(jax.vmap(lambda j, b: model.pull(graph, j, b, options), (None, 0)))
    return model.unary(graph), pull(np.arange(len(options)), options)


if __name__ == "__main__":
    every = {"accuracy": accuracy, "automatic": automatic, "paper": paper}
    for chosen in sys.argv[1:] or every:
        every[chosen]()
