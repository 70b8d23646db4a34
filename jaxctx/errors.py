"""The one error that bad input raises."""

from collections.abc import Iterable


class InputError(ValueError):
    """Input that cannot be used. The message gives the file, the place, the cause and the fix."""


def some_of(values: Iterable[object], most: int = 5) -> str:
    """The first few values, quoted, for a message."""
    names = [repr(str(value)) for value in values]
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
