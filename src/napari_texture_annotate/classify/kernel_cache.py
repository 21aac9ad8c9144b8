"""Each example point's likeness to some cells, kept so that a stroke adds only its own."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..features.arrays import Floats
from ..features.compiled import kernel
from ..parallel import parallel_map

FULL = np.iinfo(np.uint16).max
"""Likeness, which is from 0 to 1, is kept in sixteen bits: summing is bound by memory's speed."""
BATCH = 16
CHUNK = 1024


@dataclass(frozen=True, eq=False)
class KernelRows:
    """The likeness of some points to the cells: a row of `table` for each."""

    table: NDArray[np.uint16]
    rows: NDArray[np.int64]

    def __getitem__(self, points: NDArray | slice) -> KernelRows:
        return KernelRows(self.table, self.rows[points])

    def dense(self) -> Floats:
        return self.table[self.rows] * np.float32(1 / FULL)

    def weighted_sums(self, coefficients: Floats, floors: Floats | None = None) -> Floats:
        """Sum (points, labels) coefficients times likeness over `floors`, as (labels, cells)."""
        out = np.zeros((coefficients.shape[1], self.table.shape[1]), np.float32)
        floors = np.zeros(len(self.rows), np.float32) if floors is None else floors * FULL
        _add_weighted(self.table, self.rows, floors, np.ascontiguousarray(coefficients / FULL), out)
        return out

    def nearest(self) -> Floats:
        """Return each cell's greatest likeness to any of the points."""
        return _greatest(self.table, self.rows) * np.float32(1 / FULL)


class KernelCache:
    def __init__(self, cells: int) -> None:
        self._rows: dict[int, int] = {}
        self._table = np.empty((0, cells), np.uint16)
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return self._table.nbytes

    def rows(
        self, points: Floats, identities: NDArray, likeness: Callable[[Floats], Floats]
    ) -> KernelRows:
        """Look points up by their `identities`, and compute the `likeness` of the new ones."""
        wanted = identities.tolist()
        with self._lock:
            new = {each: at for at, each in enumerate(wanted) if each not in self._rows}
            if len(self._rows) + len(new) > len(self._table):
                self._make_room([e for e in dict.fromkeys(wanted) if e in self._rows], len(new))
            first, missing = len(self._rows), points[list(new.values())]
            parallel_map(
                lambda at: _quantise(likeness(missing[at : at + BATCH]), self._table[first + at :]),
                range(0, len(missing), BATCH),
            )
            self._rows.update(zip(new, range(first, first + len(new)), strict=True))
            return KernelRows(self._table, np.array([self._rows[each] for each in wanted], int))

    def _make_room(self, kept: list[int], more: int) -> None:
        """Start a new table, so that rows which were handed out stay as they are."""
        room = len(kept) + more
        table = np.empty((room + room // 2 + BATCH, self._table.shape[1]), np.uint16)
        self._table.take([self._rows[e] for e in kept], axis=0, out=table[: len(kept)], mode="clip")
        self._table, self._rows = table, {each: row for row, each in enumerate(kept)}


@kernel
def _quantise(alike: Floats, out: NDArray[np.uint16]) -> None:
    for row in range(len(alike)):
        source, target = alike[row], out[row]
        for i in range(len(source)):
            target[i] = np.int32(
                min(source[i] * np.float32(FULL) + np.float32(0.5), np.float32(FULL))
            )


@kernel
def _greatest(table: NDArray, rows: NDArray) -> NDArray[np.uint16]:
    out = np.zeros(table.shape[1], np.uint16)
    for row in rows:
        source = table[row]
        for i in range(len(out)):
            out[i] = max(out[i], source[i])
    return out


@kernel
def _add_weighted(
    table: NDArray, rows: NDArray, floors: Floats, coefficients: Floats, out: Floats
) -> None:
    cells, points = table.shape[1], len(rows)
    values, factors = np.zeros((4, CHUNK), np.float32), np.zeros(4, np.float32)
    for start in range(0, cells, CHUNK):
        count = min(CHUNK, cells - start)
        # Four points at a time, so that the sums are read and written a quarter as often.
        for first in range(0, points, 4):
            for point in range(first, min(first + 4, points)):
                source, target = table[rows[point], start:], values[point - first]
                for i in range(count):
                    target[i] = max(np.float32(source[i]) - floors[point], np.float32(0))
            for label in range(len(out)):
                for offset in range(4):
                    factors[offset] = (
                        coefficients[first + offset, label] if first + offset < points else 0
                    )
                a, b, c, d, total = (
                    factors[0],
                    factors[1],
                    factors[2],
                    factors[3],
                    out[label, start:],
                )
                for i in range(count):
                    total[i] += (
                        a * values[0, i] + b * values[1, i] + c * values[2, i] + d * values[3, i]
                    )
