"""What a reader keeps so that a writer can give back what was read."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any, final

import numpy as np
from jaxtyping import Int

from jaxctx.boxes.detections import Detections
from jaxctx.errors import InputError
from jaxctx.image_ids import match_ids, stem


@final
@dataclasses.dataclass(frozen=True, eq=False)
class Origin:
    """`content` is for the writer of `format` alone."""

    format: str
    path: Path | None
    as_read: Detections
    content: Any


def with_origin(found: Detections, format: str, path: Path | None, content: Any) -> Detections:
    origin = Origin(format, path, found, content)
    return dataclasses.replace(found, origin=origin, origin_row=np.arange(len(found)))


def content_of(found: Detections, *formats: str) -> Any:
    """What the reader kept, if the detections were read from one of these formats."""
    return found.origin.content if found.origin and found.origin.format in formats else None


def rows_as_read(found: Detections, *formats: str) -> Int[np.ndarray, "box"] | None:
    """Each box's row in a file of one of these formats, unless the boxes are new or have moved."""
    if content_of(found, *formats) is None or found.origin_row is None:
        return None
    unmoved = np.array_equal(found.origin.as_read.boxes[found.origin_row], found.boxes)
    return found.origin_row if unmoved else None


def places_as_read(found: Detections) -> Int[np.ndarray, "image"]:
    """Each image's place among those that were read, or -1."""
    read = found.origin.as_read
    return match_ids(found.image_ids, read.image_ids, found.image_files, read.image_files)


def ids_as_read(found: Detections, otherwise: Sequence[str], *formats: str) -> list[str]:
    """Each image's id as a file of one of these formats spelt it, or else from `otherwise`."""
    if content_of(found, *formats) is None:
        return list(otherwise)
    read, places = found.origin.as_read.image_ids, places_as_read(found)
    return [read[i] if i >= 0 else name for name, i in zip(otherwise, places, strict=True)]


def image_names(found: Detections, format: str) -> list[str]:
    """Ids for a format that knows an image by the stem of its file."""
    files = found.image_files or [""] * len(found.image_ids)
    stems = [stem(file or name) for name, file in zip(found.image_ids, files, strict=True)]
    names = ids_as_read(found, stems, format)
    first: dict[str, str] = {}
    for name, full in zip(names, found.image_ids, strict=True):
        if first.setdefault(name, full) != full:
            raise InputError(
                f"Images {first[name]!r} and {full!r} would both be written as {name!r}. "
                "Rename one, or write COCO or a table."
            )
    return names
