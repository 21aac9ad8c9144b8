"""Windows of one level of a TIFF, from only the tiles or strips that they touch."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from tifffile import TiffFile

from ...errors import InputError
from ..header import Index
from .tiff_file import Position

_KEPT_BYTES = 2**26


class _Page(NamedTuple):
    path: Path
    decode: Callable[[bytes, int], tuple]
    offsets: tuple[int, ...]
    lengths: tuple[int, ...]


class Level:
    """Has the axes that count pages, then a page's: sample planes, depth, Y, X and samples.

    The `lock` guards the file's handle, which all its levels and positions share. Reading holds
    no lock while it decodes, and leaves no file open.
    """

    def __init__(self, position: Position, lock: threading.Lock) -> None:
        series, _, shape, self._numbers = position
        self._series, self._lock = series, lock
        self._pages: dict[int, _Page] = {}
        page = series.keyframe
        outer = next(
            at for at in range(len(shape) + 1) if math.prod(shape[at:]) == math.prod(page.shaped)
        )
        self.shape = (*shape[:outer], *page.shaped)
        self.dtype = np.dtype(series.dtype)
        self._offset = None if page.is_tiled or self._numbers is not None else series.dataoffset
        tile = (page.tiledepth, page.tilelength, page.tilewidth)
        strip = (1, min(page.rowsperstrip or page.imagelength, page.imagelength), page.imagewidth)
        self._segment_shape = (1, *(tile if page.is_tiled else strip))
        self.smallest_read = math.prod(self._segment_shape) if self._offset is None else 1
        """How many pixels must be decoded to get at one."""

    def read(self, index: Index, keep: bool) -> NDArray:
        """Read a box. `keep` caches its segments, for the neighbouring windows."""
        if self._offset is not None:
            file = self._series.keyframe.parent
            dtype = self.dtype.newbyteorder(file.byteorder)
            mapped = np.memmap(file.filehandle.path, dtype, "r", self._offset, self.shape)
            return np.array(mapped[index], self.dtype)
        shape = [part.stop - part.start for part in index]
        box = np.full(shape, self._series.keyframe.nodata, self.dtype)
        for place in np.ndindex(box.shape[:-5]):
            number = 0
            for at, part, length in zip(place, index, self.shape, strict=False):
                number = number * length + part.start + at
            self._fill(box[place], number, index[-5:], keep)
        return box

    def _fill(self, box: NDArray, page: int, index: Index, keep: bool) -> None:
        parts = index[:4]
        grid = [
            -(-n // side) for n, side in zip(self.shape[-5:], self._segment_shape, strict=False)
        ]
        touched = [
            range(part.start // side, -(-part.stop // side))
            for part, side in zip(parts, self._segment_shape, strict=True)
        ]
        for place in product(*touched):
            number = int(np.ravel_multi_index(place, grid))
            segment = _kept(self, page, number) if keep else self.segment(page, number)
            inner, outer = [], []
            for at, side, part in zip(place, self._segment_shape, parts, strict=True):
                start, stop = max(at * side, part.start), min((at + 1) * side, part.stop)
                inner.append(slice(start - at * side, stop - at * side))
                outer.append(slice(start - part.start, stop - part.start))
            if segment is not None:
                box[tuple(outer)] = segment[None][(*inner, index[4])]

    def segment(self, page: int, number: int) -> NDArray | None:
        """Decode a tile or strip. None if the file leaves it out, as sparse slides do."""
        path, decode, offsets, lengths = self._page(page)
        if not offsets[number] or not lengths[number]:
            return None
        with path.open("rb") as file:
            file.seek(offsets[number])
            data = file.read(lengths[number])
        if len(data) < lengths[number]:
            raise InputError("the file is cut short")
        return decode(data, number)[0]

    def _page(self, number: int) -> _Page:
        with self._lock:
            if number not in self._pages:
                with reopened(self._series.keyframe.parent):
                    page: Any = self._series[
                        number if self._numbers is None else int(self._numbers.flat[number])
                    ]
                key = page.keyframe
                with reopened(key.parent):
                    decode = partial(
                        key.decode, jpegtables=key.jpegtables, jpegheader=key.jpegheader
                    )
                path = Path(page.parent.filehandle.path)
                self._pages[number] = _Page(path, decode, page.dataoffsets, page.databytecounts)
            return self._pages[number]


@contextmanager
def reopened(tiff: TiffFile) -> Iterator[None]:
    """Keep a parsed file open for a while."""
    tiff.filehandle.open()
    try:
        yield
    finally:
        tiff.filehandle.close()


def _weight(segment: NDArray | None) -> int:
    return min(max(0 if segment is None else segment.nbytes, 1024), _KEPT_BYTES // 4)


@cached(LRUCache(_KEPT_BYTES, _weight), condition=threading.Condition())
def _kept(level: Level, page: int, number: int) -> NDArray | None:
    return level.segment(page, number)
