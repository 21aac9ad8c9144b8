"""Lazy layer data whose part in view is computed behind the window."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from napari.components import Dims
from napari.layers import Layer
from numpy.typing import DTypeLike, NDArray

from ...images import Image, PlaneArray
from ...images.header import Index
from ...images.lazy import LazyArray
from .display import display_order

ICON_SIDE = 64
"""The coarsest level is no longer than this. napari reads it whole, for the layer's icon."""

Source = Callable[[], PlaneArray]


class View(NamedTuple):
    """A box of the level that has every `step`th row and column."""

    step: int
    box: Index

    def holds(self, other: View) -> bool:
        pairs = zip(self.box, other.box, strict=True)
        inside = all(a.start <= b.start and b.stop <= a.stop for a, b in pairs)
        return inside and self.step == other.step

    def pixels(self) -> list[NDArray]:
        """Return the image's coordinates along each axis."""
        steps = [1] * (len(self.box) - 2) + [self.step] * 2
        parts = zip(self.box, steps, strict=True)
        return [np.arange(part.start, part.stop, part.step) * step for part, step in parts]


def compute(array: PlaneArray, image: Image, view: View) -> NDArray:
    order = display_order(image)
    box = tuple(view.box[order.index(axis)] for axis in range(len(order)))
    return array.every(view.step)[box].transpose(order)


class LazyLevels:
    """The levels of a result layer, for a stack or a slide.

    napari slices a layer on the Qt thread. So the one box that it needs for the screen is answered
    at once from what is known, and `missed` is called to have it computed. Any other box, such as
    another plugin asks for, is computed there and then. The last level of several is only an icon.
    """

    def __init__(
        self, image: Image, dtype: DTypeLike, multiscale: bool, dims: Dims, missed: Callable
    ) -> None:
        self.image, self.dtype = image, np.dtype(dtype)
        self.layer: Layer | None = None
        """The layer that shows the levels. Until it is set, every box counts as the screen's."""
        self.source: Source | None = None
        self.wanted: View | None = None
        self._dims, self._missed = dims, missed
        self._known: tuple[View, NDArray] | None = None
        steps = [1]
        while multiscale and max(image.sizes[0]) > ICON_SIDE * steps[-1]:
            steps.append(2 * steps[-1])
        self._steps = steps
        self.levels = [
            LazyArray(self._shape(step), dtype, partial(self._fetch, step)) for step in steps
        ]

    def learn(self, view: View, values: NDArray) -> None:
        self._known = view, values

    def _shape(self, step: int) -> tuple[int, ...]:
        return *self.image.plane_shape, *(-(-length // step) for length in self.image.sizes[0])

    def _fetch(self, step: int, box: Index) -> NDArray:
        view = View(step, box)
        icon = 1 < step == self._steps[-1]
        if self.layer is None or icon:
            return self.recall(view)
        if self._on_screen(self.layer, view):
            if not (self._known and self._known[0].holds(view)):
                self.wanted = view
                self._missed()
            return self.recall(view)
        return compute(self.source(), self.image, view) if self.source else self.recall(view)

    def _on_screen(self, layer: Layer, view: View) -> bool:
        """Tell whether this is the very box that napari would slice now."""
        if threading.current_thread() is not threading.main_thread():
            return False
        dims = self._dims
        displayed = {axis - dims.ndim + layer.ndim for axis in dims.displayed}
        point = np.round(layer.world_to_data(dims.point))
        corners = np.array([np.zeros(layer.ndim), np.subtract(self._shape(view.step), 1)])
        if layer.multiscale:
            if view.step != self._steps[layer.data_level]:
                return False
            corners = np.minimum(layer.corner_pixels, corners[1])
        return all(
            (part.start, part.stop - 1, part.step)
            == (*(corners[:, axis] if axis in displayed else [point[axis]] * 2), 1)
            for axis, part in enumerate(view.box)
        )

    def recall(self, view: View) -> NDArray:
        """Return the known values where they overlap the view, at any zoom, and 0 elsewhere."""
        wanted = view.pixels()
        recalled = np.zeros([len(axis) for axis in wanted], self.dtype)
        if self._known is None:
            return recalled
        known, values = self._known
        if known == view:
            return values
        steps = [1] * (len(wanted) - 2) + [known.step] * 2
        overlap = []
        for axis, (places, part, step) in enumerate(zip(wanted, known.box, steps, strict=True)):
            elements = places // step - part.start
            inside = slice(*elements.searchsorted((0, values.shape[axis])))
            values = values.take(elements[inside], axis)
            overlap.append(inside)
        recalled[tuple(overlap)] = values
        return recalled
