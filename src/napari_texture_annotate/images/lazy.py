"""Arrays that compute only the part that is asked for."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike, NDArray

from ..errors import InputError
from ..parallel import parallel_map
from .header import Index, Shape
from .limits import MAX_WHOLE_ARRAY
from .pixel_set import Window

if TYPE_CHECKING:
    from .image import Image

Compute = Callable[[int, slice, slice], NDArray]
"""Gives (plane, rows, columns), whose slices have an explicit start, stop and positive step."""

_PIXELS_PER_POINT = 2**18
"""Scattered points are fetched one by one if their box has more than this for each."""


class LazyArray:
    """Indexes like a NumPy array, and fetches only the box around what is asked for."""

    def __init__(self, shape: Shape, dtype: DTypeLike, fetch: Callable[[Index], NDArray]) -> None:
        self.shape, self.dtype, self._fetch = shape, np.dtype(dtype), fetch
        self.ndim, self.size = len(shape), math.prod(shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self.shape}, dtype={self.dtype})"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        return np.array(self[...], dtype, copy=copy or None)

    def __getitem__(self, key: Any) -> Any:
        box: list[slice] = []
        within: list[Any] = []
        for part in _by_axis(key, self.shape):
            if part is None or part is Ellipsis:
                within.append(part)
            else:
                bounds, inner = _split(part, self.shape[len(box)])
                box.append(bounds)
                within.append(inner)
        shape = tuple(len(range(part.start, part.stop, part.step)) for part in box)
        size = math.prod(shape)
        if size == 0:
            return np.empty(shape, self.dtype)[tuple(within)]
        if all(isinstance(part, np.ndarray) for part in within):
            points = np.broadcast_arrays(*(a + b.start for a, b in zip(within, box, strict=True)))
            if size > _PIXELS_PER_POINT * points[0].size:
                return np.vectorize(lambda *point: self[point], [self.dtype])(*points)
        if size > MAX_WHOLE_ARRAY:
            raise InputError(
                f"{size:,} values are too many to hold at once; the limit is "
                f"{MAX_WHOLE_ARRAY:,}, so ask for a window or a step."
            )
        return self._fetch(tuple(box))[tuple(within)]


def _by_axis(key: Any, shape: Shape) -> list[Any]:
    """Spell an index out with one part for each axis. None and `...` stay, as NumPy heeds them."""
    parts: list[Any] = []
    for part in key if isinstance(key, tuple) else (key,):
        if part is None or part is Ellipsis or isinstance(part, slice):
            parts.append(part)
        elif (array := np.asarray(part)).dtype == bool:
            parts += array.nonzero()
        elif array.dtype.kind in "iu" or array.size == 0:
            parts.append(array.astype(np.intp))
        else:
            raise IndexError(f"{part!r} is no integer, slice or array of integers or booleans")
    spare = len(shape) - sum(part is not None and part is not Ellipsis for part in parts)
    if spare < 0:
        raise IndexError(f"too many indices for an array of shape {shape}")
    at = next((at for at, part in enumerate(parts) if part is Ellipsis), len(parts))
    return [*parts[:at], *[slice(None)] * spare, *parts[at:]]


def _split(part: slice | NDArray, length: int) -> tuple[slice, Any]:
    """Return the ascending slice that holds `part`, and the index of `part` inside it."""
    if isinstance(part, slice):
        places = range(*part.indices(length))
        direction = 1 if places.step > 0 else -1
        places = places[::direction]
        bounds = slice(places[0], places[-1] + 1, places.step) if places else slice(0, 0, 1)
        return bounds, slice(None, None, direction)
    if not part.size:
        return slice(0, 0, 1), part
    if part.min() < -length or part.max() >= length:
        raise IndexError(f"an index is out of bounds for an axis of length {length}")
    part = part % length
    return slice(int(part.min()), int(part.max()) + 1, 1), np.asarray(part - part.min())


def by_planes(
    image: Image,
    index: Index,
    compute: Compute,
    leading: Shape,
    dtype: DTypeLike,
    spread: Callable = map,
) -> NDArray:
    """Assemble a box along the image's axes from its planes, which may have `leading` axes.

    `spread` maps a function over the planes.
    """
    parts = dict(zip(image.axes, index, strict=True))
    places = [range(parts[a].start, parts[a].stop, parts[a].step or 1) for a in image.plane_axes]
    numbers = [int(np.ravel_multi_index(at, image.plane_shape)) for at in product(*places) if at]
    planes = list(spread(lambda n: compute(n, parts["Y"], parts["X"]), numbers or [0]))
    stack = planes[0] if len(planes) == 1 else np.stack(planes, axis=len(leading))
    stack = stack.reshape(*leading, *map(len, places), *stack.shape[-2:])
    order = [len(leading) + (image.plane_axes + "YX").index(axis) for axis in image.axes]
    return stack.transpose(*range(len(leading)), *order).astype(dtype, copy=False)


class PlaneArray(LazyArray, NDArrayOperatorsMixin):
    """A lazy array of an image's shape less channels, such as its labels.

    Operators, and methods such as `astype` and `copy`, compute all of it and give NumPy arrays.
    """

    def __init__(self, image: Image, dtype: DTypeLike, compute: Compute, step: int = 1) -> None:
        self._image, self._compute, self._step = image, compute, step
        self._size = -(-image.height // step), -(-image.width // step)
        # No bound methods: a cycle would keep a dropped result's features in memory.
        self._window = partial(_stepped, compute, dtype, step)
        box = partial(
            by_planes, image, compute=self._window, leading=(), dtype=dtype, spread=parallel_map
        )
        super().__init__(image.shape_at(self._size), dtype, box)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(np.asarray(self))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(each, LazyArray) for each in options.get("out", ())):
            return NotImplemented
        arrays = (np.asarray(each) if isinstance(each, LazyArray) else each for each in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __getattr__(self, name: str) -> Any:
        if name in ("T", "flat"):
            return getattr(np.asarray(self), name)
        if name.startswith("_") or not callable(getattr(np.ndarray, name, None)):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return lambda *args, **options: getattr(np.asarray(self), name)(*args, **options)

    def plane(self, index: int, window: Window | None = None) -> NDArray:
        """Return one plane, counted flat over T and Z, or a window of it."""
        plane = range(self._image.planes)[index]
        whole = LazyArray(self._size, self.dtype, lambda box: self._window(plane, *box))
        return whole[window or ...]

    def every(self, step: int) -> PlaneArray:
        """Return every `step`th row and column, lazily: a level of a pyramid."""
        return PlaneArray(self._image, self.dtype, self._compute, self._step * step)


def _stepped(
    compute: Compute, dtype: DTypeLike, step: int, plane: int, rows: slice, columns: slice
) -> NDArray:
    window = (
        slice(part.start * step, (part.stop - 1) * step + 1, part.step * step)
        for part in (rows, columns)
    )
    return compute(plane, *window).astype(dtype, copy=False)
