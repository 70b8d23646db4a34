"""Scene context from the folder that `--images` names."""

import dataclasses

import numpy as np

from jaxctx.boxes.detections import Detections
from jaxctx.cli.box_inputs import BoxInputs
from jaxctx.cli.console import progress_bars
from jaxctx.formats.gist_features import FEATURES, gist_features


def with_gist(sources: list[Detections], inputs: BoxInputs) -> list[Detections]:
    """An image with no file gets NaN, which a model refuses if that image has a box."""
    paths = [inputs.image_paths(found) for found in sources]
    files = list(dict.fromkeys(path for own in paths for path in own if path))
    with progress_bars() as progress:
        features = gist_features(files, progress=progress)
    vectors = dict(zip(files, features, strict=True))
    missing = np.full(FEATURES, np.nan, np.float32)
    tables = ([vectors[path] if path else missing for path in own] for own in paths)
    return [
        dataclasses.replace(found, image_features=np.reshape(table, (-1, FEATURES)))
        for found, table in zip(sources, tables, strict=True)
    ]
