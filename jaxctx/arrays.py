"""The type of an array that is NumPy's on the host and JAX's in compiled code."""

from typing import Any, TypeAlias

AnyArray: TypeAlias = Any
