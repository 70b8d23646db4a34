"""What the box rescorer gains on VOC 2007, beside its rivals. Name sections to run only those."""

import functools
import tempfile
from dataclasses import replace
from pathlib import Path

import harness
import numpy as np
import voc
import voc2007
from evaluate_speed import pycocotools
from voc2007 import DETECTORS, FOLDS, ROOT, gain, mean_gain, read

import jaxctx
from jaxctx.boxes.image_facts import with_image_features
from jaxctx.formats.image_features import read_image_features

BOXES = jaxctx.load_spec("boxes")


def gains():
    """Through the commands, and scored by the independent scorer."""
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for detector in DETECTORS:
            figures = []
            for fold in FOLDS:
                folder = Path(scratch, detector, fold[0])
                for words in voc2007.commands([detector], fold, folder):
                    harness.jaxctx(*words, cache=Path(scratch, "cache"))
                ids = voc2007.id_file(detector, fold[1]).read_text().split()
                truth = voc.read_truth(voc2007.ANNOTATIONS, ids)
                before, after = (
                    voc.mean_ap(voc.read_results(path, ids), truth)[1]
                    for path in (voc2007.results(detector), folder / "rescored")
                )
                expected = jaxctx.load(folder / "model.jaxctx").forecast.gain
                theirs = voc2007.rival("lightgbm_rescorer.py", detector, fold)["area_gain"]
                figures.append([before, expected, after - before, theirs])
            rows.append([detector, *np.mean(figures, 0)])
    rows.append(["mean", *np.mean([row[1:] for row in rows], 0)])
    columns = ["Detector", "mAP before", "Forecast", "Gain of `boxes`", "Gain of LightGBM", "Ratio"]
    harness.print_table("Gain", columns, [[*row, row[3] / row[4]] for row in rows])


def coco():
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in "boxes", "boxes-merge":
            figures = []
            for fit_on, score_on in FOLDS:
                found = jaxctx.read_detections(ROOT / f"coco/detr_{fit_on}.json")
                truth = jaxctx.read_truth(ROOT / f"coco/truth_{fit_on}.json")
                model = jaxctx.fit(jaxctx.load_spec(name), found, truth)
                old, new = ROOT / f"coco/detr_{score_on}.json", Path(scratch, "new.json")
                jaxctx.write_detections(jaxctx.predict(model, jaxctx.read_detections(old)), new)
                figures.append(
                    [_coco_ap(score_on, old), pycocotools(_coco_truth(score_on), new)[0]]
                )
            before, after = np.mean(figures, 0)
            rows.append([f"`{name}`", before, after, after - before])
    harness.print_table(
        "COCO AP on detr, by pycocotools", ["Spec", "Before", "After", "Gain"], rows
    )


def harm():
    """Each cell is the mean and, in brackets, the worst of both folds and of three draws."""
    cases = {f"{n} images": functools.partial(_few, count=n) for n in (30, 100, 300)}
    cases["40 images, 20 times each"] = _twins
    rows = []
    for detector in DETECTORS:
        seen = {name: [] for name in (*cases, "Cut at 0.25")}
        for fit_on, score_on in FOLDS:
            data, (new, truth) = read(detector, fit_on), read(detector, score_on)
            for name, make in cases.items():
                fitted = (jaxctx.fit(BOXES, *make(data, seed)) for seed in range(3))
                seen[name] += [gain(model, new, truth) for model in fitted]
            seen["Cut at 0.25"] += [
                gain(jaxctx.fit(BOXES, *data), new.take(new.score >= 0.25), truth)
            ]
        rows.append([detector, *(f"{np.mean(x):+.2f} ({min(x):+.2f})" for x in seen.values())])
    harness.print_table("Gain in hard cases: mean (worst)", ["Detector", *seen], rows)


def ablations():
    (voter,) = BOXES.voters

    def variant(steps=voter.boosting.refinement.steps, contexts=voter.contexts, **tree_keys):
        boosting = voter.boosting.replace(refinement=voter.boosting.refinement.replace(steps=steps))
        contexts = [c.replace(learner=c.learner.replace(**tree_keys)) for c in contexts]
        return BOXES.replace(voters=[voter.replace(boosting=boosting, contexts=contexts)])

    variants = {
        "Hard trees, Newton leaves": variant(steps=0, softness=0.0),
        "Hard trees, leaves refined": variant(softness=0.0),
        "Soft trees, Newton leaves": variant(steps=0),
        "Soft trees, leaves and gates refined (`boxes`)": BOXES,
        "The same with no votes from single neighbours": variant(contexts=voter.contexts[:1]),
    }
    rows = [[name, *(mean_gain(spec, d) for d in DETECTORS)] for name, spec in variants.items()]
    rows = [[*row, np.mean(row[1:])] for row in rows]
    harness.print_table("What each part adds", ["Model", *DETECTORS, "Mean"], rows)


def scene():
    rows = [["`boxes`", "none", mean_gain(BOXES, "detr")]]
    embeddings = read_image_features(ROOT / "dinov2_small.npz")
    for name, features in ("DINOv2-small", embeddings), ("GIST of the thumbnails", _gist()):
        spec = jaxctx.load_spec("boxes-scene")
        rows.append(["`boxes-scene`", name, mean_gain(spec, "detr", prepare=_adding(features))])
    harness.print_table("Scene context on detr", ["Spec", "Image features", "Gain"], rows)


def paper():
    def ours(name, detector):
        prepare = _adding(_gist()) if detector == "detr" else lambda found: found
        return [
            f"`{name}`",
            detector,
            mean_gain(jaxctx.load_spec(name), detector, "voc07", prepare),
        ]

    def theirs(title, script, *kind):
        figures = [voc2007.rival(script, "dpm", fold, *kind)["gain"] for fold in FOLDS]
        return [title, "dpm", np.mean(figures)]

    rows = [
        ours("cinbis-object", "dpm"),
        theirs("The paper's algorithm on scikit-learn", "sklearn_setboost.py"),
        theirs("Bag of words", "set_kernels.py", "bag"),
        theirs("Pyramid match kernel", "set_kernels.py", "pyramid"),
        *(ours(f"cinbis-{kind}", "detr") for kind in ("object", "scene", "combined")),
    ]
    harness.print_table("The paper's models", ["Model", "Detector", "11-point gain"], rows)


def _few(data, seed, count):
    images = np.sort(np.random.default_rng(seed).permutation(len(data[1].image_ids))[:count])
    return [rows.take_images(images) for rows in data]


def _twins(data, seed):
    """Corners move by 2% of the box. The copies of an image are numbered far apart."""
    random, many = np.random.default_rng(seed), []
    for rows in _few(data, seed, 40):
        copy = np.repeat(np.arange(20), len(rows))
        rows = rows.take(np.tile(np.arange(len(rows)), 20))
        rows = rows.on_images([str(i) for i in range(800)], np.arange(40))
        sides = np.tile(rows.boxes[:, 2:] - rows.boxes[:, :2], 2)
        boxes = rows.boxes + random.normal(0, 0.02, sides.shape) * sides
        many.append(replace(rows, image=rows.image + 40 * copy, boxes=boxes, image_files=None))
    found, truth = many
    score = found.score * random.uniform(0.97, 1, len(found))
    return replace(found, score=score), replace(truth, labelled_images=None)


@functools.cache
def _gist():
    paths = sorted((ROOT / "thumbnails").iterdir())
    return [path.stem for path in paths], jaxctx.gist_features(paths)


def _adding(features):
    return lambda found: with_image_features(found, *features)


def _coco_truth(half):
    return ROOT / f"coco/truth_{half}.json"


@functools.cache
def _coco_ap(half, path):
    return pycocotools(_coco_truth(half), path)[0]


if __name__ == "__main__":
    harness.run_sections(gains, coco, harm, ablations, scene, paper)
