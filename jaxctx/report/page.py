"""One HTML file that holds its own data, pictures, style and code."""

import base64
import hashlib
import io
from importlib import resources
from typing import Any

import jinja2
import msgspec
import numpy as np
from jaxtyping import UInt8
from PIL import Image

from jaxctx.report.charts import Chart

MOST_CASES = 24  # in one list
MOST_BYTES = 9_500_000
PICTURE_SIDE = 640


class Tile(msgspec.Struct):
    name: str
    value: str
    note: str = ""


class CaseList(msgspec.Struct):
    """Each case is one image. It has an `id`, a `caption`, a `picture` or none, the `aspect` of
    its frame, `items` to choose from and the one that is `chosen` at first."""

    title: str
    note: str
    cases: list[dict[str, Any]]


class Section(msgspec.Struct):
    """A card shows one of its charts at a time."""

    title: str
    cards: list[list[Chart]]


def render(kind: str, tiles: list[Tile], lists: list[CaseList], sections: list[Section]) -> bytes:
    """The page of boxes or of regions. The last cases are dropped if it would be too large."""
    assets = resources.files(__package__)
    style, *scripts = (
        (assets / name).read_text("utf-8")
        for name in ("page.css", "elements.js", "charts.js", f"{kind}.js", "page.js")
    )
    script = "\n".join(scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    template = pages.get_template(f"{kind}.html")
    for most in (MOST_CASES, 16, 8, 4, 2, 1, 0):
        kept = [CaseList(own.title, own.note, own.cases[:most]) for own in lists]
        data = msgspec.to_builtins({"lists": kept, "sections": sections})
        page = template.render(tiles=tiles, data=data, style=style, script=script, digest=digest)
        if len(encoded := page.encode()) <= MOST_BYTES:
            break
    return encoded


def picture_url(pixels: UInt8[np.ndarray, "height width 3"]) -> str:
    picture, file = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE))
    picture.save(file, "JPEG", quality=80)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
