"""What a model has learned of objects and scenes."""

from __future__ import annotations

import math
from collections.abc import Container, Mapping, Sequence
from typing import Annotated, ClassVar, Literal

from pydantic import Discriminator, Field, Tag

from ....features import grid, pixel_features
from ....objects import basins, bodies, growing, necks, neighbours, tiles, voting, widths
from ....objects.apprentice import (
    Apprentice,
    Build,
    CoreDetector,
    CoreScale,
    Detector,
    Form,
    InsideVote,
    JointSearch,
    PaperSearch,
    RegionSettings,
    SceneDetector,
)
from ....objects.depth import Depth
from ....objects.edges import REACH, ROUNDS
from ....objects.precedents import Precedents
from ....objects.referee import Referee, trait_count
from ....objects.structure import DecisionTree, Structure
from ..records import (
    Floats,
    NotNegative,
    PixelSize,
    Record,
    Singles,
    require,
    require_among,
    require_constants,
    require_range,
)
from .classifier import PixelModelRecord, SocietyRecord
from .estimators import (
    CommitteeRecord,
    CustomRecord,
    DecisionTreeRecord,
    FuzzyNeighboursRecord,
    KernelRidgeRecord,
    NetworkRecord,
)
from .images import Channels
from .lessons import ObjectClassRecord, SceneClassRecord, SegmentationRecord, check_among
from .memory import NormalisationRecord

CONSTANTS = {
    "features_revision": 1,  # To be raised with any change to how regions or pixels are measured.
    "region_side": tiles.REGION_SIDE,
    "tile_core": tiles.CORE,
    "strong": bodies.STRONG,
    "weak": bodies.WEAK,
    "edge_reach": REACH,
    "neighbours": neighbours.NEIGHBOURS,
}
CORE_CONSTANTS = {
    "tile": grid.TILE,
    "pixel_levels": pixel_features.LEVELS,
    "pixel_least_spread": pixel_features.LEAST_SPREAD,
    "pixel_outliers": pixel_features.OUTLIERS,
    "core": basins.CORE,
    "raggedness": necks.RAGGEDNESS,
    "depth_height": basins.DEPTH_HEIGHT,
    "inside_height": basins.INSIDE_HEIGHT,
    "shape": basins.SHAPE,
    "dip": basins.DIP,
    "balance": basins.BALANCE,
    "faintness": basins.FAINTNESS,
    "size": basins.SIZE,
    "apart": basins.APART,
    "smallness": basins.SMALLNESS,
    "oddness": basins.ODDNESS,
    "fullness": basins.FULLNESS,
    "kept": basins.KEPT,
    "variety": basins.VARIETY,
    "oddest": basins.ODDEST,
    "round": basins.ROUND,
    "vote_closer": voting.CLOSER,
    "vote_log_odds": voting.LOG_ODDS,
    "vote_outvoted": voting.OUTVOTED,
    "vote_span": voting.SPAN,
}
_WIDEST_MARGIN = 4096

Fuzzy = Annotated[FuzzyNeighboursRecord | CustomRecord, Field(discriminator="type")]


class DepthRecord(Record):
    holds = Depth

    full: float = Field(ge=1, le=2**64)
    peak: int = Field(ge=-1100, le=1100)


class RegionSettingsRecord(Record):
    holds = RegionSettings

    segmentation: SegmentationRecord
    pixel_size: PixelSize | None
    depth: DepthRecord
    margin: int = Field(ge=0, le=_WIDEST_MARGIN)


class BuildRecord(Record):
    holds = Build

    forms: Floats
    edge: NotNegative
    solid: bool
    gap: float = Field(ge=0, le=tiles.CORE + 2 * _WIDEST_MARGIN)

    def check_values(self, value: Build) -> None:
        # The first column is the logarithm of an area, which sizes the filters of the search.
        require_range(value.forms[:, 0], 0, 2 * math.log(tiles.CORE + 2 * _WIDEST_MARGIN), "forms")


class JointSearchRecord(Record):
    holds = JointSearch
    fixed: ClassVar = {"type": "joint"}

    type: Literal["joint"]
    regions: CommitteeRecord | CustomRecord = Field(discriminator="type")
    errors: tuple[NotNegative, ...]
    build: BuildRecord
    verdict: KernelRidgeRecord
    edges: tuple[NetworkRecord, ...] = Field(max_length=ROUNDS)

    def check_for(self, definition: ObjectClassRecord, channels: int) -> None:
        areas, looks = len(definition.areas), widths.appearance(channels)
        self.regions.expect_size(looks + 2 * definition.place, areas + 1, "search", "regions")
        one_each = len(self.errors) == len(definition.parts)
        require(one_each, "does not have one for each part", "search", "errors")
        self.build.forms.expect_shape((None, widths.forms(areas)), "search", "build", "forms")
        self.verdict.expect_size(looks + 1 + widths.forms(areas), 0, "search", "verdict")
        for network in self.edges:
            network.expect_size(widths.edge_features(channels, areas), areas + 1, "search", "edges")


class PaperSearchRecord(Record):
    holds = PaperSearch
    fixed: ClassVar = {"type": "paper"}

    type: Literal["paper"]
    parts: dict[str, Fuzzy]
    areas: dict[str, Fuzzy]

    def check_for(self, definition: ObjectClassRecord, channels: int) -> None:
        parts = [part.name for part in definition.parts]
        _check_fuzzy(self.parts, parts, channels, "search", "parts")
        _check_fuzzy(self.areas, definition.areas, channels, "search", "areas")


class StructureRecord(Record):
    holds = Structure

    names: tuple[str, ...]
    classifier: Annotated[DecisionTreeRecord | CustomRecord, Field(discriminator="type")] | None
    usual: Floats | None

    def check(self) -> None:
        require(bool(self.usual) == bool(self.classifier), "goes with a classifier", "usual")
        if self.usual:
            self.expect(usual=(widths.graph_vector(len(self.names)),))
        if isinstance(self.classifier, CustomRecord):
            self.classifier.expect_size(widths.graph_vector(len(self.names)), 2, "classifier")

    def expect_names(self, names: Sequence[str], *place: object) -> None:
        require(list(self.names) == list(names), f"must be {list(names)}", *place, "names")

    def check_values(self, value: Structure) -> None:
        if isinstance(tree := value.classifier, DecisionTree):
            last = widths.graph_vector(len(self.names)) - 1
            require_range(tree.attribute[tree.low >= 0], 0, last, "classifier", "attribute")


class DetectorRecord(Record):
    holds = Detector
    fixed: ClassVar = {"constants": CONSTANTS}

    constants: dict[str, float]
    definition: ObjectClassRecord
    region_settings: RegionSettingsRecord
    channels: Channels
    search: JointSearchRecord | PaperSearchRecord = Field(discriminator="type")
    areas: dict[str, Fuzzy]
    parts: dict[str, StructureRecord]
    whole: StructureRecord
    setting: KernelRidgeRecord | None

    def check(self) -> None:
        require_constants(self.constants, CONSTANTS)
        definition = self.definition
        require(definition.label is None, "must be empty", "definition", "label")
        self.search.check_for(definition, self.channels)
        _check_fuzzy(self.areas, definition.areas, self.channels, "areas")
        _check_structures(self, self.areas)
        if self.setting:
            self.setting.expect_size(3 * widths.appearance(self.channels), 0, "setting")


class CoreScaleRecord(Record):
    holds = CoreScale

    pixel_size: PixelSize | None
    downsample: float = Field(ge=0.5, le=2**16)
    depth: DepthRecord
    normalisation: NormalisationRecord
    volumetric: bool = False


class FormRecord(Record):
    holds = Form

    usual_area: float = Field(gt=0)
    least_area: NotNegative
    longest: float = Field(ge=0, le=growing.LONGEST)
    irregularity: NotNegative
    solid: bool
    variety: NotNegative
    cohesion: float = Field(ge=0, le=1)


class InsideVoteRecord(Record):
    holds = InsideVote

    society: SocietyRecord
    points: Singles
    coefficients: Singles
    share: float = Field(ge=0, le=1)

    def check(self) -> None:
        self.expect(points=(None, sum(self.society.dimensions.values())))
        self.expect(coefficients=(self.points.rows,))
        require(bool(self.society.members and self.points.rows), "must not be empty", "points")


class CoreDetectorRecord(Record):
    holds = CoreDetector
    fixed: ClassVar = {"constants": CORE_CONSTANTS}

    constants: dict[str, float]
    definition: ObjectClassRecord
    scale: CoreScaleRecord
    model: PixelModelRecord
    vote: InsideVoteRecord | None
    form: FormRecord
    parts: dict[str, StructureRecord]
    whole: StructureRecord

    @property
    def channels(self) -> int:
        return len(self.scale.normalisation.low)

    def check(self) -> None:
        require_constants(self.constants, CORE_CONSTANTS)
        require(self.definition.label is None, "must be empty", "definition", "label")
        features = len(pixel_features.feature_levels(self.channels, self.scale.volumetric))
        self.model.hidden.expect_shape((features, None), "model", "hidden")
        self.model.biases.expect_shape((2 * len(self.definition.areas),), "model", "biases")
        if self.vote:
            same = len(self.vote.society.recipe.normalisation.low) == self.channels
            require(same, "has other channels", "vote", "society")
            same = self.vote.society.recipe.volumetric == self.scale.volumetric
            require(same, "has other axes", "vote", "society")
        taught = {area for each in self.parts.values() for area in each.names}
        _check_structures(self, taught)


def _source(fields: object) -> str:
    return "cores" if isinstance(fields, dict) and "model" in fields else "regions"


AnyDetector = Annotated[
    Annotated[DetectorRecord, Tag("regions")] | Annotated[CoreDetectorRecord, Tag("cores")],
    Discriminator(_source),
]


class SceneDetectorRecord(Record):
    holds = SceneDetector

    definition: SceneClassRecord
    structure: StructureRecord

    def check(self) -> None:
        self.structure.expect_names(self.definition.objects, "structure")


class RefereeRecord(Record):
    holds = Referee

    examples: dict[str, Floats] = Field(min_length=2)
    pixel_size: PixelSize | None
    depth: DepthRecord

    def check_for(self, channels: int, *place: object) -> None:
        for kind, rows in self.examples.items():
            rows.expect_shape((None, trait_count(channels)), *place, "examples", kind)


class PrecedentsRecord(Record):
    holds = Precedents

    pixel_size: PixelSize | None
    depth: DepthRecord
    whole: Floats
    apart: Floats
    kept: Floats
    deleted: Floats

    def check(self) -> None:
        self.expect(whole=(self.whole.rows, 2), apart=(self.apart.rows, 2))

    def check_for(self, channels: int, *place: object) -> None:
        for name, rows in ("kept", self.kept), ("deleted", self.deleted):
            rows.expect_shape((rows.rows, trait_count(channels)), *place, name)


class ApprenticeRecord(Record):
    holds = Apprentice

    detectors: dict[str, AnyDetector]
    scenes: dict[str, SceneDetectorRecord]
    lacking: dict[str, str]
    derived: dict[str, ObjectClassRecord] = Field(default_factory=dict)
    referee: RefereeRecord | None = None
    precedents: dict[str, PrecedentsRecord] = Field(default_factory=dict)
    outer_parts: dict[str, str] = Field(default_factory=dict)
    flat_detectors: dict[str, AnyDetector] = Field(default_factory=dict)

    def check(self) -> None:
        for field in "detectors", "scenes":
            for name, each in getattr(self, field).items():
                require(each.definition.name == name, "holds another class", field, name)
        solid = [name for name, each in self.detectors.items() if _looks_along_z(each)]
        require(list(self.flat_detectors) == solid, f"must be {solid}", "flat_detectors")
        for name, flat in self.flat_detectors.items():
            own = self.detectors[name]
            same = (flat.definition, flat.channels) == (own.definition, own.channels)
            require(same, "holds another class", "flat_detectors", name)
            require(not _looks_along_z(flat), "has other axes", "flat_detectors", name)
        for name, definition in self.derived.items():
            require(definition.name == name, "holds another class", "derived", name)
            require(
                (definition.label or definition.among) and name not in self.detectors,
                "has no source",
                "derived",
                name,
            )
        classes = {name: each.definition for name, each in self.detectors.items()} | self.derived
        check_among(classes, "derived")
        require_among(self.outer_parts, self.detectors, "object class", "outer_parts")
        for name, outer in self.outer_parts.items():
            required = [part.name for part in classes[name].parts if part.required]
            require_among([outer], required, "required part", "outer_parts", name)
        require_among(self.precedents, self.derived, "object class", "precedents")
        if self.referee:
            require_among(self.referee.examples, classes, "object class", "referee")
        for name, scene in self.scenes.items():
            require_among(scene.definition.objects, classes, "object class", "scenes", name)


def _looks_along_z(record: DetectorRecord | CoreDetectorRecord) -> bool:
    return isinstance(record, CoreDetectorRecord) and record.scale.volumetric


def _check_structures(record: DetectorRecord | CoreDetectorRecord, areas: Container[str]) -> None:
    names = [part.name for part in record.definition.parts]
    require(list(record.parts) == names, f"must be {names}", "parts")
    for part in record.definition.parts:
        taught = [area for area in part.areas if area in areas]
        require(len(taught) == len(part.areas) or not part.required, "lacks one", "areas")
        record.parts[part.name].expect_names(taught, "parts", part.name)
    record.whole.expect_names(names, "whole")


def _check_fuzzy(
    classifiers: Mapping[str, Fuzzy], names: Sequence[str], channels: int, *place: object
) -> None:
    require_among(classifiers, names, "part or area", *place)
    for name, classifier in classifiers.items():
        classifier.expect_size(widths.paper_features(channels), 2, *place, name)
