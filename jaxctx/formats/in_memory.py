"""Boxes from other libraries' objects, and back. None of those libraries is imported here."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxctx.boxes.columns import class_fields, numbered
from jaxctx.boxes.detections import Detections
from jaxctx.boxes.layouts import Layout, refuse_inside_out, to_corners
from jaxctx.boxes.rows import Coordinates
from jaxctx.boxes.truth import Truth
from jaxctx.errors import InputError
from jaxctx.formats.origin import content_of, rows_as_read, with_origin

ClassNames = Sequence[str] | Mapping[int, str] | None

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


class _Image(NamedTuple):
    boxes: Any
    labels: Any
    scores: Any
    ignored: Any = None
    names: Mapping[int, str] = {}
    size: tuple[float, float] = (np.nan, np.nan)


def as_detections(
    data: Any,
    *,
    classes: ClassNames = None,
    layout: Layout = "xyxy",
    coordinates: Coordinates = "pixels",
) -> Detections:
    """From a pandas or polars data frame, or from one result an image.

    The results come in a dict by image id, or in a list, where the ids count from 0. Each is a dict
    of arrays `boxes`, `labels` and `scores`, a Hugging Face pipeline's list, an Ultralytics result
    or a `supervision.Detections`. `classes` names numbered labels. A data frame's columns say
    themselves what the other options do.
    """
    if hasattr(data, "columns"):
        from jaxctx.formats import frames

        return frames.read_detections(data)
    fields, images = _fields(data, classes, layout, coordinates)
    score = _joined(images, "scores", float)
    return with_origin(Detections(**fields, score=score), "objects", None, data)


def as_truth(
    data: Any,
    *,
    classes: ClassNames = None,
    layout: Layout = "xyxy",
    coordinates: Coordinates = "pixels",
) -> Truth:
    """As `as_detections`, with no scores. A dict may mark objects as `iscrowd` or `difficult`."""
    if hasattr(data, "columns"):
        from jaxctx.formats import frames

        return frames.read_truth(data)
    fields, images = _fields(data, classes, layout, coordinates)
    return Truth(**fields, ignored=_joined(images, "ignored", bool))


def as_given(found: Detections) -> Any:
    """A copy of what `as_detections` was given, with the scores of `found` and nothing else new."""
    rows = rows_as_read(found, "objects", "frame")
    if rows is None or not np.array_equal(rows, np.arange(len(found.origin.as_read))):
        raise InputError(
            "These are not the boxes that `as_detections` was given. Use `as_dicts` or `as_frame`."
        )
    if (data := content_of(found, "objects")) is None:
        from jaxctx.formats import frames

        return frames.as_given(found)
    read, results = found.origin.as_read, _by_id(data)
    ends = np.cumsum(np.bincount(read.image, minlength=len(results)))
    scores = zip(results.items(), np.split(found.score, ends), strict=False)
    new = {name: _rescored(result, score) for (name, result), score in scores}
    if _is_one_image(data):
        return new[0]
    return new if isinstance(data, Mapping) else list(new.values())


def as_dicts(found: Detections) -> dict[str, dict[str, np.ndarray]]:
    """By image id, NumPy arrays `boxes`, `scores`, `names` and `labels` (numbers, or else -1)."""
    numbers = found.class_ids or range(len(found.classes))
    labels = np.array([-1 if number is None else number for number in numbers], int)[found.label]
    names = np.array(found.classes, str)[found.label]
    columns = {"boxes": found.boxes, "scores": found.score, "labels": labels, "names": names}
    ends = np.cumsum(np.bincount(found.image, minlength=len(found.image_ids)))
    rows_of = np.split(np.argsort(found.image, kind="stable"), ends)
    return {
        name: {key: values[rows] for key, values in columns.items()}
        for name, rows in zip(found.image_ids, rows_of, strict=False)
    }


def _is_one_image(data: Any) -> bool:
    if isinstance(data, Mapping):
        return "boxes" in data
    if isinstance(data, list) and data:
        return isinstance(data[0], Mapping) and "box" in data[0]
    return hasattr(data, "xyxy") or hasattr(data, "orig_shape")


def _by_id(data: Any) -> dict[Any, Any]:
    if _is_one_image(data):
        return {0: data}
    if not isinstance(data, Mapping | list | tuple):
        raise InputError(f"Boxes cannot be read from {type(data).__name__!r}. Pass a list or dict.")
    return dict(data if isinstance(data, Mapping) else enumerate(data))


def _fields(
    data: Any, classes: ClassNames, layout: Layout, coordinates: Coordinates
) -> tuple[dict[str, Any], dict[str, _Image]]:
    images = {str(name): _read(result, name) for name, result in _by_id(data).items()}
    names = {number: name for image in images.values() for number, name in image.names.items()}
    if classes is not None:
        names = dict(classes if isinstance(classes, Mapping) else enumerate(classes))
    labels = [
        int(label) if isinstance(label, float) and label.is_integer() else label
        for label in _joined(images, "labels", object)
    ]
    boxes = np.concatenate([np.empty((0, 4)), *(image.boxes for image in images.values())])
    boxes = to_corners(boxes, layout)
    refuse_inside_out(boxes)
    sizes = np.array([image.size for image in images.values()], float)
    fields = {
        "image_ids": tuple(images),
        "image": np.repeat(np.arange(len(images)), [len(i.boxes) for i in images.values()]),
        "boxes": boxes,
        "coordinates": coordinates,
        "image_sizes": None if np.isnan(sizes).all() else sizes,
        **class_fields(*numbered(labels), dict(sorted(names.items()))),
    }
    return fields, images


def _joined(images: dict[str, _Image], field: str, kind: type) -> np.ndarray:
    parts: list[np.ndarray] = [np.empty(0, kind)]
    for name, image in images.items():
        values = getattr(image, field)
        if values is None and (field == "ignored" or not len(image.boxes)):
            values = np.zeros(len(image.boxes))
        if values is None or _array(values).shape != (len(image.boxes),):
            raise InputError(
                f"Image {name!r} has {len(image.boxes)} boxes, and needs as many {field}."
            )
        parts.append(_array(values).astype(kind))
    return np.concatenate(parts)


def _read(result: Any, name: object) -> _Image:
    if hasattr(result, "orig_shape") and result.boxes is not None:  # Ultralytics
        (height, width), boxes = result.orig_shape, result.boxes
        image = _Image(boxes.xyxy, boxes.cls, boxes.conf, None, result.names, (width, height))
    elif hasattr(result, "xyxy"):  # supervision
        labels, names = result.class_id, result.data.get("class_name")
        named = (
            {}
            if labels is None or names is None
            else zip(labels.tolist(), map(str, names), strict=True)
        )
        labels = names if labels is None else labels
        image = _Image(result.xyxy, labels, result.confidence, None, dict(named))
    elif isinstance(result, Mapping) and "boxes" in result:
        ignored = result.get("iscrowd", result.get("difficult"))
        image = _Image(result["boxes"], result.get("labels"), result.get("scores"), ignored)
    elif isinstance(result, list) and all(_is_one_image([row]) for row in result):
        corners = [[row["box"][corner] for corner in _CORNERS] for row in result]
        image = _Image(corners, [row["label"] for row in result], [row["score"] for row in result])
    else:
        raise InputError(f"Image {name!r} has no `boxes`: it is a {type(result).__name__!r}.")
    boxes = _array(image.boxes)
    if boxes.size and (boxes.ndim != 2 or boxes.shape[1] != 4):
        raise InputError(f"The boxes of image {name!r} have shape {boxes.shape}, and need (n, 4).")
    return image._replace(boxes=boxes.astype(float).reshape(-1, 4))


def _array(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):  # torch: it may be on a GPU, or of a type that NumPy lacks
        values = values.detach().cpu()
        values = values.double() if values.is_floating_point() else values
    return np.asarray(values)


def _rescored(result: Any, score: np.ndarray) -> Any:
    if isinstance(result, Mapping):
        return {**result, "scores": _like(result.get("scores", []), score)}
    if isinstance(result, list):
        return [{**row, "score": new} for row, new in zip(result, score.tolist(), strict=True)]
    result = copy.copy(result)
    if hasattr(result, "xyxy"):
        result.confidence = score
    else:  # Ultralytics keeps one table, with the confidence next to last
        table = _array(result.boxes.data).astype(float)
        table[:, -2] = score
        result.boxes = type(result.boxes)(_like(result.boxes.data, table), result.orig_shape)
    return result


def _like(old: Any, values: np.ndarray) -> Any:
    """In the same library and on the same device. Half precision would tie the new scores."""
    if hasattr(old, "detach"):
        return old.float().new_tensor(values)
    if hasattr(old, "__array_namespace__"):
        return old.__array_namespace__().asarray(values, device=old.device)
    return values.tolist()
