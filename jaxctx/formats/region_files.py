"""Images, masks and segments from their paths, whatever their format, and labels back to files.

Reading lists what there is. An image's pixels are read when they are needed.
"""

import functools
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxctx.errors import InputError, some_of
from jaxctx.formats import mask_images
from jaxctx.formats.class_lists import ClassList, read_classes
from jaxctx.formats.coco_regions import CocoImage, read_coco
from jaxctx.formats.files import blaming, by_stem, files_under
from jaxctx.formats.images import exif_orientation, find_images, image_size, open_image, read_image
from jaxctx.formats.shape_lists import (
    LabelMeImage,
    read_labelme,
    read_listed_segments,
    read_sam_folder,
)
from jaxctx.image_ids import IMAGE_SUFFIXES
from jaxctx.output import AnyPath, file_in, whole_folder
from jaxctx.regions.labels import Labelling, Labellings
from jaxctx.regions.masks import Colour, Masks
from jaxctx.regions.scenes import Scenes, SegmentTable
from jaxctx.regions.segments import VOID
from jaxctx.regions.sources import OnDemand, select
from jaxctx.regions.turns import Turn
from jaxctx.threads import in_threads

_MASK_ENDING = re.compile(r"[_.-](gt|mask|label|seg)s?$", re.IGNORECASE)
_EXIF_TURNS = {
    5: Turn(True),
    6: Turn(True, False, True),
    7: Turn(True, True, True),
    8: Turn(True, True),
}


def read_scenes(
    images: AnyPath | None = None,
    segments: AnyPath | None = None,
    *,
    scores: AnyPath | None = None,
    features: AnyPath | None = None,
    only: Sequence[str] | None = None,
) -> Scenes:
    """A folder of images, your own segments, and a table of their scores or features."""
    pixels = turns = maps = None
    listed = False
    if images is not None:
        files = find_images(images)
        files = {name: path for name, path in files.items() if not _is_mask_of(name, files)}
        files = dict(_chosen(files, only, f"image in {images}"))
        pixels, turns = OnDemand(files, read_image), OnDemand(files, _exif_turn)
        only = list(files)
    if segments is not None:
        maps, listed = _segments(Path(segments))
        maps = _chosen(maps, only, f"map of segments in {segments}", respell=images is not None)
        if listed:
            maps = _sized(maps, pixels)
    ids = list(pixels or maps or ())
    own_scores, own_features = (_table(path, ids, listed) for path in (scores, features))
    return Scenes(pixels, maps, own_scores, own_features, turns)


def read_masks(
    path: AnyPath,
    classes: AnyPath | Sequence[str] | None = None,
    *,
    only: Sequence[str] | None = None,
) -> Masks:
    """A folder of mask images or of LabelMe files, with its `classes`; or a COCO file."""
    listed: ClassList | None
    if isinstance(classes, str | os.PathLike):
        names_from, listed = Path(classes), read_classes(Path(classes))
    else:
        names_from, listed = Path(path), None if classes is None else ClassList(list(classes))
    if _is_coco(Path(path)):
        drawings, names = read_coco(Path(path))
        listed = listed or ClassList(names)
        maps = OnDemand(drawings, functools.partial(_draw_classes, listed.names))
    elif listed is None:
        raise InputError(f"{path}: these masks need --classes, a file with one class a line.")
    elif documents := _documents(Path(path)):
        maps = OnDemand(documents, lambda file: _draw_classes(listed.names, read_labelme(file)))
    else:
        read = functools.partial(mask_images.read_mask, coding=listed.coding)
        maps = OnDemand(_mask_files(Path(path)), read)
    chosen = _chosen(maps, only, f"mask in {path}")
    with blaming(names_from):
        return Masks(listed.names, chosen, listed.colours)


def write_masks(masks: Masks | Labellings, folder: AnyPath) -> None:
    """One indexed PNG an image, with 255 for void. Past 255 classes: 16-bit grey, and 65535."""
    masks = masks.masks() if isinstance(masks, Labellings) else masks
    _write_each(
        masks.ids,
        folder,
        str,
        lambda name, path: mask_images.write_mask(masks.mask(name), masks.colours, path),
    )


def write_labellings(
    labellings: Iterable[Labelling], colours: Sequence[Colour], folder: AnyPath
) -> None:
    """Like `write_masks`, for images that come one at a time."""
    _write_each(
        labellings,
        folder,
        lambda image: image.id,
        lambda image, path: mask_images.write_mask(image.mask(), colours, path),
    )


def write_segments(maps: Mapping[str, Int[np.ndarray, "height width"]], folder: AnyPath) -> None:
    _write_each(maps, folder, str, lambda name, path: mask_images.write_segments(maps[name], path))


def _write_each(
    items: Iterable[Any],
    folder: AnyPath,
    name: Callable[[Any], str],
    write: Callable[[Any, Path], None],
) -> None:
    with whole_folder(folder) as scratch:
        list(in_threads(lambda item: write(item, file_in(scratch, f"{name(item)}.png")), items))


def _table(path: AnyPath | None, ids: list[str], spare_rows: bool) -> SegmentTable | None:
    if path is None:
        return None
    from jaxctx.formats.region_tables import read_segment_table  # polars is slow to import

    return read_segment_table(Path(path), ids, spare_rows)


def _segments(path: Path) -> tuple[OnDemand, bool]:
    """The maps, and whether they come from lists of masks, which may hide one another."""
    if _is_coco(path):
        return OnDemand(read_coco(path)[0], _draw_numbers), True
    if documents := _documents(path):
        return OnDemand(documents, read_listed_segments), True
    if folders := {file.parent.name: file.parent for file in sorted(path.glob("*/metadata.csv"))}:
        return OnDemand(folders, read_sam_folder), True
    return OnDemand(_mask_files(path), mask_images.read_segments), False


def _sized(maps: OnDemand, images: OnDemand | None) -> OnDemand:
    """An empty list of masks does not say how large its image is."""
    names = {str(source): name for name, source in maps.sources.items()}

    def read(source: object) -> Int[np.ndarray, "height width"]:
        if (found := maps.make(source)) is not None:
            return found
        if images is None:
            raise InputError("it lists no mask, so the image's size is not known. Pass --images.")
        return np.zeros(image_size(images.sources[names[str(source)]])[::-1], np.uint8)

    return OnDemand(maps.sources, read)


def _draw_classes(
    classes: list[str], image: CocoImage | LabelMeImage
) -> Int[np.ndarray, "height width"]:
    """What no shape covers is void, unless a class is called background."""
    values = {"__ignore__": VOID} | {name: value for value, name in enumerate(classes)}
    if unknown := sorted(set(image.labels) - set(values)):
        raise InputError(f"the labels {some_of(unknown)} are not in --classes. Add them there.")
    outside = next(
        (v for name, v in values.items() if name.strip("_").lower() == "background"), VOID
    )
    return image.draw([values[label] for label in image.labels], outside)


def _draw_numbers(image: CocoImage) -> Int[np.ndarray, "height width"]:
    return image.draw(list(range(1, len(image.labels) + 1)), 0)


def _is_coco(path: Path) -> bool:
    if not path.exists():
        raise InputError(f"{path}: no such file or folder.")
    return path.is_file()


def _documents(folder: Path) -> dict[str, Path]:
    """The JSON files, unless they are strays among mask images."""
    files = files_under(folder, (".json", *IMAGE_SUFFIXES))
    documents = [file for file in files if file.suffix.lower() == ".json"]
    others = {file.stem for file in files if file.suffix.lower() not in (".json", ".jpg", ".jpeg")}
    return by_stem(documents) if not others or others & {file.stem for file in documents} else {}


def _mask_files(folder: Path) -> dict[str, Path]:
    """`a_GT.png` is the mask of `a`, and a JPEG counts only where there is nothing better."""
    files = files_under(folder, IMAGE_SUFFIXES)
    exact = by_stem([file for file in files if file.suffix.lower() not in (".jpg", ".jpeg")])
    marked = {
        _MASK_ENDING.sub("", name): path
        for name, path in exact.items()
        if _MASK_ENDING.search(name)
    }
    if 2 * len(marked) >= len(exact) and marked:
        return marked
    return {file.stem: file for file in files} | exact or find_images(folder)


def _is_mask_of(name: str, images: Mapping[str, Path]) -> bool:
    return (plain := _MASK_ENDING.sub("", name)) != name and plain in images


def _chosen(values: Any, only: Sequence[str] | None, what: str, respell: bool = False) -> Any:
    return values if only is None else select(values, only, what, respell)


def _exif_turn(path: Path) -> Turn:
    with open_image(path) as image:
        return _EXIF_TURNS.get(exif_orientation(image), Turn())
