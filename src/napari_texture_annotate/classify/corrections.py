"""Making sure that a correction is heard.

The vote and the pixel model are smooth, so that they carry over to other images, and one small
mark among many hardly moves them. Where they leave a mark wrong, what its label lacks is added
to the places that are nearly identical to it, which are mostly those right beside it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..features.arrays import Floats
from .society import Society

MAX_POINTS = 512
MAX_RANK = 16
"""Only a mark's first cells are checked. The others lie inside large marks, and have no beside."""
MARGIN = 1.0
"""The lead that an example should have."""
GAIN = 2.0
"""A cell's neighbours are less than identical to it, so more is added than it lacks itself."""
REFERENCE_REACHED = 4
"""A correction ends at the likeness of its nearest so many reference points."""
LEAST_REACH = 0.02


@dataclass(frozen=True, eq=False)
class Corrections:
    """scores = maximum(likeness(places, points) - floors, 0) @ coefficients."""

    points: Floats
    floors: Floats
    coefficients: Floats

    @classmethod
    def none(cls, dimensions: int, labels: int) -> Corrections:
        return cls(*(np.zeros(shape, np.float32) for shape in ((0, dimensions), 0, (0, labels))))

    @classmethod
    def fit(
        cls, society: Society, points: Floats, signs: NDArray, lacking: NDArray, ranks: NDArray
    ) -> Corrections:
        """Correct the points that are `lacking` some lead, each mark's first ones before others.

        `signs` is (points, labels): 1 for a positive's label, -1 for a negative's, and else 0.
        """
        rows = np.sort(np.lexsort((-lacking, ranks))[:MAX_POINTS])
        if not len(rows) or not society.members:
            return cls.none(points.shape[1], signs.shape[1])
        near = society.likeness_to_reference(points[rows])
        reached = min(REFERENCE_REACHED, near.shape[1])
        floors = np.partition(near, -reached, axis=1)[:, -reached].clip(max=1 - LEAST_REACH)
        reach = (society.likeness(points[rows], points[rows]) - floors).clip(0)
        together = (reach * (signs[rows] @ signs[rows].T > 0)).sum(axis=1)
        sizes = GAIN * lacking[rows] / together
        return cls(points[rows], floors, (signs[rows] * sizes[:, None]).astype(np.float32))


def leads(scores: NDArray, allowed: NDArray) -> NDArray:
    """Return by how much the best right answer beats the best wrong one.

    `scores` is (examples, labels), against "no label" at 0, and `allowed` (examples, 1 + labels).
    """
    answers = np.zeros(allowed.T.shape)
    answers[1:] = scores.T
    right, wrong = (np.where(mask.copy(), answers, -np.inf) for mask in (allowed.T, ~allowed.T))
    return right.max(axis=0) - wrong.max(axis=0)
