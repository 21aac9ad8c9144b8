"""The society's vote: kernel ridge regression from example points to a score for each label.

The kernel is a weighted sum of one kernel a model, so a score is an exact sum of one term a model.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from ..features.arrays import Floats
from ..features.hashing import scramble
from .marks import ranks_in
from .society import Society
from .training_set import ExampleCells

MAX_POINTS = 1024
RIDGE = 0.05
REFERENCE_RIDGE = 0.3
"""The unlabelled sample is trusted less than the examples, point for point."""
DECISIVENESS = 0.05
"""A lead of this much in the first vote makes a sampled place mostly its label's."""
MAX_POINTS_WITH_REFERENCE = 512
"""With more example points than this, the sample has little to add."""
BALANCE = 0.7
"""A label's scores grow with its number of examples. That is undone by this power of the number."""


def choose_voters(cells: ExampleCells) -> NDArray[np.intp]:
    """Choose at most `MAX_POINTS` rows. Each mark's best comes first, and labels take turns."""
    rows = np.flatnonzero(cells.voting)
    if len(rows) <= MAX_POINTS:
        return rows
    rows = rows[np.lexsort((scramble(rows), cells.ranks[rows]))]
    turns = ranks_in(2 * cells.values[rows] + cells.negative[rows])
    return np.sort(rows[np.argsort(turns, kind="stable")[:MAX_POINTS]])


@dataclass(frozen=True, eq=False)
class Voters:
    """Example points, each with its label's position, its sign and a number for its mark."""

    points: Floats
    labels: NDArray[np.int64]
    negative: NDArray[np.bool_]
    marks: NDArray[np.int64]

    def take(self, rows: NDArray) -> Voters:
        return Voters(self.points[rows], self.labels[rows], self.negative[rows], self.marks[rows])


@dataclass(frozen=True, eq=False)
class Vote:
    """scores = likeness(places, points) @ coefficients.

    The points are those of the `voters`, and then the `landmarks`.
    """

    voters: Voters
    landmarks: Floats
    coefficients: Floats

    @cached_property
    def points(self) -> Floats:
        return np.concatenate([self.voters.points, self.landmarks])

    @classmethod
    def fit(cls, society: Society, voters: Voters, regression: Regression) -> Vote:
        if len(voters.points) > MAX_POINTS_WITH_REFERENCE:
            return cls(voters, voters.points[:0], regression.coefficients().astype(np.float32))
        near = society.likeness_to_reference(voters.points)
        coefficients = regression.with_reference(near, society.landmark_likeness)
        return cls(voters, society.landmarks, coefficients.astype(np.float32))


@dataclass(frozen=True, eq=False)
class Regression:
    """Kernel ridge regression on the example points.

    Attributes
    ----------
    gram
        (points, points): their kernel, with the ridge.
    targets
        (points, labels): 1 for a positive, 0 for a rival's, less for a negative, NaN if unknown.
    """

    gram: NDArray[np.float64]
    targets: NDArray[np.float64]

    @classmethod
    def set_up(cls, society: Society, voters: Voters, count: int) -> Regression:
        """Pose the problem for `count` labels."""
        labels, negative = voters.labels, voters.negative
        kernel = society.likeness(voters.points, voters.points)
        own = labels[:, None] == np.arange(count)
        targets = np.where(negative[:, None], np.where(own, -1, np.nan), own)
        plain = cls(kernel + RIDGE * np.eye(len(kernel)), targets)
        if not negative.any():
            return plain
        # A negative goes one below its label's strongest rival there, as a rival's example would.
        # At -1, one on a rival's ground would count double, and shrink its label everywhere.
        rivals = (plain.gram[negative] @ plain.coefficients()) * ~own[negative]
        targets[negative, labels[negative]] += rivals.max(axis=1).clip(0, 0.95)
        return plain

    def without(self, left_out: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Return the `coefficients` when some points are left out, which get zeros."""
        targets = np.where(left_out[:, None], np.nan, self.targets)
        return Regression(self.gram, targets).coefficients()

    def systems(self) -> list[tuple[NDArray, NDArray]]:
        """Group the labels that know their targets on the same points, and so share one solve."""
        groups: dict[bytes, list[int]] = {}
        for label, known in enumerate(~np.isnan(self.targets.T)):
            if known.any():
                groups.setdefault(known.tobytes(), []).append(label)
        return [
            (np.flatnonzero(np.frombuffer(key, bool)), np.array(labels))
            for key, labels in groups.items()
        ]

    def coefficients(self) -> NDArray[np.float64]:
        """Return (points, labels): the kernel times these gives the scores."""
        out = np.zeros_like(self.targets)
        for rows, labels in self.systems():
            at = np.ix_(rows, labels)
            out[at] = solve(_square(self.gram, rows), self.targets[at])
        return out

    def left_out(self, marks: NDArray) -> NDArray[np.float64]:
        """Return the scores that each point gets with its whole mark left out; NaN if unknown."""
        scores = self.targets.copy()
        for rows, labels in self.systems():
            inverse = solve(_square(self.gram, rows), np.eye(len(rows)))
            coefficients = inverse @ self.targets[np.ix_(rows, labels)]
            for mark in np.unique(marks[rows]):
                own = np.flatnonzero(marks[rows] == mark)
                error = np.linalg.solve(inverse[np.ix_(own, own)], coefficients[own])
                scores[np.ix_(rows[own], labels)] -= error
        return scores

    def with_reference(self, to_reference: Floats, landmarks: Floats) -> NDArray[np.float64]:
        """Vote twice: the first vote's answers on unlabelled places are weak examples too.

        That moves borders out of crowded places into the gaps between textures. The second vote is
        written in terms of the examples and a few landmarks, which are the first of those places,
        so that it costs little more to apply.

        Parameters
        ----------
        to_reference, landmarks
            The kernel of the examples, and of the landmarks, with all the unlabelled places.

        Returns
        -------
        (examples + landmarks, labels) coefficients.
        """
        on_reference = np.vstack([to_reference, landmarks])
        count, added = len(to_reference), len(landmarks)
        on_examples = np.vstack([self.gram - RIDGE * np.eye(count), on_reference[:count, :added].T])
        # The small diagonal only keeps repeated points from making the system singular.
        prior = np.hstack([on_examples, on_reference[:, :added]]) + 1e-3 * np.eye(count + added)
        # Around their means, the products are small enough for single precision.
        means = on_reference.mean(axis=1)
        on_reference -= means[:, None]
        means = means.astype(float)
        prior += (
            on_reference @ on_reference.T + np.outer(means, means) * on_reference.shape[1]
        ) / REFERENCE_RIDGE

        scores = to_reference.T @ self.coefficients().astype(np.float32)
        guesses = self._guesses(scores)
        pulls = on_reference @ guesses.astype(np.float32) + np.outer(means, guesses.sum(axis=0))
        out = np.zeros((count + added, self.targets.shape[1]))
        for rows, labels in self.systems():
            basis = np.concatenate([rows, count + np.arange(added)])
            known = on_examples[np.ix_(basis, rows)]
            right = known @ self.targets[np.ix_(rows, labels)] / RIDGE
            right += pulls[np.ix_(basis, labels)] / REFERENCE_RIDGE
            out[np.ix_(basis, labels)] = solve(
                _square(prior, basis) + known @ known.T / RIDGE, right
            )
        return out

    def _guesses(self, scores: NDArray) -> NDArray:
        """Turn (places, labels) scores into targets. What a negative rules out stays out."""
        if scores.shape[1] == 1:  # its only rival is "no label"
            return np.tanh(scores / (2 * DECISIVENESS))
        # A negative for one label is a part of an example for each of the others.
        rivals = np.isnan(self.targets) / max(self.targets.shape[1] - 1, 1)
        examples = np.maximum(((self.targets == 1) + rivals).sum(axis=0), 1)
        choices = np.insert(scores * (examples.mean() / examples) ** BALANCE, 0, 0, axis=1)
        return np.minimum(scores, 0) + softmax(choices.T.copy() / DECISIVENESS, axis=0)[1:].T


def _square(matrix: NDArray, rows: NDArray) -> NDArray:
    return matrix if len(rows) == len(matrix) else matrix[np.ix_(rows, rows)]


def solve(symmetric: NDArray, right: NDArray) -> NDArray:
    """Solve a positive definite system."""
    return cho_solve(cho_factor(symmetric.T, check_finite=False), right, check_finite=False)
