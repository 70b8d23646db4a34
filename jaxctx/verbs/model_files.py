"""Models as safetensors files: the arrays, and a header with the spec and the tree's shape.

Loading runs no code from the file. The header can name only our classes and the caller's
`extensions`, and they are filled in without being called.
"""

import dataclasses
import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import numpy as np
import safetensors.numpy

from jaxctx.contracts import AbstractModel
from jaxctx.errors import InputError
from jaxctx.output import whole_file
from jaxctx.parts import Part, from_data, nameable, to_data
from jaxctx.verbs.spec_files import spec_from_data

FORMAT = 1

Arrays = dict[str, np.ndarray]


def save(model: AbstractModel, path: str | os.PathLike[str]) -> None:
    """Write a model to one file. The same model gives the same bytes."""
    arrays: Arrays = {}
    header = {
        "format": FORMAT,
        "spec": to_data(model.spec),
        "model": _take_apart(model, "model", arrays),
    }
    header["checksum"] = _checksum(header, arrays)
    with whole_file(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays, {"jaxctx": json.dumps(header)}))


def load(path: str | os.PathLike[str], *, extensions: Sequence[type] = ()) -> Any:
    """Read a model. `extensions` are the classes of your own that it was made with."""
    if not Path(path).is_file():
        raise InputError(f"{path}: no such model file.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["jaxctx"])
            if header["format"] > FORMAT:
                raise InputError(
                    f"model format {header['format']} is newer than this jaxctx reads "
                    f"({FORMAT}). Upgrade jaxctx."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header.pop("checksum") != _checksum(header, arrays):
            raise ValueError("its checksum is wrong")
        spec_from_data(header["spec"], extensions)  # imports this kind of model's classes
        return _put_together(header["model"], arrays, extensions)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: damaged, or not a jaxctx model ({error}). Copy it again, or fit it anew."
        ) from None


def _take_apart(node: Any, path: str, arrays: Arrays) -> Any:
    """The tree as JSON data. Its arrays go into `arrays`, under their paths."""
    if isinstance(node, jax.Array | np.ndarray):
        arrays[path] = np.array(node, order="C")
        return {"array" if isinstance(node, jax.Array) else "numpy": path}
    if isinstance(node, Part):
        return {"part": _name_of(type(node)), "data": to_data(node)}
    if isinstance(node, eqx.Module):
        fields = {f.name: getattr(node, f.name) for f in dataclasses.fields(node)}
        return {"module": _name_of(type(node)), **_take_apart(fields, path, arrays)}
    if isinstance(node, dict):
        return {"fields": {k: _take_apart(v, f"{path}.{k}", arrays) for k, v in node.items()}}
    if isinstance(node, tuple | list):
        return [_take_apart(value, f"{path}.{i}", arrays) for i, value in enumerate(node)]
    return node.item() if isinstance(node, np.generic) else node


def _put_together(node: Any, arrays: Arrays, extensions: Sequence[type]) -> Any:
    match node:
        case {"array": path}:
            return jax.device_put(arrays[path])
        case {"numpy": path}:
            return arrays[path]
        case {"part": name, "data": data}:
            return from_data(_named(Part, name, extensions), data, extensions)
        case {"module": name, "fields": fields}:
            module = object.__new__(_named(eqx.Module, name, extensions))
            for field in dataclasses.fields(module):
                value = _put_together(fields[field.name], arrays, extensions)
                object.__setattr__(module, field.name, value)
            return module
        case {"fields": fields}:
            return {k: _put_together(value, arrays, extensions) for k, value in fields.items()}
        case list():
            return tuple(_put_together(value, arrays, extensions) for value in node)
    return node


def _name_of(cls: type) -> str:
    """Ours carry their layer, as in `boxes.Calibration`. Renaming one takes a migration."""
    package, *modules = cls.__module__.split(".")
    return f"{modules[0]}.{cls.__name__}" if package == "jaxctx" else cls.__name__


def _named(family: type, name: str, extensions: Sequence[type]) -> Any:
    known: dict[str, type] = {_name_of(cls): cls for cls in nameable(family, extensions)}
    if name not in known:
        raise InputError(f"it holds a {name!r}. Pass that class in `extensions=[...]`.")
    return known[name]


def _checksum(header: dict[str, Any], arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(header).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype}{array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
