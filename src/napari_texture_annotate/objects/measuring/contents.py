"""What lies under sets of pixels: the channels' values, and the labels.

Each tile that holds any set is read once, so memory stays level and empty tiles cost nothing.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...images import Image, PlaneArray
from ...images.pixel_set import PixelSet, Window
from ...parallel import Progress, silent, stream
from ..voxels import VoxelSet

STATISTICS = ("mean", "min", "max", "std", "sum")
_TILE = 512


@dataclass(frozen=True)
class Contents:
    """Of one set of pixels. Arrays have a value for each channel, over the valid pixels."""

    count: int
    total: NDArray
    scatter: NDArray
    """The sum of squared differences from the mean."""
    low: NDArray
    high: NDArray
    labels: Counter[int]

    @classmethod
    def of(cls, values: NDArray, labels: Counter[int]) -> Contents:
        """Summarise `values`, which are (channels, pixels)."""
        values, count = values.astype(np.float64), values.shape[1]
        total = values.sum(axis=1)
        scatter = np.square(values - total[:, None] / max(count, 1)).sum(axis=1)
        low, high = values.min(axis=1, initial=np.inf), values.max(axis=1, initial=-np.inf)
        return cls(count, total, scatter, low, high, labels)

    def __add__(self, other: Contents) -> Contents:
        count = self.count + other.count
        # The pairwise update of Chan, Golub and LeVeque, which a large offset does not upset.
        between = np.square(self._mean - other._mean) * self.count * other.count / max(count, 1)
        return Contents(
            count,
            self.total + other.total,
            self.scatter + other.scatter + between,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
            self.labels + other.labels,
        )

    @property
    def statistics(self) -> NDArray:
        """`STATISTICS` by channel, as (5, channels). All are NaN if no pixel is valid."""
        if not self.count:
            return np.full((len(STATISTICS), len(self.total)), np.nan)
        deviation = np.sqrt(self.scatter / self.count)
        return np.array([self._mean, self.low, self.high, deviation, self.total])

    @property
    def _mean(self) -> NDArray:
        return self.total / max(self.count, 1)


def as_stored(image: Image) -> Image:
    """Return an image with all of its file's channels, in the file's own type and units."""
    return replace(image, header=replace(image.header, converted_to=None, gain=1.0), chosen=None)


def contents_of(
    sets: Sequence[PixelSet],
    image: Image,
    plane: int,
    *,
    labels: PlaneArray | None = None,
    progress: Progress = silent,
) -> list[Contents]:
    """Return what lies under each set, at the image's full resolution."""
    by_tile = defaultdict(list)
    for index, pixels in enumerate(sets):
        for tile in _tiles_under(pixels):
            by_tile[tile].append(index)

    def measure(tile: tuple[int, int]) -> list[tuple[int, Contents]]:
        members = by_tile[tile]
        window = _occupied(tile, [sets[index] for index in members], image)
        ys, xs = (np.arange(axis.start, axis.stop) for axis in window)
        if not (len(ys) and len(xs)):
            return []  # A coarse set may reach a little past the image.
        values, valid = image.read(plane, *window)
        painted = None if labels is None else labels.plane(plane, window)
        measured = []
        for index in members:
            (rows, columns), mask = sets[index].locate(ys, xs)
            under = values[:, rows, columns][
                :, mask if valid is None else mask & valid[rows, columns]
            ]
            counts = Counter[int]() if painted is None else _counts(painted[rows, columns][mask])
            measured.append((index, Contents.of(under, counts)))
        return measured

    found: dict[int, Contents] = {}
    for done, measured in enumerate(stream(measure, sorted(by_tile)), 1):
        for index, piece in measured:
            found[index] = found[index] + piece if index in found else piece
        progress("Measuring objects", done, len(by_tile))
    return [found[index] for index in range(len(sets))]


def contents_by_plane(
    sets: Mapping[Any, Sequence[int]],
    image: Image,
    *,
    labels: PlaneArray | None = None,
    progress: Progress = silent,
) -> dict[Any, Contents]:
    """Return the same for pixel sets, each with its plane, and voxel sets, each with its stack."""
    by_plane = defaultdict(list)
    for each, planes in sets.items():
        for z in each.levels if isinstance(each, VoxelSet) else [0]:
            by_plane[planes[z]].append((each, z))
    inner = progress if len(by_plane) == 1 else silent

    def measure(plane: int) -> list[Contents]:
        own: list[Any] = [
            s.section(z) if isinstance(s, VoxelSet) else s for s, z in by_plane[plane]
        ]
        return contents_of(own, image, plane, labels=labels, progress=inner)

    found: dict[Any, Contents] = {}
    planes = sorted(by_plane)
    measured = stream(measure, planes) if len(planes) > 1 else map(measure, planes)
    for done, (plane, own) in enumerate(zip(planes, measured, strict=True), 1):
        for (each, _), piece in zip(by_plane[plane], own, strict=True):
            found[each] = found[each] + piece if each in found else piece
        progress("Measuring objects", done, len(planes))
    return found


def _tiles_under(pixels: PixelSet) -> Iterator[tuple[int, int]]:
    rows, columns = (range(a.start // _TILE, (a.stop - 1) // _TILE + 1) for a in pixels.bounds)
    return product(rows, columns)


def _occupied(tile: tuple[int, int], sets: Sequence[PixelSet], image: Image) -> Window:
    """Return the part of a tile that the sets' boxes reach."""
    rows, columns = (
        slice(
            max(min(each.bounds[axis].start for each in sets), tile[axis] * _TILE),
            min(max(each.bounds[axis].stop for each in sets), (tile[axis] + 1) * _TILE, length),
        )
        for axis, length in enumerate((image.height, image.width))
    )
    return rows, columns


def _counts(values: NDArray) -> Counter[int]:
    distinct, counts = np.unique(values, return_counts=True)
    return Counter(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
