"""Specs as TOML files, and the built-in ones."""

import importlib
import importlib.resources
import os
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from jaxctx.errors import InputError, some_of
from jaxctx.output import whole_file
from jaxctx.parts import Part, from_data, to_data

FORMAT = 1

# Imported on demand: rescoring boxes should not wait for the image libraries.
_HOMES = {
    "sets": "jaxctx.setboost.classifier",
    "boxes": "jaxctx.boxes.spec",
    "regions": "jaxctx.regions.spec",
}


def builtin_specs() -> dict[str, str]:
    """The text of each built-in spec, by name. Its first line is a comment that sums it up."""
    files = importlib.resources.files("jaxctx_specs").iterdir()
    texts = {f.name[:-5]: f.read_text("utf-8") for f in files if f.name.endswith(".toml")}
    return dict(sorted(texts.items()))


def load_spec(name: str | os.PathLike[str], *, extensions: Sequence[type] = ()) -> Any:
    """A built-in spec by name, or the spec in a TOML file. `extensions` are your own parts."""
    builtin = builtin_specs()
    if name not in builtin and not Path(name).is_file():
        raise InputError(f"{name}: neither a file nor a built-in spec ({some_of(builtin, 99)}).")
    try:
        data = tomllib.loads(builtin.get(name) or Path(name).read_text("utf-8-sig"))  # type: ignore[arg-type]
        if (version := data.pop("format", FORMAT)) != FORMAT:
            raise InputError(f"spec format {version!r} is newer than {FORMAT}. Upgrade jaxctx.")
        return spec_from_data(data, extensions)
    except (InputError, tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{name}: {error}") from None


def save_spec(spec: Part, path: str | os.PathLike[str]) -> None:
    """Write a spec as TOML, with every key spelt out."""
    with whole_file(path) as scratch:
        scratch.write_bytes(spec_to_toml(spec).encode())


def spec_to_toml(spec: Part) -> str:
    return msgspec.toml.encode({"format": FORMAT, **to_data(spec)}).decode()


def spec_from_data(data: dict[str, Any], extensions: Sequence[type]) -> Any:
    from jaxctx.contracts import AbstractSpec

    kind = str(data.get("kind"))
    for module in [_HOMES[kind]] if kind in _HOMES else _HOMES.values():
        importlib.import_module(module)
    return from_data(AbstractSpec, data, extensions)  # type: ignore[type-abstract]
