"""The part of an image that a paintable layer lies over."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...images import Image
from ...images.pixel_set import Window
from ..scales import step_for
from ..session import Session
from .placement import Placement

WHOLE_PLANE = 2560
"""A plane up to this long is painted on whole. On a larger one the crop follows the view."""
MAX_SECTION = 2**26
"""A side view or a 3D view with more pixels cannot be painted on."""


@dataclass(frozen=True)
class Crop:
    """A window of some planes, with `step` pixels to an element's side.

    It has one plane, unless napari's axes are rolled or it shows three of them.
    """

    image: Image
    ranges: tuple[range, ...]
    """The indices along each of the image's T and Z."""
    window: Window
    step: int = 1
    flat: bool = True
    """Whether the layer is 2D. Otherwise it has all the image's axes."""

    @classmethod
    def in_view(cls, session: Session, whole_plane: float = WHOLE_PLANE) -> Crop | None:
        """Return what the viewer shows, with a margin, and about an element to a screen pixel."""
        image, placement, viewer = session.image, session.placement, session.viewer
        if image is None or placement is None:
            return None
        if session.flat is None:
            return cls._section(image, placement, session)
        plane = np.unravel_index(session.plane, image.plane_shape)
        ranges = tuple(range(at, at + 1) for at in plane)
        if max(image.sizes[0]) <= whole_plane:
            return cls(image, ranges, (slice(0, image.height), slice(0, image.width)))
        view, density = placement.in_view(viewer)
        step, margin = step_for(density), max(part.stop - part.start for part in view) // 4
        rows, columns = (
            slice(max(part.start - margin, 0) // step * step, min(part.stop + margin, length))
            for part, length in zip(view, image.sizes[0], strict=True)
        )
        return cls(image, ranges, (rows, columns), step)

    @classmethod
    def _section(cls, image: Image, placement: Placement, session: Session) -> Crop | None:
        dims = session.viewer.dims
        displayed, index = placement.displayed(dims), placement.index_at(dims.point)
        *ranges, ys, xs = box = [
            range(length) if axis in displayed else range(index[axis], index[axis] + 1)
            for axis, length in enumerate(placement.shape)
        ]
        if math.prod(map(len, box)) > MAX_SECTION:
            return None
        window = slice(ys.start, ys.stop), slice(xs.start, xs.stop)
        return cls(image, tuple(ranges), window, flat=False)

    @cached_property
    def planes(self) -> list[int]:
        """The flat indices of the planes."""
        lengths = 1, *self.image.plane_shape
        return [int(np.ravel_multi_index(at, lengths)) for at in product([0], *self.ranges)]

    @property
    def origin(self) -> tuple[int, int]:
        return self.window[0].start, self.window[1].start

    @cached_property
    def centres(self) -> list[NDArray]:
        """For Y and X, the pixel in the middle of each element."""
        return [np.arange(a.start, a.stop, self.step) + self.step // 2 for a in self.window]

    @property
    def shape(self) -> tuple[int, ...]:
        """(planes, rows, columns)."""
        return len(self.planes), *map(len, self.centres)

    @property
    def layer_shape(self) -> tuple[int, ...]:
        return *(() if self.flat else map(len, self.ranges)), *self.shape[1:]

    def transform(self, placement: Placement) -> dict[str, Any]:
        """Return the keywords that lay a layer over the crop, given the image's placement."""
        if self.flat:
            return placement.flat.transform(self.origin, self.step)
        return placement.transform([*(each.start for each in self.ranges), *self.origin], self.step)

    def serves(self, view: Window, density: float) -> bool:
        """Tell whether the crop holds a view, at the step that suits its zoom."""
        pairs = zip(self.window, view, strict=True)
        inside = all(mine.start <= seen.start and seen.stop <= mine.stop for mine, seen in pairs)
        return inside and self.step == step_for(density)

    def elements(self, window: Window) -> Window:
        """Return the elements that a window of pixels touches."""
        rows, columns = (
            slice(max((part.start - start) // self.step, 0), -((start - part.stop) // self.step))
            for part, start in zip(window, self.origin, strict=True)
        )
        return rows, columns

    def part(self, elements: Window) -> Crop:
        rows, columns = (
            slice(
                mine.start + at.start * self.step, min(mine.start + at.stop * self.step, mine.stop)
            )
            for mine, at in zip(self.window, elements, strict=True)
        )
        return replace(self, window=(rows, columns))


def enclosing(windows: list[Window]) -> Window:
    """Return the smallest window that holds all of these."""
    rows, columns = (
        slice(min(part.start for part in parts), max(part.stop for part in parts))
        for parts in zip(*windows, strict=True)
    )
    return rows, columns
