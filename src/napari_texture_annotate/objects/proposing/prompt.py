"""What the user points at, and the outline that answers it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...errors import InputError
from ...images import Image
from ...images.pixel_set import PixelSet

SIZE_SPREAD = 0.7
"""How far the logarithm of an object's area is expected to lie from that of the usual one."""


def _no_points() -> NDArray:
    return np.empty((0, 2))


@dataclass(frozen=True, eq=False)
class Prompt:
    """Clicks and a loop in one plane. Each is (n, 2) as (y, x), in the image's pixels."""

    image: Image
    plane: int
    inside: NDArray = field(default_factory=_no_points)
    outside: NDArray = field(default_factory=_no_points)
    loop: NDArray = field(default_factory=_no_points)
    area: float | None = None
    """The usual area of such objects in pixels, if it is known."""
    step: int = 1
    """Detail under this many pixels is not what the user means, as on a slide seen from afar."""
    neighbours: Sequence[PixelSet] = ()
    """Objects that are known already, and so are no part of a new one."""

    def __post_init__(self) -> None:
        if not len(self.inside) and not len(self.loop):
            raise InputError("An outline needs a point inside the object, or a loop around it.")
        if 0 < len(self.loop) < 3:
            raise InputError("A loop is three or more points (y, x).")
        size = np.array(self.image.sizes[0])
        for y, x in self.inside[((self.inside < -0.5) | (self.inside >= size - 0.5)).any(axis=1)]:
            raise InputError(f"The point ({y:g}, {x:g}) is outside image {self.image.name!r}.")

    @property
    def clicks(self) -> tuple[NDArray, NDArray[np.bool_]]:
        """All clicks, and whether each is inside."""
        clicks = np.vstack([self.inside, self.outside])
        return clicks, np.arange(len(clicks)) < len(self.inside)

    def with_click(self, point: NDArray, *, inside: bool) -> Prompt:
        if inside:
            return replace(self, inside=np.vstack([self.inside, point]))
        return replace(self, outside=np.vstack([self.outside, point]))

    def only(self, point: NDArray) -> Prompt:
        """Return the prompt of one click inside, in the place of all others and the loop."""
        return replace(self, inside=point[None], outside=_no_points(), loop=_no_points())

    def plausibility(self, area: float) -> float:
        """Tell how well an area suits the usual one, from 0 to 1."""
        if self.area is None:
            return 1
        # It falls slowly, so that a clear edge can still show a spot among large cells.
        return float(1 / np.hypot(1, np.log(max(area, 1) / self.area) / SIZE_SPREAD))


@dataclass(frozen=True, eq=False)
class Proposal:
    """An outline in one plane of an image. It is no example until it is given as one."""

    pixels: PixelSet
    source: Image
    plane: int

    @property
    def mask(self) -> NDArray[np.bool_]:
        """The outline's pixels in an array of its plane's shape, which is made when asked for."""
        return self.pixels.within((slice(0, self.source.height), slice(0, self.source.width)))

    @property
    def where(self) -> dict[str, Any]:
        """The keywords that give the outline to `add_object` or `add_example`."""
        mask, origin, step = self.pixels.mask, self.pixels.origin, self.pixels.step
        return {"mask": mask, "origin": origin, "step": step, "plane": self.plane}


def as_points(points: ArrayLike | None, name: str) -> NDArray:
    """Return none, one or several points (y, x) as an array of (n, 2)."""
    try:
        array = np.asarray(() if points is None else points, float)
    except (TypeError, ValueError):
        array = np.full(2, np.nan)
    if array.size and (array.shape[-1:] != (2,) or array.ndim > 2 or not np.isfinite(array).all()):
        raise InputError(f"`{name}` takes points (y, x) of finite numbers.")
    return array.reshape(-1, 2)
