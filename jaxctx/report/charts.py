"""Charts as plain data. A page draws them in the browser, and `plots` with matplotlib."""

import msgspec
import numpy as np
from jaxtyping import Float, Int

MOST_CLASSES = 100  # in one chart
_LONGEST_NAME = 60


class Bars(msgspec.Struct, tag="bars"):
    title: str
    note: str
    names: list[str]
    values: list[float]
    labels: list[str]  # the values, as they are to be printed


class Curves(msgspec.Struct, tag="curves"):
    """Both axes run from 0 to 1. Lines are `x, y` points, before and after rescoring."""

    title: str
    note: str
    x: str
    y: str
    lines: dict[str, list[list[float]]]
    diagonal: bool = False


class Grid(msgspec.Struct, tag="grid"):
    """`x` and `y` say what the columns and the rows are."""

    title: str
    note: str
    x: str
    y: str
    columns: list[str]
    rows: list[str]
    values: list[list[float]]


Chart = Bars | Curves | Grid


def short(name: str) -> str:
    """A user's name for something, on one line and of a length that can be laid out."""
    cut = name if len(name) <= _LONGEST_NAME else f"{name[:29]}…{name[-30:]}"
    return "".join(letter if letter.isprintable() else " " for letter in cut)


def class_name(name: str) -> str:
    """A bare number would be taken for a score."""
    return short(f"class {name}" if name.isdecimal() else name)


def rounded(values: Float[np.ndarray, "..."] | float, digits: int = 3) -> list:
    return np.asarray(values, float).round(digits).tolist()


def largest(values: Float[np.ndarray, "place"], most: int) -> Int[np.ndarray, "kept"]:
    """The places of the largest values above 0, largest first."""
    places = np.flatnonzero(values > 0)
    return places[np.argsort(-values[places], kind="stable")[:most]]


def cut_note(shown: int, total: int | np.integer, which: str) -> str:
    return f" These are the {shown:,} {which}, of {total:,}." if shown < total else ""
