"""Our whole process against the time that each rival prints. Name sections to run only those."""

import functools
import statistics
import tempfile
import time
from pathlib import Path

import harness
import lightgbm_rescorer
import numpy as np
import voc
import voc2007
from harness import RACE_COLUMNS
from voc2007 import ANNOTATIONS, FOLDS

import jaxctx


def race(title, detectors, spec, theirs, laps):
    with tempfile.TemporaryDirectory() as scratch:
        fit, rescore = voc2007.commands(detectors, FOLDS[0], Path(scratch), spec)
        return harness.race(title, theirs, {"fit": fit, "rescore": rescore}, Path(scratch), laps)


def rival_seconds(script, detector):
    figures = voc2007.rival(script, detector, FOLDS[0])
    return figures["fit_s"], figures["rescore_s"]


def lightgbm():
    rows = []
    for detector in "dpm", "yolov2":
        theirs = functools.partial(rival_seconds, "lightgbm_rescorer.py", detector)
        rows += race(f"`boxes` on {detector}", [detector], "boxes", theirs, 5)
    harness.print_table("Seconds, against LightGBM", RACE_COLUMNS, rows)


def paper():
    theirs = functools.partial(rival_seconds, "sklearn_setboost.py", "dpm")
    rows = race("`cinbis-object` on dpm", ["dpm"], "cinbis-object", theirs, 1)
    harness.print_table("Seconds, against SetBoost on scikit-learn", RACE_COLUMNS, rows)


def fusion():
    detectors = "yolov2", "yolov3", "tiny_yolo"
    ids = [voc2007.id_file("yolov2", half) for half in FOLDS[0]]

    def theirs():
        words = ANNOTATIONS, *ids, *map(voc2007.results, detectors)
        return np.nan, harness.rival("wbf_fusion.py", *words)["fuse_s"]

    rows = race("Three detectors", detectors, "boxes", theirs, 1)
    harness.print_table("Seconds, against Weighted Boxes Fusion's fusing alone", RACE_COLUMNS, rows)


def frame():
    """Frames of 100 boxes in a running process: the median of 300, in 7 turns."""
    model = jaxctx.fit(jaxctx.load_spec("boxes"), *voc2007.read("dpm", "even"))
    old = voc.read_results(voc2007.results("dpm"), voc2007.read("dpm", "even")[1].image_ids)
    truth, floor = voc.read_truth(ANNOTATIONS, old.ids), old.score.min()
    outcomes = voc.outcomes(old.score, voc.match(old, truth))
    booster = lightgbm_rescorer.fit(lightgbm_rescorer.features(old, truth, floor), outcomes)

    found = voc2007.read("dpm", "odd")[0]
    images = np.flatnonzero(np.bincount(found.image) >= 100)[:300]
    frames = [found.take_images([image]) for image in images]
    frames = [one.take(np.argsort(-one.score)[:100]) for one in frames]
    truth = voc.read_truth(ANNOTATIONS, [one.image_ids[0] for one in frames])

    def theirs(one):
        rows = voc.Detections(
            one.image_ids, old.classes, one.image, one.label % 16, one.score, one.boxes
        )
        return booster.predict(lightgbm_rescorer.features(rows, truth, floor))

    def milliseconds(rescore):
        times = []
        for one in frames:
            began = time.perf_counter()
            rescore(one)
            times.append(time.perf_counter() - began)
        return 1000 * statistics.median(times)

    sides = functools.partial(jaxctx.predict, model), theirs
    ours, rival = np.median([list(map(milliseconds, sides)) for _ in range(7)], 0)
    columns = ["`predict`", "LightGBM's features and predict", "Times as fast"]
    harness.print_table(
        "Milliseconds for a frame of 100 boxes", columns, [[ours, rival, rival / ours]]
    )


if __name__ == "__main__":
    harness.run_sections(lightgbm, paper, fusion, frame)
