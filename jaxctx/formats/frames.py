"""Boxes in pandas and polars data frames, under the same column names as in files."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from jaxctx.boxes.detections import Detections
from jaxctx.boxes.layouts import refuse_inside_out
from jaxctx.boxes.truth import Truth
from jaxctx.formats import table_boxes
from jaxctx.formats.origin import with_origin
from jaxctx.formats.tables import Sheet


def read_detections(frame: Any) -> Detections:
    found = table_boxes.read_detections(_sheet(frame), "frame")
    refuse_inside_out(found.boxes)
    return with_origin(found.origin.as_read, "frame", None, (frame, found.origin.content.score))


def read_truth(frame: Any) -> Truth:
    truth = table_boxes.read_truth(_sheet(frame))
    refuse_inside_out(truth.boxes)
    return truth


def as_given(found: Detections) -> Any:
    frame, score = found.origin.content
    if isinstance(frame, pl.DataFrame):
        return frame.with_columns(pl.Series(score, found.score))
    return frame.assign(**{score: found.score})


def as_frame(found: Detections) -> pl.DataFrame:
    """A polars data frame with one row a box."""
    return table_boxes.as_sheet(found).frame


def _sheet(frame: Any) -> Sheet:
    if not isinstance(frame, pl.DataFrame):
        frame = pl.DataFrame([_series(str(name), column) for name, column in frame.items()])
    return Sheet(Path("data frame"), frame, np.arange(len(frame)))


def _series(name: str, column: Any) -> pl.Series:
    """`polars.from_pandas` would need pyarrow."""
    values = column.to_numpy()
    if values.dtype.kind in "fiub":
        return pl.Series(name, values, nan_to_null=True)
    cells = zip(values, column.isna(), strict=True)
    if name in ("bbox", "box"):
        plain = (None if gap else np.asarray(cell).tolist() for cell, gap in cells)
        return pl.Series(name, list(plain), strict=False)
    return pl.Series(name, [None if gap else str(cell) for cell, gap in cells], pl.String)
