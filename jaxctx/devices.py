"""Spreading work over the cores, devices and machines that JAX knows."""

import contextlib
import contextvars
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array, PyTree

from jaxctx.compiling import bounded_jit
from jaxctx.threads import in_threads
from jaxctx.traces import kept

Step = Callable[[PyTree, PyTree], PyTree]

_OPTIONS = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_enable_fast_min_max": True,  # no step needs a minimum or maximum to pass NaN on
    "xla_cpu_copy_insertion_use_region_analysis": True,  # loops update their arrays in place
    # Our threads each run a whole task, so XLA should neither split kernels nor overlap them.
    "xla_cpu_multi_thread_eigen": False,
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
}
_ACROSS_MACHINES = contextvars.ContextVar("across_machines", default=False)


@contextlib.contextmanager
def across_machines() -> Iterator[None]:
    """Within this, all processes make the same calls to `each`, and all their devices share."""
    token = _ACROSS_MACHINES.set(True)
    try:
        yield
    finally:
        _ACROSS_MACHINES.reset(token)


def each(step: Step, shared: PyTree, tasks: Iterable[PyTree]) -> Iterator[PyTree]:
    """`step(shared, task)`, compiled, for tasks of one shape. Results come in order, in NumPy.

    One device takes the tasks from a few threads, since XLA leaves cores idle on small kernels.
    Several devices take a shard of each batch of tasks.
    """
    devices = jax.devices() if _ACROSS_MACHINES.get() else jax.local_devices()
    rest = iter(tasks)
    first = list(itertools.islice(rest, 2))
    if len(first) < 2:
        return (_run(_compiled(step), shared, task) for task in first)
    if len(devices) > 1:
        return _sharded(step, shared, itertools.chain(first, rest), Mesh(np.array(devices), "task"))
    shared = jax.device_put(shared)
    with jax.enable_x64(False):
        _compiled(step).lower(shared, first[0]).compile()  # or else each thread would compile it
    run = functools.partial(_run, _compiled(step), shared)
    return in_threads(run, itertools.chain(first, rest), most_threads=16)


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def over(step: Callable[[PyTree], PyTree], batch: PyTree) -> PyTree:
    """`vmap` on an accelerator. A CPU does better with a loop, whose steps stay in its cache."""
    return jax.lax.map(step, batch) if on_cpu() else jax.vmap(step)(batch)


def sum_over(step: Callable[[PyTree], Array], batch: PyTree) -> Array:
    """`over(step, batch).sum(0)`. A CPU adds as it goes, and never holds all the terms."""
    if not on_cpu():
        return over(step, batch).sum(0)
    nothing = jnp.zeros_like(jax.eval_shape(step, jax.tree.map(operator.itemgetter(0), batch)))
    return jax.lax.scan(lambda so_far, one: (so_far + step(one), None), nothing, batch)[0]


def spread(tree: PyTree) -> PyTree:
    """Split every array's first axis between this process's devices. It must divide evenly."""
    if jax.local_device_count() == 1:
        return jax.device_put(tree)
    mesh = Mesh(np.array(jax.local_devices()), "batch")
    return jax.device_put(tree, NamedSharding(mesh, PartitionSpec("batch")))


def divisible(size: int) -> int:
    """The least size from `size` up that `spread` can split."""
    return -(-size // jax.local_device_count()) * jax.local_device_count()


def _sharded(step: Step, shared: PyTree, tasks: Iterator[PyTree], mesh: Mesh) -> Iterator[PyTree]:
    shared = jax.device_put(jax.device_get(shared), NamedSharding(mesh, PartitionSpec()))
    while batch := list(itertools.islice(tasks, mesh.size)):
        full = batch + batch[:1] * (mesh.size - len(batch))
        stacked = jax.tree.map(lambda *arrays: np.stack(arrays), *full)
        split = jax.device_put(stacked, NamedSharding(mesh, PartitionSpec("task")))
        results = _run(_compiled_for(step, mesh), shared, split)
        yield from (jax.tree.map(operator.itemgetter(i), results) for i in range(len(batch)))


@functools.cache
def _compiled(step: Step) -> jax.stages.Wrapped:
    return bounded_jit(kept(step), compiler_options=_OPTIONS)


@functools.cache
def _compiled_for(step: Step, mesh: Mesh) -> jax.stages.Wrapped:
    def on_shard(shared: PyTree, shard: PyTree) -> PyTree:
        result = step(shared, jax.tree.map(operator.itemgetter(0), shard))
        return jax.tree.map(lambda array: array[None], result)

    whole, split = PartitionSpec(), PartitionSpec("task")
    mapped = jax.shard_map(
        on_shard, mesh=mesh, in_specs=(whole, split), out_specs=split, check_vma=False
    )
    return bounded_jit(mapped, out_shardings=NamedSharding(mesh, whole), compiler_options=_OPTIONS)


def _run(step: Step, shared: PyTree, task: PyTree) -> PyTree:
    with jax.enable_x64(False):  # the user's own program may have turned it on
        return jax.tree.map(np.asarray, step(shared, task))
