"""OME-Zarr 0.4 and 0.5 with their plates, and bare Zarr arrays."""

from __future__ import annotations

from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray

from ...errors import InputError
from ..header import Header, Index, guess_axes, tidy_axes
from ..identity import once_a_file
from ..slabs import read_chunked
from .positions import at_position, is_ancillary
from .units import micrometres, pixel_size, seconds

_LETTERS = {"time": "T", "channel": "C"}
_PRIMARIES = ["FF0000", "00FF00", "0000FF"]


class Reader:
    def __init__(self, path: Path, indices: bool, position: int) -> None:
        root, self.files = zarr.open(path, mode="r"), [path]
        if isinstance(root, zarr.Array):
            self._levels: list[Any] = [root]
            plain = Header((root.shape,), guess_axes(root.shape), root.dtype.str, lazy=True)
            self.header = plain.with_plain_colours()
            return
        positions = _images(path)
        if not positions:
            raise InputError("it holds no OME-Zarr image")
        inner, well = at_position(positions, position)
        self.files = [path / inner]
        root = zarr.open_group(path / inner, mode="r")
        metadata = ome_metadata(root)
        scales = metadata["multiscales"][0]
        self._levels = [root[dataset["path"]] for dataset in scales["datasets"]]
        # Before 0.4, axes were plain names, and before 0.3 they were always these five.
        axes = [a if isinstance(a, dict) else {"name": a} for a in scales.get("axes", "tczyx")]
        letters = _letters(axes)
        scale, offset = _placement(scales, len(axes))
        units = {letter: _unit(letter, axis) for letter, axis in zip(letters, axes, strict=True)}
        steps, start = (
            {
                a: float(f"{n * unit:.12g}")
                for a, n in zip(letters, each, strict=True)
                if (unit := units[a])
            }
            for each in (np.abs(scale), offset)
        )
        t, z, y, x = (start.get(axis, 0.0) for axis in "TZYX")
        channels = metadata.get("omero", {}).get("channels", [])
        names = tuple(str(channel.get("label") or "") for channel in channels)
        first = self._levels[0]
        header = Header(
            tuple(level.shape for level in self._levels),
            tidy_axes(letters, first.shape),
            first.dtype.str,
            lazy=True,
            pixel_size=pixel_size(steps.get("Y"), steps.get("X")),
            z_spacing=steps.get("Z") or None,
            time_step=steps.get("T") or None,
            translation=(t, z, y, x) if any(start.values()) else None,
            group=well,
            channel_names=names if all(names) else (),
            position=position,
            positions=len(positions),
        )
        primaries = [str(channel.get("color")).upper() for channel in channels] == _PRIMARIES
        photo = header.channels == 3 and first.dtype == np.uint8
        self.header = replace(header, rgb=photo and (primaries or not channels))

    def read(self, level: int, index: Index) -> NDArray:
        return read_chunked(self, self.header, level, index, self._levels[level])


def ome_metadata(group: zarr.Group | zarr.Array) -> dict[str, Any]:
    """Return a group's OME attributes, which 0.5 keeps under "ome" and 0.4 at the top."""
    attributes: dict[str, Any] = group.attrs.asdict()
    return attributes.get("ome", attributes)


@once_a_file
def _images(path: Path) -> list[tuple[str, str | None]]:
    """Return the path inside a store of each of its images, and its well if it has one."""
    root = zarr.open_group(path, mode="r")
    metadata = ome_metadata(root)
    if "plate" not in metadata:
        well = path.parent.name + path.name if "well" in metadata and not path.suffix else None
        return [(inner, well) for inner in _positions(root)]
    wells = [well["path"] for well in metadata["plate"]["wells"]]
    return [
        (f"{well}/{field}", well.replace("/", ""))
        for well in wells
        for field in _positions(root[well])
    ]


def _positions(group: Any) -> list[str]:
    """Return the paths of a store's images: its own, its numbered series, or a well's fields."""
    metadata = ome_metadata(group)
    if "multiscales" in metadata:
        return [""]
    if fields := metadata.get("well", {}).get("images"):
        return [field["path"] for field in fields]
    if "bioformats2raw.layout" not in metadata:
        return []
    paths = takewhile(group.__contains__, map(str, count()))
    names = {path: ome_metadata(group[path])["multiscales"][0].get("name") for path in paths}
    return [path for path, name in names.items() if path == "0" or not is_ancillary(name or "")]


def _letters(axes: list[dict[str, Any]]) -> str:
    letters = [_LETTERS.get(axis.get("type", ""), axis["name"].upper()) for axis in axes]
    if not {"Y", "X"} <= set(letters):
        letters[-2:] = "YX"
    return "".join(letter if len(letter) == 1 else "Q" for letter in letters)


def _unit(letter: str, axis: dict[str, Any]) -> float | None:
    """Return an axis's unit in seconds or micrometres."""
    return (seconds if letter == "T" else micrometres)(1, axis.get("unit"))


def _placement(multiscale: dict[str, Any], rank: int) -> tuple[NDArray, NDArray]:
    """Return the scale and offset of the finest level, whose own transforms come first."""
    scale, offset = np.ones(rank), np.zeros(rank)
    for entry in multiscale["datasets"][0], multiscale:
        for transform in entry.get("coordinateTransformations") or []:
            factor = np.asarray(transform.get("scale", 1))
            scale, offset = scale * factor, offset * factor + transform.get("translation", 0)
    return scale, offset
