"""Boxes as a table with one row a box, under the usual column names."""

import dataclasses
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from jaxctx.boxes.class_names import class_number, has_numbers
from jaxctx.boxes.columns import class_fields, numbered_series
from jaxctx.boxes.detections import Detections
from jaxctx.boxes.layouts import Layout, from_corners, to_corners
from jaxctx.boxes.rows import Coordinates
from jaxctx.boxes.truth import Truth
from jaxctx.errors import InputError, some_of
from jaxctx.formats.origin import content_of, ids_as_read, rows_as_read, with_origin
from jaxctx.formats.table_output import write_sheets
from jaxctx.formats.tables import Sheet

FORMATS = ("csv", "tsv", "parquet", "jsonl")

_FILE = ["file_name", "image_path", "image_name", "image_file", "file", "path"]
_IMAGE = ["image_id", "image", *_FILE, "img", "img_id", "frame_id", "frame"]
_CLASS = ["class", "label", "category_id", "class_name", "class_id", "category_name", "category"]
_CLASS += ["label_name", "label_id", "labels", "cls", "name"]
_SCORE = ["score", "confidence", "conf", "probability", "prob", "scores"]
_IGNORED = ["iscrowd", "difficult", "ignore", "is_group_of"]

_CENTRES = ["cx cy", "xc yc", "xcenter ycenter", "centerx centery", "xcentre ycentre"]
_CORNERS = ["x y", "left top", "xmin ymin", "x1 y1"]
_SIZES = ["w h", "width height"]
_LAYOUTS: dict[Layout, list[str]] = {
    "xyxy": ["x1 y1 x2 y2", "xmin ymin xmax ymax", "x0 y0 x1 y1", "left top right bottom"],
    "cxcywh": [f"{point} {size}" for point in _CENTRES for size in _SIZES],
    "xywh": [f"{point} {size}" for point in _CORNERS for size in _SIZES],
}


class _Columns(NamedTuple):
    image: str
    file: str | None
    class_name: str | None
    class_id: str | None
    box: list[str]
    layout: Layout


class _Content(NamedTuple):
    sheet: Sheet
    columns: _Columns
    score: str


def read_detections(
    sheet: Sheet, format: str, coordinates: Coordinates | None = None
) -> Detections:
    if not sheet.frame.columns:  # an empty file has no header either
        names = ["image_id", "class", "x1", "y1", "x2", "y2", "score"]
        sheet = dataclasses.replace(sheet, frame=pl.DataFrame(schema=dict.fromkeys(names, str)))
    flat = _flattened(sheet)
    columns, score = _columns(flat), flat.require(*_SCORE)
    fields = _images(flat, columns) | _boxes(flat, columns, coordinates)
    found = Detections(**fields, score=flat.numbers(score))
    return with_origin(found, format, sheet.path, _Content(sheet, columns, score))


def read_truth(sheet: Sheet) -> Truth:
    """A row with an image and no box says that the image has no objects."""
    sheet = _flattened(sheet)
    columns = _columns(sheet)
    blank = pl.all_horizontal(pl.col(columns.box).cast(pl.String).fill_null("") == "")
    rows = np.flatnonzero(~sheet.frame.select(blank).to_series().to_numpy())
    images, objects = _images(sheet, columns), sheet.take(rows)
    ignored = np.zeros(len(rows), bool)
    for column in objects.find(*_IGNORED):
        cells = objects.frame[column].cast(pl.String).str.strip_chars().str.to_lowercase()
        marked = cells.is_in(["1", "1.0", "true", "yes"]).fill_null(False).to_numpy()
        clear = cells.is_in(["", "0", "0.0", "-1", "false", "no"]).fill_null(True).to_numpy()
        objects.refuse(column, ~marked & ~clear, "0 or 1")
        ignored |= marked
    return Truth(
        **images | {"image": images["image"][rows]} | _boxes(objects, columns, None),
        ignored=ignored,
        lists_empty_images=len(rows) < len(sheet.frame),
    )


def write_detections(batches: Iterable[Detections], path: Path, format: str) -> None:
    write_sheets(map(as_sheet, batches), path, format)


def image_column(sheet: Sheet) -> str:
    return sheet.require(*_IMAGE)


def _flattened(sheet: Sheet) -> Sheet:
    """A box in one cell, as COCO's `bbox` list or Ultralytics' `box` object, as four columns."""
    for name in sheet.find("bbox", "box"):
        cells = sheet.frame[name]
        if cells.dtype == pl.Struct:
            parts = [part.alias(f"box_{part.name}") for part in cells.struct.unnest()]
        elif sheet.find("bbox") == [name]:
            if cells.dtype == pl.String:
                cells = cells.str.extract_all(r"[^\s,;\[\]()]+")
            elif cells.dtype == pl.Array:
                cells = cells.arr.to_list()
            if cells.dtype != pl.List:
                continue
            wrong = ~cells.list.len().fill_null(0).is_in([0, 4])
            sheet.refuse(name, wrong.to_numpy(), "four numbers: x y width height")
            get = cells.list.get
            parts = [get(i, null_on_oob=True).alias(f"bbox_{c}") for i, c in enumerate("xywh")]
        else:
            continue
        sheet = dataclasses.replace(sheet, frame=sheet.frame.with_columns(parts))
    return sheet


def _columns(sheet: Sheet) -> _Columns:
    image = image_column(sheet)
    sheet.require(*_CLASS)
    numeric: dict[bool, str] = {}
    for column in sheet.find(*_CLASS):
        labels = sheet.frame[column].unique().drop_nulls()
        texts = [str(label).strip().removesuffix(".0") for label in labels]
        numeric.setdefault(all(class_number(text) is not None for text in texts if text), column)
    file = next((column for column in sheet.find(*_FILE) if column != image), None)
    for layout, spellings in _LAYOUTS.items():
        for names, prefix in itertools.product(spellings, ["", "bbox_", "box_"]):
            box = [sheet.find(prefix + name) for name in names.split()]
            if all(box):
                corners = [columns[0] for columns in box]
                return _Columns(image, file, numeric.get(False), numeric.get(True), corners, layout)
    raise InputError(
        f"{sheet.path}: no columns give a box, such as x1 y1 x2 y2, xmin ymin xmax ymax, x y w h "
        f"or cx cy w h. The columns are {some_of(sheet.frame.columns, 20)}."
    )


def _images(sheet: Sheet, columns: _Columns) -> dict[str, Any]:
    image_ids, image = numbered_series(sheet.text(columns.image))
    row_of = np.empty(len(image_ids), int)
    row_of[image] = np.arange(len(image))
    fields: dict[str, Any] = {"image_ids": image_ids, "image": image}
    if columns.file:
        files = sheet.frame[columns.file].cast(pl.String).fill_null("")
        same = (files == files[row_of[image]]).to_numpy()
        sheet.refuse(columns.file, ~same, f"the same file as other rows of its {columns.image!r}")
        fields["image_files"] = tuple(files[row_of])
    sides = [sheet.find(f"image_{side}", f"img_{side}") for side in ("width", "height")]
    if all(sides):
        sizes = np.column_stack([sheet.numbers(side[0])[row_of] for side in sides])
        fields["image_sizes"] = np.where(sizes > 0, sizes, np.nan)
    return fields


def _boxes(sheet: Sheet, columns: _Columns, coordinates: Coordinates | None) -> dict[str, Any]:
    """No column says whether boxes are normalised, but no image is two pixels wide."""
    numbers = np.column_stack([sheet.numbers(column) for column in columns.box])
    guess = "normalised" if len(numbers) and numbers.max() < 2 else "pixels"
    return {
        "boxes": to_corners(numbers, columns.layout),
        "coordinates": coordinates or guess,
        **_classes(sheet, columns),
    }


def _classes(sheet: Sheet, columns: _Columns) -> dict[str, Any]:
    """Names decide. Numbers are kept beside them where the two pair off one to one."""
    cells = [sheet.text(column) for column in (columns.class_name, columns.class_id) if column]
    if len(cells) == 2:
        pairs = pl.DataFrame(cells).unique().rows()
        names = dict(sorted((int(number), name) for name, number in pairs))
        if len(pairs) == len(names) == len(set(names.values())):
            return class_fields(*numbered_series(cells[1]), names)
    return class_fields(*numbered_series(cells[0]))


def as_sheet(found: Detections) -> Sheet:
    content = content_of(found, *FORMATS)
    if (rows := rows_as_read(found, *FORMATS)) is not None:
        return content.sheet.take(rows).with_numbers(content.score, found.score)
    frame = _new_frame(found, content)
    return Sheet(Path(), frame, np.arange(len(frame)))


def _new_frame(found: Detections, content: _Content | None) -> pl.DataFrame:
    numbers = found.class_numbers()
    ids = pl.Series(ids_as_read(found, found.image_ids, *FORMATS), dtype=pl.String)
    if content is None:
        file = "file_name" if found.image_files else None
        named = "class" if found.has_names() else None
        columns = _Columns("image_id", file, named, "class_id", ["x1", "y1", "x2", "y2"], "xyxy")
    else:
        columns = content.columns
        typed = ids.cast(content.sheet.frame[columns.image].dtype, strict=False)
        ids = ids if typed.has_nulls() else typed
    if not has_numbers(found):
        columns = columns._replace(class_name=columns.class_name or columns.class_id, class_id=None)
    cells: list[tuple[str | None, Any]] = [
        (columns.image, ids[found.image]),
        (
            columns.file,
            pl.Series(found.image_files or found.image_ids, dtype=pl.String)[found.image],
        ),
        (columns.class_id, pl.Series(numbers, dtype=pl.Int64)[found.label]),
        (columns.class_name, pl.Series(found.classes, dtype=pl.String)[found.label]),
        *zip(columns.box, from_corners(found.boxes, columns.layout).T, strict=True),
        (content.score if content else "score", found.score),
    ]
    return pl.DataFrame({name: values for name, values in cells if name})
