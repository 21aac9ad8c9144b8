"""Labels without specks and holes, for any window of any plane.

Whether a region is small is a fact of the whole image or volume. A window is therefore cleaned with
its surroundings, which are widened for as long as one of its pixels depends on what lies beyond.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..features.cache import Memo
from ..features.depth import is_volume, volume_of
from ..features.grid import TILE, Box, Plane, Tile, grown, length, relative
from ..features.pixel_features import ALIGNMENT
from ..features.windows import runs_of
from ..parallel import parallel_map
from .specks import AFTER, BEFORE, BESIDE, first_pixels, sieve
from .state import State

SPECK_SPAN = (2, 12)
"""Unless the user chose a size, a region through more planes, or more rows or columns, is taken for
a piece of a line, and stays."""
CHUNK = 2 * TILE
"""The side of the largest window that is cleaned in one piece."""
PREDICTED_BYTES = 64 << 20
_ANY_SPAN = (2**62, 2**62)

Source = Callable[[Plane, NDArray, NDArray], NDArray]
"""Gives label values on a mesh of ascending working pixels, `ys` by `xs`."""


class Predictions:
    """Keeps what sources have answered, since windows and planes share their surroundings."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype, self._canvases = dtype, Memo(PREDICTED_BYTES)

    def box(self, name: Hashable, source: Source, plane: Plane, box: Box) -> NDArray:
        """Return a box of the source that has this name. Any thread may ask."""
        out = np.empty(tuple(map(length, box)), self._dtype)

        def copy(tile: Tile) -> None:
            part = tuple(
                slice(max(a.start, b.start), min(a.stop, b.stop))
                for a, b in zip(box, tile.core, strict=True)
            )
            out[relative(part, box)] = self._part(name, source, tile, relative(part, tile.core))

        parallel_map(copy, plane.tiles(box))
        return out

    def _part(self, name: Hashable, source: Source, tile: Tile, part: Box) -> NDArray:
        def blank() -> tuple[NDArray, NDArray, threading.Lock]:
            known = np.zeros(tile.shape(ALIGNMENT), bool)
            return np.empty(tile.shape(1), self._dtype), known, threading.Lock()

        labels, known, lock = self._canvases.get((name, tile), blank)
        blocks = tile.plane.grid.covering(part, ALIGNMENT)
        with lock:
            if len((missing := np.nonzero(~known[blocks]))[0]):
                todo = tuple(
                    slice(run.start + at.min(), run.start + at.max() + 1)
                    for run, at in zip(blocks, missing, strict=True)
                )
                pixels = tuple(slice(run.start * ALIGNMENT, run.stop * ALIGNMENT) for run in todo)
                mesh = (
                    np.arange(a.start, a.stop)[b] for a, b in zip(tile.core, pixels, strict=True)
                )
                labels[pixels], known[todo] = source(tile.plane, *mesh), True
        return labels[part]


@dataclass(frozen=True, eq=False)
class Cleaner:
    """By value, `min_sizes` has the fewest working pixels of a region. See also `SPECK_SPAN`."""

    min_sizes: NDArray[np.int64]
    span: tuple[int, int] = _ANY_SPAN

    @classmethod
    def of(cls, state: State, downsample: float, taught: Mapping[int, int]) -> Cleaner:
        """Follow the state's `min_size` or, if it has none, the `taught_sizes`."""
        values, chosen = (label.value for label in state.labels.values()), state.settings.min_size
        sizes = np.zeros(max(values, default=0) + 1, np.int64)
        if chosen is not None:
            return cls(sizes + math.ceil(chosen / downsample**2))
        if state.settings.spread != "covers":  # The paper's search labels whole patches.
            sizes[list(taught)] = list(taught.values())
        return cls(sizes, SPECK_SPAN)

    def __bool__(self) -> bool:
        return bool(self.min_sizes.max() > 1)

    def clean(
        self, read: Callable[[Plane, Box], NDArray], plane: Plane, ys: NDArray, xs: NDArray
    ) -> NDArray:
        """Return a mesh of ascending working pixels of the labels that `read` gives by the box."""
        runs = [[run for _, run in runs_of(axis, CHUNK)] for axis in (ys, xs)]
        parts = parallel_map(
            lambda part: self._chunk(read, plane, ys[part[0]], xs[part[1]]), list(product(*runs))
        )
        across = len(runs[1])
        rows = [parts[at : at + across] for at in range(0, len(parts), across)]
        return parts[0] if len(parts) == 1 else np.block(rows)

    def _chunk(
        self, read: Callable[[Plane, Box], NDArray], plane: Plane, ys: NDArray, xs: NDArray
    ) -> NDArray:
        width = min(2 * math.isqrt(self.min_sizes.max()), self.span[1])
        window = tuple(slice(int(axis[0]), int(axis[-1]) + 1) for axis in (ys, xs))
        column = volume_of(plane.image, plane.index) if is_volume(plane.image) else [plane.index]
        here = column.index(plane.index)
        margin, first, last, doubt = width + 1, here, here, BESIDE
        while True:
            if doubt & BESIDE:
                box, margin = grown(window, margin, plane.size), 2 * margin
                seen = {here: read(plane, box)}
                raw, rows, columns = seen[here], ys - box[0].start, xs - box[1].start
                seeds = first_pixels(raw)
            else:
                more = max((last - first) // 2, 1)
                first = max(first - more, 0) if doubt & BEFORE else first
                last = min(last + more, len(column) - 1) if doubt & AFTER else last
            for z in set(range(first, last + 1)) - set(seen):
                seen[z] = read(replace(plane, index=column[z]), box)
            cut = [(first > 0, last + 1 < len(column))]
            cut += [(a.start > 0, a.stop < n) for a, n in zip(box, plane.size, strict=True)]
            seeds, places, labels, doubts = sieve(
                np.stack([seen[z] for z in sorted(seen)]),
                here - first,
                seeds,
                self.min_sizes,
                self.span,
                np.array(cut),
                reach=max(width, ALIGNMENT),
            )
            wanted, at = _on_mesh(np.divmod(places, raw.shape[1]), rows, columns)
            if not (doubt := int(np.bitwise_or.reduce(doubts[wanted]))):
                out = _mesh(raw, rows, columns)
                out[at] = labels[wanted]
                return out


def _on_mesh(
    pixels: tuple[NDArray, ...], *mesh: NDArray
) -> tuple[NDArray[np.bool_], tuple[NDArray, ...]]:
    """Tell which pixels lie on a mesh, and where in it those do."""
    at = [np.searchsorted(axis[:-1], each) for axis, each in zip(mesh, pixels, strict=True)]
    wanted = (mesh[0][at[0]] == pixels[0]) & (mesh[1][at[1]] == pixels[1])
    return wanted, (at[0][wanted], at[1][wanted])


def _mesh(array: NDArray, rows: NDArray, columns: NDArray) -> NDArray:
    if columns[-1] - columns[0] == len(columns) - 1:
        return array[rows, columns[0] : columns[-1] + 1]
    return array.take(rows, axis=0).take(columns, axis=1)
