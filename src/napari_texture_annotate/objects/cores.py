"""Objects from the classifier's ground, rims and cores: each core grows out to the ground."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..classify.pixel_scores import ScoreField, aligned
from ..features.arrays import Floats
from ..features.grid import CELL, Box, Plane, Tile, length, relative
from ..features.store import FeatureStore
from ..images.pixel_set import PixelSet
from ..parallel import serial_blas
from . import voting
from .apprentice import CoreDetector
from .basins import grow
from .detection import Match
from .growing import Grown, interpolated, objects_of, overlap
from .judging import areas_of, arranged
from .viewing import features_of, usable

_CERTAIN = 30
"""Log-odds are cut here, so that their exponentials stay finite."""


def grown_in(
    store: FeatureStore, detector: CoreDetector, plane: Plane, window: Box, region: PixelSet | None
) -> tuple[Grown, Floats]:
    """Return the objects in a window, and (areas, rows, columns): each area's share of a pixel."""
    scores = _scores(store, detector, plane, window)
    odds = np.exp(scores.clip(-_CERTAIN, _CERTAIN, out=scores), out=scores)
    rims, cores = np.split(odds, 2)
    areas = rims + cores
    inside, cores, rims = (each.sum(axis=0) for each in (areas, cores, rims))
    areas /= inside
    if vote := detector.vote:
        votes = voting.log_odds(store, vote, detector.scale, plane, window)
        own = np.log(inside).clip(-voting.OUTVOTED, voting.OUTVOTED)
        inside = np.exp((1 - vote.share) * own + vote.share * votes)
        cores, rims = cores ** (1 - vote.share), rims ** (1 - vote.share)
    ground = 1 / (1 + inside * usable(store, plane, window, region))
    return grow(ground, (1 - ground) * cores / (cores + rims), detector.form), areas


def _scores(store: FeatureStore, detector: CoreDetector, plane: Plane, window: Box) -> Floats:
    """Return the pixel model's log-odds against ground: of each area's rim, then of its core."""
    model = detector.model
    out = np.empty((len(model.biases), *map(length, window)), np.float32)
    for tile in plane.tiles(window):
        shared = overlap(tile.core, window)
        ys, xs = (np.arange(axis.start, axis.stop) for axis in relative(shared, tile.core))
        box = aligned(ys, xs)
        cells = [length(axis) // CELL + 2 for axis in box]
        votes, looks = np.zeros((len(out), *cells), np.float32), np.zeros((4, *cells), np.float32)
        field = ScoreField.of(
            box, votes, looks, None, model, features_of(store, detector.scale, tile)
        )
        out[:, *relative(shared, window)] = field.values(ys, xs)
    return out


def matches_in(
    store: FeatureStore, detector: CoreDetector, tile: Tile, region: PixelSet | None
) -> list[Match]:
    """Return the objects that are centred in a tile. One on a seam may be in its neighbour too."""
    plane, definition = tile.plane, detector.definition
    bounds = plane.working_window(region.bounds) if region else None
    if not usable(store, plane, overlap(tile.core, bounds or tile.core), region).any():
        return []
    last: list[tuple[Box, Floats]] = []

    def in_window(window: Box) -> Grown:
        grown, shares = grown_in(store, detector, plane, window, region)
        last[:] = [(window, shares)]
        return grown

    with serial_blas():
        found = [
            (_clipped(each, region), score) for each, score in objects_of(tile, in_window, bounds)
        ]
    if len(definition.areas) == 1:
        area, part = definition.areas[0], definition.parts[0].name
        return [Match({area: pixels}, score, {part: score}) for pixels, score in found if pixels]
    judged = (_with_parts(detector, plane, *last[0], each, score) for each, score in found if each)
    return [match for match in judged if match]


def _mesh(pixels: PixelSet) -> list[NDArray]:
    return [np.arange(axis.start, axis.stop, pixels.step) for axis in pixels.bounds]


def _clipped(pixels: PixelSet, region: PixelSet | None) -> PixelSet | None:
    if region is None:
        return pixels
    return PixelSet.crop(pixels.mask & region.sample(*_mesh(pixels)), pixels.origin, pixels.step)


def _with_parts(
    detector: CoreDetector,
    plane: Plane,
    window: Box,
    shares: Floats,
    pixels: PixelSet,
    score: float,
) -> Match | None:
    """Share an object's pixels out among its areas, and judge how those are arranged."""
    definition = detector.definition
    places = [
        (at + pixels.step / 2) / spacing - 0.5 - axis.start
        for at, spacing, axis in zip(_mesh(pixels), plane.grid.spacing, window, strict=True)
    ]
    own = interpolated(shares, places)
    labels = (own.argmax(axis=0) + 1) * pixels.mask
    areas = areas_of(definition, labels, pixels.origin, pixels.step)
    numbers = {area: definition.number(area) for area in areas}
    memberships = {area: float(own[n - 1][labels == n].mean()) for area, n in numbers.items()}
    return arranged(detector, areas, memberships, score)
