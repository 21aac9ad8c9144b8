"""An image: planes of channels, read window by window."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from .header import CHANNEL_AXES, PLANE_AXES, UNUSED, Header, Index, Shape
from .identity import digest
from .lazy import LazyArray, by_planes
from .pixels import Pixels
from .resampling import Size, mosaic, resample
from .sources import MissingSource, Source

RGB_NAMES = ("Red", "Green", "Blue")
_LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)
"""The weights of ITU-R BT.601, by which JPEG and Pillow make colours grey."""
_OVERVIEW_PIXELS = 2**27
"""The most pixels that an overview reads."""
_DISPLAY_TILE = 2048
_AT_ONCE = 2**24
"""Up to so many bytes, the planes of a box are read together."""


@dataclass(frozen=True, eq=False, repr=False)
class Image:
    """Made by `open_image`. It never changes, and any thread may read it."""

    name: str
    source: Source
    header: Header
    """The source's, with the user's overrides."""
    chosen: tuple[int, ...] | None = None
    """The source's channels that count; None for all."""
    given: frozenset[str] = frozenset()
    """Which of "axes", "pixel_size" and "channels" the user gave, even if they changed nothing."""

    def __repr__(self) -> str:
        return f"Image({self.name!r}, {self.axes} {self.shape}, {self.channels} channel(s))"

    @cached_property
    def sizes(self) -> tuple[Size, ...]:
        """(height, width) for each level of the pyramid that has all planes and channels."""
        header = self.header
        others = [axis for axis in header.axes if axis not in "YX"]
        return tuple(
            (header.length("Y", level), header.length("X", level))
            for level in range(len(header.shapes))
            if all(header.length(axis, level) == header.length(axis) for axis in others)
        )

    @property
    def height(self) -> int:
        return self.sizes[0][0]

    @property
    def width(self) -> int:
        return self.sizes[0][1]

    @cached_property
    def axes(self) -> str:
        """The source's axes less channels, which are those of label arrays."""
        return "".join(axis for axis in self.header.axes if axis not in CHANNEL_AXES + UNUSED)

    @cached_property
    def shape(self) -> Shape:
        return self.shape_at(self.sizes[0])

    def shape_at(self, size: Size) -> Shape:
        """Return `shape` for planes of another size."""
        lengths = dict(zip("YX", size, strict=True))
        return tuple(lengths.get(axis, self.header.length(axis)) for axis in self.axes)

    @cached_property
    def plane_axes(self) -> str:
        return "".join(axis for axis in self.axes if axis in PLANE_AXES)

    @cached_property
    def plane_shape(self) -> Shape:
        return tuple(map(self.header.length, self.plane_axes))

    @cached_property
    def planes(self) -> int:
        """How many planes there are, counted flat over T and Z."""
        return math.prod(self.plane_shape)

    @cached_property
    def channels(self) -> int:
        return len(self.chosen) if self.chosen else self.header.channels

    @cached_property
    def channel_names(self) -> tuple[str, ...]:
        if self.header.greyed and self.chosen:
            return ("Grey",)
        names = self.header.channel_names
        if len(names) != self.header.channels:
            names = tuple(f"Channel {number + 1}" for number in range(self.header.channels))
            names = RGB_NAMES if self.header.rgb and len(names) == 3 else names
        return tuple(names[channel] for channel in self.chosen) if self.chosen else names

    @property
    def rgb(self) -> bool:
        if self.chosen:
            return self.chosen == (0, 0, 0) or self.channel_names == RGB_NAMES
        return self.header.rgb and self.channels == 3

    @cached_property
    def dtype(self) -> np.dtype:
        """Of the values read, in native byte order. Booleans are bytes, and halves floats."""
        stored = np.dtype(self.header.converted_to or self.header.dtype).newbyteorder("=")
        return np.dtype({"bool": "uint8", "float16": "float32"}.get(stored.name, stored.name))

    @property
    def pixel_size(self) -> tuple[float, float] | None:
        """(y, x) in micrometres."""
        return self.header.pixel_size

    @property
    def z_spacing(self) -> float | None:
        """In micrometres."""
        return self.header.z_spacing if "Z" in self.axes else None

    @property
    def z_aspect(self) -> float | None:
        """How many pixel widths apart the planes lie, if that is known without any unit."""
        return self.header.z_aspect if "Z" in self.axes else None

    @property
    def time_step(self) -> float | None:
        """In seconds."""
        return self.header.time_step if "T" in self.axes else None

    @property
    def translation(self) -> tuple[float, float, float, float] | None:
        """Where the first pixel lies: (t, z, y, x), in seconds and micrometres."""
        return self.header.translation

    @property
    def group(self) -> str:
        """The well of a plate's image, or else the name of the file's folder; "" for an array."""
        return self.header.group or (self.path.parent.name if self.path else "")

    @property
    def may_have_gaps(self) -> bool:
        """Whether some pixels may be outside the image, so that `Pixels.valid` must be heeded."""
        header = self.header
        marked = header.alpha or header.no_data is not None or header.data_bar > 0
        return marked or np.dtype(header.dtype).kind == "f"

    @property
    def sound(self) -> bool:
        """Whether this is a spectrogram, laid out as `images.spectrogram` says."""
        return self.header.duration is not None

    @property
    def path(self) -> Path | None:
        return self.source.path

    @property
    def position(self) -> int | None:
        """Which of its file's images this is, from 0. None if the file has only one."""
        return self.header.position if self.header.positions > 1 else None

    @property
    def lazy(self) -> bool:
        """Whether the pixels stay where they are stored, and windows are fetched alone."""
        return self.header.lazy

    @property
    def missing(self) -> bool:
        """Whether this image of a saved project was not found, so that reading it fails."""
        parts = getattr(self.source, "parts", ())
        return isinstance(self.source, MissingSource) or any(part.missing for part in parts)

    @property
    def fingerprint(self) -> str:
        """Names the source's content, wherever it lies and whatever it is called."""
        whole = self.source.fingerprint
        return whole if self.position is None else digest(whole, str(self.position))

    @cached_property
    def version(self) -> str | None:
        """Changes whenever what `read` gives could. None if that cannot be told."""
        stored, header = self.source.version, self.header
        layout = header.axes, header.alpha, self.chosen, header.orientation
        values = header.no_data, header.data_bar, header.converted_to, header.gain, header.greyed
        return stored and digest(stored, repr((layout, values)))

    def read(self, plane: int, rows: slice, columns: slice, size: Size | None = None) -> Pixels:
        """Read a window of a plane, or of that plane resampled to `size` (height, width).

        Resampling is anti-aliased, and any window equals that part of the whole.
        """
        size = self.sizes[0] if size is None else (int(size[0]), int(size[1]))
        rows, columns = slice(*rows.indices(size[0])), slice(*columns.indices(size[1]))
        stored = self._best_size(size)
        read = partial(self._read_level, stored, plane)
        if stored == size:
            return read(rows, columns)
        return resample(read, stored, size, rows, columns)

    def overview(self, plane: int = 0, side: int = 256) -> Pixels:
        """Return a whole plane, at most `side` long.

        A giant without a pyramid gives a mosaic of small windows from all over it.
        """
        scale = min(side / max(self.sizes[0]), 1)
        size = max(round(self.height * scale), 1), max(round(self.width * scale), 1)
        size = (min(max(size[0], side // 2), self.height), size[1]) if self.sound else size
        stored = self._best_size(size)
        if self.lazy and math.prod(stored) > _OVERVIEW_PIXELS:
            return mosaic(partial(self._read_level, stored, plane), stored, size)
        return self.read(plane, slice(None), slice(None), size)

    def to_planes(self, array: ArrayLike) -> NDArray:
        """Return an array of this image's shape as (planes, height, width)."""
        array = np.asarray(array)
        if array.squeeze().shape != tuple(length for length in self.shape if length != 1):
            raise InputError(
                f"The array has shape {array.shape}, but image {self.name!r} has shape "
                f"{self.shape} ({self.axes})."
            )
        order = [self.axes.index(axis) for axis in self.plane_axes + "YX"]
        return array.reshape(self.shape).transpose(order).reshape(-1, self.height, self.width)

    def block(self, level: int, index: Index) -> NDArray:
        """Read a box along `axes` from one of `sizes`, with the channels first."""
        size, stored = self.sizes[level], self._read_at_once(level, index)

        def read(plane: int, rows: slice, columns: slice) -> NDArray:
            return self._read_level(size, plane, rows, columns, stored).values

        return by_planes(self, index, read, (self.channels,), self.dtype)

    def _read_at_once(self, level: int, index: Index) -> Callable[[int, Index], NDArray] | None:
        """Read a thin box through many planes, such as a side view, and hand out its parts."""
        header, parts = self.header, dict(zip(self.axes, index, strict=True))
        box = [parts.get(axis, slice(0, header.length(axis))) for axis in header.axes]
        size = math.prod(part.stop - part.start for part in box) * np.dtype(header.dtype).itemsize
        many = any(parts[axis].stop - parts[axis].start > 1 for axis in self.plane_axes)
        if not (self.lazy and many) or size > _AT_ONCE:
            return None
        values = self.source.read(
            self._levels[self.sizes[level]], tuple(slice(part.start, part.stop) for part in box)
        )

        def read(_: int, wanted: Index) -> NDArray:
            pairs = zip(wanted, box, strict=True)
            return values[tuple(slice(a.start - b.start, a.stop - b.start) for a, b in pairs)]

        return read

    def display_levels(self) -> list[Any]:
        """Return the pyramid for a napari layer: along `axes`, then the channels if several.

        Only a lone plane that is not `lazy` is read now; the rest are dask arrays.
        """
        return [self._display_level(level) for level in range(len(self.sizes))]

    def _display_level(self, level: int) -> Any:
        shape = self.shape_at(self.sizes[level])

        def fetch(index: Index) -> NDArray:
            return np.moveaxis(self.block(level, index[:-1])[index[-1]], 0, -1)

        array: Any = LazyArray((*shape, self.channels), self.dtype, fetch)
        # A sound's columns are computed, not just read, so far fewer of them are quick.
        small = shape[-1] <= _DISPLAY_TILE if self.sound else math.prod(shape) <= _DISPLAY_TILE**2
        if self.planes == 1 and (not self.lazy or small):
            array = np.asarray(array)
        else:
            import dask.array

            chunks = (*(_DISPLAY_TILE if axis in "YX" else 1 for axis in self.axes), -1)
            meta = np.empty((0,) * array.ndim, self.dtype)
            array = dask.array.from_array(array, chunks, name=False, meta=meta)
        return array if self.channels > 1 else array[..., 0]

    def _best_size(self, size: Size) -> Size:
        """Return the coarsest level that is fine enough, give or take rounding."""
        fine = [s for s in self.sizes if s[0] + 1 >= size[0] and s[1] + 1 >= size[1]]
        return size if size in self.sizes else min(fine, default=self.sizes[0])

    def _read_level(
        self,
        size: Size,
        plane: int,
        rows: slice,
        columns: slice,
        read: Callable[[int, Index], NDArray] | None = None,
    ) -> Pixels:
        header = self.header
        if not 0 <= plane < self.planes:
            raise InputError(f"Image {self.name!r} has planes 0 to {self.planes - 1}, not {plane}.")
        parts = {"Y": slice(rows.start, rows.stop), "X": slice(columns.start, columns.stop)}
        for axis, length in zip(self.plane_axes[::-1], self.plane_shape[::-1], strict=True):
            plane, at = divmod(plane, length)
            parts[axis] = slice(at, at + 1)
        index = tuple(parts.get(axis, slice(0, header.length(axis))) for axis in header.axes)
        stored = (read or self.source.read)(self._levels[size], index).transpose(self._order)
        stored = stored.reshape(header.length("C"), header.length("S"), *stored.shape[-2:])
        stored = stored[:, :, :: rows.step, :: columns.step]
        values = stored[:, :-1] if header.alpha else stored
        values = values.reshape(header.channels, *stored.shape[-2:])
        inside = [stored[0, -1] > 0] if header.alpha else []
        if header.no_data is not None:
            inside.append((values != header.no_data).any(axis=0))
        if header.data_bar:
            middles = (np.arange(size[0])[rows, None] + 0.5) * self.height / size[0]
            inside.append(np.broadcast_to(middles < self.height - header.data_bar, values[0].shape))
        if header.greyed:
            luminance = np.tensordot(_LUMINANCE, values[:3], 1).round().astype(values.dtype)
            values = np.broadcast_to(luminance, values.shape)
        values = values[list(self.chosen)] if self.chosen else values
        pixels = Pixels.checked(values, np.logical_and.reduce(inside) if inside else None)
        return pixels.converted(self.dtype, header.gain)

    @cached_property
    def _levels(self) -> dict[Size, int]:
        header, levels = self.header, reversed(range(len(self.header.shapes)))
        return {(header.length("Y", level), header.length("X", level)): level for level in levels}

    @cached_property
    def _order(self) -> list[int]:
        """The stored axes, sorted to end in C, S, Y, X."""
        axes = self.header.axes
        return sorted(range(len(axes)), key=lambda at: "CSYX".find(axes[at]))
