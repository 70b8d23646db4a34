import dataclasses
import json

import numpy as np
import pytest

import jaxctx
from jaxctx import InputError


@pytest.mark.parametrize("ids", [(0, 1, 2), (1, 2, 3), (90, 7, 44)])
def test_any_category_numbers_with_no_info_area_or_iscrowd(scene, ids):
    found, truth = scene.coco_results(ids), scene.coco_truth(ids)
    assert truth["annotations"][0]["id"] == 0
    assert (
        scene.ap(scene.write("d.json", found), scene.write("t.json", truth)) == scene.ap().expected
    )


def test_roboflow_dummy_category_with_the_name_of_a_real_one(scene):
    truth = scene.coco_truth()
    truth["categories"].insert(0, {"id": 0, "name": "cat"})
    for image in truth["images"]:
        image["file_name"] = image["file_name"].replace(".jpg", "_jpg.rf.00f4ba19.jpg")
    for row, key in [(r, "id") for r in truth["images"]] + [
        (r, "image_id") for r in truth["annotations"]
    ]:
        row[key] = 100 - row[key]
    path = scene.write("export/_annotations.coco.json", truth)
    assert scene.ap(scene.found_as("voc"), path.parent) == scene.ap().expected


@pytest.mark.parametrize(
    "spell", [str, "{:06}".format, "{:06}.jpg".format, "val\\{:06}.png".format, float]
)
def test_ids_in_any_spelling_match_and_are_written_back(scene, spell):
    rows = [row | {"image_id": spell(row["image_id"])} for row in scene.coco_results()]
    path = scene.write("d.json", rows)
    assert scene.ap(path) == scene.ap().expected
    jaxctx.write_detections(jaxctx.read_detections(path), scene.folder / "out.json")
    assert repr(json.loads((scene.folder / "out.json").read_text())) == repr(rows)


def test_ultralytics_numbers_images_by_their_file_names(scene):
    truth = scene.coco_truth()
    for row, key in [(r, "id") for r in truth["images"]] + [
        (r, "image_id") for r in truth["annotations"]
    ]:
        row[key] -= 1
    assert scene.ap(truth=scene.write("t.json", truth)) == scene.ap().expected


@pytest.mark.parametrize("bare", [True, False])
def test_unknown_fields_come_out_unchanged(scene, bare):
    extra = {"segmentation": {"counts": 'a"score": 1', "score": 5}, "track_id": 2**70, "k": [1e-9]}
    rows = [extra | row for row in scene.coco_results()]
    whole = scene.coco_truth() | {"info": {"é": None}}
    path = scene.write("d.json", rows if bare else whole | {"annotations": rows})
    assert scene.ap(path) == scene.ap().expected
    found = jaxctx.read_detections(path)
    jaxctx.write_detections(dataclasses.replace(found, score=-found.score), scene.folder / "o.json")
    rows = [row | {"score": -row["score"]} for row in rows]
    written = json.loads((scene.folder / "o.json").read_text())
    assert written == (rows if bare else whole | {"annotations": rows})


def test_missed_objects_count_and_empty_images_hold_false_boxes(scene):
    scene.images, box = (1, 2, 3), (10, 10, 50, 50)
    scene.objects, scene.found = (
        [(1, 0, *box, 1), (2, 0, *box, 1)],
        [(1, 0, *box, 0.5), (3, 0, *box, 0.9)],
    )
    assert scene.ap() == 25
    assert (
        scene.ap(scene.write("none.json", "[]"))
        == scene.ap(scene.write("blank.json", "")).expected
        == 0
    )


def test_classes_that_the_truth_does_not_label_change_nothing(scene):
    rows = scene.coco_results()
    others = [row | {"category_id": 77, "score": row["score"] / 2} for row in rows]
    assert scene.ap(scene.write("d.json", rows + others)) == scene.ap().expected


@pytest.mark.parametrize("change", [lambda s: 100 * s, lambda s: np.log(s / (1 - s))])
def test_percentages_and_signed_scores(scene, change):
    rows = [row | {"score": change(row["score"])} for row in scene.coco_results()]
    assert scene.ap(scene.write("d.json", rows)) == scene.ap().expected


def test_faults_are_named(scene):
    truth = scene.coco_truth()
    twins = truth | {"images": [*truth["images"], {"id": 1, "file_name": "b.jpg"}]}
    for read, content, message in [
        (jaxctx.read_truth, scene.coco_results(), "list of results"),
        (jaxctx.read_truth, twins, "'000001.jpg', 'b.jpg'"),
        (jaxctx.read_truth, truth | {"images": truth["images"][1:]}, "`images` lacks: '1'"),
        (jaxctx.read_detections, truth, r"`score`.*annotations\[0\]"),
    ]:
        with pytest.raises(InputError, match=message):
            read(scene.write("bad.json", content))


def test_two_folders_with_one_file_name_are_both_named(scene):
    truth = scene.coco_truth()
    truth["images"][0]["file_name"], truth["images"][1]["file_name"] = "a/x.jpg", "b/x.jpg"
    found = jaxctx.as_detections({"x": {"boxes": [[0, 0, 9, 9]], "labels": [1], "scores": [1]}})
    with pytest.raises(InputError, match=r"'a/x.jpg', 'b/x.jpg'"):
        found.evaluate(jaxctx.read_truth(scene.write("t.json", truth)))


def test_the_roboflow_sample_is_the_voc_truth_it_was_made_from(real_data):
    sample = jaxctx.read_truth(real_data / "samples/roboflow_coco")
    ids = [name[:6] for name in sample.image_files]
    sample = sample.take_images(np.unique(ids, return_index=True)[1])  # it holds an image twice
    truth = jaxctx.read_truth(real_data / "voc2007/Annotations", only=ids)
    fields = {
        name: getattr(truth, name) for name in ("image_ids", "classes", "image", "label", "boxes")
    }
    assert (
        jaxctx.Detections(**fields, score=np.ones(len(truth))).evaluate(sample, metric="voc").ap
        > 99
    )
