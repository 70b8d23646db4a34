"""LabelMe annotations as boxes: one JSON file an image."""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from jaxctx.boxes.columns import class_fields, numbered
from jaxctx.boxes.truth import Truth
from jaxctx.formats.files import read_json


class _Shape(Struct):
    label: Annotated[str, Meta(min_length=1)]
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | None = None
    flags: dict[str, bool] | None = None


class _File(Struct, rename="camel"):
    shapes: list[_Shape]
    image_width: float | None = None
    image_height: float | None = None


def read_truth(files: dict[str, Path]) -> Truth:
    """Shapes of one label and group are one object. Points and lines are not objects."""
    objects: dict[tuple[int, str, object], list[_Shape]] = {}
    sizes = []
    for image, path in enumerate(files.values()):
        file = read_json(path, _File)
        sizes.append((file.image_width or np.nan, file.image_height or np.nan))
        for i, shape in enumerate(file.shapes):
            if shape.points and shape.shape_type not in ("point", "points", "line", "linestrip"):
                group = ("alone", i) if shape.group_id is None else shape.group_id
                objects.setdefault((image, shape.label.strip(), group), []).append(shape)
    outlines = [np.concatenate(list(map(_outline, shapes))) for shapes in objects.values()]
    flags = [shapes[0].flags or {} for shapes in objects.values()]
    return Truth(
        image_ids=tuple(files),
        image=np.array([image for image, _, _ in objects], int),
        boxes=np.array([[*points.min(0), *points.max(0)] for points in outlines]).reshape(-1, 4),
        image_sizes=np.array(sizes, float).reshape(-1, 2),
        ignored=np.array([bool(f.get("difficult") or f.get("iscrowd")) for f in flags], bool),
        **class_fields(*numbered([name for _, name, _ in objects])),
    )


def _outline(shape: _Shape) -> np.ndarray:
    points = np.array(shape.points)
    if shape.shape_type == "circle":  # its centre, and a point on its edge
        radius = math.dist(points[0], points[-1])
        return np.array([points[0] - radius, points[0] + radius])
    return points
