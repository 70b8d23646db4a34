"""The detections on VOC 2007, and the protocol: fit on one half, score the other, and average."""

import functools

import harness
import numpy as np

import jaxctx
from jaxctx.boxes.alignment import align

ROOT = harness.data_folder() / "voc2007"
ANNOTATIONS = ROOT / "Annotations"
DETECTORS = "dpm", "tiny_yolo", "yolov3", "yolov2", "detr"
FOLDS = ("even", "odd"), ("odd", "even")


def results(detector):
    return ROOT / "results" / detector


def id_file(detector, half):
    return ROOT / "splits" / f"{'trainval' if detector == 'detr' else 'test'}_{half}.txt"


@functools.cache
def read(detector, half):
    ids = id_file(detector, half).read_text().split()
    found = jaxctx.read_detections(results(detector), only=ids)
    return align(found, jaxctx.read_truth(ANNOTATIONS, only=ids))


def gain(model, found, truth, metric=None):
    after = jaxctx.evaluate(jaxctx.predict(model, found), truth, metric=metric)
    return after.ap - jaxctx.evaluate(found, truth, metric=metric).ap


def mean_gain(spec, detector, metric=None, prepare=lambda found: found):
    gains = []
    for halves in FOLDS:
        (found, truth), (new, new_truth) = (read(detector, half) for half in halves)
        gains += [gain(jaxctx.fit(spec, prepare(found), truth), prepare(new), new_truth, metric)]
    return np.mean(gains)


def rival(script, detector, fold, *first):
    ids = (id_file(detector, half) for half in fold)
    return harness.rival(script, *first, ANNOTATIONS, results(detector), *ids)


def commands(detectors, fold, folder, spec="boxes"):
    """The words of `fit` and of `rescore`, which writes `folder / "rescored"`."""
    sources = [word for name in detectors for word in ("--detections", results(name))]
    fit_on, score_on = (("--only", id_file(detectors[0], half)) for half in fold)
    model = folder / "model.jaxctx"
    return (
        ["boxes", "fit", "--truth", ANNOTATIONS, *sources, *fit_on, "--spec", spec, "-o", model],
        ["boxes", "rescore", model, *sources, *score_on, "-o", folder / "rescored"],
    )
