"""Pointing at a spot in the collection."""

from __future__ import annotations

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
    def at(cls, plane: Plane, y: int, x: int) -> Place:
        """Translate a plane's working pixel."""
        row, column = plane.to_image(y, x)
        return cls(plane.image.name, plane.index, int(row), int(column))
