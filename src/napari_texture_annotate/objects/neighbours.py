"""The paper's lazy fuzzy classifier: weighted nearest neighbours, with feature selection."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .classifiers import distances, some

NEIGHBOURS = 3
SELECTED = 8
_SEARCHED = 16
"""The search is exponential, so it starts from the features that are best on their own."""
_STORED = 600


@dataclass(frozen=True, eq=False)
class FuzzyNeighbours:
    examples: NDArray
    """The concept description: (examples, features)."""
    weights: NDArray
    """Zero for the features that were not selected."""
    hard: float
    """Strong members are at most this far from their nearest examples."""
    soft: float
    """Membership falls to zero at this distance."""
    error: float
    """The balanced leave-one-out error, which sets the focus of attention."""

    @classmethod
    def fit(
        cls, positives: NDArray, negatives: NDArray, tolerances: NDArray, lenience: float = 1.0
    ) -> FuzzyNeighbours:
        """Learn from rows of features. Negatives only select features and place the thresholds.

        A feature is scaled by the examples' range, or by its tolerance if that is wider: a few
        examples always understate how much a class varies. `lenience` is how many times further
        from the examples than they are from each other a weak member may always be.
        """
        positives, negatives = some(positives, _STORED), some(negatives, _STORED)
        spans = np.maximum(np.ptp(positives, axis=0), tolerances)
        weights = (1 - (positives / spans).var(axis=0)) / spans
        if len(negatives):
            chosen = select_features(positives / spans, negatives / spans, SELECTED)
            weights = weights * np.isin(np.arange(len(weights)), chosen)
        own = _nearest(positives, positives, weights, skip=1)
        others = _nearest(negatives, positives, weights)
        hard, usual = np.maximum(np.quantile(own, (0.5, 0.9)), len(own) ** -0.5 * np.r_[0.5, 1])
        soft = max(lenience * usual, _even_threshold(own, others))
        error = (np.mean(own >= soft) + np.sum(others < soft) / max(len(others), 1)) / 2
        return cls(positives, weights, float(hard), float(soft), float(error))

    def distance(self, features: NDArray) -> NDArray:
        return _nearest(features, self.examples, self.weights)

    def membership(self, features: NDArray) -> NDArray:
        """Return 1 on the examples, falling to 0 at the soft threshold."""
        return np.maximum(1 - self.distance(features) / self.soft, 0)

    @property
    def strong(self) -> float:
        """The least membership of a strong member."""
        return 1 - self.hard / self.soft


def select_features(positives: NDArray, negatives: NDArray, count: int) -> list[int]:
    """Return the `count` features that put negatives furthest from the positives.

    This is Narendra and Fukunaga's branch and bound. Its criterion, the negatives' mean squared
    Mahalanobis distance, cannot rise when a feature is dropped, so the search is exact.
    """
    spread, apart = separation(positives, negatives)

    def merit(features: list[int]) -> float:
        block = np.ix_(features, features)
        return float(np.trace(np.linalg.solve(spread[block], apart[block])))

    alone = np.argsort(-np.diag(apart) / np.diag(spread), kind="stable")
    best: list[int] = alone[:count].tolist()
    bound = merit(best)

    def branch(features: list[int], droppable: list[int]) -> None:
        nonlocal best, bound
        children = {drop: [each for each in features if each != drop] for drop in droppable}
        ranked = sorted((merit(child), drop) for drop, child in children.items())
        # The worst drops head the largest subtrees, which are then the likeliest to be cut.
        for at in reversed(range(len(ranked) - (len(features) - count) + 1)):
            value, drop = ranked[at]
            if value > bound and len(features) - 1 == count:
                best, bound = children[drop], value
            elif value > bound:
                branch(children[drop], [later for _, later in ranked[at + 1 :]])

    if len(alone) > count:
        branch(alone[:_SEARCHED].tolist(), alone[:_SEARCHED].tolist())
    return sorted(best)


def separation(positives: NDArray, negatives: NDArray) -> tuple[NDArray, NDArray]:
    """Return the scatter of positives, regularised, and of negatives, about the positives' mean."""
    own, others = (rows - positives.mean(axis=0) for rows in (positives, negatives))
    return own.T @ own / len(own) + 0.02 * np.eye(own.shape[1]), others.T @ others / len(others)


def _nearest(rows: NDArray, examples: NDArray, weights: NDArray, skip: int = 0) -> NDArray:
    """Return the mean distance to the nearest examples, after the `skip` very nearest."""
    middle = examples.mean(axis=0)
    apart = distances((rows - middle) * weights, (examples - middle) * weights)
    count = min(NEIGHBOURS, -(-len(examples) // 4))
    if len(examples) <= skip:
        return np.zeros(len(rows))
    nearest = np.partition(apart, skip + count - 1, axis=1)[:, : skip + count]
    return np.sort(nearest, axis=1)[:, skip:].mean(axis=1)


def _even_threshold(own: NDArray, others: NDArray) -> float:
    """Return the distance that parts members from others with the least balanced error."""
    if not len(others):
        return 0.0
    ordered = np.sort(np.r_[own, others])
    cuts = (ordered[1:] + ordered[:-1]) / 2
    errors = (own > cuts[:, None]).mean(axis=1) + (others <= cuts[:, None]).mean(axis=1)
    return float(cuts[errors.argmin()])
