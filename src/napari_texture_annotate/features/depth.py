"""Whether a stack is a volume, and how far apart its planes lie. Time is never a spatial axis."""

from __future__ import annotations

import math
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ..images import Image

PAIRS, SIDE = 5, 256
"""Without a Z spacing, so many pairs of neighbouring planes are compared in a window this wide."""
SHIFTS = (1, 2, 4, 8, 16)
IN_REGISTER = 0.9
"""Related planes differ by less than this share of what they do when one is shifted far."""

_STEPS: WeakKeyDictionary[Image, float | None] = WeakKeyDictionary()


def z_step(image: Image) -> float | None:
    """Return how many pixel widths apart a stack's planes lie, or None if it is no volume.

    The Z spacing or a layer's scale says so where it is known. Otherwise it is the shift, rounded
    to a power of two, at which a plane differs from itself as much as from the next. Unrelated
    pages give None.
    """
    if "Z" not in image.axes or image.header.length("Z") == 1:
        return None
    if image.z_spacing and image.pixel_size:
        return image.z_spacing / math.sqrt(math.prod(image.pixel_size))
    if image.z_aspect:
        return image.z_aspect
    if image not in _STEPS:
        _STEPS[image] = _step_by_likeness(image)
    return _STEPS[image]


def is_volume(image: Image) -> bool:
    """Tell whether an image has planes that belong together along Z."""
    return z_step(image) is not None


def volume_of(image: Image, plane: int) -> range:
    """Return the planes, counted flat over T and Z, that share a plane's time point."""
    depth = image.header.length("Z")
    stride = image.header.length("T") if image.plane_axes == "ZT" else 1
    first = plane - plane // stride % depth * stride
    return range(first, first + depth * stride, stride)


def _step_by_likeness(image: Image) -> float | None:
    window = [slice(max(n - SIDE, 0) // 2, min((n + SIDE) // 2, n)) for n in image.sizes[0]]
    shifts = [shift for shift in SHIFTS if 2 * shift < min(image.sizes[0])]
    if not shifts:
        return None
    firsts = np.linspace(0, image.header.length("Z") - 1, 2 * PAIRS + 1)[1::2].astype(int)
    within, between = np.zeros(len(shifts)), np.zeros(2)
    for first in np.unique(firsts).tolist():
        pair = volume_of(image, 0)[first : first + 2]
        one, other = (_centred(image, index, *window) for index in pair)
        within += [(_gap(one, one, by) + _gap(other, other, by)) / 2 for by in shifts]
        between += [_gap(one, other, by) for by in (0, shifts[-1])]
    if not between[0] < IN_REGISTER * between[1]:
        return None
    return 2.0 ** round(np.interp(between[0], np.maximum.accumulate(within), np.log2(shifts)))


def _centred(image: Image, index: int, rows: slice, columns: slice) -> NDArray:
    """Read a window less its mean, since sections differ in brightness."""
    values, valid = image.read(index, rows, columns)
    inside = np.ones(values.shape[1:], bool) if valid is None else valid
    values = np.where(inside, values, 0).astype(np.float64)
    return (values - values.sum(axis=(1, 2), keepdims=True) / max(inside.sum(), 1)) * inside


def _gap(one: NDArray, other: NDArray, shift: int) -> float:
    """Return the mean absolute difference when `other` is shifted down, and to the right."""
    height, width = one.shape[1:]
    down = one[:, shift:] - other[:, : height - shift]
    right = one[:, :, shift:] - other[:, :, : width - shift]
    return float(np.abs(down).mean() + np.abs(right).mean())
