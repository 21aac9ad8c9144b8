"""The society's vote: kernel ridge regression from the example points to a score for each label.

The kernel is a weighted sum of one kernel a model, so a score is an exact sum of one term a model.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from ..features.compiled import Floats
from ..features.hashing import tile_numbers
from . import confidence, novelty
from .points import Points, joined
from .society import Society
from .training_points import Basis

RIDGE = 0.05
CROWD_RIDGE = 0.3
"""The unlabelled sample is trusted less than the examples, point for point."""
DECISIVENESS = 0.05
"""A lead of this much in the first vote makes a sampled place mostly its label's."""
EXAMPLE_DAMPING = AREA_DAMPING = 0.4
MAX_POINTS_FOR_CROWD = 512
"""With more example points than this, the sample has little to add."""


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
    """For each contest, its `novelty.thresholds`."""
    curves: Floats
    """For each contest, its `confidence.curve`."""


@dataclass(frozen=True, eq=False)
class Fitting:
    """The regression on the examples alone, from which their self-checks follow."""

    gram: NDArray[np.float64]
    """The points' kernel, with the ridge."""
    targets: NDArray[np.float64]
    """(points, labels): 1 for a positive, 0 for a rival's, less for a negative, NaN if unknown."""

    def systems(self) -> list[tuple[NDArray, NDArray]]:
        """Group the labels that know their targets on the same points, and so share one solve."""
        groups: dict[bytes, list[int]] = {}
        for label, known in enumerate(~np.isnan(self.targets.T)):
            groups.setdefault(known.tobytes(), []).append(label)
        return [
            (np.flatnonzero(np.frombuffer(key, bool)), np.array(labels))
            for key, labels in groups.items()
        ]

    def coefficients(self) -> NDArray:
        out = np.zeros_like(self.targets)
        for rows, labels in self.systems():
            at = np.ix_(rows, labels)
            out[at] = solve(_square(self.gram, rows), self.targets[at])
        return out

    def left_out(self, marks: NDArray) -> NDArray:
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

    def verdicts(self, basis: Basis, values: Sequence[int]) -> tuple[NDArray, NDArray]:
        """Judge each drawn positive mark whose label has another, by leaving it out.

        Returns each one's best point, and its label's mean lead over the strongest other answer.
        """
        scores = np.nan_to_num(self.left_out(basis.marks), nan=0)
        own = basis.values[:, None] == np.array(values)
        leads = scores[own] - np.where(own, 0, scores).max(axis=1)
        heads = np.flatnonzero((basis.ranks == 0) & ~basis.negative)
        company = own[heads] @ own[heads].sum(axis=0)
        heads = heads[(company > 1) & (basis.places[heads, 0] >= 0)]
        return heads, np.array([leads[basis.marks == basis.marks[head]].mean() for head in heads])


def fit_vote(
    society: Society, basis: Basis, values: Sequence[int], contests: NDArray, seen: NDArray
) -> tuple[Vote, Fitting]:
    """`seen` tells which of the society's crowd lie on planes that have examples."""
    own = basis.values[:, None] == np.array(values)
    contest_of = own @ contests
    targets = np.where(contest_of[:, None] == contests, own, np.nan)
    targets[basis.negative] = np.where(own[basis.negative], -1, np.nan)
    alike = society.likeness(basis.points, basis.points)
    kernel = alike + society.likeness_of_pixels(basis.points, basis.points)
    fitting = Fitting(kernel + RIDGE * np.eye(len(kernel)), targets)

    if basis.negative.any():
        fitting = _against_rivals(fitting, contests)
    points, identities, coefficients = basis.points, basis.identities, fitting.coefficients()
    vouches = np.where(basis.negative, -1, contest_of)
    judged = [_judge(society, basis, alike, contest_of == n) for n in range(contests.max() + 1)]
    thresholds, curves = (np.array(each, np.float32) for each in zip(*judged, strict=True))
    if np.count_nonzero(contests == 0) > 1 and len(identities) <= MAX_POINTS_FOR_CROWD:
        near = society.likeness(points, society.crowd)
        nearest = near[vouches == 0].max(axis=0, initial=0)
        among = _square(alike, np.flatnonzero(vouches == 0))
        thresholds[0] = novelty.relaxed(thresholds[0], nearest[seen], among)
        to_crowd = near + society.likeness_of_pixels(points, society.crowd)
        coefficients = _with_the_crowd(society, to_crowd, fitting, coefficients, contests == 0)
        points = joined([points, society.landmarks])
        added = len(coefficients) - len(identities)
        identities = np.concatenate([identities, np.arange(added, dtype=np.uint64)])
        vouches = np.concatenate([vouches, np.full(added, -1)])
    coefficients = coefficients.astype(np.float32)
    return Vote(points, identities, coefficients, contests, vouches, thresholds, curves), fitting


def _against_rivals(fitting: Fitting, contests: NDArray) -> Fitting:
    """Put each negative one below its label's strongest rival there, as a rival's example would.

    At -1, a negative on a rival's ground would count double, and shrink its label everywhere.
    """
    rows, labels = np.nonzero(fitting.targets < 0)
    rivals = (contests[labels, None] == contests) & (labels[:, None] != np.arange(len(contests)))
    scores = fitting.gram[rows] @ fitting.coefficients()
    targets = fitting.targets.copy()
    targets[rows, labels] += (scores * rivals).max(axis=1).clip(0, 0.95)
    return Fitting(fitting.gram, targets)


def _judge(society: Society, basis: Basis, alike: Floats, inside: NDArray) -> tuple[tuple, tuple]:
    """Return the thresholds and the curve of the contest whose points are those `inside`."""
    # Marks on one tile share its lighting and focus, so only others show how far a label varies.
    drawn = society.tiles > 1 and basis.places[:, 0] >= 0
    sources = np.where(drawn, tile_numbers(basis.places), basis.marks)
    rows, heads = np.flatnonzero(inside & ~basis.negative), inside & (basis.ranks == 0)
    kinds, marks = np.unique((basis.values * ~basis.negative)[heads], return_counts=True)
    contrasts = marks.sum() - marks[kinds > 0].max(initial=0)
    return (
        novelty.thresholds(_square(alike, rows), sources[rows], contrasts, society.kinship),
        confidence.curve(len(kinds), marks.sum()),
    )


def _with_the_crowd(
    society: Society, to_crowd: Floats, fitting: Fitting, first: NDArray, rivals: NDArray
) -> NDArray:
    """Vote again, with the `first` vote's answers on a sample of the collection as weak examples.

    That moves borders out of crowded places into the gaps between textures. The second vote is
    written in terms of the examples and a few landmarks of the sample, so that it costs little
    more to apply. Returns coefficients for the examples' points, then for the landmarks.
    """
    on_crowd = np.vstack([to_crowd, society.landmark_kernel], dtype=float)
    count, landmarks = len(to_crowd), len(society.landmark_kernel)
    on_examples = np.vstack([fitting.gram - RIDGE * np.eye(count), on_crowd[:count, :landmarks].T])
    # The small diagonal only keeps repeated points from making the system singular.
    prior = np.hstack([on_examples, on_crowd[:, :landmarks]]) + 1e-3 * np.eye(len(on_crowd))
    prior += on_crowd @ on_crowd.T / CROWD_RIDGE

    scores = to_crowd.T @ first
    guesses = np.minimum(scores, 0)  # what a negative rules out stays out
    guesses[:, rivals] += shares_of(scores[:, rivals], fitting.targets[:, rivals])

    out = np.vstack([first, np.zeros((landmarks, len(rivals)))])
    for rows, labels in fitting.systems():
        if len(labels := labels[rivals[labels]]):
            basis = np.concatenate([rows, count + np.arange(landmarks)])
            known = on_examples[np.ix_(basis, rows)]
            right = known @ fitting.targets[np.ix_(rows, labels)] / RIDGE
            right += on_crowd[basis] @ guesses[:, labels] / CROWD_RIDGE
            out[np.ix_(basis, labels)] = solve(
                _square(prior, basis) + known @ known.T / RIDGE, right
            )
    return out


def shares_of(scores: NDArray, targets: NDArray) -> NDArray:
    """Turn rivals' scores into shares. What they leave of one goes to no label.

    A run of corrections gives one label many examples, and a label that leads would grow with its
    own guesses, so both are damped.
    """
    examples = np.maximum((targets == 1).sum(axis=0), 1)
    choices = np.insert(scores * (examples.mean() / examples) ** EXAMPLE_DAMPING, 0, 0, axis=1)
    areas = softmax(choices / DECISIVENESS, axis=1).mean(axis=0)
    return softmax(choices / DECISIVENESS - AREA_DAMPING * np.log(areas + 0.02), axis=1)[:, 1:]


def _square(matrix: NDArray, rows: NDArray) -> NDArray:
    return matrix if len(rows) == len(matrix) else matrix[np.ix_(rows, rows)]


def solve(symmetric: NDArray, right: NDArray) -> NDArray:
    return cho_solve(cho_factor(symmetric.T, check_finite=False), right, check_finite=False)
