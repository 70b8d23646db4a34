"""Passing plain data between the processes of JAX's distributed runtime."""

import io
from typing import Any

import msgspec
import numpy as np
from jax.experimental.multihost_utils import process_allgather

from jaxctx.padding import pad


def gather(value: Any) -> list[Any]:
    """Every process's value: scalars, NumPy arrays, dicts and tuples. All must call this."""
    packed = np.frombuffer(msgspec.msgpack.encode(value, enc_hook=_pack_array), np.uint8)
    lengths = process_allgather(np.int32(len(packed)))
    everyone = process_allgather(pad(packed, int(lengths.max())))
    return [
        _with_tuples(msgspec.msgpack.decode(own[:length].tobytes(), ext_hook=_unpack_array))
        for own, length in zip(everyone, lengths, strict=True)
    ]


def _pack_array(array: np.ndarray) -> msgspec.msgpack.Ext:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return msgspec.msgpack.Ext(0, buffer.getvalue())


def _unpack_array(code: int, data: memoryview) -> np.ndarray:
    return np.load(io.BytesIO(data))


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(entry) for key, entry in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
