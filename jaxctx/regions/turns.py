"""The eight ways to turn or flip an image."""

import itertools
from typing import NamedTuple

import numpy as np


class Turn(NamedTuple):
    """A transposition, then flips."""

    transpose: bool = False
    flip_rows: bool = False
    flip_columns: bool = False

    def apply(self, array: np.ndarray) -> np.ndarray:
        return self._flip(array.swapaxes(0, 1) if self.transpose else array)

    def undo(self, array: np.ndarray) -> np.ndarray:
        return self._flip(array).swapaxes(0, 1) if self.transpose else self._flip(array)

    def _flip(self, array: np.ndarray) -> np.ndarray:
        return array[:: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1]


def canonical_turn(image: np.ndarray) -> Turn:
    """The turn after which all eight versions of an image are one and the same."""
    turns = itertools.starmap(Turn, itertools.product([False, True], repeat=3))
    return min(turns, key=lambda turn: (turn.apply(image).shape, turn.apply(image).tobytes()))
