"""One table of what each image of a result holds, which makes a query a few array operations."""

from __future__ import annotations

import threading
from collections.abc import Collection, Mapping
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..features.grid import Plane
from ..images import Image
from ..parallel import Progress, parallel_map, silent

_ALL, _FIRST, _SECOND, _THIRD = slice(0, 3), slice(0, 1), slice(1, 2), slice(2, 3)
PLACES = {
    "top": (_FIRST, _ALL),
    "middle": (_SECOND, _ALL),
    "bottom": (_THIRD, _ALL),
    "left": (_ALL, _FIRST),
    "right": (_ALL, _THIRD),
    "centre": (_SECOND, _SECOND),
    "top left": (_FIRST, _FIRST),
    "top right": (_FIRST, _THIRD),
    "bottom left": (_THIRD, _FIRST),
    "bottom right": (_THIRD, _THIRD),
}
"""Each place's rows and columns, when an image is cut into thirds both ways."""
LAYOUT_SAMPLES = 96
"""Along each side, the pixels from which places are judged. Whole images are counted exactly."""


class PixelLabels(Protocol):
    """Gives label values and valid pixels on the grid of ascending coordinates `ys` by `xs`."""

    def plane(self, name: str, index: int) -> Plane: ...
    def labels(self, plane: Plane, ys: NDArray, xs: NDArray) -> NDArray: ...
    def valid(self, plane: Plane, ys: NDArray, xs: NDArray) -> NDArray[np.bool_]: ...
    def areas(self, plane: Plane, progress: Progress) -> dict[int, int]: ...


class ObjectCounts(Protocol):
    """Counts the objects of each of its `kinds`, once it has learned their `detector`."""

    @property
    def kinds(self) -> Collection[str]: ...
    def learn(self, kind: str, progress: Progress) -> object: ...
    def count(self, image: str, kind: str) -> int: ...


class Measurements:
    """Filled as images are measured, by any thread. Columns have one value an image, by `names`.

    The planes of a stack count together, and a time-lapse's objects by their mean in a frame. An
    image that cannot be read is listed in `unreadable`.
    """

    def __init__(
        self,
        images: Mapping[str, Image],
        labels: Mapping[str, int],
        labelling: PixelLabels,
        objects: ObjectCounts,
        background: Collection[int] = (),
    ) -> None:
        self._images, self._labelling, self._objects = images, labelling, objects
        self.labels, self.kinds, self.background = labels, objects.kinds, background
        self.names = np.array(list(images), object)
        self.rows = {name: row for row, name in enumerate(images)}
        self.unreadable: dict[str, str] = {}
        """By image: why."""
        values = sorted([0, *labels.values()])
        self._values, count = np.array(values), len(self.names)
        # Each has a layer for every value, and a last one for all of them together.
        self._pixels = np.zeros((len(values) + 1, count), np.int64)
        self._ninths = np.zeros((len(values) + 1, 3, 3, count), np.int32)
        self._moments = np.zeros((len(values) + 1, 2, count), np.int64)
        self._counts = {kind: np.full(count, -1) for kind in self.kinds}
        self._planes_left = np.array([image.planes for image in images.values()], int)
        self._recorded: set[tuple[str, int]] = set()
        self._lock = threading.Lock()

    def record(self, name: str, plane: int, progress: Progress = silent) -> dict[int, int]:
        """Measure one plane if that is still to do, and return its `Result.areas`."""
        areas = self._labelling.areas(self._labelling.plane(name, plane), progress)
        if (name, plane) in self._recorded:
            return areas
        ninths, moments = self._layout(name, plane)
        pixels = np.array([areas[value] for value in self._values.tolist()])
        with self._lock:
            if (name, plane) not in self._recorded:
                row = self.rows[name]
                tables: list[NDArray] = [self._pixels, self._ninths, self._moments]
                for table, part in zip(tables, (pixels, ninths, moments), strict=True):
                    table[:-1, ..., row] += part
                    table[-1, ..., row] += part.sum(axis=0)
                self._recorded.add((name, plane))
                self._planes_left[row] -= 1
        return areas

    def complete(
        self, rows: NDArray, kinds: Collection[str], *, labels: bool, progress: Progress = silent
    ) -> NDArray:
        """Measure what some images lack: their `labels`, and their objects of some `kinds`.

        Returns those of the rows that could be read.
        """
        lacking = self._planes_left[rows] > 0 if labels else np.zeros(len(rows), bool)
        for kind in kinds:
            if (uncounted := self._counts[kind][rows] < 0).any():
                self._objects.learn(kind, progress)
                lacking |= uncounted
        names = self.names[rows[lacking]].tolist()
        inner = progress if len(names) == 1 else silent

        def measure(name: str) -> None:
            try:
                planes = range(self._images[name].planes * labels)
                parts, whole = (silent, inner) if len(planes) > 1 else (inner, silent)
                record = partial(self.record, name, progress=parts)
                parallel_map(record, planes, whole, "Measuring areas")
                for kind in kinds:
                    frames = self._images[name].header.length("T")
                    mean = self._objects.count(name, kind) / frames
                    self._counts[kind][self.rows[name]] = max(round(mean), mean > 0)
            except InputError as error:
                self.unreadable[name] = str(error)
            else:
                self.unreadable.pop(name, None)

        if names:
            parallel_map(measure, names, progress, "Measuring images")
        return rows[~np.isin(rows, [self.rows[name] for name in list(self.unreadable)])]

    def share(self, values: Collection[int], place: str | None = None) -> NDArray:
        """Return the part that label values have of an image, or of a place in it.

        That is of the valid pixels less the background, unless the background itself is asked for.
        """

        def pixels(layer: int) -> NDArray:
            if place is None:
                return self._pixels[layer]
            return self._ninths[layer][PLACES[place]].sum(axis=(0, 1))

        left_out = () if set(values) & set(self.background) else self.background
        own, aside = (sum(pixels(self._layer(n)) for n in some) for some in (values, left_out))
        return own / np.maximum(pixels(-1) - aside, 1)

    def middle(self, value: int, axis: int) -> NDArray:
        """Return where a label value lies on average, from 0 to 1: down (axis 0) or across (1)."""
        layer = self._layer(value)
        samples = np.maximum(self._ninths[layer].sum(axis=(0, 1)), 1)
        return (self._moments[layer, axis] / samples + 0.5) / LAYOUT_SAMPLES

    def count(self, kind: str) -> NDArray:
        return self._counts[kind]

    def _layer(self, value: int) -> int:
        return int(self._values.searchsorted(value))

    def _layout(self, name: str, plane: int) -> tuple[NDArray, NDArray]:
        """Return by value the samples in each ninth of a plane, and their summed coordinates."""
        source = self._labelling.plane(name, plane)
        middles = (np.arange(LAYOUT_SAMPLES) + 0.5) / LAYOUT_SAMPLES
        grid = [(middles * length).astype(int) for length in source.image.sizes[0]]
        labels, valid = self._labelling.labels(source, *grid), self._labelling.valid(source, *grid)
        layers, ys, xs = self._values.searchsorted(labels[valid]), *np.nonzero(valid)
        count, third = len(self._values), LAYOUT_SAMPLES // 3
        ninths = np.bincount(layers * 9 + ys // third * 3 + xs // third, minlength=9 * count)
        moments = np.array([np.bincount(layers, axis, count) for axis in (ys, xs)], np.int64)
        return ninths.reshape(count, 3, 3), moments.T
