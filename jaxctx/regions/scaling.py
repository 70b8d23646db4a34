"""Putting features of any units on one scale, in few enough dimensions for a kernel."""

from collections.abc import Sequence

import equinox as eqx
import numpy as np
from jaxtyping import Float

_MOST_DIMENSIONS = 320
_MOST_ROWS = 10_000


class Scaling(eqx.Module):
    """Afterwards, two segments taken at random are about 1 apart."""

    mean: Float[np.ndarray, "feature"]
    scale: Float[np.ndarray, "feature"]
    axes: Float[np.ndarray, "feature dim"] | None

    @classmethod
    def fit(
        cls, blocks: Sequence[Float[np.ndarray, "segment _"]], one_unit: Sequence[bool]
    ) -> "Scaling":
        """Every block gets the same total variance. Without `one_unit`, so do its columns."""
        scales = []
        for block, shared in zip(blocks, one_unit, strict=True):
            spread = block.std(0, dtype=float)
            varies = spread > 1e-6 * abs(block).max(0)
            scale = varies / (1 if shared else np.where(varies, spread, 1))
            scales.append(scale / max(np.linalg.norm(scale * spread), 1e-30))
        used = max(sum(bool(scale.any()) for scale in scales), 1)  # a NumPy integer widens float32
        mean = np.concatenate([block.mean(0, dtype=float) for block in blocks], dtype=np.float32)
        plain = cls(mean, np.concatenate(scales, dtype=np.float32) / (2 * used) ** 0.5, None)
        if len(mean) <= _MOST_DIMENSIONS:
            return plain
        rows = plain(np.hstack([block[:: len(block) // _MOST_ROWS + 1] for block in blocks]))
        return cls(plain.mean, plain.scale, _main_axes(rows))

    def __call__(
        self, features: Float[np.ndarray, "segment feature"]
    ) -> Float[np.ndarray, "segment dim"]:
        # A wild value would swamp float32 distances, and says no more than a very large one.
        scaled = ((features - self.mean) * self.scale).clip(-4, 4)
        return scaled if self.axes is None else scaled @ self.axes


def _main_axes(rows: Float[np.ndarray, "row feature"]) -> Float[np.ndarray, "feature dim"]:
    """A basis for most of the variance, by subspace iteration from a random start."""
    basis = np.random.default_rng(0).standard_normal((rows.shape[1], _MOST_DIMENSIONS), np.float32)
    for _ in range(4):
        basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
    return np.ascontiguousarray(basis)
