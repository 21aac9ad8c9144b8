"""TSW: the tree-structured wavelet transform, which splits only the bands that hold energy."""

from __future__ import annotations

import numpy as np

from ..arrays import Floats
from ..compiled import kernel
from ..metrics import euclidean
from .base import Piece, TextureModel, grey_patches

MAX_LEVELS = 4
MIN_BAND = 4
"""The side of the smallest band whose energy is worth estimating."""
FAIR_SHARE = 0.3
"""A band is split if its energy is at least this part of the largest on its level."""

_ROOT3 = np.sqrt(3)
_LOW = tuple(np.float32(tap / 32**0.5) for tap in (1 + _ROOT3, 3 + _ROOT3, 3 - _ROOT3, 1 - _ROOT3))


def energy_map(patches: Floats) -> Floats:
    """Map grey (count, size, size) to (count, 4 ** levels), with Daubechies' four-tap wavelet.

    A band's energy is its mean absolute value. One that is not split lends its energy to all the
    finest bands inside it, so that trees of any shape compare, and dominant bands count most.
    """
    count, size, _ = patches.shape
    levels = min(MAX_LEVELS, max((size // MIN_BAND).bit_length() - 1, 1))
    side = size >> levels << levels
    # With the patches as the last axis, one vector instruction works on many of them.
    bands = np.ascontiguousarray(patches[:, :side, :side].transpose(1, 2, 0))[None]
    bands = bands - bands.mean(axis=(1, 2), keepdims=True)
    energy, open_ = np.zeros((1, count), np.float32), np.ones((1, count), bool)
    for _ in range(levels):
        bands, finer = _split(bands)
        open_ = np.repeat(open_, 4, axis=0)
        energy = np.where(open_, finer, np.repeat(energy, 4, axis=0))
        open_ &= energy >= FAIR_SHARE * (energy * open_).max(axis=0)
    return energy.T


@kernel
def _split(bands: Floats) -> tuple[Floats, Floats]:
    """Split each of (bands, side, side, patches) in four, wrapping around; add their energies."""
    number, side, _, count = bands.shape
    half = side // 2
    out = np.empty((4 * number, half, half, count), np.float32)
    energy = np.zeros((4 * number, count), np.float32)
    rows = np.empty((2, side, count), np.float32)
    for band in range(number):
        source = bands[band].reshape(side, side * count)
        for y in range(half):
            _filter(source, y, rows[0].reshape(-1), rows[1].reshape(-1))
            for vertical in range(2):
                first = 4 * band + 2 * vertical
                for x in range(half):
                    _filter(rows[vertical], x, out[first, y, x], out[first + 1, y, x])
    for band in range(4 * number):
        values, total = out[band].reshape(half * half, count), energy[band]
        for position in range(half * half):
            for i in range(count):
                total[i] += abs(values[position, i])
    energy /= half * half
    return out, energy


@kernel
def _filter(lines: Floats, position: int, low: Floats, high: Floats) -> None:
    side, start = len(lines), 2 * position
    a, b, c, d = (start - 1) % side, start, start + 1, (start + 2) % side
    h0, h1, h2, h3 = _LOW
    for i in range(len(low)):
        low[i] = h0 * lines[a, i] + h1 * lines[b, i] + h2 * lines[c, i] + h3 * lines[d, i]
    for i in range(len(low)):
        high[i] = h3 * lines[a, i] - h2 * lines[b, i] + h1 * lines[c, i] - h0 * lines[d, i]


def _describe(piece: Piece) -> Floats:
    # The root evens out the spread of estimates, which grows with the energy.
    return np.sqrt(piece.each_patch(lambda patches: energy_map(grey_patches(patches))))


TSW = TextureModel(
    "TSW",
    "Which spatial frequencies and directions dominate a patch.",
    _describe,
    step=None,
    metric=euclidean,
    weight=0.5,
)
