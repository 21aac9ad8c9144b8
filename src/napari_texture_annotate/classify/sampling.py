"""Bounded samples of tiles and of their cells, chosen by content and not by order."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..features.grid import TILE, Plane, Tile
from ..features.hashing import scramble, shuffled
from ..features.store import FeatureStore, Recipe
from ..parallel import Progress, parallel_map, silent, together
from .sample import Sample

MAX_PLANES = 128
MAX_PIXELS = 16 * TILE**2
MAX_PIXELS_OF_PLANE = 4 * TILE**2
CELLS = 2048
SLAB, PLANES_OF_SLAB, PIXELS_OF_SLAB = 32, 4, TILE**2 // 8
"""How thick a slab of a volume is, in working pixels, and how much of it is sampled."""
BESIDE = 32
"""How far away a neighbour lies that is most often in the same texture."""


def share_of(total: int, parts: int) -> int:
    """Split a budget, rounding up to a power of two so that one more part seldom changes it."""
    return 1 << max(math.ceil(math.log2(total / parts)), 0)


def in_content_order(store: FeatureStore, tiles: Iterable[Tile]) -> list[Tile]:
    """Sort tiles by their planes' pixels, so that neither names nor the order of adding count."""
    tiles = list(tiles)
    planes = list(dict.fromkeys(tile.plane for tile in tiles))
    unread = list({first: 0 for plane in planes if (first := plane.at(0)) not in store.derived})
    parallel_map(store.pixel_sample, unread)
    keys = {plane: (store.pixel_sample(plane).digest, plane.size, plane.z) for plane in planes}
    return sorted(tiles, key=lambda tile: (keys[tile.plane], tile.position))


def standing_for(tiles: Iterable[Tile]) -> set[Tile]:
    """Return the tiles to sample for some marked ones: themselves, or a few of their slab.

    So in a volume, a stroke on another plane seldom changes the sample.
    """
    chosen = set()
    for first in {
        tile.at(tile.plane.z - tile.plane.z % tile.plane.planes_in(SLAB)) for tile in tiles
    }:
        plane, count = first.plane, np.clip(PIXELS_OF_SLAB // first.area, 1, PLANES_OF_SLAB)
        depth = min(plane.planes_in(SLAB), len(plane.volume) - plane.z)
        middles = (np.arange(count) + 0.5) * depth / count
        chosen |= {first.at(plane.z + int(middle)).with_cells for middle in middles}
    return chosen


def survey_tiles(store: FeatureStore, firsts: Iterable[Plane]) -> list[Tile]:
    """Choose tiles from all over a collection, given the first plane of each image."""
    distinct = sorted(dict.fromkeys(firsts), key=lambda p: (p.image.fingerprint, p.size))
    distinct = distinct[:MAX_PLANES]
    corners = [
        replace(plane, index=int(index)).tile_at(0, 0)
        for plane in distinct
        for index in np.unique(
            np.linspace(0, plane.image.planes - 1, MAX_PLANES // len(distinct)).round()
        )
    ]
    queues = deque(_scattered(tile.plane) for tile in in_content_order(store, corners))
    chosen, spent = [], 0
    while queues and spent < MAX_PIXELS:
        queue = queues.popleft()
        chosen.append(queue.pop(0))
        spent += chosen[-1].area
        if queue:
            queues.append(queue)
    return chosen


def _scattered(plane: Plane) -> list[Tile]:
    tiles = plane.tiles()
    tiles = [tiles[at] for at in shuffled(len(tiles))]
    before = np.cumsum([0, *(tile.area for tile in tiles)])
    return tiles[: before.searchsorted(MAX_PIXELS_OF_PLANE)]


def valid_places(
    store: FeatureStore, recipe: Recipe, tile: Tile, step: int | tuple[int, ...], most: int
) -> NDArray[np.intp]:
    """Return the centres, as (places, axes), of at `most` scattered elements with valid pixels."""
    places, valid = tile.places(step), store.cell_features(tile, recipe).valid
    inside = valid.ravel()[tile.elements(tile.cell, *places.T)]
    if inside.any() or not valid.any():  # otherwise what is valid is too small to hold a centre
        places = places[inside]
    return places[np.sort(shuffled(len(places))[:most])]


def draw(
    store: FeatureStore,
    recipe: Recipe,
    tiles: Sequence[Tile],
    cells: int = CELLS,
    progress: Progress = silent,
) -> list[tuple[Sample, NDArray[np.intp]]]:
    """Sample about so many `cells` in all. Returns for each tile its sample and their places."""
    most = share_of(cells, max(len(tiles), 1))

    def sample(tile: Tile) -> tuple[Sample, NDArray[np.intp]]:
        places = valid_places(store, recipe, tile, tile.cell, most)
        angles = np.radians(scramble((places[:, -2] << 32) + places[:, -1]) % np.uint64(360))
        near = places.copy()
        near[:, -2:] += (BESIDE * np.stack([np.sin(angles), np.cos(angles)], axis=1)).astype(int)
        near = near.clip(tile.corner, [axis.stop - 1 for axis in tile.core])
        pixels, (own, beside) = together(
            lambda: store.pixel_features_at(tile, recipe, places),
            lambda: [store.vectors_at(tile, recipe, each) for each in (places, near)],
        )
        return Sample(own, beside, pixels), places

    def cached(tile: Tile) -> tuple[Sample, NDArray[np.intp]]:
        return store.derived.get((tile, recipe, most), lambda: sample(tile))

    return parallel_map(cached, tiles, progress, "Describing images")
