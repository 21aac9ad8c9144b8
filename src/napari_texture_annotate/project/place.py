"""Pointing at a spot in the collection."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ..features.grid import Plane


class Place(NamedTuple):
    """A pixel of an image, in the image's own coordinates."""

    image: str
    plane: int
    y: int
    x: int

    @classmethod
    def at(cls, planes: Sequence[Plane], row: Sequence[int]) -> Place:
        """Translate a row of (index into `planes`, y, x) in working pixels."""
        plane = planes[row[0]]
        y, x = plane.to_image(row[1], row[2])
        return cls(plane.image.name, plane.index, int(y), int(x))
