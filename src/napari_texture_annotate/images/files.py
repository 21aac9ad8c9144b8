"""Files as sources of pixels, opened only while they are read."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
from cachetools import LRUCache, cached
from dask.system import CPU_COUNT
from numpy.typing import NDArray

from ..errors import InputError
from .finding import first_file
from .formats import SUFFIX, Reader, family, module, open_reader
from .header import PLANE_AXES, Header, Index
from .identity import (
    WHOLE_FILE,
    Stamp,
    digest,
    fingerprint_of,
    is_zarr,
    last_change,
    located,
    stamp_of,
)

_SMALL_PLANE = 2**25
"""Bytes up to which a plane is decoded whole, even if its windows could be read alone."""
_KEPT_PLANES, _KEPT_BYTES = 2 * CPU_COUNT + 2, 2**30
_KEPT_READERS = CPU_COUNT + 2


@dataclass(frozen=True)
class FileSource:
    path: Path
    header: Header
    fingerprint: str
    stamp: Stamp
    indices: bool = False
    """Whether to give the stored values, as label images need, and not the colours they show."""
    neighbours: Stamp | None = field(init=False, default=None)
    """Of the folder, if other files hold some planes, so that no cache outlives a change to one."""

    def __post_init__(self) -> None:
        if self.header.companions and self.path.is_file():
            object.__setattr__(self, "neighbours", stamp_of(self.path.parent))

    @classmethod
    def open(
        cls, path: str | PathLike, *, indices: bool = False, position: int | None = None
    ) -> FileSource:
        """Read the header. A file of several positions must be told which one is meant."""
        path = located(path)
        with reading(path):
            path = first_file(path)
            stamp = stamp_of(path)
            header = open_reader(path, indices, position or 0).header
            if position is None and header.positions > 1:
                raise InputError(
                    f"it holds {header.positions} positions, each an image of its own, where one "
                    "image is needed: add the file to a project, or give a position"
                )
            if position not in (None, header.position):
                raise InputError(f"it holds one image, and no position {position!r}")
            return cls(path, header, fingerprint_of(path), stamp, indices)

    def was_written_to(self) -> bool:
        """Tell whether any of its files was touched since this was made. May raise `OSError`."""
        return replace(self, stamp=stamp_of(self.path)) != self

    @cached_property
    def version(self) -> str | None:
        # An edit may fall between the fingerprint's samples, so times count too.
        change: object = self.stamp.modified if self.stamp.size > WHOLE_FILE else 0
        if self.path.is_dir() or self.header.companions:
            with reading(self.path):
                files = _reader(self).files  # type: ignore[attr-defined]
                times = [file.stat().st_mtime_ns for file in files]
                change = last_change(files[0]) if is_zarr(self.path) else times
        choices = self.indices, self.header.position
        return None if change is None else digest(self.fingerprint, repr((choices, change)))

    def read(self, level: int, index: Index) -> NDArray:
        shape, axes = self.header.shapes[level], self.header.axes
        spans = [
            (0, length) if axis in "YXS" else (part.start, part.stop)
            for axis, length, part in zip(axes, shape, index, strict=True)
        ]
        size = math.prod(stop - start for start, stop in spans)
        with reading(self.path):
            large = size * np.dtype(self.header.dtype).itemsize > _SMALL_PLANE
            many = any(b - a > 1 for x, (a, b) in zip(axes, spans, strict=True) if x in PLANE_AXES)
            if self.header.lazy and (large or many or self.header.duration):
                return _reader(self).read(level, index)
            plane = _decoded(self, level, tuple(spans))
        parts = zip(axes, index, strict=True)
        return plane[tuple(part if axis in "YXS" else slice(None) for axis, part in parts)]


def positions_in(path: str | PathLike) -> Sequence[int | None]:
    """Return the `position` to open for each of a file's images: None for an only one."""
    with reading(path := located(path)):
        count = open_reader(first_file(path)).header.positions
    return range(count) if count > 1 else [None]


def image_name(path: Path, position: int | None) -> str:
    """Name a file's image, such as "a.ome.tif" or "a position 2.ome.tif"."""
    stem = SUFFIX.sub("", path.name)
    return path.name if position is None else f"{stem} position {position}{path.name[len(stem) :]}"


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a decoder raises on a bad file into one sentence that names the file."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        cause = str(error) if isinstance(error, InputError) else getattr(error, "strerror", None)
        cause = cause or f"it seems damaged ({str(error) or type(error).__name__})"
        raise InputError(f"Cannot read {path}: {cause.rstrip('.')}.") from error


@cached(LRUCache(_KEPT_READERS), condition=threading.Condition())
def _reader(source: FileSource) -> Reader:
    if stamp_of(source.path) != source.stamp and fingerprint_of(source.path) != source.fingerprint:
        raise InputError("it has changed since it was added, so reopen the project")
    path, header = source.path, source.header
    try:
        reader = open_reader(path, source.indices, header.position)
    except InputError:
        if not (earlier := _as_stored(path, header)):
            raise
        return earlier
    # The first format version noted no turn of a picture, which it always applied.
    same_turn = reader.header.orientation == header.orientation or family(path) == "picture"
    if same_turn and _fits(reader, header) and reader.header.positions == header.positions:
        return reader
    if earlier := _as_stored(path, header):
        return earlier
    raise InputError("it has changed since it was added, so reopen the project")


def _fits(reader: Reader, header: Header) -> bool:
    return reader.header.shapes[0] == header.shapes[0]


def _as_stored(path: Path, header: Header) -> Reader | None:
    """Find the reading that an older project's examples were drawn on, where today's is another.

    Those of format version 1 may have a TIFF unturned, or its positions as planes.
    """
    if (kind := family(path)) not in ("picture", "tiff"):
        return None
    readers = module(kind).literal_readers(path)
    likeliest = readers[header.position :] + readers[: header.position]
    return next((reader for reader in likeliest if _fits(reader, header)), None)


def _weight(plane: NDArray) -> int:
    # Small planes are bounded by their count, which keeps memory level; the largest still fit.
    return min(max(plane.nbytes, _KEPT_BYTES // _KEPT_PLANES), _KEPT_BYTES // 2)


@cached(LRUCache(_KEPT_BYTES, _weight), condition=threading.Condition())
def _decoded(source: FileSource, level: int, spans: tuple[tuple[int, int], ...]) -> NDArray:
    plane = _reader(source).read(level, tuple(slice(*span) for span in spans))
    plane.flags.writeable = False
    return plane
