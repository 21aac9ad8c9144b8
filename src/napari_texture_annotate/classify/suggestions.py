"""Choosing where one more example would teach most.

Read as a Gaussian process, the vote says how much an example at one place would settle each other
place. The best one settles most of the places whose label is in doubt, with rare labels counting
more. An odd spot that is like nothing else settles little, so it is not chosen.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..features.arrays import Floats
from .contest import Contest
from .society import Society
from .vote import RIDGE, solve

RARITY = 0.5


def most_instructive(
    society: Society,
    contest: Contest | None,
    points: Floats,
    pixels: Floats,
    count: int,
    is_open: Callable[[int], bool],
) -> list[int]:
    """Choose among places, given by their `points` and `pixels` features, the best first.

    Each choice assumes that the earlier ones were marked.
    """
    covariance, stakes = society.likeness(points, points), np.ones(len(points), np.float32)
    if contest:
        marked, alike = contest.vote.voters.points, society.likeness(contest.vote.points, points)
        gram = society.likeness(marked, marked) + RIDGE * np.eye(len(marked))
        covariance -= alike[: len(marked)].T @ solve(gram, alike[: len(marked)]).astype(np.float32)
        scores = contest.vote_weight * contest.vote.coefficients.T @ alike
        nearest = alike[: len(marked)][~contest.vote.voters.negative].max(axis=0, initial=0)
        chances = contest.uncertainty.chances(
            scores + contest.pixel_model.scores(pixels).T,
            contest.uncertainty.margin(nearest, nearest),
        )
        commonness = chances.mean(axis=1) @ chances + 0.01
        stakes *= (1 - chances.max(axis=0)) / commonness**RARITY
    picks: list[int] = []
    untried = np.ones(len(stakes), bool)
    while len(picks) < count and untried.any():
        gains = stakes @ np.square(covariance) / (covariance.diagonal() + RIDGE) + 1e-6 * stakes
        for row in np.argsort(-gains, kind="stable").tolist():
            fresh, untried[row] = untried[row], False
            if fresh and is_open(row):
                picks.append(row)
                covariance -= np.outer(
                    covariance[row], covariance[row] / (covariance[row, row] + RIDGE)
                )
                break
    return picks
