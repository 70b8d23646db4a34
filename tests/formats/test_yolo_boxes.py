import numpy as np
import pytest

import jaxctx
from jaxctx import InputError
from jaxctx.boxes.image_facts import with_image_info


def test_a_missing_file_means_no_objects_or_no_detections(scene):
    scene.objects = [row for row in scene.objects if row[0] > 3]
    scene.found = [row for row in scene.found if row[0] < 28]
    found, truth = scene.found_as("yolo"), scene.truth_as("yolo")
    assert scene.ap(found, truth) == scene.ap().expected
    ids = [f"{i:06}" for i in scene.images]
    listed = jaxctx.read_detections(found, only=ids).evaluate(
        jaxctx.read_truth(truth, only=ids), metric="voc"
    )
    assert listed.ap == scene.ap()


@pytest.mark.parametrize(
    ("labels", "text"),
    [
        ("labels/val", "path: /moved/away\nval: images/val\nnames:\n  0: cat\n  1: no\n  2: 3d"),
        ("valid/labels", "train: ../train/images\nval: ../valid/images\nnames: [cat, 'no', 3d]"),
        ("labels/val", "val: val.txt\ntest:\nnames: [cat, no, 3d]"),
    ],
)
def test_data_files_of_ultralytics_and_roboflow(scene, labels, text):
    (scene.yolo(f"set/{labels}", scene.objects, scores=False) / "classes.txt").unlink()
    images = [f"{labels.replace('labels', 'images')}/{i:06}.jpg" for i in range(1, 33)]
    for image in images:
        scene.write(f"set/{image}", "")
    scene.write("set/val.txt", "".join(f"./{image}\n" for image in images))
    for path in (
        scene.write("set/data.yaml", text),
        scene.folder / "set",
        scene.folder / "set" / labels,
    ):
        truth = jaxctx.read_truth(path)
        assert (truth.classes, len(truth.image_ids), len(truth)) == (("cat", "no", "3d"), 32, 90)


def test_polygons_are_their_boxes_and_track_ids_are_kept(scene):
    scene.write("labels/a.txt", "0 0.25 0.5 0.75 0.25 0.5 1\n")
    assert jaxctx.read_truth(scene.folder / "labels").boxes.tolist() == [[0.25, 0.25, 0.75, 1]]
    scene.write("tracks/a.txt", "0 0.5 0.5 0.1 0.1 0.75 12\n")
    found = jaxctx.read_detections(scene.folder / "tracks")
    jaxctx.write_detections(found, scene.folder / "out")
    assert found.score.tolist() == [0.75]
    assert (scene.folder / "out/a.txt").read_text() == "0 0.5 0.5 0.1 0.1 0.75 12\n"


def test_faults_are_named(scene):
    with pytest.raises(InputError, match="save_conf=True"):
        jaxctx.read_detections(scene.truth_as("yolo"))
    with pytest.raises(InputError, match="go to --detections"):
        jaxctx.read_truth(scene.found_as("yolo"))
    with pytest.raises(InputError, match="--image-info or --images"):
        scene.ap(scene.found_as("voc"), scene.truth_as("yolo"))
    with pytest.raises(InputError, match=r"a.txt, line 1.*finite"):
        jaxctx.read_detections(scene.write("lost/a.txt", "0 nan nan nan nan nan\n").parent)
    scene.write("pixels/a.txt", "0 100 100 30 30\n")
    with pytest.raises(InputError, match=r"a.txt, line 1: the box is in pixels"):
        jaxctx.read_truth(scene.folder / "pixels")


def test_the_sample_is_the_voc_truth_it_was_made_from(real_data):
    labels = jaxctx.read_truth(real_data / "samples/yolo_labels")
    truth = jaxctx.read_truth(real_data / "voc2007/Annotations", only=labels.image_ids)
    boxes = with_image_info(labels, truth).in_coordinates("pixels").boxes
    distance = np.abs(boxes[:, None] - truth.boxes).max(-1) + 99 * (
        labels.image[:, None] != truth.image
    )
    assert len(labels.image_ids) == 40
    assert distance.min(1).max() < 1.01
