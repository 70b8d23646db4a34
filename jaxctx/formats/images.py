"""Folders of images, and each image as upright 8-bit RGB."""

import contextlib
import os
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import ExifTags, Image, ImageOps

from jaxctx.errors import InputError

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
MAX_PIXELS = 80_000_000

# Pillow knows many more formats, and hands some of them to other programs.
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF")
_TOO_LARGE = f"more than the limit of {MAX_PIXELS:,} pixels. Shrink it or cut it into tiles."


def find_images(
    folder: str | os.PathLike[str], suffixes: Collection[str] = IMAGE_SUFFIXES
) -> dict[str, Path]:
    """The images in and below `folder`, by id: the file's name without its suffix."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: no such folder.")
    found: dict[str, Path] = {}
    for parent, children, names in os.walk(folder):
        children[:] = sorted(name for name in children if not name.startswith("."))
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if path.suffix.lower() in suffixes and found.setdefault(path.stem, path) != path:
                raise InputError(
                    f"{found[path.stem]} and {path} both have the id {path.stem!r}. "
                    "Rename or remove one."
                )
    if not found:
        raise InputError(f"{folder}: holds no file that ends in {', '.join(suffixes)}.")
    return dict(sorted(found.items()))


def read_image(path: str | os.PathLike[str]) -> UInt8[np.ndarray, "height width 3"]:
    """The pixels, turned as EXIF says. Alpha is dropped, and 16 bits are scaled to 8."""
    with open_image(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "F":
            raise InputError(f"{path}: its pixels are floats. Save it with 8 or 16 bits a channel.")
        if image.mode.startswith("I"):  # Pillow's own conversion would clip these at 255
            grey = (np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8)
            return np.repeat(grey[..., None], 3, axis=-1)
        image.info.pop("transparency", None)
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def image_size(path: str | os.PathLike[str]) -> tuple[int, int]:
    """The width and height of the upright image, from the file's header."""
    with open_image(path) as image:
        # Pillow's size for a TIFF is upright already.
        turned = image.format != "TIFF" and exif_orientation(image) in (5, 6, 7, 8)
        return (image.height, image.width) if turned else image.size


def exif_orientation(image: Image.Image) -> int:
    return image.getexif().get(ExifTags.Base.Orientation, 1)


@contextlib.contextmanager
def open_image(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    """An image within the pixel limit. A fault in decoding it becomes an `InputError`."""
    try:
        with Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise InputError(f"{path}: {image.width} x {image.height} is {_TOO_LARGE}")
            yield image
    except InputError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(f"{path}: it has {_TOO_LARGE}") from None
    except FileNotFoundError:
        raise InputError(f"{path}: no such image.") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise InputError(
            f"{path}: cut off, damaged or not an image ({error}). Copy it again, or remove it."
        ) from None
