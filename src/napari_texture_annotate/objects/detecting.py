"""Finding the objects of a plane, tile by tile."""

from __future__ import annotations

import threading
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from ..errors import InputError
from ..features.grid import Tile
from ..features.store import FeatureStore
from ..images import Image
from ..images.pixel_set import PixelSet
from ..parallel import Progress, parallel_map, serial_blas, silent
from . import cores, joint, paper
from .apprentice import CoreDetector, Detector, JointSearch
from .areas import area_features
from .detection import Match, size_in_memory
from .judging import judge
from .pixels import centre
from .segmented import segmented_tile
from .sifting import disjoint
from .tiles import SearchTile, check_size, tiles_of

_CACHE_BYTES = 200 * 2**20
_SEAM = 8
"""A tile also reports objects centred this far outside its core, lest both tiles disown one."""


def detect(
    store: FeatureStore,
    detector: Detector | CoreDetector,
    image: Image,
    plane: int,
    region: PixelSet | None = None,
    progress: Progress = silent,
) -> list[Match]:
    """Return the disjoint objects in a plane, or in a region of it, best first."""
    name = detector.definition.name
    if image.channels != detector.channels:
        raise InputError(
            f"Image {image.name!r} has {image.channels} channel(s), but {name!r} was taught on "
            f"{detector.channels}."
        )
    bounds = region.bounds if region else None
    tiles: list[Tile] | list[SearchTile]
    if isinstance(detector, CoreDetector):
        working = detector.scale.resolution.plane(image, plane)
        tiles = working.tiles(bounds and working.working_window(bounds))
    else:
        check_size(tiles := tiles_of(detector.region_settings, image, plane, bounds))
    found = parallel_map(
        partial(_in_tile, store, detector, region), tiles, progress, f"Finding {name}"
    )
    matches = sorted(chain(*found), key=lambda match: -match.score)
    # The cores of one tile never grow into each other.
    return matches if isinstance(detector, CoreDetector) and len(tiles) == 1 else disjoint(matches)


@cached(LRUCache(_CACHE_BYTES, size_in_memory), lambda _, *search: search, threading.Lock())
def _in_tile(store: FeatureStore, detector: Any, region: PixelSet | None, tile: Any) -> list[Match]:
    if isinstance(detector, CoreDetector):
        return cores.matches_in(store, detector, tile, region)
    return _grouped_in(detector, tile, region)


def _grouped_in(detector: Detector, tile: SearchTile, region: PixelSet | None) -> list[Match]:
    if region and not tile.sample(region).any():
        return []
    definition, search = detector.definition, detector.search
    with serial_blas():
        segmented = segmented_tile(tile)
        valid = segmented.valid & tile.sample(region) if region else segmented.valid
        if isinstance(search, JointSearch):
            candidates = joint.propose(definition, search, segmented, valid)
        else:
            candidates = paper.propose(definition, search, detector.areas, segmented, valid)
        if not candidates:
            return []
        owners, areas = np.zeros((2, *valid.shape), np.int32)
        for number, (sketch, _) in enumerate(candidates, 1):
            owners[sketch.box][sketch.body] = number
            areas[sketch.box][sketch.body] = sketch.labels()[sketch.body]
        measured = area_features(definition, segmented, owners, areas, len(candidates))
        judged = (
            judge(detector, tile, region, sketch, score, features)
            for (sketch, score), features in zip(candidates, measured, strict=True)
        )
        return [match for match in judged if match and _answers_for(tile, match)]


def _answers_for(tile: SearchTile, match: Match) -> bool:
    place = tile.plane.to_working(*centre(match.pixels))
    return all(
        a.start - _SEAM <= at < a.stop + _SEAM for a, at in zip(tile.core, place, strict=True)
    )
