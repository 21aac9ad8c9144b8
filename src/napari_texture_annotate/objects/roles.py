"""What taught outlines say of each pixel of a tile: that it is rim, core, ground or unknown."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from ..features.grid import Box, Plane, Tile, grown, length, relative
from ..features.resolution import Resolution
from ..features.store import FeatureStore
from ..images.pixel_set import PixelSet
from .basins import depths
from .classifiers import some
from .growing import overlap, sampled
from .lessons import Specimen
from .material import TaughtPlane
from .viewing import usable

RIM = 0.35
"""The width of an object's rim, and of the band beside it, as a share of its depth."""
COMPLETE_TILES = 4
"""Of a large plane that is complete, this many tiles join those with specimens."""
MAX_SPECIMENS = 4000
"""Beyond these, tiles are left out."""


class Role(IntEnum):
    """What is known of a pixel."""

    RIM = 0
    CORE = 1
    BESIDE = 2
    GROUND = 3
    UNKNOWN = 4
    REJECTED = 5
    EMPTY = 6


@dataclass(frozen=True)
class TaughtTile:
    """A tile, and the part of a plane's lesson that reaches it. It keys caches."""

    tile: Tile
    specimens: tuple[Specimen, ...]
    complete: bool
    region: PixelSet | None

    def roles(
        self, store: FeatureStore, areas: Sequence[str]
    ) -> tuple[NDArray[np.int8], NDArray[np.uint8]]:
        """Return each pixel's `Role`, or -1, and in objects its place among the `areas`."""
        tile, plane = self.tile, self.tile.plane
        rest = Role.GROUND if self.complete else Role.UNKNOWN
        roles = np.full([length(axis) for axis in tile.core], rest, np.int8)
        places = np.zeros(roles.shape, np.uint8)
        if self.region:
            roles[~usable(store, plane, tile.core, self.region)] = -1
        # What is taught lies on what is rejected, and a small one on a large one.
        for specimen in sorted(self.specimens, key=lambda s: (not s.rejected, -s.pixels.area)):
            box = _around(plane, specimen.pixels)
            shared = overlap(box, tile.core)
            here = relative(shared, tile.core)
            own, drawn = roles[here], roles_around(store, plane, specimen)[relative(shared, box)]
            own[(drawn == Role.BESIDE) & (own >= Role.GROUND)] = Role.BESIDE
            np.copyto(own, drawn, where=(drawn != Role.BESIDE) & (drawn != Role.UNKNOWN))
            for name, pixels in specimen.areas.items() if len(areas) > 1 else ():
                places[here][sampled(pixels, plane, shared)] = areas.index(name)
        if (valid := store.valid_pixels(tile)) is not None:
            roles[~valid] = -1
        return roles, places


def taught_tiles(
    resolution: Resolution, planes: Sequence[TaughtPlane], most: int
) -> list[TaughtTile]:
    """Return the tiles to learn from: an even choice of at `most` with specimens, and without."""
    holding: list[TaughtTile] = []
    empty: list[TaughtTile] = []
    for taught in planes:
        plane, region = resolution.plane(taught.image, taught.plane), taught.region
        reaching = defaultdict(list)
        for specimen in taught.specimens:
            for tile in plane.tiles(_around(plane, specimen.pixels)):
                reaching[tile].append(specimen)
        holding += [TaughtTile(t, (*own,), taught.complete, region) for t, own in reaching.items()]
        if taught.complete:
            every = plane.tiles(plane.working_window(region.bounds) if region else None)
            tiles = (every[n] for n in some(np.arange(len(every)), COMPLETE_TILES))
            empty += [TaughtTile(tile, (), True, region) for tile in tiles if tile not in reaching]
    if (count := sum(len(each.specimens) for each in holding)) > MAX_SPECIMENS:
        most = min(most, math.ceil(len(holding) * MAX_SPECIMENS / count))
    return [each[n] for each in (holding, empty) for n in some(np.arange(len(each)), most)]


def roles_of_numbers(numbers: NDArray[np.integer], usual_depth: float) -> NDArray[np.int8]:
    """Return the roles that numbered objects give the pixels of a window, or -1."""
    padded, inner = np.pad(numbers, 1, "edge"), numbers > 0
    for beside in padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]:
        inner &= beside == numbers
    depth, deepest = depths(inner) + 1, np.zeros(numbers.max() + 1, np.float32)
    np.maximum.at(deepest, numbers.ravel(), depth.ravel())
    inside = np.where(depth > RIM * deepest[numbers], Role.CORE, Role.RIM)
    outside = np.where(depths(numbers == 0) <= RIM * usual_depth, Role.BESIDE, -1)
    return np.where(numbers > 0, inside, outside).astype(np.int8)


def _around(plane: Plane, pixels: PixelSet) -> Box:
    sides = zip(pixels.bounds, plane.grid.spacing, strict=True)
    box = tuple(slice(int(a.start / step), math.ceil(a.stop / step)) for a, step in sides)
    return grown(box, math.ceil(RIM * min(map(length, box)) / 2) + 2, plane.size)


def roles_around(store: FeatureStore, plane: Plane, specimen: Specimen) -> NDArray[np.int8]:
    """Return the roles that one specimen gives the pixels in and around it."""

    def draw() -> NDArray[np.int8]:
        mask = sampled(specimen.pixels, plane, _around(plane, specimen.pixels))
        roles = np.full(mask.shape, Role.UNKNOWN, np.int8)
        if specimen.rejected:
            roles[mask] = Role.REJECTED
        elif mask.any() and not mask.all():
            inside, outside = depths(mask), depths(~mask)
            rim = RIM * inside.max()
            roles[outside <= max(rim, 1.5)] = Role.BESIDE
            roles[mask] = Role.RIM
            roles[inside > min(max(rim, 1), inside.max() - 0.01)] = Role.CORE
        return roles

    return store.derived.get((plane, specimen), draw)
