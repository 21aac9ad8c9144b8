"""Zeiss's CZI files, through czifile: scenes, with their tiles in place and their pyramids."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import shapely
from cachetools import LRUCache, cached
from czifile import CziFile, Segment
from imagecodecs import zstd_decode
from numpy.typing import NDArray
from tifffile import FileHandle

from ...errors import InputError
from ..header import Index
from ..identity import once_a_file
from .frames import frame_header, from_frames
from .positions import at_position
from .units import micrometres, pixel_size, seconds

_ZSTD, _ZSTD_WITH_HEADER = 5, 6
_KEPT_BYTES = 2**27


class _Tile(NamedTuple):
    offset: int
    plane: tuple[int, ...]
    """(t, z, c)."""
    box: tuple[int, int, int, int]
    """Top, left, height and width, in pixels of the full resolution."""
    shrink: float
    """How many times coarser than that it is stored."""
    dtype: np.dtype


class Reader:
    """Each scene is a position, and so is each view, illumination or phase of one.

    Later tiles lie over earlier ones. What no tile covers is outside the image.
    """

    def __init__(self, path: Path, indices: bool, position: int) -> None:
        scenes, xml = _contents(path)
        self._path, tiles = path, at_position(scenes, position)
        finest = min(tile.shrink for tile in tiles)
        base = [tile for tile in tiles if tile.shrink == finest]
        planes = {tile.plane for tile in base}
        self._numbers = [sorted(set(numbers)) for numbers in zip(*planes, strict=True)]
        if len(planes) < np.prod([len(numbers) for numbers in self._numbers]):
            raise InputError("some of its planes were never recorded")
        self._boxes = np.array(sorted({tile.box for tile in base}))
        self._origin = self._boxes[:, :2].min(axis=0)
        extent = (self._boxes[:, :2] + self._boxes[:, 2:]).max(axis=0) - self._origin
        self._levels = _levels(tiles, planes)
        self._samples = min(max((tile.dtype.shape or (1,))[0] for tile in base), 3)
        gaps = _area(self._boxes) < np.prod(extent, dtype=float)
        sizes = dict(zip("TZC", map(len, self._numbers), strict=True), S=self._samples + gaps)
        y, x, z = (xml.findtext(f".//Scaling/Items/Distance[@Id='{a}']/Value") for a in "YXZ")
        sides = (micrometres(float(side or 0) * finest, "m") for side in (y, x))
        dimensions = "Metadata/Information/Image/Dimensions"
        names = [each.get("Name", "") for each in xml.iterfind(f"{dimensions}/Channels/Channel")]
        self.header = frame_header(
            [
                sizes | dict(zip("YX", np.ceil(extent / shrink).tolist(), strict=True))
                for shrink, _ in self._levels
            ],
            np.result_type(*{tile.dtype.base for tile in base}),
            lazy=len(self._boxes) > 1,
            alpha=bool(gaps),
            pixel_size=pixel_size(*sides),
            z_spacing=micrometres(z, "m"),
            time_step=seconds(xml.findtext(f"{dimensions}/T/Positions/Interval/Increment"), "s"),
            channel_names=tuple(
                names[c] for c in self._numbers[2] if c < len(names) and all(names)
            ),
            position=position,
            positions=len(scenes),
        )

    def read(self, level: int, index: Index) -> NDArray:
        shrink, planes = self._levels[level]
        corner = np.array([index[3].start, index[4].start])
        size = np.array([index[3].stop, index[4].stop]) - corner

        def touching(boxes: NDArray) -> Iterable[tuple[int, NDArray, NDArray]]:
            """Give the number, start and stop in the window of each box that reaches into it."""
            starts = np.rint((boxes[:, :2] - self._origin) / shrink).astype(int) - corner
            stops = starts + np.ceil(boxes[:, 2:] / shrink).astype(int)
            near = np.flatnonzero(((starts < size) & (stops > 0)).all(axis=1))
            return zip(near, starts[near], stops[near], strict=True)

        def window(*place: int) -> NDArray:
            out = np.zeros((*size, self.header.length("S")), self.header.dtype)
            tiles, boxes = planes[tuple(map(list.__getitem__, self._numbers, place))]
            for number, start, _ in touching(boxes):
                pixels = _decoded(self, tiles[number].offset)[..., : self._samples]
                _paste(out[..., : self._samples], pixels, start)
            for _, start, stop in touching(self._boxes) if self.header.alpha else ():
                out[max(start[0], 0) : stop[0], max(start[1], 0) : stop[1], -1] = 1
            return out

        return from_frames(index, window)


@once_a_file
def _contents(path: Path) -> tuple[list[list[_Tile]], ElementTree.Element]:
    scenes = defaultdict(list)
    with CziFile(str(path), multifile=False) as czi:
        xml = ElementTree.fromstring(czi.metadata() or "<ImageDocument/>")
        entries = sorted(czi.subblock_directory, key=lambda entry: entry.mosaic_index or 0)
    if not entries:
        raise InputError("it holds no image")
    if czi.header.file_part or any(entry.file_part for entry in entries):
        raise InputError("it is split into several files, so save it from ZEN as one")
    for entry in entries:
        start = dict(zip(entry.axes, entry.start, strict=True))
        size = dict(zip(entry.axes, entry.shape, strict=True))
        if any(size.get(axis, 1) > 1 for axis in "TZC"):
            raise InputError("it is a line scan, and holds no planes")
        shrink = size["X"] / entry.stored_shape[entry.axes.index("X")]
        tile = _Tile(
            entry.file_position,
            tuple(start.get(axis, 0) for axis in "TZC"),
            (start["Y"], start["X"], size["Y"], size["X"]),
            round(shrink) if shrink >= 1 else round(shrink, 2),
            np.dtype(entry.dtype),
        )
        scenes[tuple(start.get(axis, 0) for axis in "SBVIRH")].append(tile)
    return [scenes[key] for key in sorted(scenes)], xml


def _levels(tiles: list[_Tile], planes: set[tuple[int, ...]]) -> list[tuple[float, dict]]:
    """List each complete level's shrink, and by plane its tiles and their boxes."""
    levels: dict[float, dict] = defaultdict(lambda: defaultdict(list))
    for tile in tiles:
        levels[tile.shrink][tile.plane].append(tile)
    areas = {
        shrink: _area(np.array([tile.box for tile in next(iter(level.values()))]))
        for shrink, level in levels.items()
    }
    # A sliver at the edge of a pyramid may be rounded to a shrink of its own, which is no level.
    return [
        (shrink, {at: (own, np.array([tile.box for tile in own])) for at, own in level.items()})
        for shrink, level in sorted(levels.items())
        if planes <= level.keys() and areas[shrink] > 0.95 * areas[min(areas)]
    ]


def _area(boxes: NDArray) -> float:
    top, left, height, width = boxes.T
    return shapely.union_all(shapely.box(left, top, left + width, top + height)).area


def _paste(out: NDArray, pixels: NDArray, start: NDArray) -> None:
    """Copy what falls inside `out` of pixels whose corner lies at `start`."""
    skip = (-start).clip(0)
    target = out[max(start[0], 0) :, max(start[1], 0) :]
    part = pixels[skip[0] :, skip[1] :][: len(target), : target.shape[1]]
    target[: len(part), : part.shape[1]] = part


def _weight(pixels: NDArray) -> int:
    return min(pixels.nbytes, _KEPT_BYTES // 4)


@cached(LRUCache(_KEPT_BYTES, _weight), condition=threading.Condition())
def _decoded(reader: Reader, offset: int) -> NDArray:
    """Return a tile as (Y, X, S)."""
    with FileHandle(reader._path) as file:
        block = Segment(file, offset).data()
        zstd = block.compression in (_ZSTD, _ZSTD_WITH_HEADER)
        pixels = _from_zstd(block) if zstd else block.data(resize=False)
    pixels = np.moveaxis(pixels, [block.axes.index(axis) for axis in "YX"], [-3, -2])
    return pixels.reshape(pixels.shape[-3:])


def _from_zstd(block: Any) -> NDArray:
    """Decode ZEN's lossless compression, which the czifile for Python 3.11 predates."""
    data = block.data(raw=True)
    header = data[: data[0]] if block.compression == _ZSTD_WITH_HEADER else b""
    values = np.frombuffer(zstd_decode(data[len(header) :]), np.uint8)
    dtype = np.dtype(block.dtype).base
    if header[1:] == b"\x01\x01" and dtype.itemsize == 2:  # All low bytes, then all high ones.
        values = values.reshape(2, -1).T.ravel()
    pixels = values.view(dtype).reshape(block.stored_shape)
    return pixels[..., 2::-1]  # Colour is stored as blue, green, red.
