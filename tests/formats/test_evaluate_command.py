"""`boxes evaluate`, and the options that all box commands share."""

import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import jaxctx
from jaxctx import InputError
from jaxctx.cli.box_inputs import BoxInputs


def test_gain_interval_and_threshold(scene, command):
    before = scene.voc_results("before")
    old_ap = scene.ap().expected
    scene.found = scene.found[::2]
    words = ["boxes", "evaluate", "--truth", scene.voc_truth(), "--detections", scene.voc_results()]
    words += ["--against", before, "--groups", r"^\d{5}|x", "--threshold", 0.5]
    result = json.loads(command(*words, "--json").stdout)
    assert (result["metric"], result["ap"], result["before"]) == ("voc", 100, pytest.approx(old_ap))
    assert result["interval"] is None  # there are four groups
    misses = sum(row[6] < 0.5 for row in scene.found)
    assert [result["at_threshold"][key] for key in ("misses", "false_alarms")] == [misses, 0]
    done = command(*words[:8])
    assert f"Gain +{100 - old_ap:.2f}, 95% interval" in done.stdout
    assert "30 on both sides, 0 in the truth only" in done.stderr


def test_bad_input_is_one_message(scene, command):
    files = "--truth", scene.truth_as("coco"), "--detections", scene.found_as("coco")
    done = command("boxes", "evaluate", *files, "--metric", "map", code=2)
    assert "'voc07'" in done.stderr
    assert done.stdout == ""


def test_scoring_coco_files_imports_neither_jax_nor_polars(scene):
    files = "--truth", scene.truth_as("coco"), "--detections", scene.found_as("coco")
    words = [sys.executable, "-X", "importtime", "-m", "jaxctx", "boxes", "evaluate", *files]
    lines = subprocess.run(words, capture_output=True, text=True, check=True).stderr.splitlines()
    assert {"numpy", "jax", "polars"} & {line.rpartition("|")[2].strip() for line in lines} == {
        "numpy"
    }


def test_remarks_count_images_and_unlabelled_classes(scene, capsys):
    scene.objects = [row for row in scene.objects if row[0] > 3]
    scene.found = [row for row in scene.found if row[0] < 29] + [(1, 9, 1, 1, 9, 9, 0.5)]
    (scene.found_as("yolo") / "classes.txt").unlink()
    BoxInputs(detections=[scene.folder / "predictions"], truth=scene.truth_as("yolo")).load()
    text = capsys.readouterr().err
    assert "25 on both sides, 2 in the truth only, 3 in the detections only" in text
    assert "1 detections are of 1 classes that the truth does not label" in text


def test_only_and_groups_reach_numbered_results_through_the_truth(scene):
    truth = scene.coco_truth()
    for image in truth["images"]:
        image["file_name"] = f"clip{image['id'] % 2}_{image['id']}.jpg"
    files = {"detections": [scene.found_as("coco")], "only": scene.write("ids", "clip1_3\nclip0_4")}
    path = scene.write("t.json", truth)
    (found,), _, groups = BoxInputs(**files, truth=path, groups=r"clip\d").load()
    assert (len(found), groups) == (12, {"3": "clip1", "4": "clip0"})
    assert len(BoxInputs(**files, image_info=path).load()[0][0]) == 12


def test_sizes_come_from_image_info_then_the_truth_then_the_images(scene):
    (scene.folder / "small").mkdir()
    for image in scene.images:
        Image.new("L", (64, 48)).save(scene.folder / f"small/{image:06}.png")
    inputs = BoxInputs(detections=[scene.found_as("voc")], images=scene.folder / "small")
    with pytest.raises(InputError, match=r"64 x 48.*--image-info"):
        inputs.load()
    inputs = dataclasses.replace(inputs, truth=scene.voc_truth())
    (found,), _, _ = inputs.load()
    assert found.image_sizes[0].tolist() == [640, 512]
    assert inputs.image_paths(found)[0].name == "000001.png"
    scene.width = 800
    (found,), _, _ = dataclasses.replace(inputs, image_info=scene.truth_as("coco")).load()
    assert found.image_sizes[0].tolist() == [800, 512]


def test_features_follow_their_ids_and_none_may_be_missing(scene):
    path = scene.folder / "f.npz"
    inputs = BoxInputs(detections=[scene.found_as("voc")], image_features=path)
    np.savez(path, ids=np.arange(30, 0, -1), features=np.arange(30, 0, -1)[:, None])
    assert inputs.load()[0][0].image_features[:, 0].tolist() == list(scene.images)
    np.savez(path, ids=np.arange(30), features=np.ones((30, 2)))
    with pytest.raises(InputError, match=r"f.npz.*'000030'"):
        inputs.load()
    np.savez(path, ids=np.array([None]), features=np.ones((1, 2)))
    with pytest.raises(InputError, match="list of strings"):
        inputs.load()


@pytest.mark.parametrize("format", ["voc", "yolo"])
def test_conversion_to_coco_takes_the_numbers_of_image_info(scene, format):
    inputs = BoxInputs(detections=[scene.found_as(format)], image_info=scene.truth_as("coco"))
    inputs.rescore(scene.folder / "out.json", None, lambda sources: sources[0])
    written = json.loads((scene.folder / "out.json").read_text())
    assert sorted(written, key=lambda row: row["score"]) == sorted(
        scene.coco_results(), key=lambda row: row["score"]
    )
    with pytest.raises(InputError, match="overwrite the input"):
        inputs.rescore(inputs.image_info, None, lambda sources: sources[0])


def test_a_class_map_is_for_the_model_and_leaves_the_file_as_it_was(scene):
    def change(sources):
        assert sources[0].classes == ("pet", "3")
        return sources[0]

    inputs = BoxInputs(detections=[scene.found_as("coco")], class_map="1=pet,2=pet")
    inputs.rescore(scene.folder / "out.json", None, change)
    assert jaxctx.read_detections(scene.folder / "out.json").class_ids == (1, 2, 3)
