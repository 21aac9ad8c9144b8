"""The society's vote: kernel ridge regression from the example points to a score for each label.

The kernel is a weighted sum of one kernel a model, so a score is an exact sum of one term a model.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from ..parallel import stream
from .compiled import Floats
from .evidence import Basis
from .models.base import PIXEL
from .society import Points, Society, chosen

RIDGE = 0.05
OWN_QUANTILE = 0.03


@dataclass(frozen=True, eq=False)
class Vote:
    points: Points
    identities: NDArray[np.uint64]
    coefficients: Floats
    """(points, labels)."""
    contests: NDArray[np.int64]
    """For each label, its contest: 0 for all that exclude each other, one of its own otherwise."""
    vouches: NDArray[np.int64]
    """For each point, the contest in which it is a positive, or -1."""
    thresholds: Floats
    """For each contest: a place whose likeness to every positive is lower is none of its labels."""


@dataclass(frozen=True, eq=False)
class Fitting:
    """The regression's own numbers, from which the examples' self-checks follow."""

    gram: NDArray[np.float64]
    targets: NDArray[np.float64]
    """(points, labels): 1 for a positive, 0 for a rival's, -1 for a negative, NaN if unknown."""

    @classmethod
    def of(
        cls, society: Society, basis: Basis, values: Sequence[int], contests: NDArray
    ) -> tuple[Fitting, Floats]:
        """Also returns the points' likeness to each other, without their own pixels' part."""
        count = len(basis.values)
        runs = [slice(start, start + 128) for start in range(0, count, 128)]
        rows = stream(lambda run: society.likeness(chosen(basis.points, run), basis.points), runs)
        alike = np.concatenate(list(rows))
        gram = alike + society.likeness_of_pixels(basis.points, basis.points[PIXEL.name].T)
        own = basis.values[:, None] == np.array(values)
        rivals = contests[own.argmax(axis=1)][:, None] == contests
        targets = np.where(
            basis.negative[:, None], np.where(own, -1, np.nan), np.where(rivals, own, np.nan)
        )
        return cls(gram.astype(np.float64) + RIDGE * np.eye(count), targets), alike

    def systems(self) -> list[tuple[NDArray, list[int]]]:
        """Group the labels that know their targets on the same points, and so share one solve."""
        groups: dict[bytes, list[int]] = {}
        for label, known in enumerate(~np.isnan(self.targets.T)):
            groups.setdefault(known.tobytes(), []).append(label)
        return [
            (np.flatnonzero(np.frombuffer(known, bool)), labels) for known, labels in groups.items()
        ]

    def solve(self, rows: NDArray, right: NDArray) -> NDArray:
        square = self.gram if len(rows) == len(self.gram) else self.gram[np.ix_(rows, rows)]
        return cho_solve(cho_factor(square.T, check_finite=False), right, check_finite=False)

    def coefficients(self) -> NDArray:
        out = np.zeros_like(self.targets)
        for rows, labels in self.systems():
            out[np.ix_(rows, labels)] = self.solve(rows, self.targets[np.ix_(rows, labels)])
        return out

    def left_out(self, marks: NDArray) -> NDArray:
        """Return the scores that each point gets when its whole mark is left out; NaN if unknown."""
        scores = self.targets.copy()
        for rows, labels in self.systems():
            inverse = self.solve(rows, np.eye(len(rows)))
            coefficients = inverse @ self.targets[np.ix_(rows, labels)]
            for mark in np.unique(marks[rows]):
                own = np.flatnonzero(marks[rows] == mark)
                error = np.linalg.solve(inverse[np.ix_(own, own)], coefficients[own])
                scores[np.ix_(rows[own], labels)] -= error
        return scores

    def verdicts(self, basis: Basis, values: Sequence[int]) -> tuple[NDArray, NDArray]:
        """Judge each drawn positive mark whose label has another, by leaving it out.

        Returns each one's best point, and its label's mean lead over the strongest other answer.
        """
        scores = np.nan_to_num(self.left_out(basis.marks), nan=0)
        own = basis.values[:, None] == np.array(values)
        leads = scores[own] - np.where(own, 0, scores).max(axis=1)
        heads = np.flatnonzero((basis.ranks == 0) & ~basis.negative)
        company = own[heads].sum(axis=0)[own[heads].argmax(axis=1)] if len(heads) else heads
        heads = heads[(company > 1) & (basis.places[heads, 0] >= 0)]
        return heads, np.array([leads[basis.marks == basis.marks[head]].mean() for head in heads])


def fit_vote(
    society: Society, basis: Basis, values: Sequence[int], contests: NDArray
) -> tuple[Vote, Fitting]:
    fitting, alike = Fitting.of(society, basis, values, contests)
    vouches = np.where(basis.negative, -1, contests[np.searchsorted(values, basis.values)])
    thresholds = np.array(
        [
            _threshold(society, basis, alike, vouches == contest)
            for contest in range(contests.max() + 1)
        ],
        np.float32,
    )
    coefficients = fitting.coefficients().astype(np.float32)
    return Vote(
        basis.points, basis.identities, coefficients, contests, vouches, thresholds
    ), fitting


def _threshold(society: Society, basis: Basis, alike: Floats, positive: NDArray) -> float:
    rows = np.flatnonzero(positive)
    others = basis.marks[rows, None] != basis.marks[rows]
    if not others.any():
        return society.kinship
    nearest = (alike[np.ix_(rows, rows)] * others).max(axis=1)
    return min(society.kinship, float(np.quantile(nearest, OWN_QUANTILE)))
