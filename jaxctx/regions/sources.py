"""Values by image id, which may be made only when they are asked for."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from jaxctx.errors import InputError, some_of
from jaxctx.image_ids import match_ids

T = TypeVar("T")


@dataclasses.dataclass(frozen=True, eq=False)
class OnDemand(Mapping[str, T]):
    """`make(sources[id])`, each time that it is looked up. Messages name the source."""

    sources: Mapping[str, Any]
    make: Callable[[Any], T]

    def __getitem__(self, name: str) -> T:
        return self.make(self.sources[name])

    def __contains__(self, name: object) -> bool:
        return name in self.sources

    def __iter__(self) -> Iterator[str]:
        return iter(self.sources)

    def __len__(self) -> int:
        return len(self.sources)


def select(
    values: Mapping[str, T], ids: Sequence[str], what: str, respell: bool = True
) -> Mapping[str, T]:
    """The values for `ids`, under their own keys or, with `respell`, as `ids` spell them."""
    keys = list(values)
    places = match_ids(ids, list(map(str, keys)))
    if missing := [name for name, place in zip(ids, places, strict=True) if place < 0]:
        raise InputError(
            f"There is no {what} for {some_of(missing)}. There is one for "
            f"{some_of(keys) or 'none'}. Add what is missing, or pass --only with the ids to use."
        )
    sources = values.sources if isinstance(values, OnDemand) else values
    chosen = {
        name if respell else keys[place]: sources[keys[place]]
        for name, place in zip(ids, places, strict=True)
    }
    return OnDemand(chosen, values.make) if isinstance(values, OnDemand) else chosen


def place_of(values: Mapping[str, Any] | None, name: str) -> str:
    """Where a value comes from, for a message."""
    return str(values.sources[name]) if isinstance(values, OnDemand) else f"image {name!r}"


def size_of(shape: tuple[int, ...]) -> str:
    return f"{shape[1]} x {shape[0]}"


@contextlib.contextmanager
def blaming(values: Mapping[str, Any] | None, name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        place = place_of(values, name)
        raise InputError(error if str(error).startswith(place) else f"{place}: {error}") from None
