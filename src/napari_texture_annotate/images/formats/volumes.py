"""What the readers of files that hold one plain array have in common."""

from __future__ import annotations

import math
import threading
from abc import ABC, abstractmethod

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from ..header import Header, Index

_KEPT_BYTES = 2**29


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
        spans = [(part.start, part.stop) for part in index]
        if "Z" in self.header.axes:
            z = self.header.axes.index("Z")
            start = index[z].start // self.depth * self.depth
            spans[z] = start, min(start + self.depth, self.header.length("Z"))
            size = math.prod(b - a for a, b in spans) * np.dtype(self.header.dtype).itemsize
            if self.depth > 1 and index[z].stop <= spans[z][1] and size <= _KEPT_BYTES:
                within = range(index[z].start - start, index[z].stop - start)
                return _slab(self, tuple(spans)).take(within, axis=z)
        return self._box(index)

    def _box(self, index: Index) -> NDArray:
        stored = tuple(index[at] for at in np.argsort(self.order))
        return self.stored(stored).transpose(self.order)


def usual_order(axes: str) -> list[int]:
    """Return the `order` that puts planes before Y and X, where napari looks for them."""
    return sorted(range(len(axes)), key=lambda at: "TZCYXS".find(axes[at]))


@cached(LRUCache(_KEPT_BYTES, lambda slab: slab.nbytes), condition=threading.Condition())
def _slab(reader: VolumeReader, spans: tuple[tuple[int, int], ...]) -> NDArray:
    return reader._box(tuple(slice(*span) for span in spans))
