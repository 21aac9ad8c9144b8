"""How much the vote and the pixel model each count, judged on examples that they have not seen."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

VOTE_WEIGHT, LABEL_POWER, PIXEL_WEIGHT = 3.0, 0.8, 1.0
IN_VOLUMES = 0.5
"""Of its weight is left to the vote there, as most of its models see one plane alone."""
AREA_TO_LOWER, AREA_TO_RAISE = 40_000, 1_000
"""The prior counts as much as so many marked pixels. Strokes are mostly corrections, which lie
where the stages fail. So they make a stage look worse than it is, but never better."""
BOUNDS = (0.1, 3)
"""Times the prior."""
ITERATIONS, LONGEST_STEP, CLOSE_ENOUGH = 6, 0.5, 0.05


def prior_weights(labels: int, volumetric: bool = False) -> NDArray[np.float64]:
    """Return the weights of the vote and of the pixel model where examples say nothing.

    The vote's scores sum to about one, so among more labels a smaller lead means as much.
    """
    vote = VOTE_WEIGHT * (max(labels, 2) / 2) ** LABEL_POWER
    return np.array([vote * IN_VOLUMES if volumetric else vote, PIXEL_WEIGHT])


def stage_weights(
    scores: NDArray, allowed: NDArray, shares: NDArray, area: float, prior: NDArray
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Find the weights under which the stages' summed scores best predict left-out examples.

    Parameters
    ----------
    scores
        (2, examples, labels): the vote's and the pixel model's, each against "no label" at 0.
    allowed
        (examples, 1 + labels): the answers that are right, "no label" first.
    shares
        How much each example counts. They sum to one.
    area
        How many marked pixels the examples stand for together.
    prior
        The `prior_weights`.

    Returns
    -------
    The two weights, and an offset for each label: the vote does not know how common each is.
    """
    labels = scores.shape[2]
    start = np.repeat([1.0, 0.0], [2, labels])
    stages = np.zeros((2, *allowed.T.shape))
    stages[:, 1:] = scores.transpose(0, 2, 1) * prior[:, None, None]
    fitted, curvature = start.copy(), np.empty((len(start), len(start)))
    for _ in range(ITERATIONS):  # Newton's method, on the cross-entropy and a Gaussian prior
        total = fitted[0] * stages[0] + fitted[1] * stages[1]
        total[1:] += fitted[2:, None]
        chances = np.exp(total - total.max(axis=0)) + 1e-9
        chances /= chances.sum(axis=0)
        right = chances * allowed.T
        errors, counted = (chances - right / right.sum(axis=0)) * shares, chances * shares
        centred = stages - (stages * chances).sum(axis=1, keepdims=True)
        flat, weighted = centred.reshape(2, -1), centred * counted
        slope = np.concatenate([flat @ errors.ravel(), errors[1:].sum(axis=1)])
        curvature[:2, :2] = weighted.reshape(2, -1) @ flat.T
        curvature[:2, 2:] = curvature[2:, :2].T[:] = weighted[:, 1:].sum(axis=2)
        curvature[2:, 2:] = np.diag(counted[1:].sum(axis=1)) - counted[1:] @ chances[1:].T
        rising = np.where(fitted == 1, slope < 0, fitted > 1) & (start == 1)
        stiffness = np.where(rising, AREA_TO_RAISE, AREA_TO_LOWER) / area
        step = np.linalg.solve(curvature + np.diag(stiffness), slope + stiffness * (fitted - start))
        fitted -= step.clip(-LONGEST_STEP, LONGEST_STEP)
        fitted[:2] = fitted[:2].clip(*BOUNDS)
        if np.abs(step).max() < CLOSE_ENOUGH:
            break
    return prior * fitted[:2], fitted[2:]
