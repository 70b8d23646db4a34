"""The container for annotations, which also says what they do not know."""

import dataclasses
from collections.abc import Sequence
from typing import final

import numpy as np
from jaxtyping import Bool, Int

from jaxctx.boxes.rows import AbstractRows, along


@final
@dataclasses.dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Truth(AbstractRows):
    """One row an object.

    - `ignored`: VOC's difficult objects and COCO's crowds. To find or miss one counts for nothing.
    - `labelled_images`, `labelled_classes`: false where the annotators never looked.
    - `absent`: LVIS's classes that are known not to be in an image. Where it is given, a class
      that is neither absent nor present was not checked.
    - `not_exhaustive`: classes of which an image may hold more objects than are listed.
    - `lists_empty_images`: false for formats in which an image with no objects has no entry.
    """

    ignored: Bool[np.ndarray, "box"] = along("box")
    labelled_images: Bool[np.ndarray, "image"] = along("image", False, default=None)
    labelled_classes: Bool[np.ndarray, "class"] = along("class", False, default=None)
    absent: tuple[tuple[int, ...], ...] | None = along("image", (), default=None)
    not_exhaustive: tuple[tuple[int, ...], ...] | None = along("image", (), default=None)
    lists_empty_images: bool = True
    metric: str = "coco"

    def __post_init__(self) -> None:
        for name, names in ("labelled_images", self.image_ids), ("labelled_classes", self.classes):
            if getattr(self, name) is None:
                object.__setattr__(self, name, np.ones(len(names), bool))
        super().__post_init__()

    def with_empty_images(self, image_ids: Sequence[str]) -> "Truth":
        """With these images added, as labelled and holding no objects."""
        grown = self.on_images([*self.image_ids, *image_ids], np.arange(len(self.image_ids)))
        labelled = np.append(self.labelled_images, np.ones(len(image_ids), bool))
        return dataclasses.replace(grown, labelled_images=labelled)

    def checked(
        self, image: Int[np.ndarray, "pair"], label: Int[np.ndarray, "pair"]
    ) -> Bool[np.ndarray, "pair"]:
        """Whether anyone looked for that class in that image."""
        looked = self.labelled_images[image] & self.labelled_classes[label]
        if self.absent is None:
            return looked
        known = np.append(self._cells(self.absent), self.image * len(self.classes) + self.label)
        return looked & np.isin(image * len(self.classes) + label, known)

    def exhaustive(
        self, image: Int[np.ndarray, "pair"], label: Int[np.ndarray, "pair"]
    ) -> Bool[np.ndarray, "pair"]:
        """Whether every object of that class in that image is listed."""
        partly = self._cells(self.not_exhaustive or ())
        return self.checked(image, label) & ~np.isin(image * len(self.classes) + label, partly)

    def _cells(self, labels: tuple[tuple[int, ...], ...]) -> Int[np.ndarray, "cell"]:
        width = len(self.classes)
        return np.array([i * width + label for i, row in enumerate(labels) for label in row], int)
