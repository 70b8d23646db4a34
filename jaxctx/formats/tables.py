"""CSV, TSV, Parquet and JSON Lines, as programs and spreadsheets save them."""

import csv
import dataclasses
import io
import re
import statistics
from pathlib import Path
from typing import Any, final

import msgspec
import numpy as np
import polars as pl
from jaxtyping import Float, Int

from jaxctx.errors import InputError, some_of
from jaxctx.formats.files import as_text, decode_json, read_bytes

_HEAD_BYTES = 1 << 18
_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


@final
@dataclasses.dataclass(frozen=True, eq=False)
class Sheet:
    """A table as it was read. The cells of a CSV file stay text until they are asked for."""

    path: Path
    frame: pl.DataFrame
    row_numbers: Int[np.ndarray, "row"]  # as an editor shows them
    separator: str = ""  # for CSV
    lines: pl.Series | None = None  # each row's own text, for JSON Lines

    def find(self, *names: str) -> list[str]:
        """The columns with one of these names, whatever their letter case and punctuation."""
        return [c for name in names for c in self.frame.columns if _plain(c) == _plain(name)]

    def require(self, *names: str) -> str:
        if not (columns := self.find(*names)):
            raise InputError(
                f"{self.path}: no column is called {' or '.join(map(repr, names[:4]))}. "
                f"The columns are {some_of(self.frame.columns, 20)}."
            )
        return columns[0]

    def text(self, column: str) -> pl.Series:
        """A column of ids or names. A whole number reads the same whichever way it was stored."""
        cells = self.frame[column]
        if cells.dtype.is_nested() or cells.dtype == pl.Binary:
            raise InputError(f"{self.path}: column {column!r} must hold names or numbers.")
        cells = cells.cast(pl.String).str.strip_chars()
        if cells.str.ends_with(".0").any():
            cells = cells.str.replace(r"^(\d+)\.0$", "$1")
        self.refuse(column, (cells.fill_null("") == "").to_numpy(), "a name or a number")
        return cells

    def numbers(self, column: str) -> Float[np.ndarray, "row"]:
        """A column of finite numbers, with decimal points or decimal commas."""
        cells = self.frame[column]
        if not (cells.dtype.is_numeric() or cells.dtype in (pl.String, pl.Null, pl.Boolean)):
            raise InputError(f"{self.path}: column {column!r} must hold numbers.")
        values = cells.cast(pl.Float64, strict=False)
        if values.has_nulls() and cells.dtype == pl.String:
            cells = cells.str.strip_chars()
            if self.has_decimal_commas(column):
                cells = cells.str.replace(",", ".", literal=True)
            values = cells.cast(pl.Float64, strict=False)
        self.refuse(column, ~np.isfinite(values.to_numpy()), "a finite number")
        return values.to_numpy()

    def has_decimal_commas(self, column: str) -> bool:
        """Not beside decimal points, nor where every comma could mark thousands."""
        cells = self.frame[column]
        if cells.dtype != pl.String or cells.str.contains(".", literal=True).any():
            return False
        cells = cells.filter(cells.str.contains(",", literal=True))
        thousands = cells.str.contains(r"^\s*-?[1-9]\d{0,2},\d{3}\s*$").all()
        return len(cells) > 0 and (self.separator == ";" or not thousands)

    def refuse(self, column: str, wrong: np.ndarray, wanted: str) -> None:
        if wrong.any():
            row = int(wrong.argmax())
            cell = self.frame[column][row]
            raise InputError(
                f"{self.path}, row {self.row_numbers[row]}: column {column!r} "
                f"{'is empty' if cell is None else f'holds {str(cell)[:60]!r}'}, and needs {wanted}."
            )

    def with_numbers(self, column: str, values: Float[np.ndarray, "row"]) -> "Sheet":
        """The same rows with one column's numbers replaced, and written as the old ones were."""
        cells, lines = pl.Series(column, values), self.lines
        if self.has_decimal_commas(column):
            cells = cells.cast(pl.String).str.replace(".", ",", literal=True)
        if lines is not None:
            rows = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode_lines(
                lines.str.join("\n")[0]
            )
            for row, value in zip(rows, values.tolist(), strict=True):
                row[column] = value
            lines = pl.Series(
                msgspec.json.Encoder().encode_lines(rows).decode().split("\n")[:-1], dtype=str
            )
        return dataclasses.replace(self, frame=self.frame.with_columns(cells), lines=lines)

    def take(self, rows: Int[np.ndarray, "kept"]) -> "Sheet":
        lines = None if self.lines is None else self.lines[rows]
        return Sheet(self.path, self.frame[rows], self.row_numbers[rows], self.separator, lines)


def read_table(path: Path) -> Sheet:
    """The kind of table goes by the file's type; any that is not known is read as CSV."""
    if path.suffix.lower() in (".parquet", ".pq"):
        try:
            frame = pl.read_parquet(path, glob=False)
        except (*_POLARS_ERRORS, OSError) as error:
            raise _unreadable(path, error) from None
        return Sheet(path, frame, np.arange(len(frame)) + 1)
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return parse_json_lines(read_bytes(path), path)
    return parse_csv(read_bytes(path), path)


def parse_csv(data: bytes, path: Path) -> Sheet:
    as_text(data, path)
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    separator, skipped, names = _find_header(data, path)
    try:
        frame = pl.read_csv(
            data.split(b"\n", skipped)[-1],
            separator=separator,
            schema=dict.fromkeys(names, pl.String),
            has_header=False,
        )
    except _POLARS_ERRORS as error:
        raise _unreadable(path, error) from None
    sheet = Sheet(path, frame, np.arange(len(frame)) + skipped + 1, separator)
    empty = frame.select(pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == ""))
    return sheet.take(np.flatnonzero(~empty.to_series().to_numpy())[1:])


def parse_json_lines(data: bytes, path: Path, first_line: int = 1) -> Sheet:
    lines = pl.Series([as_text(data, path)]).str.split("\n").explode().str.strip_chars()
    numbers = np.flatnonzero((lines != "").to_numpy())
    lines, numbers = lines[numbers], numbers + first_line
    if not len(lines):
        return Sheet(path, pl.DataFrame(), numbers, lines=lines)
    try:
        frame = pl.read_ndjson(io.BytesIO(data), infer_schema_length=None)
    except _POLARS_ERRORS as error:
        for number, line in zip(numbers, lines, strict=True):
            decode_json(line.encode(), dict[str, Any], f"{path}, row {number}")
        raise _unreadable(path, error) from None
    return Sheet(path, frame, numbers, lines=lines)


def _find_header(data: bytes, path: Path) -> tuple[str, int, list[str]]:
    """The separator, the number of title lines, and the names: the first line as wide as most."""
    lines = data[:_HEAD_BYTES].decode(errors="ignore").split("\n")[:50]
    options = []
    for separator in ",;\t|":
        try:
            rows = [next(csv.reader([line], delimiter=separator), []) for line in lines]
        except csv.Error:
            continue
        width = statistics.median_high([len(row) for row in rows if any(row)] or [0])
        for number, row in enumerate(rows):
            if len(row) >= width > 1 and 2 * sum(map(bool, row)) > width:
                options.append((number, -len(row), separator, row))
                break
    if not options:
        raise InputError(f"{path}: there is no header with commas, semicolons or tabs in it.")
    skipped, _, separator, cells = min(options)
    names = [cell.strip().strip('"') or " " * i for i, cell in enumerate(cells)]
    if twice := {name for name in names if names.count(name) > 1}:
        raise InputError(f"{path}: the header has {some_of(twice)} twice. Is the header missing?")
    return separator, skipped, names


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _unreadable(path: Path, error: BaseException) -> InputError:
    cause = str(error).partition("\n")[0]
    return InputError(f"{path}: the table is damaged or cut off ({cause}). Write it again.")
