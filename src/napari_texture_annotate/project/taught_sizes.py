"""How small a region of each label may be, going by the marks."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..classify.memory import Memory
from ..classify.training_set import TrainingSet
from ..features.depth import volume_of, z_step
from ..features.grid import CELL

LARGEST_SPECK = CELL**2
"""In working pixels. However broad the marks are, a region of a whole cell stays."""
SLIPS = 0.1
"""The share of a label's marks, the smallest ones, that may be slips or leftovers."""
PART_OF_MARK = 0.5
"""A region counts as being like a mark from this part of its size."""


def taught_sizes(examples: TrainingSet, memories: Mapping[int, Memory]) -> dict[int, int]:
    """Return for 0 and each label value the fewest working pixels of a region that stays.

    A mark shows that regions of about its size matter. A negative shows that for all other values.
    """
    cells, (marks, areas), sizes = examples.cells, _whole_marks(examples), {}
    values, negative = cells.values[marks], cells.negative[marks]
    for value in 0, *np.unique(cells.values).tolist():
        least = min(memories[value].min_size, LARGEST_SPECK) if value in memories else LARGEST_SPECK
        for telling in (values == value) & ~negative, (values != value) & negative:
            if len(found := np.sort(areas[telling])):
                least = min(least, int(found[int(SLIPS * (len(found) - 1))] * PART_OF_MARK))
        sizes[value] = least
    return sizes


def _whole_marks(examples: TrainingSet) -> tuple[NDArray, NDArray]:
    """Return a row of the cells for each mark, and its size. In a volume, that is in voxels."""
    cells, planes = examples.cells, [tile.plane for tile in examples.tiles]
    heads = np.flatnonzero((cells.ranks == 0) & (cells.sources >= 0))
    if all(z_step(image) is None for image in {plane.image for plane in planes}):
        return heads, cells.sizes[heads]
    volumes, positions = dict[object, int](), []
    for plane in planes:
        image, index = plane.image, plane.index
        own = [index] if z_step(image) is None else volume_of(image, index)
        positions.append((volumes.setdefault((image, own[0]), len(volumes)), own.index(index)))
    rows = np.flatnonzero(cells.sources >= 0)
    volume, z = np.array(positions)[cells.sources[rows]].T
    keys = np.array(
        [z, *cells.places[rows].T // CELL, cells.values[rows], cells.negative[rows], volume]
    )
    order = np.lexsort(keys)
    # Two marks are one if they hold the same cell of neighbouring planes.
    steps = np.diff(keys[:, order])
    above = (steps[0] == 1) & ~steps[1:].any(axis=0)
    marks = cells.marks[heads].searchsorted(cells.marks[rows[order]])
    links = coo_array(
        (np.ones(above.sum()), (marks[:-1][above], marks[1:][above])), (len(heads), len(heads))
    )
    whole = connected_components(links)[1]
    return heads[np.unique(whole, return_index=True)[1]], np.bincount(whole, cells.sizes[heads])
