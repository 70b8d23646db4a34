"""Fusing detectors on VOC 2007, beside Weighted Boxes Fusion tuned on the same half."""

import functools
import itertools
import warnings

import harness
import numpy as np
import voc
import voc2007
import wbf_fusion
from voc2007 import FOLDS, read

import jaxctx

THREE = "yolov2", "yolov3", "tiny_yolo"


def ap(found, half, metric):
    return jaxctx.evaluate(found, read("yolov2", half)[1], metric=metric).ap


@functools.cache
def ours(detectors, fold, metric):
    old, new = ([read(name, half)[0] for name in detectors] for half in fold)
    model = jaxctx.fit(jaxctx.load_spec("boxes"), old, read("yolov2", fold[0])[1], metric=metric)
    return ap(jaxctx.predict(model, new), fold[1], metric)


@functools.cache
def weighted_boxes_fusion(detectors, fold):
    ids = [voc2007.id_file("yolov2", half).read_text().split() for half in fold]
    old, new = ([voc.read_results(voc2007.results(d), part) for d in detectors] for part in ids)
    weights, overlap = wbf_fusion.tune(old, voc.read_truth(voc2007.ANNOTATIONS, ids[0]))
    fused = wbf_fusion.fuse(new, weights, iou_thr=overlap)
    return jaxctx.Detections(
        image_ids=tuple(fused.ids),
        classes=tuple(fused.classes),
        image=fused.image,
        label=fused.label,
        score=fused.score,
        boxes=fused.boxes - np.array([1, 1, 0, 0]),
    )


def row(detectors, metric="voc"):
    figures = []
    for fold in FOLDS:
        alone = {
            name: ap(read(name, fold[1])[0], fold[1], metric) for name in detectors if name in THREE
        }
        best = max(alone, key=alone.__getitem__)
        theirs = np.nan  # WBF takes neither signed scores nor other classes
        if "dpm" not in detectors:
            theirs = ap(weighted_boxes_fusion(detectors, fold), fold[1], metric)
        after = np.array([ours((best,), fold, metric), theirs, ours(detectors, fold, metric)])
        figures.append([alone[best], *after - alone[best]])
    return [" + ".join(detectors), metric, *np.mean(figures, 0)]


def main():
    warnings.simplefilter("ignore")  # WBF remarks on each box that has no area
    rows = [row(THREE), row(THREE, "coco"), *map(row, itertools.combinations(THREE, 2))]
    rows.append(row((*THREE, "dpm")))
    columns = ["Sources", "Metric", "Best alone", "Gain: it, rescored", "WBF", "`boxes`"]
    harness.print_table("Fusion", columns, rows)


if __name__ == "__main__":
    main()
