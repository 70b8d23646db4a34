"""Every verb of each default spec, through the API and the command, cold and warm, at three sizes.

The inputs are synthetic, on whatever device JAX has. Name sections to run only those.
"""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import harness
import numpy as np

import jaxctx
from jaxctx.boxes.synthetic import synthetic_scenes
from jaxctx.cli.demo_data import write_coco, write_pictures
from jaxctx.regions.scenes import Scenes
from jaxctx.regions.synthetic import landscapes

VERBS = "fit", "predict", "evaluate", "explain"


def some_boxes(images, seed):
    return synthetic_scenes(images, 20, 100, seed=seed)


def some_regions(images, seed):
    scenes, masks = landscapes(images, seed)
    return Scenes(scenes.images, dict(masks.given_regions())), masks


def some_sets(count, seed):
    """Sets of 1 to 40 items of 10 features. The strongest item decides between 5 classes."""
    random = np.random.default_rng(seed)
    items = [random.normal(size=(size, 10)) for size in random.integers(1, 41, count)]
    return jaxctx.Sets.from_arrays(items), [own[:, :5].max(0).argmax() for own in items]


def box_commands(size, folder, model):
    for seed, split in enumerate(("old", "new")):
        write_coco(*some_boxes(size, seed), folder, split)
    old, new = (folder / f"{split}_truth.json" for split in ("old", "new"))
    found, better = ("--detections", folder / "new_detections.json"), folder / "better.json"
    return (
        ["fit", "--truth", old, "--detections", folder / "old_detections.json", "-o", model],
        ["rescore", model, *found, "-o", better],
        ["evaluate", "--truth", new, "--detections", better, "--against", found[1]],
        ["explain", model, *found, "--truth", new, "-o", folder / "page.html"],
    )


def region_commands(size, folder, model):
    old, new = folder / "old", folder / "new"
    for seed, split in enumerate((old, new)):
        write_pictures(*landscapes(size, seed), split)
    old_truth, new_truth = (
        ("--masks", split / "masks", "--classes", split / "classes.txt") for split in (old, new)
    )
    harness.jaxctx("regions", "segments", *new_truth, "-o", new / "segments", cache=folder)
    scenes = "--images", new / "images", "--segments", new / "segments"
    return (
        ["fit", "--images", old / "images", *old_truth, "-o", model],
        ["label", model, *scenes, "-o", new / "labels"],
        ["evaluate", *new_truth, "--predictions", new / "labels"],
        ["explain", model, *scenes, *new_truth, "-o", new / "page.html"],
    )


def api_seconds(spec, make, size, model_file):
    """The first and the second call of each verb. One image takes the model of `model_file`."""
    seconds = {}

    def twice(verb, *arguments):
        for _ in range(2):
            began = time.perf_counter()
            result = verb(*arguments)
            seconds.setdefault(verb.__name__, []).append(time.perf_counter() - began)
        return result

    if size > 1:
        jaxctx.save(twice(jaxctx.fit, jaxctx.load_spec(spec), *make(size, 0)), model_file)
    model, (data, truth) = jaxctx.load(model_file), make(size, 1)
    twice(jaxctx.evaluate, twice(jaxctx.predict, model, data), truth)
    twice(jaxctx.explain, model, data)
    return seconds


def in_new_process(work, *arguments):
    """Nothing is compiled there yet, and its memory does not count towards later commands'."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def time_verbs(spec, unit, usual, make, commands=None):
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model")
        for size in usual, 1, 10 * usual:
            folder = Path(tempfile.mkdtemp(dir=scratch))
            api = in_new_process(api_seconds, spec, make, size, model)
            words = commands and in_new_process(commands, size, folder, model)
            for verb in api:
                rows.append([size, f"`{verb}`", *(f"{s:.3g}" for s in api[verb])])
                if words:
                    own = spec, *words[VERBS.index(verb)]
                    cold, warm = (harness.jaxctx(*own, cache=folder / verb) for _ in range(2))
                    rows[-1] += [cold.seconds, warm.seconds, cold.peak_gb]
    rows = [[f"{size:,}", *rest] for size, *rest in sorted(rows, key=lambda row: row[0])]
    columns = [unit, "Verb", "API, cold", "Warm", "Command, cold", "Warm", "Peak GB"]
    harness.print_table(f"`{spec}`, seconds", columns[: len(rows[0])], rows)


def boxes():
    time_verbs("boxes", "Images of 100 boxes", 2500, some_boxes, box_commands)


def regions():
    time_verbs("regions", "Images", 300, some_regions, region_commands)


def sets():
    time_verbs("sets", "Sets", 5000, some_sets)


if __name__ == "__main__":
    harness.run_sections(boxes, regions, sets)
