"""One image is `1` to one tool, `"000001"` to another and `val/000001.jpg` to a third."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from jaxtyping import Int

from jaxctx.errors import InputError, some_of

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".gif")

_SUFFIXES = {*IMAGE_SUFFIXES, ".xml", ".txt", ".json"}
_ROBOFLOW_TAIL = re.compile(r"_[a-z]{3,4}\.rf\.[0-9a-z]+$", re.IGNORECASE)


def stem(name: str) -> str:
    """A name without its folders and its file type. Other dots belong to the name."""
    return _path(name).rpartition("/")[2]


def match_ids(
    ids: Sequence[str],
    known: Sequence[str],
    files: Sequence[str] | None = None,
    known_files: Sequence[str] | None = None,
) -> Int[np.ndarray, "id"]:
    """The place in `known` of each of `ids`, or -1. Either side may also give file names.

    One way of reading serves all the ids: the strictest, unless a looser one matches more. Two
    images that it cannot tell apart are refused.
    """
    most, (ours, theirs), (our_keys, their_keys) = 0, (ids, known), (ids, known)
    for left, right, key in _readings(ids, known, files, known_files):
        keys = list(map(key, left)), list(map(key, right))
        shared = len(set(keys[0]) & set(keys[1]) - {""})
        # Numbered ids meet numbered file names by chance, so a change of sides needs good cause.
        convincing = (left is ours and right is theirs) or shared > 2 * most or shared == len(ids)
        if shared > most and convincing:
            most, (ours, theirs), (our_keys, their_keys) = shared, (left, right), keys
        if most == min(len(ids), len(known)):
            break
    place = {name: i for i, name in enumerate(their_keys) if name}
    _refuse_twins(ours, our_keys, set(place))
    _refuse_twins(theirs, their_keys, set(our_keys) - {""})
    return np.array([place.get(name, -1) for name in our_keys], int)


def _readings(
    ids: Sequence[str],
    known: Sequence[str],
    files: Sequence[str] | None,
    known_files: Sequence[str] | None,
) -> Iterator[tuple[Sequence[str], Sequence[str], Callable[[str], str]]]:
    keys = (str, _path, stem, _number)
    if files and known_files:  # two files may number the same images differently
        yield from ((files, known_files, key) for key in keys)
    for key in keys:
        for ours, theirs in ((ids, known), (ids, known_files), (files, known)):
            if ours and theirs:
                yield ours, theirs, key


def _path(name: str) -> str:
    name = name.replace("\\", "/").removeprefix("./")
    start, dot, end = name.rpartition(".")
    return start if dot + end.lower() in _SUFFIXES else name


def _number(name: str) -> str:
    name = _ROBOFLOW_TAIL.sub("", stem(name))
    return (name.lstrip("0") or "0") if name.isdecimal() else name


def _refuse_twins(names: Sequence[str], keys: Sequence[str], wanted: set[str]) -> None:
    first: dict[str, int] = {}
    for i, key in enumerate(keys):
        if key in wanted and first.setdefault(key, i) != i:
            raise InputError(
                f"Two images give the id {key!r}: {some_of([names[first[key]], names[i]])}. "
                "Rename one, or spell the ids in the same way in every file."
            )
