"""Write a table a batch of rows at a time."""

import re
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from jaxctx.errors import InputError, some_of
from jaxctx.formats.tables import Sheet
from jaxctx.output import whole_file

_FORMULA = r"^\s*[-+=@]"


def write_sheets(sheets: Iterable[Sheet], path: Path, format: str) -> None:
    """`format` is `csv`, `tsv`, `parquet` or `jsonl`. The sheets must have the same columns."""
    with whole_file(path) as scratch:
        if format == "parquet":
            _write_parquet(sheets, scratch)
            return
        with scratch.open("wb") as file:
            for number, sheet in enumerate(sheets):
                if format != "jsonl":
                    separator = "\t" if format == "tsv" else ";" if sheet.separator == ";" else ","
                    frame = _for_spreadsheets(sheet)
                    frame.write_csv(file, separator=separator, include_header=number == 0)
                elif sheet.lines is None:
                    sheet.frame.write_ndjson(file)
                else:
                    lines = sheet.lines.to_frame()
                    lines.write_csv(file, include_header=False, quote_style="never")


def _write_parquet(sheets: Iterable[Sheet], path: Path) -> None:
    """polars cannot add to a file, but it can join files without holding them in memory."""
    parts = []
    for number, sheet in enumerate(sheets):
        parts.append(path.with_name(f"{path.name}.{number}"))
        sheet.frame.write_parquet(parts[-1])
    if len(parts) == 1:
        parts[0].rename(path)
    else:
        scans = [pl.scan_parquet(part, glob=False) for part in parts]
        pl.concat(scans, how="diagonal_relaxed").sink_parquet(path)


def _for_spreadsheets(sheet: Sheet) -> pl.DataFrame:
    """Cells that were CSV already go back as they came. Other text must not become a formula."""
    if nested := [column.name for column in sheet.frame if column.dtype.is_nested()]:
        raise InputError(f"CSV cannot hold the lists in {some_of(nested)}. Write Parquet or JSONL.")
    if sheet.separator:
        return sheet.frame
    text = pl.col(pl.String)
    marked = pl.when(text.cast(pl.Float64, strict=False).is_null()).then(
        text.str.replace(_FORMULA, "'$0")
    )
    frame = sheet.frame.with_columns(marked.otherwise(text))
    return frame.rename(lambda name: re.sub(_FORMULA, r"'\g<0>", name))
