"""A bounded sample of the collection, chosen by content and not by order."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..features.colour_codes import CODEBOOK, Guide
from ..features.grid import CELL, TILE, Plane, Tile
from ..features.hashing import scramble
from ..features.models.base import PIXEL
from ..features.settings import Settings
from ..features.store import FeatureStore, Recipe
from ..parallel import Progress, parallel_map
from .points import Points, joined
from .society import patch_identities

MAX_PLANES = 128
MAX_PIXELS = 16 * TILE**2
MAX_PIXELS_OF_PLANE = 4 * TILE**2
MAX_PATCHES = 8192
MAX_PATCHES_WITH_VOTE = 2048
"""Every tile's patches are compared with every leaf, which is worth less where the vote decides."""
MIN_CELLS, MAX_CELLS = 2048, 4096
BESIDE = 32
"""How far away a neighbour lies that is most often in the same texture."""
GLASS_SHARE = 1 / 16


@dataclass(frozen=True, eq=False)
class Sample:
    """Features as the models gave them. A place is a row of (plane, y, x), in working pixels."""

    cells: Points
    beside: Points
    """A neighbour of each of the cells."""
    cell_places: NDArray[np.int64]
    patches: Points
    patch_places: NDArray[np.int64]


def shortlist(planes: Iterable[Plane]) -> list[Plane]:
    """Choose the planes to sample, given the first of each image, without reading any."""
    distinct = sorted(
        dict.fromkeys(planes), key=lambda plane: (plane.image.fingerprint, plane.size)
    )
    firsts = distinct[:MAX_PLANES]
    return [
        replace(plane, index=int(index))
        for plane in firsts
        for index in np.unique(
            np.linspace(0, plane.image.planes - 1, MAX_PLANES // len(firsts)).round()
        )
    ]


def most_patches(settings: Settings) -> int:
    return MAX_PATCHES if settings.spread == "covers" else MAX_PATCHES_WITH_VOTE


def draw(
    index: FeatureStore,
    recipe: Recipe,
    guide: Guide,
    planes: dict[int, Plane],
    most: int,
    progress: Progress,
) -> Sample:
    """Sample planes, which come in the order of their content and under their numbers.

    `most` bounds the patches.
    """
    tiles = list(_tiles(index, recipe, planes))
    cells, patches = (
        sum(math.prod(tile.shape(step)) for _, tile in tiles) for step in (CELL, recipe.patch_size)
    )
    # Neighbouring cells say much the same, so a small collection needs fewer.
    rates = np.clip(cells / 8, MIN_CELLS, MAX_CELLS) / cells, most / patches
    parts = parallel_map(
        lambda pair: _sample(index, recipe, guide, *pair, rates),
        tiles,
        progress,
        "Describing images",
    )
    return Sample(
        joined([part.cells for part in parts]),
        joined([part.beside for part in parts]),
        np.concatenate([part.cell_places for part in parts]),
        joined([part.patches for part in parts]),
        np.concatenate([part.patch_places for part in parts]),
    )


def _tiles(
    index: FeatureStore, recipe: Recipe, planes: dict[int, Plane]
) -> Iterator[tuple[int, Tile]]:
    """Take one tile of each plane in turn until the budget is spent. Glass costs little of it."""
    queues = {}
    for number, plane in planes.items():
        tiles = list(plane.tiles())
        queues[number] = [tiles[at] for at in np.argsort(scramble(np.arange(len(tiles))))]
    spent = dict.fromkeys(planes, 0.0)
    while queues and sum(spent.values()) < MAX_PIXELS:
        number = next(iter(queues))
        queue = queues.pop(number)
        tile = queue.pop()
        glass = math.prod(tile.plane.size) > MAX_PIXELS and index.features(tile, recipe).glass
        spent[number] += tile.area * (GLASS_SHARE if glass else 1)
        if queue and spent[number] < MAX_PIXELS_OF_PLANE:
            queues[number] = queue
        yield number, tile


def _sample(
    index: FeatureStore,
    recipe: Recipe,
    guide: Guide,
    number: int,
    tile: Tile,
    rates: Sequence[float],
) -> Sample:
    features, (rows, columns) = index.features(tile, recipe), tile.core
    steps = {model.name: recipe.step(model) for model in recipe.models}

    def vectors(ys: NDArray, xs: NDArray, names: Iterable[str]) -> Points:
        return {
            n: features.vectors[n].take(tile.elements(steps[n], ys, xs), axis=1).T for n in names
        }

    def pick(step: int, priority: NDArray, rate: float) -> tuple[NDArray, NDArray]:
        ys, xs = (axis.ravel() for axis in np.broadcast_arrays(*tile.centres(step)))
        valid = np.flatnonzero(features.valid.ravel()[tile.elements(CELL, ys, xs)])
        if features.valid.any() and not len(valid):
            valid = np.arange(len(ys))  # what is valid is too small to hold a patch's centre
        quota = math.ceil(len(ys) * rate * (GLASS_SHARE if features.glass and rate < 1 else 1))
        taken = np.sort(valid[np.argsort(priority[valid])[:quota]])
        return ys[taken], xs[taken]

    ys, xs = pick(CELL, scramble(np.arange(features.valid.size)), rates[0])
    angles = np.radians(scramble((ys << 32) + xs) % np.uint64(360))
    near_ys = (ys + BESIDE * np.sin(angles)).astype(int).clip(rows.start, rows.stop - 1)
    near_xs = (xs + BESIDE * np.cos(angles)).astype(int).clip(columns.start, columns.stop - 1)
    codes = index.detail(tile, recipe.scaling, guide).codes[ys - rows.start, xs - columns.start]
    patches = pick(recipe.patch_size, patch_identities(tile, recipe, features), rates[1])
    return Sample(
        vectors(ys, xs, steps) | {PIXEL.name: CODEBOOK.T[codes]},
        vectors(near_ys, near_xs, steps),
        np.stack([np.full_like(ys, number), ys, xs], axis=1),
        vectors(*patches, recipe.with_trees),
        np.stack([np.full_like(patches[0], number), *patches], axis=1),
    )
