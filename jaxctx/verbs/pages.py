"""Writing an explanation as one self-contained HTML page."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import UInt8

from jaxctx.boxes.image_facts import with_image_info
from jaxctx.boxes.misfits import refuse_boxes_outside
from jaxctx.formats.image_folder import ImageFolder
from jaxctx.formats.images import read_image
from jaxctx.output import AnyPath, whole_file

if TYPE_CHECKING:  # neither kind of page should wait for the other's imports
    from jaxctx.boxes.detections import Detections
    from jaxctx.boxes.explanation import BoxExplanation
    from jaxctx.boxes.truth import Truth
    from jaxctx.regions.explanation import RegionsExplanation


def write_box_page(
    explanation: "BoxExplanation",
    path: AnyPath,
    *,
    truth: "Truth | None" = None,
    metric: str | None = None,
    images: AnyPath | None = None,
    sources: Mapping[str, "Detections"] | None = None,
) -> None:
    """`images` is a folder. `sources` are the detections that were fused, in order, by name."""
    from jaxctx.report.box_page import box_page

    found, files = explanation.after, {}
    if images is not None:
        folder = ImageFolder(images)
        # The truth may know the images' file names and sizes.
        found = folder.with_sizes(found if truth is None else with_image_info(found, truth))
        refuse_boxes_outside(found)
        files = dict(enumerate(folder.paths(found)))

    def picture(image: int) -> UInt8[np.ndarray, "height width 3"] | None:
        return read_image(file) if (file := files.get(image)) else None

    explanation = dataclasses.replace(explanation, after=found)
    _write(box_page(explanation, truth, metric, picture, sources or {}), path)


def write_region_page(explanation: "RegionsExplanation", path: AnyPath) -> None:
    """The images and the truth are those that `explain` was given."""
    from jaxctx.report.region_page import region_page

    _write(region_page(explanation), path)


def _write(page: str, path: AnyPath) -> None:
    with whole_file(path) as scratch:
        scratch.write_bytes(page.encode())  # the script's digest forbids a change of line ends
