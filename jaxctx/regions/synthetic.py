"""Made-up landscapes in which context matters, for the demo and the tests.

A dune looks like a field, a gull like a dove and a boat like a tractor. What tells them apart is
whether there is water or grass at the bottom of the picture.
"""

import cv2
import numpy as np
from jaxtyping import Int, UInt8

from jaxctx.regions.masks import Masks
from jaxctx.regions.scenes import Scenes

# Each class has a colour for the masks, and a usual colour in the images.
_CLASSES = {
    "sky": ((135, 190, 235), (140, 180, 225)),
    "road": ((110, 110, 110), (115, 115, 115)),
    "water": ((30, 80, 190), (50, 95, 160)),
    "dune": ((240, 210, 120), (205, 185, 125)),
    "gull": ((255, 255, 255), (235, 235, 235)),
    "boat": ((240, 130, 30), (190, 80, 60)),
    "grass": ((70, 160, 60), (80, 140, 70)),
    "field": ((150, 110, 40), (200, 180, 110)),
    "dove": ((170, 90, 200), (230, 225, 220)),
    "tractor": ((200, 40, 40), (180, 70, 60)),
}
_SKY, _ROAD, _COAST, _INLAND = 0, 1, (2, 3, 4, 5), (6, 7, 8, 9)
_HEIGHT, _WIDTH = 120, 160


def landscapes(count: int, seed: int = 0) -> tuple[Scenes, Masks]:
    """Images and their masks. The ids are `scene_SEED_NUMBER`."""
    images, masks = {}, {}
    for number in range(count):
        name = f"scene_{seed}_{number:04}"
        images[name], masks[name] = _landscape(np.random.default_rng([seed, number]))
    return Scenes(images), Masks(tuple(_CLASSES), masks, [mask for mask, _ in _CLASSES.values()])


def _landscape(
    random: np.random.Generator,
) -> tuple[UInt8[np.ndarray, "height width 3"], Int[np.ndarray, "height width"]]:
    ground, hill, bird, vehicle = _COAST if random.random() < 0.5 else _INLAND
    labels = [_SKY, hill, _ROAD, ground]
    rows, columns = np.indices((_HEIGHT, _WIDTH))
    wave = 3 * np.sin(columns / random.uniform(15, 40) + random.uniform(0, 6))
    piece = np.digitize(rows + wave, random.uniform([34, 56, 82], [42, 64, 90])).astype(np.uint8)
    for thing, row in [(bird, 16), (vehicle, 105)]:
        for slot in np.flatnonzero(random.random(3) < 0.5):
            centre = round((slot + random.uniform(0.35, 0.65)) * _WIDTH / 3), row
            axes = int(random.integers(11, 17)), int(random.integers(7, 10))
            cv2.ellipse(piece, centre, axes, 0, 0, 360, len(labels), -1)
            labels.append(thing)
    usual = np.array([look for _, look in _CLASSES.values()])
    colours = usual[labels] + random.normal(0, 12, (len(labels), 3))
    image = colours[piece] + random.normal(0, 6, (_HEIGHT, _WIDTH, 1))
    return image.clip(0, 255).astype(np.uint8), np.array(labels, np.uint8)[piece]
