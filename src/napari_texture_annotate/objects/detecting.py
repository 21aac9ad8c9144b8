"""Finding the objects of a plane, tile by tile."""

from __future__ import annotations

import threading
from dataclasses import replace

import numpy as np
from cachetools import LRUCache, cached

from ..errors import InputError
from ..images import Image
from ..images.pixel_set import PixelSet
from ..parallel import Progress, parallel_map, serial_blas, silent
from . import joint, paper
from .apprentice import Detector, JointSearch
from .areas import area_features
from .detection import Match
from .judging import judge
from .pixels import centre, shared_area, union
from .segmented import segmented_tile
from .tiles import SearchTile, check_size, tiles_of

_CACHE_BYTES = 200 * 2**20
_SEAM = 8
"""A tile also reports objects centred this far outside its core, lest both tiles disown one."""


def detect(
    detector: Detector,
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
    tiles = tiles_of(detector.region_settings, image, plane, region.bounds if region else None)
    check_size(tiles)
    found = parallel_map(
        lambda tile: _in_tile(detector, tile, region), tiles, progress, f"Finding {name}"
    )
    return disjoint(sorted((each for tile in found for each in tile), key=lambda m: -m.score))


def disjoint(matches: list[Match], rejected: tuple[PixelSet, ...] = ()) -> list[Match]:
    """Give contested pixels to what was `rejected`, or to the earlier match.

    A match that would lose a third is dropped. A taught one never is, and yields only to matches.
    """
    sets = [*rejected, *(match.pixels for match in matches)]
    boxes = np.reshape([[(a.start, a.stop) for a in each.bounds] for each in sets], (-1, 2, 2))
    kept, answer = np.arange(len(sets)) < len(rejected), []
    for number, match in enumerate(matches, len(rejected)):
        starts, stops = boxes[number].T
        near = kept & ((boxes[..., 0] < stops) & (starts < boxes[..., 1])).all(axis=1)
        near[: len(rejected)] &= not match.taught
        shared = {sets[n]: shared_area(match.pixels, sets[n]) for n in np.flatnonzero(near)}
        if sum(shared.values()) > match.pixels.area / 3 and not match.taught:
            continue
        for rival in (rival for rival, area in shared.items() if area):
            left = {name: pixels.without(rival) for name, pixels in match.areas.items()}
            match = replace(match, areas={name: union(each) for name, each in left.items() if each})
        if match.areas:
            kept[number] = True
            answer.append(match)
    return answer


def _weight(matches: list[Match]) -> int:
    return 500 + sum(1000 + 3 * match.pixels.mask.size for match in matches)


@cached(LRUCache(_CACHE_BYTES, _weight), lock=threading.Lock())
def _in_tile(detector: Detector, tile: SearchTile, region: PixelSet | None) -> list[Match]:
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
