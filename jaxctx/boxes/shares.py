"""Pooling the images that the processes of a distributed fit have each read."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxctx.boxes.detections import Detections
from jaxctx.boxes.rows import Rows
from jaxctx.boxes.truth import Truth
from jaxctx.errors import InputError, some_of
from jaxctx.groups import Groups
from jaxctx.machines import gather


def pool_shares(
    sources: Sequence[Detections], truth: Truth, groups: Groups | None
) -> tuple[list[Detections], Truth, Groups | None]:
    """Every process's aligned boxes, truth and groups, as one data set."""
    bare = [dataclasses.replace(found, origin=None, origin_row=None) for found in sources]
    named = {image: str(group) for image, group in (groups or {}).items()}
    by_process = gather((vars(truth), [vars(found) for found in bare], named))
    truths, by_source, groupings = zip(*by_process, strict=True)
    counts = Counter(image for share in truths for image in share["image_ids"])
    if repeated := [image for image, count in counts.items() if count > 1]:
        raise InputError(
            f"Several processes read the images {some_of(repeated)}. Give each its own, by --only."
        )
    return (
        [_joined([Detections(**share) for share in own]) for own in zip(*by_source, strict=True)],
        _joined([Truth(**share) for share in truths]),
        {image: group for own in groupings for image, group in own.items()} or None,
    )


def _joined(shares: Sequence[Rows]) -> Rows:
    classes = list(dict.fromkeys(name for share in shares for name in share.classes))
    if shares[0].class_ids is None and any(list(share.classes) != classes for share in shares):
        classes.sort()  # as the readers list classes that have no numbers
    ids = tuple(image for share in shares for image in share.image_ids)
    starts = np.cumsum([0, *(len(share.image_ids) for share in shares)])
    shares = [
        share.on_classes(classes, np.array([classes.index(name) for name in share.classes], int))
        for share in shares
    ]
    fields: dict[str, Any] = {"image_ids": ids}
    for field in dataclasses.fields(shares[0]):
        values = [getattr(share, field.name) for share in shares]
        if "axis" in field.metadata:
            known = all(value is not None for value in values)
            fields[field.name] = _merged(values, field.metadata["axis"]) if known else None
    fields["image"] = np.concatenate([s.image + n for s, n in zip(shares, starts, strict=False)])
    return dataclasses.replace(shares[0], **fields)


def _merged(values: Sequence[Any], axis: str) -> Any:
    """Shares have their own boxes and images, and pool what they know of each class."""
    if isinstance(values[0], np.ndarray):
        return np.any(values, 0) if axis == "class" else np.concatenate(values)
    if axis != "class":
        return tuple(itertools.chain(*values))
    return tuple(next((x for x in own if x is not None), None) for own in zip(*values, strict=True))
