"""Masks and maps of segments as image files: palette, grey or colour."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Int, UInt8
from PIL import Image, ImageOps

from jaxctx.errors import InputError
from jaxctx.formats.images import open_image
from jaxctx.regions.masks import Colour, void_value

_VOC_BORDER = [224, 224, 192]


def read_mask(path: Path, coding: dict[Colour, int]) -> Int[np.ndarray, "height width"]:
    """A palette image gives indices. `coding` serves colour masks, and grey ones if all grey."""
    values, palette = _read(path)
    if values.ndim == 3 and not coding:
        if (values != values[..., :1]).any():
            raise InputError(
                f"{path}: this is a colour mask. Give each class its colour in the classes file: "
                "`sky 128 128 255`."
            )
        return values[..., 0]
    if values.ndim == 3:
        return _decode(_packed(values), coding, path)
    if coding and not palette and values.itemsize == 1 and all(len(set(c)) == 1 for c in coding):
        return _decode(
            values * np.int32(0xFFFFFF if values.dtype == bool else 0x010101), coding, path
        )
    return values


def read_segments(path: Path) -> Int[np.ndarray, "height width"]:
    """A colour is the number R + 256 G + 65536 B, as in COCO's panoptic maps."""
    values, palette = _read(path)
    if values.ndim == 3:
        return _packed(values) if (values != values[..., :1]).any() else values[..., 0]
    return np.where(values == 255, 0, values) if palette[765:768] == _VOC_BORDER else values


def write_mask(
    mask: Int[np.ndarray, "height width"], colours: Sequence[Colour], path: Path
) -> None:
    """An indexed PNG, or 16-bit grey past 255 classes. -1 wraps round to the void value."""
    if void_value(len(colours)) > 255:
        write_segments(mask, path)
        return
    image = Image.fromarray(mask.astype(np.uint8))
    image.putpalette(np.array(colours, np.uint8).tobytes().ljust(768, b"\0"))
    image.save(path, "PNG", compress_level=1)


def write_segments(numbers: Int[np.ndarray, "height width"], path: Path) -> None:
    Image.fromarray(numbers.astype(np.uint16)).save(path, "PNG", compress_level=1)


def _read(path: Path) -> tuple[np.ndarray, list[int]]:
    """The stored values, with three channels or none, and the palette if there is one."""
    with open_image(path) as image:
        if image.format in ("JPEG", "MPO") or image.mode == "F":
            raise InputError(
                f"{path}: {'floats' if image.mode == 'F' else 'JPEG'} cannot hold a mask's values "
                "exactly. Export the masks again, as PNG."
            )
        ImageOps.exif_transpose(image, in_place=True)
        values = np.asarray(image)
        if values.ndim == 3:
            values = values[..., 0] if values.shape[2] == 2 else values[..., :3]
        return values, (image.getpalette() or []) if image.mode in ("P", "PA") else []


def _packed(rgb: UInt8[np.ndarray, "... 3"]) -> Int[np.ndarray, "..."]:
    return rgb[..., 0] + rgb[..., 1] * np.int32(256) + rgb[..., 2] * np.int32(65536)


def _decode(
    packed: Int[np.ndarray, "height width"], coding: dict[Colour, int], path: Path
) -> Int[np.ndarray, "height width"]:
    coding = {(0, 0, 0): -1} | coding
    keys = _packed(np.array(list(coding), np.uint8))
    order = np.argsort(keys)
    place = np.searchsorted(keys[order], packed).clip(max=len(keys) - 1)
    if (unknown := keys[order][place] != packed).any():
        row, column = np.argwhere(unknown)[0]
        colour = " ".join(map(str, int(packed[row, column]).to_bytes(3, "little")))
        raise InputError(
            f"{path}: the colour {colour} at x={column}, y={row} is no class. Add it to the "
            f"classes file under a name, or as `void {colour}`."
        )
    return np.array(list(coding.values()), np.int16)[order][place]
