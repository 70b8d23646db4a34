"""COCO and LVIS: annotation files, and results as a bare list or inside an annotation file."""

import itertools
import re
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Raw, Struct

from jaxctx.boxes.class_names import all_numbered, class_number, has_numbers
from jaxctx.boxes.columns import class_fields, numbered
from jaxctx.boxes.detections import Detections
from jaxctx.boxes.layouts import from_corners, to_corners
from jaxctx.boxes.truth import Truth
from jaxctx.errors import InputError, some_of
from jaxctx.formats import json_rows
from jaxctx.formats.files import decode_json, read_bytes
from jaxctx.formats.origin import content_of, ids_as_read, places_as_read, rows_as_read, with_origin
from jaxctx.output import whole_file


class _Box(Struct, gc=False):
    image_id: int | str
    category_id: int | str
    bbox: tuple[float, float, float, float]


class _Object(_Box, gc=False):
    iscrowd: bool | None = False


class _Result(_Box, gc=False):
    score: float
    file_name: str = ""  # Ultralytics adds it


class _Image(Struct):
    id: int | str
    file_name: str | None = None
    coco_url: str | None = None  # LVIS has this in place of a file name
    width: float | None = None
    height: float | None = None
    neg_category_ids: list[int] | None = None
    not_exhaustive_category_ids: list[int] = []


class _Category(Struct):
    id: int
    name: str | int | None = None


class _TruthFile(Struct):
    images: list[_Image]
    annotations: list[_Object] = []
    categories: list[_Category] = []


class _ResultFile(Struct):
    annotations: list[_Result]
    images: list[_Image] = []
    categories: list[_Category] = []


def read_truth(path: Path) -> Truth:
    data = read_bytes(path)
    if _is_list(data):
        raise InputError("this is a list of results. The truth needs `images` and `annotations`.")
    file = decode_json(data, _TruthFile, path)
    fields = _fields(file.annotations, file.images, file.categories)
    if strays := fields["image_ids"][len(file.images) :]:
        raise InputError(f"annotations name images that `images` lacks: {some_of(strays)}.")
    ignored = np.array([bool(row.iscrowd) for row in file.annotations], bool)
    if all(image.neg_category_ids is None for image in file.images):
        return Truth(**fields, ignored=ignored)
    place = {number: i for i, number in enumerate(fields["class_ids"] or ())}

    def labels(numbers: list[int] | None) -> tuple[int, ...]:
        return tuple(place[number] for number in numbers or () if number in place)

    return Truth(
        **fields,
        ignored=ignored,
        absent=tuple(labels(image.neg_category_ids) for image in file.images),
        not_exhaustive=tuple(labels(image.not_exhaustive_category_ids) for image in file.images),
        metric="lvis",
    )


def read_detections(path: Path) -> Detections:
    data = read_bytes(path)
    if not data.strip():
        data = b"[]"
    if _is_list(data):
        file = _ResultFile(decode_json(data, list[_Result], path))
    else:
        file = decode_json(data, _ResultFile, path)
    rows = file.annotations
    fields = _fields(rows, file.images, file.categories)
    if rows and rows[0].file_name and not file.images:
        files = {(str(row.image_id), row.file_name) for row in rows}
        if len(files) > len(named := dict(sorted(files))):
            name, other = min(files - set(named.items()))
            raise InputError(f"{other!r} and {named[name]!r} both give the image id {name!r}.")
        fields["image_files"] = tuple(named[name] for name in fields["image_ids"])
    found = Detections(**fields, score=np.array([row.score for row in rows], float))
    return with_origin(found, "coco", path, data)


def write_detections(found: Detections, path: Path) -> None:
    data = content_of(found, "coco") or b"[]"
    rest = None if _is_list(data) else msgspec.json.decode(data, type=dict[str, Raw])
    rows = rows_as_read(found, "coco")
    if rows is None:
        document = _with_new_rows(found, rest)
    else:
        read = msgspec.json.decode(rest["annotations"] if rest else data, type=list[Raw])
        kept = msgspec.json.encode([read[row] for row in rows.tolist()])
        document = Raw(json_rows.in_list(kept, "score", found.score))
        if rest:
            document = rest | {"annotations": document}
            if "images" in rest:
                document["images"] = _images_as_read(found, rest)[0]
    with whole_file(path) as scratch:
        scratch.write_bytes(msgspec.json.encode(document))


def _is_list(data: bytes) -> bool:
    return re.match(rb"\s*\[", data) is not None


def _fields(rows: list[Any], images: list[_Image], categories: list[_Category]) -> dict[str, Any]:
    place = {str(image.id): i for i, image in enumerate(images)}
    for i, image in enumerate(images):
        if (last := place[str(image.id)]) != i:
            twins = some_of([image.file_name, images[last].file_name])
            raise InputError(f"two images have the id {image.id!r}: {twins}. Renumber one.")
    used, index = numbered([row.image_id for row in rows])
    index = np.array([place.setdefault(name, len(place)) for name in used], int)[index]
    images = images + [_Image(name) for name in list(place)[len(images) :]]
    files = tuple(image.file_name or image.coco_url or "" for image in images)
    sizes = np.array([(image.width or np.nan, image.height or np.nan) for image in images], float)
    labels, label = numbered([row.category_id for row in rows])
    # Roboflow lists an unused category first, which may bear the name of a real one.
    in_use = {str(row.name) for row in categories if str(row.id) in labels}
    names = {
        row.id: str(row.id if row.name is None else row.name)
        for row in categories
        if str(row.name) not in in_use or str(row.id) in labels
    }
    numbers = itertools.chain.from_iterable([row.bbox for row in rows])
    return {
        "image_ids": tuple(place),
        "image": index,
        "boxes": to_corners(np.fromiter(numbers, float, 4 * len(rows)).reshape(-1, 4), "xywh"),
        "image_files": files if any(files) else None,
        "image_sizes": None if np.isnan(sizes).all() else sizes,
        **class_fields(labels, label, names),
    }


def _images_as_read(found: Detections, rest: dict[str, Raw]) -> tuple[list[Any], list[Any]]:
    """The file's own entries for the images in use, and each image's entry or `None`."""
    entries = msgspec.json.decode(rest.get("images", b"[]"))
    places = places_as_read(found).tolist()
    own = [entries[i] if 0 <= i < len(entries) else None for i in places]
    return [entries[i] for i in sorted(places) if 0 <= i < len(entries)], own


def _with_new_rows(found: Detections, rest: dict[str, Raw] | None) -> Any:
    """A bare list if that loses no class names, and else a file that says what its numbers mean."""
    found = found.in_coordinates("pixels")
    images = _image_entries(found, rest)
    numbers = all_numbered(found, first=1)
    columns = found.image, found.label, from_corners(found.boxes, "xywh"), found.score
    rows = [
        {
            "image_id": images[image]["id"],
            "category_id": numbers[label],
            "bbox": box,
            "score": score,
        }
        for image, label, box, score in zip(*(column.tolist() for column in columns), strict=True)
    ]
    by_number = not found.has_names() or (found.origin and not found.origin.as_read.has_names())
    if rest is None and has_numbers(found) and by_number:
        return rows
    for number, row in enumerate(rows, 1):
        row |= {"id": number, "area": row["bbox"][2] * row["bbox"][3], "iscrowd": 0}
    categories = [{"id": n, "name": name} for n, name in zip(numbers, found.classes, strict=True)]
    return (rest or {}) | {"images": images, "annotations": rows, "categories": categories}


def _image_entries(found: Detections, rest: dict[str, Raw] | None) -> list[dict[str, Any]]:
    names = ids_as_read(found, found.image_ids, "coco")
    quoted = re.search(rb'"image_id"\s*:\s*"', content_of(found, "coco") or b"")
    plain = not quoted and all(name == str(class_number(name)) for name in names)
    entries: list[dict[str, Any]] = [{"id": int(name) if plain else name} for name in names]
    for entry, file in zip(entries, found.image_files or (), strict=False):
        entry["file_name"] = file
    for entry, (width, height) in zip(entries, found.sizes_or_nan().tolist(), strict=True):
        entry |= {"width": round(width), "height": round(height)} if width * height > 0 else {}
    own = _images_as_read(found, rest)[1] if rest else entries
    return [ours or entry for ours, entry in zip(own, entries, strict=True)]
