"""Gaussian kernel classifiers over landmarks, tuned and scored by cross-validation.

While every segment is a landmark, the kernel is exact. Past that it is Nyström's approximation,
and the cost grows in step with the number of segments.
"""

import abc
import functools
import itertools
from typing import Annotated, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import msgspec
import numpy as np
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float, Int

from jaxctx.arrays import AnyArray
from jaxctx.compiling import bounded_jit
from jaxctx.padding import bucket, in_blocks, pad
from jaxctx.parts import Part, Positive
from jaxctx.traces import kept

Choices = Annotated[tuple[Positive, ...], msgspec.Meta(min_length=1)]
Landmarks = Annotated[int, msgspec.Meta(ge=8, le=16384)]

_BLOCK, _FEW = 256, 32
_JITTER = 1e-3
_SPREAD = 4
"""How far apart two segments are taken to be, so that the paper's width of 2 is a sensible one."""

dot = functools.partial(jnp.matmul, precision="highest")


class KernelMachine(eqx.Module):
    landmarks: Float[AnyArray, "landmark dim"]
    coefficients: Float[AnyArray, "landmark label"]
    bias: Float[AnyArray, "label"]
    width: Float[AnyArray, ""]
    strength: Float[AnyArray, ""]

    def __call__(
        self, features: Float[np.ndarray, "segment dim"]
    ) -> Float[np.ndarray, "segment label"]:
        rows = _BLOCK if len(features) > _FEW else _FEW
        return in_blocks(functools.partial(decide, jax.device_put(self)), features, rows)


class Linear(NamedTuple):
    """One model for each fold that has not seen it, and last one that has seen them all."""

    weights: Float[Array, "model landmark label"]
    bias: Float[Array, "model label"]


class AbstractKernelClassifier(Part, kw_only=True):
    """The best of `widths` and `strengths` is sought with `search_landmarks`, which is quicker."""

    widths: Choices = (2.0, 2.8, 4.0)
    landmarks: Landmarks = 2048
    search_landmarks: Landmarks = 512

    @property
    @abc.abstractmethod
    def strengths(self) -> tuple[float, ...]:
        """The values to try for whatever regularises the fit."""

    @abc.abstractmethod
    def solve(
        self,
        embedded: Float[Array, "fold row landmark"],
        targets: Float[Array, "fold row label"],
        strengths: Float[Array, "strength"],
    ) -> Linear:
        """The models for each strength. `embedded` has mean 0, and padding is 0 in both."""

    def memberships(self, scores: Float[np.ndarray, "segment label"]) -> np.ndarray | None:
        """Beliefs that add up to 1, or `None` if the scores should be calibrated instead."""
        return None

    def fit(
        self,
        features: Float[np.ndarray, "segment dim"],
        targets: Float[np.ndarray, "segment label"],
        fold: Int[np.ndarray, "segment"],
        random: np.random.Generator,
    ) -> tuple[KernelMachine, Float[np.ndarray, "segment label"]]:
        """The classifier, and each segment's scores from one that did not see its fold."""
        members = [np.flatnonzero(fold == k) for k in range(fold.max() + 1)]
        rows = bucket(max(map(len, members)), least=32, steps=8)
        stacked = [
            np.stack([pad(array[m], rows) for m in members]) for array in (features, targets)
        ]
        shuffled = features[random.permutation(np.flatnonzero(targets.any(1)))]

        def attempt(most: int, width: float, strengths: tuple[float, ...]) -> tuple:
            landmarks = np.resize(
                shuffled, (min(most, bucket(len(shuffled), 32, 4)), features.shape[1])
            )
            return landmarks, *train(
                self, *stacked, landmarks, np.float32(width), np.array(strengths, np.float32)
            )

        choices = list(itertools.product(self.widths, self.strengths))
        best = 0
        if len(choices) > 1:
            tried = [attempt(self.search_landmarks, w, self.strengths)[-1] for w in self.widths]
            labels = np.concatenate(tried).argmax(-1)[..., None]
            best = np.take_along_axis(stacked[1][None], labels, -1).sum((1, 2, 3)).argmax()
        width, strength = choices[best]
        landmarks, coefficients, bias, by_fold = jax.device_get(
            attempt(self.landmarks, width, (strength,))
        )
        never_seen = np.float32(-1e3) * ~targets.any(0)
        scores = np.zeros_like(targets)
        for member, own in zip(members, by_fold[0], strict=True):
            scores[member] = own[: len(member)] + never_seen
        settings = np.array(width, np.float32), np.array(strength, np.float32)
        machine = KernelMachine(landmarks, coefficients[0], bias[0] + never_seen, *settings)
        return jax.device_put(machine), scores


@bounded_jit
@kept
def decide(machine: KernelMachine, features: Float[Array, "row dim"]) -> Float[Array, "row label"]:
    return (
        dot(_kernel(features, machine.landmarks, machine.width), machine.coefficients)
        + machine.bias
    )


@functools.partial(bounded_jit, static_argnames="classifier")
@kept
def train(
    classifier: AbstractKernelClassifier,
    features: Float[Array, "fold row dim"],
    targets: Float[Array, "fold row label"],
    landmarks: Float[Array, "landmark dim"],
    width: Float[Array, ""],
    strengths: Float[Array, "strength"],
) -> tuple[Array, Array, Float[Array, "strength fold row label"]]:
    """For each strength, the coefficients and the bias from all rows, and the held-out scores."""
    eye = jnp.eye(len(landmarks))
    root = jnp.linalg.cholesky(
        _kernel(landmarks, landmarks, width) + _JITTER * eye, symmetrize_input=False
    )
    kernel = _kernel(features.reshape(-1, features.shape[-1]), landmarks, width)
    embedded = solve_triangular(root, kernel.T, lower=True).T.reshape(*features.shape[:2], -1)
    counts = targets.any(-1, keepdims=True)
    mean = jnp.where(counts, embedded, 0).sum((0, 1)) / counts.sum()
    embedded -= mean
    weights, bias = classifier.solve(jnp.where(counts, embedded, 0), targets, strengths)
    held_out = dot(embedded, weights[:, :-1]) + bias[:, :-1, None]
    coefficients = jax.vmap(lambda w: solve_triangular(root, w, lower=True, trans="T"))(
        weights[:, -1]
    )
    return coefficients, bias[:, -1] - dot(mean, weights[:, -1]), held_out


def _kernel(
    first: Float[Array, "row dim"],
    second: Float[AnyArray, "column dim"],
    width: Float[AnyArray, ""],
) -> Float[Array, "row column"]:
    squared = (first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * dot(first, second.T)
    return jnp.exp(-jnp.maximum(squared, 0) * (_SPREAD / width) ** 2 / 2)
