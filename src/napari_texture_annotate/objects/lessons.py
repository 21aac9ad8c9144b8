"""All that the user has taught about objects, as one immutable value."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ..images.pixel_set import PixelSet


@dataclass(frozen=True, eq=False)
class Specimen:
    """One taught object: the pixels of each of its perceptual areas."""

    image: str
    plane: int
    kind: str
    areas: Mapping[str, PixelSet]


@dataclass(frozen=True, eq=False)
class Lessons:
    specimens: tuple[Specimen, ...] = ()
    classes: Mapping[str, str] = field(default_factory=dict)

    def without_image(self, name: str) -> Lessons:
        return replace(self, specimens=tuple(s for s in self.specimens if s.image != name))
