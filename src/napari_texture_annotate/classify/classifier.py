"""All that was learned from the examples: enough to label any image, without those images."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

from ..features.models import PIXEL
from .contest import Contest
from .paper import CoverModel
from .society import Society


@dataclass(frozen=True, eq=False)
class Classifier:
    """A contest for the labels that exclude each other, and one for each label that overlaps.

    Attributes
    ----------
    fills
        Whether the first contest gives every pixel a label.
    covers
        Where there are covers, they decide the labels, and the contests only judge those.
    """

    society: Society
    contests: tuple[Contest, ...]
    fills: bool = False
    covers: CoverModel | None = None

    @cached_property
    def values(self) -> tuple[int, ...]:
        """Of the labels that have examples, ascending."""
        return tuple(sorted(value for contest in self.contests for value in contest.values))

    def contest_of(self, value: int) -> Contest:
        return next(contest for contest in self.contests if value in contest.values)

    def restricted(self, names: frozenset[str], value: int) -> Classifier:
        """Return what some of the models alone make of the contest that a label is in.

        Without the examples only the vote can be learned again, so this is an approximation.
        """
        society, dimensions = self.society.restricted(names)
        whole = self.contest_of(value)
        contest = whole.restricted(society, dimensions, with_pixels=PIXEL in names)
        return Classifier(society, (contest,), self.fills and whole is self.contests[0])

    def with_weights(self, folder: str | None) -> Classifier:
        """Return the same, looking for pretrained weights in another folder."""
        recipe = replace(self.society.recipe, weights=folder)
        return replace(self, society=replace(self.society, recipe=recipe))
