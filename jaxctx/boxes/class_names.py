"""Which class of one list is which of another, when one has names and the other only numbers."""

import dataclasses
import itertools
import re
import unicodedata
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from jaxtyping import Int

from jaxctx.boxes.detections import Detections
from jaxctx.boxes.rows import AbstractRows

ClassIds = Sequence[int | None] | None


def class_number(name: str) -> int | None:
    """The number that a class is called by, if it has no name."""
    return int(name) if re.fullmatch(r"-?[0-9]{1,18}", name) else None


def match_classes(
    rows: AbstractRows, classes: Sequence[str], class_ids: ClassIds = None
) -> Int[np.ndarray, "class"]:
    """The place in `classes` of each class of `rows`, or -1.

    Names match whatever their letter case, spaces and underscores. Numbers count where a side has
    no name, or where the names that do match show both sides to be numbered alike.
    """
    ours = rows.class_numbers()
    theirs = class_ids or [None] * len(classes)
    unnamed = np.array(
        [name == str(number) for name, number in zip(rows.classes, ours, strict=True)], bool
    )
    their_unnamed = np.array(
        [name == str(number) for name, number in zip(classes, theirs, strict=True)] + [False]
    )
    by_number = _places(ours, theirs)
    place = np.where(unnamed | their_unnamed[by_number], by_number, -1)

    def fill(more: Int[np.ndarray, "class"]) -> None:
        taken = np.zeros(len(classes) + 1, bool)
        taken[place] = True
        np.copyto(place, more, where=(place < 0) & ~taken[more])

    fill(_places(rows.classes, classes))
    if (place >= 0).all():
        return place
    fill(_places(list(map(_plain, rows.classes)), list(map(_plain, classes))))
    if (place >= 0).any() and (place == by_number)[place >= 0].all():
        fill(by_number)
    return place


def name_classes(found: Detections, classes: Sequence[str], class_ids: ClassIds) -> Detections:
    """`found` with the names, and the missing numbers, that a model or an annotation file knows."""
    place = match_classes(found, classes, class_ids).tolist()
    names = [classes[i] if i >= 0 else own for own, i in zip(found.classes, place, strict=True)]
    numbers = found.class_ids
    if numbers is None and class_ids is not None:
        numbers = tuple(class_ids[i] if i >= 0 else None for i in place)
    return dataclasses.replace(found, classes=distinct(names, numbers), class_ids=numbers)


def rename_classes(found: Detections, new_names: Mapping[str, str]) -> Detections:
    """Rename classes, each given by its name or number. Classes that get one name become one."""
    if not new_names:
        return found
    numbers = found.class_numbers()
    renamed: dict[str, int | None] = {}
    names = []
    for name, number in zip(found.classes, numbers, strict=True):
        new = new_names.get(name, new_names.get(str(number)))
        names.append(name if new is None else new)
        renamed[names[-1]] = number if new is None else class_number(new)
    merged = found.on_classes(list(renamed), _places(names, list(renamed)))
    has_numbers = any(number is not None for number in renamed.values())
    return dataclasses.replace(merged, class_ids=tuple(renamed.values()) if has_numbers else None)


def has_numbers(found: Detections) -> bool:
    """Whether the class of every box has a number."""
    numbers = found.class_numbers()
    return all(numbers[label] is not None for label in np.unique(found.label))


def all_numbered(found: Detections, first: int) -> list[int]:
    """Each class's number. Those that have none count on from the highest, or else from `first`."""
    numbers = found.class_numbers()
    fresh = itertools.count(max((n + 1 for n in numbers if n is not None), default=first))
    return [next(fresh) if number is None else number for number in numbers]


def distinct(names: Sequence[str], class_ids: ClassIds) -> tuple[str, ...]:
    """The names, with its number added to each that repeats an earlier one."""
    seen: dict[str, None] = {}
    for i, name in enumerate(names):
        seen[f"{name} ({class_ids[i] if class_ids else i})" if name in seen else name] = None
    return tuple(seen)


def _places(keys: Sequence[Hashable], known: Sequence[Hashable]) -> Int[np.ndarray, "key"]:
    place = {key: i for i, key in enumerate(known) if key is not None}
    return np.array([place.get(key, -1) for key in keys], int)


def _plain(name: str) -> str:
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", name).casefold())
