"""The synthetic data sets of `jaxctx demo`, in the formats that users bring."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from jaxctx.boxes.detections import Detections
from jaxctx.boxes.layouts import from_corners
from jaxctx.boxes.rows import AbstractRows
from jaxctx.boxes.synthetic import synthetic_scenes
from jaxctx.boxes.synthetic_pictures import pictures
from jaxctx.boxes.truth import Truth
from jaxctx.formats.region_files import write_masks
from jaxctx.regions.masks import Masks
from jaxctx.regions.scenes import Scenes
from jaxctx.regions.synthetic import landscapes

_BOX_IMAGES = {"train": 240, "test": 120}
_REGION_IMAGES = {"train": 40, "test": 24}


def write_boxes(folder: Path) -> None:
    found, truth = synthetic_scenes(sum(_BOX_IMAGES.values()))
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for name, picture in zip(truth.image_ids, pictures(truth), strict=True):
        picture.save(folder / "images" / f"{name}.jpg", quality=90)
    for split, ids in _split(truth.image_ids, _BOX_IMAGES).items():
        write_coco(found.only(ids), truth.only(ids), folder, split)


def write_regions(folder: Path) -> None:
    scenes, masks = landscapes(sum(_REGION_IMAGES.values()))
    write_pictures(scenes, masks, folder)
    for split, ids in _split(tuple(scenes.ids), _REGION_IMAGES).items():
        _write(folder / f"{split}.txt", "\n".join(ids))


def write_coco(found: Detections, truth: Truth, folder: Path, split: str) -> None:
    _write(folder / f"{split}_truth.json", json.dumps(_coco_truth(truth)))
    _write(folder / f"{split}_detections.json", json.dumps(_coco_results(found)))


def write_pictures(scenes: Scenes, masks: Masks, folder: Path) -> None:
    (folder / "images").mkdir(parents=True, exist_ok=True)
    for name, pixels in (scenes.images or {}).items():
        Image.fromarray(pixels).save(folder / "images" / f"{name}.png")
    write_masks(masks, folder / "masks")
    classes = zip(masks.classes, masks.colours, strict=True)
    _write(folder / "classes.txt", "\n".join(f"{name} {r} {g} {b}" for name, (r, g, b) in classes))


def _split(ids: tuple[str, ...], counts: dict[str, int]) -> dict[str, tuple[str, ...]]:
    return {"train": ids[: counts["train"]], "test": ids[counts["train"] :]}


def _coco_truth(truth: Truth) -> dict[str, object]:
    sizes = zip(truth.image_ids, truth.sizes_or_nan().astype(int).tolist(), strict=True)
    classes = zip(truth.class_numbers(), truth.classes, strict=True)
    return {
        "info": {"description": "Synthetic scenes from `jaxctx demo`"},
        "images": [
            {"id": int(name), "file_name": f"{name}.jpg", "width": width, "height": height}
            for name, (width, height) in sizes
        ],
        "categories": [{"id": number, "name": name} for number, name in classes],
        "annotations": [
            row | {"id": number, "area": round(row["bbox"][2] * row["bbox"][3]), "iscrowd": 0}
            for number, row in enumerate(_coco_rows(truth), 1)
        ],
    }


def _coco_results(found: Detections) -> list[dict]:
    scores = found.score.tolist()
    return [row | {"score": score} for row, score in zip(_coco_rows(found), scores, strict=True)]


def _coco_rows(rows: AbstractRows) -> list[dict]:
    boxes, numbers = np.round(from_corners(rows.boxes, "xywh"), 2).tolist(), rows.class_numbers()
    return [
        {"image_id": int(rows.image_ids[image]), "category_id": numbers[label], "bbox": box}
        for image, label, box in zip(rows.image, rows.label, boxes, strict=True)
    ]


def _write(path: Path, text: str) -> None:
    path.write_text(f"{text}\n", "utf-8")
