"""Small linear classifiers by Newton's method, one for each group of rows."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float, Int

Column = Float[np.ndarray, "row"]
Derivatives = Callable[[Column, Column], tuple[Column, Column]]


def sigmoid(logit: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(logit, -700)))


def logistic(margin: Column, target: Column) -> tuple[Column, Column]:
    chance = sigmoid(margin)
    return target - chance, chance * (1 - chance)


def squared_hinge(margin: Column, target: Column) -> tuple[Column, Column]:
    violated = (2 * target - 1) * margin < 1
    return 2 * violated * (2 * target - 1 - margin), 2.0 * violated


def fit_linear(
    columns: Float[np.ndarray, "column row"],
    target: Column,
    weight: Column,
    ridge: float | Float[np.ndarray, "column"],
    *,
    offset: Column | float = 0.0,
    group: Int[np.ndarray, "row"] | None = None,
    groups: int = 1,
    loss: Derivatives = logistic,
) -> Float[np.ndarray, "group column"]:
    """Minimise the weighted loss of `offset + weights @ columns`, plus `ridge / 2 * weights**2`."""

    def by_group(values: Column) -> Float[np.ndarray, "group"]:
        return values.sum(keepdims=True) if group is None else np.bincount(group, values, groups)

    weights = np.zeros((groups, len(columns)))
    stiffness = np.diag(np.broadcast_to(ridge, len(columns)))
    for _ in range(50):
        own = weights.T if group is None else weights.T[:, group]
        pull, curvature = loss(offset + (own * columns).sum(0), target)
        slope = np.array([by_group(weight * pull * column) for column in columns]).T
        bent = weight * curvature * columns
        hessian = np.array([[by_group(a * b) for a in bent] for b in columns]).T + stiffness
        step = np.linalg.solve(hessian, (slope - weights @ stiffness)[..., None])[..., 0]
        size = abs(step).max(1, keepdims=True)
        weights += step / np.maximum(size / 2, 1)  # full steps can overshoot far from the optimum
        if size.max() < 1e-3:
            break
    return weights
