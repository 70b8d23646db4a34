"""COCO's instance masks, as classes or as segments."""

import dataclasses
from pathlib import Path

import numpy as np
from jaxtyping import Int
from msgspec import Raw, Struct

from jaxctx.errors import InputError, some_of
from jaxctx.formats.files import decode_json, read_bytes
from jaxctx.formats.images import check_size
from jaxctx.formats.run_lengths import Outline, RunLengths, paint, runs_of
from jaxctx.image_ids import stem


class _Annotation(Struct):
    image_id: int | str
    category_id: int | str = 0
    segmentation: Raw = Raw(b"[]")  # decoded when its image is read


class _Image(Struct):
    id: int | str
    height: int
    width: int
    file_name: str = ""


class _Category(Struct):
    id: int | str
    name: str


class _File(Struct):
    images: list[_Image]
    annotations: list[_Annotation] = []
    categories: list[_Category] = []


@dataclasses.dataclass
class CocoImage:
    """`labels` and `outlines` are its annotations', in the file's order."""

    path: Path
    name: str
    shape: tuple[int, int] | None
    labels: list[str] = dataclasses.field(default_factory=list)
    outlines: list[Raw] = dataclasses.field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.path}, image {self.name!r}"

    def draw(self, values: list[int], outside: int) -> Int[np.ndarray, "height width"]:
        outlines = [
            decode_json(bytes(raw), Outline | None, Path(str(self))) for raw in self.outlines
        ]
        if not all(outlines):
            raise InputError("an annotation has no `segmentation`. Export masks, not just boxes.")
        shape = self.shape or next((o.size for o in outlines if isinstance(o, RunLengths)), None)
        if shape is None or min(shape) < 1:
            raise InputError(
                "the image has no size. List it under `images`, with a height and width."
            )
        check_size(shape[1], shape[0], self)
        return paint([runs_of(outline, shape) for outline in outlines], values, shape, outside)


def read_coco(path: Path) -> tuple[dict[str, CocoImage], list[str]]:
    """The images by id, and the names of the categories in the order of their ids."""
    file = decode_json(read_bytes(path), _File | list[_Annotation], path)
    if isinstance(file, list):  # a model's results
        ids = dict.fromkeys(str(annotation.image_id) for annotation in file)
        images = {name: CocoImage(path, name, None) for name in ids}
        by_number, annotations, names = images, file, {}
    else:
        images, by_number, annotations = {}, {}, file.annotations
        for image in file.images:
            name = stem(image.file_name) or str(image.id)
            if name in images or str(image.id) in by_number:
                raise InputError(f"{path}: two images have the id {image.id} or the name {name!r}.")
            entry = CocoImage(path, name, (image.height, image.width))
            images[name] = by_number[str(image.id)] = entry
        ordered = sorted(file.categories, key=lambda category: str(category.id).zfill(20))
        names = {str(category.id): category.name.strip() for category in ordered}
    for annotation in annotations:
        image, category = str(annotation.image_id), str(annotation.category_id)
        if image not in by_number or (names and category not in names):
            raise InputError(
                f"{path}: an annotation has the image {image} and the category {category}, and one "
                f"of them is not listed. The categories are {some_of(names)}."
            )
        by_number[image].labels.append(names.get(category, category))
        by_number[image].outlines.append(annotation.segmentation)
    return images, list(dict.fromkeys(names.values()))
