"""MSAR: how well, and how, each grey pixel is predicted by its neighbours at three scales."""

from __future__ import annotations

import numpy as np

from ..arrays import Floats
from ..compiled import inlined, summing_kernel
from ..metrics import mahalanobis
from .base import TextureModel, grey_patches

DISTANCES = (1, 2, 4)
NOISE = 1e-3
"""A floor on the residual's spread, and through its square a ridge that keeps flat patches tame."""


@summing_kernel
def coefficients(patches: Floats) -> Floats:
    """Map grey (count, size, size) to (count, 15).

    At each distance: the least-squares weights of the pairs of opposite neighbours across, down,
    and on the two diagonals, then the logarithm of the residual's spread.
    """
    count, size, _ = patches.shape
    out = np.empty((count, 5 * len(DISTANCES)), np.float32)
    centred, products = np.empty(size * size, np.float32), np.empty((5, 5))
    for scale, wanted in enumerate(DISTANCES):
        distance = min(wanted, size // 4)
        inside = np.zeros((size, size), np.float32)
        inside[distance:-distance, distance:-distance] = 1 / (size - 2 * distance) ** 2
        for patch in range(count):
            values, total = patches[patch].reshape(-1), np.float32(0)
            for i in range(size * size):
                total += values[i]
            mean = np.float32(total / size**2)
            for i in range(size * size):
                centred[i] = values[i] - mean
            _mean_products(centred, inside.reshape(-1), size, distance, products)
            _solve(products, out[patch, 5 * scale : 5 * scale + 5])
    return out


@inlined
def _mean_products(
    values: Floats, inside: Floats, size: int, distance: int, out: np.ndarray
) -> None:
    """Fill the lower triangle of the second moments of (pair a, b, c, d, centre pixel p)."""
    # One long loop over the flattened patch vectorises; `inside` zeroes where rows wrap around.
    down = distance * size
    start = down + distance
    centre, weight = values[start:], inside[start:]
    west, east = values[down:], values[start + distance :]
    north, south = values[distance:], values[start + down :]
    north_east, south_west, south_east = (
        values[2 * distance :],
        values[2 * down :],
        values[2 * start :],
    )
    aa = ba = bb = ca = cb = cc = da = db = dc = dd = pa = pb = pc = pd = pp = np.float32(0)
    for i in range(len(values) - 2 * start):
        a, b, p = west[i] + east[i], north[i] + south[i], centre[i]
        c, d = values[i] + south_east[i], north_east[i] + south_west[i]
        wa, wb, wc, wd, wp = (
            weight[i] * a,
            weight[i] * b,
            weight[i] * c,
            weight[i] * d,
            weight[i] * p,
        )
        aa, ba, bb = aa + wa * a, ba + wb * a, bb + wb * b
        ca, cb, cc = ca + wc * a, cb + wc * b, cc + wc * c
        da, db, dc, dd = da + wd * a, db + wd * b, dc + wd * c, dd + wd * d
        pa, pb, pc, pd, pp = pa + wp * a, pb + wp * b, pc + wp * c, pd + wp * d, pp + wp * p
    moments, position = (aa, ba, bb, ca, cb, cc, da, db, dc, dd, pa, pb, pc, pd, pp), 0
    for row in range(5):
        for column in range(row + 1):
            out[row, column] = moments[position]
            position += 1


@inlined
def _solve(moments: np.ndarray, out: Floats) -> None:
    """Regress the last variable on the others. Its Cholesky pivot is the residual's spread."""
    for row in range(5):
        for column in range(row + 1):
            left = moments[row, column]
            for earlier in range(column):
                left -= moments[row, earlier] * moments[column, earlier]
            if column < row:
                moments[row, column] = left / moments[column, column]
            else:
                moments[row, row] = np.sqrt(max(left, 0) + NOISE**2 + 1e-5 * moments[row, row])
    for row in range(3, -1, -1):
        left = moments[4, row]
        for later in range(row + 1, 4):
            left -= moments[later, row] * out[later]
        out[row] = left / moments[row, row]
    out[4] = np.log(moments[4, 4])


MSAR = TextureModel(
    "MSAR",
    "The grain of a patch: how each pixel follows from its neighbours, at three scales.",
    lambda piece: piece.each_patch(lambda patches: coefficients(grey_patches(patches))),
    step=None,
    metric=mahalanobis,
    weight=1.5,
)
