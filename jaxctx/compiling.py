"""A bound on how much compiled code a process holds.

On a CPU, each compilation of a large step takes up to 1,600 of the 65,530 memory maps that Linux
allows a process. JAX would keep them all, and a search over a few dozen specs would abort.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax

_MOST_COMPILATIONS = 48

_held: dict[Any, int] = {}  # how many compilations each step has


def bounded_jit(step: Callable[..., Any], **options: Any) -> jax.stages.Wrapped:
    """`jax.jit`. When such steps hold too many compilations between them, they start afresh."""

    @functools.wraps(step)
    def traced(*arguments: Any) -> Any:
        if sum(_held.values()) >= _MOST_COMPILATIONS:
            for other, count in list(_held.items()):
                # Clearing this step would also lose the compilation that is under way.
                if other is not jitted or count > _MOST_COMPILATIONS // 2:
                    other.clear_cache()
                    _held[other] = 0
        _held[jitted] += 1
        return step(*arguments)

    jitted = jax.jit(traced, **options)
    _held[jitted] = 0
    return jitted
