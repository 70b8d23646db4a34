"""CSV, TSV, Parquet and JSON Lines, as programs and spreadsheets save them."""

import codecs
import contextlib
import csv
import dataclasses
import functools
import io
import re
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any, final

import numpy as np
import polars as pl
from jaxtyping import Float, Int

from jaxctx.errors import InputError, some_of
from jaxctx.formats import json_rows
from jaxctx.formats.files import as_text, decode_json
from jaxctx.threads import in_threads

_PARQUET = (".parquet", ".pq")
_BYTES_A_ROW = 100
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
        if self.separator and cells.str.starts_with("'").any():  # a spreadsheet's mark of text
            cells = cells.str.replace(r"^'([-+=@\d])", "$1")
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
            found = "is empty" if cell is None else f"holds {str(cell)[:60]!r}"
            raise InputError(
                f"{self.path}, row {self.row_numbers[row]}: column {column!r} "
                f"{found}, and needs {wanted}."
            )

    def with_numbers(self, column: str, values: Float[np.ndarray, "row"]) -> "Sheet":
        """The same rows with one column's numbers replaced, and written as the old ones were."""
        cells, lines = pl.Series(column, values), self.lines
        if self.has_decimal_commas(column):
            cells = cells.cast(pl.String).str.replace(".", ",", literal=True)
        if lines is not None:
            text = json_rows.in_lines(lines.str.join("\n").cast(pl.Binary)[0], column, values)
            lines = pl.Series(text.decode().split("\n"))[: len(lines)]
        return dataclasses.replace(self, frame=self.frame.with_columns(cells), lines=lines)

    def take(self, rows: Int[np.ndarray, "kept"] | slice) -> "Sheet":
        lines = None if self.lines is None else self.lines[rows]
        return Sheet(self.path, self.frame[rows], self.row_numbers[rows], self.separator, lines)

    def joined(self, more: "Sheet") -> "Sheet":
        with _refusing_damage(self.path):
            frame = pl.concat([self.frame, more.frame], how="diagonal_relaxed")
        lines = (
            None
            if self.lines is None or more.lines is None
            else pl.concat([self.lines, more.lines])
        )
        numbers = np.append(self.row_numbers, more.row_numbers)
        return Sheet(self.path, frame, numbers, self.separator, lines)


def read_table(path: Path) -> Sheet:
    """The kind of table goes by the file's type; any that is not known is read as CSV."""
    return functools.reduce(Sheet.joined, read_in_batches(path, None))


def read_in_batches(path: Path, size: int | None) -> Iterator[Sheet]:
    """The table in pieces that take about `size` bytes as text, or else in one piece."""
    with _refusing_damage(path):
        if path.suffix.lower() in _PARQUET:
            yield from _parquet_batches(path, size and size // _BYTES_A_ROW + 1)
        elif path.suffix.lower() in (".jsonl", ".ndjson"):
            # polars infers types on one core, which is most of its time.
            pieces = _whole_lines(path, size, quoted=False)
            yield from in_threads(lambda piece: _parse_json_lines(*piece, path), pieces, 2)
        else:
            yield from _csv_batches(path, size)


def size_as_text(path: Path) -> int:
    """In bytes. A Parquet file's own size says little, as it may be compressed a thousandfold."""
    with _refusing_damage(path):
        packed = path.suffix.lower() in _PARQUET
        return _parquet_rows(path) * _BYTES_A_ROW if packed else path.stat().st_size


def _parquet_rows(path: Path) -> int:
    return pl.scan_parquet(path, glob=False).select(pl.len()).collect().item()


def _parquet_batches(path: Path, rows: int | None) -> Iterator[Sheet]:
    total = max(_parquet_rows(path), 1)
    for start in range(0, total, rows or total):
        frame = pl.scan_parquet(path, glob=False).slice(start, rows).collect()
        yield Sheet(path, frame, np.arange(len(frame)) + start + 1)


def _whole_lines(path: Path, size: int | None, quoted: bool) -> Iterator[tuple[bytes, int]]:
    """Pieces of UTF-8 and the number of each one's first line. A quoted cell may span lines."""
    with path.open("rb") as file:
        data, line = file.read(size).removeprefix(codecs.BOM_UTF8), 1
        while True:
            data += file.readline()
            ends, open_quote = [], quoted and data.count(b'"') % 2
            while open_quote and (more := file.readline()):
                ends.append(more)
                open_quote ^= more.count(b'"') % 2
            data += b"".join(ends)
            as_text(data, path, line)
            yield data, line
            data, line = file.read(size), line + data.count(b"\n")
            if not data:
                return


def _csv_batches(path: Path, size: int | None) -> Iterator[Sheet]:
    for data, line in _whole_lines(path, size, quoted=True):
        if line == 1 and not data.strip():
            yield Sheet(path, pl.DataFrame(), np.zeros(0, int), ",")
            return
        if line == 1:
            data = data if b"\n" in data else data.replace(b"\r", b"\n")
            separator, header, names = _find_header(data, path)
            data, line = (data + b"\n").split(b"\n", header + 1)[-1], header + 2
        # A line of full width goes first, as polars takes the number of columns from it.
        data = separator.join("-" * len(names)).encode() + b"\n" + data
        schema = dict.fromkeys(names, pl.String)
        frame = pl.read_csv(data, separator=separator, schema=schema, has_header=False)[1:]
        empty = frame.select(pl.all_horizontal(pl.all().str.strip_chars().fill_null("") == ""))
        sheet = Sheet(path, frame, np.arange(len(frame)) + line, separator)
        yield sheet.take(np.flatnonzero(~empty.to_series().to_numpy()))


def _parse_json_lines(data: bytes, first_line: int, path: Path) -> Sheet:
    lines = pl.Series(data.decode().split("\n")).str.strip_chars()
    numbers = np.flatnonzero((lines != "").to_numpy())
    lines, numbers = lines[numbers], numbers + first_line
    if not len(lines):
        return Sheet(path, pl.DataFrame(), numbers, lines=lines)
    try:
        frame = pl.read_ndjson(io.BytesIO(data), infer_schema_length=None)
    except _POLARS_ERRORS:
        for number, line in zip(numbers.tolist(), lines, strict=True):
            decode_json(line.encode(), dict[str, Any], path, number)
        raise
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


@contextlib.contextmanager
def _refusing_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except _POLARS_ERRORS as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: the table is damaged or cut off ({cause}).") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from None
