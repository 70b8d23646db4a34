"""Padded sets, as compiled code sees them."""

from typing import Self

import equinox as eqx
import jax
from jaxtyping import Array, Float, Int

from jaxctx.arrays import AnyArray
from jaxctx.devices import over


class Items(eqx.Module):
    """One kind of item, for many sets. Padding has weight 0.

    Sets are the last axis, so that testing one feature reads one contiguous run of memory.
    """

    features: Float[AnyArray, "feature item set"]
    weights: Float[AnyArray, "item set"]


class Examples(eqx.Module):
    """Sets to learn from. Each output is one yes-or-no question about a set."""

    items: tuple[Items, ...]
    target: Float[AnyArray, "output set"]  # 1 for yes, 0 for no, or anything between
    weight: Float[AnyArray, "set"]
    margin: Float[AnyArray, "output set"]  # what is believed so far

    def take(self, sets: Int[AnyArray, "taken"]) -> Self:
        def of_array(array: Array) -> Array:
            # One gather would put the sets first in memory, and all that follows would slow down.
            rows = array.reshape(-1, array.shape[-1])
            taken = over(lambda row: row.take(sets, mode="clip"), rows)
            return taken.reshape(*array.shape[:-1], len(sets))

        return jax.tree.map(of_array, self)
