"""The container for plain sets of vectors."""

import dataclasses
import functools
from collections.abc import Iterable
from typing import Self, final

import numpy as np
from jaxtyping import Float, Int
from numpy.typing import ArrayLike

from jaxctx.errors import InputError
from jaxctx.hashing import hash_rows
from jaxctx.setboost.items import Items


@final
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Sets:
    """Weighted sets of one kind of item. Set `i` is the rows `ends[i - 1]:ends[i]`."""

    features: Float[np.ndarray, "item feature"]
    weights: Float[np.ndarray, "item"]
    ends: Int[np.ndarray, "set"]

    @classmethod
    def from_arrays(
        cls, sets: Iterable[ArrayLike], weights: Iterable[ArrayLike] | None = None
    ) -> Self:
        """From one `[item, feature]` array a set, of any length. A lone vector is a set of one."""
        arrays = [np.atleast_2d(np.asarray(one, np.float32)) for one in sets]
        sizes = [len(array) if array.size else 0 for array in arrays]
        shapes = {array.shape[1:] for array in arrays if array.size}
        if len(shapes) > 1 or any(array.ndim > 2 for array in arrays):
            raise InputError(f"Items must be vectors of one length, and have shapes {shapes}.")
        filled = [array for array in arrays if array.size]
        features = np.concatenate(filled or [np.zeros((0, 0), np.float32)])
        given = [np.ones(size) for size in sizes] if weights is None else map(np.ravel, weights)
        given = list(given)
        if list(map(len, given)) != sizes:
            raise InputError("`weights` must have one array for each set, and one number an item.")
        return cls(
            features, np.concatenate([[], *given]).astype(np.float32), np.cumsum(sizes, dtype=int)
        )

    def __post_init__(self) -> None:
        good = np.isfinite(self.features).all(1) & np.isfinite(self.weights) & (self.weights >= 0)
        if not good.all():
            raise InputError(
                f"Set {np.searchsorted(self.ends, good.argmin(), 'right')} holds NaN, an infinite "
                "number or a negative weight. Remove or replace it."
            )

    def __len__(self) -> int:
        return len(self.ends)

    def __repr__(self) -> str:
        return "Sets({} sets, {} items of {} features)".format(len(self), *self.features.shape)

    @property
    def sizes(self) -> Int[np.ndarray, "set"]:
        return np.diff(self.ends, prepend=0)

    def rows(self, sets: Int[np.ndarray, "taken"], length: int) -> Int[np.ndarray, "item taken"]:
        """Each set's rows in an order that only their content decides, padded with -1.

        A set longer than `length` is cut to a random-looking sample.
        """
        place = np.arange(length)[:, None]
        first = (self.ends - self.sizes)[sets]
        return self._order[np.where(place < self.sizes[sets], first + place, -1)]

    def padded(self, sets: Int[np.ndarray, "taken"], length: int, width: int) -> Items:
        """`rows` as arrays. A set that was cut keeps its total weight."""
        rows = self.rows(sets, length)
        features, weights = (
            np.zeros((*rows.shape, width), np.float32),
            np.zeros(rows.shape, np.float32),
        )
        if len(self.weights):
            features[rows >= 0], weights[rows >= 0] = (
                self.features[rows[rows >= 0]],
                self.weights[rows[rows >= 0]],
            )
        weights *= np.maximum(self.sizes[sets] / length, 1)
        return Items(features.transpose(2, 0, 1).copy(), weights)

    @functools.cached_property
    def _order(self) -> Int[np.ndarray, "item+1"]:
        content = hash_rows(np.column_stack([self.features, self.weights]))
        owner = np.repeat(np.arange(len(self)), self.sizes)
        return np.append(np.lexsort((content, -np.sign(self.weights), owner)), -1)
