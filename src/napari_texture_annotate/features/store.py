"""Computing each tile's features once."""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..parallel import stream
from .arrays import Floats, Vectors
from .cache import DiskCache, Memo
from .grid import MARGIN, Box, Plane, Tile, grown, overlapping, relative
from .models import PIXEL, model_named
from .models.base import Piece, TextureModel
from .models.measures import mix
from .normalisation import Normalisation, PixelSample
from .pixel_features import ALIGNMENT, PixelFeatures, components, feature_levels, statistics
from .stack import Slices, Stack
from .voxel_features import Pyramid

FEATURE_BYTES, PIXEL_BYTES, DERIVED_BYTES = 96 << 20, 304 << 20, 320 << 20
VOXEL_BYTES, PYRAMID_BYTES = 64 << 20, 8 << 20
"""A volume's pixel features would not all fit anyway, and its pyramid makes them again quickly."""
TILES_AT_ONCE = 4


@dataclass(frozen=True)
class Recipe:
    """All that decides a tile's features, besides its pixels."""

    revisions: tuple[tuple[str, int], ...]
    """The name and revision of each model."""
    patch_size: int
    normalisation: Normalisation
    weights: str | None = field(default=None, compare=False, repr=False)
    volumetric: bool = False

    @cached_property
    def models(self) -> tuple[TextureModel, ...]:
        """Those that describe cells or patches."""
        for name, revision in self.revisions:
            if model_named(name).revision != revision:
                raise InputError(f"This was learned with another revision of the model {name!r}.")
        return tuple(model_named(name) for name in self.names if name != PIXEL)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.revisions)

    @property
    def channels(self) -> int:
        return len(self.normalisation.low)

    @property
    def feature_levels(self) -> NDArray:
        """The level of each of the pixel features."""
        return feature_levels(self.channels, self.volumetric)

    def step(self, model: TextureModel) -> int:
        return model.step or self.patch_size


@dataclass(frozen=True, eq=False)
class CellFeatures:
    vectors: dict[str, Floats]
    """By model: (features, elements of its grid in the tile)."""
    valid: NDArray[np.bool_]
    """(rows, columns) of cells: whether each has a valid pixel."""


class FeatureStore:
    """Features in memory and, given a `disk`, there too; and a place for what derives from them."""

    def __init__(self, disk: DiskCache | None = None) -> None:
        self.disk = disk
        self.derived = Memo(DERIVED_BYTES)
        self._features = Memo(FEATURE_BYTES)
        self._pixels = Memo(PIXEL_BYTES)
        tiles = range(1, TILES_AT_ONCE + 1)
        self._slices = {count: Slices(count) for count in tiles}
        self._voxels = {count: Memo(VOXEL_BYTES, 2 * count) for count in tiles}
        self._pyramids = Memo(PYRAMID_BYTES)

    def pixel_sample(self, plane: Plane) -> PixelSample:
        """All planes of a volume share one, so that an empty plane is seen to be empty."""
        return self.derived.get(plane.at(0), lambda: PixelSample.take(plane))

    def cell_features(self, tile: Tile, recipe: Recipe) -> CellFeatures:
        tile = tile.with_cells
        return self._features.get((tile, recipe), lambda: self._load_or_describe(tile, recipe))

    def vectors_at(self, tile: Tile, recipe: Recipe, places: NDArray) -> Vectors:
        """Return every model's features at (places, axes) working pixels of a tile."""
        features = self.cell_features(tile, recipe).vectors
        steps = {recipe.step(model) for model in recipe.models}
        elements = {step: tile.elements(step, *places.T) for step in steps}
        return {
            model.name: features[model.name].take(elements[recipe.step(model)], axis=1).T
            for model in recipe.models
        }

    def pixel_features(self, tile: Tile, normalisation: Normalisation) -> PixelFeatures:
        """They are quicker to compute than to read, so they are not kept on disk."""

        def compute() -> PixelFeatures:
            if tile.plane.volumetric:
                core = relative(tile.core, grown(tile.core, MARGIN, tile.plane.size))
                return self._pyramid(tile, normalisation, MARGIN).features(tile.plane.z, core)
            sample = normalisation.apply(self.pixel_sample(tile.plane).values)
            return PixelFeatures.compute(*self._read(tile, normalisation, MARGIN), sample)

        memo = self._voxels[_tiles_at_once(tile.plane)] if tile.plane.volumetric else self._pixels
        return memo.get((tile, normalisation), compute)

    def pixel_features_at(self, tile: Tile, recipe: Recipe, places: NDArray) -> Floats:
        """Return (places, features), with no features if the pixel model is switched off."""
        if PIXEL not in recipe.names:
            return np.empty((len(places), 0), np.float32)
        return self.pixel_features(tile, recipe.normalisation).at(*(places - tile.corner).T)

    def valid(self, tile: Tile, *pixels: NDArray) -> NDArray[np.bool_]:
        """Tell which of a mesh of the tile's pixels are neither transparent, NaN nor infinite."""
        if (valid := self.valid_pixels(tile)) is None:
            return np.ones(tuple(map(len, pixels)), bool)
        return valid[np.ix_(*map(np.subtract, pixels, tile.corner))]

    def valid_pixels(self, tile: Tile) -> NDArray[np.bool_] | None:
        """Return the same for all of the tile's pixels, or None if all are valid."""
        if not tile.plane.image.may_have_gaps:
            return None
        return self.derived.get((tile, "valid"), lambda: tile.plane.read(tile.core).valid)

    def _load_or_describe(self, tile: Tile, recipe: Recipe) -> CellFeatures:
        # A family is one file's models. They share work, so they run, and are stored, together.
        families: dict[str, list[TextureModel]] = {}
        for model in reversed(recipe.models):
            families.setdefault(model.describe.__module__, []).append(model)
        plane, disk = tile.plane, self.disk if tile.plane.image.version else None
        place = (plane.content, plane.index, plane.size, tile.position, recipe.normalisation)

        def key(family: Iterable[TextureModel]) -> object:
            return place, [(m.name, m.revision, recipe.step(m)) for m in family]

        found: dict[str, NDArray] = {}
        wanted = []
        for family in families.values():
            if disk and (arrays := disk.get(key(family))):
                found |= arrays
            else:
                wanted.append(family)
        if wanted:
            piece = self._piece(tile, recipe)

            def describe(family: list[TextureModel]) -> dict[str, NDArray]:
                arrays = {model.name: _describe(model, piece) for model in family}
                if disk:
                    disk.put(key(family), arrays)
                return arrays

            for arrays in stream(describe, wanted):
                found |= arrays
        return CellFeatures(found, self._valid_cells(tile))

    def _valid_cells(self, tile: Tile) -> NDArray[np.bool_]:
        if (valid := self.valid_pixels(tile)) is None:
            return np.ones(tile.shape(tile.cell), bool)
        for axis, side in enumerate(tile.cell):
            valid = np.logical_or.reduceat(valid, range(0, valid.shape[axis], side), axis)
        return valid

    def _piece(self, tile: Tile, recipe: Recipe) -> Piece:
        size = recipe.patch_size
        window = recipe.normalisation, -(-size // MARGIN) * MARGIN, size * (size > ALIGNMENT)
        pixels, core = self._read(tile, *window)
        # A ragged patch at the image's edge is moved inward, so that it sees real pixels only.
        tops, lefts = (
            np.minimum(np.arange(run.start, run.stop) * size, max(side - size, 0))
            - (outer.start - inner.start)
            for run, side, outer, inner in zip(
                tile.covering(size), tile.plane.size, tile.core, core, strict=True
            )
        )
        mean, covariance = recipe.normalisation.statistics(self.pixel_sample(tile.plane))
        pixels = recipe.normalisation.banded(pixels)
        solid = None
        if tile.plane.volumetric:
            solid = self._pyramid(tile, *window).cell_energies(tile.plane.z)
        return Piece(pixels, core, size, (tops, lefts), mean, covariance, recipe.weights, solid)

    def _pyramid(
        self, tile: Tile, normalisation: Normalisation, margin: int, least: int = 0
    ) -> Pyramid:
        """Return the pyramid of the same tile on all planes of its volume, as `_read` gives it."""
        plane, key = tile.plane, (tile.at(0), normalisation, margin, least)
        store = weakref.proxy(self)  # A cycle would keep all features until the next collection.

        def set_up() -> Pyramid:
            axes = components(channels := len(normalisation.low))
            centre, spread = statistics(axes @ normalisation.apply(self.pixel_sample(plane).values))

            def read(z: int) -> Floats:
                pixels = store._read(tile.at(z), normalisation, margin, least)[0]
                values = mix(axes / spread[:, None], pixels)
                return np.subtract(values, (centre / spread)[:, None, None], out=values)

            stack = Stack(
                read, len(plane.volume), plane.z_spacing, self._slices[_tiles_at_once(plane)]
            )
            return Pyramid.of(stack, channels, centre, spread)

        return self._pyramids.get(key, set_up)

    def _read(
        self, tile: Tile, normalisation: Normalisation, margin: int, least: int = 0
    ) -> tuple[Floats, Box]:
        """Return a tile's normalised pixels with a margin, and its place in them.

        Invalid pixels get the plane's mean, and the sides are mirrored out to multiples of 32.
        """
        window = grown(tile.core, margin, tile.plane.size)
        values, valid = tile.plane.read(window)
        pixels = normalisation.apply(values)
        if valid is not None:
            sample = normalisation.apply(self.pixel_sample(tile.plane).values)
            pixels[:, ~valid] = sample.sum(axis=1, keepdims=True) / max(sample.shape[1], 1)
        extra = [(0, max(least - n, 0) + -max(n, least) % ALIGNMENT) for n in pixels.shape[1:]]
        if np.any(extra):
            pixels = np.pad(pixels, [(0, 0), *extra], "symmetric")
        return pixels, relative(tile.core, window)


def _tiles_at_once(plane: Plane) -> int:
    """A tile's labels draw on its neighbours, so their pyramids move along Z together."""
    return min(math.prod(plane.grid.count(plane.grid.tile)), TILES_AT_ONCE)


def _describe(model: TextureModel, piece: Piece) -> Floats:
    """Return the model's (features, elements) for the piece's core."""
    vectors = np.asarray(model.describe(piece), np.float32)
    if step := model.step:
        expected = tuple(side // step for side in piece.pixels.shape[1:])
        core = tuple(overlapping(axis, step) for axis in piece.core)
    else:
        expected, core = tuple(map(len, piece.patch_corners)), (slice(None), slice(None))
    if vectors.shape[1:] != expected or not np.isfinite(vectors).all():
        raise InputError(
            f"The model {model.name!r} must give finite values of shape (features, {expected[0]}, "
            f"{expected[1]}), but gave {vectors.shape}."
        )
    return np.ascontiguousarray(vectors[:, *core]).reshape(len(vectors), -1)
