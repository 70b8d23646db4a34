import csv
import dataclasses
import json

import numpy as np
import polars as pl
import pytest

import jaxctx
from jaxctx import InputError

X, Y, X2, Y2 = map(pl.col, ["xmin", "ymin", "xmax", "ymax"])
W, H = X2 - X, Y2 - Y


@pytest.mark.parametrize(
    ("suffix", "box"),
    [
        ("csv", {"X1": X, "Y1": Y, "X2": X2, "Y2": Y2, "width": 640, "height": 512}),
        ("csv", {"x": X, "y": Y, "Width": W, "Height": H}),
        ("csv", {"x_center": X + W / 2, "y_center": Y + H / 2, "w": W, "h": H}),
        ("csv", {"XMin": X / 640, "XMax": X2 / 640, "YMin": Y / 512, "YMax": Y2 / 512}),
        ("csv", {"bbox": pl.format("[{}, {}, {}, {}]", X, Y, W, H)}),
        ("parquet", {"bbox": pl.concat_list(X, Y, W, H)}),
        ("jsonl", {"bbox": pl.concat_list(X, Y, W, H)}),
        ("jsonl", {"box": pl.struct(x1=X, y1=Y, x2=X2, y2=Y2)}),
    ],
)
def test_usual_columns_are_read_and_written_back(scene, suffix, box):
    frame = scene.frame(scene.found).select(File_Name="image", name="label", conf="score", **box)
    path = scene.table(f"d.{suffix}", frame)
    assert scene.ap(path) == scene.ap().expected
    jaxctx.write_detections(jaxctx.read_detections(path), out := scene.folder / f"out.{suffix}")
    assert (
        pl.read_parquet(out).equals(frame)
        if suffix == "parquet"
        else out.read_text() == path.read_text()
    )


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", ";").replace(".", ",").replace(",jpg", ".jpg"),
        lambda text: "Detections, run 3\n\n" + text,
        lambda text: "Detections,,,,,,\n,,,,,,\n" + text + ",,,,,,\n",
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: text.replace("image,label", "IMAGE,Label"),
        lambda text: text.replace(",", " , "),
        lambda text: text.replace("\n", ",\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "".join(f"{i or ''},{line}\n" for i, line in enumerate(text.splitlines())),
    ],
)
def test_csv_as_spreadsheets_save_it(scene, save):
    path = scene.write("saved.csv", save(scene.found_as("csv").read_text()))
    assert scene.ap(path) == scene.ap().expected
    jaxctx.write_detections(jaxctx.read_detections(path), scene.folder / "out.csv")
    assert scene.ap(scene.folder / "out.csv") == scene.ap().expected


def test_decimal_commas_go_back_and_thousands_are_not_guessed(scene):
    text = "image;class;x1;y1;x2;y2;score\na;cat;1,5;2;30;40;0,25\n"
    found = jaxctx.read_detections(scene.write("d.csv", text))
    jaxctx.write_detections(
        dataclasses.replace(found, score=found.score * 3), scene.folder / "o.csv"
    )
    assert (scene.folder / "o.csv").read_text() == text.replace("0,25", "0,75")
    with pytest.raises(InputError, match="row 2: column 'x2' holds '1,234'"):
        jaxctx.read_detections(
            scene.write("d.csv", 'image,class,x1,y1,x2,y2,score\na,b,1,1,"1,234",9,1')
        )


def test_json_lines_keep_each_rows_own_fields(scene):
    rows = scene.coco_results()
    rows[1] |= {"track": 3, "note": {"score": "é\u2028"}}
    path = scene.write("d.jsonl", "\n".join(json.dumps(row, ensure_ascii=False) for row in rows))
    found = jaxctx.read_detections(path)
    jaxctx.write_detections(
        dataclasses.replace(found, score=np.ones(len(rows))), scene.folder / "o.jsonl"
    )
    written = map(json.loads, (scene.folder / "o.jsonl").read_bytes().splitlines())
    assert list(written) == [row | {"score": 1} for row in rows]


def test_truth_marks_difficult_objects_and_empty_images(scene):
    text = "image,class,x1,y1,x2,y2,difficult\na,cat,1,1,9,9,TRUE\na,cat,2,2,9,9,0\nb,,,,,,\n"
    truth = jaxctx.read_truth(scene.write("t.csv", text))
    assert (truth.image_ids, truth.ignored.tolist()) == (("a", "b"), [True, False])


def test_text_that_we_write_cannot_become_a_formula(scene):
    result = {"boxes": [[-1, 0, 9, 9]] * 2, "labels": ["=1+1", "-2+3"], "scores": [-1, 1]}
    jaxctx.write_detections(jaxctx.as_detections({"@x": result}), scene.folder / "o.csv")
    _, *rows = csv.reader((scene.folder / "o.csv").read_text().splitlines())
    assert [row[:3] for row in rows] == [["'@x", "'=1+1", "-1.0"], ["'@x", "'-2+3", "-1.0"]]
    again = jaxctx.read_detections(scene.folder / "o.csv")
    assert (again.image_ids, again.classes) == (("@x",), ("-2+3", "=1+1"))


@pytest.mark.parametrize(
    ("column", "message"), [("score", "'confidence'"), ("ymax", "x1 y1 x2 y2")]
)
def test_a_missing_column_is_named(scene, column, message):
    with pytest.raises(InputError, match=f"{message}.*The columns are 'image'"):
        jaxctx.read_detections(scene.table("d.csv", scene.frame(scene.found).drop(column)))
