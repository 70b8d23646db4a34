"""Read and write boxes in whichever format a path holds.

Each format's module is imported when it is needed, because some bring slow libraries.
"""

import importlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from jaxctx.boxes.detections import Detections
from jaxctx.boxes.layouts import refuse_inside_out
from jaxctx.boxes.truth import Truth
from jaxctx.errors import InputError, some_of
from jaxctx.formats.files import blaming, by_stem, files_under
from jaxctx.formats.text_rows import holds_rows, voc_result_files
from jaxctx.image_ids import match_ids
from jaxctx.output import AnyPath, refuse_overwrite

TABLE_SUFFIXES = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
_WRITERS = {"coco": "coco_boxes", "voc": "voc_results", "yolo": "yolo_boxes"}
_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".npy", ".npz")


def read_truth(path: AnyPath, *, only: Iterable[object] | None = None) -> Truth:
    """COCO, LVIS, VOC, YOLO, LabelMe or a table. `only` lists the images to keep."""
    path = _existing(path)
    wanted = None if only is None else list(dict.fromkeys(map(str, only)))
    with blaming(path):
        truth = _read_truth(path, wanted)
        refuse_inside_out(truth.boxes)
        return truth if wanted is None else _only(truth, wanted)


def read_image_info(path: AnyPath, wanted: list[str] | None = None) -> Truth:
    """Annotations that are read for their images. Some that are not `wanted` may be left out."""
    with blaming(Path(path)):
        return _read_truth(_existing(path), wanted)


def read_detections(path: AnyPath, *, only: Iterable[object] | None = None) -> Detections:
    """COCO results, VOC result files, YOLO predictions or a table. `only` lists images to keep."""
    path = _existing(path)
    with blaming(path):
        found = _read_detections(path)
        refuse_inside_out(found.boxes)
        return found if only is None else found.only(only)


def write_detections(found: Detections, path: AnyPath, format: str | None = None) -> None:
    """Write in `format`, else the one that the path's type names, else the one that was read.

    The formats are coco, voc, yolo, csv, tsv, parquet and jsonl; voc and yolo are folders. Boxes
    that were read in that format keep their rows and fields, and only the score changes.
    """
    source = found.origin.path if found.origin else None
    format = output_format(Path(path), format, found.origin.format if source else "coco")
    refuse_overwrite(path, source)
    if format in _WRITERS:
        _module(_WRITERS[format]).write_detections(found, Path(path))
    else:
        _module("table_boxes").write_detections([found], Path(path), format)


def output_format(path: Path, asked: str | None, read: str) -> str:
    format = asked or {".json": "coco", **TABLE_SUFFIXES}.get(path.suffix.lower(), read)
    if format not in (known := dict.fromkeys([*_WRITERS, *TABLE_SUFFIXES.values()])):
        raise InputError(f"No format is called {format!r}. There are {some_of(known, 9)}.")
    return format


def _module(name: str) -> Any:
    return importlib.import_module(f"jaxctx.formats.{name}")


def _existing(path: AnyPath) -> Path:
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder.")
    if path.suffix.lower() in _PICKLES:
        raise InputError(
            f"{path}: pickled results can run code, so they are not read. Export COCO JSON "
            "instead: `outfile_prefix` in MMDetection, `coco_instances_results.json` from "
            "Detectron2, `save_json=True` in Ultralytics, or `jaxctx.write_detections` in Python."
        )
    return path


def _read_truth(path: Path, wanted: list[str] | None) -> Truth:
    suffix = path.suffix.lower() if path.is_file() else ""
    if suffix in TABLE_SUFFIXES:
        return _module("table_boxes").read_truth(_module("tables").read_table(path))
    if suffix in (".yaml", ".yml") or (path / "data.yaml").is_file():
        data_file = path if suffix else path / "data.yaml"
        dataset = _module("yolo_datasets").from_data_file(data_file, wanted is not None)
        return _module("yolo_boxes").read_truth(dataset)
    if files := _files(path, ".xml"):
        return _module("voc_truth").read_truth(_wanted_files(files, wanted))
    json_files = _files(path, ".json")
    if labelme := [file for file in json_files if _is_labelme(file)]:
        return _module("labelme_boxes").read_truth(_wanted_files(labelme, wanted))
    if not suffix and any(map(holds_rows, _files(path, ".txt"))):
        return _module("yolo_boxes").read_truth(_module("yolo_datasets").from_folder(path))
    if len(json_files) == 1:
        return _module("coco_boxes").read_truth(json_files[0])
    raise InputError(
        "this is not truth in a known format. Name one COCO or LVIS .json, a YOLO data.yaml, a "
        "table (.csv, .tsv, .parquet, .jsonl), or a folder of VOC, YOLO or LabelMe files."
    )


def _read_detections(path: Path) -> Detections:
    suffix = path.suffix.lower() if path.is_file() else ""
    if suffix in TABLE_SUFFIXES:
        sheet = _module("tables").read_table(path)
        return _module("table_boxes").read_detections(sheet, TABLE_SUFFIXES[suffix])
    if suffix == ".json":
        return _module("coco_boxes").read_detections(path)
    texts = _files(path, ".txt")
    if files := voc_result_files(texts):
        return _module("voc_results").read_detections(files, path)
    files = list(filter(holds_rows, texts))
    if files or (path.is_dir() and all(file.name[0] == "." for file in path.iterdir())):
        return _module("yolo_boxes").read_detections(by_stem(files), path)
    raise InputError(
        "these are not detections in a known format. Name one COCO .json, a table (.csv, .tsv, "
        ".parquet, .jsonl), or a folder of VOC result files or YOLO predictions (.txt)."
    )


def _files(path: Path, suffix: str) -> list[Path]:
    if path.is_dir():
        return files_under(path, [suffix])
    return [path] if path.suffix.lower() == suffix else []


def _is_labelme(file: Path) -> bool:
    """`shapes` comes early, unless the keys were sorted, which puts LabelMe's others first."""
    with file.open("rb") as opened:
        return re.search(rb'"(shapes|imageData|imagePath)"\s*:', opened.read(4096)) is not None


def _wanted_files(files: list[Path], wanted: list[str] | None) -> dict[str, Path]:
    """Files of images that nobody asked for are not even opened."""
    named = by_stem(files)
    if wanted is None:
        return named
    places = zip(named.items(), match_ids(list(named), wanted), strict=True)
    return dict(item for item, place in places if place >= 0) or dict([named.popitem()])


def _only(truth: Truth, wanted: list[str]) -> Truth:
    """The wanted images, under the truth's own ids."""
    place = match_ids(wanted, truth.image_ids, None, truth.image_files)
    missing = [name for name, i in zip(wanted, place, strict=True) if i < 0]
    if missing and (truth.lists_empty_images or len(missing) == len(wanted)):
        raise InputError(
            f"{len(missing):,} of the {len(wanted):,} ids given to --only are not here: "
            f"{some_of(missing, 3)}. The ids here are like {some_of(truth.image_ids[:3])}."
        )
    return truth.take_images(np.sort(place[place >= 0])).with_empty_images(missing)
