"""Change one number in each of many JSON objects, and leave the rest as it was written."""

import re
from collections.abc import Sequence

import msgspec
import numpy as np
from jaxtyping import Float


def with_numbers(
    rows: Sequence[bytes | msgspec.Raw], key: str, values: Float[np.ndarray, "row"], between: bytes
) -> bytes:
    """The objects, each of which has a number under `key`, joined by `between`."""
    if not rows:
        return b""
    name = msgspec.json.encode(key)
    gaps = re.split(re.escape(name) + rb'\s*:\s*(?:[-+.\deE]+|"[^"]*")', between.join(rows))
    if len(gaps) != len(rows) + 1:  # the key is also used deeper down, so parse each object
        decode = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
        pairs = zip(rows, values.tolist(), strict=True)
        return between.join(msgspec.json.encode(decode(row) | {key: value}) for row, value in pairs)
    pieces = [name + b":"] * (3 * len(rows) + 1)
    pieces[0::3] = gaps
    pieces[2::3] = msgspec.json.encode(values.tolist())[1:-1].split(b",")
    return b"".join(pieces)
