"""Scene context: features from one vector an image, such as GIST or an embedding."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, PyTree

from jaxctx.boxes.features import AbstractFeatures, Columns, Training
from jaxctx.boxes.views import View, overlap
from jaxctx.padding import bucket, pad
from jaxctx.parts import Count, Positive

_MOST_IMAGES = 20_000  # to learn from

Vectors = Float[np.ndarray, "image feature"]


class CinbisScene(AbstractFeatures, tag="cinbis-scene"):
    """The paper's scene vector: height in the image, size, and the scene's principal components."""

    components: Count = 100

    def needs(self) -> frozenset[str]:
        return frozenset({"image_features", "image_sizes"})

    def learn(self, training: Training) -> PyTree:
        # No labels are involved, so every fold gets the same axes.
        features = _thinned(training.view.scenes.features, _MOST_IMAGES)
        centred = features - features.mean(0)
        axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1]
        return {"mean": features.mean(0), "axes": axes[:, : self.components].copy()}

    def __call__(self, view: View, learned: PyTree) -> Columns:
        width, height = view.scenes.sizes[view.image].T
        centred = view.scenes.features[view.image] - learned["mean"]
        return {
            "y in image": view.box.y / height,
            "height in image": view.box.height / height,
            "width in image": view.box.width / width,
            "scene component": jnp.matmul(centred, learned["axes"], precision="highest").T[:, None],
        }


class SceneProbe(AbstractFeatures, tag="scene-probe"):
    """Whether the scene says that the box's class is there, by kernel ridge regression."""

    landmarks: Count = 2048
    ridge: Positive = 0.3

    def needs(self) -> frozenset[str]:
        return frozenset({"image_features"})

    def learn(self, training: Training) -> PyTree:
        features, images = training.view.scenes.features, np.flatnonzero(training.images)
        mean, images = features.mean(0), _thinned(images, _MOST_IMAGES)
        scenes = _directions(features[images], mean)
        landmarks = _thinned(scenes, self.landmarks)
        truth = training.truth.take_images(images)
        present = np.zeros((len(images), training.classes), np.float32)
        present[truth.image, truth.label] = 1
        usual = present.sum(0) / max(len(images), 1)
        kernel, wanted = _kernel(scenes, landmarks), present - usual
        if len(landmarks) < len(scenes):
            penalty = self.ridge * _kernel(landmarks, landmarks).astype(float)
            system, wanted = kernel.T.astype(float) @ kernel + penalty, kernel.T @ wanted
            weights = np.linalg.solve(system + 1e-4 * np.eye(len(system)), wanted)
        else:
            weights = np.linalg.solve(kernel + self.ridge * np.eye(len(kernel)), wanted)
        size = min(self.landmarks, bucket(len(features)))  # alike for all folds
        return {
            "mean": mean,
            "usual": usual,
            "landmarks": pad(landmarks, size),
            "weights": pad(weights.astype(np.float32), size),
        }

    def __call__(self, view: View, learned: PyTree) -> Columns:
        box, others = view.box, view.others
        with jax.default_matmul_precision("highest"):
            kernel = _kernel(
                _directions(view.scenes.features, learned["mean"]), learned["landmarks"]
            )
            present = kernel @ learned["weights"] + learned["usual"]
        own = present[view.image, box.label]
        on_it = others.chance * (others.label != box.label) * overlap(box, others).iou
        rival = jnp.take_along_axis(others.label, on_it.argmax(0)[None], 0)[0]
        lead = jnp.where(on_it.max(0) > 0, own - present[view.image, rival], 0)
        return {
            "class is in scene": own,
            "scene and score agree": box.logit + 8 * own,
            "scene's lead for class": own - present.max(1)[view.image],
            "scene's lead over rival": lead,
            "both leads over rival": 8 * lead + box.logit - jnp.log(on_it.max(0) + 1e-3),
        }


def _directions(features: Vectors, mean: Float[np.ndarray, "feature"]) -> Vectors:
    centred = features - mean
    return centred / ((centred**2).sum(1, keepdims=True) + 1e-30) ** 0.5


def _kernel(scenes: Vectors, landmarks: Vectors) -> Float[np.ndarray, "image landmark"]:
    return scenes.__array_namespace__().exp(scenes @ landmarks.T - 1)


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).astype(int)]
