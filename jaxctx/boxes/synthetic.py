"""Made-up scenes and a noisy detector, for demonstrations, tests and benchmarks.

Classes come in families of four: an anchor, one thing above it, one on it and one beside it. An
image shows one family. The seed picks the scenes and not these rules, so a model that was fitted on
one seed's scenes suits any other's.
"""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxctx.boxes.detections import Detections
from jaxctx.boxes.linear import sigmoid
from jaxctx.boxes.truth import Truth

FAMILY = 4
NAMES = (
    *("desk", "monitor", "mug", "chair"),
    *("boat", "sail", "lifebuoy", "buoy"),
    *("house", "roof", "window", "tree"),
)

# The centre and size of each member of a family, in heights of its anchor.
_LAYOUT = np.array(
    [[0, 0, 1.9, 1], [0, -0.95, 1.3, 0.9], [0.5, -0.15, 0.4, 0.4], [1.5, 0, 0.7, 1.1]]
)
_IMAGE_SIZES = np.array([[640.0, 480.0], [640.0, 400.0], [512.0, 384.0]])
_BOXES_A_GROUP = 16

_HIT, _DUPLICATE, _CONFUSION, _MISPLACED = range(4)
_ODDS_OF_MISTAKES = (0.25, 0.25, 0.5)
_MEAN_LOGIT = np.array([0.9, -0.7, -0.5, -0.9])
_CORNER_NOISE = np.array([0.045, 0.16, 0.06, 0.1])  # as a share of the box's size


def synthetic_scenes(
    images: int = 200, classes: int = 12, boxes: int = 16, *, seed: int = 0
) -> tuple[Detections, Truth]:
    """Exactly `boxes` detections an image, and their truth, on the same images and classes."""
    rng = np.random.default_rng(seed)
    sizes = rng.choice(_IMAGE_SIZES, images)
    shapes, labels, present = _objects(rng, sizes, classes, max(boxes // _BOXES_A_GROUP, 1))
    guesses, guessed_labels, scores = _detect(rng, sizes, classes, boxes, shapes, labels, present)
    lists: dict[str, Any] = {
        "image_ids": tuple(map(str, range(1, images + 1))),
        "image_sizes": sizes,
        "classes": (*NAMES, *(f"thing {i + 1}" for i in range(len(NAMES), classes)))[:classes],
        "class_ids": tuple(range(1, classes + 1)),
    }
    found = Detections(
        image=np.repeat(np.arange(images), boxes),
        label=guessed_labels.ravel(),
        boxes=_corners(guesses, sizes).reshape(-1, 4),
        score=scores.ravel(),
        **lists,
    )
    truth = Truth(
        image=np.nonzero(present)[0],
        label=labels[present],
        boxes=_corners(shapes, sizes)[present],
        ignored=np.zeros(present.sum(), bool),
        **lists,
    )
    return found, truth


def _objects(
    rng: np.random.Generator, sizes: Float[np.ndarray, "image 2"], classes: int, groups: int
) -> tuple[
    Float[np.ndarray, "image object 4"],
    Int[np.ndarray, "image object"],
    Bool[np.ndarray, "image object"],
]:
    """Each group stands in a cell of a grid. Shapes are a centre and a size."""
    images, side = len(sizes), int(np.ceil(np.sqrt(groups)))
    cell = np.stack(np.divmod(np.arange(groups), side)[::-1], -1)
    place = rng.uniform([0.4, 0.55], [0.6, 0.78], (images, groups, 2))
    centre = (cell + place) * sizes[:, None] / side
    height = rng.uniform(0.17, 0.28, (images, groups)) * sizes[:, 1:] / side
    shapes = _jittered(rng, np.broadcast_to(_LAYOUT, (images, groups, FAMILY, 4)), 0.05)
    shapes[..., 0] *= rng.choice([-1, 1], (images, groups, 1))
    shapes *= height[..., None, None]
    shapes[..., :2] += centre[:, :, None]
    member = np.tile(np.arange(FAMILY), groups)
    labels = rng.integers(classes, size=(images, 1)) // FAMILY * FAMILY + member
    present = (labels < classes) & ((member == 0) | (rng.random(labels.shape) < 0.8))
    return shapes.reshape(images, groups * FAMILY, 4), labels, present


def _detect(
    rng: np.random.Generator,
    sizes: Float[np.ndarray, "image 2"],
    classes: int,
    boxes: int,
    shapes: Float[np.ndarray, "image object 4"],
    labels: Int[np.ndarray, "image object"],
    present: Bool[np.ndarray, "image object"],
) -> tuple[
    Float[np.ndarray, "image box 4"], Int[np.ndarray, "image box"], Float[np.ndarray, "image box"]
]:
    """Most objects get one good box. Every other box is a mistake that starts from some object."""
    grid, image = (len(sizes), boxes), np.arange(len(sizes))[:, None]
    count, turn = present.sum(1, keepdims=True), np.arange(boxes)
    hit = (turn < count) & (rng.random(grid) < 0.95)
    kind = np.where(hit, _HIT, 1 + rng.choice(3, grid, p=_ODDS_OF_MISTAKES))
    present_first = np.argsort(~present, axis=1, kind="stable")
    source = present_first[image, np.where(hit, turn, rng.integers(count, size=grid))]

    guesses = _jittered(rng, shapes[image, source], _CORNER_NOISE[kind][..., None])
    anywhere = rng.uniform(0.08, 0.92, (*grid, 2)) * sizes[:, None]
    guesses[..., :2] = np.where((kind == _MISPLACED)[..., None], anywhere, guesses[..., :2])
    # A class is mistaken for its counterpart in another family, which has the same shape.
    confused = (kind == _CONFUSION) | ((kind == _MISPLACED) & (rng.random(grid) < 0.5))
    shift = FAMILY * rng.integers(1, max(classes // FAMILY, 2), grid)
    guessed_labels = (labels[image, source] + confused * shift) % classes
    return guesses, guessed_labels, sigmoid(rng.normal(_MEAN_LOGIT[kind], 1.1)).round(5)


def _jittered(
    rng: np.random.Generator,
    shapes: Float[np.ndarray, "*box 4"],
    noise: Float[np.ndarray, "*box 1"] | float,
) -> Float[np.ndarray, "*box 4"]:
    centre, size = np.split(shapes, 2, -1)
    move, stretch = noise * rng.standard_normal((2, *size.shape))
    return np.concatenate([centre + move * size, size * np.exp(stretch)], -1)


def _corners(
    shapes: Float[np.ndarray, "image box 4"], sizes: Float[np.ndarray, "image 2"]
) -> Float[np.ndarray, "image box 4"]:
    centre, size = np.split(shapes, 2, -1)
    corners = np.concatenate([centre - size / 2, centre + size / 2], -1)
    return corners.clip(0, np.tile(sizes, 2)[:, None]).round(2)
