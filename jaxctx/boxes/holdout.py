"""Folds of images in which near-duplicate frames stay together, whatever their ids."""

import numpy as np
from jaxtyping import Float, Int

from jaxctx.boxes.truth import Truth
from jaxctx.groups import Groups, id_order, number_groups

_RUNS = 48
_WAVES = 96
_ALIKE = 0.8
_BLOCK = 2048


def group_images(truth: Truth, groups: Groups | None) -> Int[np.ndarray, "image"]:
    """The user's groups. Without them, runs of ids, which an image's twins all join."""
    if groups is not None:
        return number_groups(truth.image_ids, groups)
    by_id = id_order(truth.image_ids)
    leaders = _first_twin(_layouts(truth)[by_id])
    # One layout through most of the data is a fixed scene, which later images will show too.
    fixed = np.bincount(leaders)[leaders] > len(leaders) / 2
    leaders = np.where(fixed, np.arange(len(leaders)), leaders)
    distinct, place = np.unique(leaders, return_inverse=True)
    group = np.empty(len(by_id), int)
    group[by_id] = place * min(_RUNS, len(distinct)) // len(distinct)
    return group


def _layouts(truth: Truth) -> Float[np.ndarray, "image wave"]:
    """Unit vectors that agree where the same objects stand in about the same places."""
    random = np.random.default_rng(0)
    sides = truth.boxes[:, 2:] - truth.boxes[:, :2]
    unit = 0.3 * np.median(sides) + 1e-9 if len(truth) else 1
    frequencies = random.normal(size=(4, _WAVES)) / unit
    phases = random.uniform(0, 2 * np.pi, (len(truth.classes), _WAVES))
    layouts = np.zeros((_WAVES, len(truth.image_ids)), np.float32)
    for layout, frequency, phase in zip(layouts, frequencies.T, phases.T, strict=True):
        wave = np.cos(np.float32(truth.boxes @ frequency + phase[truth.label]))
        layout[:] = np.bincount(truth.image, wave, len(layout))
    return (layouts / np.linalg.norm(layouts, axis=0).clip(1e-9)).T


def _first_twin(layouts: Float[np.ndarray, "image wave"]) -> Int[np.ndarray, "image"]:
    """The earliest image that each is linked to by twins. Only images that sort close compare."""
    first = np.arange(len(layouts))
    order = np.argsort(layouts[:, :16].sum(1), kind="stable")
    for start in range(0, max(len(order) - _BLOCK // 2, 1), _BLOCK // 2):
        block = np.sort(order[start : start + _BLOCK])
        alike = layouts[block] @ layouts[block].T > _ALIKE
        np.fill_diagonal(alike, True)
        first[block] = np.minimum(first[block], block[alike.argmax(1)])
    while (first != first[first]).any():
        first = first[first]
    return first
