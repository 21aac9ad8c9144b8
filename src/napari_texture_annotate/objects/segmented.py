"""The pixels of a tile, scaled and cut into regions."""

from __future__ import annotations

import copy
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..features.cache import Memo
from ..features.grid import Plane
from ..features.models.base import colour_axes
from ..images import Image
from ..images.pixel_set import Window
from ..parallel import Progress, parallel_map
from .apprentice import RegionSettings
from .features import appearance, paper_maps
from .hierarchy import Segmentation
from .regions import Regions, blur, edge_strength, segment
from .tiles import REGION_SIDE, SearchTile, tiles_of

MAX_SHOWN_TILES = 16
_segmented = Memo(400 << 20)


class ScaledWindow:
    """The pixels of a window, centred on their median and in units of their range."""

    def __init__(self, settings: RegionSettings, plane: Plane, window: Window) -> None:
        values, valid = plane.read(window)
        self.rgb = plane.image.rgb
        self.valid = np.ones(values.shape[1:], bool) if valid is None else valid
        values = settings.depth.scale(values, plane)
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
        self._gains = np.float32(gains).reshape(-1, 1, 1)

    def cut(self, settings: Segmentation) -> NDArray[np.int32]:
        """Return each pixel's region."""
        return segment(self.colours * self._gains, min(settings.size, REGION_SIDE), settings)


class SegmentedTile(ScaledWindow):
    """The pixels and regions of a tile."""

    def __init__(self, tile: SearchTile) -> None:
        super().__init__(tile.region_settings, tile.plane, tile.window)
        self.edges = edge_strength(blur(self.colours * self._gains, 0.8))
        self.regions = Regions(self.cut(tile.region_settings.segmentation))
        self._tile_place = [axis.start for axis in tile.window], tile.plane.size
        self.appearance = appearance(self)

    def restained(self, strength: float) -> SegmentedTile:
        """Return the same tile with all its differences from the median multiplied."""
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


def segmented_tile(tile: SearchTile) -> SegmentedTile:
    return _segmented.get(tile, lambda: SegmentedTile(tile))


def region_map(
    settings: RegionSettings,
    image: Image,
    plane: int,
    ys: NDArray,
    xs: NDArray,
    progress: Progress,
) -> NDArray[np.int32]:
    """Return a number for the region at each pixel of a grid of ascending `ys` by `xs`."""
    tiles = tiles_of(settings, image, plane, np.s_[ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1])
    if len(tiles) > MAX_SHOWN_TILES:
        raise InputError("There are too many regions to show: zoom in, or choose larger ones.")
    numbers, first = np.zeros((len(ys), len(xs)), np.int32), 0
    ys, xs = np.minimum(ys, image.height - 1), np.minimum(xs, image.width - 1)
    places = tiles[0].plane.to_working(ys, xs)
    for tile, segmented in zip(tiles, parallel_map(segmented_tile, tiles, progress), strict=True):
        rows, columns = (
            slice(*at.searchsorted((axis.start, axis.stop)))
            for at, axis in zip(places, tile.core, strict=True)
        )
        inside = places[0][rows] - tile.window[0].start, places[1][columns] - tile.window[1].start
        numbers[rows, columns] = segmented.regions.labels[np.ix_(*inside)] + first
        first += segmented.regions.count
    return numbers
