"""From one image to all that the models need of it: segments, their geometry, and a vector each."""

import dataclasses
from collections.abc import Callable
from typing import Literal

import equinox as eqx
import numpy as np
from jaxtyping import Float, Int, PyTree, UInt8

from jaxctx.errors import InputError
from jaxctx.regions.descriptors.base import AbstractDescriptor
from jaxctx.regions.geometry import Geometry
from jaxctx.regions.masks import Masks
from jaxctx.regions.picture import Picture
from jaxctx.regions.scenes import Scenes
from jaxctx.regions.segmenters import AbstractSegmenter
from jaxctx.regions.segments import Segments, given_regions
from jaxctx.regions.sources import blaming
from jaxctx.regions.turns import Turn, canonical_turn
from jaxctx.threads import in_threads

Source = Literal["images", "scores", "features"]

_PICTURES_FOR_WORDS = 64


@dataclasses.dataclass(frozen=True)
class Observation:
    """`segments` lie as the user's do, and `turn` lays them on the upright image.

    `blocks` hold one row a segment. `counts` are its pixels of each true class, if that is known.
    """

    id: str
    segments: Segments
    turn: Turn
    geometry: Geometry
    blocks: list[Float[np.ndarray, "segment _"]]
    counts: Int[np.ndarray, "segment label"] | None


class Observer(eqx.Module):
    """`columns` are those of the user's table, and `segmenter` is set if the model segments."""

    source: Source = eqx.field(static=True)
    columns: tuple[str, ...] = eqx.field(static=True)
    descriptors: tuple[AbstractDescriptor, ...] = eqx.field(static=True)
    segmenter: AbstractSegmenter | None = eqx.field(static=True)
    upright: bool = eqx.field(static=True)
    longest_side: int = eqx.field(static=True)
    least_area: int = eqx.field(static=True)
    learned: tuple[PyTree, ...] = ()

    def prepared(self, data: Scenes, random: np.random.Generator) -> "Observer":
        """With each descriptor's vocabulary, if it has one."""
        sample = random.permutation(data.ids)[:_PICTURES_FOR_WORDS].tolist()

        def prepare(job: tuple[AbstractDescriptor, np.random.Generator]) -> PyTree:
            images = (image for image in map(data.image, sample) if image is not None)
            return job[0].prepare((self._picture(image)[0] for image in images), job[1])

        jobs = zip(self.descriptors, random.spawn(len(self.descriptors)), strict=True)
        return dataclasses.replace(self, learned=tuple(in_threads(prepare, jobs)))

    def on(self, data: Scenes, truth: Masks | None = None) -> Callable[[str], Observation]:
        """The function that observes one of these scenes, by its id."""
        self._check(data, truth)
        table, masks = data.table, None if truth is None else truth.select(data.ids)
        wanted = "the classes" if self.source == "scores" else "the model's features"
        columns = [] if table is None else table.for_columns(self.columns, wanted)
        align, picture_of = self._align, self._picture  # Equinox is slow to bind a method

        def observe(name: str) -> Observation:
            image = data.image(name)
            segments, turn, mask = align(data, masks, name, image)
            upright = segments.mapped(turn.apply)
            if table is None:
                assert image is not None
                picture, working = picture_of(image)
                seen = upright.mapped(working.apply)
                small, pairs = (
                    seen.resized(*picture.shape),
                    zip(self.descriptors, self.learned, strict=True),
                )
                blocks = [d.describe(picture, small, own).astype(np.float32) for d, own in pairs]
            else:
                seen, blocks = upright, [table.for_segments(name, segments, columns)]
            counts = (
                None
                if masks is None or mask is None
                else upright.class_counts(mask, len(masks.classes))
            )
            return Observation(name, segments, turn, Geometry.of(seen), blocks, counts)

        return observe

    def _align(
        self, data: Scenes, masks: Masks | None, name: str, image: np.ndarray | None
    ) -> tuple[Segments, Turn, Int[np.ndarray, "height width"] | None]:
        """The segments, the turn that lays them on the upright image, and the upright truth."""
        segments, mask = data.own_segments(name), None
        if self.segmenter is not None and image is not None:
            picture, working = self._picture(image)
            size = working.apply(image).shape[:2]
            segments = self.segmenter.segment(picture).resized(*size).mapped(working.undo)
        shape = image.shape[:2] if image is not None else segments.index.shape  # type: ignore[union-attr]
        if masks is not None:
            with blaming(masks.maps, name):
                mask = masks.mask(name)
                mask = data.turn_to_fit(name, mask.shape, shape).apply(mask)
                segments = given_regions(mask, self.least_area) if segments is None else segments
        assert segments is not None
        with blaming(data.segments, name):
            return segments, data.turn_to_fit(name, segments.index.shape, shape), mask

    def _picture(self, image: UInt8[np.ndarray, "height width 3"]) -> tuple[Picture, Turn]:
        turn = Turn() if self.upright else canonical_turn(image)
        return Picture.within(turn.apply(image), self.longest_side), turn

    def _check(self, data: Scenes, truth: Masks | None) -> None:
        if (source := source_of(data)) != self.source:
            raise InputError(
                f"The model was fitted on {_OPTIONS[self.source]}, and is given "
                f"{_OPTIONS[source]}. Give it the same, or fit a model on this."
            )
        if source == "images" and data.images is None:
            raise InputError("The model describes segments by their pixels. Pass --images.")
        if self.segmenter is not None and data.segments is not None:
            raise InputError(
                "The model was fitted on segments that it finds itself. Leave --segments out, "
                "or fit a model on your kind of segments."
            )
        if self.segmenter is None and data.segments is None and truth is None:
            raise InputError(
                "The model was fitted on segments that it was given. Pass --segments, "
                "or fit one with --segments auto."
            )


_OPTIONS = {"images": "images alone", "scores": "--region-scores", "features": "--region-features"}


def source_of(data: Scenes) -> Source:
    return "images" if data.table is None else "features" if data.scores is None else "scores"
