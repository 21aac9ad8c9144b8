"""Putting windows of a plane together from the tiles that they touch."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..parallel import parallel_map
from .grid import Box, Plane, Tile, length, relative


def by_tile(
    plane: Plane, pixels: Sequence[NDArray], dtype: DTypeLike, compute: Callable[..., NDArray]
) -> NDArray:
    """Fill a mesh of working `pixels`, ascending on each axis, by `compute(tile, *its_part)`."""
    parts = [
        tuple(zip(*runs, strict=True)) for runs in product(*map(runs_of, pixels, plane.grid.tile))
    ]

    def answer(part: tuple) -> NDArray:
        position, box = part
        return compute(Tile(plane, position), *map(np.ndarray.__getitem__, pixels, box))

    answers = parallel_map(answer, parts)
    if len(answers) == 1:
        return answers[0].astype(dtype, copy=False)
    out = np.empty(tuple(map(len, pixels)), dtype)
    for (_, box), found in zip(parts, answers, strict=True):
        out[box] = found
    return out


def by_cell(plane: Plane, cells: Box, layers: Callable[[Tile], NDArray]) -> NDArray:
    """Join a box of cells from the tiles that it touches, each of which gives (layers, *cells)."""
    sides, out = plane.grid.cell, None
    pixels = tuple(slice(a.start * n, a.stop * n) for a, n in zip(cells, sides, strict=True))
    for tile in plane.tiles(pixels):
        own, values = tile.covering(sides), layers(tile)
        shared = tuple(
            slice(max(a.start, b.start), min(a.stop, b.stop))
            for a, b in zip(own, cells, strict=True)
        )
        if out is None:
            out = np.empty((len(values), *map(length, cells)), values.dtype)
        out[:, *relative(shared, cells)] = values[:, *relative(shared, own)]
    assert out is not None
    return out


def runs_of(coordinates: NDArray, side: int) -> Iterator[tuple[int, slice]]:
    """Split ascending coordinates by the stretch of `side` that each lies in, and number those."""
    numbers = coordinates // side
    starts = [0, *(np.flatnonzero(np.diff(numbers)) + 1).tolist()]
    for start, stop in zip(starts, [*starts[1:], len(numbers)], strict=True):
        yield int(numbers[start]), slice(start, stop)
