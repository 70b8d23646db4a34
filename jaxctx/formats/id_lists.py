"""The small lists that commands take: `--only`, `--groups` and `--class-map`."""

import csv
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from jaxctx.errors import InputError, some_of
from jaxctx.formats.files import read_json, read_text
from jaxctx.image_ids import match_ids


def read_ids(path: Path) -> list[str]:
    """One image id a line. `jaxctx.image_ids.match_ids` finds them however they are spelt."""
    ids = list(dict.fromkeys(line.strip('"') for line in _lines(path)))
    if not ids:
        raise InputError(f"{path}: there are no ids. Write one image id a line.")
    return ids


def read_groups(
    file_or_pattern: str, ids: Sequence[str], files: Sequence[str] | None = None
) -> dict[str, str]:
    """The group of each of `ids`: from a file of ids and groups, or a regular expression.

    The group is what the expression's brackets catch, or else all that it matches. It is tried on
    the ids and, if that leaves some out, on the file names.
    """
    if _is_file(file_or_pattern):
        pairs = _read_pairs(Path(file_or_pattern), "an image id and its group")
        names = [*pairs.values(), None]
        groups = [names[i] for i in match_ids(ids, list(pairs), files)]
    else:
        groups = _search(file_or_pattern, ids)
        if None in groups and files:
            groups = _search(file_or_pattern, files)
    if missing := [name for name, group in zip(ids, groups, strict=True) if group is None]:
        raise InputError(
            f"--groups {file_or_pattern!r} gives no group to {some_of(missing)}. It must be a file "
            "with an id and a group on each line, or a regular expression that matches every id."
        )
    return dict(zip(ids, map(str, groups), strict=True))


def read_class_map(file_or_pairs: str) -> dict[str, str]:
    """Old and new names: `0=1,tv=tvmonitor`, a JSON object, or a file with a pair on each line."""
    path, what = Path(file_or_pairs), "a class and its new name"
    if "=" in file_or_pairs and not _is_file(file_or_pairs):
        return _pairs(next(csv.reader([file_or_pairs])), "--class-map", what)
    if path.suffix.lower() == ".json":
        return {old: str(new) for old, new in read_json(path, dict[str, str | int]).items()}
    return _read_pairs(path, what)


def _is_file(text: str) -> bool:
    return os.path.isfile(text)  # noqa: PTH113  (`Path` raises an error on a long text)


def _lines(path: Path) -> list[str]:
    lines = (line.strip().rstrip(",;") for line in read_text(path).splitlines())
    return [line for line in lines if line]


def _read_pairs(path: Path, what: str) -> dict[str, str]:
    return _pairs(_lines(path), path, what)


def _pairs(lines: Sequence[str], source: Path | str, what: str) -> dict[str, str]:
    """A title above the pairs and columns beside them are passed over. A header does no harm."""
    separator = next(
        (s for s in "\t=;,:" if 2 * sum(s in line for line in lines) > len(lines)), " "
    )
    pairs: dict[str, str] = {}
    for line in itertools.dropwhile(lambda line: separator not in line, lines):
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error:
            cells = []
        cells = [re.sub(r"^(\d+)\.0$", r"\1", cell.strip()) for cell in cells]
        if len(cells) < 2 or not all(cells[:2]) or (separator == " " and len(cells) > 2):
            raise InputError(
                f"{source}: {line[:80]!r} should be {what}, with a comma or a tab between them."
            )
        if pairs.setdefault(cells[0], cells[1]) != cells[1]:
            raise InputError(f"{source}: {cells[0]!r} is listed twice. Each line must be {what}.")
    if not pairs:
        raise InputError(f"{source}: there are no pairs. Each line must be {what}.")
    return pairs


def _search(pattern: str, names: Sequence[str]) -> list[str | None]:
    try:
        matches = list(map(re.compile(pattern).search, names))
    except re.error as error:
        raise InputError(
            f"--groups {pattern!r} is neither a file nor a regular expression ({error})."
        ) from None
    return [match and ("/".join(match.groups("")) or match[0]) for match in matches]
