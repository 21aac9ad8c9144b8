"""A model's classifier, and the resolution at which it works."""

from __future__ import annotations

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from pydantic import Field

from ....classify import distances, novelty, predictor
from ....classify.classifier import Classifier
from ....classify.covers import Hypothesis
from ....classify.society import Member, Society
from ....classify.trees import LEVELS, Tree
from ....classify.vote import Vote
from ....features import grid
from ....features.colour_codes import CODEBOOK, Guide
from ....features.metrics import Projection
from ....features.models.base import PIXEL
from ....features.normalisation import Normalisation
from ....features.resolution import Resolution
from ....features.settings import PATCH_SIZES, Spread
from ....features.store import Recipe
from ..records import (
    Count,
    Floats,
    Hashes,
    Integers,
    Number,
    PixelSize,
    Positive,
    Record,
    Share,
    Singles,
    require,
    require_among,
    require_constants,
    require_range,
)
from .labels import LabelValue

CONSTANTS = {
    "cell": grid.CELL,
    "tile": grid.TILE,
    "margin": grid.MARGIN,
    "sharpness": distances.SHARPNESS,
    "cover_bonus": round(float(predictor.COVER_BONUS), 6),
    "novelty_slope": novelty.SLOPE,
    "novelty_most": novelty.MOST,
}


class ResolutionRecord(Record):
    holds = Resolution

    pixel_size: PixelSize | None
    downsample: float = Field(ge=1, le=1024)


class NormalisationRecord(Record):
    holds = Normalisation

    low: tuple[Number, ...]
    span: tuple[Positive, ...]

    def check(self) -> None:
        require(len(self.span) == len(self.low), "is not as long as 'low'", "span")


class RecipeRecord(Record):
    holds = Recipe
    attributes: ClassVar = {"normalisation": "scaling"}

    revisions: tuple[tuple[str, int], ...]
    patch_size: int = Field(ge=PATCH_SIZES[0], le=PATCH_SIZES[-1])
    normalisation: NormalisationRecord


class GuideRecord(Record):
    holds = Guide

    centre: Floats
    axes: Floats


class ProjectionRecord(Record):
    holds = Projection

    centre: Floats
    matrix: Floats

    def check(self) -> None:
        rows = (None,) * (len(self.matrix.shape) > 1)
        self.expect(centre=(None,), matrix=(*rows, self.centre.rows))


class MemberRecord(Record):
    holds = Member

    name: str
    step: int
    weight: Share
    projection: ProjectionRecord


class TreeRecord(Record):
    holds = Tree

    vectors: Singles
    ancestors: Integers
    sizes: Integers

    def check(self) -> None:
        leaves = self.vectors.rows
        self.expect(vectors=(None, None), ancestors=(leaves, LEVELS), sizes=(leaves * LEVELS,))

    def check_values(self, value: Tree) -> None:
        require_range(value.ancestors, 0, len(value.sizes) - 1, "ancestors")
        require_range(value.sizes[value.ancestors], 1, 2**31, "sizes")


class SocietyRecord(Record):
    holds = Society

    recipe: RecipeRecord
    guide: GuideRecord
    members: tuple[MemberRecord, ...] = Field(min_length=1)
    pixel_weight: Share
    trees: dict[str, TreeRecord]
    affinity: dict[str, Floats] = Field(min_length=1)
    kinship: Number
    tiles: Count
    crowd: dict[str, Singles]

    @property
    def dimensions(self) -> dict[str, int]:
        return {member.name: member.projection.matrix.rows for member in self.members}

    def check_points(self, points: Mapping[str, Singles], count: int, *place: str) -> None:
        dimensions = self.dimensions | {PIXEL.name: len(CODEBOOK)}
        require(points.keys() == dimensions.keys(), "does not have each model once", *place)
        for name, vectors in points.items():
            vectors.expect_shape((count, dimensions[name]), *place, name)

    def check(self) -> None:
        channels, dimensions = len(self.recipe.normalisation.low), self.dimensions
        self.guide.centre.expect_shape((channels,), "guide", "centre")
        self.guide.axes.expect_shape((min(channels, 3), channels), "guide", "axes")
        self.check_points(self.crowd, max(each.rows for each in self.crowd.values()), "crowd")
        require_among(self.trees, dimensions, "model", "trees")
        for name, tree in self.trees.items():
            tree.vectors.expect_shape((None, dimensions[name]), "trees", name, "vectors")
        require_among(self.affinity, dimensions, "model", "affinity")
        rows = max(axes.rows for axes in self.affinity.values())
        for name, axes in self.affinity.items():
            axes.expect_shape((rows, dimensions[name]), "affinity", name)

    def check_values(self, value: Society) -> None:
        recipe = value.recipe
        steps = [(model.name, recipe.step(model)) for model in recipe.models]
        same = [(member.name, member.step) for member in value.members] == steps
        require(same, "does not follow the recipe", "members")
        require(list(value.trees) == recipe.with_trees, "does not follow the recipe", "trees")
        finest = min(member.step for member in value.members)
        names = [member.name for member in value.members if member.step == finest]
        require(list(value.affinity) == names, "does not follow the recipe", "affinity")


class HypothesisRecord(Record):
    holds = Hypothesis

    covers: Integers
    lone: Hashes

    def check(self) -> None:
        self.expect(covers=(self.covers.rows, 2), lone=(self.lone.rows,))


class VoteRecord(Record):
    holds = Vote

    points: dict[str, Singles]
    identities: Hashes
    coefficients: Singles
    contests: Integers
    vouches: Integers
    thresholds: Singles
    curves: Singles

    def check(self) -> None:
        points, labels, contests = self.identities.rows, self.contests.rows, self.thresholds.rows
        self.expect(identities=(None,), vouches=(points,), coefficients=(points, labels))
        self.expect(contests=(None,), thresholds=(None, 3), curves=(contests, 2))

    def check_values(self, value: Vote) -> None:
        require_range(value.contests, 0, len(value.curves) - 1, "contests")
        require_range(value.vouches, -1, len(value.curves) - 1, "vouches")


class ClassifierRecord(Record):
    holds = Classifier
    fixed: ClassVar = {"constants": CONSTANTS}

    constants: dict[str, float]
    society: SocietyRecord
    spread: Spread
    values: tuple[LabelValue, ...]
    hypotheses: tuple[HypothesisRecord, ...]
    vote: VoteRecord
    shades: Singles

    @property
    def channels(self) -> int:
        return len(self.society.recipe.normalisation.low)

    def check(self) -> None:
        require_constants(self.constants, CONSTANTS)
        labels = len(self.values)
        require(list(self.values) == sorted(set(self.values)), "does not ascend", "values")
        require(len(self.hypotheses) == labels, "does not have one for each label", "hypotheses")
        self.vote.contests.expect_shape((labels,), "vote", "contests")
        self.society.check_points(self.vote.points, self.vote.identities.rows, "vote", "points")
        self.expect(shades=(CODEBOOK.shape[1], labels))

    def check_values(self, value: Classifier) -> None:
        nodes = np.array([len(tree.sizes) for tree in value.society.trees.values()])
        for number, hypothesis in enumerate(value.hypotheses):
            tree, node = hypothesis.covers.T
            require_range(tree, 0, len(nodes) - 1, "hypotheses", number, "covers")
            inside = ((node >= 0) & (node < nodes[tree])).all()
            require(inside, "names a node that its tree lacks", "hypotheses", number, "covers")
