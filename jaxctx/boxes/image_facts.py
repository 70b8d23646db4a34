"""Give detections what other sources know about their images."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from jaxctx.boxes.class_names import distinct, has_numbers, match_classes
from jaxctx.boxes.detections import Detections
from jaxctx.boxes.rows import Rows
from jaxctx.boxes.truth import Truth
from jaxctx.errors import InputError, some_of
from jaxctx.image_ids import match_ids


def with_image_info(rows: Rows, info: Truth) -> Rows:
    """With the sizes and file names of an annotation file, wherever it gives them."""
    place = match_ids(rows.image_ids, info.image_ids, rows.image_files, info.image_files)
    if len(rows) and (place < 0).all():
        raise InputError(
            f"its images ({some_of(info.image_ids[:3])}) are not those of the boxes "
            f"({some_of(rows.image_ids[:3])})."
        )
    sizes = np.vstack([info.sizes_or_nan(), [np.nan, np.nan]])[place]
    sizes = np.where(np.isnan(sizes), rows.sizes_or_nan(), sizes)
    files = rows.image_files
    if info.image_files:
        own = zip(files or [""] * len(place), place, strict=True)
        files = tuple(info.image_files[i] if i >= 0 else file for file, i in own)
    known = None if np.isnan(sizes).all() else sizes
    return dataclasses.replace(rows, image_sizes=known, image_files=files)


def with_image_features(
    found: Detections, ids: Sequence[object], features: Float[np.ndarray, "id feature"]
) -> Detections:
    """With one vector an image. Every image that has a box needs one."""
    features = np.asarray(features)
    if features.ndim != 2 or len(features) != len(ids) or features.dtype.kind not in "fiu":
        raise InputError(
            f"`features` has shape {features.shape} and type {features.dtype}. It needs a row of "
            f"numbers for each of the {len(ids):,} `ids`."
        )
    place = match_ids(found.image_ids, list(map(str, ids)), found.image_files)
    own = np.full((len(place), features.shape[1]), np.nan, np.float32)
    own[place >= 0] = features[place[place >= 0]]
    used = np.unique(found.image)
    if len(missing := used[~np.isfinite(own[used]).all(1)]):
        names = some_of(found.image_ids[i] for i in missing)
        raise InputError(f"these images have no features, or NaN or infinite ones: {names}.")
    return dataclasses.replace(found, image_features=own)


def numbered_like(found: Detections, info: Truth) -> Detections:
    """Under the image ids and class numbers of an annotation file, for a scorer that reads both."""
    place = match_ids(found.image_ids, info.image_ids, found.image_files, info.image_files)
    pairs = zip(found.image_ids, place, strict=True)
    ids = distinct([info.image_ids[i] if i >= 0 else own for own, i in pairs], None)
    found = dataclasses.replace(
        found, image_ids=ids, image_files=found.image_files or found.image_ids
    )
    if info.class_ids is None:
        return found
    own = found.class_numbers()
    taken, place = set(info.class_ids), match_classes(found, info.classes, info.class_ids)
    numbers = tuple(
        info.class_ids[i] if i >= 0 else None if number in taken else number
        for number, i in zip(own, place, strict=True)
    )
    names = [name if n is None else str(n) for name, n in zip(found.classes, numbers, strict=True)]
    if has_numbers(numbered := dataclasses.replace(found, class_ids=numbers)):
        return dataclasses.replace(numbered, classes=distinct(names, None))
    return numbered
