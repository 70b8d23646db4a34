import numpy as np
import pytest

import jaxctx
from jaxctx import InputError

BOX = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"


def test_parts_fractions_missing_difficult_and_size_0(scene):
    part = f"<part><name>head</name>{BOX.format(2, 2, 3, 3)}</part>"
    text = f"""<?xml version="1.0" encoding="ISO-8859-1"?>
    <annotation><size><width>0</width><height>0</height></size>
      <object>{part}<name> caf\xe9 &amp; bar </name>{BOX.format(1, 1, 10, 20.5)}</object>
      <object><name>b</name><difficult>1</difficult>{BOX.format(5, 5, 5, 5)}</object>
    </annotation>"""
    (scene.folder / "x.xml").write_bytes(text.encode("latin-1"))
    truth = jaxctx.read_truth(scene.folder)
    assert [truth.classes[i] for i in truth.label] == ["café & bar", "b"]
    assert truth.boxes.tolist() == [[0, 0, 10, 20.5], [4, 4, 5, 5]]
    assert truth.ignored.tolist() == [False, True]
    assert np.isnan(truth.image_sizes).all()
    assert truth.metric == "voc"


@pytest.mark.parametrize("entity", ['"dog"', 'SYSTEM "{}"'])
def test_entities_are_not_expanded(scene, entity):
    entity = entity.format(scene.write("private.md", "dog").as_uri())
    body = f"<annotation><object><name>&e;</name>{BOX.format(1, 1, 2, 2)}</object></annotation>"
    with pytest.raises(InputError, match="entities are not expanded"):
        jaxctx.read_truth(scene.write("x.xml", f"<!DOCTYPE a [<!ENTITY e {entity}>]>{body}"))


@pytest.mark.parametrize("prefix", ["comp4_det_val_", "comp3_1f-2e_det_test_", "det_test_", ""])
def test_result_files_keep_their_names(scene, prefix):
    folder = scene.voc_results(prefix=prefix)
    assert scene.ap(folder) == scene.ap().expected
    jaxctx.write_detections(jaxctx.read_detections(folder), scene.folder / "out")
    names = [sorted(file.name for file in f.iterdir()) for f in (folder, scene.folder / "out")]
    assert names[0] == names[1]


def test_a_class_with_no_file_is_left_out_and_an_empty_file_scores_0(scene):
    truth, folder = jaxctx.read_truth(scene.voc_truth()), scene.voc_results()
    whole = jaxctx.read_detections(folder)
    (folder / "comp4_det_test_cat.txt").unlink()
    (folder / "comp4_det_test_dog.txt").write_text("")
    part = jaxctx.read_detections(folder, only=truth.image_ids)
    light = whole.evaluate(truth).per_class["traffic light"]
    assert part.evaluate(truth).per_class == {"dog": 0, "traffic light": light}
    assert part.evaluate(truth).not_searched == ("cat",)
    assert part.evaluate(truth, against=whole).per_class["cat"] == 0


def test_ids_may_have_spaces_but_a_column_too_many_is_refused(scene):
    found = jaxctx.read_detections(scene.write("r/det_a_cat.txt", "my photo 2 0.5 1 1 9 9\n"))
    assert (found.image_ids, found.score.tolist()) == (("my photo 2",), [0.5])
    with pytest.raises(InputError, match="line 1"):
        jaxctx.read_detections(scene.write("r/det_a_cat.txt", "photo 0.5 1 1 9 9 3\n"))


def test_two_result_files_for_one_class_are_refused(scene):
    scene.voc_results(prefix="comp4_det_val_")
    with pytest.raises(InputError, match=r"test_cat.*val_cat"):
        jaxctx.read_detections(scene.voc_results())


def test_an_id_that_the_truth_lacks_is_refused(scene):
    with pytest.raises(InputError, match=r"1 of the 2 ids.*'999'"):
        jaxctx.read_truth(scene.voc_truth(), only=[1, 999])


def test_the_bccd_sample(real_data):
    folder = real_data / "samples/bccd_voc"
    truth = jaxctx.read_truth(folder)
    assert len(truth) == sum(file.read_text().count("<object>") for file in folder.glob("*.xml"))
    first = truth.only(["BloodImage_00007"])
    assert (first.classes[first.label[0]], *first.boxes[0]) == ("WBC", 192, 91, 387, 285)
