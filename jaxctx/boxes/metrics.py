"""The rules by which each benchmark counts average precision."""

import dataclasses
from typing import Literal

import numpy as np

from jaxctx.errors import InputError, some_of


@dataclasses.dataclass(frozen=True)
class Metric:
    """`second_choice` lets a box whose best object is taken claim another, as COCO does; it also
    makes an ignored object a region that excuses the boxes inside it. Precision is averaged at
    `recalls`, or over the whole curve if there are none. Only the best `most` boxes count."""

    name: str
    title: str
    thresholds: tuple[float, ...]
    recalls: tuple[float, ...] | None
    second_choice: bool
    most: tuple[int, Literal["an image", "a class in an image"]] | None = None


# These round as the reference scorers' do, so a tie at a boundary falls the same way.
_TEN_THRESHOLDS = tuple(np.linspace(0.5, 0.95, 10).tolist())
_101_RECALLS = tuple(np.linspace(0, 1, 101).tolist())
_11_RECALLS = tuple((np.arange(11) / 10).tolist())

_METRICS = (
    Metric("voc07", "VOC 11-point AP at IoU 0.5", (0.5,), _11_RECALLS, False),
    Metric("voc", "VOC AP (area) at IoU 0.5", (0.5,), None, False),
    Metric(
        "coco",
        "COCO AP at IoU 0.5 to 0.95",
        _TEN_THRESHOLDS,
        _101_RECALLS,
        True,
        (100, "a class in an image"),
    ),
    Metric(
        "lvis", "LVIS AP at IoU 0.5 to 0.95", _TEN_THRESHOLDS, _101_RECALLS, True, (300, "an image")
    ),
)
METRICS = {metric.name: metric for metric in _METRICS}


def metric_named(name: str) -> Metric:
    if name not in METRICS:
        raise InputError(f"No metric is called {name!r}. There are {some_of(METRICS)}.")
    return METRICS[name]
