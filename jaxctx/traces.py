"""Keeping traced steps between runs of the command. JAX's own cache saves only their compilation.

A kept trace is right only while the code that made it stands, and only our own source is watched.
So the library, which may run a user's parts, keeps none.
"""

import contextlib
import functools
import hashlib
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from jaxctx.output import whole_file

Step = TypeVar("Step", bound=Callable[..., Any])

_folder: Path | None = None


class _Trace(NamedTuple):
    exported: bytearray
    places: Any  # the tree of results, with each array's place among those of `exported`


def keep_traces(folder: Path) -> None:
    global _folder
    _folder = folder


def kept(step: Step) -> Step:
    """Goes beneath `jax.jit`. `step` must close over nothing, and its static arguments be Parts."""

    @functools.wraps(step)
    def call(*arguments: Any) -> Any:
        import jax

        if _folder is None or not jax.config.values["jax_enable_compilation_cache"]:
            return step(*arguments)
        leaves, tree = jax.tree.flatten(arguments)
        arrays = [leaf for leaf in leaves if isinstance(leaf, jax.Array)]
        types = [jax.typeof(leaf) if isinstance(leaf, jax.Array) else leaf for leaf in leaves]

        def of_arrays(*arrays: Any) -> Any:
            given = iter(arrays)
            filled = [next(given) if isinstance(leaf, jax.Array) else leaf for leaf in leaves]
            return step(*jax.tree.unflatten(tree, filled))

        key = step.__module__, step.__qualname__, tree, types, _circumstances()
        path = _folder / hashlib.sha256(repr(key).encode()).hexdigest()
        trace = _read(path) or _write(path, of_arrays, arrays)
        results = jax.export.deserialize(trace.exported).call(*arrays)
        return jax.tree.map(results.__getitem__, trace.places)

    return cast(Step, call)


def _read(path: Path) -> _Trace | None:
    try:  # the folder is as trusted as JAX's cache around it, which holds machine code
        return pickle.loads(path.read_bytes())
    except (OSError, EOFError, pickle.UnpicklingError):
        return None


def _write(path: Path, step: Callable[..., Any], arrays: list) -> _Trace:
    import jax

    places = []

    def flat(*arrays: Any) -> list:
        leaves, tree = jax.tree.flatten(step(*arrays))
        places.append(jax.tree.unflatten(tree, range(len(leaves))))
        return leaves

    trace = _Trace(jax.export.export(jax.jit(flat))(*arrays).serialize(), *places)
    with contextlib.suppress(OSError), whole_file(path) as scratch:
        scratch.write_bytes(pickle.dumps(trace))
    return trace


@functools.cache
def _circumstances() -> tuple:
    """All but its arguments that a trace depends on."""
    import equinox
    import jax

    source = b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.rglob("*.py"))))
    settings = sorted(item for item in os.environ.items() if item[0].startswith("JAX_"))
    versions = jax.__version__, equinox.__version__
    return hashlib.sha256(source).hexdigest(), versions, jax.default_backend(), settings
