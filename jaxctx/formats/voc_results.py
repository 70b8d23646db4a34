"""PASCAL VOC results: one text file a class, with `id score x1 y1 x2 y2` on each line."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from jaxctx.boxes.class_names import match_classes
from jaxctx.boxes.columns import class_fields, numbered_series
from jaxctx.boxes.detections import Detections
from jaxctx.boxes.layouts import from_corners, to_corners
from jaxctx.errors import InputError
from jaxctx.formats.files import as_text, read_bytes
from jaxctx.formats.origin import content_of, image_names, rows_as_read, with_origin
from jaxctx.formats.text_rows import VOC_NAME, holds_rows
from jaxctx.output import file_in, whole_folder

_COLUMNS = ("id", "score", "x1", "y1", "x2", "y2")
_AS_TEXT = dict.fromkeys(_COLUMNS, pl.String)


class _Content(NamedTuple):
    file_names: list[str]  # one for each class as read
    words: pl.DataFrame


def read_detections(files: list[Path], path: Path) -> Detections:
    by_class: dict[str, Path] = {}
    for file in files:
        name = match[2] if (match := VOC_NAME.fullmatch(file.stem)) else file.stem
        if by_class.setdefault(name, file) is not file:
            raise InputError(
                f"{by_class[name]} and {file} both hold class {name!r}. Move one away."
            )
    tables = [_read_words(file) for file in files]
    words, ends = pl.concat(tables), np.cumsum([len(table) for table in tables])
    score, boxes = np.empty(len(words)), np.empty((len(words), 4))
    for table, file, end in zip(tables, files, ends, strict=True):
        numbers, rows = _numbers(table, file), slice(end - len(table), end)
        score[rows], boxes[rows] = numbers[:, 0], to_corners(numbers[:, 1:], "voc")
    image_ids, image = numbered_series(words["id"])
    label = np.repeat(np.arange(len(files)), np.diff(ends, prepend=0))
    classes = class_fields(list(by_class), label)
    found = Detections(
        image_ids=image_ids,
        image=image,
        score=score,
        boxes=boxes,
        searched=np.ones(len(classes["classes"]), bool),
        **classes,
    )
    return with_origin(found, "voc", path, _Content([file.name for file in files], words))


def write_detections(found: Detections, path: Path) -> None:
    content = content_of(found, "voc")
    if (rows := rows_as_read(found, "voc")) is not None:
        words, label = content.words[rows], found.origin.as_read.label[rows]
        file_names = dict(enumerate(content.file_names))
    else:
        corners = from_corners(found.in_coordinates("pixels").boxes, "voc")
        ids = pl.Series(image_names(found, "voc"), dtype=pl.String)[found.image]
        words = pl.DataFrame(dict(zip(_COLUMNS, [ids, found.score, *corners.T], strict=True)))
        label, file_names = found.label, _file_names(found, content)
    tables = words.with_columns(score=found.score, label=label).partition_by(
        "label", as_dict=True, include_key=False
    )
    with whole_folder(path, is_result=holds_rows) as folder:
        for i, name in file_names.items():
            with file_in(folder, name).open("xb") as file:
                table = tables.get((i,), words.clear())
                table.write_csv(file, separator=" ", include_header=False, quote_style="never")


def _file_names(found: Detections, content: _Content | None) -> dict[int, str]:
    """A file for each class that was searched for or has a box, named like those that were read."""
    wanted = np.bincount(found.label, minlength=len(found.classes)) > 0
    wanted |= True if found.searched is None else found.searched
    prefix, own = "comp4_det_test_", {}
    if content is not None:
        prefix = match[1] if (match := VOC_NAME.fullmatch(content.file_names[0])) else ""
        place = match_classes(found.origin.as_read, found.classes, found.class_ids)
        own = dict(zip(place.tolist(), content.file_names, strict=True))
    return {
        i: own.get(i, f"{prefix}{found.classes[i]}.txt") for i in np.flatnonzero(wanted).tolist()
    }


def _read_words(path: Path) -> pl.DataFrame:
    data = read_bytes(path)
    try:  # single spaces, as programs write, are quick to split
        words = pl.read_csv(data, separator=" ", has_header=False, schema=_AS_TEXT, quote_char=None)
        if b"\t" not in data and not any(column.has_nulls() for column in words):
            return words
    except pl.exceptions.PolarsError:
        pass
    rows = []
    for number, line in enumerate(as_text(data, path).splitlines(), 1):
        if row := line.strip().rsplit(maxsplit=5):
            # An id may have spaces in it, but one that ends in a fraction is a column too many.
            if len(row) < 6 or re.search(r"\s-?\d*\.\d+$", row[0]):
                raise _bad_line(path, number, line)
            rows.append(row)
    return pl.DataFrame(rows, _AS_TEXT, orient="row")


def _numbers(words: pl.DataFrame, path: Path) -> np.ndarray:
    columns = [words[name].cast(pl.Float64, strict=False).to_numpy() for name in _COLUMNS[1:]]
    numbers = np.array(columns).T
    if not np.isfinite(numbers).all():
        lines = enumerate(as_text(read_bytes(path), path).splitlines(), 1)
        filled = [(number, line) for number, line in lines if line.strip()]
        raise _bad_line(path, *filled[np.isfinite(numbers).all(1).argmin()])
    return numbers


def _bad_line(path: Path, number: int, line: str) -> InputError:
    return InputError(
        f"{path}, line {number}: {line[:80]!r} should be an image id and five finite numbers "
        "(score x1 y1 x2 y2). Mend or drop that line; if it is the last, the file may be cut off."
    )
