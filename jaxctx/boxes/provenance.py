"""What a model was fitted on, and whether new input is of the same kind."""

import itertools
from collections.abc import Sequence

import equinox as eqx
import numpy as np
from jaxtyping import Bool, Float, Int, UInt64

from jaxctx.boxes.alignment import align_sources, put_together
from jaxctx.boxes.class_names import match_classes, name_classes
from jaxctx.boxes.detections import Detections
from jaxctx.boxes.rows import Coordinates
from jaxctx.boxes.strips import fingerprints
from jaxctx.boxes.truth import Truth
from jaxctx.boxes.views import Scenes
from jaxctx.errors import InputError, some_of

MOST_SOURCES = 16
_QUANTILES = np.linspace(0, 1, 21)
_REMEMBERED_IMAGES = 4096
_TELLING = 200  # so many boxes show what kind of input they are


class Provenance(eqx.Module):
    classes: tuple[str, ...] = eqx.field(static=True)
    class_ids: tuple[int | None, ...] | None = eqx.field(static=True)
    coordinates: Coordinates = eqx.field(static=True)
    images: int = eqx.field(static=True)
    boxes: int = eqx.field(static=True)
    feature_width: int = eqx.field(static=True)
    rescored: Bool[np.ndarray, "class"]  # the others keep their scores; the last is any unknown
    scores: Float[np.ndarray, "source quantile"]
    extent: Float[np.ndarray, ""]  # a usual distance of a box's far corner from the origin
    image_hashes: UInt64[np.ndarray, "remembered"]

    def kept_boxes(self, found: Detections) -> dict[str, int]:
        """How many of these boxes each class has, for the classes that keep their scores."""
        counts = np.bincount(found.label[~self.rescored[_places(found, self)][found.label]])
        return {found.classes[i]: int(counts[i]) for i in np.flatnonzero(counts)}

    def seen_images(self, found: Detections) -> int:
        """How many of these images the model was fitted on, with the very same boxes."""
        hashes = _image_hashes(found, _places(found, self))
        known = hashes[hashes <= self.image_hashes[-1]]
        share = np.isin(known, self.image_hashes).mean() if len(known) else 0
        whole = len(self.image_hashes) < _REMEMBERED_IMAGES
        return round(share * len(known if whole else hashes))


def remember(
    sources: Sequence[Detections], rescored: Bool[np.ndarray, "class"], scenes: Scenes
) -> Provenance:
    first = sources[0]
    return Provenance(
        first.classes,
        first.class_ids,
        first.coordinates,
        len(first.image_ids),
        sum(map(len, sources)),
        scenes.features.shape[1],
        np.append(rescored, False),
        np.array([np.quantile(found.score, _QUANTILES) for found in sources]),
        np.array(_extent(first)),
        np.sort(_image_hashes(first, np.arange(len(first.classes))))[:_REMEMBERED_IMAGES],
    )


def admit(
    sources: Sequence[Detections], fitted: Provenance
) -> tuple[list[Detections], Int[np.ndarray, "class"]]:
    """The sources under the fitted class names, and the fitted number for each class.

    Misfits are refused.
    """
    if len(sources) != len(fitted.scores):
        raise InputError(
            f"The model was fitted on {len(fitted.scores)} source(s) of detections and was given "
            f"{len(sources)}. Pass the same detectors, in the same order."
        )
    sources = [
        found
        if found.classes == fitted.classes
        else name_classes(found, fitted.classes, fitted.class_ids)
        for found in sources
    ]
    if len(sources) > 1:
        sources = put_together(sources)
        _refuse_other_order(sources, fitted.scores)
    for found, scores in zip(sources, fitted.scores, strict=True):
        _refuse_other_scale(found, scores)
    place = _places(sources[0], fitted)
    for found in sources:
        _refuse_other_classes(found, place, fitted.classes)
    return sources, np.where(place < 0, len(fitted.classes), place)


def as_sources(data: Detections | Sequence[Detections]) -> list[Detections]:
    sources = list(data) if isinstance(data, Sequence) else [data]
    if not sources or not all(isinstance(found, Detections) for found in sources):
        raise InputError(f"Expected `Detections`, or a list of them to fuse, not {type(data)}.")
    if len(sources) > MOST_SOURCES:
        raise InputError(f"There are {len(sources)} sources. The limit is {MOST_SOURCES}.")
    return sources


def labelled_part(
    data: Detections | Sequence[Detections], truth: Truth
) -> tuple[list[Detections], Truth]:
    """The sources and the truth, aligned, on the images that have been labelled."""
    sources, truth = align_sources(as_sources(data), truth)
    labelled = truth.labelled_images
    return [found.take_images(labelled) for found in sources], truth.take_images(labelled)


def scenes_of(sources: Sequence[Detections], needs: frozenset[str]) -> Scenes:
    """What the spec needs to know of each image. It is an error to lack any of that."""
    first = sources[0]
    features, sizes = np.zeros((len(first.image_ids), 0)), np.ones((len(first.image_ids), 2))
    if "image_features" in needs:
        features = np.full((len(sizes), 1), np.nan)
        for given in (found.image_features for found in sources):
            features = features if given is None else np.where(np.isnan(features), given, features)
        _refuse_missing(features, sources, "features", "--images or --image-features")
        features = np.nan_to_num(features)
    if "image_sizes" in needs and first.coordinates == "pixels":
        sizes = first.sizes_or_nan()
        _refuse_missing(sizes, sources, "sizes", "--images or --image-info")
    return Scenes(features.astype(np.float32), np.fmax(sizes, 1, dtype=np.float32))


def in_fitted_coordinates(found: Detections, fitted: Provenance) -> Detections:
    if found.coordinates != fitted.coordinates and np.isnan(found.sizes_or_nan()).any():
        raise InputError(
            f"The model was fitted on boxes in {fitted.coordinates} coordinates, and these are in "
            f"{found.coordinates} ones. Pass --image-info or --images, to convert them."
        )
    found = found.in_coordinates(fitted.coordinates)
    other_kind = len(found) and (abs(found.boxes).max() <= 2) != (fitted.extent <= 2)
    if other_kind and not 1 / 30 < _extent(found) / fitted.extent < 30:
        raise InputError(
            f"The model was fitted on boxes that reach to about {fitted.extent:.3g}, and these "
            f"reach to {_extent(found):.3g}: one is in pixels and the other is normalised."
        )
    return found


def _places(found: Detections, fitted: Provenance) -> Int[np.ndarray, "class"]:
    if found.classes == fitted.classes:
        return np.arange(len(fitted.classes))
    return match_classes(found, fitted.classes, fitted.class_ids)


def _refuse_missing(
    values: Float[np.ndarray, "image any"], sources: Sequence[Detections], what: str, fix: str
) -> None:
    images = np.unique(np.concatenate([found.image for found in sources]))
    if len(missing := images[np.isnan(values[images]).any(1)]):
        raise InputError(
            f"This spec needs image {what}, and these images have none: "
            f"{some_of(sources[0].image_ids[i] for i in missing)}. Pass {fix}, or set "
            f"`Detections.image_{what}`."
        )


def _refuse_other_classes(
    found: Detections, place: Int[np.ndarray, "class"], classes: Sequence[str]
) -> None:
    unknown = place[found.label] < 0
    if len(found) and ((place < 0).all() or (len(found) >= _TELLING and unknown.mean() > 0.5)):
        names = (found.classes[i] for i in np.unique(found.label[unknown]))
        raise InputError(
            f"The model was fitted on the classes {some_of(classes, 8)}, and most of these "
            f"boxes are of others: {some_of(names, 8)}. --class-map renames them."
        )


def _refuse_other_order(
    sources: Sequence[Detections], fitted: Float[np.ndarray, "source quantile"]
) -> None:
    if min(map(len, sources)) < _TELLING:
        return
    given = [np.quantile(found.score, _QUANTILES) for found in sources]
    gap = np.array([[_distance(new, old) for old in fitted] for new in given])
    for a, b in itertools.combinations(range(len(sources)), 2):
        kept, swapped = gap[a, a] + gap[b, b], gap[a, b] + gap[b, a]
        closer = max(gap[a, b] / (gap[a, a] + 1e-9), gap[b, a] / (gap[b, b] + 1e-9)) < 0.5
        if kept > 0.12 and (closer or swapped < kept / 3):
            raise InputError(
                f"Sources {a + 1} and {b + 1} seem to be swapped: each one's scores are spread "
                "as the other's were in fitting. Pass them in the order of `fit`."
            )


def _refuse_other_scale(found: Detections, fitted: Float[np.ndarray, "quantile"]) -> None:
    if not len(found):
        return
    low, high, least, most = fitted[0], fitted[-1], found.score.min(), found.score.max()
    if low >= 0 and high <= 1:
        misfit = least < -0.1 or most > 1.5
    else:
        far_out = least < low - 2 * (high - low) or most > high + 2 * (high - low)
        squeezed = len(found) >= _TELLING and least >= 0 and most <= 1
        misfit = far_out or (squeezed and (high > 20 or fitted[len(fitted) // 2] < 0))
    if misfit:
        raise InputError(
            f"The model was fitted on scores from {low:.3g} to {high:.3g}, and these run from "
            f"{least:.3g} to {most:.3g}. Use the same detector and scale, or fit anew."
        )


def _distance(a: Float[np.ndarray, "quantile"], b: Float[np.ndarray, "quantile"]) -> float:
    """The mean gap between two distribution functions."""
    at = np.concatenate([a, b])
    return abs(np.interp(at, a, _QUANTILES) - np.interp(at, b, _QUANTILES)).mean()


def _extent(found: Detections) -> float:
    return float(np.median(abs(found.boxes[:, 2:]).max(1))) + 1e-9


def _image_hashes(
    found: Detections, place: Int[np.ndarray, "class"]
) -> UInt64[np.ndarray, "image"]:
    hashes = np.zeros(len(found.image_ids), np.uint64)
    np.add.at(hashes, found.image, fingerprints(found, place[found.label]))
    return hashes[hashes > 0]
