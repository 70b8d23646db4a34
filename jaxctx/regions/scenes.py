"""What a labeller is given: images, and perhaps segments with scores or features of their own."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float, Int, UInt8

from jaxctx.errors import InputError, some_of
from jaxctx.regions.segments import Segments
from jaxctx.regions.sources import blaming, place_of, select, size_of
from jaxctx.regions.turns import Turn

MAX_FEATURES = 8192


@dataclasses.dataclass(frozen=True, eq=False)
class SegmentTable:
    """For each image, a row of numbers for each segment.

    Rows go in the order of the segments' numbers, unless `numbers` says which is whose. Columns
    of scores go in the order of the classes, unless `columns` names them. `spare_rows` allows
    rows for segments that others hide.
    """

    rows: Mapping[str, Float[np.ndarray, "segment column"]]
    columns: Sequence[str] | None = None
    numbers: Mapping[str, Int[np.ndarray, "segment"]] | None = None
    source: str = "The table"
    spare_rows: bool = False

    def for_columns(self, wanted: Sequence[str], what: str) -> list[int]:
        """Where each of the wanted columns stands."""
        if self.columns is None:
            return list(range(len(wanted)))
        key = str.casefold if len(set(map(str.casefold, wanted))) == len(wanted) else str
        places, keys = {key(name): i for i, name in enumerate(self.columns)}, set(map(key, wanted))
        missing = [name for name in wanted if key(name) not in places]
        extra = [n for i, n in enumerate(self.columns) if key(n) not in keys or places[key(n)] != i]
        if missing or extra:
            raise InputError(
                f"{self.source}: its columns must be {what}. {_faults(missing, extra)}"
            )
        return [places[key(name)] for name in wanted]

    def for_segments(
        self, name: str, segments: Segments, columns: Sequence[int]
    ) -> Float[np.ndarray, "segment column"]:
        place = f"{self.source}, image {name!r}"
        rows = np.asarray(self.rows.get(name, np.zeros((0, len(columns)))), np.float32)
        if self.numbers is not None:
            numbers = np.asarray(self.numbers.get(name, ()), int)
            missing = np.setdiff1d(segments.numbers, numbers)
            extra = np.setdiff1d(numbers, numbers if self.spare_rows else segments.numbers)
            if len(missing) or len(extra):
                raise InputError(
                    f"{place}: there must be one row for each segment. {_faults(missing, extra)}"
                    + " Number the segments from 1, since 0 stands for none." * (0 in extra)
                )
            order = np.argsort(numbers)
            rows = rows[order[np.searchsorted(numbers, segments.numbers, sorter=order)]]
        if rows.shape != (len(segments), len(columns)):
            raise InputError(
                f"{place}: its shape is {rows.shape}, and must be {len(segments), len(columns)}: "
                "a row for each segment, and a column for each class or feature."
            )
        if not np.isfinite(rows).all():
            number = segments.numbers[np.isfinite(rows).all(1).argmin()]
            raise InputError(f"{place}: segment {number} has a value that is NaN or infinite.")
        return rows[:, columns]

    def names(self) -> tuple[str, ...]:
        """The columns' names, or their numbers where they have none."""
        width = max((np.shape(rows)[-1] for rows in self.rows.values()), default=0)
        if not 0 < width <= MAX_FEATURES:
            raise InputError(
                f"{self.source} has {width:,} features. The limits are 1 and {MAX_FEATURES:,}."
            )
        return tuple(self.columns or map(str, range(width)))


Rows = SegmentTable | Mapping[str, Float[np.ndarray, "segment column"]]


@dataclasses.dataclass(frozen=True, eq=False)
class Scenes:
    """Everything is keyed by image id. A map of segments holds a number a segment, and 0 for none.

    With `scores` (a classifier's own, for each class) or `features`, no images are needed.
    `turns` are the images' EXIF rotations, for maps that were drawn before them.
    """

    images: Mapping[str, UInt8[np.ndarray, "height width 3"]] | None = None
    segments: Mapping[str, Int[np.ndarray, "height width"]] | None = None
    scores: Rows | None = None
    features: Rows | None = None
    turns: Mapping[str, Turn] | None = None

    def __post_init__(self) -> None:
        if not self.ids:
            raise InputError("There are no images and no segments. Pass --images.")
        if not all(isinstance(name, str) for name in self.ids):
            raise InputError("Image ids must be strings.")
        if self.scores is not None and self.features is not None:
            raise InputError("Pass --region-scores or --region-features, not both.")
        if self.table is not None and self.segments is None:
            raise InputError("Scores and features belong to segments of your own. Pass --segments.")
        if self.segments is not None:
            object.__setattr__(self, "segments", select(self.segments, self.ids, "map of segments"))

    @property
    def ids(self) -> list[str]:
        return list((self.segments if self.images is None else self.images) or ())

    @property
    def table(self) -> SegmentTable | None:
        rows = self.features if self.scores is None else self.scores
        return rows if rows is None or isinstance(rows, SegmentTable) else SegmentTable(rows)

    def image(self, name: str) -> UInt8[np.ndarray, "height width 3"] | None:
        if self.images is None:
            return None
        with blaming(self.images, name):
            image = np.asarray(self.images[name])
            layered = image.ndim == 2 or image.shape[2:] in [(3,), (4,)]
            if image.dtype != np.uint8 or not layered or not image.size:
                raise InputError(
                    f"it must be uint8 (height, width, 3), not {image.dtype} {image.shape}."
                )
        return np.dstack([image] * 3) if image.ndim == 2 else image[..., :3]

    def own_segments(self, name: str) -> Segments | None:
        if self.segments is None:
            return None
        with blaming(self.segments, name):
            return Segments.from_map(self.segments[name])

    def turn_to_fit(self, name: str, drawn: tuple[int, ...], shape: tuple[int, ...]) -> Turn:
        """How to lay a map of shape `drawn` on the upright image, which has `shape`."""
        if drawn == shape:
            return Turn()
        if self.turns is not None and drawn == shape[::-1] and self.turns[name].transpose:
            return self.turns[name]
        other = place_of(self.segments if self.images is None else self.images, name)
        raise InputError(
            f"it is {size_of(drawn)}, but {other} is {size_of(shape)}. Give them one size."
        )


def _faults(missing: Sequence | np.ndarray, extra: Sequence | np.ndarray) -> str:
    kinds = [("Missing", missing), ("Extra", extra)]
    return " ".join(f"{kind}: {some_of(values)}." for kind, values in kinds if len(values))
