"""The overlapping windows in which regions are grouped. Saved models depend on where they lie."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..features.grid import Box, Grid, Plane, grown
from ..features.resolution import Resolution
from ..images import Image
from ..images.pixel_set import PixelSet, Window
from .apprentice import RegionSettings
from .growing import sampled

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
    # A plane that one tile's window would cover is not cut.
    sides = tuple(n if n <= CORE + 2 * settings.margin else CORE for n in working.size)
    grid = replace(working.grid, tile=sides)
    positions = grid.tile_positions(working.working_window(window) if window else working.whole)
    return [SearchTile(settings, working, grid, position) for position in positions]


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
    grid: Grid
    position: tuple[int, ...]

    @property
    def core(self) -> Box:
        """The working pixels whose objects this tile answers for."""
        return self.grid.core(self.position)

    @property
    def window(self) -> Window:
        return grown(self.core, self.region_settings.margin, self.plane.size)

    def sample(self, pixels: PixelSet) -> NDArray[np.bool_]:
        """Return a set of image pixels as a mask of the window."""
        return sampled(pixels, self.plane, self.window)
