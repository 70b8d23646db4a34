"""Change one number in each of many JSON objects, and leave the rest as it was written."""

import re
from collections.abc import Iterable

import msgspec
import numpy as np
from jaxtyping import Float


def in_list(text: bytes, key: str, values: Float[np.ndarray, "row"]) -> bytes:
    """`text` is a list of objects, each of which has a number under `key`."""
    return _in_text(text, key, values) or b"[%b]" % b",".join(
        _in_each(msgspec.json.decode(text, type=list[msgspec.Raw]), key, values)
    )


def in_lines(text: bytes, key: str, values: Float[np.ndarray, "row"]) -> bytes:
    """`text` has one such object a line."""
    return _in_text(text, key, values) or b"\n".join(_in_each(text.split(b"\n"), key, values))


def _in_text(text: bytes, key: str, values: Float[np.ndarray, "row"]) -> bytes | None:
    """The quick way, with no parsing. `None` if the key is also used deeper down."""
    name, template = (part.replace(b"%", b"%%") for part in (msgspec.json.encode(key), text))
    gaps = re.split(re.escape(name) + rb'\s*:\s*(?:[-+.\deE]+|"[^"]*")', template)
    if len(gaps) != len(values) + 1:
        return None
    numbers = msgspec.json.encode(values.tolist())[1:-1].split(b",")[: len(values)]
    return (name + b":%b").join(gaps) % tuple(numbers)


def _in_each(
    rows: Iterable[bytes | msgspec.Raw], key: str, values: Float[np.ndarray, "row"]
) -> Iterable[bytes]:
    decode = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
    for value, row in zip(values.tolist(), rows, strict=False):
        yield msgspec.json.encode(decode(row) | {key: value})
