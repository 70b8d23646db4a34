"""Detections and truth that do not belong together are refused, with what would fit."""

import dataclasses
import shlex

import numpy as np
import pytest

import jaxctx
from jaxctx import InputError
from jaxctx.boxes.alignment import align
from jaxctx.boxes.class_names import match_classes, rename_classes
from jaxctx.formats.id_lists import read_class_map

COCO_91 = [i for i in range(1, 91) if i not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


def test_no_ids_in_common(scene):
    rows = [row | {"image_id": f"frame{row['image_id']}"} for row in scene.coco_results()]
    with pytest.raises(InputError, match=r"0 in common.*'frame1'.*'1'.*--only"):
        scene.ap(scene.write("d.json", rows))


def test_detections_for_a_small_part_need_a_list(scene):
    scene.found = [row for row in scene.found if row[0] <= 15]
    with pytest.raises(InputError, match=r"15 in common.*'16'.*--only"):
        scene.ap()
    found = jaxctx.read_detections(scene.found_as("coco"), only=scene.images)
    assert 20 < found.evaluate(jaxctx.read_truth(scene.truth_as("coco")), metric="voc").ap < 60


def test_images_that_nobody_labelled_are_left_out(scene):
    clean = scene.ap().expected
    scene.found += [(image + 100, *rest) for image, *rest in scene.found]
    assert scene.ap() == clean


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (range(80), range(1, 81)),
        (range(1, 81), range(80)),
        (range(80), COCO_91),
        (range(1, 81), COCO_91),
    ],
)
def test_the_class_map_in_the_message_mends_the_classes(make_scene, ours, theirs):
    scene = make_scene(images=150, names=[f"class {i}" for i in range(80)])
    found = jaxctx.read_detections(scene.write("d.json", scene.coco_results(ours)))
    truth = jaxctx.read_truth(scene.write("t.json", scene.coco_truth(theirs)))
    with pytest.raises(InputError, match="boxes fit the truth but their classes do not") as error:
        align(found, truth)
    mended = rename_classes(found, read_class_map(shlex.split(str(error.value))[-1]))
    assert mended.evaluate(truth, metric="voc").ap == scene.ap()


def test_numbers_against_names_get_a_class_map(scene):
    with pytest.raises(InputError, match="--class-map '1=cat,2=dog,3=traffic light'"):
        scene.ap(truth=scene.voc_truth())


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda x, y, w, h: [x, y, x + w, y + h], "detections seem to be x1 y1 x2 y2"),
        (lambda x, y, w, h: [x + w / 2, y + h / 2, w, h], "seem to be (centre|top left)"),
        (lambda x, y, w, h: [y, x, h, w], "y before x"),
        (lambda x, y, w, h: [x / 640, y / 512, w / 640, h / 512], "detections are normalised"),
        (lambda *box: [2 * number for number in box], "--image-info"),
    ],
)
def test_the_reading_that_would_fit_is_named(scene, write, message):
    rows = [row | {"bbox": write(*row["bbox"])} for row in scene.coco_results()]
    with pytest.raises(InputError, match=message):
        scene.ap(scene.write("d.json", rows))


@pytest.mark.parametrize("format", ["voc", "csv"])
def test_width_and_height_in_place_of_corners(scene, format):
    scene.found = [(i, c, x, y, x2 - x, y2 - y, s) for i, c, x, y, x2, y2, s in scene.found]
    with pytest.raises(InputError, match="x y width height, where x1 y1 x2 y2"):
        scene.ap(scene.found_as(format))


def test_a_poor_detector_is_scored_and_not_refused(scene):
    rng = np.random.default_rng(0)
    found = jaxctx.read_detections(scene.found_as("coco"))
    truth = jaxctx.read_truth(scene.truth_as("coco"))
    for _ in range(20):
        guessed = dataclasses.replace(found, label=rng.permutation(found.label))
        lost = dataclasses.replace(found, boxes=rng.permutation(found.boxes))
        assert max(poor.evaluate(truth).ap for poor in (guessed, lost)) < 30


def test_a_model_finds_its_classes_by_name_or_by_number():
    def places(labels, names=None):
        result = {"boxes": np.ones((len(labels), 4)), "labels": labels, "scores": [1] * len(labels)}
        found = jaxctx.as_detections(result, classes=names)
        return match_classes(found, ["cat", "traffic light", "tv"], [3, 1, 7])[found.label].tolist()

    assert places([1, 3, 4]) == [1, 0, -1]
    assert places(["Traffic_Light", "dog"]) == [1, -1]
    assert places([3, 7], {3: "cat", 7: "television"}) == [0, 2]
    assert places([1, 7], {1: "cat", 7: "television"}) == [0, -1]
