"""The objects of a painted label, in a plane or in a volume."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..features.grid import Box, Plane, Tile
from ..images.pixel_set import PixelSet
from ..parallel import Progress, parallel_map
from .blocks import PackedMask, solids_of
from .growing import Grown, image_mesh, objects_of
from .necks import separated
from .sifting import SPECK_SHARE, usual_size
from .voxels import VoxelSet, voxel_size

SPECK_PIXELS = 5, 256
"""The limit for specks is kept between these counts of working pixels."""


def painted_objects(
    plane: Plane,
    mask: Callable[[NDArray, NDArray], NDArray[np.bool_]],
    region: PixelSet | None,
    progress: Progress,
) -> list[PixelSet]:
    """Return the objects of a label, whose `mask` is given on a mesh of image pixels."""

    def grow(window: Box) -> Grown:
        numbers = separated(mask(*_mesh(plane, window)))
        return Grown(numbers, np.ones(numbers.max()))

    def search(tile: Tile) -> list[PixelSet]:
        return [pixels for pixels, _ in objects_of(tile, grow)]

    tiles = plane.tiles(plane.working_window(region.bounds) if region else None)
    return [
        each for own in parallel_map(search, tiles, progress, "Finding objects") for each in own
    ]


def painted_solids(
    planes: Sequence[Plane],
    mask: Callable[[Plane, NDArray, NDArray], NDArray[np.bool_]],
    region: PixelSet | None,
    progress: Progress,
) -> list[VoxelSet]:
    """Return the objects of a label in a volume, whose `planes` are in the order of Z."""
    first = planes[0]
    window = first.working_window(region.bounds) if region else first.whole
    packed = PackedMask(
        (slice(0, len(planes)), *window),
        lambda z, box: mask(planes[z], *_mesh(first, box)),
        progress,
    )
    sides = np.multiply(voxel_size(first.image), (1, *first.grid.spacing))
    solids = solids_of(packed, (sides / sides[-1]).tolist(), progress)
    return [voxels for each in solids if (voxels := _in_image(first, each))]


def speck_limit(plane: Plane, objects: Sequence[PixelSet] | Sequence[VoxelSet]) -> float:
    """Return the count of image pixels or voxels below which one of some objects is a speck."""
    if not objects:
        return 0
    usual = usual_size(objects)
    limits = np.multiply(SPECK_PIXELS, math.prod(plane.grid.spacing))
    if isinstance(objects[0], PixelSet):
        return float(np.clip(SPECK_SHARE * usual, *limits))
    return float(np.clip(SPECK_SHARE**1.5 * usual, *limits**1.5 / voxel_size(plane.image)[0]))


def _mesh(plane: Plane, window: Box) -> tuple[NDArray, NDArray]:
    return plane.to_image(*(np.arange(axis.start, axis.stop) for axis in window))


def _in_image(plane: Plane, voxels: VoxelSet) -> VoxelSet | None:
    """Carry working voxels to those of the image that take their label from them."""
    if plane.grid.spacing == (1, 1):
        return voxels
    corner, step, places = image_mesh(plane, voxels.bounds[1:])
    mask = np.pad(voxels.mask, ((0, 0), (1, 1), (1, 1)))
    for axis, at in enumerate(places, 1):
        mask = mask.take(np.floor(at + 1.5).astype(int), axis, mode="clip")
    return VoxelSet.crop(mask, (voxels.origin[0], *corner), step)
