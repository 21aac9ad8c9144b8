"""Teaching the classifier ground, rims and cores from the outlines of objects.

Until a plane is complete, its other pixels may be untaught objects. They count as ground, but a
wrong answer on them costs little, so the model gives in wherever they look like the examples. The
objects that a first, quick model finds among them are then examples too.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..classify.pixel_model import PixelModel, PixelTask
from ..errors import InputError
from ..features.arrays import Floats
from ..features.grid import Plane, length, relative
from ..features.models.measures import mix
from ..features.normalisation import Normalisation
from ..features.pixel_features import (
    LEVELS,
    ORIENTED,
    PixelFeatures,
    components,
    feature_levels,
    layer_counts,
    statistics,
)
from ..features.resolution import Resolution
from ..features.settings import Settings
from ..features.stack import Slices, Stack
from ..features.store import FeatureStore
from ..features.voxel_features import Pyramid
from ..images.pixel_set import PixelSet
from ..parallel import Progress, parallel_map
from . import voting
from .apprentice import CoreDetector, CoreScale, Form
from .basins import cohesion, depths, irregularity
from .classifiers import some
from .cores import grown_in
from .depth import Depth
from .growing import LONGEST, overlap
from .hierarchy import ObjectClass
from .learning import learn_structures
from .lessons import Specimen
from .material import TaughtPlane
from .necks import holes
from .roles import Role, TaughtTile, roles_around, roles_of_numbers, taught_tiles
from .viewing import features_of

RADIUS, LEAST_DOWNSAMPLE = 12, 0.5
"""Planes are resampled until the usual object is this deep, but are doubled at most."""
PART_RADIUS = 6
"""They are reduced less, down to half as often, if a part would be thinner than this."""
ZOOMS = (0.5, 2**-0.5, 1, 2**0.5)
"""The examples are also shown smaller and larger."""
DOUBT = 0.45
"""How right it is to call an unknown pixel an object, where ground is fully right."""
GAIN, GREY_SHIFT, HUE_SHIFT = 0.3, 0.1, 0.7
"""How much contrast, brightness and stain are varied in training; the last two in spreads."""
NOISE, NOISE_PER_LEVEL = 0.075, 0.18
"""Added to each feature when there are ten examples, in spreads. It falls as they grow."""
QUICK_STEPS, STEPS, STEPS_PER_ROOT = 800, (1500, 4500), 400
"""Steps grow as the root of the number of examples: long training on a few learns them by heart."""
NETWORKS = 2
"""The mean of two networks changes less with each new example than one does."""
PIXELS = 5000
"""About so many of each role are trained on."""
GUESSED_WINDOWS, GUESSED_SIDE, GUESSED_WEIGHT = 4, 512, 2
"""Untaught objects are looked for in so many squares, and outweigh the examples so far at most."""
MAX_TILES, MAX_MEASURED, MAX_GROWN = 96, 2000, 25

_WEIGHTS = np.array([1, 1, 0.7, 1.5, 1, 0.7, 0.3])
"""By role."""


class _Rows(NamedTuple):
    """Example pixels."""

    features: Floats
    roles: NDArray[np.int8]
    areas: NDArray[np.uint8]
    """The perceptual area of each that is in an object, counted from 0."""
    counts: NDArray[np.float64]
    """How many working pixels each stands for."""

    @classmethod
    def join(cls, rows: Sequence[_Rows]) -> _Rows:
        return cls(*map(np.concatenate, zip(*rows, strict=True)))

    @property
    def inside(self) -> float:
        return float(self.counts[self.roles <= Role.CORE].sum())


@dataclass(frozen=True)
class _Shape:
    """Of an example, in image pixels."""

    depth: float
    irregularity: float
    solid: bool


def sketch(
    store: FeatureStore,
    definition: ObjectClass,
    scale: CoreScale,
    settings: Settings,
    planes: Sequence[TaughtPlane],
    progress: Progress,
) -> CoreDetector:
    """Learn a class quickly and roughly, from planes that hold at least one example."""
    rows = _taught_rows(store, definition, scale, planes, (1,), progress)
    if not rows.inside:
        raise InputError(f"The examples of {definition.name!r} hold no valid pixel: teach another.")
    examples = [each for plane in planes for each in plane.examples]
    task = _task(rows, definition, scale, len(examples), QUICK_STEPS)
    return CoreDetector(
        definition,
        scale,
        task.train(),
        voting.learn(store, scale, settings, planes, progress),
        _form(store, scale.resolution, planes),
        *learn_structures(definition, examples, {a for each in examples for a in each.areas}),
    )


def refined(
    store: FeatureStore, first: CoreDetector, planes: Sequence[TaughtPlane], progress: Progress
) -> CoreDetector:
    """Learn a class in full, given its `sketch`."""
    definition, scale = first.definition, first.scale
    rows = _taught_rows(store, definition, scale, planes, ZOOMS, progress)
    examples = sum(len(plane.examples) for plane in planes)
    steps = int(np.clip(STEPS_PER_ROOT * examples**0.5, *STEPS))
    if (guessed := _guessed_rows(store, first, planes)) and guessed.inside:
        share = min(GUESSED_WEIGHT * rows.inside / guessed.inside, len(ZOOMS))
        rows = _Rows.join([rows, guessed._replace(counts=guessed.counts * share)])
        examples *= 2
    task = _task(rows, definition, scale, examples, steps)
    return replace(
        first, model=_mean(parallel_map(functools.partial(_train, task), range(NETWORKS)))
    )


def scale_of(store: FeatureStore, planes: Sequence[TaughtPlane], volumetric: bool) -> CoreScale:
    """Choose the working scale and range, in steps that one more example seldom crosses."""
    shown = [plane for plane in planes if plane.examples]
    finest = min((min(p.image.pixel_size) for p in shown if p.image.pixel_size), default=None)
    native = Resolution((finest, finest) if finest else None, 1, volumetric)
    _, lengths, depths, thinnest = _measured(native, shown)[:4]
    whole = np.median(depths) / RADIUS
    wanted = np.clip(np.median(thinnest) / PART_RADIUS, whole / 2, whole)
    wanted = max(wanted, 2 * lengths.max() / LONGEST, LEAST_DOWNSAMPLE)
    resolution = replace(native, downsample=2 ** (round(2 * math.log2(wanted)) / 2))
    first = shown[0]
    alike = [native.plane(p.image, p.plane) for p in shown if p.image.dtype == first.image.dtype]
    depth = Depth.of(first.image, first.plane)
    sampled = list(dict.fromkeys(plane.at(0) for plane in alike))[:MAX_TILES]
    fitted = Normalisation.fit([store.pixel_sample(plane) for plane in sampled])
    low, span = (tuple(v / depth.full for v in each) for each in (fitted.low, fitted.span))
    return CoreScale(
        resolution.pixel_size, resolution.downsample, depth, Normalisation(low, span), volumetric
    )


def _form(store: FeatureStore, resolution: Resolution, planes: Sequence[TaughtPlane]) -> Form:
    areas, lengths, _, _, irregularities, solid = _measured(resolution, planes)
    usual = float(np.median(areas))
    working = [resolution.plane(each.image, each.plane) for each in planes]
    examples = [(at, s) for at, plane in zip(working, planes, strict=True) for s in plane.examples]
    tried = some(np.arange(len(examples)), MAX_GROWN)
    return Form(
        usual_area=usual,
        least_area=float(min(usual / 12, areas.min() / 2)),
        longest=float(min(8 * lengths.max(), LONGEST)),
        irregularity=max(float(np.median(irregularities)), 0),
        solid=bool(solid.mean() >= 0.5),
        variety=float(np.log(areas).std()),
        cohesion=float(np.median([_cohesion(store, *examples[n]) for n in tried])),
    )


def _cohesion(store: FeatureStore, plane: Plane, specimen: Specimen) -> float:
    def measure() -> float:
        roles = roles_around(store, plane, specimen)
        return cohesion(roles <= Role.CORE, roles == Role.CORE)

    return store.derived.get((plane, specimen, cohesion), measure)


def _measured(resolution: Resolution, planes: Sequence[TaughtPlane]) -> NDArray:
    """Return rows of the examples' areas, lengths, depths and thinnest parts' depths, in working
    pixels, and of their irregularities and whether they are solid."""
    zooms = [math.prod(resolution.zoom(plane.image)) ** 0.5 for plane in planes]
    examples = [(s, zoom) for p, zoom in zip(planes, zooms, strict=True) for s in p.examples]
    rows = []
    for specimen, zoom in (examples[n] for n in some(np.arange(len(examples)), MAX_MEASURED)):
        pixels, shape = specimen.pixels, _shape(specimen.pixels)
        thinnest = min(_shape(each).depth for each in specimen.areas.values())
        sizes = pixels.area * zoom, max(map(length, pixels.bounds)), shape.depth, thinnest
        rows.append((*(size * zoom for size in sizes), shape.irregularity, shape.solid))
    return np.transpose(rows)


@functools.lru_cache(2**14)
def _shape(pixels: PixelSet) -> _Shape:
    skip = max(min(pixels.mask.shape) // 100, 1)
    mask = pixels.mask[::skip, ::skip]
    if not mask.any():  # It is thinner than what was skipped.
        mask, skip = pixels.mask, 1
    mask = np.pad(mask, 1)
    depth = float(depths(mask).max() * skip * pixels.step)
    return _Shape(depth, irregularity(mask), bool(20 * holes(mask).sum() < mask.sum()))


def _taught_rows(
    store: FeatureStore,
    definition: ObjectClass,
    scale: CoreScale,
    planes: Sequence[TaughtPlane],
    zooms: Sequence[float],
    progress: Progress,
) -> _Rows:
    tiles = [
        (taught, zoom)
        for zoom in zooms
        for own in [replace(scale.resolution, downsample=scale.downsample / zoom)]
        for taught in taught_tiles(own, planes, MAX_TILES)
    ]
    most = 2 ** round(math.log2(PIXELS * len(zooms) / len(ZOOMS) / len(tiles)))

    def sample(each: tuple[TaughtTile, float]) -> _Rows:
        taught, zoom = each

        def compute() -> _Rows:
            return _drawn(
                features_of(store, scale, taught.tile), *taught.roles(store, definition.areas), most
            )

        rows = store.derived.get((scale, definition.areas, taught, most), compute)
        return rows._replace(counts=rows.counts / zoom**2)

    samples = parallel_map(sample, tiles, progress, "Learning outlines")
    first = scale.resolution.plane(planes[0].image, planes[0].plane)
    return _Rows.join([*samples, _empty_fields(first.image.channels, first.z_spacing)])


def _guessed_rows(
    store: FeatureStore, detector: CoreDetector, planes: Sequence[TaughtPlane]
) -> _Rows | None:
    """Sample the objects that a detector finds near the examples, where nothing was taught."""
    scale = detector.scale
    unfinished = [plane for plane in planes if not plane.complete]
    tiles = taught_tiles(scale.resolution, unfinished, GUESSED_WINDOWS)

    def sample(taught: TaughtTile) -> _Rows:
        tile, plane = taught.tile, taught.tile.plane
        first = plane.working_window(taught.specimens[0].pixels.bounds)
        starts = (
            max(min(a.start - GUESSED_SIDE // 2, b.stop - GUESSED_SIDE), b.start)
            for a, b in zip(first, tile.core, strict=True)
        )
        window = overlap(tile.core, tuple(slice(at, at + GUESSED_SIDE) for at in starts))
        (numbers, scores), shares = grown_in(store, detector, plane, window, taught.region)
        roles = roles_of_numbers(numbers * np.r_[False, scores >= 0.5][numbers], RADIUS)
        inner = relative(window, tile.core)
        roles[taught.roles(store, ())[0][inner] != Role.UNKNOWN] = -1
        areas, corner = shares.argmax(axis=0).astype(np.uint8), [axis.start for axis in inner]
        return _drawn(features_of(store, scale, tile), roles, areas, PIXELS // len(tiles), corner)

    return _Rows.join(parallel_map(sample, tiles)) if tiles else None


def _drawn(
    features: PixelFeatures,
    roles: NDArray[np.int8],
    areas: NDArray[np.uint8],
    most: int,
    corner: Sequence[int] = (0, 0),
) -> _Rows:
    """Take at `most` evenly spread pixels of each role, from a window at a `corner` of a tile."""
    places, counts = [], []
    for role in Role:
        own = np.flatnonzero(roles == role.value)
        count = min(most, len(own))
        # Steps of the golden ratio fall in with no period of the rows.
        shares = np.sort(np.arange(count) * (math.sqrt(5) - 1) / 2 % 1)
        places.append(own[(shares * len(own)).astype(int)])
        counts.append(np.full(count, len(own) / max(count, 1)))
    ys, xs = np.unravel_index(np.concatenate(places), roles.shape)
    drawn = features.at(ys + corner[0], xs + corner[1])
    return _Rows(drawn, roles[ys, xs], areas[ys, xs], np.concatenate(counts))


@functools.lru_cache(4)
def _empty_fields(channels: int, z_spacing: float) -> _Rows:
    """Sample fields of bare noise. Features are relative, so those look like no taught ground.

    They are the middle planes of volumes, unless the `z_spacing` is infinite.
    """
    random, rows = np.random.default_rng(0), []
    depth, side = (1, 128) if z_spacing == math.inf else (16, 64)
    roles, areas = np.full((side, side), Role.EMPTY, np.int8), np.zeros((side, side), np.uint8)
    for strength, grain in product((0.003, 0.02, 0.1), (0, 0.7, 1.5)):
        noise = random.standard_normal((depth, channels, side, side), np.float32)
        noise = ndimage.gaussian_filter(noise, (grain / z_spacing, 0, grain, grain))
        noise *= strength / noise.std()
        rows.append(_drawn(_described(noise, z_spacing), roles, areas, 200))
    return _Rows.join(rows)


def _described(voxels: Floats, z_spacing: float) -> PixelFeatures:
    """Describe the middle plane of (planes, channels, rows, columns)."""
    depth, channels, height, width = voxels.shape
    whole, sample = np.s_[0:height, 0:width], voxels[0].reshape(channels, -1)
    if z_spacing == math.inf:
        return PixelFeatures.compute(voxels[0], whole, sample)
    axes = components(channels)
    centre, spread = statistics(axes @ sample)

    def read(z: int) -> Floats:
        return mix(axes / spread[:, None], voxels[z]) - (centre / spread)[:, None, None]

    stack = Stack(read, depth, z_spacing, Slices())
    return Pyramid.of(stack, channels, centre, spread).features(depth // 2, whole)


def _task(
    rows: _Rows, definition: ObjectClass, scale: CoreScale, examples: int, steps: int
) -> PixelTask:
    """Pose the task. It varies the features of `rows` in place."""
    features, roles, areas, counts = rows
    channels = len(scale.normalisation.low)
    layers, count = layer_counts(channels, scale.volumetric), len(components(channels))
    random, sample = np.random.default_rng(0), features[:: 1 + len(features) // 4096]
    features *= np.exp(GAIN * random.standard_normal((len(features), 1), np.float32))
    shifts = np.where((np.arange(count) > 0) & (channels == 3), HUE_SHIFT, GREY_SHIFT)
    shifts = shifts * sample[:, :count].std(axis=0) * random.normal(size=(len(features), count))
    for first in np.cumsum([0, *layers[:-1]]):
        features[:, first : first + count] += shifts
    levels = feature_levels(channels, scale.volumetric)
    # Those that are taken along an axis count as coarser than their level.
    _mirror(features, np.flatnonzero(levels[: sum(layers)] > np.repeat(range(LEVELS), layers)))
    noise = (NOISE + NOISE_PER_LEVEL * levels) * (10 / examples) ** 0.25
    inflation = np.sqrt(1 + noise**2)
    factors = 1 / ((sample.std(axis=0) + 1e-3) * inflation)
    factors[sum(layers) :] = 0  # Absolute values would tie the class to the taught gain.
    factors, noise = factors.astype(np.float32), (noise / inflation).astype(np.float32)

    totals = np.bincount(roles, counts, len(Role))
    # A few rejected pixels must not outweigh as many taught ones by far.
    totals[Role.REJECTED] = max(totals[Role.REJECTED], rows.inside / 4)
    weights = _WEIGHTS[roles] * counts / totals[roles]
    # The answers are ground, each area's rim, and each area's core.
    answers = np.where(roles <= Role.CORE, 1 + roles * len(definition.areas) + areas, 0)
    allowed = np.eye(1 + 2 * len(definition.areas), dtype=np.float32)[answers]
    allowed[roles == Role.UNKNOWN, 1:] = DOUBT
    return PixelTask(features, allowed, weights, sample.mean(axis=0), factors, noise, steps)


def _mirror(features: Floats, oriented: NDArray[np.intp]) -> None:
    """Flip each row's axes at random, and exchange y and x, since objects may lie any way.

    The `oriented` columns are runs of the first and second derivatives along z, y and x.
    """
    random = np.random.default_rng(1)
    signs, turned = random.choice([-1, 1], (len(features), 3)), random.random(len(features)) < 0.5
    for columns in oriented.reshape(-1, ORIENTED):
        features[:, columns[:3]] *= signs
        features[np.ix_(turned, columns)] = features[np.ix_(turned, columns[[0, 2, 1, 3, 5, 4]])]


def _train(task: PixelTask, seed: int) -> PixelModel:
    """Training is seeded, so each network gets the features in an order of its own."""
    order = np.random.default_rng(seed).permutation(len(task.centre))
    by_feature = {name: getattr(task, name)[order] for name in ("centre", "scale", "noise")}
    model = replace(task, features=task.features.take(order, axis=1), **by_feature).train()
    return replace(model, hidden=model.hidden[order.argsort()])


def _mean(models: Sequence[PixelModel]) -> PixelModel:
    return PixelModel(
        np.hstack([each.hidden for each in models]),
        np.hstack([each.offsets for each in models]),
        np.vstack([each.output for each in models], dtype=np.float32) / np.float32(len(models)),
        np.mean([each.biases for each in models], axis=0),
    )
