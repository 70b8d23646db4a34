"""From a column of ids or names, one a box, to the lists and indices that the containers hold."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxctx.boxes.class_names import class_number, distinct


def numbered(values: Sequence[Any]) -> tuple[tuple[str, ...], Int[np.ndarray, "value"]]:
    """The distinct values as text, in a fixed order, and each value's place there."""
    text = {value: str(value) for value in set(values)}
    names = in_order(set(text.values()))
    place = {name: i for i, name in enumerate(names)}
    index = {value: place[name] for value, name in text.items()}
    return names, np.fromiter(map(index.__getitem__, values), int, len(values))


def numbered_series(cells: Any) -> tuple[tuple[str, ...], Int[np.ndarray, "value"]]:
    """`numbered` for a polars column of text, without a Python object for each row."""
    import polars as pl

    names = in_order(set(cells.unique().to_list()))
    return names, cells.cast(pl.Enum(names)).to_physical().to_numpy().astype(int)


def in_order(names: set[str]) -> tuple[str, ...]:
    return tuple(sorted(names, key=lambda name: (len(name) * name.isdecimal(), name)))


def class_fields(
    labels: Sequence[str], label: Int[np.ndarray, "box"], names: dict[int, str] | None = None
) -> dict[str, Any]:
    """The fields `classes`, `class_ids` and `label`, from labels that may be numbers.

    Every class of `names` is listed, whether or not a box has it.
    """
    named: dict[int | str, str] = {key: name.strip() for key, name in (names or {}).items()}
    keys = [name if (number := class_number(name)) is None else number for name in labels]
    place = {key: i for i, key in enumerate(dict.fromkeys([*named, *keys]))}
    numbers = tuple(key if isinstance(key, int) else None for key in place)
    return {
        "classes": distinct([named.get(key) or str(key) for key in place], numbers),
        "class_ids": None if set(numbers) <= {None} else numbers,
        "label": np.array([place[key] for key in keys], int)[label],
    }
