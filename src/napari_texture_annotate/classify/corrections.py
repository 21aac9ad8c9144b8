"""Making sure that a correction is heard.

The vote and the pixel model are smooth, so that they carry over to other images, and one small
mark among many hardly moves them. Where they leave a mark wrong, what its label lacks is added
to the places that are nearly identical to it, which are mostly those right beside it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..features.arrays import Floats
from .marks import ranks_in
from .society import Society

FURTHER_POINTS, MOST_POINTS = 256, 2048
"""A round corrects one cell of each wrong mark, and so many more."""
MAX_RANK = 16
"""Only a mark's first cells are checked. The others lie inside large marks, and have no beside."""
DOUBTFUL_LEAD, MARGIN = 0.6, 1.2
"""A cell whose label leads by less than the first is given the second."""
ROUNDS = 3
"""One correction can spoil another mark nearby, which the next round then corrects."""
GAIN = 2.0
"""A cell's neighbours are less than identical to it, so more is added than it lacks itself."""
REFERENCE_REACHED = 4
LEAST_REACH = (0.7, 0.45)
"""In parts of the way to a typical neighbour: whatever the reference points say, and the rivals."""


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
        cls,
        society: Society,
        points: Floats,
        marks: NDArray,
        signs: NDArray,
        lead_with: Callable[[NDArray], NDArray],
    ) -> Corrections:
        """Correct those of some marked cells whose label does not lead.

        Parameters
        ----------
        points, marks
            The cells, and a number for the mark of each.
        signs
            (cells, labels): 1 for a positive's label, -1 for a negative's, and else 0.
        lead_with
            Gives each cell's lead when (cells, labels) scores are added.
        """
        added, none = np.zeros(signs.shape), cls.none(points.shape[1], signs.shape[1])
        parts = [(none.points, none.floors, none.coefficients)]
        for _ in range(ROUNDS if society.members else 0):
            lead = lead_with(added)
            if not len(rows := _worst_of_each(lead, marks)):
                break
            alike, agree = society.likeness(points[rows], points), signs[rows] @ signs.T > 0
            floors = _floors(society, points[rows], np.where(agree, 0, alike).max(axis=1))
            reach = (alike - floors[:, None]).clip(0)
            together = (reach[:, rows] * agree[:, rows]).sum(axis=0)
            coefficients = signs[rows] * (GAIN * (MARGIN - lead[rows]) / together)[:, None]
            added += reach.T @ coefficients
            parts.append((points[rows], floors, coefficients.astype(np.float32)))
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def _floors(society: Society, points: Floats, to_rival: Floats) -> Floats:
    """Find the likeness at which each correction ends.

    That is at its nearest few reference points, or sooner at the nearest example of a rival. But
    either may be the very next cell, so a correction always reaches some way.
    """
    near = society.likeness_to_reference(points)
    reached = min(REFERENCE_REACHED, near.shape[1])
    to_reference = np.partition(near, -reached, axis=1)[:, -reached]
    first, second = (0.99 - part * society.neighbours_gap for part in LEAST_REACH)
    return np.maximum(to_reference.clip(max=first), to_rival.clip(max=second))


def _worst_of_each(lead: NDArray, marks: NDArray) -> NDArray[np.intp]:
    """Choose wrong cells: each mark's worst before any other."""
    rows = np.argsort(lead, kind="stable")[: np.count_nonzero(lead < DOUBTFUL_LEAD)]
    turns = ranks_in(marks[rows])
    count = min(np.count_nonzero(turns == 0) + FURTHER_POINTS, MOST_POINTS)
    return np.sort(rows[np.argsort(turns > 0, kind="stable")[:count]])


def leads(scores: NDArray, allowed: NDArray) -> NDArray:
    """Return by how much the best right answer beats the best wrong one.

    `scores` is (examples, labels), against "no label" at 0, and `allowed` (examples, 1 + labels).
    """
    answers = np.zeros(allowed.T.shape)
    answers[1:] = scores.T
    right, wrong = (np.where(mask.copy(), answers, -np.inf) for mask in (allowed.T, ~allowed.T))
    return right.max(axis=0) - wrong.max(axis=0)
