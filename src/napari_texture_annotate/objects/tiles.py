"""Tiles: overlapping windows of a plane, at the working scale of a class."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..features.grid import Plane, grown, overlapping
from ..features.resolution import Resolution
from ..images import Image
from ..images.pixel_set import PixelSet, Window
from .apprentice import RegionSettings

REGION_SIDE = 6
"""Planes are reduced until a region is this wide, so the cost follows the number of regions."""
CORE = 768
MAX_TILES = 1024


def resolution_of(settings: RegionSettings) -> Resolution:
    return Resolution(settings.pixel_size, max(settings.segmentation.size / REGION_SIDE, 1))


def tiles_of(
    settings: RegionSettings, image: Image, plane: int, window: Window | None = None
) -> list[SearchTile]:
    """Return the tiles of a plane, or those whose cores a window of image pixels reaches into."""
    working = resolution_of(settings).plane(image, plane)
    sides = SearchTile(settings, working, 0, 0).sides
    window = working.working_window(window) if window else working.whole
    rows, columns = (overlapping(*each) for each in zip(window, sides, strict=True))
    places = product(range(rows.start, rows.stop), range(columns.start, columns.stop))
    return [SearchTile(settings, working, *place) for place in places]


def tile_at(
    settings: RegionSettings, image: Image, plane: int, point: Iterable[float]
) -> SearchTile:
    y, x = map(round, point)
    return tiles_of(settings, image, plane, np.s_[y : y + 1, x : x + 1])[0]


def check_size(tiles: list[SearchTile]) -> None:
    if len(tiles) > MAX_TILES:
        raise InputError(
            f"Image {tiles[0].plane.image.name!r} is too large to search for objects this small "
            f"({len(tiles):,} tiles, and the limit is {MAX_TILES:,}): set a region to search in."
        )


@dataclass(frozen=True)
class SearchTile:
    region_settings: RegionSettings
    plane: Plane
    row: int
    column: int

    @property
    def sides(self) -> list[int]:
        return [n if n <= CORE + 2 * self.region_settings.margin else CORE for n in self.plane.size]

    @property
    def core(self) -> Window:
        """The working pixels whose objects this tile answers for."""
        height, width = self.sides
        top, left = self.row * height, self.column * width
        return grown(np.s_[top : top + height, left : left + width], 0, self.plane.size)

    @property
    def window(self) -> Window:
        return grown(self.core, self.region_settings.margin, self.plane.size)

    def sample(self, pixels: PixelSet) -> NDArray[np.bool_]:
        """Return a set of image pixels as a mask of the window."""
        rows, columns = self.window
        centres = np.arange(rows.start, rows.stop), np.arange(columns.start, columns.stop)
        return pixels.sample(*self.plane.to_image(*centres))
