"""Groups of images that are held out together, because near twins must not be split."""

import re
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from jaxtyping import Int

from jaxctx.errors import InputError, some_of

Groups = Mapping[str, Hashable]
"""The user's group (a video, a slide, a site) for each image id."""


def id_order(ids: Sequence[str]) -> Int[np.ndarray, "image"]:
    """The images' places, sorted by id as a person would sort them."""
    return np.array(sorted(range(len(ids)), key=lambda i: _natural(ids[i])), int)


def number_groups(
    ids: Sequence[str], groups: Groups | None, runs: int = 50
) -> Int[np.ndarray, "image"]:
    """A number from 0 for each image's group: the user's, else one of `runs` runs of ids."""
    order = id_order(ids)
    number = np.empty(len(ids), int)
    if groups is None:
        number[order] = np.arange(len(ids)) * min(runs, len(ids)) // max(len(ids), 1)
        return number
    if missing := [name for name in ids if name not in groups]:
        raise InputError(f"These images have no group: {some_of(missing)}. Give each image one.")
    seen: dict[Hashable, int] = {}
    number[order] = [seen.setdefault(groups[ids[i]], len(seen)) for i in order]
    return number


def deal_folds(group: Int[np.ndarray, "image"], folds: int) -> Int[np.ndarray, "image"]:
    """Each image's fold. Whole groups are dealt in turn, each to the smallest fold so far."""
    fold_of, sizes = [], np.zeros(folds, int)
    for size in np.bincount(group):
        fold_of.append(sizes.argmin())
        sizes[fold_of[-1]] += size
    return np.array(fold_of, int)[group]


def _natural(name: str) -> list[str | int]:
    """A sort key under which `frame_9` comes before `frame_10`."""
    pieces = re.split(r"([0-9]{1,30})", name)
    return [*(int(piece) if i % 2 else piece for i, piece in enumerate(pieces)), -1, name]
