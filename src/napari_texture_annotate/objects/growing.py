"""Growing seeds into objects, a tile at a time and without seams."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import morphology

from ..errors import InputError
from ..features.grid import TILE, Box, Plane, Tile, grown, relative
from ..images.pixel_set import PixelSet

FIRST_MARGIN, LAST_MARGIN = 64, TILE
LONGEST = LAST_MARGIN * 3 // 4
SEAM = 2
"""A tile also reports objects centred this far outside it, lest both tiles disown one."""


class Grown(NamedTuple):
    """The objects in a window of working pixels."""

    numbers: NDArray[np.integer]
    """Each pixel's object, counted from 1."""
    scores: NDArray
    """By object, from 0.5 to 1. One with a lower score is left out."""


def summits(heights: NDArray, drop: float, least: float) -> NDArray[np.integer]:
    """Number the tops above `least` that a `drop` parts from every higher one."""
    levelled = morphology.reconstruction(heights - drop, heights)
    tops = morphology.local_maxima(np.pad(levelled, 1, constant_values=-np.inf))[1:-1, 1:-1]
    return ndimage.label(tops & (levelled > least - drop), np.ones((3, 3)))[0]


def objects_of(tile: Tile, grow: Callable[[Box], Grown]) -> list[tuple[PixelSet, float]]:
    """Return the image pixels and the score of each object that is centred in a tile.

    The window that is given to `grow` widens until it shows those objects with room to spare.
    """
    plane, margin = tile.plane, FIRST_MARGIN
    while True:
        window = grown(tile.core, margin, plane.size)
        numbers, scores = grow(window)
        core, boxes = relative(tile.core, window), ndimage.find_objects(numbers)
        present = [n for n in np.unique(numbers[core]) if n and scores[n - 1] >= 0.5]
        safe = relative(grown(tile.core, margin * 3 // 4, plane.size), window)
        if all(_inside(boxes[n - 1], safe) for n in present):
            break
        if margin == LAST_MARGIN:
            raise InputError(
                f"Image {plane.image.name!r} has an object over {LONGEST} working "
                "pixels long, which is the limit in an image this large: raise `downsample`."
            )
        margin *= 2
    found = []
    for number in present:
        box = boxes[number - 1]
        middles = (((a.start + a.stop) // 2, b) for a, b in zip(box, core, strict=True))
        if all(axis.start - SEAM <= at < axis.stop + SEAM for at, axis in middles):
            corner = [a.start + b.start for a, b in zip(box, window, strict=True)]
            if pixels := _in_image(plane, numbers[box] == number, corner):
                found.append((pixels, float(scores[number - 1])))
    return found


def _inside(box: Box, outer: Box) -> bool:
    return all(b.start <= a.start and a.stop <= b.stop for a, b in zip(box, outer, strict=True))


def _in_image(plane: Plane, mask: NDArray[np.bool_], corner: list[int]) -> PixelSet | None:
    """Carry a mask of working pixels to the image's own, with a smooth outline."""
    spacing = plane.grid.spacing
    if spacing == (1, 1):
        return PixelSet.crop(mask, (corner[0], corner[1]))
    step, origin, places = max(int(min(spacing) / 4), 1), [], []
    for start, count, scale, size in zip(corner, mask.shape, spacing, plane.size, strict=True):
        first = int(start * scale) // step * step
        last = min(math.ceil((start + count) * scale), round(size * scale))
        centres = (np.arange(first, last - step + 1, step) + step / 2) / scale - 0.5
        origin.append(first)
        places.append(centres.clip(0, size - 1) - start)
    mesh = np.meshgrid(*places, indexing="ij")
    shares = ndimage.map_coordinates(mask.astype(np.float32), mesh, order=1, mode="grid-constant")
    return PixelSet.crop(shares > 0.5, (origin[0], origin[1]), step)
