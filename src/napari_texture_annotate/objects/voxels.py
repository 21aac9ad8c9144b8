"""Sets of voxels, and the volumes of an image in which they lie."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..features.depth import volume_of, z_step
from ..features.grid import Box
from ..images import Image
from ..images.pixel_set import PixelSet


@dataclass(frozen=True, eq=False)
class VoxelSet:
    """A `PixelSet` in three dimensions: a cropped mask (z, y, x), placed at `origin`.

    Each element stands for `step` x `step` pixels of one plane.
    """

    mask: NDArray[np.bool_]
    origin: tuple[int, ...] = (0, 0, 0)
    step: int = 1

    @classmethod
    def crop(
        cls, mask: NDArray[np.bool_], origin: tuple[int, ...] = (0, 0, 0), step: int = 1
    ) -> VoxelSet | None:
        """Return a read-only copy of the occupied part of `mask`, or None if it is empty."""
        if not mask.any():
            return None
        used = [np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        cropped = np.array(mask[*(slice(each[0], each[-1] + 1) for each in used)], bool, order="C")
        cropped.flags.writeable = False
        shifts = np.multiply([each[0] for each in used], (1, step, step))
        return cls(cropped, tuple(np.add(origin, shifts).tolist()), step)

    @classmethod
    def stacked(cls, sections: Mapping[int, PixelSet]) -> VoxelSet:
        """Put cross-sections together, each at its z."""
        sets = list(sections.values())
        starts = np.array([each.origin for each in sets])
        step = int(np.gcd.reduce([*(each.step for each in sets), *(starts - starts[0]).flat]))
        top, left = starts.min(axis=0).tolist()
        bottom, right = (max(each.bounds[axis].stop for each in sets) for axis in (0, 1))
        ys, xs, first = np.arange(top, bottom, step), np.arange(left, right, step), min(sections)
        mask = np.zeros((max(sections) - first + 1, len(ys), len(xs)), bool)
        for z, pixels in sections.items():
            part, own = pixels.locate(ys, xs)
            mask[z - first][part] = own
        return cls(mask, (first, top, left), step)

    @cached_property
    def bounds(self) -> Box:
        sides = zip(self.origin, self.mask.shape, (1, self.step, self.step), strict=True)
        return tuple(slice(start, start + count * step) for start, count, step in sides)

    @cached_property
    def area(self) -> int:
        """The number of voxels."""
        return int(self.profile.sum())

    @cached_property
    def profile(self) -> NDArray[np.intp]:
        """The area of each cross-section."""
        return np.count_nonzero(self.mask, axis=(1, 2)) * self.step**2

    @property
    def widest(self) -> int:
        """The z of the largest cross-section, or of the middle one of several."""
        largest = np.flatnonzero(self.profile == self.profile.max())
        return self.origin[0] + int(largest[len(largest) // 2])

    @property
    def levels(self) -> list[int]:
        """Each z at which it has pixels."""
        return (self.origin[0] + np.flatnonzero(self.profile)).tolist()

    def reaches(self, z: int) -> bool:
        return 0 <= z - self.origin[0] < len(self.mask) and self.profile[z - self.origin[0]] > 0

    def section(self, z: int) -> PixelSet | None:
        first, top, left = self.origin
        if not self.reaches(z):
            return None
        return PixelSet.crop(self.mask[z - first], (top, left), self.step)

    def meets(self, box: Box) -> bool:
        """Tell whether the bounding box reaches into `box`."""
        pairs = zip(self.bounds, box, strict=True)
        return all(own.start < other.stop and other.start < own.stop for own, other in pairs)

    def within(self, box: Box) -> NDArray[np.bool_]:
        """Return the mask on the voxels of `box`, which may have steps."""
        mesh = [np.arange(axis.start, axis.stop, axis.step) for axis in box]
        whole, mask, part = np.zeros([len(each) for each in mesh], bool), self.mask, []
        for axis, (places, own) in enumerate(zip(mesh, self.bounds, strict=True)):
            part.append(slice(*places.searchsorted((own.start, own.stop))))
            mask = mask.take((places[part[-1]] - own.start) // (self.step if axis else 1), axis)
        whole[*part] = mask
        return whole

    def without(self, other: VoxelSet) -> list[VoxelSet]:
        """Return what remains when `other` is taken away, if anything; `[self]` if nothing is."""
        if not self.meets(other.bounds):
            return [self]
        fine = math.gcd(self.step, other.step, *np.subtract(other.origin, self.origin)[1:])
        planes, *window = self.bounds
        box = planes, *(slice(axis.start, axis.stop, fine) for axis in window)
        mine, theirs = self.within(box), other.within(box)
        if not (mine & theirs).any():
            return [self]
        return [left] if (left := VoxelSet.crop(mine & ~theirs, self.origin, fine)) else []


def sections_at(areas: Mapping[str, VoxelSet], z: int) -> dict[str, PixelSet]:
    """Return the cross-section of each of an object's areas that has one."""
    return {name: pixels for name, each in areas.items() if (pixels := each.section(z))}


def stacked_areas(sections: Mapping[int, Mapping[str, PixelSet]]) -> dict[str, VoxelSet]:
    """Put an object's cross-sections together, area by area."""
    names = dict.fromkeys(name for areas in sections.values() for name in areas)
    return {
        name: VoxelSet.stacked({z: areas[name] for z, areas in sections.items() if name in areas})
        for name in names
    }


def volumes_of(image: Image) -> list[range]:
    """Return the planes of each time point."""
    return list(dict.fromkeys(volume_of(image, plane) for plane in range(image.planes)))


def voxel_size(image: Image) -> tuple[float, float, float]:
    """Return the sides (z, y, x) of a volume's voxels, in pixel widths."""
    height, width = image.pixel_size or (1, 1)
    return (z_step(image) or 1) * math.sqrt(height / width), height / width, 1.0
