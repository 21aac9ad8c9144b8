"""One object that was found, and why."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Generic

import numpy as np
from numpy.typing import NDArray

from ..features.depth import volume_of
from ..images import Image, PlaneArray
from ..images.pixel_set import PixelSet
from .hierarchy import ObjectClass
from .lessons import PlaneTag, Specimen
from .pixels import Extent, Sectioned, union
from .voxels import VoxelSet, sections_at


@dataclass(frozen=True, eq=False)
class Match(Generic[Extent]):
    """An object in some plane or volume."""

    areas: Mapping[str, Extent]
    score: float
    memberships: Mapping[str, float]
    """By part that it has: from 0 to 1, how like the taught ones that part is."""
    rule: tuple[str, ...] = ()
    """The relations by which its arrangement was accepted."""
    taught: bool = False
    claimant: str = ""
    """The class that it counts as, which need not be the one that found it."""
    reason: str = ""
    """Why it has its class, if others competed for it."""
    sortable: bool = False
    """Whether only its outline was taught, so that a class among its own may still claim it."""

    @cached_property
    def pixels(self) -> Extent:
        return union(self.areas.values())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Detection(Match[PixelSet], Sectioned):
    """An object in an image. Its image-shaped masks are made when asked for.

    In a volume it has `voxels`, and its `areas` and `pixels` are its cross-section in `plane`.
    """

    definition: ObjectClass
    source: Image
    plane: int
    solid: Mapping[str, VoxelSet] | None = None

    @classmethod
    def placed(cls, match: Match, definition: ObjectClass, source: Image, plane: int) -> Detection:
        """One in a volume is seen in `plane` if it reaches there, or else where it is widest."""
        values = {each.name: getattr(match, each.name) for each in fields(Match)}
        if isinstance(match.pixels, VoxelSet):
            stack = volume_of(source, plane)
            if not (areas := sections_at(match.areas, stack.index(plane))):
                plane = stack[match.pixels.widest]
                areas = sections_at(match.areas, match.pixels.widest)
            values |= {"areas": areas, "solid": match.areas}
        return cls(**values, definition=definition, source=source, plane=plane)

    @classmethod
    def of_specimen(cls, specimen: Specimen, definition: ObjectClass, source: Image) -> Detection:
        match = Match(specimen.whole, 1, {}, taught=True, claimant=specimen.kind)
        return cls.placed(match, definition, source, specimen.plane)

    def __repr__(self) -> str:
        return f"Detection({self.kind!r} in {self.image!r}, box={self.box}, score={self.score:.2f})"

    @property
    def kind(self) -> str:
        return self.definition.name

    @property
    def image(self) -> str:
        return self.source.name

    @property
    def tag(self) -> PlaneTag:
        return PlaneTag(self.image, self.plane, self.kind)

    @cached_property
    def stack(self) -> range | None:
        """The planes of its volume, if it is in one."""
        return volume_of(self.source, self.plane) if self.solid else None

    @cached_property
    def planes(self) -> range:
        """The planes from its first to its last."""
        stack = self.stack
        return stack[self.extent.bounds[0]] if stack else range(self.plane, self.plane + 1)

    def at(self, plane: int) -> Detection | None:
        """Return the same object as it is seen in another plane, if it reaches there."""
        if not (self.solid and self.stack and plane in self.planes):
            return self if plane == self.plane else None
        areas = sections_at(self.solid, self.stack.index(plane))
        return replace(self, areas=areas, plane=plane) if areas else None

    @property
    def box(self) -> tuple[int, int, int, int]:
        """(top, left, bottom, right) over all its planes. Bottom and right are just outside."""
        rows, columns = self.extent.bounds[-2:]
        return rows.start, columns.start, rows.stop, columns.stop

    @property
    def mask(self) -> NDArray[np.bool_]:
        return self._whole(self.extent)

    @property
    def parts(self) -> Mapping[str, NDArray[np.bool_]]:
        """A mask by part. That of a missing part is empty."""
        return _PartMasks(self)

    def part_pixels(self, name: str) -> PixelSet | None:
        return part_pixels(self.definition, self.areas, name)

    def part_extent(self, name: str) -> Any:
        """Return all of a part, as `extent` does of the object, or None if it is missing."""
        return part_pixels(self.definition, self.whole, name)

    @property
    def why(self) -> str:
        """Each part's membership, the rule, and what decided between classes, in words."""
        return f"{self._why_found} {self.reason}".strip()

    @property
    def _why_found(self) -> str:
        if self.taught:
            return f"This {self.kind} is one of your examples."
        if label := self.definition.label:
            return f"This {self.kind} is a piece of the label {label!r}."
        if among := self.definition.among:
            return f"It was found as one of the class {among!r}."
        parts = ", ".join(
            f"{part.name} {self.memberships[part.name]:.2f}"
            if part.name in self.memberships
            else f"{part.name} missing (optional)"
            for part in self.definition.parts
        )
        rule = f" Rule: {', and '.join(self.rule)}." if self.rule else ""
        return f"Matched as {self.kind} with score {self.score:.2f}. Memberships: {parts}.{rule}"

    def _whole(self, extent: Any) -> NDArray[np.bool_]:
        stack, planes = self.stack, self.planes

        def compute(plane: int, rows: slice, columns: slice) -> NDArray:
            if extent and plane in planes:
                pixels = extent.section(stack.index(plane)) if stack else extent
                if pixels:
                    return pixels.within((rows, columns))
            return np.zeros([len(range(a.start, a.stop, a.step)) for a in (rows, columns)], bool)

        return np.asarray(PlaneArray(self.source, bool, compute))


def size_in_memory(matches: list[Match]) -> int:
    """Estimate the bytes that some matches hold, for a cache."""
    return 500 + sum(1000 + 3 * match.pixels.mask.size for match in matches)


def part_pixels(definition: ObjectClass, areas: Mapping[str, Extent], part: str) -> Extent | None:
    present = [areas[area] for area in definition.part(part).areas if area in areas]
    return union(present) if present else None


class _PartMasks(Mapping[str, NDArray[np.bool_]]):
    def __init__(self, detection: Detection) -> None:
        self._detection = detection
        self._names = [part.name for part in detection.definition.parts]

    def __getitem__(self, name: str) -> NDArray[np.bool_]:
        if name not in self._names:
            raise KeyError(name)
        return self._detection._whole(self._detection.part_extent(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
