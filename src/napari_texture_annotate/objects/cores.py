"""Objects from the pixel model's ground, rims and cores: each core grows out to the ground."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from scipy import ndimage, special
from skimage import segmentation

from ..classify.pixel_scores import ScoreField, aligned
from ..features.cache import Memo
from ..features.grid import CELL, Box, Plane, Tile, length
from ..features.normalisation import Normalisation
from ..features.pixel_features import PixelFeatures
from ..features.store import FeatureStore
from ..features.windows import by_tile
from ..images import Image
from ..images.pixel_set import PixelSet
from ..parallel import Progress, parallel_map, serial_blas
from .apprentice import CoreDetector, CoreScale
from .detection import Match, size_in_memory
from .growing import Grown, objects_of
from .painted import separated

SMOOTHING = 1.5
CORE, SURE_CORE = 0.4, 0.65
"""A seed is where the chance of a core passes the first. An object's must reach the second."""
SEED_SHARE = 0.25
"""Of the smallest object's area: a smaller seed is noise."""

_CHANCES = np.dtype([("ground", np.float32), ("core", np.float32)])
_CACHE_BYTES = 200 << 20

store = FeatureStore()
store.derived = Memo(320 << 20)


def detect(
    detector: CoreDetector, image: Image, plane: int, region: PixelSet | None, progress: Progress
) -> list[Match]:
    """Return the matches of all tiles of a plane. One on a seam may be there twice."""
    working = detector.scale.resolution.plane(image, plane)
    tiles = working.tiles(working.working_window(region.bounds) if region else None)
    search = functools.partial(_in_tile, detector, region)
    found = parallel_map(search, tiles, progress, f"Finding {detector.definition.name}")
    return [match for own in found for match in own]


def features_of(scale: CoreScale, tile: Tile) -> PixelFeatures:
    """Return a tile's features, with pixels of any type brought to the taught range."""
    share = float(scale.depth.scale(np.ones(1), tile.plane)[0])
    low, span = scale.normalisation.low, scale.normalisation.span
    own = Normalisation(tuple(v / share for v in low), tuple(v / share for v in span))
    return store.pixel_features(tile, own)


def usable(plane: Plane, window: Box, region: PixelSet | None) -> NDArray[np.bool_]:
    """Tell which working pixels of a window are valid, and in the region."""
    ys, xs = (np.arange(axis.start, axis.stop) for axis in window)
    valid = by_tile(plane, (ys, xs), bool, store.valid)
    return valid & region.sample(*plane.to_image(ys, xs)) if region else valid


def grow(ground: NDArray, core: NDArray, least_area: float, longest: float) -> Grown:
    """Turn each pixel's chances of being ground and of being a core into objects."""
    ground, core = (ndimage.gaussian_filter(each, SMOOTHING) for each in (ground, core))
    seeds = separated(core > CORE)
    seeds *= np.bincount(seeds.ravel())[seeds] >= SEED_SHARE * least_area
    numbers = segmentation.watershed(-core, seeds, mask=(ground < 0.5) | (seeds > 0))
    scores = np.zeros(numbers.max())
    for index, box in enumerate(ndimage.find_objects(numbers)):
        if box and max(map(length, box)) <= longest:
            filled = ndimage.binary_fill_holes(numbers[box] == index + 1)
            numbers[box][filled & (numbers[box] == 0)] = index + 1
            own = core[box][numbers[box] == index + 1]
            if len(own) >= least_area:
                scores[index] = np.interp(own.max(), (0, SURE_CORE, 1), (0, 0.5, 1))
    return Grown(numbers, scores)


@cached(LRUCache(_CACHE_BYTES, size_in_memory), lock=threading.Lock())
def _in_tile(detector: CoreDetector, region: PixelSet | None, tile: Tile) -> list[Match]:
    plane, definition = tile.plane, detector.definition
    if not usable(plane, tile.core, region).any():
        return []
    chances: Callable[..., NDArray] = functools.partial(_chances, detector)

    def in_window(window: Box) -> Grown:
        both = by_tile(plane, [np.arange(a.start, a.stop) for a in window], _CHANCES, chances)
        both[~usable(plane, window, region)] = 1, 0
        return grow(both["ground"], both["core"], detector.least_area, detector.longest)

    area, part, matches = definition.areas[0], definition.parts[0].name, []
    with serial_blas():
        for pixels, score in objects_of(tile, in_window):
            if inside := _clipped(pixels, region):
                matches.append(Match({area: inside}, score, {part: score}))
    return matches


def _clipped(pixels: PixelSet, region: PixelSet | None) -> PixelSet | None:
    if region is None:
        return pixels
    mesh = (np.arange(axis.start, axis.stop, pixels.step) for axis in pixels.bounds)
    return PixelSet.crop(pixels.mask & region.sample(*mesh), pixels.origin, pixels.step)


def _chances(detector: CoreDetector, tile: Tile, ys: NDArray, xs: NDArray) -> NDArray:
    ys, xs = ys - tile.corner[0], xs - tile.corner[1]
    box = aligned(ys, xs)
    cells = [length(axis) // CELL + 2 for axis in box]
    votes, looks = np.zeros((2, *cells), np.float32), np.zeros((4, *cells), np.float32)
    field = ScoreField.of(
        box, votes, looks, None, detector.model, features_of(detector.scale, tile)
    )
    ground, _, core = special.softmax(np.insert(field.values(ys, xs), 0, 0, axis=0), axis=0)
    out = np.empty(ground.shape, _CHANCES)
    out["ground"], out["core"] = ground, core
    return out
