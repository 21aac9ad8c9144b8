"""Windows of a plane at another resolution."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .pixels import Pixels

Size = tuple[int, int]
Read = Callable[[slice, slice], Pixels]

_BLOCK = 1024
"""About how many stored pixels along each side are held at once."""
_MOSAIC_TILES = 8


def resample(read: Read, stored: Size, size: Size, rows: slice, columns: slice) -> Pixels:
    """Read a window of a plane of size `stored`, as it would be at `size`.

    Shrinking averages over each new pixel's area, and enlarging is linear. A pixel's weights
    depend on its place in the plane alone, so windows join without seams.
    """
    bands = []
    for window, old, new in zip((rows, columns), stored, size, strict=True):
        places = np.arange(window.start, window.stop, window.step)
        count = max(_BLOCK * new // (old * (window.step or 1)), 1)
        parts = [places[start : start + count] for start in range(0, len(places), count)]
        bands.append([_weights(part, old, new) for part in parts or [places]])
    return _joined([[_block(read, down, across) for across in bands[1]] for down in bands[0]])


def mosaic(read: Read, stored: Size, size: Size) -> Pixels:
    """Fill `size` with a grid of windows, each from the middle of the part that it stands for."""
    windows = []
    for old, new in zip(stored, size, strict=True):
        edges = np.unique(np.linspace(0, new, _MOSAIC_TILES + 1).astype(int)).tolist()
        starts = [((a + b) * old // new - (b - a)) // 2 for a, b in pairwise(edges)]
        lengths = np.diff(edges).tolist()
        windows.append([slice(at, at + n) for at, n in zip(starts, lengths, strict=True)])
    return _joined([[read(rows, columns) for columns in windows[1]] for rows in windows[0]])


def _weights(places: NDArray, old: int, new: int) -> tuple[slice, Any]:
    """Return the stored pixels that the new ones at `places` need, and their sparse weights."""
    from scipy.sparse import csr_array

    # In whole units, of which a stored pixel has 2 * new. A box as wide as the wider of the two
    # pixels gives the area's mean when shrinking, and linear interpolation when enlarging.
    unit, centres, reach = 2 * new, (2 * places[:, None] + 1) * old, max(old, new)
    low, high = np.maximum(centres - reach, 0), np.minimum(centres + reach, old * unit)
    taps = low // unit + np.arange(reach // new + 2)
    overlaps = np.minimum(high, (taps + 1) * unit) - np.maximum(low, taps * unit)
    used = overlaps > 0
    shares, taps = (overlaps / (high - low))[used].astype(np.float32), taps[used]
    span = slice(int(taps[0]), int(taps[-1]) + 1) if len(taps) else slice(0, 0)
    starts = np.concatenate([[0], used.sum(axis=1).cumsum()])
    shape = len(places), span.stop - span.start
    return span, csr_array((shares, taps - span.start, starts), shape)


def _block(read: Read, down: tuple[slice, Any], across: tuple[slice, Any]) -> Pixels:
    values, valid = read(down[0], across[0])

    def mixed(planes: NDArray) -> NDArray:
        exact = np.result_type(planes, np.float32)
        return np.stack([(across[1] @ (down[1] @ p.astype(exact)).T).T for p in planes])

    if valid is None:
        means = mixed(values)
    else:
        kept = 1 - mixed(~valid[None])[0]
        means = mixed(np.where(valid, values, 0)) / np.maximum(kept, 0.5)
        valid = kept >= 0.5
    if values.dtype.kind != "f":
        limits = np.iinfo(values.dtype)
        means = np.rint(means, out=means).clip(limits.min, limits.max, out=means)
    return Pixels.checked(means.astype(values.dtype, order="C"), valid)


def _joined(grid: list[list[Pixels]]) -> Pixels:
    if len(grid) == len(grid[0]) == 1:
        return grid[0][0]
    values = np.block([[part.values for part in row] for row in grid])
    if all(part.valid is None for row in grid for part in row):
        return Pixels(values, None)

    def validity(part: Pixels) -> NDArray:
        return np.ones(part.values.shape[1:], bool) if part.valid is None else part.valid

    return Pixels(values, np.block([[validity(part) for part in row] for row in grid]))
