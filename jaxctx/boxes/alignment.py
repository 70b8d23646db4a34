"""Put detections and truth, each read by itself, on the same images and classes."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxctx.boxes.class_names import distinct, match_classes
from jaxctx.boxes.detections import Detections
from jaxctx.boxes.misfits import refuse_misfit, refuse_other_images
from jaxctx.boxes.rows import AbstractRows
from jaxctx.boxes.truth import Truth
from jaxctx.image_ids import match_ids


def align(found: Detections, truth: Truth) -> tuple[Detections, Truth]:
    """Both over the union of their images and classes, under the truth's ids and names.

    Rows stay in order, and the detections do not move: the truth takes their kind of coordinates.
    Files that plainly do not belong together are refused.
    """
    (found,), truth = align_sources([found], truth)
    return found, truth


def align_sources(sources: Sequence[Detections], truth: Truth) -> tuple[list[Detections], Truth]:
    """`align` for several detectors. All take the first one's kind of coordinates."""
    listed = len(truth.image_ids)
    (truth, *sources), places = _on_common_lists([truth, *sources])
    for found, place in zip(sources, places[1:], strict=True):
        refuse_other_images(found, place, truth, listed)
    if not truth.lists_empty_images:
        added = np.arange(len(truth.image_ids)) >= listed
        truth = dataclasses.replace(truth, labelled_images=truth.labelled_images | added)
    sources = [found.in_coordinates(sources[0].coordinates) for found in sources]
    truth = truth.in_coordinates(sources[0].coordinates)
    for found in sources:
        refuse_misfit(found, truth)
    return sources, truth


def put_together(sources: Sequence[Detections]) -> list[Detections]:
    """Several detectors over the union of their images and classes, spelt as the first has them."""
    together, _ = _on_common_lists(sources)
    return [found.in_coordinates(sources[0].coordinates) for found in together]


def _on_common_lists(
    sides: Sequence[AbstractRows],
) -> tuple[list[Any], list[Int[np.ndarray, "image"]]]:
    """The sides, and where each one's images went."""
    ids: list[str] = []
    files: list[str] = []
    classes: list[str] = []
    class_ids: list[int | None] = []
    image_places, class_places = [], []
    for side in sides:
        place = match_ids(side.image_ids, ids, side.image_files, files if any(files) else None)
        image_places.append(_extend(place, (ids, side.image_ids), (files, side.image_files)))
        for i, file in zip(image_places[-1], side.image_files or (), strict=False):
            files[i] = files[i] or file
        place = match_classes(side, classes, class_ids)
        class_places.append(_extend(place, (classes, side.classes), (class_ids, side.class_ids)))
    image_ids, names = distinct(ids, None), distinct(classes, class_ids)
    moved = [
        side.on_images(image_ids, images).on_classes(names, labels)
        for side, images, labels in zip(sides, image_places, class_places, strict=True)
    ]
    shared = _image_facts(moved, files)
    return _sharing_features([_completed(side, shared, class_ids) for side in moved]), image_places


def _extend(
    place: Int[np.ndarray, "own"], *lists: tuple[list[Any], Sequence[Any] | None]
) -> Int[np.ndarray, "own"]:
    """Give a place at the end of the common lists to each entry that has none."""
    new = np.flatnonzero(place < 0)
    place = place.copy()
    place[new] = len(lists[0][0]) + np.arange(len(new))
    for common, own in lists:
        common.extend(None if own is None else own[i] for i in new.tolist())
    return place


def _image_facts(sides: Sequence[AbstractRows], files: Sequence[str]) -> dict[str, Any]:
    """File names and sizes from whichever side knows them. Sizes given to detections come first."""
    sizes = np.full((len(files), 2), np.nan)
    for side in sorted(sides, key=lambda side: isinstance(side, Truth)):
        sizes = np.where(np.isnan(sizes), side.sizes_or_nan(), sizes)
    return {
        "image_files": tuple(file or "" for file in files) if any(files) else None,
        "image_sizes": None if np.isnan(sizes).all() else sizes,
    }


def _sharing_features(sides: list[Any]) -> list[Any]:
    """A detector that is silent on an image gets that image's features from another."""
    tables = [s.image_features for s in sides if getattr(s, "image_features", None) is not None]
    if not tables:
        return sides
    features = functools.reduce(lambda old, new: np.where(np.isnan(old), new, old), tables)
    return [
        dataclasses.replace(side, image_features=features) if isinstance(side, Detections) else side
        for side in sides
    ]


def _completed(
    side: AbstractRows, image_facts: dict[str, Any], class_ids: Sequence[int | None]
) -> AbstractRows:
    """A side keeps its own class numbers, and takes the common ones if they agree with those."""
    own = side.class_numbers()
    agree = all(ours in (None, theirs) for ours, theirs in zip(own, class_ids, strict=True))
    numbers = tuple(class_ids if agree else own)
    known = [number for number in numbers if number is not None]
    usable = known and len(set(known)) == len(known)
    return dataclasses.replace(side, class_ids=numbers if usable else side.class_ids, **image_facts)
