"""Lessons laid over tiles: which regions are taught, which are background, which unknown."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..features.grid import length
from ..images import Image
from ..images.pixel_set import PixelSet
from ..parallel import Progress, parallel_map
from .apprentice import RegionSettings
from .classifiers import Standardiser, distances, some
from .features import local_count
from .hierarchy import ObjectClass
from .lessons import Lessons, Specimen
from .pixels import centre
from .regions import Groups
from .segmented import SegmentedTile, segmented_tile
from .tiles import SearchTile, tile_at, tiles_of

UNKNOWN = -1
_COMPLETE_TILES = 4
"""Of a large plane that is marked complete, this many tiles join those with specimens."""
_SHEETS, _PIXELS = 100, 8 * 2**20
"""The most tiles, and pixels in them, with specimens to learn from; and as many without."""
_SURROUNDINGS = 3
"""How many regions deep the surroundings of a specimen are."""


@dataclass(frozen=True)
class TaughtPlane:
    """All that is known of one class in one plane. It compares by content, to key caches."""

    image: Image = field(compare=False)
    content: Hashable
    plane: int
    specimens: tuple[Specimen, ...]
    complete: bool
    region: PixelSet | None

    @cached_property
    def examples(self) -> list[Specimen]:
        """The specimens that were not rejected."""
        return [each for each in self.specimens if not each.rejected]


def taught_planes(
    lessons: Lessons, kind: str, images: Mapping[str, Image], regions: Mapping[str, PixelSet]
) -> tuple[TaughtPlane, ...]:
    tags = {lessons.pooled(each.tag) for each in lessons.specimens}
    return tuple(
        TaughtPlane(
            images[tag.image],
            _content(images[tag.image]),
            tag.plane,
            tuple(lessons.on(tag)),
            tag in lessons.complete,
            regions.get(tag.image),
        )
        for tag in sorted(tags | lessons.complete)
        if tag.kind == kind
    )


def _content(image: Image) -> Hashable:
    return image.version or image, image.pixel_size, image.z_spacing, image.z_aspect


def lay_sheets(
    definition: ObjectClass,
    settings: RegionSettings,
    planes: Sequence[TaughtPlane],
    progress: Progress,
) -> list[Sheet]:
    """Return the tiles to learn from: an even choice of them, if there are very many."""
    holding, empty = [], []
    for taught in planes:
        image, plane = taught.image, taught.plane
        homes = {s: tile_at(settings, image, plane, centre(s.pixels)) for s in taught.specimens}
        holding += [(taught, tile, homes) for tile in dict.fromkeys(homes.values())]
        if taught.complete:
            every = tiles_of(
                settings, image, plane, taught.region.bounds if taught.region else None
            )
            tiles = (every[n] for n in some(np.arange(len(every)), _COMPLETE_TILES))
            empty += [(taught, tile, homes) for tile in tiles if tile not in homes.values()]
    largest = max(math.prod(map(length, tile.window)) for _, tile, _ in holding + empty)
    room = int(np.clip(_PIXELS // largest, 4, _SHEETS))
    chosen = [each[n] for each in (holding, empty) for n in some(np.arange(len(each)), room)]
    activity = "Cutting the examples into regions"
    return parallel_map(lambda each: Sheet(definition, *each), chosen, progress, activity)


class Sheet:
    """One tile with the specimens that lie in it."""

    def __init__(
        self,
        definition: ObjectClass,
        taught: TaughtPlane,
        tile: SearchTile,
        homes: Mapping[Specimen, SearchTile],
    ) -> None:
        self.tile, self.complete = tile, taught.complete
        self.segmented: SegmentedTile = segmented_tile(tile)
        self.valid = self.segmented.valid
        self.areas = np.zeros(self.valid.shape, np.uint8)
        """Each pixel's perceptual area, counted from 1, in any taught object."""
        self._classes = len(definition.areas) + 1
        owners = np.zeros(self.valid.shape, np.int32)
        numbers = {specimen: number for number, specimen in enumerate(homes, 1)}
        # What is taught lies on what is rejected, and a small one on a large one.
        for specimen in sorted(homes, key=lambda each: (not each.rejected, -each.pixels.area)):
            if not (mask := tile.sample(specimen.pixels) & self.valid).any():
                continue
            for name, pixels in () if specimen.rejected else specimen.areas.items():
                self.areas[tile.sample(pixels)] = definition.number(name)
            if homes[specimen] == tile:
                owners[mask] = numbers[specimen]
        shown = np.bincount(owners.ravel(), minlength=len(homes) + 1)[1:] > 0
        self.specimens: list[Specimen] = list(compress(homes, shown))
        """Those that are at home in the tile, and not wholly hidden by others."""
        self.owners = np.r_[0, np.cumsum(shown)].astype(np.int32)[owners]
        """Each pixel's place in `specimens`, counted from 1."""
        if taught.region:
            self.valid = self.valid & (tile.sample(taught.region) | (self.owners > 0))

    @cached_property
    def right(self) -> NDArray[np.bool_]:
        """For each specimen: whether it is an object, and not a rejected one."""
        return np.array([not each.rejected for each in self.specimens], bool)

    @cached_property
    def shares(self) -> NDArray:
        """(regions, 1 + areas): the share of each region's pixels."""
        return self.segmented.regions.means([self.areas == n for n in range(self._classes)])

    @cached_property
    def overlaps(self) -> sparse.csr_array:
        """(specimens, regions): the pixels that they share."""
        owned, regions = self.owners > 0, self.segmented.regions
        places = self.owners[owned] - 1, regions.labels[owned]
        return sparse.csr_array(
            (np.ones(owned.sum()), places), (len(self.specimens), regions.count)
        )

    @cached_property
    def groups(self) -> Groups:
        """For each specimen, the regions that it mostly fills, or else fills best."""
        shares = self.overlaps.multiply(1 / self.segmented.regions.area).tocoo()
        best = shares.max(axis=1).toarray() if shares.nnz else np.empty(0)
        keep = (shares.data > 0.5) | (shares.data == best[shares.row])
        return sparse.csr_array(
            (np.ones(keep.sum()), (shares.row[keep], shares.col[keep])), shares.shape
        )

    @cached_property
    def usable(self) -> NDArray[np.bool_]:
        return self.segmented.regions.mostly(self.valid)

    @cached_property
    def targets(self) -> NDArray:
        """For each region: its area, 0 for background, or `UNKNOWN`."""
        taught = (self.shares[:, 0] < 0.5) | (self.right @ self.groups > 0)
        rest = 0 if self.complete else UNKNOWN
        targets = np.where(taught, self.shares[:, 1:].argmax(axis=1) + 1, rest)
        # An area too thin to fill any region still needs some.
        for area in np.setdiff1d(np.flatnonzero(self.shares.any(axis=0)), [0, *targets]):
            targets[self.shares[:, area] >= 0.7 * self.shares[:, area].max()] = area
        return np.where(self.usable, targets, UNKNOWN)

    @cached_property
    def surroundings(self) -> NDArray[np.bool_]:
        """The regions around taught objects, and those of rejected ones."""
        near = self.targets > 0
        for _ in range(_SURROUNDINGS):
            near = near | (self.segmented.regions.borders @ near > 0)
        return (near | (~self.right @ self.groups > 0)) & (self.targets <= 0) & self.usable


def region_targets(sheets: list[Sheet]) -> list[NDArray]:
    """Return each sheet's `targets`, with background found where the plane is not complete.

    An untaught region may belong to an untaught object, even right beside a taught one. So it is
    background only if it looks like the surroundings of taught objects and unlike those objects.
    """
    looks = [sheet.segmented.appearance[:, : local_count(sheet.segmented)] for sheet in sheets]
    inside, outside = (
        some(np.vstack([rows[chosen] for rows, chosen in zip(looks, choices, strict=True)]), 500)
        for choices in ([s.targets > 0 for s in sheets], [s.surroundings for s in sheets])
    )
    if all(sheet.complete for sheet in sheets) or not len(outside):
        return [sheet.targets for sheet in sheets]
    standardiser = Standardiser.fit(known := np.vstack([inside, outside]))
    known, count = standardiser(known), min(round(len(known) ** 0.5), len(outside))
    weights = np.r_[np.full(len(inside), 1 / len(inside)), np.full(len(outside), 1 / len(outside))]

    def neighbours(rows: NDArray) -> tuple[NDArray, NDArray]:
        apart = distances(rows, known)
        nearest = np.argpartition(apart, count - 1, axis=1)[:, :count]
        share = (weights[nearest] * (nearest < len(inside))).sum(1) / weights[nearest].sum(1)
        return share, apart[:, len(inside) :].min(axis=1)

    spacing = np.quantile(np.sort(distances(known, known), axis=1)[:, count - 1], 0.8)
    targets = []
    for sheet, rows in zip(sheets, looks, strict=True):
        share, distance = neighbours(standardiser(rows))
        background = (share < 0.4) & (sheet.surroundings | (distance < spacing)) & sheet.usable
        targets.append(np.where((sheet.targets == UNKNOWN) & background, 0, sheet.targets))
    return targets
