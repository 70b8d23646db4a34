"""Output that is written whole or not at all."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch path that replaces `path` if the block ends without an error."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".jaxctx-", dir=target.parent) as scratch:
        yield Path(scratch, target.name)
        Path(scratch, target.name).replace(target)


@contextlib.contextmanager
def whole_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A scratch folder whose files move into `path` if the block ends without an error."""
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".jaxctx-", dir=target.parent) as scratch:
        yield Path(scratch)
        target.mkdir(exist_ok=True)
        for file in Path(scratch).iterdir():
            file.replace(target / file.name)
