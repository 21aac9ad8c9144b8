"""Where an image's pixels come from: arrays, a file, or other images."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .header import Header, Index, guess_axes
from .identity import Stamp, digest
from .slabs import read_chunked

if TYPE_CHECKING:
    from .image import Image


@runtime_checkable  # Stored states are checked against their annotations, which reach this.
class Source(Protocol):
    @property
    def header(self) -> Header: ...

    @property
    def path(self) -> Path | None: ...

    @property
    def fingerprint(self) -> str:
        """Names the content, from a sample of it if it is large."""

    @property
    def version(self) -> str | None:
        """Changes whenever the pixels could have. None if that cannot be told."""

    def read(self, level: int, index: Index) -> NDArray: ...


@dataclass(frozen=True, eq=False)
class ArraySource:
    """The levels of a pyramid, as NumPy arrays of our own or as anyone's lazy arrays."""

    levels: tuple[Any, ...]
    header: Header
    path = None

    @classmethod
    def of(cls, arrays: Sequence[Any], axes: str | None = None) -> ArraySource:
        levels = tuple(map(_held, arrays))
        shapes = tuple(tuple(map(int, level.shape)) for level in levels)
        if len({len(shape) for shape in shapes}) != 1:
            raise InputError(f"The levels of a pyramid need the same axes, unlike {shapes}.")
        dtype = np.dtype(levels[0].dtype)
        guess = guess_axes(shapes[0])
        four_last = shapes[0][-1] == 4 and guess.endswith("C")
        if four_last and (dtype == np.uint8 or str(axes).upper().endswith("S")):
            guess = guess.replace("C", "S")
        header = Header(shapes, guess, dtype.str, lazy=not _in_memory(levels[0]))
        return cls(levels, header.with_plain_colours())

    @cached_property
    def fingerprint(self) -> str:
        shape = self.header.shapes[0]
        if self.header.lazy:
            parts = [self.read(0, _block(shape, place)) for place in (0.2, 0.5, 0.8)]
        else:
            parts = [self.levels[0]]
        return digest(repr((shape, self.header.dtype)), *parts)

    @cached_property
    def version(self) -> str | None:
        if not all(map(_in_memory, self.levels)):
            return None
        return digest(self.fingerprint, *self.levels[1:])

    def read(self, level: int, index: Index) -> NDArray:
        return read_chunked(self._name, self.header, level, index, self.levels[level])

    @cached_property
    def _name(self) -> object:
        """Stands for this source where its slabs are kept, and does not keep it alive."""
        return object()


def _in_memory(array: Any) -> bool:
    if not isinstance(array, np.ndarray) or isinstance(array, np.memmap):
        return False
    # A broadcast array may be far larger than the memory behind it.
    return 0 not in array.strides or array.nbytes < 2**28


def _held(array: Any) -> Any:
    """Copy an array in memory, so that its owner cannot change it under us."""
    if not _in_memory(array):
        return array
    if np.ma.is_masked(array):
        array = array.astype(np.result_type(array, np.float32)).filled(np.nan)
    copy = np.array(array, order="C")
    copy.flags.writeable = False
    return copy


def _block(shape: Sequence[int], place: float) -> Index:
    starts = (int(place * length) for length in shape)
    return tuple(
        slice(start, min(start + (32 if length > 256 else 4), length))
        for start, length in zip(starts, shape, strict=True)
    )


@dataclass(frozen=True, eq=False)
class ChannelSource:
    """Images of one shape, as the channels of one."""

    parts: tuple[Image, ...]
    path = None

    @cached_property
    def header(self) -> Header:
        first = self.parts[0]
        names = [
            part.name if part.channels == 1 else f"{part.name} {channel}"
            for part in self.parts
            for channel in part.channel_names
        ]
        shared = first.sizes if all(p.sizes == first.sizes for p in self.parts) else first.sizes[:1]
        return Header(
            tuple((len(names), *first.shape_at(size)) for size in shared),
            "C" + first.axes,
            np.result_type(*(part.dtype for part in self.parts)).str,
            lazy=all(part.lazy for part in self.parts),
            pixel_size=first.pixel_size,
            z_spacing=first.z_spacing,
            z_aspect=first.z_aspect,
            channel_names=tuple(names),
            time_step=first.time_step,
            translation=first.translation,
        )

    @cached_property
    def fingerprint(self) -> str:
        return digest(*(part.fingerprint for part in self.parts))

    @cached_property
    def version(self) -> str | None:
        versions = [part.version for part in self.parts]
        return None if None in versions else digest(repr(versions))

    def read(self, level: int, index: Index) -> NDArray:
        blocks = [part.block(level, index[1:]) for part in self.parts]
        return np.concatenate(blocks)[index[0]]


@dataclass(frozen=True, eq=False)
class MissingSource:
    """Stands in for pixels that a saved project could not find, so that its examples are kept."""

    header: Header
    fingerprint: str
    path: Path | None
    stamp: Stamp | None
    version = None

    def read(self, level: int, index: Index) -> NDArray:
        what = f"The image file {self.path}" if self.path else "An image too large to be saved"
        raise InputError(f"{what} is missing or has been replaced: relink it, or remove it.")
