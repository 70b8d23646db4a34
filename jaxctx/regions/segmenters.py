"""Cutting a picture into segments, for users who bring none."""

import abc
from typing import Annotated

import cv2
import msgspec
import numpy as np
from jaxtyping import Float, Int

from jaxctx.errors import InputError
from jaxctx.parts import Count, NonNegative, Part, Share
from jaxctx.regions.clustering import k_means, nearest
from jaxctx.regions.geometry import Geometry
from jaxctx.regions.picture import Picture, gradient
from jaxctx.regions.segments import MAX_SEGMENTS, Segments, given_regions

Clusters = Annotated[int, msgspec.Meta(ge=2, le=50)]


class AbstractSegmenter(Part):
    @abc.abstractmethod
    def segment(self, picture: Picture) -> Segments: ...


class Superpixels(AbstractSegmenter, tag="superpixels"):
    """Small watershed basins, merged by Ward's rule on colour and texture until `count` remain."""

    count: Annotated[int, msgspec.Meta(ge=1, le=MAX_SEGMENTS // 2)] = 128

    def segment(self, picture: Picture) -> Segments:
        basins = _basins(picture, min(max(1200, 4 * self.count), MAX_SEGMENTS))
        owner, size = np.arange(len(basins)), basins.area
        looks, (first, second) = _looks(picture, basins), Geometry.of(basins).touching
        while (surplus := len(size) - self.count) > 0 and len(first):
            distance = ((looks[first] - looks[second]) ** 2).sum(1) + 20
            cost = distance / (1 / size[first] + 1 / size[second])
            # Pairs that are each other's cheapest can all be merged at once.
            order = np.argsort(cost, kind="stable")
            rank = np.arange(len(order))
            best = np.full(len(size), len(order))
            for end in (first, second):
                np.minimum.at(best, end[order], rank)
            mutual = order[(best[first[order]] == rank) & (best[second[order]] == rank)]
            chosen = mutual[: min(surplus, len(size) // 8 + 1)]
            target = np.arange(len(size))
            target[second[chosen]] = first[chosen]
            target = np.unique(target, return_inverse=True)[1]
            sums = np.stack([np.bincount(target, size * column) for column in looks.T], 1)
            owner, size = target[owner], np.bincount(target, size)
            looks, first, second = sums / size[:, None], target[first], target[second]
            once = first != second
            pairs = np.minimum(first, second) * len(size) + np.maximum(first, second)
            first, second = np.divmod(np.unique(pairs[once]), len(size))
        return Segments.from_map(basins.paint(owner + 1))


class StableCuts(AbstractSegmenter, tag="stable-cuts"):
    """The normalised cut that changes least under noise, after Rabinovich et al.

    It tries each weight of texture against colour with `fewest` to `most` clusters of superpixels.
    """

    fewest: Clusters = 5
    most: Clusters = 10
    texture_weights: Annotated[tuple[Share, ...], msgspec.Meta(min_length=1)] = (0.1, 0.4, 0.7)
    trials: Count = 3
    noise: NonNegative = 0.15

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fewest > self.most:
            raise InputError("`fewest` cannot be above `most`.")

    def segment(self, picture: Picture) -> Segments:
        pieces = Superpixels(count=120).segment(picture)
        if len(pieces) <= self.most:
            return pieces
        looks = _looks(picture, pieces)
        looks /= np.array([*[looks[:, :3].std(0).mean()] * 3, looks[:, 3].std()]) + 1e-6
        nearness = np.exp(-Geometry.of(pieces).gaps() / 0.02)
        random = np.random.default_rng(0)  # an image's segments depend on nothing but the image
        shaken = [looks, *(looks + random.normal(0, self.noise, (self.trials, *looks.shape)))]
        tried = []
        for weight in self.texture_weights:
            cues = np.sqrt([*[(1 - weight) / 3] * 3, weight])
            embeddings = [_spectral(version * cues, nearness) for version in shaken]
            for count in range(self.fewest, self.most + 1):
                clean, *others = (_clusters(embedding, count) for embedding in embeddings)
                tried.append((np.mean([agreement(clean, o, pieces.area) for o in others]), clean))
        steadiest = max(tried, key=lambda trial: trial[0])[1]
        return given_regions(pieces.paint(steadiest), least_area=1)


def agreement(
    first: Int[np.ndarray, "piece"],
    second: Int[np.ndarray, "piece"],
    area: Float[np.ndarray, "piece"],
) -> float:
    """The adjusted Rand index over pixels: 1 for the same clusters, 0 for unrelated ones."""
    joint = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(joint, (first, second), area / area.sum())
    rows, columns = (joint.sum(0) ** 2).sum(), (joint.sum(1) ** 2).sum()
    return ((joint**2).sum() - rows * columns) / max((rows + columns) / 2 - rows * columns, 1e-12)


def _basins(picture: Picture, most: int) -> Segments:
    """A watershed from a grid of seeds."""
    step = max(
        int(np.ceil(np.sqrt(np.prod(picture.shape) / most))), 3, max(picture.shape) // most + 1
    )
    markers = np.zeros(np.add(picture.shape, 2), np.int32)  # OpenCV gives up the outermost pixels
    seeds = markers[tuple(np.s_[1 + min(step, side) // 2 : -1 : step] for side in picture.shape)]
    seeds[...] = np.arange(1, seeds.size + 1).reshape(seeds.shape)
    smooth = cv2.GaussianBlur(picture.rgb, (0, 0), 0.7)
    cv2.watershed(cv2.copyMakeBorder(smooth, 1, 1, 1, 1, cv2.BORDER_REPLICATE), markers)
    basin = markers[1:-1, 1:-1].clip(0).astype(np.uint16)
    while not basin.all():  # the lines between basins join a neighbour
        basin = np.where(
            basin, basin, cv2.dilate(basin, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
        )
    return Segments.from_map(basin)


def _looks(picture: Picture, segments: Segments) -> Float[np.ndarray, "segment 4"]:
    """Mean Lab and roughness, in units that weigh them about as the eye does."""
    roughness = np.log1p(gradient(picture.grey)[0])
    return segments.mean(np.dstack([picture.lab, roughness])) * [0.4, 1.5, 1.5, 8]


def _spectral(
    looks: Float[np.ndarray, "piece cue"], nearness: Float[np.ndarray, "piece piece"]
) -> Float[np.ndarray, "piece piece"]:
    """The eigenvectors of the normalised affinity, leading ones first."""
    affinity = nearness * np.exp(-((looks[:, None] - looks) ** 2).sum(-1) * 2) + 1e-6
    scale = affinity.sum(1) ** -0.5
    return np.linalg.eigh(scale[:, None] * affinity * scale)[1][:, ::-1]


def _clusters(embedding: Float[np.ndarray, "piece piece"], count: int) -> Int[np.ndarray, "piece"]:
    points = embedding[:, :count] / np.linalg.norm(embedding[:, :count], axis=1, keepdims=True)
    seeds = [0]
    while len(seeds) < count:  # each seed as unlike the earlier ones as can be
        seeds.append((points @ points[seeds].T).max(1).argmin())
    return nearest(points, k_means(points, points[seeds], steps=3))
