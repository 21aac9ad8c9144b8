"""The objects of a painted label, which are told apart by their shape alone."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import segmentation

from ..features.grid import Box, Plane, Tile, grown
from ..images.pixel_set import PixelSet
from ..parallel import Progress, parallel_map
from .growing import Grown, objects_of, summits

NECK = 0.85
"""A clump is cut where it is at most this share as wide as the narrower of its two sides."""
RAGGEDNESS = 2.0
"""Added to all widths, in pixels, so that a step in a thin outline is no neck."""
SPECK_SHARE, SPECK_PIXELS = 0.1, (5, 256)
"""A speck is under this share of the usual area, kept between these counts of working pixels."""


def painted_objects(
    plane: Plane,
    mask: Callable[[NDArray, NDArray], NDArray[np.bool_]],
    region: PixelSet | None,
    progress: Progress,
) -> list[PixelSet]:
    """Return the objects of a label, whose `mask` is given on a mesh of image pixels."""

    def grow(window: Box) -> Grown:
        numbers = separated(mask(*plane.to_image(*(np.arange(a.start, a.stop) for a in window))))
        return Grown(numbers, np.ones(numbers.max()))

    def search(tile: Tile) -> list[PixelSet]:
        return [pixels for pixels, _ in objects_of(tile, grow)]

    tiles = plane.tiles(plane.working_window(region.bounds) if region else None)
    return [
        each for own in parallel_map(search, tiles, progress, "Finding objects") for each in own
    ]


def speck_limit(plane: Plane, objects: list[PixelSet]) -> float:
    """Return the area, in image pixels, below which one of a plane's objects is a speck."""
    areas = np.sort([0, *(each.area for each in objects)])
    # The median pixel's object, since specks may well outnumber the rest.
    usual = areas[np.cumsum(areas).searchsorted(areas.sum() / 2)]
    least, most = np.multiply(SPECK_PIXELS, math.prod(plane.grid.spacing))
    return float(np.clip(SPECK_SHARE * usual, least, most))


def separated(mask: NDArray[np.bool_]) -> NDArray[np.integer]:
    """Number the objects of a mask from 1, with their holes filled and clumps cut at the necks."""
    if mask.all() or not mask.any():
        return mask.astype(np.int32)
    pieces = _cut(mask)
    holes = ndimage.label(ndimage.binary_fill_holes(mask) & ~mask)[0]
    if not holes.any():
        return pieces
    areas, filled = np.bincount(pieces.ravel()), mask.copy()
    for number, box in enumerate(ndimage.find_objects(holes), 1):
        box = grown(box, 1, mask.shape)
        hole = holes[box] == number
        around = np.unique(pieces[box][ndimage.binary_dilation(hole) & ~hole])
        # What a ring of several objects encloses is ground, unless it is small beside them.
        if len(around) <= 2 or 2 * hole.sum() < areas[around].max():
            filled[box] |= hole
    return _cut(filled)


def _cut(mask: NDArray[np.bool_]) -> NDArray[np.integer]:
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(mask), 1)
    heights = np.where(mask, np.log(depth + RAGGEDNESS), 0)
    seeds = summits(heights, -math.log(NECK), 0)
    return segmentation.watershed(-depth, seeds, mask=mask, connectivity=2)
