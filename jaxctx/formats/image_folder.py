"""A folder of images, matched to the images that boxes refer to."""

import dataclasses
from pathlib import Path
from typing import final

import numpy as np

from jaxctx.boxes.rows import AbstractRows, Rows
from jaxctx.errors import InputError, some_of
from jaxctx.formats.images import find_images, image_size
from jaxctx.image_ids import match_ids
from jaxctx.output import AnyPath


@final
class ImageFolder:
    def __init__(self, folder: AnyPath) -> None:
        self._folder, self._files = folder, find_images(folder)

    def paths(self, rows: AbstractRows) -> list[Path | None]:
        """The file of each image, if it has one."""
        paths = [*self._files.values(), None]
        return [paths[i] for i in match_ids(rows.image_ids, list(self._files), rows.image_files)]

    def with_sizes(self, rows: Rows) -> Rows:
        """The images themselves give the sizes that nothing else does."""
        sizes, paths = rows.sizes_or_nan().copy(), self.paths(rows)
        if paths and not any(paths):
            raise InputError(
                f"{self._folder}: its images ({some_of(list(self._files)[:3])}) are not those of "
                f"the boxes ({some_of(rows.image_ids[:3])}). If the boxes give numbers for file "
                "names, pass --image-info too."
            )
        for i in np.flatnonzero(np.isnan(sizes).any(1)):
            if path := paths[i]:
                sizes[i] = image_size(path)
        return dataclasses.replace(rows, image_sizes=sizes)
