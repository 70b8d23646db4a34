"""The immutable values that specs are made of, and their form as plain data."""

import abc
import functools
import inspect
import typing
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Self, TypeVar

import msgspec

from jaxctx.errors import InputError, some_of

Count = Annotated[int, msgspec.Meta(ge=1)]
Natural = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=1e30)]
NonNegative = Annotated[float, msgspec.Meta(ge=0, le=1e30)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]

T = TypeVar("T")


@typing.dataclass_transform(frozen_default=True)
class _PartMeta(msgspec.StructMeta, abc.ABCMeta):
    pass


class Part(msgspec.Struct, frozen=True, metaclass=_PartMeta):
    """A spec, or a piece of one. Parts are hashable, so they are static under `jit`.

    Where a field admits several classes, each has a tag, which files give as `kind`:
    `class Hinge(AbstractLoss, tag="hinge")`. A field that may be `None` defaults to it, since
    TOML can only leave it out.
    """

    def __post_init__(self) -> None:
        for name, annotation in _annotations(type(self)).items():
            value = getattr(self, name)
            if family := _family(annotation):
                value = tuple(value) if isinstance(value, list) else value
                members = value if isinstance(value, tuple) else (value,)
                if value is not None and not all(isinstance(m, family) for m in members):
                    raise InputError(f"`{name}` takes {family.__name__}, not {value!r}.")
            else:
                value = _checked(name, value, annotation)
            msgspec.structs.force_setattr(self, name, value)

    def replace(self, **changes: Any) -> Self:
        """A copy with these keys changed, and checked."""
        return type(self)(**msgspec.structs.asdict(self) | changes)


def to_data(part: Part) -> dict[str, Any]:
    """The part as dicts, lists and scalars."""
    tag = _own_tag(type(part))
    data: dict[str, Any] = {"kind": tag} if tag else {}
    for name, annotation in _annotations(type(part)).items():
        value, family = getattr(part, name), _family(annotation)
        if value is None:
            continue
        if family is None:
            data[name] = msgspec.to_builtins(value)
        elif isinstance(value, tuple):
            data[name] = [_member_to_data(member, family) for member in value]
        else:
            data[name] = _member_to_data(value, family)
    return data


def from_data(family: type[T], data: Any, extensions: Sequence[type] = (), at: str = "") -> T:
    """The inverse of `to_data`. Only our own classes and `extensions` can be named."""
    place = f"In `{at}`: " if at else ""
    if not isinstance(data, dict):
        raise InputError(f"{place}expected a table of keys, not {data!r}.")
    values = dict(data)
    cls = _class_for(family, values.pop("kind", None), extensions, place)
    annotations = _annotations(cls)
    for name, value in values.items():
        if name not in annotations:
            raise InputError(f"{place}unknown key {name!r}. Allowed: {some_of(annotations, 99)}.")
        if inner := _family(annotations[name]):
            path = f"{at}.{name}".lstrip(".")
            if typing.get_origin(annotations[name]) is not tuple:
                values[name] = from_data(inner, value, extensions, path)
            elif isinstance(value, list):
                values[name] = tuple(from_data(inner, v, extensions, path) for v in value)
            else:
                raise InputError(f"`{path}` is a list: write each entry as [[{path}]].")
    try:
        return cls(**values)
    except (InputError, TypeError) as error:  # TypeError: a required key is missing
        raise InputError(f"{place}{error}") from None


def nameable(family: type, extensions: Sequence[type]) -> Iterator[type]:
    """The subclasses of `family` that a file may name: ours, and the user's `extensions`."""
    cls: type
    for cls in family.__subclasses__():
        if cls.__module__.startswith("jaxctx.") or cls in extensions:
            yield cls
        yield from nameable(cls, extensions)


def _class_for(family: type, tag: object, extensions: Sequence[type], place: str) -> type:
    if tag in (None, _own_tag(family)) and not inspect.isabstract(family):
        return family
    known: dict[str, type] = {
        t: cls for cls in nameable(family, extensions) if (t := _own_tag(cls))
    }
    if not isinstance(tag, str) or tag not in known:
        problem = "`kind` is missing" if tag is None else f"unknown kind {tag!r}"
        raise InputError(
            f"{place}{problem}. Allowed: {some_of(sorted(known), 99)}. "
            "For a class of your own, pass it in `extensions=[...]`."
        )
    return known[tag]


def _member_to_data(member: Part, family: type) -> dict[str, Any]:
    if type(member) is not family and not _own_tag(type(member)):
        name = type(member).__name__
        raise InputError(f'{name} needs a tag to be saved: `class {name}(..., tag="...")`.')
    return to_data(member)


def _own_tag(cls: type) -> str | None:
    # msgspec hands tags down, which would save a user's subclass as the class it extends.
    own, *inherited = (c.__struct_config__.tag for c in cls.__mro__ if issubclass(c, Part))
    return None if own is None or own in inherited else str(own)


def _checked(name: str, value: object, annotation: Any) -> object:
    try:
        # NumPy scalars, as parameter grids yield them, become Python's own.
        plain = msgspec.to_builtins(value, enc_hook=lambda scalar: scalar.tolist())
        return msgspec.convert(plain, annotation)
    except (msgspec.ValidationError, AttributeError) as error:
        choices = typing.get_origin(annotation) is typing.Literal
        allowed = f"Allowed: {some_of(typing.get_args(annotation), 99)}" if choices else error
        raise InputError(f"`{name}` cannot be {value!r}. {allowed}.") from None


@functools.cache
def _annotations(cls: type[Part]) -> dict[str, Any]:
    return {field.name: field.type for field in msgspec.structs.fields(cls)}


def _family(annotation: Any) -> type[Part] | None:
    """`P`, for a field annotated `P`, `P | None` or `tuple[P, ...]`."""
    options = (annotation, *typing.get_args(annotation))
    return next((o for o in options if isinstance(o, _PartMeta) and issubclass(o, Part)), None)
