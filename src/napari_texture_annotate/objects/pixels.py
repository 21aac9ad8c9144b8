"""Arithmetic on the pixel sets of objects."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from ..images.pixel_set import PixelSet, Window


def frame(sets: Iterable[PixelSet]) -> Window:
    """Return the smallest window that holds all sets, with a step that misses none of them."""
    sets = list(sets)
    starts = np.array([each.origin for each in sets])
    stops = np.array([[axis.stop for axis in each.bounds] for each in sets])
    step = int(np.gcd.reduce([*(each.step for each in sets), *(starts - starts[0]).flat]))
    (top, left), (bottom, right) = starts.min(axis=0).tolist(), stops.max(axis=0).tolist()
    return slice(top, bottom, step), slice(left, right, step)


def union(sets: Iterable[PixelSet]) -> PixelSet:
    first, *others = sets
    if not others:
        return first
    rows, columns = window = frame([first, *others])
    mask = np.any([each.within(window) for each in (first, *others)], axis=0)
    return PixelSet(mask, (rows.start, columns.start), rows.step)


def shared_area(one: PixelSet, other: PixelSet) -> int:
    if not one.meets(other.bounds):
        return 0
    window = frame([one, other])
    return int(np.count_nonzero(one.within(window) & other.within(window))) * window[0].step ** 2


def holds(pixels: PixelSet, point: Iterable[float]) -> bool:
    return bool(pixels.sample(*(np.array([round(value)]) for value in point))[0, 0])


def centre(pixels: PixelSet) -> NDArray:
    """Return the centroid (y, x)."""
    return coordinates(pixels, pixels.mask).mean(axis=0)


def coordinates(pixels: PixelSet, chosen: NDArray[np.bool_]) -> NDArray:
    """Return the image coordinates (y, x) of the middles of the `chosen` elements of a set."""
    return np.argwhere(chosen) * pixels.step + np.add(pixels.origin, (pixels.step - 1) / 2)
