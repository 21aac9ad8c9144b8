"""A few places, as each model sees them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..features.compiled import Floats

Points = dict[str, Floats]
"""By model: (places, dimensions)."""


def count_of(points: Points) -> int:
    return len(next(iter(points.values())))


def chosen(points: Points, rows: NDArray | slice) -> Points:
    return {name: np.ascontiguousarray(vectors[rows]) for name, vectors in points.items()}


def joined(parts: Sequence[Points]) -> Points:
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
