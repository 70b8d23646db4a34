"""Change a file of detections that is too large to hold, a batch of whole images at a time."""

import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from jaxctx.boxes.detections import Detections
from jaxctx.boxes.layouts import refuse_inside_out
from jaxctx.boxes.rows import MOST_BOXES_AN_IMAGE, Coordinates
from jaxctx.formats.box_files import (
    TABLE_SUFFIXES,
    output_format,
    read_detections,
    write_detections,
)
from jaxctx.formats.files import blaming
from jaxctx.output import AnyPath, refuse_overwrite

Change = Callable[[Detections], Detections]


def transform_detections(
    source: AnyPath,
    target: AnyPath,
    change: Change,
    *,
    format: str | None = None,
    choose_images: Change = lambda found: found,
    batch_bytes: int = 1 << 24,
) -> None:
    """Read `source`, apply `change`, and write `target` whole or not at all.

    A large table whose rows are grouped by image streams to a table, so `change` must treat each
    image by itself. Anything else is read at once. `choose_images` runs first and once, perhaps on
    stand-in boxes: it may drop images and add their sizes, file names or features.
    """
    source, target = Path(source), Path(target)
    refuse_overwrite(target, source)
    kind = TABLE_SUFFIXES.get(source.suffix.lower())
    if kind and source.is_file():
        from jaxctx.formats import table_boxes, tables

        format = output_format(target, format, kind)
        # A CSV header cannot grow when a later line of JSON brings a new field.
        fits = format in ("parquet", "jsonl") or (format in ("csv", "tsv") and kind != "jsonl")
        worth_it = fits and tables.size_as_text(source) > batch_bytes
        if worth_it and (outline := _outline(source, kind, batch_bytes)) is not None:
            chosen = choose_images(outline)
            batches = _batches(source, kind, batch_bytes, outline.coordinates)
            table_boxes.write_detections(map(change, _chosen(batches, chosen)), target, format)
            return
    write_detections(change(choose_images(read_detections(source))), target, format)


def _batches(
    path: Path, kind: str, size: int, coordinates: Coordinates | None
) -> Iterator[Detections]:
    """Each batch ends where the image changes."""
    from jaxctx.formats import table_boxes, tables

    def detections(sheet: tables.Sheet) -> Detections:
        with blaming(path):
            found = table_boxes.read_detections(sheet, kind, coordinates)
            refuse_inside_out(found.boxes)
        return found

    rest = None
    for sheet in tables.read_in_batches(path, size):
        rest = sheet if rest is None else rest.joined(sheet)
        if not len(rest.frame):
            continue
        ids = rest.text(table_boxes.image_column(rest))
        cut = int(np.flatnonzero((ids != ids[-1]).to_numpy()).max(initial=-1)) + 1
        if len(ids) - cut > MOST_BOXES_AN_IMAGE:
            cut = len(ids)  # it will be refused, so do not wait for the rest of that image
        if cut:
            yield detections(rest.take(slice(cut)))
            rest = rest.take(slice(cut, None))
    if rest is not None and len(rest.frame):
        yield detections(rest)


def _outline(path: Path, kind: str, size: int) -> Detections | None:
    """A first pass: all images, each with a stand-in box. None if batches would split an image."""
    ids: dict[str, None] = {}
    files: list[str] = []
    sizes, kinds = [], set()
    for found in _batches(path, kind, size, None):
        if not ids.keys().isdisjoint(found.image_ids):
            return None
        ids |= dict.fromkeys(found.image_ids)
        files += found.image_files or [""] * len(found.image_ids)
        sizes.append(found.sizes_or_nan())
        kinds.add(found.coordinates)
    if not ids:
        return None
    return Detections(
        image_ids=tuple(ids),
        classes=("",),
        image=np.arange(len(ids)),
        label=np.zeros(len(ids), int),
        score=np.zeros(len(ids)),
        boxes=np.zeros((len(ids), 4)),
        coordinates="pixels" if "pixels" in kinds else "normalised",
        image_files=tuple(files) if any(files) else None,
        image_sizes=None if np.isnan(np.vstack(sizes)).all() else np.vstack(sizes),
        origin_row=np.arange(len(ids)),
    )


def _chosen(batches: Iterator[Detections], chosen: Detections) -> Iterator[Detections]:
    """The chosen images of each batch, with what is known of them."""
    assert chosen.origin_row is not None
    start = 0
    for found in batches:
        first, start = start, start + len(found.image_ids)
        here = (chosen.origin_row >= first) & (chosen.origin_row < start)
        if here.any():
            facts = chosen.take_images(chosen.image[here])
            yield dataclasses.replace(
                found.take_images(chosen.origin_row[here] - first),
                image_files=facts.image_files,
                image_sizes=facts.image_sizes,
                image_features=facts.image_features,
            )
