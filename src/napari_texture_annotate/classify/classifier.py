"""All that was learned from the examples: enough to label any image, without those images."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..features.colour_codes import CODEBOOK, codes_of
from ..features.compiled import Floats
from ..features.models.base import PIXEL
from ..features.settings import Spread
from .covers import Hypothesis
from .points import chosen
from .shades import learn_shades
from .society import Patches, Society
from .training_set import Evidence
from .vote import Fitting, Vote, fit_vote


@dataclass(frozen=True, eq=False)
class Classifier:
    society: Society
    spread: Spread
    values: tuple[int, ...]
    """Of the labels that have examples, ascending. Everything "by label" is in this order."""
    hypotheses: tuple[Hypothesis, ...]
    vote: Vote
    shades: Floats
    """(codes, labels): see `shades`."""

    @classmethod
    def learn(
        cls,
        society: Society,
        evidence: Evidence,
        overlapping: Collection[int],
        spread: Spread,
        seen: NDArray,
    ) -> tuple[Classifier, Fitting]:
        values = tuple(np.unique(evidence.basis.values).tolist())
        exclusive = [value for value in values if value not in overlapping]
        apart = np.array([value in overlapping for value in values])
        patches, trees = evidence.patches, list(society.trees.values())
        hypotheses = tuple(
            Hypothesis.search(trees, patches.leaves, patches.identities, positive, negative)
            for positive, negative in patches.roles(values, exclusive)
        )
        vote, fitting = fit_vote(society, evidence.basis, values, apart * np.cumsum(apart), seen)
        shades = _shades(society, evidence, values, vote)
        return cls(society, spread, values, hypotheses, vote, shades), fitting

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
        ) + self.shades


def _shades(society: Society, evidence: Evidence, values: tuple[int, ...], vote: Vote) -> Floats:
    none = np.zeros(CODEBOOK.shape[1])
    table = np.zeros((len(none), len(values)), np.float32)
    for contest in np.unique(vote.contests) if society.pixel_weight else ():
        rivals = np.flatnonzero(vote.contests == contest)
        own = [evidence.colours.get((values[label], False), none) for label in rivals]
        if not all(map(np.any, own)):
            continue  # a remembered label has no pixels to compare with
        others = sum((evidence.colours.get((values[label], True), none) for label in rivals), none)
        if len(rivals) == 1:  # All that it can be told from is what is unlike it.
            alike = society.likeness(chosen(vote.points, vote.vouches == contest), society.crowd)
            others = others + _colours(society, alike.max(axis=0) < vote.thresholds[contest, -1])
        counts, components = np.array([*own, others]), len(society.guide.axes)
        if learn_shades(counts, 0 * counts, components).any():  # seldom, so the rest is seldom paid
            scores = society.kernel(society.crowd, vote.points) @ vote.coefficients[:, rivals]
            voted = [_colours(society, _surest(scores, label)) for label in range(len(rivals))]
            table[:, rivals] = learn_shades(counts, np.array([*voted, none]), components)[:, :-1]
    return table


def _colours(society: Society, cells: NDArray) -> NDArray:
    """Count the codes of some of the crowd."""
    return np.bincount(codes_of(society.crowd[PIXEL.name][cells]), minlength=CODEBOOK.shape[1])


def _surest(scores: Floats, label: int) -> NDArray:
    """Return the better half of the rows that a label wins against rivals."""
    rows = np.flatnonzero((scores.argmax(axis=1) == label) & (scores.shape[1] > 1))
    return rows[np.argsort(scores[rows, label], kind="stable")[len(rows) // 2 :]]
