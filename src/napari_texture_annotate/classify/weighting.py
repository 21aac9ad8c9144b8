"""How much the vote and the pixel model each count, judged on examples that they have not seen."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

VOTE_WEIGHT, LABEL_POWER, PIXEL_WEIGHT = 3.0, 0.8, 1.0
AREA_TO_LOWER, AREA_TO_RAISE = 40_000, 1_000
"""The prior counts as much as so many marked pixels. Strokes are mostly corrections, which lie
where the stages fail. So they make a stage look worse than it is, but never better."""
BOUNDS = (0.1, 3)
"""Times the prior."""
ITERATIONS, LONGEST_STEP = 5, 0.5


def prior_weights(labels: int) -> NDArray[np.float64]:
    """Return the weights of the vote and of the pixel model where examples say nothing.

    The vote's scores sum to about one, so among more labels a smaller lead means as much.
    """
    return np.array([VOTE_WEIGHT * (max(labels, 2) / 2) ** LABEL_POWER, PIXEL_WEIGHT])


def stage_weights(scores: NDArray, allowed: NDArray, area: float) -> NDArray[np.float64]:
    """Find the weights under which the stages' summed scores best predict left-out examples.

    Parameters
    ----------
    scores
        (2, examples, labels): the vote's and the pixel model's, each against "no label" at 0.
    allowed
        (examples, 1 + labels): the answers that are right, "no label" first.
    area
        How many marked pixels the examples stand for together.
    """
    prior = prior_weights(scores.shape[2])
    stages = np.zeros((2, *allowed.T.shape))
    stages[:, 1:] = scores.transpose(0, 2, 1) * prior[:, None, None]
    factors = np.ones(2)
    for _ in range(ITERATIONS):  # Newton's method, on the cross-entropy and a Gaussian prior
        total = factors[0] * stages[0] + factors[1] * stages[1]
        chances = np.exp(total - total.max(axis=0)) + 1e-9
        chances /= chances.sum(axis=0)
        right = chances * allowed.T
        centred = (stages - (stages * chances).sum(axis=1, keepdims=True)).reshape(2, -1)
        slope = -centred @ (right / right.sum(axis=0)).ravel() / len(allowed)
        rising = np.where(factors == 1, slope < 0, factors > 1)
        stiffness = np.where(rising, AREA_TO_RAISE, AREA_TO_LOWER) / area
        slope += stiffness * (factors - 1)
        curvature = np.diag(stiffness) + (centred * chances.ravel()) @ centred.T / len(allowed)
        step = np.linalg.solve(curvature, slope).clip(-LONGEST_STEP, LONGEST_STEP)
        factors = np.clip(factors - step, *BOUNDS)
    return prior * factors
