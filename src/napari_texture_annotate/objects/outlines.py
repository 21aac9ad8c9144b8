"""Teaching the pixel model ground, rims and cores from the outlines of objects.

Until a plane is complete, its other pixels may be untaught objects. They count as ground, but a
wrong answer on them costs little, so the model gives in wherever they look like the examples.
"""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..classify.pixel_model import PixelTask
from ..errors import InputError
from ..features.grid import Box, Plane, Tile, grown, length, relative
from ..features.normalisation import Normalisation
from ..features.pixel_features import PixelFeatures, components, feature_levels, layer_counts
from ..features.resolution import Resolution
from ..images.pixel_set import PixelSet
from ..parallel import Progress, parallel_map
from .apprentice import CoreDetector, CoreScale
from .classifiers import some
from .cores import features_of, store, usable
from .depth import Depth
from .growing import LONGEST
from .hierarchy import ObjectClass
from .lessons import Specimen
from .material import TaughtPlane

RADIUS, LEAST_DOWNSAMPLE = 12, 0.5
"""Planes are resampled until the usual object is this deep, but are doubled at most."""
ZOOMS = (2**-0.5, 1, 2**0.5)
"""The examples are also shown smaller and larger."""
RIM = 0.35
"""The width of an object's rim, and of the band beside it, as a share of its depth."""
DOUBT = 0.3
"""How right it is to call an unknown pixel an object, where ground is fully right."""
GAIN, GREY_SHIFT, HUE_SHIFT = 0.3, 0.1, 0.7
"""How much contrast, brightness and stain are varied in training; the last two in spreads."""
NOISE, NOISE_PER_LEVEL = 0.075, 0.18
"""Added to each feature when there are ten examples, in spreads. It falls as they grow."""
STEPS = 2000
PIXELS = 6000
"""About so many of each role are trained on."""
MAX_TILES, COMPLETE_TILES = 96, 4


class Role(IntEnum):
    """What is known of a pixel."""

    RIM = 0
    CORE = 1
    BESIDE = 2
    GROUND = 3
    UNKNOWN = 4
    REJECTED = 5
    EMPTY = 6


_GROUND = (1, 0, 0)
_ALLOWED = np.array(
    [(0, 1, 0), (0, 0, 1), _GROUND, _GROUND, (1, DOUBT, DOUBT), _GROUND, _GROUND], np.float32
)
"""By role: how right ground, rim and core are."""
_WEIGHTS = np.array([1, 1, 0.7, 1.5, 1, 0.7, 0.3])


@dataclass(frozen=True)
class _Sheet:
    """A tile, and the part of a plane's lesson that reaches it. It keys a cache."""

    tile: Tile
    specimens: tuple[Specimen, ...]
    complete: bool
    region: PixelSet | None


def learn(
    definition: ObjectClass,
    scale: CoreScale,
    planes: Sequence[TaughtPlane],
    progress: Progress,
) -> CoreDetector:
    """Learn a class of one part from planes that hold at least one example."""
    sheets = [sheet for zoom in ZOOMS for sheet in _sheets(scale.resolution, zoom, planes)]
    most = 2 ** math.ceil(math.log2(PIXELS / len(sheets)))

    def sample(sheet: _Sheet) -> tuple[NDArray, NDArray, NDArray]:
        return store.derived.get((scale, sheet, most), lambda: _sample(scale, sheet, most))

    samples = parallel_map(sample, sheets, progress, "Learning outlines")
    samples.append(_empty_fields(planes[0].image.channels))
    features, roles, areas = map(np.concatenate, zip(*samples, strict=True))
    if not np.isin(roles, (Role.RIM, Role.CORE)).any():
        raise InputError(f"The examples of {definition.name!r} hold no valid pixel: teach another.")
    totals = np.bincount(roles, areas, len(Role))
    # A few rejected pixels must not outweigh as many taught ones by far.
    totals[Role.REJECTED] = max(totals[Role.REJECTED], (totals[Role.RIM] + totals[Role.CORE]) / 4)
    sizes, lengths = _measured(scale.resolution, planes)[:2]
    weights = _WEIGHTS[roles] * areas / totals[roles]
    model = _task(features, roles, weights, planes[0].image.channels, len(sizes)).train()
    least = min(np.median(sizes) / 6, sizes.min() / 2)
    return CoreDetector(definition, scale, model, float(least), min(8 * lengths.max(), LONGEST))


def scale_of(planes: Sequence[TaughtPlane]) -> CoreScale:
    """Choose the working scale and range, in steps that one more example seldom crosses."""
    shown = [plane for plane in planes if plane.examples]
    finest = min((min(p.image.pixel_size) for p in shown if p.image.pixel_size), default=None)
    native = Resolution((finest, finest) if finest else None, 1)
    _, lengths, depths = _measured(native, shown)
    wanted = max(np.median(depths) / RADIUS, 2 * lengths.max() / LONGEST, LEAST_DOWNSAMPLE)
    resolution = replace(native, downsample=2 ** (round(2 * math.log2(wanted)) / 2))
    first = shown[0]
    alike = [native.plane(p.image, p.plane) for p in shown if p.image.dtype == first.image.dtype]
    depth = Depth.of(first.image, first.plane)
    fitted = Normalisation.fit([store.pixel_sample(plane) for plane in alike[:MAX_TILES]])
    low, span = (tuple(v / depth.full for v in each) for each in (fitted.low, fitted.span))
    return CoreScale(resolution.pixel_size, resolution.downsample, depth, Normalisation(low, span))


def _measured(resolution: Resolution, planes: Sequence[TaughtPlane]) -> NDArray:
    """Return the examples' areas, lengths and depths, in working pixels."""
    rows = []
    for plane in planes:
        zoom = math.prod(resolution.zoom(plane.image)) ** 0.5
        for pixels in (each.pixels for each in plane.examples):
            longest = max(map(length, pixels.bounds))
            rows.append((pixels.area * zoom**2, longest * zoom, _depth(pixels) * zoom))
    return np.transpose(rows)


@functools.lru_cache(2**14)
def _depth(pixels: PixelSet) -> float:
    skip = max(min(pixels.mask.shape) // 100, 1)
    inside = ndimage.distance_transform_edt(np.pad(pixels.mask[::skip, ::skip], 1))
    return float(max(inside.max(), 1) * skip * pixels.step)


def _sheets(resolution: Resolution, zoom: float, planes: Sequence[TaughtPlane]) -> list[_Sheet]:
    """Return the tiles to learn from: an even choice of them, if there are very many."""
    resolution = replace(resolution, downsample=resolution.downsample / zoom)
    holding: list[_Sheet] = []
    empty: list[_Sheet] = []
    for taught in planes:
        plane, region = resolution.plane(taught.image, taught.plane), taught.region
        reaching = defaultdict(list)
        for specimen in taught.specimens:
            for tile in plane.tiles(_around(plane, specimen.pixels)):
                reaching[tile].append(specimen)
        holding += [_Sheet(t, tuple(own), taught.complete, region) for t, own in reaching.items()]
        if taught.complete:
            every = plane.tiles(plane.working_window(region.bounds) if region else None)
            tiles = (every[n] for n in some(np.arange(len(every)), COMPLETE_TILES))
            empty += [_Sheet(tile, (), True, region) for tile in tiles if tile not in reaching]
    return [each[n] for each in (holding, empty) for n in some(np.arange(len(each)), MAX_TILES)]


def _around(plane: Plane, pixels: PixelSet) -> Box:
    return grown(plane.working_window(pixels.bounds), RADIUS, plane.size)


def _roles(sheet: _Sheet) -> NDArray[np.int8]:
    """Return the `Role` of each of a tile's pixels, or -1."""
    tile, plane = sheet.tile, sheet.tile.plane
    rest = Role.GROUND if sheet.complete else Role.UNKNOWN
    roles = np.full([length(axis) for axis in tile.core], rest, np.int8)
    roles[~usable(plane, tile.core, sheet.region)] = -1
    # What is taught lies on what is rejected, and a small one on a large one.
    for specimen in sorted(sheet.specimens, key=lambda s: (not s.rejected, -s.pixels.area)):
        box = _around(plane, specimen.pixels)
        mask = specimen.pixels.sample(*plane.to_image(*(np.arange(a.start, a.stop) for a in box)))
        shared = tuple(
            slice(max(a.start, b.start), min(a.stop, b.stop))
            for a, b in zip(box, tile.core, strict=True)
        )
        own, part = roles[relative(shared, tile.core)], relative(shared, box)
        if specimen.rejected:
            own[mask[part]] = Role.REJECTED
        elif mask.any() and not mask.all():
            inside, outside = map(ndimage.distance_transform_edt, (mask, ~mask))
            rim = RIM * inside.max()
            own[(outside[part] <= max(rim, 1.5)) & (own >= Role.GROUND)] = Role.BESIDE
            own[mask[part]] = Role.RIM
            own[inside[part] > min(max(rim, 1), inside.max() - 0.01)] = Role.CORE
    roles[~usable(plane, tile.core, None)] = -1
    return roles


def _sample(scale: CoreScale, sheet: _Sheet, most: int) -> tuple[NDArray, NDArray, NDArray]:
    """Draw pixels of each role. Returns their features, roles, and the areas they stand for."""
    roles = _roles(sheet)
    places, areas = [], []
    for role in Role:
        own = np.flatnonzero(roles == role)
        count = min(most, len(own))
        places.append(np.random.default_rng(0).choice(own, count, replace=False))
        areas.append(np.full(count, len(own) / max(count, 1)))
    ys, xs = np.unravel_index(np.concatenate(places), roles.shape)
    return features_of(scale, sheet.tile).at(ys, xs), roles[ys, xs], np.concatenate(areas)


@functools.lru_cache(4)
def _empty_fields(channels: int) -> tuple[NDArray, NDArray, NDArray]:
    """Sample fields of bare noise. Features are relative, so those look like no taught ground."""
    random, side, rows = np.random.default_rng(0), 128, []
    for strength, grain in product((0.003, 0.02, 0.1), (0, 0.7, 1.5)):
        noise = random.standard_normal((channels, side, side), np.float32)
        noise = ndimage.gaussian_filter(noise, (0, grain, grain))
        noise *= strength / noise.std()
        features = PixelFeatures.compute(noise, np.s_[0:side, 0:side], noise.reshape(channels, -1))
        rows.append(features.at(*random.integers(side, size=(2, 200))))
    count = sum(map(len, rows))
    return np.concatenate(rows), np.full(count, Role.EMPTY, np.int8), np.ones(count)


def _task(
    features: NDArray, roles: NDArray, weights: NDArray, channels: int, examples: int
) -> PixelTask:
    relative_count, count = sum(layer_counts(channels)), len(components(channels))
    random = np.random.default_rng(0)
    features *= np.exp(GAIN * random.standard_normal((len(features), 1), np.float32))
    shifts = np.where((np.arange(count) > 0) & (channels == 3), HUE_SHIFT, GREY_SHIFT)
    shifts = shifts * features[:, :count].std(axis=0) * random.normal(size=(len(features), count))
    for first in np.cumsum([0, *layer_counts(channels)[:-1]]):
        features[:, first : first + count] += shifts
    noise = (NOISE + NOISE_PER_LEVEL * feature_levels(channels)) * (10 / examples) ** 0.25
    inflation = np.sqrt(1 + noise**2)
    scale = 1 / ((features.std(axis=0) + 1e-3) * inflation)
    scale[relative_count:] = 0  # Absolute values would tie the class to the taught gain.
    scale, noise = scale.astype(np.float32), (noise / inflation).astype(np.float32)
    return PixelTask(features, _ALLOWED[roles], weights, features.mean(axis=0), scale, noise, STEPS)
