"""The level of perceptual areas: measuring them, and learning to judge them."""

from __future__ import annotations

from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .apprentice import Fuzzy
from .classifiers import Custom
from .features import SHAPE, PaperFeatures, tolerances
from .hierarchy import ObjectClass
from .material import Sheet
from .neighbours import FuzzyNeighbours
from .regions import Regions, groups_of
from .segmented import SegmentedTile

LENIENCE = {"paper": 1.5, "default": 2.5}
"""By default other levels turn most things down, so this one need only stop the foreign."""
_PATCH_SIDE, _PATCHES = 48, 20


def area_features(
    definition: ObjectClass, segmented: SegmentedTile, owners: NDArray, areas: NDArray, count: int
) -> list[dict[str, NDArray]]:
    """Return for each of `count` objects the paper's features of each perceptual area that it has.

    `owners` and `areas` give each pixel's object and area, counted from 1.
    """
    names, place, oriented = definition.areas, definition.place, bool(definition.oriented)
    labels = ((owners - 1) * len(names) + areas) * ((owners > 0) & (areas > 0))
    regions = Regions(labels, count * len(names) + 1)
    rows = PaperFeatures(segmented, regions)(regions.each(), place=place, oriented=oriented)
    return [
        {name: rows[n] for n, name in enumerate(names, first) if regions.area[n]}
        for first in range(1, regions.count, len(names))
    ]


def learn_areas(
    definition: ObjectClass, sheets: list[Sheet], targets: list[NDArray]
) -> dict[str, Fuzzy]:
    """Return a classifier for each area that some example has."""
    taught: list[dict[str, NDArray]] = []
    for sheet in (sheet for sheet in sheets if sheet.right.any()):
        count = len(sheet.specimens)
        measured = area_features(definition, sheet.segmented, sheet.owners, sheet.areas, count)
        taught += compress(measured, sheet.right)
    patches = np.vstack(
        [_background_areas(definition, *each) for each in zip(sheets, targets, strict=True)]
    )
    tiles = [sheet.segmented for sheet in sheets]
    classifiers: dict[str, Fuzzy] = {}
    for area in definition.areas:
        if positives := [each[area] for each in taught if area in each]:
            others = [row for each in taught for name, row in each.items() if name != area]
            classifiers[area] = _fit(definition, tiles, np.array(positives), patches, others)
        elif definition.part_of(area).required:
            raise InputError(f"Every {area!r} is too small for the regions: choose smaller ones.")
    return classifiers


def _fit(
    definition: ObjectClass,
    tiles: list[SegmentedTile],
    positives: NDArray,
    patches: NDArray,
    others: list[NDArray],
) -> Fuzzy:
    """Tell one area from patches of background and from the other areas."""
    negatives, rows = np.vstack([patches, *others]), np.arange(len(patches))
    # The patches' own shapes are of our making, and must not be what tells them apart.
    negatives[rows, SHAPE] = positives[rows % len(positives), SHAPE]
    if name := definition.classifiers.get("area"):
        return Custom.binary(name, positives, negatives)
    allowed = tolerances(tiles)
    if definition.method == "default" and not tiles[0].rgb:
        # A dye's signal varies in proportion to itself, and the ground under it drifts too.
        ground = np.median([segmented.middle for segmented in tiles], axis=0)
        signal = np.abs(positives[:, : len(ground)].mean(axis=0) - ground)
        allowed[: len(ground)] = 2 * allowed[: len(ground)] + signal
    return FuzzyNeighbours.fit(positives, negatives, allowed, LENIENCE[definition.method])


def _background_areas(definition: ObjectClass, sheet: Sheet, targets: NDArray) -> NDArray:
    """Return the features of patches of background, which are about as large as objects."""
    regions = sheet.segmented.regions
    rows, columns = (regions.centre // _PATCH_SIDE).astype(int).T
    patches = groups_of(regions.connect((rows * 1000 + columns + 1) * (targets == 0)))
    patches = patches[np.argsort(-(patches @ regions.area), kind="stable")[:_PATCHES]]
    measure = PaperFeatures(sheet.segmented, regions)
    return measure(patches, place=definition.place, oriented=bool(definition.oriented))
