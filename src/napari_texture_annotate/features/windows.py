"""Putting windows of a plane together from the tiles that they touch."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..images.pixel_set import Window
from ..parallel import parallel_map
from .grid import CELL, TILE, Plane, Tile


def by_tile(
    plane: Plane,
    ys: NDArray,
    xs: NDArray,
    dtype: DTypeLike,
    compute: Callable[[Tile, NDArray, NDArray], NDArray],
) -> NDArray:
    """Fill a grid of ascending working pixels by calling `compute` for its part in each tile."""
    parts = [
        (Tile(plane, row, column), rows, columns)
        for row, rows in _runs(ys)
        for column, columns in _runs(xs)
    ]
    answers = parallel_map(lambda part: compute(part[0], ys[part[1]], xs[part[2]]), parts)
    if len(answers) == 1:
        return answers[0].astype(dtype, copy=False)
    out = np.empty((len(ys), len(xs)), dtype)
    for (_, rows, columns), answer in zip(parts, answers, strict=True):
        out[rows, columns] = answer
    return out


def by_cell(plane: Plane, cells: Window, layers: Callable[[Tile, Window], NDArray]) -> NDArray:
    """Join the (layers, rows, columns) that each tile gives for its part of a window of cells."""
    pieces = [
        [layers(Tile(plane, row, column), (rows, columns)) for column, columns in _cut(cells[1])]
        for row, rows in _cut(cells[0])
    ]
    return np.ascontiguousarray(np.concatenate([np.concatenate(row, 2) for row in pieces], 1))


def _cut(cells: slice) -> Iterator[tuple[int, slice]]:
    """Split a run of cells by tile, counting each part from its tile's first cell."""
    side = TILE // CELL
    for tile in range(cells.start // side, (cells.stop - 1) // side + 1):
        yield tile, slice(max(cells.start - tile * side, 0), min(cells.stop - tile * side, side))


def on_pixels(tile: Tile, values: NDArray, step: int, ys: NDArray, xs: NDArray) -> NDArray:
    """Look up, for a grid of pixels, values that the tile has for each square of `step`."""
    rows, columns = tile.grid(step)
    grid = values.reshape(tile.shape(step))
    return grid.take(ys // step - rows.start, axis=0).take(xs // step - columns.start, axis=1)


def _runs(coordinates: NDArray) -> Iterator[tuple[int, slice]]:
    tiles, starts = np.unique(coordinates // TILE, return_index=True)
    for tile, start, stop in zip(tiles, starts, [*starts[1:], len(coordinates)], strict=False):
        yield int(tile), slice(start, stop)
