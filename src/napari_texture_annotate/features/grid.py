"""The arithmetic between image pixels, working pixels, cells, patches and tiles.

A plane is resampled to its working size and cut into fixed tiles. Every grid starts at the
first corner, and its last element along each axis may be ragged.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..images import Image, Pixels
from .depth import volume_of, z_step

CELL = 8
"""The side of the squares on which the society votes."""
CELL_DEPTH = 2
"""How thick they are in a volume. Thicker ones would carry a correction through thin structures."""
TILE = 1024
MARGIN = 128
"""How far around a tile its features can see."""

Box = tuple[slice, ...]
"""A slice for each axis, with explicit starts and stops."""
Step = int | tuple[int, ...]
"""The sides of a grid's elements in working pixels: one for all axes, or one for each."""


def overlapping(axis: slice, step: int) -> slice:
    """Return the elements of a grid with this `step` that overlap a run of pixels."""
    return slice(axis.start // step, -(-axis.stop // step))


def length(axis: slice) -> int:
    return int(axis.stop - axis.start)


def relative(box: Box, frame: Box) -> Any:
    """Return `box` as counted from the corner of `frame`."""
    return tuple(
        slice(axis.start - outer.start, axis.stop - outer.start)
        for axis, outer in zip(box, frame, strict=True)
    )


def grown(box: Box, margin: int, shape: tuple[int, ...]) -> Any:
    """Widen a box on all sides, as far as an array of this `shape` allows."""
    return tuple(
        slice(max(axis.start - margin, 0), min(axis.stop + margin, size))
        for axis, size in zip(box, shape, strict=True)
    )


def rescale(coordinates: NDArray | int, source: int, target: int) -> NDArray[np.intp]:
    """Find the pixels on an axis of length `target` under the centres of those on `source`."""
    return (2 * np.asarray(coordinates, np.intp) + 1) * target // (2 * source)


@dataclass(frozen=True)
class Grid:
    """Working pixels in two dimensions or three, and how they are grouped.

    Each field has one entry for each axis. `spacing` is a working pixel's side in image pixels.
    `cell` and `tile` are in working pixels, and a tile is a whole number of cells.
    """

    shape: tuple[int, ...]
    spacing: tuple[float, ...]
    cell: tuple[int, ...]
    tile: tuple[int, ...]

    @property
    def whole(self) -> Box:
        return tuple(slice(0, size) for size in self.shape)

    def sides(self, step: Step) -> tuple[int, ...]:
        return step if isinstance(step, tuple) else (step,) * len(self.shape)

    def covering(self, box: Box, step: Step) -> Box:
        """Return the elements of this `step` that overlap a box of pixels."""
        return tuple(map(overlapping, box, self.sides(step)))

    def count(self, step: Step) -> tuple[int, ...]:
        """Return how many elements of this `step` lie along each axis."""
        return tuple(map(length, self.covering(self.whole, step)))

    def tile_positions(self, box: Box) -> Iterator[tuple[int, ...]]:
        """Yield the position of each tile that overlaps a box of pixels."""
        return product(*(range(run.start, run.stop) for run in self.covering(box, self.tile)))

    def core(self, position: tuple[int, ...]) -> Box:
        """Return the pixels of the tile at a position."""
        return tuple(
            slice(at * side, min((at + 1) * side, size))
            for at, side, size in zip(position, self.tile, self.shape, strict=True)
        )

    def centres(self, box: Box, step: Step) -> tuple[NDArray, ...]:
        """Return the middle of the box's part of each element, as an open mesh."""
        middles = []
        for axis, run, side in zip(box, self.covering(box, step), self.sides(step), strict=True):
            edges = np.clip(np.arange(run.start, run.stop + 1) * side, axis.start, axis.stop)
            middles.append((edges[:-1] + edges[1:]) // 2)
        return np.ix_(*middles)

    def elements(self, box: Box, step: Step, pixels: tuple[NDArray, ...]) -> NDArray[np.intp]:
        """Return the flat index, among the elements that cover a box, of that under each pixel."""
        flat = np.zeros((), np.intp)
        for at, run, side in zip(pixels, self.covering(box, step), self.sides(step), strict=True):
            flat = flat * length(run) + at // side - run.start
        return flat.ravel()


@dataclass(frozen=True)
class Plane:
    """One plane of an image at its working `size`. Planes with the same pixels are equal.

    If it is `volumetric`, its features are those of a volume, and see the planes around it.
    """

    image: Image = field(compare=False)
    index: int
    size: tuple[int, int]
    volumetric: bool = False
    content: Hashable = field(init=False)

    def __post_init__(self) -> None:
        image = self.image
        content: Hashable = image.version or image
        if self.volumetric:
            content = content, image.z_spacing, image.z_aspect, image.pixel_size
        object.__setattr__(self, "content", content)

    @cached_property
    def grid(self) -> Grid:
        spacing = (self.image.height / self.size[0], self.image.width / self.size[1])
        return Grid(self.size, spacing, (CELL, CELL), (TILE, TILE))

    @cached_property
    def z_spacing(self) -> float:
        """To the next plane that features see, in working pixels. Without one it is infinite."""
        step = z_step(self.image) if self.volumetric else None
        return step / math.sqrt(math.prod(self.grid.spacing)) if step else math.inf

    @cached_property
    def volume(self) -> range:
        """The planes that this one's features may draw on, itself included."""
        if self.z_spacing == math.inf:
            return range(self.index, self.index + 1)
        return volume_of(self.image, self.index)

    @property
    def z(self) -> int:
        return self.volume.index(self.index)

    def at(self, z: int) -> Plane:
        """Return a plane of the `volume`, or the last if there are not so many."""
        index = self.volume[min(z, len(self.volume) - 1)]
        return self if index == self.index else replace(self, index=index)

    def planes_in(self, depth: float) -> int:
        """Count the planes that make up a `depth` in working pixels: one at least."""
        return max(round(depth / self.z_spacing), 1)

    def cell_planes(self) -> list[tuple[Plane, float]]:
        """Return the planes between whose cells this one lies, with shares, the nearest first.

        Each layer of cells is described on one plane.
        """
        stride = self.planes_in(CELL_DEPTH)
        layer, beyond = divmod(self.z, stride)
        shares = [(self.at(layer * stride), 1 - beyond / stride)]
        if beyond:
            shares.append((self.at((layer + 1) * stride), beyond / stride))
        return sorted(shares, key=lambda each: -each[1])

    @property
    def whole(self) -> Any:
        return self.grid.whole

    def read(self, box: Box) -> Pixels:
        resampled = self.size != (self.image.height, self.image.width)
        return self.image.read(self.index, box[0], box[1], size=self.size if resampled else None)

    def to_working(self, ys: NDArray | int, xs: NDArray | int) -> tuple[NDArray, NDArray]:
        image = self.image
        return rescale(ys, image.height, self.size[0]), rescale(xs, image.width, self.size[1])

    def to_image(self, ys: NDArray | int, xs: NDArray | int) -> tuple[NDArray, NDArray]:
        image = self.image
        return rescale(ys, self.size[0], image.height), rescale(xs, self.size[1], image.width)

    def working_window(self, box: Box) -> Any:
        """Return the working pixels that a box of image pixels touches."""
        ends = self.to_working(*(np.array([axis.start, axis.stop - 1]) for axis in box))
        return grown(tuple(slice(int(first), int(last) + 1) for first, last in ends), 0, self.size)

    def tile_at(self, *pixel: int | NDArray) -> Tile:
        return Tile(self, tuple(int(at) // n for at, n in zip(pixel, self.grid.tile, strict=True)))

    def tiles(self, box: Box | None = None) -> list[Tile]:
        """Return the tiles that overlap a box of working pixels, by default all."""
        return [Tile(self, position) for position in self.grid.tile_positions(box or self.whole)]


@dataclass(frozen=True)
class Tile:
    """The unit in which planes are described and cached."""

    plane: Plane
    position: tuple[int, ...]

    @cached_property
    def core(self) -> Box:
        return self.plane.grid.core(self.position)

    def at(self, z: int) -> Tile:
        """Return the same tile of another plane of its volume."""
        return Tile(self.plane.at(z), self.position)

    @cached_property
    def with_cells(self) -> Tile:
        """The tile on which this one's cells are described. In a volume it may be a neighbour."""
        return Tile(self.plane.cell_planes()[0][0], self.position)

    @property
    def corner(self) -> tuple[int, ...]:
        return tuple(axis.start for axis in self.core)

    @property
    def area(self) -> int:
        return math.prod(map(length, self.core))

    @property
    def cell(self) -> tuple[int, ...]:
        return self.plane.grid.cell

    def covering(self, step: Step) -> Box:
        """Return the plane's elements of this `step` that overlap the tile."""
        return self.plane.grid.covering(self.core, step)

    def shape(self, step: Step) -> tuple[int, ...]:
        return tuple(map(length, self.covering(step)))

    def centres(self, step: Step) -> tuple[NDArray, ...]:
        """Return the middle of the tile's part of each element, as an open mesh."""
        return self.plane.grid.centres(self.core, step)

    def places(self, step: Step) -> NDArray[np.intp]:
        """Return the same as (elements, axes)."""
        return np.stack([at.ravel() for at in np.broadcast_arrays(*self.centres(step))], axis=1)

    def elements(self, step: Step, *pixels: NDArray) -> NDArray[np.intp]:
        """Return the flat index, among the tile's elements, of that under each pixel."""
        return self.plane.grid.elements(self.core, step, pixels)
