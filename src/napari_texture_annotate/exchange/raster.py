"""What the writers take: values on the pixels of an image, read a tile at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..images import Image, PlaneArray
from ..images.pixel_set import Window
from ..parallel import Progress, silent, stream
from ..project.state import Label

TILE = 1024
LARGEST_FLAT_PLANE = 4096 * 4096
"""A plane with more pixels is written as a pyramid."""


class RasterTile(NamedTuple):
    plane: int
    window: Window
    values: NDArray


class PlaneTile(NamedTuple):
    """Which tile of which plane."""

    plane: int
    row: int
    column: int

    def window(self, image: Image) -> Window:
        return (
            slice(self.row * TILE, min((self.row + 1) * TILE, image.height)),
            slice(self.column * TILE, min((self.column + 1) * TILE, image.width)),
        )


def plane_tiles(image: Image) -> list[PlaneTile]:
    """List an image's tiles plane by plane, row by row."""
    counts = image.planes, -(-image.height // TILE), -(-image.width // TILE)
    return list(map(PlaneTile._make, product(*map(range, counts))))


def tile_windows(height: int, width: int) -> list[Window]:
    """Cut a plane into tiles, row by row."""
    rows, columns = (
        [slice(start, min(start + TILE, length)) for start in range(0, length, TILE)]
        for length in (height, width)
    )
    return list(product(rows, columns))


def plane_position(image: Image, plane: int) -> dict[str, int]:
    """Return where a plane lies on each of the image's T and Z axes, such as {"Z": 3}."""
    indices = np.unravel_index(plane, image.plane_shape) if image.plane_shape else ()
    return dict(zip(image.plane_axes, map(int, indices), strict=True))


def plane_in_frame(image: Image, frame: int) -> int:
    """Return the middle plane of one frame of a time-lapse."""
    place = [frame if axis == "T" else image.header.length(axis) // 2 for axis in image.plane_axes]
    return int(np.ravel_multi_index(place, image.plane_shape))


@dataclass(frozen=True)
class Raster:
    """`values` for the pixels of `image`, which gives the axes and the pixel size.

    With a `legend` they are labels; without, they are measurements such as confidence.
    """

    values: PlaneArray
    image: Image
    legend: tuple[Label, ...] = ()

    @property
    def largest_value(self) -> int:
        return max((label.value for label in self.legend), default=0)

    @property
    def dtype(self) -> np.dtype:
        return np.min_scalar_type(self.largest_value) if self.legend else self.values.dtype

    @property
    def level_sizes(self) -> list[tuple[int, int]]:
        """The height and width of each level. Each has every second pixel of the one before."""
        sizes = [(self.image.height, self.image.width)]
        if self.image.height * self.image.width > LARGEST_FLAT_PLANE:
            while max(sizes[-1]) > TILE:
                sizes.append((-(-sizes[-1][0] // 2), -(-sizes[-1][1] // 2)))
        return sizes

    def tiles(self, progress: Progress = silent) -> Iterator[RasterTile]:
        """Compute the tiles on all cores, and give them plane by plane, row by row."""
        image, dtype = self.image, self.dtype
        windows = tile_windows(image.height, image.width)

        def compute(place: tuple[int, Window]) -> RasterTile:
            return RasterTile(*place, self.values.plane(*place).astype(dtype, copy=False))

        for done, tile in enumerate(stream(compute, product(range(image.planes), windows)), 1):
            progress(f"Writing {image.name}", done, image.planes * len(windows))
            yield tile

    def planes(self, progress: Progress = silent) -> Iterator[NDArray]:
        for _, tiles in groupby(self.tiles(progress), lambda tile: tile.plane):
            plane = np.empty((self.image.height, self.image.width), self.dtype)
            for tile in tiles:
                plane[tile.window] = tile.values
            yield plane
