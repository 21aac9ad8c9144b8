"""One object that was found, and why."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..images import Image, PlaneArray
from ..images.pixel_set import PixelSet
from .hierarchy import ObjectClass
from .lessons import PlaneTag
from .pixels import union


@dataclass(frozen=True, eq=False)
class Match:
    """An object in some plane."""

    areas: Mapping[str, PixelSet]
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

    @cached_property
    def pixels(self) -> PixelSet:
        return union(self.areas.values())


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Detection(Match):
    """An object in one plane of an image. Its image-shaped masks are made when asked for."""

    definition: ObjectClass
    source: Image
    plane: int

    @classmethod
    def placed(cls, match: Match, definition: ObjectClass, source: Image, plane: int) -> Detection:
        values = (getattr(match, each.name) for each in fields(Match))
        return cls(*values, definition=definition, source=source, plane=plane)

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

    @property
    def box(self) -> tuple[int, int, int, int]:
        """(top, left, bottom, right), where bottom and right are just outside."""
        rows, columns = self.pixels.bounds
        return rows.start, columns.start, rows.stop, columns.stop

    @property
    def mask(self) -> NDArray[np.bool_]:
        return self._whole(self.pixels)

    @property
    def parts(self) -> Mapping[str, NDArray[np.bool_]]:
        """A mask by part. That of a missing part is empty."""
        return _PartMasks(self)

    def part_pixels(self, name: str) -> PixelSet | None:
        return part_pixels(self.definition, self.areas, name)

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

    def _whole(self, pixels: PixelSet | None) -> NDArray[np.bool_]:
        def compute(plane: int, rows: slice, columns: slice) -> NDArray:
            if pixels and plane == self.plane:
                return pixels.within((rows, columns))
            return np.zeros([len(range(a.start, a.stop, a.step)) for a in (rows, columns)], bool)

        return np.asarray(PlaneArray(self.source, bool, compute))


def size_in_memory(matches: list[Match]) -> int:
    """Estimate the bytes that some matches hold, for a cache."""
    return 500 + sum(1000 + 3 * match.pixels.mask.size for match in matches)


def part_pixels(
    definition: ObjectClass, areas: Mapping[str, PixelSet], part: str
) -> PixelSet | None:
    present = [areas[area] for area in definition.part(part).areas if area in areas]
    return union(present) if present else None


class _PartMasks(Mapping[str, NDArray[np.bool_]]):
    def __init__(self, detection: Detection) -> None:
        self._detection = detection
        self._names = [part.name for part in detection.definition.parts]

    def __getitem__(self, name: str) -> NDArray[np.bool_]:
        if name not in self._names:
            raise KeyError(name)
        return self._detection._whole(self._detection.part_pixels(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
