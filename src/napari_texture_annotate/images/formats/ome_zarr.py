"""OME-Zarr 0.4 and 0.5, and bare Zarr arrays."""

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
from .positions import at_position, is_ancillary
from .units import micrometres, pixel_size

_LETTERS = {"time": "T", "channel": "C"}
_PRIMARIES = ["FF0000", "00FF00", "0000FF"]


class Reader:
    def __init__(self, path: Path, indices: bool, position: int) -> None:
        root = zarr.open(path, mode="r")
        if isinstance(root, zarr.Array):
            self._levels: list[Any] = [root]
            plain = Header((root.shape,), guess_axes(root.shape), root.dtype.str, lazy=True)
            self.header = plain.with_plain_colours()
            return
        positions = _positions(root)
        if not positions:
            raise InputError(
                "it holds no OME-Zarr image; of a plate, open the folders of its wells"
            )
        root = zarr.open_group(path / at_position(positions, position), mode="r")
        metadata = ome_metadata(root)
        scales = metadata["multiscales"][0]
        self._levels = [root[dataset["path"]] for dataset in scales["datasets"]]
        # Before 0.4, axes were plain names, and before 0.3 they were always these five.
        axes = [a if isinstance(a, dict) else {"name": a} for a in scales.get("axes", "tczyx")]
        letters = _letters(axes)
        factors = _scale(scales) * _scale(scales["datasets"][0]) * np.ones(len(axes))
        sizes = {
            letter: micrometres(factor, axis.get("unit"))
            for letter, axis, factor in zip(letters, axes, factors, strict=True)
        }
        channels = metadata.get("omero", {}).get("channels", [])
        names = tuple(str(channel.get("label") or "") for channel in channels)
        first = self._levels[0]
        header = Header(
            tuple(level.shape for level in self._levels),
            tidy_axes(letters, first.shape),
            first.dtype.str,
            lazy=True,
            pixel_size=pixel_size(sizes["Y"], sizes["X"]),
            z_spacing=sizes.get("Z"),
            channel_names=names if all(names) else (),
            position=position,
            positions=len(positions),
        )
        primaries = [str(channel.get("color")).upper() for channel in channels] == _PRIMARIES
        photo = header.channels == 3 and first.dtype == np.uint8
        self.header = replace(header, rgb=photo and (primaries or not channels))

    def read(self, level: int, index: Index) -> NDArray:
        return np.asarray(self._levels[level][index])


def ome_metadata(group: zarr.Group | zarr.Array) -> dict[str, Any]:
    """Return a group's OME attributes, which 0.5 keeps under "ome" and 0.4 at the top."""
    attributes: dict[str, Any] = group.attrs.asdict()
    return attributes.get("ome", attributes)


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


def _scale(entry: dict[str, Any]) -> NDArray:
    transforms = entry.get("coordinateTransformations") or []
    return np.prod([each["scale"] for each in transforms if "scale" in each], axis=0)
