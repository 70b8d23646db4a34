"""Times of `ri-ebm` and of ICM, beside the rival's: python benchmarks/regions_speed.py"""

import tempfile
import time
from pathlib import Path

import harness
import jax
import numpy as np
import sklearn_regions
from regions_data import data_sets

import jaxctx
from jaxctx.energy.batches import batch_graphs
from jaxctx.energy.icm import icm_batch

IMAGES = 10_000


def commands(name, data, folder):
    """Our whole process, cold and warm, against the time that the rival prints."""

    def theirs():
        figures = harness.rival("sklearn_regions.py", *data)
        return figures["fit_s"], figures["label_s"]

    model, images = folder / "model", ("--images", data.root / "images")
    harness.jaxctx("regions", "segments", *data.truth, "-o", folder / "segments", cache=folder)
    steps = {
        "fit": (*images, *data.truth, "--only", data.fit_ids, "--spec", "ri-ebm", "-o", model),
        "label": (
            model,
            *images,
            "--segments",
            folder / "segments",
            "--only",
            data.score_ids,
            "-o",
            folder / "labels",
        ),
    }
    words = {step: ["regions", step, *options] for step, options in steps.items()}
    return harness.race(name, theirs, words, folder, 3)


def fastest(work, tries=3):
    times = []
    for _ in range(tries):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return min(times), result


def icm(data):
    """Both sides get the same beliefs, relations and tables, for real scenes in turn."""
    few = Path(tempfile.mkstemp()[1])
    few.write_text("\n".join(data.fit_ids.read_text().split()[:100]))
    scenes = sklearn_regions.read_scenes(data.root, few)
    few.unlink()
    classes, random = 1 + max(s.labels.max() for s in scenes), np.random.default_rng(0)
    statistics = sklearn_regions.statistics(scenes, classes)
    many = [scenes[k % len(scenes)] for k in range(IMAGES)]
    # Noise on the truth, which leaves about 70% of the regions right, as the SVM does.
    scores = (
        1.4 * np.eye(classes)[s.labels] - 1 + random.normal(0, 0.65, (len(s.labels), classes))
        for s in many
    )
    beliefs = list(map(sklearn_regions.memberships, scores))
    rival, theirs = fastest(
        lambda: [
            sklearn_regions.icm(b, s.relations, statistics)
            for b, s in zip(beliefs, many, strict=True)
        ],
        tries=1,
    )
    graphs = [
        jaxctx.Graph(b, edges={"fuzzy": s.relations}) for b, s in zip(beliefs, many, strict=True)
    ]
    examples = [jaxctx.Example.labelled(g, s.labels) for g, s in zip(graphs, scenes, strict=False)]
    model = jax.device_put(jaxctx.EnergyModel.counted(jaxctx.load_spec("ri-ebm").terms, examples))
    whole, ours = fastest(lambda: jaxctx.icm_all(model, graphs))
    batches, solver = list(batch_graphs(graphs)), jaxctx.Icm()
    solving, _ = fastest(
        lambda: jax.device_get([icm_batch(model, b.graphs, solver) for b in batches])
    )
    same = np.mean(np.concatenate(theirs) == np.concatenate([s.labels for s in ours]))
    harness.print_table(
        f"ICM over {IMAGES:,} images, once compiled ({same:.1%} of the labels are the rival's)",
        ["From", "Rival, s", "Ours, s", "Times as fast"],
        [
            ["padded batches", rival, solving, rival / solving],
            ["a list of graphs to a list of labels", rival, whole, rival / whole],
        ],
    )


def main():
    rows = []
    for name, data in data_sets().items():
        with tempfile.TemporaryDirectory() as folder:
            rows += commands(name, data, Path(folder))
    harness.print_table("`ri-ebm`, whole process", harness.RACE_COLUMNS, rows)
    icm(data_sets()["Stanford"])


if __name__ == "__main__":
    main()
