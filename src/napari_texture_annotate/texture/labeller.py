"""All that was learned from the examples: enough to label any image, without those images."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .compiled import Floats
from .covers import Hypothesis
from .detail import CODEBOOK
from .evidence import Evidence
from .models.base import PIXEL
from .settings import Spread
from .society import Patches, Society
from .vote import Fitting, Vote, fit_vote


@dataclass(frozen=True, eq=False)
class Labeller:
    society: Society
    spread: Spread
    values: tuple[int, ...]
    """Of the labels that have examples, ascending. Everything "by label" is in this order."""
    hypotheses: tuple[Hypothesis, ...]
    vote: Vote

    @classmethod
    def learn(
        cls, society: Society, evidence: Evidence, overlapping: Collection[int], spread: Spread
    ) -> tuple[Labeller, Fitting]:
        values = tuple(np.unique(evidence.basis.values).tolist())
        exclusive = [value for value in values if value not in overlapping]
        apart = np.array([value in overlapping for value in values])
        patches, trees = evidence.patches, list(society.trees.values())
        hypotheses = tuple(
            Hypothesis.search(trees, patches.leaves, patches.identities, positive, negative)
            for positive, negative in patches.roles(values, exclusive)
        )
        vote, fitting = fit_vote(society, evidence.basis, values, apart * np.cumsum(apart))
        return cls(society, spread, values, hypotheses, vote), fitting

    def reach(self, patches: Patches) -> tuple[Floats, NDArray[np.int8]]:
        """Return `Hypothesis.reach` for every label, as two arrays of (labels, patches)."""
        trees = list(self.society.trees.values())
        found = [each.reach(trees, patches.leaves, patches.identities) for each in self.hypotheses]
        return np.array([strength for strength, _ in found]), np.array([by for _, by in found])

    def shares(self) -> list[dict[str, float]]:
        """For each label, split the variance of its score over the collection among the models."""
        society, vote, sample = self.society, self.vote, self.society.crowd
        kernels = dict(society.kernels(sample, vote.points))
        if society.pixel_weight:
            kernels[PIXEL.name] = society.likeness_of_pixels(sample, vote.points)
        terms = np.array([kernel @ vote.coefficients for kernel in kernels.values()], float)
        terms -= terms.mean(axis=1, keepdims=True)
        parts = (terms * terms.sum(axis=0)).sum(axis=1).clip(1e-12)
        return [
            dict(zip(kernels, share.tolist(), strict=True))
            for share in (parts / parts.sum(axis=0)).T
        ]

    @cached_property
    def by_code(self) -> Floats:
        """(codes, labels): the term of a pixel's own colour."""
        return (
            self.society.likeness_of_pixels(self.vote.points, {PIXEL.name: CODEBOOK.T}).T
            @ self.vote.coefficients
        )
