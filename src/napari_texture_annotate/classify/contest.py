"""What was learned about labels that exclude each other.

A label's score is the society's vote, plus the pixel model's score, plus corrections. It is taken
against "no label", which scores 0.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..features.arrays import Floats
from ..features.hashing import content_hash
from .corrections import Corrections
from .pixel_model import PixelModel
from .society import Society
from .uncertainty import CERTAIN, Uncertainty
from .vote import Regression, Vote, Voters


@dataclass(frozen=True, eq=False)
class Contest:
    """Everything "by label" is in the order of `values`, which ascend."""

    values: tuple[int, ...]
    vote: Vote
    vote_weight: float
    pixel_model: PixelModel
    """With its weight multiplied in."""
    corrections: Corrections
    uncertainty: Uncertainty

    @cached_property
    def points(self) -> Floats:
        """The vote's points, and then the corrections'."""
        return np.concatenate([self.vote.points, self.corrections.points])

    @cached_property
    def identities(self) -> NDArray[np.uint64]:
        return content_hash(self.points)

    @cached_property
    def positives(self) -> NDArray[np.intp]:
        """The rows of `points` that show what the labels look like."""
        mending = np.flatnonzero((self.corrections.coefficients > 0).any(axis=1))
        own = np.flatnonzero(~self.vote.voters.negative)
        return np.concatenate([own, len(self.vote.points) + mending])

    def contrast(self, value: int) -> Floats:
        """Return the weights, by label, that give one's lead over the mean of its rivals."""
        own = np.equal(self.values, value)
        return np.where(own, 1, -1 / max(len(own) - 1, 1)).astype(np.float32)

    def restricted(self, society: Society, dimensions: NDArray, *, with_pixels: bool) -> Contest:
        """Vote again with some of the models alone, as `Society.restricted` gives them."""
        voters = replace(self.vote.voters, points=self.vote.voters.points.take(dimensions, axis=1))
        count = len(self.values)
        vote, uncertainty = fit_vote(society, voters, Regression.set_up(society, voters, count))
        model = self.pixel_model if with_pixels else PixelModel.empty(count)
        corrections = Corrections.none(len(dimensions), count)
        return Contest(self.values, vote, self.vote_weight, model, corrections, uncertainty)


def fit_vote(society: Society, voters: Voters, regression: Regression) -> tuple[Vote, Uncertainty]:
    uncertainty = Uncertainty.fit(voters, regression.gram) if society.members else CERTAIN
    return Vote.fit(society, voters, regression), uncertainty
