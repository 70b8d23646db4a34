"""Folders of images, and each image as upright 8-bit RGB."""

import contextlib
import io
import os
from collections.abc import Collection, Iterator
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import ExifTags, Image, ImageOps

from jaxctx.errors import InputError
from jaxctx.formats.files import by_stem, files_under
from jaxctx.image_ids import IMAGE_SUFFIXES

MAX_PIXELS = 80_000_000

# Pillow knows many more formats, and hands some of them to other programs.
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM", "GIF")
_TOO_LARGE = f"more than the limit of {MAX_PIXELS:,} pixels. Shrink it or cut it into tiles."


def find_images(
    folder: str | os.PathLike[str], suffixes: Collection[str] = IMAGE_SUFFIXES
) -> dict[str, Path]:
    """The images in and below `folder`, by id: the file's name without its suffix."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: no such folder.")
    found = by_stem(files_under(Path(folder), suffixes))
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


def check_size(width: int, height: int, place: object) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{place}: {width} x {height} is {_TOO_LARGE}")


@contextlib.contextmanager
def open_image(path: str | os.PathLike[str], data: bytes | None = None) -> Iterator[Image.Image]:
    """The image at `path`, or in `data`. A fault in decoding it becomes an `InputError`."""
    try:
        with Image.open(path if data is None else io.BytesIO(data), formats=_FORMATS) as image:
            check_size(*image.size, path)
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
