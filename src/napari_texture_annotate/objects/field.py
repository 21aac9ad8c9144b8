"""Fields: tiles of a plane at a class's working scale, cut into regions."""

from __future__ import annotations

import copy
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from ..errors import InputError
from ..images import Image
from ..images.pixel_set import PixelSet, Window
from ..parallel import Progress, spread
from ..texture.grid import Plane, grown, length, overlapping
from ..texture.models.base import colour_axes
from ..texture.resolution import Resolution
from .apprentice import Optics
from .features import appearance, paper_maps
from .regions import Regions, blur, edge_strength, segment

REGION_SIDE = 6
"""Planes are reduced until a region is this wide, so the cost follows the number of regions."""
CORE = 768
MAX_TILES = 1024
MAX_SHOWN_TILES = 16
_CACHE_BYTES = 400 * 2**20


def resolution_of(optics: Optics) -> Resolution:
    return Resolution(optics.pixel_size, max(optics.segmentation.size / REGION_SIDE, 1))


def tiles_of(optics: Optics, image: Image, plane: int, window: Window | None = None) -> list[Tile]:
    """Return the tiles of a plane, or those whose cores a window of image pixels reaches into."""
    working = resolution_of(optics).plane(image, plane)
    sides = Tile(optics, working, 0, 0).sides
    window = working.working_window(window) if window else working.whole
    rows, columns = (overlapping(*each) for each in zip(window, sides, strict=True))
    places = product(range(rows.start, rows.stop), range(columns.start, columns.stop))
    return [Tile(optics, working, *place) for place in places]


def tile_at(optics: Optics, image: Image, plane: int, point: Iterable[float]) -> Tile:
    y, x = map(round, point)
    return tiles_of(optics, image, plane, np.s_[y : y + 1, x : x + 1])[0]


@dataclass(frozen=True)
class Tile:
    optics: Optics
    plane: Plane
    row: int
    column: int

    @property
    def sides(self) -> list[int]:
        return [n if n <= CORE + 2 * self.optics.margin else CORE for n in self.plane.size]

    @property
    def core(self) -> Window:
        """The working pixels whose objects this tile answers for."""
        height, width = self.sides
        top, left = self.row * height, self.column * width
        return grown(np.s_[top : top + height, left : left + width], 0, self.plane.size)

    @property
    def window(self) -> Window:
        return grown(self.core, self.optics.margin, self.plane.size)

    def sample(self, pixels: PixelSet) -> NDArray[np.bool_]:
        """Return a set of image pixels as a mask of the window."""
        rows, columns = self.window
        centres = np.arange(rows.start, rows.stop), np.arange(columns.start, columns.stop)
        return pixels.sample(*self.plane.to_image(*centres))

    def image_grid(self, box: Window) -> tuple[tuple[int, int], int, list[NDArray]]:
        """Lay image pixels over a box of the window, more coarsely where that loses nothing.

        Returns their origin and step, and by axis where their centres lie in the box.
        """
        image = self.plane.image
        scales = image.height / self.plane.size[0], image.width / self.plane.size[1]
        step, origin, places = max(int(min(scales) / 4), 1), [], []
        for axis, outer, scale in zip(box, self.window, scales, strict=True):
            start = outer.start + axis.start
            first, last = (round(edge * scale) for edge in (start, start + length(axis)))
            first -= first % step
            origin.append(first)
            places.append(
                (np.arange(first, last - step + 1, step) + step / 2) / scale - 0.5 - start
            )
        return (origin[0], origin[1]), step, places


def region_map(
    optics: Optics, image: Image, plane: int, ys: NDArray, xs: NDArray, progress: Progress
) -> NDArray[np.int32]:
    """Return a number for the region at each pixel of a grid of ascending `ys` by `xs`."""
    tiles = tiles_of(optics, image, plane, np.s_[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1])
    if len(tiles) > MAX_SHOWN_TILES:
        raise InputError("There are too many regions to show: zoom in, or choose larger ones.")
    numbers, first = np.zeros((len(ys), len(xs)), np.int32), 0
    ys, xs = np.minimum(ys, image.height - 1), np.minimum(xs, image.width - 1)
    places = tiles[0].plane.to_working(ys, xs)
    for tile, field in zip(tiles, spread(field_of, tiles, progress), strict=True):
        rows, columns = (
            slice(*at.searchsorted((axis.start, axis.stop)))
            for at, axis in zip(places, tile.core, strict=True)
        )
        inside = places[0][rows] - tile.window[0].start, places[1][columns] - tile.window[1].start
        numbers[rows, columns] = field.regions.labels[np.ix_(*inside)] + first
        first += field.regions.count
    return numbers


def check_size(tiles: list[Tile]) -> None:
    if len(tiles) > MAX_TILES:
        raise InputError(
            f"Image {tiles[0].plane.image.name!r} is too large to search for objects this small "
            f"({len(tiles):,} tiles, and the limit is {MAX_TILES:,}): set a region to search in."
        )


class Field:
    """The pixels and regions of a tile."""

    def __init__(self, tile: Tile) -> None:
        values, valid = tile.plane.read(tile.window)
        self.rgb = tile.plane.image.rgb
        self.valid = np.ones(values.shape[1:], bool) if valid is None else valid
        values = unit_values(values)
        sample = values[:, self.valid][:, ::7] if self.valid.any() else np.zeros((len(values), 1))
        low, middle, high = np.quantile(sample.astype(float), (0.001, 0.5, 0.999), axis=1)
        self.middle = middle
        """The median of each channel, with integers scaled to a range of 1."""
        self.contrast = float(np.sqrt(np.mean((high - low) ** 2))) or 1.0
        """The range of the channels, which is the unit of `channels` and `colours`."""
        with np.errstate(over="ignore"):
            centred = (values - middle[:, None, None]) / self.contrast
        self.channels = np.where(self.valid, centred.clip(-8, 8), 0).astype(np.float32)
        self._axes = colour_axes(3) if self.rgb else np.eye(len(values), dtype=np.float32)
        self.colours = np.tensordot(self._axes, self.channels, 1)
        # Channels of unrelated ranges are evened out by half: fully would raise noise to a signal.
        gains = (
            1 if self.rgb else np.sqrt(self.contrast / np.maximum(high - low, self.contrast / 99))
        )
        even = self.colours * np.float32(gains).reshape(-1, 1, 1)
        self.edges = edge_strength(blur(even, 0.8))
        settings = tile.optics.segmentation
        self.regions = Regions(segment(even, min(settings.size, REGION_SIDE), settings))
        self._tile_place = [axis.start for axis in tile.window], tile.plane.size
        self.appearance = appearance(self)

    def restained(self, strength: float) -> Field:
        """Return the same field with all its differences from the median multiplied."""
        other = copy.copy(self)
        other.contrast *= strength
        return other

    def absolute(self, colours: NDArray) -> NDArray:
        """Take (..., channels) of `colours` to the units that all images share."""
        return colours * self.contrast + self._axes @ self.middle

    def log_ratios(self, colours: NDArray, reference: NDArray) -> NDArray:
        """Return by channel how much brighter `colours` are than a reference colour.

        Stains absorb and dyes emit in proportion to the light, so these hold under another lamp.
        """
        values, base = (
            np.maximum(each @ np.linalg.inv(self._axes).T + self.middle / self.contrast, 0.02)
            for each in (colours, reference)
        )
        return np.log(values / base)

    def place(self, centres: NDArray) -> NDArray:
        """Take (..., 2) of window coordinates to shares of the plane's height and width."""
        corner, size = self._tile_place
        return (centres + corner) / size

    @cached_property
    def paper_maps(self) -> NDArray:
        return paper_maps(self)

    @property
    def nbytes(self) -> int:
        """A bound that includes all that is computed later."""
        return self.valid.size * (80 + 12 * len(self.colours))


def unit_values(values: NDArray) -> NDArray:
    if values.dtype.kind == "f":
        return values
    return values / np.result_type(values.dtype, np.float32).type(np.iinfo(values.dtype).max)


@cached(LRUCache(_CACHE_BYTES, lambda field: field.nbytes), lock=threading.Lock())
def field_of(tile: Tile) -> Field:
    return Field(tile)
