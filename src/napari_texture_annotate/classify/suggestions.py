"""Choosing where one more example would teach most.

Read as a Gaussian process, the vote says how much an example at one place would settle each other
place. The best one settles most of the places whose label is in doubt, with rare labels counting
more. An odd spot that is like nothing else settles little, so it is not chosen.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .classifier import Classifier
from .points import chosen
from .society import Society
from .vote import RIDGE, Fitting, shares_of, solve

DOUBT = 0.1
"""The lead at which a place's doubt has fallen to about a third."""
RARITY = 0.5


def most_instructive(
    society: Society,
    learned: tuple[Classifier, Fitting] | None,
    count: int,
    is_open: Callable[[int], bool],
) -> list[int]:
    """Return rows of the society's crowd, the best first. Each assumes the earlier ones marked."""
    covariance = society.kernel(society.crowd, society.crowd)
    stakes = np.ones(len(covariance), np.float32)
    if learned:
        labeller, fitting = learned
        examples = chosen(labeller.vote.points, slice(len(fitting.gram)))
        kernel = society.kernel(examples, society.crowd)
        covariance -= kernel.T @ solve(fitting.gram, kernel).astype(np.float32)
        if len(labeller.values) > 1:
            scores = kernel.T @ fitting.coefficients()
            shares, ranked = shares_of(scores, fitting.targets), np.sort(scores.clip(0), axis=1)
            commonness = shares @ shares.mean(axis=0) + 0.01
            stakes *= np.exp((ranked[:, -2] - ranked[:, -1]) / DOUBT) / commonness**RARITY
    picks: list[int] = []
    untried = np.ones(len(stakes), bool)
    while len(picks) < count and untried.any():
        gains = stakes @ np.square(covariance) / (covariance.diagonal() + RIDGE)
        for row in np.argsort(-gains, kind="stable").tolist():
            fresh, untried[row] = untried[row], False
            if fresh and is_open(row):
                picks.append(row)
                covariance -= np.outer(
                    covariance[row], covariance[row] / (covariance[row, row] + RIDGE)
                )
                break
    return picks
