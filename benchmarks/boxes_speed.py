"""Our whole process against the time that each rival prints. Name sections to run only those."""

import statistics
import tempfile
import time
from pathlib import Path

import harness
import lightgbm_rescorer
import numpy as np
import voc
import voc2007
from voc2007 import ANNOTATIONS, FOLDS

import jaxctx

COLUMNS = ["Command", "Cold", "Warm", "Peak GB", "Rival", "Times as fast, cold", "Warm"]


def timed(title, words, cache, theirs):
    """One cold run, and the median of three warm ones."""
    cold, *warm = (harness.jaxctx(*words, cache=cache) for _ in range(4))
    seconds = statistics.median(run.seconds for run in warm)
    return [
        title,
        cold.seconds,
        seconds,
        cold.peak_gb,
        theirs,
        theirs / cold.seconds,
        theirs / seconds,
    ]


def fit_and_rescore(title, detectors, spec, their_fit, their_rescoring):
    with tempfile.TemporaryDirectory() as scratch:
        fit, rescore = voc2007.commands(detectors, FOLDS[0], Path(scratch), spec)
        return [
            timed(f"{title}: fit", fit, Path(scratch, "fit"), their_fit),
            timed(f"{title}: rescore", rescore, Path(scratch, "rescore"), their_rescoring),
        ]


def lightgbm():
    rows = []
    for detector in "dpm", "yolov2":
        runs = [voc2007.rival("lightgbm_rescorer.py", detector, FOLDS[0]) for _ in range(3)]
        theirs = (statistics.median(run[key] for run in runs) for key in ("fit_s", "rescore_s"))
        rows += fit_and_rescore(f"`boxes` on {detector}", [detector], "boxes", *theirs)
    harness.print_table("Seconds, against LightGBM", COLUMNS, rows)


def paper():
    theirs = voc2007.rival("sklearn_setboost.py", "dpm", FOLDS[0])
    times = theirs["fit_s"], theirs["rescore_s"]
    rows = fit_and_rescore("`cinbis-object` on dpm", ["dpm"], "cinbis-object", *times)
    harness.print_table("Seconds, against SetBoost on scikit-learn", COLUMNS, rows)


def fusion():
    detectors = "yolov2", "yolov3", "tiny_yolo"
    ids = (voc2007.id_file("yolov2", half) for half in FOLDS[0])
    theirs = harness.rival("wbf_fusion.py", ANNOTATIONS, *ids, *map(voc2007.results, detectors))
    rows = fit_and_rescore("Three detectors", detectors, "boxes", np.nan, theirs["fuse_s"])
    harness.print_table("Seconds, against Weighted Boxes Fusion's fusing alone", COLUMNS, rows)


def frame():
    """Frames of 100 boxes in a running process: the median over 300 of them."""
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

    ours, rival = milliseconds(lambda one: jaxctx.predict(model, one)), milliseconds(theirs)
    columns = ["`predict`", "LightGBM's features and predict", "Times as fast"]
    harness.print_table(
        "Milliseconds for a frame of 100 boxes", columns, [[ours, rival, rival / ours]]
    )


if __name__ == "__main__":
    harness.run_sections(lightgbm, paper, fusion, frame)
