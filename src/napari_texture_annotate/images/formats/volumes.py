"""What the readers of files that hold one plain array have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from ..header import Header, Index
from ..slabs import read_through_slab


class VolumeReader(ABC):
    """Reads an array whose axes may be stored in any order, and whose planes packed together."""

    header: Header
    order: list[int]
    """For each of the header's axes, which of the stored ones it is."""
    depth = 1
    """How many planes along Z are compressed together, and so are decoded once and kept."""

    @abstractmethod
    def stored(self, index: Index) -> NDArray:
        """Read a box along the stored axes."""

    def read(self, level: int, index: Index) -> NDArray:
        return read_through_slab(self, self.header, level, index, self.depth, self._box)

    def _box(self, index: Index) -> NDArray:
        stored = tuple(index[at] for at in np.argsort(self.order))
        return self.stored(stored).transpose(self.order)


def usual_order(axes: str) -> list[int]:
    """Return the `order` that puts planes before Y and X, where napari looks for them."""
    return sorted(range(len(axes)), key=lambda at: "TZCYXS".find(axes[at]))
