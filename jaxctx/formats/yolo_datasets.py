"""Where a YOLO data set keeps its label files, its images and the names of its classes."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec
import yaml

from jaxctx.errors import InputError
from jaxctx.formats.files import by_stem, files_under, read_text
from jaxctx.formats.text_rows import holds_rows
from jaxctx.image_ids import IMAGE_SUFFIXES


class Dataset(NamedTuple):
    label_files: dict[str, Path | None]  # None for an image with no label file
    names: dict[int, str]
    lists_images: bool
    has_keypoints: bool


class _DataFile(msgspec.Struct):
    names: list[str | int] | dict[int, str | int] = []
    path: str | None = None
    train: str | list[str] | None = None
    val: str | list[str] | None = None
    test: str | list[str] | None = None
    kpt_shape: list[int] | None = None

    def class_names(self) -> dict[int, str]:
        pairs = self.names.items() if isinstance(self.names, dict) else enumerate(self.names)
        return {number: str(name) for number, name in pairs}


def from_folder(folder: Path) -> Dataset:
    """A folder of labels. Names come from a `classes.txt`, or the `data.yaml` of its data set."""
    above = [folder, *folder.absolute().parents[:2]]
    data_file = next((p / "data.yaml" for p in above if (p / "data.yaml").is_file()), None)
    data = _read_data_file(data_file) if data_file else _DataFile()
    names = listed_names(folder) or data.class_names() or listed_names(above[1])
    return _dataset([folder], [_beside(folder.absolute(), "labels", "images")], names, data)


def from_data_file(path: Path, every_split: bool) -> Dataset:
    """The `val` split, which the detector was not trained on, or every split that is there."""
    data = _read_data_file(path)
    splits = [data.val, data.test, data.train] if every_split else [data.val]
    entries = [e for split in splits for e in ([split] if isinstance(split, str) else split or ())]
    sources = list(dict.fromkeys(filter(None, (_locate(e, data, path) for e in entries))))
    if not sources:
        raise InputError(
            f"{path}: the images of `val` ({data.val}) were not found, nor their labels. Mend "
            "`path` and `val`, or name the folder of labels."
        )
    lists = [source for source in sources if source.is_file()]
    listed = [f.parent / line.strip() for f in lists for line in read_text(f).splitlines() if line]
    folders = [source for source in sources if source not in lists]
    labels = [_beside(folder, "images", "labels") for folder in folders]
    labels += [_beside(image, "images", "labels").with_suffix(".txt") for image in listed]
    return _dataset(labels, [*folders, *listed], data.class_names(), data)


def listed_names(folder: Path) -> dict[int, str]:
    if not (folder / "classes.txt").is_file():
        return {}
    lines = map(str.strip, read_text(folder / "classes.txt").splitlines())
    return dict(enumerate(filter(None, lines)))


def _read_data_file(path: Path) -> _DataFile:
    try:  # the base loader builds nothing but text, so a class called `no` stays a name
        plain = yaml.load(read_text(path), yaml.BaseLoader)
        return msgspec.convert(plain, _DataFile, strict=False, str_keys=True)
    except RecursionError:
        raise InputError(f"{path}: lists and mappings are nested past the limit.") from None
    except (yaml.YAMLError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: this is not a YOLO data file ({error}).") from None


def _locate(entry: str, data: _DataFile, data_file: Path) -> Path | None:
    """Data sets get moved, and Roboflow starts its paths with a `../` too many."""
    here = data_file.absolute().parent
    for root in here / (data.path or ""), Path(data.path or here).absolute(), here:
        for source in root / entry, root / entry.removeprefix("../"):
            if entry and (source.exists() or _beside(source, "images", "labels").exists()):
                return source
    return None


def _beside(path: Path, old: str, new: str) -> Path:
    """The path with its last folder called `old` replaced."""
    if old not in path.parts:
        return path
    last = len(path.parts) - 1 - path.parts[::-1].index(old)
    return Path(*path.parts[:last], new, *path.parts[last + 1 :])


def _dataset(
    labels: list[Path], images: list[Path], names: dict[int, str], data: _DataFile
) -> Dataset:
    label_files = by_stem([f for f in _files(labels, [".txt"]) if f.is_file() and holds_rows(f)])
    image_files = by_stem(_files(images, IMAGE_SUFFIXES))
    files = {name: label_files.get(name) for name in sorted({*label_files, *image_files})}
    lists_images = bool(image_files) and label_files.keys() <= image_files.keys()
    return Dataset(files, names, lists_images, bool(data.kpt_shape))


def _files(sources: list[Path], suffixes: Iterable[str]) -> list[Path]:
    types = tuple(suffixes)
    found = ([s] if s.suffix.lower() in types else files_under(s, types) for s in sources)
    return list(dict.fromkeys(file for files in found for file in files))
