"""One file an image that lists its masks: LabelMe's shapes, or what SAM found."""

import base64
import dataclasses
import math
from pathlib import Path

import numpy as np
from jaxtyping import Int
from msgspec import Struct
from PIL import Image, ImageDraw

from jaxctx.errors import InputError
from jaxctx.formats.files import read_json
from jaxctx.formats.images import check_size, find_images, open_image
from jaxctx.formats.mask_images import read_segments
from jaxctx.formats.run_lengths import RunLengths, Runs, paint, runs_in, runs_of

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


class _Shape(Struct):
    label: str
    points: list[tuple[float, float]]
    shape_type: str | None = None
    mask: str | None = None


class _SamMask(Struct):
    segmentation: RunLengths | list[list[bool]]


class _File(Struct, rename="camel"):
    shapes: list[_Shape] | None = None
    image_height: int = 0
    image_width: int = 0
    annotations: list[_SamMask] | None = None  # as in the SA-1B data set


@dataclasses.dataclass(frozen=True)
class LabelMeImage:
    file: _File

    @property
    def labels(self) -> list[str]:
        return [shape.label.strip() for shape in self.file.shapes or ()]

    def draw(self, values: list[int], outside: int) -> Int[np.ndarray, "height width"]:
        """Later shapes cover earlier ones, as in LabelMe."""
        size = self.file.image_width, self.file.image_height
        if min(size) < 1:
            raise InputError("`imageHeight` or `imageWidth` is missing. Save it again in LabelMe.")
        check_size(*size, "its image")
        canvas = Image.new("I", size, outside)
        for shape, value in zip(self.file.shapes or (), values, strict=True):
            if shape.shape_type not in _WITHOUT_AREA and len(shape.points) > 1:
                _draw(ImageDraw.Draw(canvas), shape, value)
        return np.asarray(canvas)


def read_labelme(path: Path) -> LabelMeImage:
    file = read_json(path, _File | list)
    if isinstance(file, list) or file.shapes is None:
        raise InputError(
            f"{path}: there are no LabelMe `shapes`. Name a COCO file itself, not its folder, and "
            "give SAM's masks, which have no classes, as --segments."
        )
    return LabelMeImage(file)


def read_listed_segments(path: Path) -> Int[np.ndarray, "height width"] | None:
    """Segments are numbered from 1 as listed. An empty list has no size, and gives None."""
    file = read_json(path, _File | list[_SamMask])
    if isinstance(file, list):
        file = _File(annotations=file)
    if file.shapes is not None:
        return LabelMeImage(file).draw(list(range(1, len(file.shapes) + 1)), 0)
    if file.annotations is None:
        raise InputError(f"{path}: it holds neither LabelMe's `shapes` nor a list of SAM's masks.")
    masks = [_sam_runs(mask.segmentation, path) for mask in file.annotations]
    return _numbered(masks, range(1, len(masks) + 1))


def read_sam_folder(folder: Path) -> Int[np.ndarray, "height width"] | None:
    """SAM's script writes `0.png`, `1.png` and so on, which become segments 1, 2 and so on."""
    files = find_images(folder) if any(folder.glob("*.png")) else {}
    numbered = {
        int(name) + 1: path for name, path in files.items() if name.isdecimal() and len(name) < 9
    }
    dense = (read_segments(numbered[number]) > 0 for number in sorted(numbered))
    return _numbered([(mask.shape, runs_in(mask)) for mask in dense], sorted(numbered))


def _numbered(
    masks: list[tuple[tuple[int, ...], Runs]], numbers: range | list[int]
) -> Int[np.ndarray, "height width"] | None:
    if len(shapes := {shape for shape, _ in masks}) > 1:
        raise InputError(f"its masks differ in height and width: {sorted(shapes)[:2]}.")
    return paint([runs for _, runs in masks], numbers, shapes.pop(), 0) if masks else None


def _sam_runs(mask: RunLengths | list[list[bool]], path: Path) -> tuple[tuple[int, ...], Runs]:
    if isinstance(mask, RunLengths) and min(mask.size) > 0:
        check_size(*mask.size[::-1], path)
        return mask.size, runs_of(mask, mask.size)
    if isinstance(mask, RunLengths) or len(set(map(len, mask))) != 1 or not mask[0]:
        raise InputError("a mask has no pixels, or rows of different lengths.")
    return np.shape(mask), runs_in(np.array(mask))


def _draw(pen: ImageDraw.ImageDraw, shape: _Shape, value: int) -> None:
    points = np.array(shape.points)
    if not (abs(points) < 1e6).all():
        raise InputError(f"the shape {shape.label!r} has a point far outside the image.")
    if shape.shape_type == "circle":  # its centre, and a point on its edge
        radius = math.dist(points[0], points[-1])
        pen.ellipse([*(points[0] - radius), *(points[0] + radius)], fill=value)
    elif shape.shape_type == "rectangle":
        pen.rectangle([*points.min(0), *points.max(0)], fill=value)
    elif shape.shape_type == "mask":  # a PNG that fills a box
        try:
            data = base64.b64decode(shape.mask or "")
        except ValueError:
            raise InputError(f"the mask of the shape {shape.label!r} is not Base64.") from None
        with open_image(f"the mask of the shape {shape.label!r}", data) as image:
            inside = Image.fromarray(np.asarray(image.convert("L")) > 0)
        pen.bitmap(points.min(0).astype(int).tolist(), inside, fill=value)
    else:
        pen.polygon(shape.points, fill=value, outline=value)
