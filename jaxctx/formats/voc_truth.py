"""PASCAL VOC annotations: one XML file an image."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from lxml import etree

from jaxctx.boxes.columns import class_fields, numbered
from jaxctx.boxes.layouts import to_corners
from jaxctx.boxes.truth import Truth
from jaxctx.errors import InputError
from jaxctx.formats.files import read_bytes

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_truth(files: dict[str, Path]) -> Truth:
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_blank_text=True)
    sizes, rows = [], []
    for image, path in enumerate(files.values()):
        root = _parse(path, parser)
        sizes.append(_size(root))
        rows += [(image, *row) for row in _objects(root, path)]
    images, names, difficult, boxes = zip(*rows, strict=True) if rows else ((), (), (), ())
    return Truth(
        image_ids=tuple(files),
        image=np.array(images, int),
        boxes=to_corners(np.array(boxes, float).reshape(-1, 4), "voc"),
        image_sizes=np.array(sizes, float).reshape(-1, 2),
        ignored=np.array(difficult, bool),
        metric="voc",
        **class_fields(*numbered(names)),
    )


def _parse(path: Path, parser: Any) -> Any:
    try:
        root = etree.fromstring(read_bytes(path).lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"{path}: the XML is damaged or cut off ({error.msg}).") from None
    if next(root.iter(etree.Entity), None) is not None:
        raise InputError(f"{path}: XML entities are not expanded. Write their text in place.")
    if root.tag.lower() != "annotation":
        raise InputError(f"{path}: this holds <{root.tag}>, and a VOC file holds <annotation>.")
    return root


def _size(root: Any) -> list[float]:
    """NaN where it is missing, or 0 as some tools write when they cannot open the image."""
    size = {child.tag: child.text for child in next(root.iterchildren("size"), ())}
    sides = [_number(size.get("width")), _number(size.get("height"))]
    return sides if all(0 < side < math.inf for side in sides) else [math.nan, math.nan]


def _objects(root: Any, path: Path) -> Iterator[tuple[str, bool, list[float]]]:
    """Only an object's own children count: its <part>s have names and boxes too."""
    for element in root.iterchildren("object"):
        texts = {child.tag: child.text for child in element.iterchildren("name", "difficult")}
        corners = {child.tag: child.text for child in next(element.iterchildren("bndbox"), ())}
        name = (texts.get("name") or "").strip()
        box = [_number(corners.get(corner)) for corner in _CORNERS]
        if not name or not math.isfinite(sum(box)):
            raise InputError(
                f"{path}, line {element.sourceline}: an <object> needs a <name>, and a <bndbox> "
                f"with finite numbers for {', '.join(_CORNERS)}."
            )
        yield name, (texts.get("difficult") or "").strip().lower() in ("1", "true"), box


def _number(text: str | None) -> float:
    try:
        return float((text or "").replace(",", "."))
    except ValueError:
        return math.nan
