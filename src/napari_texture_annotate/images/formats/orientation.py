"""Turning planes as a file's EXIF or TIFF orientation says."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..header import Header, Index

# By orientation: whether to swap rows and columns, and then which of them to reverse.
_TURNS = {
    2: (False, "X"),
    3: (False, "YX"),
    4: (False, "Y"),
    5: (True, ""),
    6: (True, "X"),
    7: (True, "YX"),
    8: (True, "Y"),
}


def turned(header: Header, orientation: int) -> Header:
    """Describe the stored planes as they are shown."""
    if orientation not in _TURNS:
        return header
    header = replace(header, orientation=int(orientation), data_bar=0)
    if not _TURNS[orientation][0]:
        return header
    shapes = tuple(_swapped(shape, header.axes) for shape in header.shapes)
    size = header.pixel_size
    return replace(header, shapes=shapes, pixel_size=size and (size[1], size[0]))


def read_turned(
    header: Header, level: int, index: Index, read: Callable[[int, Index], NDArray]
) -> NDArray:
    """Read a box of the planes as they are shown, by a `read` of them as they are stored."""
    swap, letters = _TURNS.get(header.orientation, (False, ""))
    reverse, box = tuple(map(header.axes.index, letters)), list(index)
    for at in reverse:
        length = header.shapes[level][at]
        box[at] = slice(length - box[at].stop, length - box[at].start)
    if not swap:
        return np.flip(read(level, tuple(box)), reverse)
    values = read(level, _swapped(box, header.axes))
    return np.flip(values.swapaxes(*map(header.axes.index, "YX")), reverse)


def _swapped(items: Sequence, axes: str) -> tuple:
    out, (y, x) = list(items), map(axes.index, "YX")
    out[y], out[x] = out[x], out[y]
    return tuple(out)
