"""All arithmetic between image pixels, working pixels, cells, patches and tiles.

A plane is resampled to its working size and cut into fixed tiles. Every grid starts at the
plane's top left corner, and its last row and column may be ragged.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ..images import Image, Pixels
from ..images.pixel_set import Window

CELL = 8
"""The spacing of the grid on which the society votes."""
TILE = 1024
MARGIN = 128
"""How far around a tile its models can see."""


def overlapping(axis: slice, step: int) -> slice:
    """Return the elements of a grid with this `step` that overlap a run of pixels."""
    return slice(axis.start // step, -(-axis.stop // step))


def length(axis: slice) -> int:
    return int(axis.stop - axis.start)


def relative(window: Window, frame: Window) -> Window:
    """Return `window` as counted from the corner of `frame`."""
    rows, columns = (
        slice(axis.start - outer.start, axis.stop - outer.start)
        for axis, outer in zip(window, frame, strict=True)
    )
    return rows, columns


def grown(window: Window, margin: int, shape: tuple[int, ...]) -> Window:
    """Widen a window on all sides, as far as an array of this `shape` allows."""
    rows, columns = (
        slice(max(axis.start - margin, 0), min(axis.stop + margin, size))
        for axis, size in zip(window, shape, strict=True)
    )
    return rows, columns


def rescale(coordinates: NDArray | int, source: int, target: int) -> NDArray[np.intp]:
    """Find the pixels on an axis of length `target` under the centres of those on `source`."""
    return (2 * np.asarray(coordinates, np.intp) + 1) * target // (2 * source)


@dataclass(frozen=True)
class Plane:
    """One plane of an image at its working `size`. Planes with the same pixels are equal."""

    image: Image = field(compare=False)
    index: int
    size: tuple[int, int]
    content: Hashable = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "content", self.image.version or self.image)

    @property
    def whole(self) -> Window:
        return slice(0, self.size[0]), slice(0, self.size[1])

    def shape(self, step: int) -> tuple[int, int]:
        """Return the rows and columns of the grid with this `step`."""
        return -(-self.size[0] // step), -(-self.size[1] // step)

    def read(self, window: Window) -> Pixels:
        resampled = self.size != (self.image.height, self.image.width)
        return self.image.read(self.index, *window, size=self.size if resampled else None)

    def to_working(self, ys: NDArray | int, xs: NDArray | int) -> tuple[NDArray, NDArray]:
        image = self.image
        return rescale(ys, image.height, self.size[0]), rescale(xs, image.width, self.size[1])

    def to_image(self, ys: NDArray | int, xs: NDArray | int) -> tuple[NDArray, NDArray]:
        image = self.image
        return rescale(ys, self.size[0], image.height), rescale(xs, self.size[1], image.width)

    def working_window(self, window: Window) -> Window:
        """Return the working pixels that a window of image pixels touches."""
        ends = [np.array([axis.start, axis.stop - 1]) for axis in window]
        (top, bottom), (left, right) = (axis.tolist() for axis in self.to_working(*ends))
        return grown((slice(top, bottom + 1), slice(left, right + 1)), 0, self.size)

    def tile_at(self, y: int | NDArray, x: int | NDArray) -> Tile:
        return Tile(self, int(y) // TILE, int(x) // TILE)

    def tiles(self, window: Window | None = None) -> Iterator[Tile]:
        """Yield the tiles that overlap a window of working pixels, by default all."""
        rows, columns = (overlapping(axis, TILE) for axis in window or self.whole)
        for row, column in product(
            range(rows.start, rows.stop), range(columns.start, columns.stop)
        ):
            yield Tile(self, row, column)


@dataclass(frozen=True)
class Tile:
    """The unit in which planes are described and cached."""

    plane: Plane
    row: int
    column: int

    @property
    def core(self) -> Window:
        top, left, (height, width) = self.row * TILE, self.column * TILE, self.plane.size
        return slice(top, min(top + TILE, height)), slice(left, min(left + TILE, width))

    @property
    def area(self) -> int:
        return length(self.core[0]) * length(self.core[1])

    def grid(self, step: int) -> Window:
        """Return the part of the plane's grid with this `step` that overlaps the tile."""
        rows, columns = self.core
        return overlapping(rows, step), overlapping(columns, step)

    def shape(self, step: int) -> tuple[int, int]:
        rows, columns = self.grid(step)
        return length(rows), length(columns)

    def centres(self, step: int) -> tuple[NDArray, NDArray]:
        """Return the middle of the tile's part of each element: ys as a column, xs as a row."""
        middles = []
        for axis, elements in zip(self.core, self.grid(step), strict=True):
            edges = np.clip(
                np.arange(elements.start, elements.stop + 1) * step, axis.start, axis.stop
            )
            middles.append((edges[:-1] + edges[1:]) // 2)
        return middles[0][:, None], middles[1][None]

    def elements(self, step: int, ys: NDArray, xs: NDArray) -> NDArray[np.intp]:
        """Return the flat index, in the tile's part of a grid, of the element under each pixel."""
        rows, columns = self.grid(step)
        return ((ys // step - rows.start) * length(columns) + xs // step - columns.start).ravel()
