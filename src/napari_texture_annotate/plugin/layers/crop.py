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
from .placement import VOLUME, Placement

WHOLE_PLANE = 2560
"""A plane up to this long is painted on whole. On a larger one the crop follows the view."""
MAX_SECTION = 2**26
"""A side view with more pixels cannot be painted on, and the 3D brush reaches no more."""


@dataclass(frozen=True)
class Crop:
    """A window of some planes, with `step` pixels to an element's side."""

    image: Image
    ranges: tuple[range, ...]
    """The indices along each of the image's T and Z. Their steps are those of the elements."""
    window: Window
    step: int = 1
    flat: bool = True
    """Whether the planes are seen face on, and not from the side or in 3D."""
    all_axes: bool = False
    """Whether the layer has all the image's axes. Otherwise it is 2D, and has one plane."""

    @classmethod
    def in_view(
        cls, session: Session, whole_plane: float = WHOLE_PLANE, reach: int | None = None
    ) -> Crop | None:
        """Return what the viewer shows, with a margin, and about an element to a screen pixel.

        With a `reach`, it holds so many sections before and behind that, for the 3D brush, or all
        of a small volume.
        """
        image, placement, viewer = session.image, session.placement, session.viewer
        if image is None or placement is None:
            return None
        dims, flat, shape = viewer.dims, session.flat is not None, placement.shape
        displayed, index = placement.displayed(dims), placement.index_at(dims.point)
        index[:-2] = map(int, np.unravel_index(session.plane, image.plane_shape))
        steps = (1,) * len(shape) if flat else placement.steps_in_view(dims)
        box = [
            range(0, length, step) if axis in displayed else range(at, at + 1, step)
            for axis, (length, at, step) in enumerate(zip(shape, index, steps, strict=True))
        ]
        if windowed := flat and max(image.sizes[0]) > whole_plane:
            box[-2:] = _around(*placement.in_view(viewer), image)
        section = math.prod(map(len, box))
        if section > MAX_SECTION and not flat:
            return None
        if reach is not None and len(shape) > len(displayed) == 2:
            across = placement.order(dims)[-3]
            at, length = index[across], shape[across]
            small = section * length <= VOLUME and not windowed
            reach = length if small else min(reach, MAX_SECTION // section // 2)
            box[across] = range(max(at - reach, 0), min(at + reach + 1, length))
        *ranges, ys, xs = box
        window = slice(ys.start, ys.stop), slice(xs.start, xs.stop)
        return cls(image, tuple(ranges), window, xs.step, flat, reach is not None or not flat)

    @cached_property
    def slabs(self) -> list[list[int]]:
        """For each element along the planes, the flat indices of those that it stands for."""
        numbers = np.arange(self.image.planes).reshape(self.image.plane_shape)
        axes = ([slice(at, at + each.step) for at in each] for each in self.ranges)
        return [np.ravel(numbers[box]).tolist() for box in product(*axes)]

    @cached_property
    def planes(self) -> list[int]:
        """The first of each of those."""
        return [planes[0] for planes in self.slabs]

    @cached_property
    def depths(self) -> dict[int, int]:
        """By plane: the element that shows it."""
        return {plane: at for at, planes in enumerate(self.slabs) for plane in planes}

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
        return *(map(len, self.ranges) if self.all_axes else ()), *self.shape[1:]

    def transform(
        self, placement: Placement, size: tuple[float, float] | None = None
    ) -> dict[str, Any]:
        """Return the keywords that lay a layer over the crop, given the image's placement.

        `size` is the height and width of the layer's elements, if they are not the crop's.
        """
        size = size or (self.step, self.step)
        if not self.all_axes:
            return placement.flat.transform(self.origin, size)
        origin = *(each.start for each in self.ranges), *self.origin
        return placement.transform(origin, (*(each.step for each in self.ranges), *size))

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


def _around(view: Window, density: float, image: Image) -> list[range]:
    step, margin = step_for(density), max(part.stop - part.start for part in view) // 4
    return [
        range(max(part.start - margin, 0) // step * step, min(part.stop + margin, length), step)
        for part, length in zip(view, image.sizes[0], strict=True)
    ]


def enclosing(windows: list[Window]) -> Window:
    """Return the smallest window that holds all of these."""
    rows, columns = (
        slice(min(part.start for part in parts), max(part.stop for part in parts))
        for parts in zip(*windows, strict=True)
    )
    return rows, columns
