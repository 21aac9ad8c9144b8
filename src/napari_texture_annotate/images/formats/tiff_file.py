"""Which images a TIFF file holds, and whether they are whole."""

from __future__ import annotations

import math
import threading
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from tifffile import TiffFile, TiffPageSeries

from ...errors import InputError
from ..identity import check_regular, stamp_of
from .positions import THUMBNAIL_RATIO, is_ancillary
from .tiff_metadata import is_scn_overview, missing_companions, missing_planes, ome_xml

_STAGE_AXES = {"mmstack": "R", "ndtiff": "R", "lsm": "MP"}
"""By dialect: the axes of a series along which the stage moves."""


class Position(NamedTuple):
    """One image: a series, or the part of one that was taken at one place of the stage."""

    series: TiffPageSeries
    axes: str
    shape: tuple[int, ...]
    numbers: NDArray | None = None
    """Of a part: its pages in the series, along its leading axes."""

    @classmethod
    def whole(cls, series: TiffPageSeries) -> Position:
        return cls(series, series.axes, series.shape)

    def pages(self) -> Iterator[Any]:
        numbers = range(len(self.series)) if self.numbers is None else self.numbers.flat
        return (self.series[int(number)] for number in numbers)

    def files(self) -> list[Path]:
        """List the files that hold its pages, in their order."""
        if self.series.kind not in ("ome", "mmstack"):
            return [Path(self.series.keyframe.parent.filehandle.path)]
        paths = (page.parent.filehandle.path for page in self.pages() if page is not None)
        return list(map(Path, dict.fromkeys(paths)))


class Contents(NamedTuple):
    tiff: TiffFile
    """Closed. Only the holder of the `lock` may reopen it."""
    lock: threading.Lock
    positions: list[Position]
    first_files: dict[str, str]
    """By the name of each file of its set: the file by which its image is known."""


def _state(path: Path) -> tuple:
    # The folder's time tells when the companions of an OME file come or go.
    return path, stamp_of(path), path.parent.stat().st_mtime_ns


@cached(LRUCache(2), _state, condition=threading.Condition())
def contents(path: Path) -> Contents:
    """Parse a file once, however many positions are then read from it."""
    with _open(path) as tiff:
        if not tiff.series:
            raise InputError("it holds no image, or is cut short")
        # Each file of a set describes the positions that lie in the others too.
        every = [part for series in tiff.series for part in _by_stage(series)]
        files = [[file.name for file in each.files()] for each in every]
        first_files = {name: names[0] for names in reversed(files) for name in names}
        first_files |= {names[0]: names[0] for names in files}
        own = Path(tiff.filehandle.path).name
        starting = [each for each, names in zip(every, files, strict=True) if names[0] == own]
        passing = [each for each, names in zip(every, files, strict=True) if own in names]
        positions = _images(tiff, starting or passing or every)
        return Contents(tiff, threading.Lock(), positions, first_files)


def first_files(path: Path) -> dict[Path, Path]:
    """By each file of an OME or Micro-Manager set: the first file of its image."""
    if _is_companion(path):
        names = _named_files(ElementTree.parse(path).getroot())
        if not (present := [name for name in names if (path.parent / name).is_file()]):
            raise missing_companions(names) if names else InputError("it describes no TIFF files")
        first = path.parent / present[0]
        return {path: first} | first_files(first)
    return {path.parent / a: path.parent / b for a, b in contents(path).first_files.items()}


def is_in_set(path: Path) -> bool:
    """Tell from its first page alone whether a file names others that belong with it."""
    if _is_companion(path):
        return True
    with TiffFile(path) as tiff:
        xml = ome_xml(tiff)
        return tiff.is_mmstack or len(_named_files(xml)) > 1 or bool(_metadata_file(xml))


def _is_companion(path: Path) -> bool:
    check_regular(path)
    return path.suffix.lower() == ".ome"


def _named_files(xml: ElementTree.Element) -> list[str]:
    names = (each.get("FileName", "") for each in xml.iterfind(".//{*}TiffData/{*}UUID"))
    return list(dict.fromkeys(filter(None, names)))


def _metadata_file(xml: ElementTree.Element) -> str | None:
    return next((each.get("MetadataFile") for each in xml.iterfind("{*}BinaryOnly")), None)


def _open(path: Path) -> TiffFile:
    with ExitStack() as stack:
        tiff = stack.enter_context(TiffFile(path))
        if not tiff.is_mmstack and (name := _metadata_file(ome_xml(tiff))):
            tiff = stack.enter_context(TiffFile(path, omexml=_xml_in(path.parent / name)))
        for file in filter(Path.exists, map(path.parent.joinpath, _named_files(ome_xml(tiff)))):
            check_regular(file)
        layouts = [(each.kind, each.shape, each.dtype) for each in tiff.series]
    if len(layouts) > 1 and len(set(layouts)) == 1 and tiff.is_shaped:
        # A stack that tifffile wrote plane by plane, each as an image of its own.
        return TiffFile(path, is_shaped=False)
    tiff.filehandle.open()
    return tiff


def _xml_in(path: Path) -> str | None:
    if not path.exists():
        raise missing_companions([path.name])
    if _is_companion(path):
        return path.read_text("utf-8")
    with TiffFile(path) as tiff:
        return tiff.ome_metadata


def _by_stage(series: TiffPageSeries) -> Iterator[Position]:
    """Yield a series' positions, each up to the last time point that was completed."""
    if series.kind not in _STAGE_AXES:
        yield Position.whole(series)
        return
    paged = len(series.shape) - len(series.keyframe.shape)
    stage = [at for at, axis in enumerate(series.axes) if axis in _STAGE_AXES[series.kind]]
    axes = "".join(axis for at, axis in enumerate(series.axes) if at not in stage)
    numbers = np.arange(math.prod(series.shape[:paged])).reshape(series.shape[:paged])
    numbers = np.moveaxis(numbers, stage, range(len(stage)))
    for part in numbers.reshape(-1, *numbers.shape[len(stage) :]):
        taken = np.array([series[int(n)] is not None for n in part.flat]).reshape(part.shape)
        if not taken.any():
            continue
        if axes.startswith("T"):
            part = part[: max(taken.reshape(len(part), -1).all(axis=1).cumprod().sum(), 1)]
        yield Position(series, axes, (*part.shape, *series.shape[paged:]), np.asarray(part))


def _images(tiff: TiffFile, positions: list[Position]) -> list[Position]:
    """Leave out thumbnails, previews, masks and a slide's label."""

    def area(each: Position) -> int:
        return each.series.keyframe.imagelength * each.series.keyframe.imagewidth

    def is_preview(series: TiffPageSeries) -> bool:
        photo = series.axes == "YXS" and series.dtype.itemsize == 1
        return photo and deep and series.kind != "ome"

    deep = any(each.series.dtype.itemsize > 1 for each in positions)
    positions = [each for each in positions if not is_preview(each.series)]
    largest = max(positions, key=area)

    def counts(each: Position) -> bool:
        series, page = each.series, each.series.keyframe
        marked = page.is_reduced or page.is_mask or is_ancillary(series.name)
        if series.kind == "ome":  # Its names are the user's, and may hold any word.
            return area(each) == area(largest) or not marked
        if series.kind == "scn":
            return not is_scn_overview(tiff, series)
        if series.kind == "ndpi" and series.name == "Map":
            return False
        return THUMBNAIL_RATIO * area(each) > area(largest) and not marked

    return list(filter(counts, positions)) or [largest]


def check_whole(tiff: TiffFile, position: Position) -> None:
    """Refuse what tifffile would fill with zeros, or shorten, with no more than a log message."""
    promised = (tiff.imagej_metadata or {}).get("images", 1) if tiff.is_imagej else 1
    series, page = position.series, position.series.keyframe
    if series.kind != "mmstack" and promised > series.size // page.size * page.samplesperpixel:
        raise missing_planes(tiff)
    paged = series.kind in ("ome", "mmstack")
    if paged and any(each is None or not each.offset for each in position.pages()):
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
