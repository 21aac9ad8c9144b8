"""The features of some places, on which distances are fitted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..features.arrays import Floats, Vectors


@dataclass(frozen=True, eq=False)
class Sample:
    """The features of some cells, of a neighbour `beside` each, and of each one's middle pixel."""

    cells: Vectors
    beside: Vectors
    pixels: Floats

    def take(self, rows: NDArray) -> Sample:
        cells, beside = (
            {n: v[rows] for n, v in each.items()} for each in (self.cells, self.beside)
        )
        return Sample(cells, beside, self.pixels[rows])

    @classmethod
    def join(cls, parts: Sequence[Sample]) -> Sample:
        cells, beside = joined([p.cells for p in parts]), joined([p.beside for p in parts])
        return cls(cells, beside, np.concatenate([part.pixels for part in parts]))


def joined(parts: Sequence[Vectors]) -> Vectors:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
