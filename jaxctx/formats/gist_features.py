"""One GIST vector for each image, from files or arrays."""

import itertools
import os
from collections.abc import Iterator, Sequence

import jax
import numpy as np
from jaxtyping import Array, Float, UInt8
from PIL import Image

from jaxctx.boxes.gist import gist
from jaxctx.devices import each
from jaxctx.errors import InputError
from jaxctx.formats.images import read_image
from jaxctx.output import AnyPath
from jaxctx.padding import pad
from jaxctx.progress import Progress, silent
from jaxctx.threads import in_threads

SIDE, FEATURES, BATCH = 64, 960, 64

Picture = AnyPath | UInt8[np.ndarray, "height width 3"]


def gist_features(
    images: Sequence[Picture], *, progress: Progress = silent
) -> Float[np.ndarray, "image feature"]:
    """The vectors that `--images` gives a model, for `Detections.image_features`.

    Images are paths or 8-bit RGB arrays of any size. Only a few are in memory at a time.
    """
    if isinstance(images, str | os.PathLike):
        raise InputError(f"`images` is the one path {str(images)!r}. Pass a list of image files.")
    features = np.empty((len(images), FEATURES), np.float32)
    for turn, batch in enumerate(each(gist_of_batch, None, _batches(images))):
        done = min((turn + 1) * BATCH, len(images))
        features[turn * BATCH : done] = batch[: done - turn * BATCH]
        progress("Describing scenes", done, len(images))
    return features


def gist_of_batch(_: None, batch: UInt8[Array, "image side side 3"]) -> Float[Array, "image 960"]:
    return jax.lax.map(gist, batch)


def shrunk(image: Picture) -> UInt8[np.ndarray, "side side 3"]:
    pixels = read_image(image) if isinstance(image, str | os.PathLike) else np.asarray(image)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,) or not pixels.size:
        raise InputError(
            f"An image has shape {pixels.shape} and type {pixels.dtype}. It needs the shape "
            "(height, width, 3) and the type uint8."
        )
    return np.asarray(Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BOX))


def _batches(images: Sequence[Picture]) -> Iterator[UInt8[np.ndarray, "image side side 3"]]:
    small = in_threads(shrunk, images)
    while batch := list(itertools.islice(small, BATCH)):
        yield pad(np.stack(batch), BATCH)
