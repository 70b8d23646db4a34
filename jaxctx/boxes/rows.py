"""What detections and truth share: rows of boxes over a list of images and a list of classes."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, Self, TypeVar

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxctx.errors import InputError, some_of
from jaxctx.image_ids import match_ids

Coordinates = Literal["pixels", "normalised"]
Axis = Literal["box", "image", "class"]

MOST_CLASSES = 20_000
MOST_BOXES_AN_IMAGE = 30_000


def along(axis: Axis, fill: Any = None, **options: Any) -> Any:
    """A field with one entry for each place on `axis`. A new place gets `fill`."""
    return dataclasses.field(metadata={"axis": axis, "fill": fill}, **options)


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class AbstractRows:
    """Corners are continuous `x1 y1 x2 y2`, so a box is `x2 - x1` wide.

    `class_ids` are the file's numbers for the classes. A class that has a number and no name is
    called by that number. `image_sizes` are width and height in pixels, NaN where unknown.
    """

    image_ids: tuple[str, ...]
    classes: tuple[str, ...]
    image: Int[np.ndarray, "box"] = along("box")
    label: Int[np.ndarray, "box"] = along("box")
    boxes: Float[np.ndarray, "box 4"] = along("box")
    coordinates: Coordinates = "pixels"
    class_ids: tuple[int | None, ...] | None = along("class", default=None)
    image_files: tuple[str, ...] | None = along("image", "", default=None)
    image_sizes: Float[np.ndarray, "image 2"] | None = along("image", np.nan, default=None)

    def __post_init__(self) -> None:
        lengths = {"box": len(self), "image": len(self.image_ids), "class": len(self.classes)}
        for axis, length in lengths.items():
            for name, values, _ in self._along(axis):
                if len(values) != length:
                    raise InputError(
                        f"`{name}` has {len(values):,} entries and needs {length:,}, "
                        f"one for each {axis}."
                    )
        if self.boxes.shape != (len(self), 4):
            raise InputError(f"`boxes` has shape {self.boxes.shape}, and needs 4 numbers a row.")
        for name, index, names in (
            ("image", self.image, self.image_ids),
            ("label", self.label, self.classes),
        ):
            if len(set(names)) != len(names):
                raise InputError(f"The names that `{name}` points to must differ from each other.")
            if index.dtype.kind not in "iu" or ((index < 0) | (index >= len(names))).any():
                raise InputError(f"`{name}` must hold whole numbers from 0 to {len(names) - 1}.")
        refuse_non_finite("boxes", self.boxes)
        if len(self.classes) > MOST_CLASSES:
            raise InputError(
                f"There are {len(self.classes):,} classes. The limit is {MOST_CLASSES:,}."
            )
        if (counts := np.bincount(self.image, minlength=1)).max() > MOST_BOXES_AN_IMAGE:
            raise InputError(
                f"Image {self.image_ids[counts.argmax()]!r} has {counts.max():,} boxes. The limit "
                f"is {MOST_BOXES_AN_IMAGE:,}. Drop the weakest, or cut the image into tiles."
            )

    def __len__(self) -> int:
        return len(self.image)

    def __repr__(self) -> str:
        counts = f"{len(self)} boxes, {len(self.image_ids)} images, {len(self.classes)} classes"
        return f"{type(self).__name__}({counts})"

    def take(self, rows: Int[np.ndarray, "kept"] | Bool[np.ndarray, "box"]) -> Self:
        """These rows, over the same images and classes."""
        rows = np.arange(len(self))[rows]
        kept = {name: values.take(rows, 0) for name, values, _ in self._along("box")}
        return dataclasses.replace(self, **kept)

    def take_images(self, images: Int[np.ndarray, "kept"] | Bool[np.ndarray, "image"]) -> Self:
        """These images, by their place in `image_ids`. Rows stay in order."""
        kept = np.arange(len(self.image_ids))[images]
        place = np.full(len(self.image_ids), -1)
        place[kept] = np.arange(len(kept))
        return self.on_images([self.image_ids[i] for i in kept], place)

    def only(self, ids: Iterable[object], files: Sequence[str] | None = None) -> Self:
        """The images with these ids, however they are spelt. An id with no rows is an image too."""
        wanted = list(dict.fromkeys(map(str, ids)))
        place = match_ids(self.image_ids, wanted, self.image_files, files)
        if len(self) and wanted and (place < 0).all():
            raise InputError(
                f"None of the ids asked for ({some_of(wanted, 3)}) is among the images "
                f"({some_of(self.image_ids, 3)}). Check the list given to --only."
            )
        return self.on_images(wanted, place)

    def on_images(self, image_ids: Sequence[str], place: Int[np.ndarray, "image"]) -> Self:
        """The same boxes over a new list of images. An image whose `place` is -1 is dropped."""
        if tuple(image_ids) == self.image_ids and (place == np.arange(len(place))).all():
            return self
        kept = self.take(place[self.image] >= 0) if (place < 0).any() else self
        moved = self._moved("image", place, len(image_ids))
        return dataclasses.replace(
            kept, image_ids=tuple(image_ids), image=place[kept.image], **moved
        )

    def on_classes(self, classes: Sequence[str], place: Int[np.ndarray, "class"]) -> Self:
        """The same boxes over a new list of classes."""
        moved = self._moved("class", place, len(classes))
        return dataclasses.replace(self, classes=tuple(classes), label=place[self.label], **moved)

    def in_coordinates(self, coordinates: Coordinates) -> Self:
        """The same boxes in pixels, or as shares of the image's width and height."""
        if coordinates == self.coordinates:
            return self
        sizes = self.sizes_or_nan()[self.image]
        if (unknown := np.isnan(sizes).any(1)).any():
            names = (self.image_ids[i] for i in np.unique(self.image[unknown]))
            raise InputError(
                "Some boxes are normalised and others are wanted in pixels, which takes the size "
                f"of these images: {some_of(names, 3)}. Pass --image-info or --images."
            )
        scale = np.tile(sizes, 2)
        boxes = self.boxes * scale if coordinates == "pixels" else self.boxes / scale
        return dataclasses.replace(self, boxes=boxes, coordinates=coordinates)

    def class_numbers(self) -> tuple[int | None, ...]:
        return self.class_ids or (None,) * len(self.classes)

    def has_names(self) -> bool:
        """Whether any class is called by more than its number."""
        return self.classes != tuple(map(str, self.class_numbers()))

    def sizes_or_nan(self) -> Float[np.ndarray, "image 2"]:
        if self.image_sizes is None:
            return np.full((len(self.image_ids), 2), np.nan)
        return self.image_sizes

    def _along(self, axis: str) -> Iterator[tuple[str, Any, Any]]:
        for field in dataclasses.fields(self):
            values = getattr(self, field.name)
            if field.metadata.get("axis") == axis and values is not None:
                yield field.name, values, field.metadata["fill"]

    def _moved(self, axis: Axis, place: Int[np.ndarray, "old"], length: int) -> dict[str, Any]:
        old = np.full(length, -1)
        old[place[place >= 0]] = np.flatnonzero(place >= 0)
        moved: dict[str, Any] = {}
        for name, values, fill in self._along(axis):
            if isinstance(values, tuple):
                moved[name] = tuple(values[i] if i >= 0 else fill for i in old.tolist())
            else:
                moved[name] = np.full((length, *values.shape[1:]), fill, values.dtype)
                moved[name][old >= 0] = values[old[old >= 0]]
        return moved


Rows = TypeVar("Rows", bound=AbstractRows)


def refuse_non_finite(name: str, values: Float[np.ndarray, "box ..."]) -> None:
    if not np.isfinite(values).all():
        row = np.argwhere(~np.isfinite(values))[0, 0]
        raise InputError(f"`{name}[{row}]` is {values[row]}. Every number must be finite.")
