"""Spreading a batch over every device, on one machine or several."""

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree


def spread(tree: PyTree, axis: int = 0) -> PyTree:
    """Split `axis` of every array between this process's devices. It must divide evenly."""
    if jax.local_device_count() == 1:
        return jax.device_put(tree)
    mesh = Mesh(np.array(jax.local_devices()), "batch")

    def sharding(array: np.ndarray) -> NamedSharding:
        return NamedSharding(mesh, PartitionSpec(*[None] * (axis % array.ndim), "batch"))

    return jax.device_put(tree, jax.tree.map(sharding, tree))


def divisible(size: int) -> int:
    """The least size from `size` up that `spread` can split."""
    return -(-size // jax.local_device_count()) * jax.local_device_count()
