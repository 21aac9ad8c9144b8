"""The user's hierarchy of scenes, objects, parts and perceptual areas, and its validity rules."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from numbers import Real
from typing import Any, Literal, get_args

from ..errors import InputError, unknown
from ..images.pixel_set import PixelSet
from .pixels import shared_area

Algorithm = Literal["slic", "felzenszwalb", "watershed"]
Method = Literal["default", "paper"]
Source = Literal["cores", "regions"]
Level = Literal["region", "area", "part", "object"]

MAX_AREAS = 8
MAX_OBJECTS = 4
REGION_SIZES = (2, 2048)


@dataclass(frozen=True)
class Segmentation:
    """How an image is cut into regions."""

    size: float = 8.0
    """The side of a typical region, in pixels of the finest taught image."""
    algorithm: Algorithm = "slic"
    compactness: float = 0.15
    """From 0.01, where regions follow colour alone, to 1, where they are nearly squares."""

    def __post_init__(self) -> None:
        _check_choice("segmentation algorithm", self.algorithm, get_args(Algorithm))
        if not REGION_SIZES[0] <= self.size <= REGION_SIZES[1]:
            raise InputError(
                f"The region size must be from {REGION_SIZES[0]} to {REGION_SIZES[1]} pixels, "
                f"not {self.size!r}."
            )
        if not 0.01 <= self.compactness <= 1:
            raise InputError(f"Compactness must be from 0.01 to 1, not {self.compactness!r}.")


@dataclass(frozen=True)
class Part:
    """A part of an object. Without `areas`, it is one perceptual area of its own name."""

    name: str
    required: bool = True
    pieces: bool = True
    """Whether it may be in several pieces, as a lobed nucleus is."""
    areas: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "areas", as_names(self.areas) or (self.name,))
        _check_names("part", [self.name])
        _check_names("perceptual area", self.areas)


@dataclass(frozen=True)
class ObjectClass:
    name: str
    parts: tuple[Part, ...]
    oriented: bool | None = None
    """Whether above, below, left and right count. None: only if four or more examples agree."""
    place: bool = False
    """Whether the position in the image counts."""
    segmentation: Segmentation | None = None
    """None: as the examples suggest."""
    method: Method = "default"
    classifiers: Mapping[Level, str] = field(default_factory=dict, hash=False)
    """By level: the name of a registered classifier that replaces the built-in one."""
    source: Source | None = None
    """Where candidates come from. None: from the one that left-out examples favour."""
    label: str | None = None
    """The painted label whose objects these are. Such a class needs no examples of its own."""
    among: str | None = None
    """The class among whose objects this one's are. It finds them all, and examples sort them."""
    min_pixels: float | None = None
    max_pixels: float | None = None
    """Objects of a smaller or larger area are left out. None: as the examples suggest."""
    exclude_border: bool = False
    """Whether objects that reach the edge of the image, or of its region, are left out."""
    planar: bool = False
    """Whether each plane of a volume has its own objects. If not, they have three dimensions."""

    def __post_init__(self) -> None:
        _check_names("object class", [self.name])
        _check_names("part", [part.name for part in self.parts])
        _check_names("perceptual area", self.areas)
        _check_choice("method", self.method, get_args(Method))
        _check_oriented(self.oriented)
        if not isinstance(self.segmentation, Segmentation | None):
            raise InputError(
                f"The segmentation is a Segmentation(size, ...) or None, not {self.segmentation!r}."
            )
        for level in self.classifiers:
            _check_choice("level", level, get_args(Level))
        if not any(part.required for part in self.parts):
            raise InputError(f"Object class {self.name!r} needs at least one required part.")
        if len(self.areas) > MAX_AREAS:
            raise InputError(
                f"An object can have at most {MAX_AREAS} parts and areas, not {len(self.areas)}."
            )
        if self.label is not None and len(self.areas) > 1:
            raise InputError(f"The objects of the label {self.label!r} cannot have several parts.")
        if self.label is not None and self.among is not None:
            raise InputError("A class is made of a `label` or is `among` another, but not both.")
        if self.source is not None:
            _check_choice("source", self.source, get_args(Source))
        if self.source == "cores" and self.needs_regions:
            raise InputError(
                "Cores serve a class without `place`, `segmentation`, `classifiers` or the "
                "paper's method."
            )
        self._check_limits()

    def _check_limits(self) -> None:
        for name in "min_pixels", "max_pixels":
            if (size := getattr(self, name)) is not None:
                if not (isinstance(size, Real) and 0 <= float(size) < math.inf):
                    raise InputError(f"`{name}` is a number from 0 up, or None, not {size!r}.")
                object.__setattr__(self, name, float(size))
        if self.max_pixels is not None and self.max_pixels < (self.min_pixels or 0):
            raise InputError(
                f"The largest size, {self.max_pixels:g} pixels, is below the smallest, "
                f"{self.min_pixels:g}."
            )
        for name in "exclude_border", "planar":
            if not isinstance(choice := getattr(self, name), bool):
                raise InputError(f"`{name}` is True or False, not {choice!r}.")

    @property
    def derived(self) -> bool:
        """Whether its objects come from a label or another class, and not from a detector."""
        return bool(self.label or self.among)

    @property
    def needs_regions(self) -> bool:
        """Whether it asks for something that only grouped regions have."""
        options = self.place, self.segmentation, self.classifiers, self.method == "paper"
        return any(options)

    @property
    def unlimited(self) -> ObjectClass:
        """The class without its limits, which have no say in what is learned."""
        return replace(self, min_pixels=None, max_pixels=None, exclude_border=False, planar=False)

    @property
    def areas(self) -> tuple[str, ...]:
        """The perceptual areas of all parts. Arrays number them from 1, in this order."""
        return tuple(area for part in self.parts for area in part.areas)

    def number(self, area: str) -> int:
        return self.areas.index(area) + 1

    def numbers(self, areas: Iterable[str]) -> list[int]:
        return [self.number(area) for area in areas]

    def part(self, name: str) -> Part:
        parts = {part.name: part for part in self.parts}
        if name not in parts:
            raise unknown(f"part of {self.name!r}", name, parts)
        return parts[name]

    def part_of(self, area: str) -> Part:
        return next(part for part in self.parts if area in part.areas)


@dataclass(frozen=True)
class SceneClass:
    """An arrangement of objects, one of each class."""

    name: str
    objects: tuple[str, ...]
    oriented: bool | None = None
    classifier: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "objects", as_names(self.objects))
        _check_names("scene", [self.name])
        _check_names("object class", self.objects)
        _check_oriented(self.oriented)
        if not 1 <= len(self.objects) <= MAX_OBJECTS:
            raise InputError(
                f"A scene has from 1 to {MAX_OBJECTS} objects, not {len(self.objects)}."
            )


def check_example(definition: ObjectClass, areas: Mapping[str, PixelSet]) -> None:
    """Refuse the perceptual areas of one object, unless they form a valid hierarchy."""
    for part in definition.parts:
        missing = [area for area in part.areas if area not in areas]
        if missing and (part.required or len(missing) < len(part.areas)):
            raise InputError(
                f"This {definition.name!r} has no pixels for {missing[0]!r}: mark them, or make "
                f"the part {part.name!r} optional and leave all of it out."
            )
    for (one, first), (other, second) in combinations(areas.items(), 2):
        if shared := shared_area(first, second):
            raise InputError(
                f"{one!r} and {other!r} share {shared:,} pixel(s), but the parts of an object may "
                "not overlap: take the inner one out of the outer."
            )
    for name, pixels in areas.items() if len(areas) > 1 else ():
        rest = [each for other, each in areas.items() if other != name]
        if not any(_adjoin(pixels, each) for each in rest):
            raise InputError(
                f"{name!r} lies far from the other parts, but the parts of an object adjoin: "
                "teach one object at a time, or define a scene of several."
            )


def _adjoin(one: PixelSet, other: PixelSet) -> bool:
    """Tell whether the gap between two boxes is narrower than the larger of them."""
    reach = max(max(each.mask.shape) * each.step for each in (one, other))
    around: Any = tuple(slice(axis.start - reach, axis.stop + reach) for axis in other.bounds)
    return one.meets(around)


def as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """Take a lone name for one name, and not for its letters."""
    return (names,) if isinstance(names, str) else tuple(names)


def _check_choice(kind: str, choice: str, choices: tuple[str, ...]) -> None:
    if choice not in choices:
        raise unknown(kind, choice, choices)


def _check_oriented(oriented: object) -> None:
    if oriented not in (True, False, None):
        raise InputError(f"`oriented` is True, False or None, not {oriented!r}.")


def _check_names(kind: str, names: Iterable[str]) -> None:
    for name, times in Counter(names).items():
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"Each {kind} needs a name, not {name!r}.")
        if times > 1:
            raise InputError(f"The {kind} {name!r} is listed twice, but can have only one parent.")
