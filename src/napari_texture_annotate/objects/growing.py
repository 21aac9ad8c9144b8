"""Growing seeds into objects, a tile at a time and without seams."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..errors import InputError
from ..features.grid import TILE, Box, Plane, Tile, grown, relative
from ..images.pixel_set import PixelSet

BOUNDED_MARGIN, FIRST_MARGIN, LAST_MARGIN = 8, 64, TILE
LONGEST = LAST_MARGIN * 3 // 4
SEAM = 2
"""A tile also reports objects centred this far outside it, lest both tiles disown one."""


class Grown(NamedTuple):
    """The objects in a window of working pixels."""

    numbers: NDArray[np.integer]
    """Each pixel's object, counted from 1."""
    scores: NDArray
    """By object, from 0.5 to 1. One with a lower score is left out."""


def objects_of(
    tile: Tile, grow: Callable[[Box], Grown], bounds: Box | None = None
) -> list[tuple[PixelSet, float]]:
    """Return the image pixels and the score of each object that is centred in a tile.

    The window that is given to `grow` widens until it shows those objects with room to spare.
    `bounds` promises that no object reaches outside them.
    """
    plane, part = tile.plane, overlap(tile.core, bounds) if bounds else tile.core
    margin = BOUNDED_MARGIN if part == bounds else FIRST_MARGIN
    while True:
        window = grown(part, margin, plane.size)
        numbers, scores = grow(window)
        core, boxes = relative(tile.core, window), ndimage.find_objects(numbers)
        seen = np.zeros(len(scores) + 1, bool)
        seen[numbers[relative(part, window)]] = True
        present = (1 + np.flatnonzero(seen[1:] & (scores >= 0.5))).tolist()
        safe = relative(grown(part, margin * 3 // 4, plane.size), window)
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
        centred = all(axis.start - SEAM <= at < axis.stop + SEAM for at, axis in middles)
        if centred and (pixels := _in_image(plane, numbers, number, box, window)):
            found.append((pixels, float(scores[number - 1])))
    return found


def overlap(box: Box, other: Box) -> Box:
    """Return what two boxes share."""
    pairs = zip(box, other, strict=True)
    return tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs)


def sampled(pixels: PixelSet, plane: Plane, box: Box) -> NDArray[np.bool_]:
    """Return a set of image pixels as a mask of a box of working pixels."""
    return pixels.sample(*plane.to_image(*(np.arange(axis.start, axis.stop) for axis in box)))


def interpolated(layers: NDArray, places: Sequence[NDArray]) -> NDArray[np.float32]:
    """Sample (layers, rows, columns) linearly on a mesh of `places`, repeating the border."""
    for axis, at in enumerate(places, 1):
        before = np.floor(at).astype(np.intp)
        share = (at - before).astype(np.float32).reshape(-1, *[1] * (len(places) - axis))
        first, second = (layers.take(before + n, axis, mode="clip") for n in (0, 1))
        layers = first * (1 - share) + second * share
    return layers


def image_mesh(plane: Plane, box: Box) -> tuple[tuple[int, int], int, list[NDArray]]:
    """Lay image pixels over a box of working pixels, more coarsely where that loses nothing.

    Returns their origin and step, and by axis where their centres lie in the box.
    """
    step, origin, places = max(int(min(plane.grid.spacing) / 4), 1), [], []
    for axis, scale in zip(box, plane.grid.spacing, strict=True):
        first, last = round(axis.start * scale), round(axis.stop * scale)
        origin.append(first - first % step)
        centres = np.arange(origin[-1], last - step + 1, step) + step / 2
        places.append(centres / scale - 0.5 - axis.start)
    return (origin[0], origin[1]), step, places


def _inside(box: Box, outer: Box) -> bool:
    return all(b.start <= a.start and a.stop <= b.stop for a, b in zip(box, outer, strict=True))


def _in_image(
    plane: Plane, numbers: NDArray, number: int, box: Box, window: Box
) -> PixelSet | None:
    """Carry the object in a box of a window to the image's own pixels, with a smooth outline."""
    if plane.grid.spacing == (1, 1):
        mask = numbers[box] == number
        mask.flags.writeable = False
        return PixelSet(mask, (box[0].start + window[0].start, box[1].start + window[1].start))
    box = grown(box, 1, numbers.shape)
    origin, step, places = image_mesh(plane, relative(box, relative(plane.whole, window)))
    shares = interpolated((numbers[box] == number)[None], places)[0]
    return PixelSet.crop(shares > 0.5, origin, step)
