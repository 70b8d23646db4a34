"""From the options of a box command to containers, and back to a file."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, final

import numpy as np

from jaxctx.boxes.alignment import align_sources
from jaxctx.boxes.class_names import rename_classes
from jaxctx.boxes.detections import Detections
from jaxctx.boxes.image_facts import numbered_like, with_image_features, with_image_info
from jaxctx.boxes.misfits import refuse_boxes_outside
from jaxctx.boxes.rows import AbstractRows, Rows
from jaxctx.boxes.truth import Truth
from jaxctx.cli.console import remark
from jaxctx.errors import some_of
from jaxctx.formats import box_files
from jaxctx.formats.files import blaming
from jaxctx.formats.id_lists import read_class_map, read_groups, read_ids
from jaxctx.formats.image_features import read_image_features
from jaxctx.formats.streaming import transform_detections
from jaxctx.output import refuse_overwrite

if TYPE_CHECKING:
    from jaxctx.formats.image_folder import ImageFolder


@final
@dataclasses.dataclass(frozen=True, kw_only=True)
class BoxInputs:
    detections: Sequence[Path]
    truth: Path | None = None
    only: Path | None = None
    groups: str | None = None
    class_map: str | None = None
    images: Path | None = None
    image_info: Path | None = None
    image_features: Path | None = None

    def refuse_overwrite(self, output: Path, *others: Path | str | None) -> None:
        own = [getattr(self, field.name) for field in dataclasses.fields(self)[1:]]
        refuse_overwrite(output, *self.detections, *own, *others)

    def load(self) -> tuple[list[Detections], Truth | None, dict[str, str] | None]:
        """The sources, the truth and the groups. With truth, all are on its labelled images."""
        sources = [self._read(path) for path in self.detections]
        if self.truth is None:
            return [self._checked(self._chosen(found)) for found in sources], None, None
        truth = self._with_info(box_files.read_truth(self.truth, only=self._ids))
        if self._ids is not None:
            sources = [found.only(truth.image_ids, truth.image_files) for found in sources]
        listed = len(truth.image_ids)
        sources, truth = align_sources(sources, self._with_sizes(truth))
        for path, found in zip(self.detections, sources, strict=True):
            _describe(path, found, truth, listed)
        sources = [found.take_images(truth.labelled_images) for found in sources]
        sources = [self._checked(self._with_features(self._with_sizes(s))) for s in sources]
        truth = truth.take_images(truth.labelled_images)
        groups = self.groups and read_groups(self.groups, truth.image_ids, truth.image_files)
        return sources, truth, groups or None

    def rescore(
        self, output: Path, format: str | None, change: Callable[[list[Detections]], Detections]
    ) -> None:
        """Load, change and write. `change` gets a batch of images at a time if the file streams."""
        self.refuse_overwrite(output)
        box_files.output_format(output, format, "coco")
        if len(self.detections) > 1:
            self.write(change(self.load()[0]), output, format)
            return

        def change_one(found: Detections) -> Detections:
            renamed = rename_classes(found, self._new_names)
            return self._for_output(change([self._checked(renamed)]), output, format)

        transform_detections(
            self.detections[0],
            output,
            change_one,
            format=format,
            choose_images=lambda found: self._chosen(self._with_info(found)),
        )

    def write(self, found: Detections, output: Path, format: str | None = None) -> None:
        self.refuse_overwrite(output)
        box_files.write_detections(self._for_output(found, output, format), output, format)

    def image_paths(self, rows: AbstractRows) -> list[Path | None]:
        """The file in `--images` of each image, if it has one."""
        return self._folder.paths(rows) if self._folder else [None] * len(rows.image_ids)

    @functools.cached_property
    def _ids(self) -> list[str] | None:
        return read_ids(self.only) if self.only else None

    @functools.cached_property
    def _new_names(self) -> dict[str, str]:
        return read_class_map(self.class_map) if self.class_map else {}

    @functools.cached_property
    def _info(self) -> Truth | None:
        return box_files.read_image_info(self.image_info, self._ids) if self.image_info else None

    @functools.cached_property
    def _folder(self) -> "ImageFolder | None":
        if self.images is None:
            return None
        from jaxctx.formats.image_folder import ImageFolder

        return ImageFolder(self.images)

    def _read(self, path: Path) -> Detections:
        found = box_files.read_detections(path)
        known = {*found.classes, *map(str, found.class_ids or ())}
        if self._new_names and known.isdisjoint(self._new_names):
            remark(f"--class-map renames none of the classes of {path}: {some_of(found.classes)}.")
        return self._with_info(rename_classes(found, self._new_names))

    def _chosen(self, found: Detections) -> Detections:
        if self._ids is not None:
            found = found.only(self._ids)
        return self._with_features(self._with_sizes(found))

    def _checked(self, found: Detections) -> Detections:
        refuse_boxes_outside(found)
        return found

    def _with_info(self, rows: Rows) -> Rows:
        if self.image_info is None or self._info is None:
            return rows
        with blaming(self.image_info):
            return with_image_info(rows, self._info)

    def _with_sizes(self, rows: Rows) -> Rows:
        """The images themselves give the sizes that nothing else does."""
        return self._folder.with_sizes(rows) if self._folder else rows

    def _with_features(self, found: Detections) -> Detections:
        if self.image_features is None:
            return found
        with blaming(self.image_features):
            return with_image_features(found, *read_image_features(self.image_features))

    def _for_output(self, found: Detections, output: Path, format: str | None) -> Detections:
        read = found.origin.format
        to_coco = read != "coco" and box_files.output_format(output, format, read) == "coco"
        return numbered_like(found, self._info) if to_coco and self._info is not None else found


def _describe(path: Path, found: Detections, truth: Truth, listed: int) -> None:
    """The truth's own images are the first `listed`."""
    has_boxes = np.bincount(found.image, minlength=len(found.image_ids)) > 0
    both, extra = has_boxes[:listed].sum(), has_boxes[listed:].sum()
    fate = "left out" if truth.lists_empty_images else "taken to hold no objects"
    remark(
        f"{path}: {len(found):,} detections. Images: {both:,} on both sides, {listed - both:,} in "
        f"the truth only, {extra:,} in the detections only{f' ({fate})' if extra else ''}."
    )
    labels = found.label[~truth.labelled_classes[found.label]]
    if len(labels):
        names = [found.classes[i] for i in np.unique(labels)]
        remark(
            f"{len(labels):,} detections are of {len(names):,} classes that the truth does not "
            f"label ({some_of(names)}). They serve as context, and keep their scores. "
            "If the truth has them under other names, pass --class-map."
        )
