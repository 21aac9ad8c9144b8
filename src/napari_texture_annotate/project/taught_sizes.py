"""How small a region of each label may be, going by the marks."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..classify.memory import Memory
from ..classify.training_set import TrainingSet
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
    cells, sizes = examples.cells, {}
    heads = (cells.marks == cells.numbers) & (cells.sources >= 0)
    values, negative, areas = cells.values[heads], cells.negative[heads], cells.sizes[heads]
    for value in 0, *np.unique(cells.values).tolist():
        least = min(memories[value].min_size, LARGEST_SPECK) if value in memories else LARGEST_SPECK
        for telling in (values == value) & ~negative, (values != value) & negative:
            if len(found := np.sort(areas[telling])):
                least = min(least, int(found[int(SLIPS * (len(found) - 1))] * PART_OF_MARK))
        sizes[value] = least
    return sizes
