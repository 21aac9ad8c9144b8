"""Choosing where one more example would teach most."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .labeller import Labeller
from .points import chosen, count_of
from .survey import Survey
from .vote import Fitting

CANDIDATES = 1024


def most_instructive(
    survey: Survey,
    labeller: Labeller | None,
    fitting: Fitting | None,
    count: int,
    is_open: Callable[[int], bool],
) -> list[int]:
    society, sample = survey.society, survey.society.crowd
    rows = np.linspace(0, count_of(sample) - 1, min(CANDIDATES, count_of(sample))).astype(int)
    points = chosen(sample, rows)
    covariance = society.likeness(points, points).astype(float)
    picks = []
    for _ in range(min(count, len(rows))):
        best = int(np.argmax((covariance**2).sum(axis=0) / (covariance.diagonal() + 0.05)))
        covariance -= np.outer(covariance[best], covariance[best]) / (covariance[best, best] + 0.05)
        picks.append(best)
    return rows[picks].tolist()
