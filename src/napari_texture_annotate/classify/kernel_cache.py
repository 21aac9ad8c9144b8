"""Each example point's likeness to a tile's cells, kept so that a stroke adds only its own."""

from __future__ import annotations

import threading

import numpy as np
from numpy.typing import NDArray

from ..features.compiled import Floats, kernel
from ..parallel import stream
from .points import chosen
from .society import Described, Society
from .vote import Vote

FULL = np.iinfo(np.uint16).max
"""Likeness, which is from 0 to 1, is kept in sixteen bits: summing is bound by memory's speed."""
BATCH = 16
CHUNK = 1024


class KernelCache:
    def __init__(self, cells: int) -> None:
        self._rows: dict[int, int] = {}
        self._likeness = np.empty((0, cells), np.uint16)
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return self._likeness.nbytes

    def tally(self, society: Society, described: Described, vote: Vote) -> tuple[Floats, Floats]:
        """Return scores, (labels, cells), and the likeness to each contest's nearest positive."""
        with self._lock:
            rows = self._rows_for(society, described, vote)
            cells = self._likeness.shape[1]
            scores = np.zeros((vote.coefficients.shape[1], cells), np.float32)
            nearest = np.zeros((len(vote.thresholds), cells), np.uint16)
            _tally(self._likeness, rows, vote.coefficients / FULL, vote.vouches, scores, nearest)
        return scores, nearest * np.float32(1 / FULL)

    def _rows_for(self, society: Society, described: Described, vote: Vote) -> NDArray[np.int64]:
        identities = vote.identities.tolist()
        new = {identity: at for at, identity in enumerate(identities) if identity not in self._rows}
        if len(self._rows) + len(new) > len(self._likeness):
            kept = [identity for identity in dict.fromkeys(identities) if identity in self._rows]
            room = len(kept) + len(new)
            larger = np.empty((room + room // 4 + BATCH, self._likeness.shape[1]), np.uint16)
            self._likeness.take(
                [self._rows[each] for each in kept], axis=0, out=larger[: len(kept)], mode="clip"
            )
            self._likeness, self._rows = larger, {each: row for row, each in enumerate(kept)}
        first, points = len(self._rows), np.array(list(new.values()), int)

        def compute(start: int) -> None:
            batch = points[start : start + BATCH]
            alike = society.likeness_of_cells(described, chosen(vote.points, batch))
            _quantise(alike, self._likeness[first + start :])

        starts = range(0, len(points), BATCH)
        list(stream(compute, starts) if len(starts) > 1 else map(compute, starts))
        self._rows.update((identity, first + offset) for offset, identity in enumerate(new))
        return np.array([self._rows[identity] for identity in identities])


@kernel
def _quantise(alike: Floats, out: NDArray[np.uint16]) -> None:
    for row in range(len(alike)):
        source, target = alike[row], out[row]
        for i in range(len(source)):
            target[i] = np.int32(
                min(source[i] * np.float32(FULL) + np.float32(0.5), np.float32(FULL))
            )


@kernel
def _tally(
    likeness: NDArray,
    rows: NDArray,
    coefficients: Floats,
    vouches: NDArray,
    scores: Floats,
    nearest: NDArray,
) -> None:
    cells, points = likeness.shape[1], len(rows)
    values, factors = np.zeros((4, CHUNK), np.float32), np.zeros(4, np.float32)
    for start in range(0, cells, CHUNK):
        count = min(CHUNK, cells - start)
        # Four points at a time, so that the scores are read and written a quarter as often.
        for first in range(0, points, 4):
            for point in range(first, min(first + 4, points)):
                source, target = likeness[rows[point], start:], values[point - first]
                for i in range(count):
                    target[i] = source[i]
                if vouches[point] >= 0:
                    best = nearest[vouches[point], start:]
                    for i in range(count):
                        best[i] = max(best[i], source[i])
            for label in range(len(scores)):
                for offset in range(4):
                    factors[offset] = (
                        coefficients[first + offset, label] if first + offset < points else 0
                    )
                (a, b, c, d), total = factors, scores[label, start:]
                for i in range(count):
                    total[i] += (
                        a * values[0, i] + b * values[1, i] + c * values[2, i] + d * values[3, i]
                    )
