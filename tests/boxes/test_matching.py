"""The matcher against pycocotools, the lvis package and the VOC yardstick."""

import dataclasses
import itertools
import json

import numpy as np
import pytest
import voc
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import jaxctx
from jaxctx.boxes import curves
from jaxctx.boxes.alignment import align
from jaxctx.boxes.matching import Matcher
from jaxctx.boxes.synthetic import synthetic_scenes
from jaxctx.boxes.thresholds import matching_threshold, operating_point

seeds = st.integers(0, 2**16)


def crowded(seed, images=6, boxes=300, objects=50, classes=3):
    """Objects that overlap each other on a coarse grid, so that IoUs tie and hit thresholds."""
    rng = np.random.default_rng(seed)
    lists = {
        "image_ids": tuple(map(str, range(1, images + 1))),
        "classes": tuple(f"c{i}" for i in range(classes)),
        "class_ids": tuple(range(1, classes + 1)),
    }
    low = rng.integers(0, 6, (objects, 2))
    truth = jaxctx.Truth(
        **lists,
        image=rng.integers(0, images, objects),
        label=rng.integers(0, classes, objects),
        boxes=np.hstack([low, low + rng.integers(6, 11, (objects, 2))]).astype(float),
        ignored=rng.random(objects) < 0.15,
    )
    near = rng.integers(0, objects, boxes)
    found = jaxctx.Detections(
        **lists,
        image=np.where(rng.random(boxes) < 0.9, truth.image[near], rng.integers(0, images, boxes)),
        label=np.where(rng.random(boxes) < 0.9, truth.label[near], rng.integers(0, classes, boxes)),
        boxes=truth.boxes[near] + rng.integers(-1, 2, (boxes, 4)),
        score=rng.normal(size=boxes),
    )
    return found, truth


def moved(rows, image):
    labelled = {"labelled_images": None} if isinstance(rows, jaxctx.Truth) else {}
    return dataclasses.replace(rows, image=image, **labelled)


def coco_rows(rows, **extra):
    sizes = rows.boxes[:, 2:] - rows.boxes[:, :2]
    return [
        {
            "id": i + 1,
            "image_id": int(rows.image[i]) + 1,
            "category_id": int(rows.label[i]) + 1,
            "bbox": [*rows.boxes[i, :2], *sizes[i]],
            "area": sizes[i].prod(),
            **{key: values[i].item() for key, values in extra.items()},
        }
        for i in range(len(rows))
    ]


def coco_file(truth):
    return {
        "info": {},
        "images": [{"id": int(name)} for name in truth.image_ids],
        "categories": [{"id": i, "name": f"c{i}", "frequency": "f"} for i in truth.class_ids],
        "annotations": coco_rows(truth, iscrowd=truth.ignored),
    }


def pycocotools_ap(document, results):
    known = COCO()
    known.dataset = document
    known.createIndex()
    judge = COCOeval(known, known.loadRes(results), "bbox")
    judge.params.areaRng, judge.params.maxDets = judge.params.areaRng[:1], [100]
    judge.evaluate()
    judge.accumulate()
    precision = judge.eval["precision"][:, :, :, 0, 0]
    return np.where(precision < 0, np.nan, precision).mean(1)


@given(seeds, st.sampled_from([(6, 3), (1, 2)]))
def test_coco_ap_agrees_with_pycocotools(seed, shape):
    found, truth = crowded(seed, images=shape[0], classes=shape[1])  # one image passes 100 a class
    expected = pycocotools_ap(coco_file(truth), coco_rows(found, score=found.score))
    ours = Matcher(found, truth, "coco").ap_by_threshold(found.score)
    np.testing.assert_allclose(ours, expected, atol=1e-9)


@given(seeds)
def test_voc_agrees_with_the_yardstick(seed):
    found, truth = crowded(seed)
    found = found.take(np.lexsort((-found.score, found.image)))
    names, inclusive = np.array(truth.classes)[truth.label], np.array([1, 1, 0, 0])
    known = {
        name: voc.Truth((0, 0), names[own], truth.boxes[own] + inclusive, truth.ignored[own])
        for i, name in enumerate(truth.image_ids)
        for own in [truth.image == i]
    }
    columns = found.image, found.label, found.score, found.boxes + inclusive
    theirs = voc.Detections(list(found.image_ids), list(found.classes), *columns)
    ours = [found.evaluate(truth, metric=metric).ap for metric in ("voc07", "voc")]
    assert ours == pytest.approx(voc.mean_ap(theirs, known))
    matcher, matched = Matcher(found, truth, "voc"), voc.match(theirs, known)
    assert (matcher.outcomes(found.score)[0] == voc.outcomes(found.score, matched)).all()
    np.testing.assert_allclose(matcher.best_iou, matched[1])


@pytest.mark.filterwarnings("ignore::DeprecationWarning:lvis")
@pytest.mark.parametrize("seed", range(4))
def test_lvis_ap_agrees_with_the_lvis_package(seed, tmp_path, monkeypatch):
    lvis = pytest.importorskip("lvis", reason="install it with `pip install --no-deps lvis`")
    monkeypatch.setattr(np, "float", float, raising=False)  # it is older than NumPy 1.24
    found, truth = crowded(seed, images=4, boxes=1300, objects=24, classes=8)
    document = coco_file(dataclasses.replace(truth, ignored=np.zeros(len(truth), bool)))
    for i, image in enumerate(document["images"]):
        present = sorted(set((truth.label[truth.image == i] + 1).tolist()))
        image["neg_category_ids"] = sorted(set(truth.class_ids) - set(present))[::2]
        image["not_exhaustive_category_ids"] = present[::2]
    (tmp_path / "lvis.json").write_text(json.dumps(document))
    judge = lvis.LVISEval(str(tmp_path / "lvis.json"), coco_rows(found, score=found.score), "bbox")
    judge.run()
    numbered = dataclasses.replace(found, classes=tuple(map(str, found.class_ids)))
    result = numbered.evaluate(jaxctx.read_truth(tmp_path / "lvis.json"))
    assert np.bincount(found.image).max() > 300
    assert (result.metric, result.ap) == ("lvis", pytest.approx(100 * judge.results["AP"]))
    assert result.ap_at[0.75] == pytest.approx(100 * judge.results["AP75"])


def test_what_the_truth_does_not_know_is_neither_right_nor_wrong():
    box, far = [0, 0, 9, 9], [50, 50, 59, 59]
    classes = ["whole", "partly", "absent", "unchecked"]
    truth = jaxctx.as_truth({"boxes": [box, box], "labels": [0, 1]}, classes=classes)
    truth = dataclasses.replace(truth, absent=((2,),), not_exhaustive=((1,),))
    results = {"boxes": [box, far] * 2 + [box] * 3, "labels": [0, 0, 1, 1, 2, 3, 9]}
    found = jaxctx.as_detections({name: results | {"scores": [1] * 7} for name in ("0", "new")})
    outcomes = Matcher(*align(found, truth), "voc").outcomes(found.score)[0]
    assert outcomes.tolist() == [1, 0, 1, -1, 0, -1, -1] + [-1] * 7


@given(seeds, st.sampled_from(["voc07", "voc", "coco", "lvis"]))
def test_tied_scores_do_not_depend_on_the_order_of_rows(seed, metric):
    found, truth = crowded(seed, images=2, boxes=700)
    found = dataclasses.replace(found, score=found.score.round())
    shuffled = found.take(np.random.default_rng(seed).permutation(len(found)))
    assert found.evaluate(truth, metric=metric) == shuffled.evaluate(truth, metric=metric)


@given(seeds, st.sampled_from(["voc07", "voc", "coco"]))
def test_a_weight_is_that_many_copies_of_the_image(seed, metric):
    found, truth = crowded(seed)
    weights = np.random.default_rng(seed).integers(0, 3, 6)

    def copied(rows):
        row, copy = np.nonzero(weights[rows.image, None] > np.arange(2))
        ids = tuple(map(str, range(12)))
        wide = rows.on_images(ids, 2 * np.arange(6)).take(row)
        return moved(wide, wide.image + copy)

    expected = Matcher(copied(found), copied(truth), metric).average_precision(copied(found).score)
    matcher = Matcher(found, truth, metric)
    np.testing.assert_allclose(matcher.average_precision(found.score, weights), expected)
    resampled = matcher.resampled_ap(found.score, np.arange(6)[::-1], weights[None, ::-1])
    np.testing.assert_allclose(resampled[0], expected)


@pytest.mark.parametrize("metric", ["voc07", "voc", "coco"])
def test_coarser_curves_keep_the_width_of_the_interval(metric, monkeypatch):
    found, truth = synthetic_scenes(3000, 4, 100)
    noise = np.random.default_rng(0).normal(0, 0.1, len(found))
    worse = dataclasses.replace(found, score=found.score + noise)
    coarse = worse.evaluate(truth, metric=metric, against=found).interval
    monkeypatch.setattr(curves, "_ENOUGH_STEPS", 10**9)
    exact = worse.evaluate(truth, metric=metric, against=found).interval
    assert coarse != exact
    assert np.mean(coarse) == pytest.approx(np.mean(exact))
    assert np.ptp(coarse) == pytest.approx(np.ptp(exact), rel=0.1)


@given(seeds, st.sampled_from(["precision", "recall"]))
def test_the_matching_threshold_is_the_best_of_all_cut_offs(seed, keep):
    found, truth = crowded(seed, boxes=80)
    matcher = Matcher(found, truth, "voc")
    new = (found.score + 6 * matcher.best_iou).round(1)
    other = "recall" if keep == "precision" else "precision"
    old = getattr(operating_point(matcher, found.score, 0.3), keep)
    points = [operating_point(matcher, new, cut) for cut in np.unique(new)]
    chosen = matching_threshold(matcher, found.score, new, 0.3, keep)
    assert getattr(chosen, keep) >= old
    assert getattr(chosen, other) == max(
        getattr(p, other) for p in points if getattr(p, keep) >= old
    )


def test_the_interval_holds_the_true_gain_and_widens_for_twins():
    found, truth = crowded(0, images=60, boxes=1200, objects=300)
    rng = np.random.default_rng(0)
    rivals = [dataclasses.replace(found, score=rng.normal(size=len(found))) for _ in range(41)]
    intervals = [
        a.evaluate(truth, metric="voc", against=b).interval for a, b in itertools.pairwise(rivals)
    ]
    assert sum(low < 0 < high for low, high in intervals) >= 34  # no scores are better than others
    gains = [(low + high) / 2 for low, high in intervals]
    assert np.mean(np.diff(intervals)) < 6 * np.std(gains)

    def twins(rows):
        wide = rows.on_images([str(i) for i in range(600)], np.arange(60))
        wide = wide.take(np.repeat(np.arange(len(rows)), 10))
        return moved(wide, wide.image + 60 * np.tile(np.arange(10), len(rows)))

    def width(groups):
        after, before = twins(rivals[0]), twins(rivals[1])
        return np.ptp(
            after.evaluate(twins(truth), metric="voc", against=before, groups=groups).interval
        )

    assert width({str(i): i % 60 for i in range(600)}) > 2 * width({str(i): i for i in range(600)})


def test_real_voc_results_agree_with_the_yardstick(real_data):
    folder = real_data / "voc2007"
    ids = (folder / "splits/test_odd.txt").read_text().split()[:600]
    found = jaxctx.read_detections(folder / "results/dpm", only=ids)
    truth = jaxctx.read_truth(folder / "Annotations", only=ids)
    theirs = (
        voc.read_results(folder / "results/dpm", ids),
        voc.read_truth(folder / "Annotations", ids),
    )
    ours = [found.evaluate(truth, metric=metric).ap for metric in ("voc07", "voc")]
    assert ours == pytest.approx(voc.mean_ap(*theirs), abs=1e-6)


def test_real_coco_results_agree_with_pycocotools(real_data):
    results, known = (
        real_data / "voc2007/coco/detr_odd.json",
        real_data / "voc2007/coco/truth_odd.json",
    )
    expected = pycocotools_ap(json.loads(known.read_text()), str(results))
    ours = jaxctx.read_detections(results).evaluate(jaxctx.read_truth(known))
    assert ours.ap == pytest.approx(100 * np.mean(expected), abs=1e-3)
