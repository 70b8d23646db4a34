"""Fitting a labeller. Context is learned on beliefs from classifiers that did not see the image."""

from typing import TYPE_CHECKING, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray

from jaxctx.errors import InputError
from jaxctx.groups import Groups, deal_folds, number_groups
from jaxctx.progress import Progress
from jaxctx.regions.calibration import ConfidenceCurve
from jaxctx.regions.context import learn_context
from jaxctx.regions.evidence import Appearance
from jaxctx.regions.geometry import Geometry
from jaxctx.regions.labeller import Labeller
from jaxctx.regions.masks import Masks
from jaxctx.regions.observer import Observer, source_of
from jaxctx.regions.record import FitRecord, Kind
from jaxctx.regions.scenes import Scenes
from jaxctx.regions.segments import shares_of
from jaxctx.threads import in_threads

if TYPE_CHECKING:
    from jaxctx.regions.spec import RegionsSpec


class _Image(NamedTuple):
    id: str
    geometry: Geometry
    blocks: list[Float[np.ndarray, "segment _"]]
    counts: Int[np.ndarray, "segment label"]


def fit(
    spec: "RegionsSpec",
    data: Scenes,
    truth: Masks,
    key: PRNGKeyArray,
    progress: Progress,
    groups: Groups | None,
    auto_segments: bool,
) -> Labeller:
    random = np.random.default_rng(np.asarray(jax.random.key_data(key)))
    observer = _observer(spec, data, truth, auto_segments).prepared(data, random)
    images = _observe(observer, data, truth, progress)
    kind: Kind = "auto" if auto_segments else "given" if data.segments is None else "own"
    group = number_groups([image.id for image in images], groups)
    if len(set(group)) < 2:
        raise InputError(
            f"Only {len(images)} image(s) in {len(set(group))} group(s) have a labelled segment, "
            "and fitting holds some out. Give at least 2: cut a large image into tiles, or, if "
            f"the regions are under {spec.least_area} pixels, lower `least_area` in the spec."
        )
    sizes = [len(image.geometry) for image in images]
    fold = deal_folds(group, min(spec.folds, group.max() + 1))
    counts = np.vstack([image.counts for image in images])
    _refuse_black_and_white(counts, truth)
    pixels = np.repeat([np.prod(image.geometry.shape) for image in images], sizes)
    targets = _targets(counts / pixels[:, None], by_area=kind != "given")

    progress("Fitting the appearance", 0, 1)
    blocks = [np.vstack(block) for block in zip(*(image.blocks for image in images), strict=True)]
    one_unit = {
        "images": [d.one_unit for d in spec.descriptors],
        "features": [False],
        "scores": None,
    }
    geometries, folds = [image.geometry for image in images], np.repeat(fold, sizes)
    appearance, evidence = Appearance.fit(
        spec, blocks, one_unit[observer.source], geometries, targets, folds, random
    )
    progress("Fitting the appearance", 1, 1)

    context = learn_context(
        spec, evidence, targets, fold, np.repeat(group, sizes), random, progress
    )
    before = np.concatenate([image.beliefs.argmax(1) for image in evidence])[context.rows]
    stages = {"appearance": before}
    if observer.source == "scores":
        stages = {"your scores": blocks[0][context.rows].argmax(1), "calibration": before}
    true = counts[context.rows]
    known, right = true.any(1), context.labels == true.argmax(1)
    return Labeller(
        spec=spec,
        classes=tuple(truth.classes),
        colours=np.array(truth.colours, np.uint8),
        observer=observer,
        appearance=appearance,
        energy=context.energy,
        confidence=ConfidenceCurve.fit(context.confidence[known], right[known]),
        record=FitRecord.of(kind, sizes, counts, stages, context),
    )


def _observer(spec: "RegionsSpec", data: Scenes, truth: Masks, auto_segments: bool) -> Observer:
    source, table = source_of(data), data.table
    if auto_segments and data.segments is not None:
        raise InputError("Give segments of your own, or ask for automatic ones, but not both.")
    if source == "images" and not spec.descriptors:
        raise InputError("The spec has no `descriptors`. Add one, or pass scores or features.")
    features = table.names() if table is not None and source == "features" else ()
    return Observer(
        source,
        columns=tuple(truth.classes) if source == "scores" else features,
        descriptors=spec.descriptors if source == "images" else (),
        segmenter=spec.segmenter if auto_segments else None,
        upright=spec.upright,
        longest_side=spec.longest_side,
        least_area=spec.least_area,
    )


def _observe(observer: Observer, data: Scenes, truth: Masks, progress: Progress) -> list[_Image]:
    """The images that have a labelled segment, without their maps of pixels."""
    images, ids = [], data.ids
    for done, seen in enumerate(in_threads(observer.on(data, truth), ids), 1):
        progress("Describing segments", done, len(ids))
        if seen.counts is not None and seen.counts.any():
            images.append(_Image(seen.id, seen.geometry, seen.blocks, seen.counts))
    return images


def _targets(
    areas: Float[np.ndarray, "segment label"], by_area: bool
) -> Float[np.ndarray, "segment label"]:
    """Each segment's shares of the classes, times how much it counts."""
    weight = np.sqrt(areas.sum(1, keepdims=True)) if by_area else np.ones((len(areas), 1))
    return (shares_of(areas) * weight / weight[weight > 0].mean()).astype(np.float32)


def _refuse_black_and_white(counts: Int[np.ndarray, "segment label"], truth: Masks) -> None:
    if len(truth.classes) == 2 and not counts[:, 1].any():
        raise InputError(
            f"No segment has the class {truth.classes[1]!r}. If the masks mark it with 255, which "
            f"stands for void, give the classes their colours: `{truth.classes[0]} 0 0 0` and "
            f"`{truth.classes[1]} 255 255 255`."
        )
