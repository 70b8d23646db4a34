"""Text, JSON and folders of files, with messages that name the file and the place."""

import codecs
import contextlib
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import msgspec

from jaxctx.errors import InputError

_NOT_FINITE = re.compile(rb"(?<=[\s:,\[])(NaN|-?Infinity)(?=\s*[,\]}])")


@contextlib.contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Put the file's name before any refusal that lacks it."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(str(path)):
            raise
        raise InputError(f"{path}: {error}") from None


def read_bytes(path: Path) -> bytes:
    """The file's bytes, without a UTF-8 byte order mark."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    return data.removeprefix(codecs.BOM_UTF8)


def read_text(path: Path) -> str:
    return as_text(read_bytes(path), path)


def as_text(data: bytes, path: Path, first_line: int = 1) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + first_line
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8."
        ) from None


def read_json(path: Path, kind: Any = Any) -> Any:
    """The file as `kind`, which is any type that msgspec decodes."""
    return decode_json(read_bytes(path), kind, path)


def decode_json(data: bytes, kind: Any, path: Path, row: int | None = None) -> Any:
    """`row` is the line of a JSON Lines file that `data` holds."""
    place = path if row is None else f"{path}, row {row}"
    try:
        return msgspec.json.decode(data, type=kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"{place}: {error}.") from None
    except RecursionError:
        raise InputError(f"{place}: lists and objects are nested past the limit.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        as_text(data, path)
        raise InputError(f"{path}{_json_fault(data, kind, str(error), row)}") from None


def _json_fault(data: bytes, kind: Any, error: str, row: int | None) -> str:
    if not data.strip():
        return ": the file is empty."
    byte = re.search(r"byte (\d+)", error)
    at = int(byte[1]) if byte else len(data)
    line, column = data.count(b"\n", 0, at) + 1, at - data.rfind(b"\n", 0, at)
    place = f", line {line}, column {column}" if row is None else f", row {row}, column {column}"
    if not byte and "truncated" in error:
        return f"{place}: the JSON stops short. The file is cut off; write it again."
    if _NOT_FINITE.search(data, max(at - 1, 0), at + 30):
        try:  # with null for the number, the decoder says in which row it stands
            msgspec.json.decode(_NOT_FINITE.sub(b"null", data), type=kind, strict=False)
        except (msgspec.DecodeError, RecursionError) as second:
            place += "".join(f", at `{key}`" for key in re.findall(r"`(\$.*)`", str(second)))
        return f"{place}: a number is NaN or infinite. Drop that row, or mend what wrote it."
    near = data[max(at - 30, 0) : at + 30].decode(errors="replace")
    return f"{place}: {error}, near {near!r}."


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files of these types at any depth, in order, without hidden ones."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        base, endings = Path(parent), tuple(suffixes)
        found += [base / n for n in sorted(names) if n.lower().endswith(endings) and n[0] != "."]
    return found


def by_stem(files: Collection[Path]) -> dict[str, Path]:
    """Each file under its id, which is its name without the type."""
    named: dict[str, Path] = {}
    for file in files:
        if named.setdefault(file.stem, file) is not file:
            raise InputError(
                f"{named[file.stem]} and {file} both give the id {file.stem!r}. "
                "Rename one, or name a folder that holds just one of them."
            )
    return named
