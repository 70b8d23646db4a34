"""One HTML file that holds its own data, pictures, style and code."""

import base64
import hashlib
import io
import itertools
from collections.abc import Iterable, Sequence
from importlib import resources
from typing import Any

import jinja2
import msgspec
import numpy as np
from jaxtyping import UInt8
from jinja2.utils import htmlsafe_json_dumps
from PIL import Image

from jaxctx.report.charts import Chart

MOST_CASES = 24  # in one list
PICTURE_SIDE = 640
_MOST_DATA_BYTES = 9_500_000

Case = dict[str, Any]
"""One image, with an `id`, a `caption`, a `picture` or none, the `aspect` of its frame, `items` to
choose from, and the place of the one that is `chosen` at first."""


class Tile(msgspec.Struct):
    name: str
    value: str
    note: str = ""


class CaseList(msgspec.Struct):
    title: str
    note: str
    cases: Iterable[Case]  # made only while the page has room


class Section(msgspec.Struct):
    """A card shows one of its charts at a time."""

    title: str
    cards: Sequence[Sequence[Chart]]


def render(kind: str, tiles: list[Tile], lists: list[CaseList], sections: list[Section]) -> str:
    """The page of boxes or of regions."""
    assets = resources.files("jaxctx.report")
    style, *scripts = (
        (assets / name).read_text("utf-8")
        for name in ("page.css", "elements.js", "charts.js", f"{kind}.js", "page.js")
    )
    script = "\n".join(scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    pages = jinja2.Environment(loader=jinja2.PackageLoader("jaxctx", "report"), autoescape=True)
    room = _MOST_DATA_BYTES - len(_as_json(sections).encode())
    data = _as_json({"lists": _fitting(lists, room), "sections": sections})
    template = pages.get_template(f"{kind}.html")
    return template.render(tiles=tiles, data=data, style=style, script=script, digest=digest)


def picture_url(pixels: UInt8[np.ndarray, "height width 3"]) -> str:
    picture, file = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    picture.save(file, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"


def _fitting(lists: list[CaseList], room: int) -> list[CaseList]:
    """The lists take turns to add a case, until one would not fit in `room` bytes."""
    kept: list[list[Case]] = [[] for _ in lists]
    turns = itertools.zip_longest(*(own.cases for own in lists))
    for cases, case in zip(itertools.cycle(kept), itertools.chain.from_iterable(turns)):
        if (room := room - len(_as_json(case).encode())) < 0:
            break
        if case:
            cases.append(case)
    return [CaseList(own.title, own.note, cases) for own, cases in zip(lists, kept, strict=True)]


def _as_json(value: object) -> str:
    """JSON that cannot end the script element that it stands in."""
    return htmlsafe_json_dumps(value, lambda value: msgspec.json.encode(value).decode())
