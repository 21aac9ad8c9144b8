"""What was learned: immutable values of plain arrays, which detect without the taught images."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from numpy.typing import NDArray

from ..features.normalisation import Normalisation
from ..features.resolution import Resolution
from .classifiers import Committee, Custom, KernelRidge, Network
from .depth import Depth
from .hierarchy import ObjectClass, SceneClass, Segmentation
from .neighbours import FuzzyNeighbours
from .precedents import Precedents
from .referee import Referee
from .structure import Structure

if TYPE_CHECKING:
    from ..classify.pixel_model import PixelModel
    from ..classify.society import Society

Fuzzy = FuzzyNeighbours | Custom
"""A classifier that gives memberships."""


@dataclass(frozen=True)
class RegionSettings:
    """How one class scales any image, and cuts it into tiles and regions."""

    segmentation: Segmentation
    pixel_size: tuple[float, float] | None = None
    """Of the pixels that the segmentation's size counts, in micrometres."""
    depth: Depth = field(default_factory=Depth)
    margin: int = 128
    """The overlap of tiles, in working pixels, which is wide enough for an object."""


@dataclass(frozen=True, eq=False)
class Build:
    """The size and form of the taught objects, in working pixels, which guide the grouping."""

    forms: NDArray
    """One row of `Bodies.forms` for each."""
    edge: float
    """The usual strength of their outlines."""
    solid: bool
    """Whether they have no holes."""
    gap: float
    """How far apart their pieces usually are; 0 if they are connected."""


@dataclass(frozen=True, eq=False)
class JointSearch:
    """Groups the regions of all parts at once, and then redraws each group pixel by pixel."""

    regions: Committee | Custom
    errors: tuple[float, ...]
    """For each part, the region classifier's error on images that were left out."""
    build: Build
    verdict: KernelRidge
    """What the taught objects and known mistakes add to the score of a group like them."""
    edges: tuple[Network, ...] = ()


@dataclass(frozen=True, eq=False)
class PaperSearch:
    """Groups the regions of each perceptual area apart, and then combines the groups."""

    parts: Mapping[str, Fuzzy]
    areas: Mapping[str, Fuzzy]
    """Both classify regions: for a part, and for an area of a part that has several."""


@dataclass(frozen=True, eq=False)
class Detector:
    definition: ObjectClass
    region_settings: RegionSettings
    channels: int
    search: JointSearch | PaperSearch
    areas: Mapping[str, Fuzzy]
    """By perceptual area. An optional one that no example has is missing."""
    parts: Mapping[str, Structure]
    whole: Structure
    setting: KernelRidge | None = None
    """The scene level's say on whether a whole image shows the class."""


@dataclass(frozen=True)
class CoreScale:
    """How one class resamples and normalises any image for the pixel model."""

    pixel_size: tuple[float, float] | None
    downsample: float
    depth: Depth
    normalisation: Normalisation
    """Of values that are shares of the depth's full scale."""
    volumetric: bool = False
    """Whether its features look along Z."""

    @property
    def resolution(self) -> Resolution:
        return Resolution(self.pixel_size, self.downsample, self.volumetric)


@dataclass(frozen=True)
class Form:
    """The size and shape of the taught objects, in working pixels, which guide the growing."""

    usual_area: float
    least_area: float
    longest: float
    irregularity: float
    """By what share the ellipse with an object's moments is usually larger than the object."""
    solid: bool
    """Whether they have no holes."""
    variety: float = 0.4
    """The standard deviation of the logarithms of their areas."""
    cohesion: float = 0.0
    """How much speaks for parting the usual example itself, as for a dumbbell. That is excused."""


@dataclass(frozen=True, eq=False)
class InsideVote:
    """likeness(places, points) @ coefficients is about 1 inside an object, and -1 outside."""

    society: Society
    points: NDArray
    coefficients: NDArray
    share: float
    """Its say, beside the pixel model's."""


@dataclass(frozen=True, eq=False)
class CoreDetector:
    """Finds objects by growing their cores."""

    definition: ObjectClass
    scale: CoreScale
    model: PixelModel
    """Scores each area's rim and then each area's core, against ground."""
    vote: InsideVote | None
    form: Form
    parts: Mapping[str, Structure]
    whole: Structure

    @property
    def channels(self) -> int:
        return len(self.scale.normalisation.low)


@dataclass(frozen=True, eq=False)
class SceneDetector:
    definition: SceneClass
    structure: Structure


@dataclass(frozen=True, eq=False)
class Apprentice:
    detectors: Mapping[str, Detector | CoreDetector] = field(default_factory=dict)
    scenes: Mapping[str, SceneDetector] = field(default_factory=dict)
    lacking: Mapping[str, str] = field(default_factory=dict)
    """By class that could not be learned: what to add."""
    derived: Mapping[str, ObjectClass] = field(default_factory=dict)
    """The classes that need no detector of their own."""
    referee: Referee | None = None
    precedents: Mapping[str, Precedents] = field(default_factory=dict)
    """By class of a painted label: what its edits taught."""
    outer_parts: Mapping[str, str] = field(default_factory=dict)
    """By class that was taught in volumes: the one part that every cross-section has."""
    flat_detectors: Mapping[str, Detector | CoreDetector] = field(default_factory=dict)
    """By class that looks along Z: the same, learned plane by plane, for images that are flat."""


def looks_along_z(detector: Detector | CoreDetector) -> bool:
    return isinstance(detector, CoreDetector) and detector.scale.volumetric
