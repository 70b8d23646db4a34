"""k-means, for vocabularies and for spectral segmentation."""

import numpy as np
from jaxtyping import Float, Int


def nearest(
    points: Float[np.ndarray, "point dim"], centres: Float[np.ndarray, "centre dim"]
) -> Int[np.ndarray, "point"]:
    closeness = points @ centres.T
    closeness -= (centres**2).sum(1) / 2
    return closeness.argmax(1)


def k_means(
    points: Float[np.ndarray, "point dim"], start: Float[np.ndarray, "centre dim"], steps: int = 10
) -> Float[np.ndarray, "centre dim"]:
    """Lloyd's steps from `start`. A centre that loses all its points stays where it is."""
    centres = start.copy()
    for _ in range(steps):
        owner = nearest(points, centres)
        order = np.argsort(owner, kind="stable")
        used, first, count = np.unique(owner[order], return_index=True, return_counts=True)
        centres[used] = np.add.reduceat(points[order], first) / count[:, None]
    return centres
