"""Where segments lie and how they meet. It is kept sparse until a pair table is asked for."""

import dataclasses
import math

import numpy as np
from jaxtyping import Float, Int

from jaxctx.regions.segments import Segments

# Outlines are averaged on the finest of these grids that leaves few enough points. An odd grid
# has no pixel on the edge of a cell, so it treats a flipped image alike.
_GRIDS = (33, 17, 9, 5, 3, 1)
_MOST_POINTS = 8192


@dataclasses.dataclass(frozen=True)
class Geometry:
    """Lengths are in pixels. A perimeter counts the sides of pixels, on the image's frame too."""

    shape: tuple[int, ...]
    area: Float[np.ndarray, "segment"]
    centre: Float[np.ndarray, "segment 2"]
    perimeter: Float[np.ndarray, "segment"]
    touching: Int[np.ndarray, "2 contact"]
    contact: Int[np.ndarray, "contact"]
    outline: Float[np.ndarray, "point 2"]
    outline_owner: Int[np.ndarray, "point"]

    @classmethod
    def of(cls, segments: Segments) -> "Geometry":
        index, size = segments.index, len(segments) + 1
        pixel, across = borders(index)
        owner, other = (index.ravel()[side].astype(int) for side in (pixel, across))
        frame = np.concatenate([index[0], index[-1], index[:, 0], index[:, -1]])
        perimeter = np.bincount(np.concatenate([owner, frame]), minlength=size)[1:]
        pairs, contact = np.unique(
            (owner * size + other)[(owner > 0) & (other > 0)], return_counts=True
        )
        touching = np.stack(np.divmod(pairs, size)) - 1
        outline = _thin(pixel[owner > 0], owner[owner > 0] - 1, index.shape)
        return cls(
            index.shape, segments.area, segments.centre, perimeter, touching, contact, *outline
        )

    def __len__(self) -> int:
        return len(self.area)

    def tiles(self, most: int) -> list[Int[np.ndarray, "member"]]:
        """Sets of up to `most` neighbouring segments, by halving along the longer side."""
        tiles = [np.arange(len(self))]
        while len(tiles[0]) > most:
            members = tiles.pop(0)
            centres = self.centre[members]
            order = np.argsort(centres[:, np.ptp(centres, axis=0).argmax()], kind="stable")
            tiles = sorted([*tiles, *np.array_split(members[order], 2)], key=len, reverse=True)
        return list(map(np.sort, tiles))

    def of_only(self, members: Int[np.ndarray, "member"]) -> "Geometry":
        """As if the other segments were not there. `members` are in rising order."""
        place = np.full(len(self), -1)
        place[members] = np.arange(len(members))
        touching, owner = place[self.touching], place[self.outline_owner]
        inside = (touching >= 0).all(0)
        own = self.area[members], self.centre[members], self.perimeter[members]
        contacts = touching[:, inside], self.contact[inside]
        return Geometry(self.shape, *own, *contacts, self.outline[owner >= 0], owner[owner >= 0])

    def offsets(self) -> tuple[Float[np.ndarray, "segment segment"], ...]:
        """How far the first segment's centre lies above, and to the right of, the second's."""
        rows, columns = self.centre.T.astype(np.float32)
        return rows - rows[:, None], columns[:, None] - columns

    def shared_border(self) -> Float[np.ndarray, "segment segment"]:
        """The share of the first segment's perimeter that it has in common with the second."""
        share = np.zeros((len(self), len(self)), np.float32)
        share[*self.touching] = self.contact / self.perimeter[self.touching[0]]
        return share

    def gaps(self) -> Float[np.ndarray, "segment segment"]:
        """The least distance between two outlines, as a share of the image's diagonal."""
        squared = np.zeros((len(self), len(self)), np.float32)
        if len(self) > 1:
            rows, columns = np.ascontiguousarray(self.outline.T)
            ends = np.searchsorted(self.outline_owner, np.arange(len(self) + 1))
            for i in range(1, len(self)):
                own, earlier = np.s_[ends[i] : ends[i + 1], None], np.s_[: ends[i]]
                apart = (rows[own] - rows[earlier]) ** 2 + (columns[own] - columns[earlier]) ** 2
                squared[i, :i] = np.minimum.reduceat(apart.min(0), ends[:i])
        squared += squared.T
        squared[*self.touching] = 1
        return np.sqrt(squared) / np.float32(math.hypot(*self.shape))


def borders(index: Int[np.ndarray, "height width"]) -> tuple[Int[np.ndarray, "side"], ...]:
    """Flat positions of neighbouring pixels in different segments, each pair both ways round."""
    width = index.shape[1]
    left = np.flatnonzero(index[:, 1:] != index[:, :-1])
    left += left // max(width - 1, 1)
    upper = np.flatnonzero(index[1:] != index[:-1])
    first, second = np.concatenate([left, upper]), np.concatenate([left + 1, upper + width])
    return np.concatenate([first, second]), np.concatenate([second, first])


def _thin(
    pixel: Int[np.ndarray, "side"], owner: Int[np.ndarray, "side"], shape: tuple[int, ...]
) -> tuple[Float[np.ndarray, "point 2"], Int[np.ndarray, "point"]]:
    """One point for each segment's outline in each cell of a grid, sorted by segment."""
    places = np.divmod(pixel, shape[1])
    for grid in _GRIDS:
        row, column = (
            ((2 * np.arange(side) + 1) * grid // (2 * side))[place]
            for place, side in zip(places, shape, strict=True)
        )
        cell = (owner * grid + row) * grid + column
        counts = np.bincount(cell)
        used = np.flatnonzero(counts)
        if len(used) <= _MOST_POINTS:
            break
    points = np.stack([np.bincount(cell, place)[used] / counts[used] for place in places], 1)
    return points.astype(np.float32), used // grid**2
