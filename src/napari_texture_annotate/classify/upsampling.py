"""Carrying scores from cells to pixels, under the guidance of the image.

A pixel's score mixes those of the four cells around it, each by how near it is and how much it
looks like the pixel, and adds the term of the pixel's own colour. That is linear in the scores, so
each model's term can be carried the same way.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..features.colour_codes import CODEBOOK
from ..features.compiled import Floats, inlined, kernel
from ..features.grid import CELL

SOFTNESS = 0.4
"""Added to a cell's variance, so that slight shades in a flat place draw no edges."""
_CODEBOOK = np.ascontiguousarray(CODEBOOK.T)


@dataclass(frozen=True, eq=False)
class Field:
    """Some layers of scores over a window of a tile."""

    scores: Floats
    """(rows, columns, layers). Cell (1, 1) starts at pixel (0, 0): there is a ring around."""
    looks: Floats
    """(rows, columns, 4), as in `ColourCodes`."""
    by_code: Floats
    """(codes, layers): what a pixel's own colour adds."""
    codes: NDArray[np.uint16]
    """The tile's codes, and in them the corner of the window."""
    corner: tuple[int, int]

    def decider(self, names: NDArray) -> Callable[[NDArray, NDArray], NDArray]:
        """Return a function that names each pixel's highest layer, the first on a tie."""
        contenders = _contenders(self.scores, np.ascontiguousarray(self.by_code.T))
        return lambda ys, xs: _winners(*self._arguments(ys, xs), *contenders, names)

    def values(self, ys: NDArray, xs: NDArray) -> Floats:
        """Return all scores on a grid of tile pixels, as (ys, xs, layers)."""
        return _values(*self._arguments(ys, xs))

    def _arguments(self, ys: NDArray, xs: NDArray) -> tuple:
        return self.scores, self.looks, self.by_code, self.codes, _CODEBOOK, ys, xs, *self.corner


@inlined
def _weight(looks: Floats, row: int, column: int, a: float, b: float, c: float) -> np.float32:
    da, db, dc = a - looks[row, column, 0], b - looks[row, column, 1], c - looks[row, column, 2]
    spread = looks[row, column, 3] + np.float32(SOFTNESS)
    gap = spread + da * da + db * db + dc * dc
    return spread / (gap * gap)


@inlined
def _weights(looks: Floats, codebook: Floats, code: int, y: int, x: int) -> tuple:
    """Return the weights of the four cells around a pixel, which sum to one."""
    row, column = (
        np.uintp(y + CELL // 2) // np.uintp(CELL),
        np.uintp(x + CELL // 2) // np.uintp(CELL),
    )
    down = (np.float32((y + CELL // 2) % CELL) + np.float32(0.5)) / np.float32(CELL)
    right = (np.float32((x + CELL // 2) % CELL) + np.float32(0.5)) / np.float32(CELL)
    up, left, next_row, next_column = (
        np.float32(1) - down,
        np.float32(1) - right,
        row + np.uintp(1),
        column + np.uintp(1),
    )
    a, b, c = codebook[code, 0], codebook[code, 1], codebook[code, 2]
    first = up * left * _weight(looks, row, column, a, b, c)
    second = up * right * _weight(looks, row, next_column, a, b, c)
    third = down * left * _weight(looks, next_row, column, a, b, c)
    fourth = down * right * _weight(looks, next_row, next_column, a, b, c)
    share = np.float32(1) / (first + second + third + fourth)
    return (
        row,
        column,
        next_row,
        next_column,
        first * share,
        second * share,
        third * share,
        fourth * share,
    )


@inlined
def _score(scores: Floats, weights: tuple, layer: int) -> np.float32:
    row, column, next_row, next_column, first, second, third, fourth = weights
    above = first * scores[row, column, layer] + second * scores[row, next_column, layer]
    return (
        above
        + third * scores[next_row, column, layer]
        + fourth * scores[next_row, next_column, layer]
    )


@kernel
def _contenders(scores: Floats, by_layer: Floats) -> tuple[NDArray, NDArray]:
    """List the layers that could win somewhere between each four cells, and count them."""
    layers = scores.shape[2]
    swing = np.zeros((layers, layers), np.float32)
    for leader in range(layers):
        for layer in range(layers):
            most = by_layer[layer, 0] - by_layer[leader, 0]
            for code in range(by_layer.shape[1]):
                most = max(most, by_layer[layer, code] - by_layer[leader, code])
            swing[leader, layer] = most + np.float32(1e-4)
    rows, columns = scores.shape[0] - 1, scores.shape[1] - 1
    lists, counts = np.empty((rows, columns, layers), np.uint8), np.zeros((rows, columns), np.int32)
    for y in range(rows):
        for x in range(columns):
            leader = 0
            for layer in range(layers):
                if scores[y, x, layer] > scores[y, x, leader]:
                    leader = layer
            for layer in range(layers):
                lead = min(
                    scores[y, x, leader] - scores[y, x, layer],
                    scores[y, x + 1, leader] - scores[y, x + 1, layer],
                    scores[y + 1, x, leader] - scores[y + 1, x, layer],
                    scores[y + 1, x + 1, leader] - scores[y + 1, x + 1, layer],
                )
                if lead <= swing[leader, layer]:
                    lists[y, x, counts[y, x]] = layer
                    counts[y, x] += 1
    return lists, counts


@kernel
def _winners(
    scores: Floats,
    looks: Floats,
    by_code: Floats,
    codes: NDArray,
    codebook: Floats,
    ys: NDArray,
    xs: NDArray,
    top: int,
    left: int,
    lists: NDArray,
    counts: NDArray,
    names: NDArray,
) -> NDArray:
    out = np.empty((len(ys), len(xs)), names.dtype)
    for i in range(len(ys)):
        y, source, target = ys[i] - top, codes[ys[i]], out[i]
        row = np.uintp(y + CELL // 2) // np.uintp(CELL)
        for j in range(len(xs)):
            x = xs[j] - left
            column = np.uintp(x + CELL // 2) // np.uintp(CELL)
            winner = lists[row, column, 0]
            if counts[row, column] > 1:
                code = source[np.uintp(xs[j])]
                weights = _weights(looks, codebook, code, y, x)
                best = _score(scores, weights, winner) + by_code[code, winner]
                for place in range(1, counts[row, column]):
                    layer = lists[row, column, np.uintp(place)]
                    score = _score(scores, weights, layer) + by_code[code, layer]
                    winner, best = (layer if score > best else winner), max(score, best)
            target[j] = names[winner]
    return out


@kernel
def _values(
    scores: Floats,
    looks: Floats,
    by_code: Floats,
    codes: NDArray,
    codebook: Floats,
    ys: NDArray,
    xs: NDArray,
    top: int,
    left: int,
) -> Floats:
    out = np.empty((len(ys), len(xs), scores.shape[2]), np.float32)
    for i in range(len(ys)):
        for j in range(len(xs)):
            code = codes[ys[i], xs[j]]
            weights = _weights(looks, codebook, code, ys[i] - top, xs[j] - left)
            for layer in range(scores.shape[2]):
                out[i, j, layer] = _score(scores, weights, layer) + by_code[code, layer]
    return out
