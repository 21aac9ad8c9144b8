"""Describing tiles with the texture models, once."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..images import Pixels
from ..images.pixel_set import Window
from ..parallel import parallel_map, stream
from . import colour_codes
from .cache import DiskCache, Memo
from .colour_codes import ColourCodes, Guide
from .compiled import Floats
from .grid import CELL, MARGIN, Plane, Tile, grown, overlapping, relative
from .models import model_named
from .models.base import PIXEL, Piece, TextureModel
from .normalisation import Glance, Normalisation
from .smoothing import block_means

FEATURE_BYTES = 256 << 20
DERIVED_BYTES = 512 << 20
BAND = 256
GLASS_BRIGHTNESS, GLASS_RANGE, GLASS_SAMPLE = 0.8, 0.04, 128


@dataclass(frozen=True)
class Recipe:
    """All that decides a tile's features, besides its pixels."""

    revisions: tuple[tuple[str, int], ...]
    """The name and revision of each model."""
    patch_size: int
    scaling: Normalisation
    weights: str | None = field(default=None, compare=False, repr=False)

    @cached_property
    def models(self) -> tuple[TextureModel, ...]:
        """Those that describe cells or patches."""
        for name, revision in self.revisions:
            if model_named(name).revision != revision:
                raise InputError(f"This was learned with another revision of the model {name!r}.")
        return tuple(model_named(name) for name, _ in self.revisions if name != PIXEL.name)

    @cached_property
    def with_trees(self) -> list[str]:
        """The models of patches, or all models if there is none of those."""
        return [m.name for m in self.models if m.step is None] or [m.name for m in self.models]

    def step(self, model: TextureModel) -> int:
        return model.step or self.patch_size


@dataclass(frozen=True, eq=False)
class Features:
    vectors: dict[str, Floats]
    """By model: (features, elements of its grid in the tile)."""
    valid: NDArray[np.bool_]
    """(rows, columns) of cells: whether each has a valid pixel."""
    glass: bool
    """Whether the tile is an empty part of a slide, for all of which one small sample stands."""


class FeatureStore:
    """Features in memory and, given a `shelf`, on disk; and a place for what derives from them."""

    def __init__(self, shelf: DiskCache | None = None) -> None:
        self.shelf = shelf
        self.derived = Memo(DERIVED_BYTES)
        self._features = Memo(FEATURE_BYTES)

    def glance(self, plane: Plane) -> Glance:
        return self._features.get(plane, lambda: Glance.take(plane))

    def features(self, tile: Tile, recipe: Recipe) -> Features:
        return self._features.get((tile, recipe), lambda: self._load_or_describe(tile, recipe))

    def detail(self, tile: Tile, scaling: Normalisation, guide: Guide) -> ColourCodes:
        def take() -> ColourCodes:
            pixels, core = self._read(tile, colour_codes.REACH)
            rows, columns = core

            # In bands, which stay in the processor's cache and share out the work.
            def encode(top: int) -> ColourCodes:
                band = (slice(top, min(top + BAND, rows.stop)), columns)
                seen = grown(band, colour_codes.REACH, pixels.values.shape[1:])
                part = Pixels(
                    pixels.values[(..., *seen)],
                    None if pixels.valid is None else pixels.valid[seen],
                )
                return ColourCodes.take(
                    self._scaled(tile, part, scaling), relative(band, seen), guide
                )

            bands = parallel_map(encode, range(rows.start, rows.stop, BAND))
            return ColourCodes(
                np.vstack([b.codes for b in bands]), np.hstack([b.looks for b in bands])
            )

        return self.derived.get((tile, scaling, guide), take)

    def valid(self, tile: Tile, ys: NDArray, xs: NDArray) -> NDArray[np.bool_]:
        """Tell which of a grid of the tile's pixels are neither transparent, NaN nor infinite."""
        valid = self.derived.get((tile, "valid"), lambda: tile.plane.read(tile.core).valid)
        if valid is None:
            return np.ones((len(ys), len(xs)), bool)
        return valid.take(ys - tile.core[0].start, axis=0).take(xs - tile.core[1].start, axis=1)

    def _load_or_describe(self, tile: Tile, recipe: Recipe) -> Features:
        # A family is one file's models. They share work, so they run, and are stored, together.
        families: dict[str, list[TextureModel]] = {}
        for model in reversed(recipe.models):
            families.setdefault(model.describe.__module__, []).append(model)
        plane, shelf = tile.plane, self.shelf if tile.plane.image.version else None
        place = (plane.content, plane.index, plane.size, tile.row, tile.column, recipe.scaling)

        def key(family: Iterable[TextureModel]) -> object:
            return place, [(m.name, m.revision, recipe.step(m)) for m in family]

        found: dict[str, NDArray] = {}
        wanted = []
        for family in families.values():
            if shelf and (arrays := shelf.get(key(family))):
                found |= arrays
            else:
                wanted.append(family)
        if wanted or not found:
            piece, facts = self._piece(tile, recipe)

            def describe(family: list[TextureModel]) -> dict[str, NDArray]:
                arrays = {
                    m.name: _describe(m, piece, bool(facts[".glass"])) for m in family
                } | facts
                if shelf:
                    shelf.put(key(family), arrays)
                return arrays

            found |= facts
            for arrays in stream(describe, wanted):
                found |= arrays
        vectors = {
            m.name: _spanning(found[m.name], tile.shape(recipe.step(m))) for m in recipe.models
        }
        return Features(vectors, found[".valid"], bool(found[".glass"]))

    def _piece(self, tile: Tile, recipe: Recipe) -> tuple[Piece, dict[str, NDArray]]:
        size = recipe.patch_size
        margin = -(-size // MARGIN) * MARGIN
        read, core = self._read(tile, margin)
        pixels = self._scaled(tile, read, recipe.scaling, size)
        cells = np.ones(tile.shape(CELL), bool)
        if read.valid is not None:
            cells = read.valid[core]
            for axis in range(2):
                cells = np.logical_or.reduceat(cells, range(0, cells.shape[axis], CELL), axis)
        # A ragged patch at the image's edge is moved inward, so that it sees real pixels only.
        tops, lefts = (
            np.minimum(np.arange(run.start, run.stop) * size, max(side - size, 0))
            - (outer.start - inner.start)
            for run, side, outer, inner in zip(
                tile.grid(size), tile.plane.size, tile.core, core, strict=True
            )
        )
        glass = tile.area < np.prod(tile.plane.size) and _is_glass(pixels)
        if glass:
            side = max(GLASS_SAMPLE, margin)
            pixels = np.ascontiguousarray(pixels[:, :side, :side])
            core = (slice(0, pixels.shape[1]), slice(0, pixels.shape[2]))
            tops, lefts = (np.arange(0, side - size + 1, size) for side in pixels.shape[1:])
        mean, covariance = recipe.scaling.statistics(self.glance(tile.plane))
        piece = Piece(pixels, core, size, (tops, lefts), mean, covariance, recipe.weights)
        return piece, {".valid": cells, ".glass": np.array(glass)}

    def _read(self, tile: Tile, margin: int) -> tuple[Pixels, Window]:
        """Return a tile's pixels with a margin, and its place in them."""
        window = grown(tile.core, margin, tile.plane.size)
        pixels, core = tile.plane.read(window), relative(tile.core, window)
        self.derived.get(
            (tile, "valid"), lambda: None if pixels.valid is None else pixels.valid[core]
        )
        return pixels, core

    def _scaled(self, tile: Tile, pixels: Pixels, scaling: Normalisation, least: int = 0) -> Floats:
        """Scale pixels, fill invalid ones with the plane's mean, and mirror to multiples of 32."""
        scaled = scaling.apply(pixels.values)
        if pixels.valid is not None:
            scaled[:, ~pixels.valid] = scaling.statistics(self.glance(tile.plane))[0][:, None]
        extra = [(0, -(-max(side, least) // 32) * 32 - side) for side in scaled.shape[1:]]
        return np.pad(scaled, [(0, 0), *extra], "symmetric") if np.any(extra) else scaled


def _is_glass(pixels: Floats) -> bool:
    """Tell whether pixels are all one value, or are bright colour with nothing in it but noise."""
    sparse = pixels[:, ::16, ::16]
    if np.ptp(sparse, axis=(1, 2)).max() == 0:
        return bool(np.ptp(pixels, axis=(1, 2)).max() == 0)
    if (
        len(pixels) != 3
        or sparse.mean() < GLASS_BRIGHTNESS
        or sparse.std(axis=(1, 2)).max() > GLASS_RANGE / 2
    ):
        return False
    return bool(np.ptp(block_means(pixels, CELL), axis=(1, 2)).max() < GLASS_RANGE)


def _describe(model: TextureModel, piece: Piece, glass: bool) -> Floats:
    """Return the model's (features, rows, columns) for the core, or for glass its one mean."""
    vectors = np.asarray(model.describe(piece), np.float32)
    if model.step:
        expected = tuple(side // model.step for side in piece.pixels.shape[1:])
        core = (overlapping(piece.core[0], model.step), overlapping(piece.core[1], model.step))
    else:
        expected, core = tuple(map(len, piece.patch_corners)), (slice(None), slice(None))
    if vectors.shape[1:] != expected or not np.isfinite(vectors).all():
        raise InputError(
            f"The model {model.name!r} must give finite values of shape (features, {expected[0]}, "
            f"{expected[1]}), but gave {vectors.shape}."
        )
    kept = vectors[(..., *core)]
    return kept.mean(axis=(1, 2), keepdims=True) if glass else np.ascontiguousarray(kept)


def _spanning(vectors: Floats, shape: tuple[int, int]) -> Floats:
    return np.broadcast_to(vectors, (len(vectors), *shape)).reshape(len(vectors), -1)
