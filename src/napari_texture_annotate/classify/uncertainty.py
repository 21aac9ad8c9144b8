"""The one probability behind "none of these", confidence and "look here next".

The chance that a label is right at a place is the chance that the examples say anything about the
place, times the label's share of the scores. The first falls with the place's *novelty*: one less
its likeness to the nearest positive. Likeness is in units of the marked images' own variety, so
novelty is about 0.25 within one texture and 0.45 between two places taken at random, whatever the
images show.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from ..features.arrays import Floats
from .vote import Voters

NEAR_REACHES, WIDE_REACHES = (1,), (1, 3, 6)
"""In cells: what counts as a place's neighbours, and as its surroundings."""
ODD_SPOT = 0.2
"""Odd spots are common and odd expanses are not, so familiar surroundings excuse this much."""
DOUBTFUL, SOFTNESS = 0.42, 0.025
"""The novelty at which the examples are as likely as not to apply, and the scale of that change."""
FIRST_LIMIT, LIMIT_PER_LOG, LAST_LIMIT = 0.32, 0.05, 0.57
"""The more the user has shown, the less likely it is that something odd is a label of its own."""
FIRM = 2000.0
"""A score that outweighs any label's."""
ODDEST_MARKS, JUDGED_POINTS = 0.9, 128
HALF_TRUSTED = 10
"""With this many example points, scores count for half."""


@dataclass(frozen=True)
class Uncertainty:
    """How far the examples are taken to reach, and how far the scores are believed.

    Attributes
    ----------
    limit
        Past this novelty a place has no label.
    trust
        Turns scores into log-odds.
    firmness, most_against
        Past the limit, the score of "no label" rises from 0 at this slope, to this height at most.
    expanse, odd_spot
        A place is no more novel than its surroundings less `expanse`, unless it is itself more
        novel than that by over `odd_spot`.
    doubtful, softness
        The chance that the examples apply is logistic in novelty, with this centre and scale.
    """

    limit: float
    trust: float
    firmness: float = FIRM
    most_against: float = FIRM
    expanse: float = 0.0
    odd_spot: float = ODD_SPOT
    doubtful: float = DOUBTFUL
    softness: float = SOFTNESS

    @classmethod
    def fit(cls, voters: Voters, alike: NDArray) -> Uncertainty:
        """`alike` is the voters' kernel. No place is too novel that is no odder than marks are."""
        count, rows = len(voters.marks), np.flatnonzero(~voters.negative)
        some = rows[:: 1 + len(rows) // JUDGED_POINTS]
        others = (voters.marks[some, None] != voters.marks) & ~voters.negative
        nearest = (alike[some] * others).max(axis=1, initial=0)
        oddest = np.quantile(1 - nearest, ODDEST_MARKS) if nearest.any() else 0
        limit = max(min(FIRST_LIMIT + LIMIT_PER_LOG * math.log(count), LAST_LIMIT), oddest)
        return cls(float(limit), count / (count + HALF_TRUSTED))

    def margin(self, here: Floats, around: Floats) -> Floats:
        """Return how far novelty is below the limit, in units of score.

        `here` and `around` are the likeness to the nearest positive at places and all around them.
        """
        excused = np.minimum(around + np.float32(self.expanse), here + np.float32(self.odd_spot))
        below = np.maximum(here, excused) + np.float32(self.limit - 1)
        return np.maximum(below * np.float32(self.firmness), np.float32(-self.most_against))

    def chances(self, scores: Floats, margin: Floats) -> Floats:
        """Turn (labels, ...) scores into the chance of each label. The rest is that of none."""
        trust, top = np.float32(self.trust), np.maximum(scores.max(axis=0), 0)
        odds = np.exp(trust * (scores - top))
        novelty = np.float32(self.limit) - margin / np.float32(self.firmness)
        applies = expit((np.float32(self.doubtful) - novelty) / np.float32(self.softness))
        return odds * (applies / (odds.sum(axis=0) + np.exp(-trust * top)))


CERTAIN = Uncertainty(limit=2.0, trust=1.0, doubtful=2.0)
"""For the pixel model alone, which has no measure of novelty."""
