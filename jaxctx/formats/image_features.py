"""One vector an image, in an .npz file."""

import zipfile
import zlib
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxctx.errors import InputError


def read_image_features(path: Path) -> tuple[list[object], Float[np.ndarray, "id feature"]]:
    try:
        with path.open("rb") as opened, np.lib.npyio.NpzFile(opened) as file:
            ids, features = file["ids"].ravel(), file["features"]
    except (KeyError, ValueError, EOFError, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path}: {error}. Write it with `numpy.savez(path, ids=ids, features=features)`, "
            "where `ids` is a list of strings or whole numbers."
        ) from None
    return ids.astype(str).tolist(), features
