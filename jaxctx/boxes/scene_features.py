"""Scene context: features from one vector an image, such as GIST or an embedding."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Float, PyTree

from jaxctx.boxes.features import AbstractFeatures, Columns, Training
from jaxctx.boxes.linear import sigmoid
from jaxctx.boxes.views import View, overlap
from jaxctx.parts import Count, Positive

_MOST_IMAGES = 20_000  # to learn from


class CinbisScene(AbstractFeatures, tag="cinbis-scene"):
    """The paper's scene vector: height in the image, size, and the scene's principal components."""

    components: Count = 100

    def needs(self) -> frozenset[str]:
        return frozenset({"image_features", "image_sizes"})

    def learn(self, training: Training) -> PyTree:
        # No labels are involved, so every fold gets the same axes.
        mean, axes, _ = _principal_axes(training.view.scenes.features, self.components)
        return {"mean": mean, "axes": axes}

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
    """The log-odds that the box's class is in the image, by logistic regression on the scene."""

    components: Count = 256
    ridge: Positive = 3.0

    def needs(self) -> frozenset[str]:
        return frozenset({"image_features"})

    def learn(self, training: Training) -> PyTree:
        truth, features = training.truth, training.view.scenes.features
        mean, axes, variance = _principal_axes(features, self.components)
        axes = axes / np.sqrt(variance.sum() / 25 + 1e-12)  # whatever the features' own scale
        images = _thinned(np.flatnonzero(training.images))
        present = np.zeros((len(features), training.classes), bool)
        present[truth.image, truth.label] = True
        weights, bias, usual = _logistic(
            (features[images] - mean) @ axes, present[images], self.ridge
        )
        return {"mean": mean, "weights": np.float32(axes @ weights), "bias": bias, "usual": usual}

    def __call__(self, view: View, learned: PyTree) -> Columns:
        centred = view.scenes.features - learned["mean"]
        logits = jnp.matmul(centred, learned["weights"], precision="highest") + learned["bias"]
        own = logits[view.image, view.box.label]
        others = view.others
        on_it = others.chance * (others.label != view.box.label) * overlap(view.box, others).iou
        rival = jnp.take_along_axis(others.label, on_it.argmax(0)[None], 0)[0]
        return {
            "class is in scene": own,
            "scene favours class": own - learned["usual"][view.box.label],
            "scene's lead for class": own - logits.max(1)[view.image],
            "scene's lead over rival": jnp.where(
                on_it.max(0) > 0, own - logits[view.image, rival], 0
            ),
        }


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[:: len(rows) // _MOST_IMAGES + 1]


def _principal_axes(
    features: Float[np.ndarray, "image feature"], count: int
) -> tuple[np.ndarray, Float[np.ndarray, "feature axis"], Float[np.ndarray, "axis"]]:
    features = _thinned(features)
    mean = features.mean(0)
    variance, axes = np.linalg.eigh((features - mean).T @ (features - mean) / len(features))
    return mean, axes[:, ::-1][:, :count].copy(), variance[::-1][:count]


def _logistic(
    x: Float[np.ndarray, "image axis"], present: np.ndarray, ridge: float
) -> tuple[Float[np.ndarray, "axis class"], np.ndarray, np.ndarray]:
    """Weights and biases for all classes at once, and the log-odds of each with no evidence.

    One bound on the Hessian serves every class, so a step is two matrix products.
    """
    rate = (present.sum(0) + 0.5) / (len(x) + 1)
    usual = np.float32(np.log(rate / (1 - rate)))
    x = np.column_stack([x, np.full(len(x), 3)]).astype(np.float32)
    inverse = np.linalg.inv(x.T @ x / 4 + ridge * np.eye(x.shape[1])).astype(np.float32)
    weights = ahead = np.zeros((x.shape[1], len(usual)), np.float32)
    for step in range(60):
        slope = x.T @ (present - sigmoid((x @ ahead + usual).clip(-50, 50))) - ridge * ahead
        weights, previous = ahead + inverse @ slope, weights
        ahead = weights + step / (step + 3) * (weights - previous)
    return weights[:-1], usual + 3 * weights[-1], usual
