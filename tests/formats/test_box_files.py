"""What holds for every format of boxes."""

import codecs
import dataclasses
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxctx
from jaxctx import InputError
from jaxctx.boxes.alignment import align, put_together
from jaxctx.boxes.class_names import name_classes
from jaxctx.boxes.image_facts import with_image_info

FORMATS = ["coco", "voc", "yolo", "csv", "tsv", "parquet", "jsonl"]
TRUTH_FORMATS = [*FORMATS, "labelme"]


def files_of(path):
    return sorted(path.iterdir()) if path.is_dir() else [path]


def output(scene, format):
    suffix = {"coco": ".json", "voc": "", "yolo": ""}.get(format, f".{format}")
    return scene.folder / f"out{suffix}"


def informed(scene, path):
    """The detections with the names and sizes that the truth has, in pixels."""
    info = jaxctx.read_truth(scene.truth_as("coco"))
    found = with_image_info(jaxctx.read_detections(path), info)
    return name_classes(found, info.classes, info.class_ids)


def rows(found):
    boxes = found.in_coordinates("pixels").boxes.round(4).tolist()
    ids = [int(name.removesuffix(".jpg")) for name in found.image_ids]
    columns = zip(found.image, found.label, boxes, found.score, strict=True)
    return sorted((ids[i], found.classes[c], *box, score) for i, c, box, score in columns)


def expected(scene):
    return sorted((i, scene.names[c], *rest) for i, c, *rest in scene.found)


@pytest.mark.parametrize("format", TRUTH_FORMATS)
def test_truth_in_any_format_gives_the_same_ap(scene, format):
    found = informed(scene, scene.found_as("voc"))
    assert found.evaluate(jaxctx.read_truth(scene.truth_as(format)), metric="voc").ap == scene.ap()
    assert 50 < scene.ap().expected < 99


@pytest.mark.parametrize("format", FORMATS)
def test_detections_in_any_format_give_the_same_ap(scene, format):
    assert scene.ap(scene.found_as(format)) == scene.ap().expected


@pytest.mark.parametrize("source", FORMATS)
@pytest.mark.parametrize("target", FORMATS)
def test_converting_moves_no_box(scene, source, target):
    jaxctx.write_detections(informed(scene, scene.found_as(source)), output(scene, target), target)
    assert rows(informed(scene, output(scene, target))) == expected(scene)


@pytest.mark.parametrize("format", FORMATS)
@given(scores=st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=18, max_size=18))
@settings(max_examples=5)
def test_any_scores_come_back_exactly_on_the_same_rows(make_scene, format, scores):
    scene = make_scene(images=3)
    found = jaxctx.read_detections(scene.found_as(format))
    jaxctx.write_detections(
        dataclasses.replace(found, score=np.array(scores)), output(scene, format)
    )
    again = jaxctx.read_detections(output(scene, format))
    assert again.score.tolist() == scores
    assert (again.image_ids, again.classes) == (found.image_ids, found.classes)
    for field in "image", "label", "boxes":
        assert (getattr(again, field) == getattr(found, field)).all()


@pytest.mark.parametrize("format", ["voc", "yolo", "csv", "tsv", "jsonl"])
def test_unchanged_scores_give_the_same_text(scene, format):
    source = scene.found_as(format)
    found, _ = align(jaxctx.read_detections(source), jaxctx.read_truth(scene.truth_as("coco")))
    jaxctx.write_detections(found, output(scene, format))
    written = [file.read_text().strip() for file in files_of(output(scene, format))]
    assert written == [file.read_text().strip() for file in files_of(source)]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("says_so", [True, False])
def test_new_rows_are_written_in_the_spelling_that_was_read(scene, format, says_so):
    read = jaxctx.read_detections(scene.found_as(format))
    found, _ = align(read, jaxctx.read_truth(scene.truth_as("coco")))
    moved = dataclasses.replace(found, boxes=found.boxes / 2).take(np.arange(len(found)) % 6 < 5)
    moved = dataclasses.replace(moved, origin_row=None) if says_so else moved
    jaxctx.write_detections(moved, output(scene, format))
    assert jaxctx.read_detections(output(scene, format)).image_ids == read.image_ids
    assert rows(informed(scene, output(scene, format))) == rows(moved)


@pytest.mark.parametrize("format", FORMATS)
def test_a_second_source_adds_its_images_and_classes(make_scene, format):
    scene, wider = make_scene(images=4), make_scene(images=6, names=("Dog", "bird"))
    sources = informed(scene, scene.found_as(format)), informed(wider, wider.found_as("voc"))
    first, second = put_together([sources[0], dataclasses.replace(sources[1], class_ids=None)])
    assert first.classes == second.classes == ("cat", "dog", "traffic light", "bird")
    fields = {name: getattr(second, name) for name in ("image", "label", "score", "boxes")}
    jaxctx.write_detections(
        dataclasses.replace(first, **fields, origin_row=None), output(scene, format)
    )
    info = jaxctx.read_truth(wider.truth_as("voc"))
    again = with_image_info(jaxctx.read_detections(output(scene, format)), info)
    assert rows(again) == sorted((i, name.lower(), *rest) for i, name, *rest in expected(wider))


@pytest.mark.parametrize("format", FORMATS)
def test_no_boxes_at_all(scene, format):
    found = informed(scene, scene.found_as(format))
    jaxctx.write_detections(found.take(np.zeros(len(found), bool)), output(scene, format))
    assert scene.ap(output(scene, format)) == 0


@pytest.mark.parametrize("format", FORMATS)
def test_only_keeps_those_images_however_they_are_spelt(scene, format):
    found = jaxctx.read_detections(scene.found_as(format), only=["000002.JPG", 5, "a/000007"])
    jaxctx.write_detections(found, output(scene, format))
    kept = [row for row in expected(scene) if row[0] in (2, 5, 7)]
    assert rows(informed(scene, output(scene, format))) == kept
    assert len(jaxctx.read_truth(scene.truth_as(format), only=["000002", "000005"])) == 6
    with pytest.raises(InputError, match=r"'x1'.*--only"):
        jaxctx.read_detections(scene.found_as(format), only=["x1"])


@pytest.mark.parametrize("format", [format for format in TRUTH_FORMATS if format != "parquet"])
def test_windows_text_and_stray_files(scene, format):
    found, truth = scene.found_as(format.replace("labelme", "voc")), scene.truth_as(format)
    for path in found, truth:
        for file in files_of(path):
            text = file.read_bytes().replace(b"\n", b"\r\n\r\n")
            if file.suffix == ".txt" and file.name != "classes.txt":
                text = text.replace(b" ", b" \t")
            file.write_bytes(codecs.BOM_UTF8 + text)
        for stray in [".DS_Store", "Thumbs.db", "._000001.txt", "._1.xml"] * path.is_dir():
            (path / stray).write_bytes(b"\0\xff")
        if path.is_dir():
            (path / "README.txt").write_text("Exported on 3 May 2024\n")
    assert scene.ap(found, truth) == scene.ap().expected


@pytest.mark.parametrize("format", FORMATS)
def test_class_names_in_any_script(make_scene, format):
    scene = make_scene(names=("potted_plant_2", "crème brûlée", "信号機"))
    found = informed(scene, scene.found_as(format))
    jaxctx.write_detections(found, scene.folder / "out", "voc")
    assert rows(jaxctx.read_detections(scene.folder / "out")) == expected(scene)


@pytest.mark.parametrize("format", FORMATS)
def test_boxes_may_leave_the_image_or_have_no_width(scene, format):
    clean = scene.ap().expected
    scene.found += [
        (1, 0, -30, -5, 700, 600, -2.5),
        (2, 1, 50, 50, 50, 90, -7),
        (2, 1, 9, 9, 8, 9, -9),
    ]
    assert scene.ap(scene.found_as(format)) == clean


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("column", [4, 6])
@pytest.mark.parametrize("number", [float("nan"), float("inf")])
def test_numbers_that_are_not_finite_are_refused_by_row(scene, format, column, number):
    bad = list(scene.found[0])
    bad[column] = number
    scene.found.insert(1, tuple(bad))
    path = scene.found_as(format)
    place = {"coco": r"\$\[1\]", "voc": "line 2", "yolo": "line 2", "csv": "row 3", "tsv": "row 3"}
    with pytest.raises(InputError, match=f"{path}.*{place.get(format, 'row 2')}"):
        jaxctx.read_detections(path)


@pytest.mark.parametrize("format", FORMATS)
def test_a_cut_off_file_is_refused(scene, format):
    path = scene.found_as(format)
    file = files_of(path)[0]
    file.write_bytes(file.read_bytes()[:-35])
    place = "damaged" if format == "parquet" else r"(line|row) \d"
    with pytest.raises(InputError, match=f"{file}.*{place}"):
        jaxctx.read_detections(path)


@pytest.mark.parametrize("format", ["voc", "yolo", "labelme"])
def test_two_files_with_one_id_are_both_named(scene, format):
    folder = scene.truth_as(format)
    first = files_of(folder)[0]
    second = scene.write(folder / "b" / first.name, first.read_text())
    with pytest.raises(InputError, match=f"{first} and {second}"):
        jaxctx.read_truth(folder)


def test_pickles_and_unknown_files_are_refused(scene):
    with pytest.raises(InputError, match="Export COCO JSON"):
        jaxctx.read_detections(scene.write("results.pkl", ""))
    for read in jaxctx.read_truth, jaxctx.read_detections:
        with pytest.raises(InputError, match="known format"):
            read(scene.write("boxes.xlsx", ""))
        with pytest.raises(InputError, match="no such file"):
            read(scene.folder / "nothing")


@pytest.mark.parametrize("format", ["voc", "yolo"])
def test_a_name_cannot_lead_out_of_the_folder(scene, format):
    result = {"boxes": [[0, 0, 1, 1]], "labels": ["../../x"], "scores": [1]}
    found = jaxctx.as_detections({"../y": result}, coordinates="normalised")
    found = dataclasses.replace(found, image_sizes=np.full((1, 2), 9.0))
    if format == "voc":
        with pytest.raises(InputError, match="cannot be the name of a file"):
            jaxctx.write_detections(found, scene.folder / "a/b/out", format)
    else:
        jaxctx.write_detections(found, scene.folder / "a/b/out", format)
    assert {file.parent.name for file in scene.folder.rglob("*.txt")} <= {"out"}


@pytest.mark.parametrize("format", FORMATS)
def test_the_input_is_never_overwritten(scene, format):
    path = scene.found_as(format)
    with pytest.raises(InputError, match="overwrite the input"):
        jaxctx.write_detections(jaxctx.read_detections(path), path)


def test_limits_are_above_what_users_bring_and_are_named():
    def read(boxes, classes):
        labels = np.arange(boxes) % classes
        result = {"boxes": np.ones((boxes, 4)), "labels": labels, "scores": labels}
        return jaxctx.as_detections(result)

    assert len(read(25_200, 1_203).classes) == 1_203
    with pytest.raises(InputError, match="limit is 30,000"):
        read(30_001, 1)
    with pytest.raises(InputError, match="limit is 20,000"):
        read(20_001, 20_001)
    heap = {
        "boxes": np.tile([0, 0, 9, 9], (3_300, 1)),
        "labels": [0] * 3_300,
        "scores": [0] * 3_300,
    }
    with pytest.raises(InputError, match="more than 100 others"):
        jaxctx.as_detections(heap).evaluate(jaxctx.as_truth(heap))


@pytest.mark.parametrize("format", ["json", "jsonl", "yaml"])
def test_endless_nesting_is_refused(scene, format):
    text = '{"names": ' + "[" * 100_000 + "]" * 100_000 + "}"
    with pytest.raises(InputError, match="nested"):
        jaxctx.read_truth(scene.write(f"deep.{format}", text))


@pytest.mark.parametrize("format", TRUTH_FORMATS)
def test_damaged_files_are_read_or_refused_and_never_crash(make_scene, format):
    scene, rng = make_scene(images=2), random.Random(0)
    junk = [
        b"",
        b"\0",
        b"\xff",
        b"\n",
        b"\r",
        b" ",
        b",",
        b'"',
        b"-",
        b"e999",
        b"9" * 30,
        b"[",
        b"{}",
    ]
    jobs = [(jaxctx.read_truth, scene.truth_as(format))]
    jobs += [(jaxctx.read_detections, scene.found_as(format))] if format in FORMATS else []
    refused = 0
    for read, path in jobs:
        file = files_of(path)[0]
        clean = file.read_bytes()
        for _ in range(150):
            data = bytearray(clean)
            for at in rng.sample(range(len(data)), rng.randint(1, 3)):
                data[at : at + rng.choice([0, 1, 1, 8, 9999])] = rng.choice(junk)
            file.write_bytes(data)
            try:
                boxes = read(path)
            except InputError as error:
                refused += 1
                assert str(path) in str(error)
            else:
                assert np.isfinite(boxes.boxes).all()
                if read is jaxctx.read_detections:
                    jaxctx.write_detections(boxes, scene.folder / f"{rng.random()}")
    assert refused > 20
