"""Marks that run through several planes of a volume, as those painted from the side do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..features.depth import is_volume, volume_of
from ..features.grid import CELL, CELL_DEPTH, Tile
from ..features.hashing import scramble
from .marks import ranks_in

if TYPE_CHECKING:
    from .training_set import ExampleCells


def joined_along_z(cells: ExampleCells, tiles: Sequence[Tile]) -> ExampleCells:
    """Make one mark of those that hold the same cell on neighbouring planes.

    Its size is then in voxels. Planes that share a layer of cells would vote twice, so they vote as
    much as one does. `cells.numbers` must count the rows.
    """
    planes = [tile.plane for tile in tiles]
    if not any(is_volume(plane.image) for plane in planes):
        return cells
    volumes, positions = dict[object, int](), []
    for plane in planes:
        own = volume_of(plane.image, plane.index) if is_volume(plane.image) else [plane.index]
        number = volumes.setdefault((plane.content, own[0]), len(volumes))
        positions.append((number, own.index(plane.index), plane.planes_in(CELL_DEPTH)))
    rows, count = np.flatnonzero(cells.sources >= 0), len(cells)
    volume, z, depth = np.array([*positions, (0, 0, 1)])[cells.sources].T
    keys = np.array([z, *cells.places.T // CELL, cells.values, cells.negative, volume])[:, rows]
    order = np.lexsort(keys)
    steps, marks = np.diff(keys[:, order]), cells.marks[rows[order]]
    above = (steps[0] == 1) & ~steps[1:].any(axis=0)
    links = coo_array((np.ones(above.sum()), (marks[:-1][above], marks[1:][above])), (count, count))
    whole = connected_components(links)[1][cells.marks]

    heads, firsts = cells.marks == cells.numbers, np.zeros(count, np.int64)
    firsts[whole[::-1]] = cells.numbers[::-1]
    sizes = np.bincount(whole, cells.sizes * heads).astype(np.int64)
    repeats = np.minimum(np.bincount(whole, heads)[whole], depth)
    votes = np.ceil(np.bincount(whole, cells.voting)[whole] / repeats)
    best = np.lexsort((scramble(cells.numbers), cells.ranks, ~cells.voting))
    voting = np.empty(count, bool)
    voting[best] = ranks_in(whole[best]) < votes[best]
    return replace(cells, marks=firsts[whole], sizes=sizes[whole], voting=voting)
