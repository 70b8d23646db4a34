"""Tables with a row for each segment: the user's scores or features, and our labels."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from jaxctx.errors import InputError, some_of
from jaxctx.formats.table_output import write_sheets
from jaxctx.formats.tables import Sheet, read_table
from jaxctx.image_ids import match_ids
from jaxctx.regions.scenes import SegmentTable

_IMAGE = ("image_id", "image", "file_name", "image_name", "file", "id")
_SEGMENT = ("segment", "segment_id", "segment_number", "region", "region_id", "superpixel")
_FORMATS = {".parquet": "parquet", ".pq": "parquet", ".jsonl": "jsonl", ".tsv": "tsv"}


def read_segment_table(path: Path, ids: Sequence[str], spare_rows: bool = False) -> SegmentTable:
    """The rows of the images in `ids`. Every named column but the two keys holds values."""
    sheet = read_table(path)
    image_column, segment_column = sheet.require(*_IMAGE), sheet.require(*_SEGMENT)
    columns = [
        c for c in sheet.frame.columns if c.strip() and c not in (image_column, segment_column)
    ]
    if not columns:
        raise InputError(f"{path}: there is no column of scores or features.")
    numbers = sheet.numbers(segment_column)
    sheet.refuse(segment_column, (numbers % 1 != 0) | (abs(numbers) > 2**53), "a whole number")
    keys = pl.DataFrame({"image": sheet.text(image_column), "segment": numbers})
    repeated = ~keys.to_struct().is_first_distinct().to_numpy()
    sheet.refuse(segment_column, repeated, "a segment that no earlier row of its image has")
    values = np.stack([sheet.numbers(column) for column in columns], 1)
    by_image = keys.with_row_index().group_by("image", maintain_order=True).agg("index")
    places = match_ids(ids, by_image["image"].to_list())
    rows = {
        name: by_image["index"][int(p)].to_numpy()
        for name, p in zip(ids, places, strict=True)
        if p >= 0
    }
    if not rows:
        raise InputError(
            f"{path}: it has rows for {some_of(by_image['image']) or 'no image'}, and for none of "
            f"{some_of(ids)}. Spell the ids as the files are named."
        )
    return SegmentTable(
        rows={name: values[own].astype(np.float32) for name, own in rows.items()},
        columns=[column.strip() for column in columns],
        numbers={name: numbers[own].astype(int) for name, own in rows.items()},
        source=str(path),
        spare_rows=spare_rows,
    )


def write_labels_table(rows: Iterable[tuple[str, int, str, float]], path: Path) -> None:
    schema = {
        "image_id": pl.String,
        "segment": pl.Int64,
        "label": pl.String,
        "confidence": pl.Float32,
    }
    frame = pl.DataFrame(list(rows), schema, orient="row")
    sheet = Sheet(path, frame, np.arange(len(frame)) + 1)
    write_sheets([sheet], path, _FORMATS.get(path.suffix.lower(), "csv"))
