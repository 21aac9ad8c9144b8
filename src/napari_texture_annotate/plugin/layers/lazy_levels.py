"""Lazy layer data whose part in view is computed behind the window."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

from ...images import Image, PlaneArray
from ...images.header import Index, Shape
from ...images.lazy import LazyArray
from .display import display_order
from .placement import Placement

WHOLE_RESULT = 25_000_000
"""Up to this many pixels, a plane's result is computed whole, and its layer is not multiscale."""
MAX_TEXTURE = 16384
ICON_SIDE = 64
"""The coarsest level is no longer than this. napari reads it whole, for the layer's icon."""
IN_MEMORY = 2**30
"""Operations on a whole level give NumPy arrays up to this many elements, and past it dask's."""
CHUNK = 2048

Source = Callable[[], PlaneArray]


class View(NamedTuple):
    """A box of the level that has every so many elements along each axis, planes first."""

    steps: Shape
    box: Index

    def holds(self, other: View) -> bool:
        pairs = zip(self.box, other.box, strict=True)
        inside = all(a.start <= b.start and b.stop <= a.stop for a, b in pairs)
        return inside and self.steps == other.steps

    def slices(self) -> Index:
        """Return the box in the image's coordinates."""
        return tuple(
            slice(part.start * step, (part.stop - 1) * step + 1, part.step * step)
            for part, step in zip(self.box, self.steps, strict=True)
        )

    def pixels(self) -> list[NDArray]:
        """Return the image's coordinates along each axis."""
        return [np.arange(part.start, part.stop, part.step) for part in self.slices()]


def compute(array: PlaneArray, image: Image, view: View) -> NDArray:
    order, box = display_order(image), view.slices()
    return array[tuple(box[order.index(axis)] for axis in range(len(order)))].transpose(order)


def levels_for(image: Image, coarse: Shape) -> list[Shape]:
    """Return the steps of each level of a result, given `Placement.steps_in_view`.

    Other plugins expect a plain array, so there is only one level wherever that can be shown.
    """
    levels: list[Shape] = [(1,) * len(coarse)]
    if max(coarse) > 1:
        return [*levels, coarse]  # In 3D, napari shows the last.
    large = image.height * image.width > WHOLE_RESULT or max(image.sizes[0]) > MAX_TEXTURE
    while large and max(image.sizes[0]) > ICON_SIDE * (step := levels[-1][-1]):
        levels.append((*coarse[:-2], 2 * step, 2 * step))
    return levels


class Level(LazyArray, NDArrayOperatorsMixin):
    """A layer's `data`. It has an array's operators and methods, for napari and other plugins."""

    def __init__(self, levels: LazyLevels, steps: Shape) -> None:
        super().__init__(levels.shape(steps), levels.dtype, partial(levels.fetch, steps))
        self._levels, self._steps = levels, steps

    def __getitem__(self, key: Any) -> Any:
        # napari's slicing spells out every axis. No other index need take the screen's short cut.
        parts = key if isinstance(key, tuple) else ()
        sliced = len(parts) == self.ndim and all(isinstance(each, int | slice) for each in parts)
        if sliced or self._levels.layer is None:
            return super().__getitem__(key)
        return self._levels.snapshot(self._steps)[key]

    def __len__(self) -> int:
        return self.shape[0]

    def __deepcopy__(self, _: object) -> Any:
        """Give a duplicate the labels as they are now, in the lazy form that napari can paint."""
        return self._as_dask()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(each, Level) for each in options.get("out", ())):
            return NotImplemented
        operands = (each._whole() if isinstance(each, Level) else each for each in inputs)
        return getattr(ufunc, method)(*operands, **options)

    def __getattr__(self, name: str) -> Any:
        # Nothing is computed just because somebody asks whether an attribute is there.
        if not name.startswith("_") and callable(getattr(np.ndarray, name, None)):
            return lambda *args, **options: getattr(self._whole(), name)(*args, **options)
        if name in ("T", "nbytes", "itemsize"):
            return getattr(self._as_dask(), name)
        raise AttributeError(f"A result layer's data has no attribute {name!r}.")

    def _whole(self) -> Any:
        return np.asarray(self) if self.size <= IN_MEMORY else self._as_dask()

    def _as_dask(self) -> Any:
        import dask.array

        chunks, meta = (
            (*[1] * (self.ndim - 2), CHUNK, CHUNK),
            np.empty((0,) * self.ndim, self.dtype),
        )
        return dask.array.from_array(
            self._levels.snapshot(self._steps), chunks, name=False, meta=meta
        )


class LazyLevels:
    """The levels of a result layer, for a stack or a slide.

    napari slices a layer on the Qt thread. So the one box that it needs for the screen is answered
    at once from what is known, and `missed` is called to have it computed. Any other box, such as
    another plugin asks for, is computed there and then.
    """

    def __init__(
        self,
        image: Image,
        dtype: DTypeLike,
        steps: list[Shape],
        viewer: ViewerModel,
        missed: Callable,
    ) -> None:
        self.image, self.dtype = image, np.dtype(dtype)
        self.layer: Layer | None = None
        """The layer that shows the levels. Until it is set, every box counts as the screen's."""
        self.source: Source | None = None
        self.wanted: View | None = None
        self._viewer, self._missed = viewer, missed
        self._known: tuple[View, NDArray] | None = None
        self.steps = steps
        self.levels = [Level(self, each) for each in steps]

    @property
    def shown(self) -> bool:
        """Whether the layer is in the viewer with these levels, which a menu may have replaced."""
        layer = self.layer
        if layer is None or layer not in self._viewer.layers:
            return False
        return (layer.data[0] if layer.multiscale else layer.data) is self.levels[0]

    def learn(self, view: View, values: NDArray) -> None:
        self._known = view, values

    def shape(self, steps: Shape) -> Shape:
        lengths = *self.image.plane_shape, *self.image.sizes[0]
        return tuple(-(-length // step) for length, step in zip(lengths, steps, strict=True))

    def snapshot(self, steps: Shape) -> LazyArray:
        """Return a level of the present result, which later ones leave alone."""
        image, source, dtype = self.image, self.source, self.dtype

        def fetch(box: Index) -> NDArray:
            view = View(steps, box)
            if source is None:
                return np.zeros([len(axis) for axis in view.pixels()], dtype)
            return compute(source(), image, view).astype(dtype, copy=False)

        return LazyArray(self.shape(steps), dtype, fetch)

    def fetch(self, steps: Shape, box: Index) -> NDArray:
        view = View(steps, box)
        if self.layer is None:
            return self.recall(view)
        if not self._on_screen(self.layer, view):
            return self.snapshot(steps)[box]
        known = view == self.wanted and self._known and self._known[0].holds(view)
        if not (known or self._is_icon(view)):
            self.wanted = view
            self._missed()
        return self.recall(view)

    def _is_icon(self, view: View) -> bool:
        coarsest = len(self.steps) > 1 and view.steps == self.steps[-1]
        return coarsest and self._viewer.dims.ndisplay == 2

    def _on_screen(self, layer: Layer, view: View) -> bool:
        """Tell whether this is the very box that napari would slice now."""
        on_qt_thread = threading.current_thread() is threading.main_thread()
        if not (on_qt_thread and layer.visible and self.shown):
            return False
        dims = self._viewer.dims
        placement = Placement.of(layer, dims.units)
        displayed, last = placement.displayed(dims), np.subtract(self.shape(view.steps), 1)
        factors = np.divide(placement.shape, last + 1)
        point = (placement.to_pixel(dims.point) / factors).clip(0, last).round()
        corners = np.array([np.zeros(layer.ndim), last])
        if layer.multiscale and not self._is_icon(view):
            if view.steps != self.steps[layer.data_level]:
                return False
            corners = np.minimum(layer.corner_pixels, last)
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
        overlap, axes = [], zip(wanted, known.box, known.steps, strict=True)
        for axis, (places, part, step) in enumerate(axes):
            elements = places // step - part.start
            inside = slice(*elements.searchsorted((0, values.shape[axis])))
            values = values.take(elements[inside], axis)
            overlap.append(inside)
        recalled[tuple(overlap)] = values
        return recalled
