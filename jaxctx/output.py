"""Output that is written whole or not at all, and never over input or others' files."""

import contextlib
import ctypes
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from jaxctx.errors import InputError, some_of

AnyPath = str | os.PathLike[str]


def refuse_overwrite(output: AnyPath, *inputs: AnyPath | None) -> None:
    """Refuse an output that is one of the inputs, or something that exists inside one."""
    target = Path(output).resolve()
    if not target.exists():
        return
    for source in (Path(source) for source in inputs if source is not None):
        if os.path.exists(source) and any(map(source.samefile, [target, *target.parents])):  # noqa: PTH110
            raise InputError(f"{output} would overwrite the input {source}. Choose another output.")


def file_in(folder: Path, name: str) -> Path:
    """A file of `folder` that is named after an image or a class, which cannot lead out of it."""
    if set(name) & set("/\\\0") or name.startswith(".") or len(os.fsencode(name)) > 255:
        raise InputError(f"{name!r} cannot be the name of a file. Rename that image or class.")
    return folder / name


@contextlib.contextmanager
def whole_file(path: AnyPath) -> Iterator[Path]:
    """A scratch path that replaces `path` if the block ends without an error."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is a folder or a device. Name a file to write.")
    with _scratch_in(target.parent) as scratch:
        yield scratch / target.name
        with (scratch / target.name).open("r+b") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch / target.name)
        (scratch / target.name).replace(target)


@contextlib.contextmanager
def whole_folder(path: AnyPath, is_result: Callable[[Path], bool] | None = None) -> Iterator[Path]:
    """A scratch folder whose files all appear in `path` if the block ends without an error.

    Files of the same names are replaced and others are kept. If one of those could be taken for a
    result (by default, if it has a result's file type), nothing is written.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_dir():
        raise InputError(f"{path} is a file, and this output is a folder. Name a folder to write.")
    swap = _can_be_swapped(target)
    with _scratch_in(target.parent if swap else target) as scratch:
        new = scratch / "new"
        new.mkdir()
        yield new
        names = {file.name for file in new.iterdir()}
        kept = [file for file in target.glob("*") if file.name not in names and file.is_file()]
        suffixes = {Path(name).suffix for name in names}
        could_mislead = is_result or (lambda file: file.suffix in suffixes)
        if stale := sorted(file.name for file in kept if could_mislead(file)):
            raise InputError(
                f"{path} holds other results, which would get mixed with these: {some_of(stale)}. "
                "Choose another folder, or delete them."
            )
        if not target.exists():
            new.rename(target)
        elif not (swap and _swap(new, target, kept)):
            for name in names:
                (new / name).replace(target / name)


@contextlib.contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".jaxctx-", dir=folder) as scratch:
        yield Path(scratch)


def _can_be_swapped(folder: Path) -> bool:
    """Not a folder that holds more than plain files, nor one that the user's shell stands in."""
    return not folder.exists() or (
        sys.platform == "linux"
        and folder != Path.cwd()
        and not folder.is_mount()
        and os.access(folder.parent, os.W_OK)
        and all(file.is_file() and not file.is_symlink() for file in folder.iterdir())
    )


def _swap(new: Path, old: Path, kept: list[Path]) -> bool:
    """Exchange two folders in one step, if the file system can."""
    here, exchange = -100, 2  # AT_FDCWD and RENAME_EXCHANGE
    try:
        for file in kept:
            (new / file.name).hardlink_to(file)
        shutil.copymode(old, new)
        return ctypes.CDLL(None).renameat2(here, bytes(new), here, bytes(old), exchange) == 0
    except (OSError, AttributeError):
        return False
