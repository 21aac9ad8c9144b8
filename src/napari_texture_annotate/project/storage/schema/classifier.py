"""A model's classifier."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from pydantic import Field

from ....classify import distances, edges, predictor, uncertainty
from ....classify.classifier import Classifier
from ....classify.contest import Contest
from ....classify.corrections import Corrections
from ....classify.covers import Hypothesis
from ....classify.paper import Clustering, CoverModel
from ....classify.pixel_model import PixelModel
from ....classify.society import Member, Society
from ....classify.trees import LEVELS, Tree
from ....classify.uncertainty import Uncertainty
from ....classify.vote import Vote, Voters
from ....features import grid, pixel_features
from ....features.metrics import Projection
from ....features.settings import PATCH_SIZES
from ....features.store import Recipe
from ..records import (
    Booleans,
    Floats,
    Hashes,
    Integers,
    Number,
    Positive,
    Record,
    Singles,
    require,
    require_among,
    require_constants,
    require_distinct,
    require_range,
)
from .labels import LabelValue
from .memory import NormalisationRecord

CONSTANTS = {
    "cell": grid.CELL,
    "cell_depth": grid.CELL_DEPTH,
    "tile": grid.TILE,
    "margin": grid.MARGIN,
    "sharpness": distances.SHARPNESS,
    **{f"smoothing_{n}": reach for n, reach in enumerate(predictor.REACHES)},
    **{f"surroundings_{n}": reach for n, reach in enumerate(uncertainty.WIDE_REACHES)},
    **{f"neighbours_{n}": reach for n, reach in enumerate(uncertainty.NEAR_REACHES)},
    "edge_range": edges.RANGE,
    "edge_softness": edges.SOFTNESS,
    "pixel_levels": pixel_features.LEVELS,
    "pixel_least_spread": pixel_features.LEAST_SPREAD,
    "pixel_outliers": pixel_features.OUTLIERS,
}


class RecipeRecord(Record):
    holds = Recipe

    revisions: tuple[tuple[str, int], ...]
    patch_size: int = Field(ge=PATCH_SIZES[0], le=PATCH_SIZES[-1])
    normalisation: NormalisationRecord
    volumetric: bool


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
    weight: float = Field(gt=0, le=1)
    projection: ProjectionRecord


class GuideRecord(Record):
    holds = edges.Guide

    centre: Singles
    axes: Singles

    def check(self) -> None:
        self.expect(centre=(self.centre.rows,), axes=(3, self.centre.rows))


class SocietyRecord(Record):
    holds = Society

    recipe: RecipeRecord
    members: tuple[MemberRecord, ...]
    guide: GuideRecord
    affinity: Singles
    reference: Singles
    beside: Singles
    reference_pixels: Singles

    @property
    def dimensions(self) -> dict[str, int]:
        return {member.name: member.projection.matrix.rows for member in self.members}

    @property
    def pixel_features(self) -> int:
        channels = len(self.recipe.normalisation.low)
        return len(pixel_features.feature_levels(channels, self.recipe.volumetric))

    def check(self) -> None:
        finest = (m.projection.matrix.rows for m in self.members if m.step == self.members[0].step)
        self.expect(affinity=(self.affinity.rows, sum(finest)))
        self.expect(reference=(None, sum(self.dimensions.values())), beside=self.reference.shape)
        components = len(pixel_features.components(len(self.recipe.normalisation.low)))
        require(self.guide.centre.rows in (0, components), "has other channels", "guide")
        width = self.pixel_features if self.reference_pixels.columns else 0
        self.expect(reference_pixels=(self.reference.rows, width))

    def check_values(self, value: Society) -> None:
        recipe = value.recipe
        steps = [
            (model.name, recipe.step(model)) for model in sorted(recipe.models, key=recipe.step)
        ]
        same = [(member.name, member.step) for member in value.members] == steps
        require(same, "does not follow the recipe", "members")


class VotersRecord(Record):
    holds = Voters

    points: Singles
    labels: Integers
    negative: Booleans
    marks: Integers

    def check(self) -> None:
        count = self.points.rows
        self.expect(points=(None, self.points.columns), labels=(count,))
        self.expect(negative=(count,), marks=(count,))


class VoteRecord(Record):
    holds = Vote

    voters: VotersRecord
    landmarks: Singles
    coefficients: Singles

    def check(self) -> None:
        own = self.voters.points
        self.expect(landmarks=(self.landmarks.rows, own.columns))
        self.expect(coefficients=(own.rows + self.landmarks.rows, None))

    def check_values(self, value: Vote) -> None:
        require_range(value.voters.labels, 0, self.coefficients.columns - 1, "voters", "labels")


class PixelModelRecord(Record):
    holds = PixelModel

    hidden: Singles
    offsets: Singles
    output: Singles
    biases: Singles

    def check(self) -> None:
        units, labels = self.offsets.rows, self.biases.rows
        self.expect(offsets=(units,), biases=(labels,), output=(units, labels))
        self.expect(hidden=(None if units else 0, units))


class CorrectionsRecord(Record):
    holds = Corrections

    points: Singles
    floors: Singles
    coefficients: Singles


class UncertaintyRecord(Record):
    holds = Uncertainty

    limit: Number
    trust: Positive
    firmness: Positive
    most_against: Positive
    expanse: Number
    odd_spot: Number
    doubtful: Number
    softness: Positive


class ContestRecord(Record):
    holds = Contest

    values: tuple[LabelValue, ...] = Field(min_length=1, max_length=255)
    vote: VoteRecord
    vote_weight: Positive
    pixel_model: PixelModelRecord
    corrections: CorrectionsRecord
    uncertainty: UncertaintyRecord

    def check(self) -> None:
        labels, vote, mended = len(self.values), self.vote, self.corrections.floors.rows
        require(list(self.values) == sorted(set(self.values)), "does not ascend", "values")
        vote.coefficients.expect_shape((None, labels), "vote", "coefficients")
        self.pixel_model.biases.expect_shape((labels,), "pixel_model", "biases")
        self.corrections.expect(
            points=(mended, vote.landmarks.columns), floors=(mended,), coefficients=(mended, labels)
        )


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


class HypothesisRecord(Record):
    holds = Hypothesis

    covers: Integers
    lone: Hashes

    def check(self) -> None:
        self.expect(covers=(self.covers.rows, 2), lone=(self.lone.rows,))


class ClusteringRecord(Record):
    holds = Clustering

    trees: dict[str, TreeRecord] = Field(min_length=1)


class CoverModelRecord(Record):
    holds = CoverModel

    clustering: ClusteringRecord
    hypotheses: tuple[HypothesisRecord, ...]

    def check_values(self, value: CoverModel) -> None:
        nodes = np.array([len(tree.sizes) for tree in value.clustering.trees.values()])
        for number, hypothesis in enumerate(value.hypotheses):
            tree, node = hypothesis.covers.T
            require_range(tree, 0, len(nodes) - 1, "hypotheses", number, "covers")
            inside = ((node >= 0) & (node < nodes[tree])).all()
            require(inside, "names a node that its tree lacks", "hypotheses", number, "covers")


class ClassifierRecord(Record):
    holds = Classifier
    fixed: ClassVar = {"constants": CONSTANTS}

    constants: dict[str, float]
    society: SocietyRecord
    contests: tuple[ContestRecord, ...] = Field(min_length=1)
    fills: bool
    covers: CoverModelRecord | None

    @property
    def channels(self) -> int:
        return len(self.society.recipe.normalisation.low)

    @property
    def values(self) -> list[int]:
        return [value for contest in self.contests for value in contest.values]

    def check(self) -> None:
        require_constants(self.constants, CONSTANTS)
        require_distinct(self.values, "contests")
        society = self.society
        for number, contest in enumerate(self.contests):
            points, hidden = contest.vote.voters.points, contest.pixel_model.hidden
            points.expect_shape((None, society.reference.columns), "contests", number, "vote")
            if hidden.columns:
                hidden.expect_shape(
                    (society.pixel_features, None), "contests", number, "pixel_model"
                )
        if self.covers:
            whole = len(self.covers.hypotheses) == len(self.values)
            require(whole, "does not have one for each label", "covers", "hypotheses")
            require_among(self.covers.clustering.trees, society.dimensions, "model", "covers")
            for name, tree in self.covers.clustering.trees.items():
                tree.vectors.expect_shape((None, society.dimensions[name]), "covers", name)
