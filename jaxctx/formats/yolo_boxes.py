"""YOLO as Ultralytics writes it: one text file an image, with normalised `class cx cy w h`."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxctx.boxes.class_names import all_numbered, has_numbers
from jaxctx.boxes.columns import class_fields, numbered
from jaxctx.boxes.detections import Detections
from jaxctx.boxes.layouts import from_corners, to_corners
from jaxctx.boxes.truth import Truth
from jaxctx.errors import InputError
from jaxctx.formats.files import read_text
from jaxctx.formats.origin import content_of, image_names, places_as_read, rows_as_read, with_origin
from jaxctx.formats.text_rows import holds_rows
from jaxctx.formats.yolo_datasets import Dataset, listed_names
from jaxctx.output import file_in, whole_folder

_FARTHEST = 3  # a normalised box may leave the image, but by less than this


class _Content(NamedTuple):
    lines: list[str]
    names: dict[int, str]


def read_truth(dataset: Dataset) -> Truth:
    to_box = _first_four if dataset.has_keypoints else _labelled_box
    fields, numbers, _ = _read(dataset.label_files, dataset.names, to_box)
    ignored = np.zeros(len(numbers), bool)
    return Truth(**fields, ignored=ignored, lists_empty_images=dataset.lists_images)


def read_detections(files: dict[str, Path], path: Path) -> Detections:
    names = listed_names(path)
    fields, numbers, lines = _read(dict(files), names, _predicted_box)
    found = Detections(**fields, score=numbers[:, 4].copy())
    return with_origin(found, "yolo", path, _Content(lines, names))


def write_detections(found: Detections, path: Path) -> None:
    content = content_of(found, "yolo")
    stems, scores = image_names(found, "yolo"), map(repr, found.score.tolist())
    if (rows := rows_as_read(found, "yolo")) is not None:
        names, words = content.names, [content.lines[row].split() for row in rows.tolist()]
    else:
        numbers, names = _class_numbers(found, content)
        boxes = from_corners(found.in_coordinates("normalised").boxes, "cxcywh").tolist()
        pairs = zip(found.label.tolist(), boxes, strict=True)
        words = [[str(numbers[label]), *map(repr, box)] for label, box in pairs]
    had_file = np.flatnonzero(places_as_read(found) >= 0).tolist() if content else []
    lines: dict[int, list[str]] = {image: [] for image in had_file}
    for image, row, score in zip(found.image.tolist(), words, scores, strict=True):
        lines.setdefault(image, []).append(" ".join([*row[:5], score, *row[6:]]) + "\n")
    with whole_folder(path, is_result=holds_rows) as folder:
        for image, text in lines.items():
            file_in(folder, f"{stems[image]}.txt").write_text("".join(text))
        if names:
            listed = "".join(f"{names.get(i, i)}\n" for i in range(max(names) + 1))
            (folder / "classes.txt").write_text(listed, "utf-8")


def _class_numbers(found: Detections, content: _Content | None) -> tuple[list[int], dict[int, str]]:
    """The classes' own numbers, with new ones where they have none, and the names to list."""
    numbers = all_numbered(found, first=0)
    names = {n: name for n, name in zip(numbers, found.classes, strict=True) if name != str(n)}
    needs_names = not has_numbers(found) or content is None or content.names
    if names and needs_names and not 0 <= min(numbers) <= max(numbers) < 100_000:
        raise InputError("YOLO numbers its classes from 0 up. Renumber them with --class-map.")
    return numbers, names if needs_names else {}


def _read(
    files: dict[str, Path | None],
    names: dict[int, str],
    to_box: Callable[[list[float]], list[float]],
) -> tuple[dict[str, Any], np.ndarray, list[str]]:
    images, labels, rows, lines = [], [], [], []
    for image, file in enumerate(files.values()):
        for number, line in enumerate(read_text(file).splitlines() if file else (), 1):
            if line.strip():
                try:
                    label, *values = _numbers(line)
                    if names and label not in names:
                        raise InputError(f"class {label:g} is not among the {len(names)} named.")
                    rows.append(to_box(values))
                except InputError as error:
                    raise InputError(f"{file}, line {number}: {error}") from None
                images.append(image)
                labels.append(int(label))
                lines.append(line)
    numbers = np.array(rows, float).reshape(-1, 5)
    fields = {
        "image_ids": tuple(files),
        "image": np.array(images, int),
        "boxes": to_corners(numbers[:, :4], "cxcywh"),
        "coordinates": "normalised",
        **class_fields(*numbered(labels), names),
    }
    return fields, numbers, lines


def _numbers(line: str) -> list[float]:
    try:
        values = list(map(float, line.split()))
    except ValueError:
        values = [math.nan]
    if len(values) < 5 or not math.isfinite(sum(values)) or not values[0].is_integer():
        raise InputError(
            f"{line[:80]!r} should be a class number and finite numbers for cx cy w h. "
            "Mend or drop that line; if it is the last, the file may be cut off."
        )
    if max(values[1:5]) > _FARTHEST:
        raise InputError(
            "the box is in pixels, and YOLO's are normalised. It would fit if divided by the "
            "image's width and height."
        )
    return values


def _first_four(values: list[float]) -> list[float]:
    return [*values[:4], 1]


def _labelled_box(values: list[float]) -> list[float]:
    if len(values) == 4:
        return _first_four(values)
    if len(values) % 2:
        raise InputError(
            f"{len(values) + 1} columns are neither a box (5) nor a polygon. Predictions have 6 "
            "and go to --detections; for keypoints, pass the data.yaml."
        )
    xs, ys = values[::2], values[1::2]
    left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)
    return [(left + right) / 2, (top + bottom) / 2, right - left, bottom - top, 1]


def _predicted_box(values: list[float]) -> list[float]:
    """A tracker adds its whole-numbered id after the confidence."""
    if len(values) == 4:
        raise InputError("there is no confidence column. Export with `save_conf=True`.")
    if len(values) > 6 or (len(values) == 6 and not values[5].is_integer()):
        raise InputError(
            f"{len(values) + 1} columns are not `class cx cy w h confidence`. For masks or "
            "keypoints, export with `save_json=True`."
        )
    return values[:5]
