"""Reading planes that are compressed together, without decoding them again for each."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from .header import Header, Index

_KEPT_BYTES = 2**29
_DEEPEST = 64
"""Of a deeper chunk, such as dask makes by itself, only so many planes are kept."""


def read_through_slab(
    owner: object, header: Header, level: int, index: Index, depth: int, read: Callable
) -> NDArray:
    """Return `read(index)`, from the kept slab of `depth` planes along Z if it lies in one.

    `owner` and `level` name the array among those whose slabs are kept.
    """
    if depth == 1 or "Z" not in header.axes:
        return read(index)
    z, spans = header.axes.index("Z"), [(part.start, part.stop) for part in index]
    start = index[z].start // depth * depth
    spans[z] = start, min(start + depth, header.length("Z", level))
    size = math.prod(b - a for a, b in spans) * np.dtype(header.dtype).itemsize
    if index[z].stop > spans[z][1] or size > _KEPT_BYTES:
        return read(index)
    within = range(index[z].start - start, index[z].stop - start)
    return _slab((owner, level), tuple(spans), read).take(within, axis=z)


def read_chunked(owner: object, header: Header, level: int, index: Index, array: Any) -> NDArray:
    """Read a box of any array. One of Zarr, dask or h5py says how its planes are chunked."""
    chunks = getattr(array, "chunksize", None) or getattr(array, "chunks", None)
    depth = chunks[header.axes.index("Z")] if chunks and "Z" in header.axes else 1
    depth = min(depth, _DEEPEST) if isinstance(depth, int) else 1
    return read_through_slab(owner, header, level, index, depth, lambda at: np.asarray(array[at]))


def _weight(slab: NDArray) -> int:
    # Slabs of the usual size fill 200 MB of the budget, and the largest still fits.
    return min(5 * slab.nbytes // 2, _KEPT_BYTES)


@cached(
    LRUCache(_KEPT_BYTES, _weight),
    key=lambda name, spans, read: (name, spans),
    condition=threading.Condition(),
)
def _slab(name: object, spans: tuple[tuple[int, int], ...], read: Callable) -> NDArray:
    return read(tuple(slice(*span) for span in spans))
