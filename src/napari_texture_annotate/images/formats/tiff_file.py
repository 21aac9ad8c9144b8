"""Which images a TIFF file holds, and whether they are whole."""

from __future__ import annotations

import threading
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache, cached
from tifffile import TiffFile, TiffPageSeries

from ...errors import InputError
from ..identity import stamp_of
from .positions import is_ancillary
from .tiff_metadata import missing_planes

_THUMBNAIL_RATIO = 16
"""An undescribed page with this many times fewer pixels than another is a thumbnail."""


class Contents(NamedTuple):
    tiff: TiffFile
    """Closed. Only the holder of the `lock` may reopen it."""
    lock: threading.Lock
    positions: list[int]
    """The series that are images."""


def _state(path: Path) -> tuple:
    # The folder's time tells when the companions of an OME file come or go.
    return path, stamp_of(path), path.parent.stat().st_mtime_ns


@cached(LRUCache(2), _state, condition=threading.Condition())
def contents(path: Path) -> Contents:
    """Parse a file once, however many positions are then read from it."""
    with _open(path) as tiff:
        if not tiff.series:
            raise InputError("it holds no image, or is cut short")
        return Contents(tiff, threading.Lock(), _positions(tiff))


def _open(path: Path) -> TiffFile:
    with ExitStack() as stack:
        tiff = stack.enter_context(TiffFile(path))
        layouts = [(each.kind, each.shape, each.dtype) for each in tiff.series]
        if len(layouts) > 1 and len(set(layouts)) == 1 and tiff.is_shaped:
            # A stack that tifffile wrote plane by plane, each as an image of its own.
            return TiffFile(path, is_shaped=False)
        stack.pop_all()
        return tiff


def _positions(tiff: TiffFile) -> list[int]:
    """Return the series that are this file's images, and not its thumbnails or slide labels."""
    series = dict(enumerate(tiff.series))
    if len(series) > 1:
        # Each file of an OME set describes the positions that lie in the others too.
        own = {at: s for at, s in series.items() if s.kind != "ome" or _lies_in(s, tiff)}
        series = own or series
    areas = {at: s.keyframe.imagelength * s.keyframe.imagewidth for at, s in series.items()}
    largest = max(areas.values())

    def counts(at: int) -> bool:
        each = series[at]
        marked = each.keyframe.is_reduced or is_ancillary(each.name)
        if each.kind == "ome":  # Its names are the user's, and may hold any word.
            return areas[at] == largest or not marked
        return _THUMBNAIL_RATIO * areas[at] > largest and not marked

    return list(filter(counts, series)) or [max(areas, key=areas.__getitem__)]


def _lies_in(series: TiffPageSeries, tiff: TiffFile) -> bool:
    return any(page is not None and page.parent is tiff for page in series)


def check_whole(tiff: TiffFile, series: TiffPageSeries) -> None:
    """Refuse what tifffile would fill with zeros, or shorten, with no more than a log message."""
    promised = (tiff.imagej_metadata or {}).get("images", 1) if tiff.is_imagej else 1
    page = series.keyframe
    if promised > series.size // page.size * page.samplesperpixel:
        raise missing_planes(tiff)
    if series.kind == "ome" and any(each is None for each in series):
        raise missing_planes(tiff)
    end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)), default=0)
    if series.dataoffset is not None:
        end = series.dataoffset + series.nbytes
    if (page.parent is tiff and end > tiff.filehandle.size) or _chain_is_broken(tiff):
        raise InputError("the file is cut short")


def _chain_is_broken(tiff: TiffFile) -> bool:
    """Tell whether the last page found points to another, past the end of the file."""
    # These dialects let the chain overflow in large files, and count their planes elsewhere.
    if tiff.is_imagej or tiff.is_lsm or tiff.is_scanimage or not tiff.pages.next_page_offset:
        return False
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    pointer = tiff.filehandle.read(tiff.tiff.offsetsize)
    return (
        int.from_bytes(pointer, "little" if tiff.byteorder == "<" else "big")
        >= tiff.filehandle.size
    )
