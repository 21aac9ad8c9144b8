"""Scores for every pixel: those of the cells, enlarged, plus those of the pixel model.

The model's first layer is linear. So each level's features are weighed at their own coarse
resolution, and only the sums are enlarged, level by level. The cells' scores join them on the
way. Every pixel is computed alone and in a fixed order, so windows and bands do not matter.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..features.arrays import Floats
from ..features.compiled import row_kernel
from ..features.grid import CELL, Box, length, relative
from ..features.pixel_features import (
    ABSOLUTE_LEVELS,
    ALIGNMENT,
    LEVELS,
    Halves,
    PixelFeatures,
    widened,
)
from . import edges
from .pixel_model import PixelModel

CHUNK = 256
"""Columns at a time, so that a row of all layers stays in the processor's nearest cache."""
PASS = 8
"""Rows that `_add_products` weighs at a time."""
_NO_FEATURES = np.zeros((0, 0, 0), np.uint16)


def aligned(ys: NDArray, xs: NDArray) -> Box:
    """Return the smallest box around a mesh of pixels that every level divides."""
    return tuple(
        slice(int(at[0]) // ALIGNMENT * ALIGNMENT, (int(at[-1]) // ALIGNMENT + 1) * ALIGNMENT)
        for at in (ys, xs)
    )


@dataclass(frozen=True, eq=False)
class ScoreField:
    """Layers of scores over an aligned `box` of a tile. All pixels count from the tile's corner.

    Attributes
    ----------
    cells, looks
        (layers, rows + 2, columns + 2): the box's cells, with a ring around them.
    colours
        Of the tile, as `Guide.colours` gives them with the looks. None for a blind guide.
    features, weights, offsets
        The tile's levels, (units, layers of that level) for each, and (units,).
    output
        (labels, units): what the hidden units add to the first layers.
    """

    box: Box
    cells: Floats
    looks: Floats
    colours: Floats | None
    features: tuple[Halves, ...]
    weights: tuple[Floats, ...]
    offsets: Floats
    output: Floats

    @classmethod
    def of(
        cls,
        box: Box,
        cells: Floats,
        looks: Floats,
        colours: Floats | None,
        model: PixelModel,
        features: PixelFeatures | None,
    ) -> ScoreField:
        """The `model`, which needs `features` unless it is empty, adds to the first layers."""
        if features is None:
            none = np.zeros((0, 0), np.float32)
            return cls(
                box,
                cells,
                looks,
                colours,
                (_NO_FEATURES,) * LEVELS,
                (none,) * LEVELS,
                model.offsets,
                none,
            )
        *levels, absolute = np.split(model.hidden, np.cumsum([len(f) for f in features.levels]))
        weights = [level.T.copy() for level in levels]
        offsets = model.offsets
        for level, own in zip(
            ABSOLUTE_LEVELS, np.split(absolute, len(ABSOLUTE_LEVELS)), strict=True
        ):
            weights[level][:, : len(own)] += own.T * features.spread
            offsets = offsets + features.centre @ own
        weights, output = list(map(_padded, weights)), _padded(model.output.T)
        cells[: len(model.biases)] += model.biases[:, None, None]
        return cls(box, cells, looks, colours, features.levels, tuple(weights), offsets, output)

    def values(self, ys: NDArray, xs: NDArray) -> Floats:
        """Return (layers, ys, xs) for a mesh of ascending pixels."""
        box = aligned(ys, xs)
        out = np.empty((len(self.cells), len(ys), length(box[1])), np.float32)
        _finest_level(*self._arguments(box, ys), out, np.empty((0, 0), np.uint8))
        return _columns(out, xs - box[1].start)

    def winners(self, ys: NDArray, xs: NDArray, names: NDArray) -> NDArray:
        """Return `names[1 + n]` where n is the highest layer but the last, the first on a tie.

        It is 0 where that layer is not above both zero and minus the last layer.
        """
        box = aligned(ys, xs)
        out = np.empty((len(ys), length(box[1])), np.uint8)
        _finest_level(*self._arguments(box, ys), np.empty((0, 0, 0), np.float32), out)
        out = _columns(out, xs - box[1].start)
        return out if names[-1] == len(names) - 1 else names[out]

    def _arguments(self, box: Box, ys: NDArray) -> tuple:
        """Descend the pyramid to its last level but one."""
        ring = [(length(axis) >> LEVELS) + 2 for axis in box]
        sums = np.empty((len(self.offsets), *ring), np.float32)
        sums[:] = self.offsets[:, None, None]
        work = _scratch(max(len(self.offsets), *map(len, self.features)))
        for level in range(LEVELS - 1, 0, -1):
            corner, ring = (axis.start >> level for axis in box), [2 * n - 2 for n in ring]
            layers = len(self.offsets) + len(self.cells) * (level == edges.LEVEL)
            finer = np.empty((layers, ring[0] * ring[1]), np.float32)
            _finer_level(sums, self.features[level], *corner, self.weights[level], work, finer)
            sums = finer.reshape(layers, *ring)
        own = [slice(a.start // CELL, a.stop // CELL + 2) for a in relative(box, self.box)]
        colours, top, left = self.colours, *(axis.start >> edges.LEVEL for axis in box)
        if colours is None:
            colours, top, left = np.zeros((3, *sums.shape[1:]), np.float32), 0, 0
        cells, looks = (each[:, *own].copy() for each in (self.cells, self.looks))
        edges.enlarge(cells, looks, colours, top, left, sums[len(self.offsets) :])
        corner, rows = (axis.start for axis in box), ys - box[0].start
        return (
            sums,
            self.features[0],
            *corner,
            self.weights[0],
            self.output,
            rows,
            work,
            _scratch(len(sums)),
        )


def _columns(array: NDArray, xs: NDArray) -> NDArray:
    if xs[-1] - xs[0] == len(xs) - 1:
        return array[..., xs[0] : xs[-1] + 1]
    return array.take(xs, axis=-1)


def _padded(weights: Floats) -> Floats:
    """Add columns of zeros, up to a whole number of passes of `_add_products`."""
    out = np.zeros((len(weights), -(-weights.shape[1] // PASS) * PASS), np.float32)
    out[:, : weights.shape[1]] = weights
    return out


def _scratch(rows: int) -> Floats:
    return np.zeros((rows + PASS, CHUNK + 16), np.float32)


@row_kernel
def _row(
    coarser: Floats,
    features: Halves,
    top: int,
    left: int,
    weights: Floats,
    y: int,
    start: int,
    count: int,
    work: Floats,
    out: Floats,
    at: int,
) -> None:
    """Compute `count` columns of a level's row `y`, from the even column `start` on, ring included.

    That is the coarser level enlarged bilinearly, plus the weighted features in the first layers.
    It goes to (layers, columns) `out`, from column `at` on.
    """
    near, far = np.float32(0.75), np.float32(0.25)
    upper, lower = (far, near) if y % 2 else (near, far)
    between = work[0]
    for layer in range(len(coarser)):
        above = coarser[layer, y // 2, start // 2 :]
        below = coarser[layer, y // 2 + 1, start // 2 :]
        for x in range(count // 2 + 1):
            between[x] = upper * above[x] + lower * below[x]
        target = out[layer, at:]
        for x in range(count // 2):
            target[2 * x] = near * between[x] + far * between[x + 1]
            target[2 * x + 1] = far * between[x] + near * between[x + 1]
    for feature in range(len(features)):
        source, target = features[feature, top + y, left + start :], work[feature]
        for x in range(count):
            target[x] = widened(source[x])
    _add_products(weights, work, count, out, at)


@row_kernel
def _add_products(weights: Floats, rows: Floats, count: int, out: Floats, at: int) -> None:
    """Add `count` columns of weights @ rows to `out`, from column `at` on."""
    for first in range(0, weights.shape[1], PASS):
        some = rows[first:]
        a, b, c, d, e, f, g, h = (
            some[0],
            some[1],
            some[2],
            some[3],
            some[4],
            some[5],
            some[6],
            some[7],
        )
        for layer in range(len(weights)):
            own, target = weights[layer, first:], out[layer, at:]
            p, q, r, s, t, u, v, w = own[0], own[1], own[2], own[3], own[4], own[5], own[6], own[7]
            for x in range(count):
                total = target[x] + p * a[x] + q * b[x] + r * c[x] + s * d[x]
                target[x] = total + (t * e[x] + u * f[x] + v * g[x] + w * h[x])


@row_kernel
def _finer_level(
    coarser: Floats,
    features: Halves,
    top: int,
    left: int,
    weights: Floats,
    work: Floats,
    out: Floats,
) -> None:
    """Fill the first layers of `out`, which is (layers, rows * columns) of the next level."""
    width = 2 * coarser.shape[2] - 2
    for y in range(2 * coarser.shape[1] - 2):
        for start in range(0, width - 2, CHUNK):
            count = width - start if width - start <= CHUNK + 2 else CHUNK
            _row(
                coarser, features, top, left, weights, y, start, count, work, out, y * width + start
            )


@row_kernel
def _finest_level(
    coarser: Floats,
    features: Halves,
    top: int,
    left: int,
    weights: Floats,
    output: Floats,
    rows: NDArray,
    work: Floats,
    sums: Floats,
    values: Floats,
    winners: NDArray,
) -> None:
    """Finish some rows, and write them to whichever of `values` and `winners` is not empty."""
    units, width, zero = len(weights), 2 * coarser.shape[2] - 4, np.float32(0)
    scores, best, leader = sums[units : len(coarser)], work[0], work[1]
    for i in range(len(rows)):
        for start in range(0, width, CHUNK):
            count = min(CHUNK, width - start)
            # Typed as variables, since numba compiles a callee again for each constant.
            first = np.intp(0)
            _row(
                coarser,
                features,
                top,
                left,
                weights,
                rows[i] + 1,
                start,
                count + 2,
                work,
                sums,
                first,
            )
            for unit in range(units):
                source, target = sums[unit, 1:], work[unit]
                for x in range(count):
                    target[x] = max(source[x], zero)
            _add_products(output, work, count, scores, first + 1)
            for layer in range(len(values)):
                source, target = scores[layer, 1:], values[layer, i, start:]
                for x in range(count):
                    target[x] = source[x]
            if len(winners):
                gate, winner = scores[len(scores) - 1, 1:], winners[i, start:]
                for x in range(count):
                    best[x], leader[x] = max(-gate[x], zero), zero
                for layer in range(len(scores) - 1):
                    source, number = scores[layer, 1:], np.float32(layer + 1)
                    for x in range(count):
                        leader[x] = max(leader[x], number if source[x] > best[x] else zero)
                        best[x] = max(best[x], source[x])
                for x in range(count):
                    winner[x] = np.int32(leader[x])
