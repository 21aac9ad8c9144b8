"""HDF5 datasets, with the axes that ilastik and Fiji note on them, through h5py."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
from natsort import natsorted
from numpy.typing import NDArray

from ...errors import InputError
from ..header import Header, Index, guess_axes, tidy_axes
from ..identity import once_a_file
from .positions import THUMBNAIL_RATIO, at_position
from .units import micrometres, pixel_size, seconds
from .volumes import VolumeReader, usual_order


class Reader(VolumeReader):
    """Each dataset that is an image is a position, in the order of their names."""

    def __init__(self, path: Path, indices: bool, position: int) -> None:
        names = _images(path)
        self._path, self._name = path, at_position(names, position)
        with _open(path) as file:
            dataset = file[self._name]
            named = _named_axes(dataset)
            letters = named or guess_axes(dataset.shape)
            # Channels that are stored last stay there, as those of a photo do.
            planes_first = usual_order(letters[:-1] + letters[-1].replace("C", "S"))
            self.order = planes_first if named else list(range(dataset.ndim))
            shape = tuple(dataset.shape[at] for at in self.order)
            steps = _steps(dataset)
            if dataset.chunks and dataset.compression and "Z" in letters:
                self.depth = dataset.chunks[letters.index("Z")]
            y, x, z = (micrometres(*steps.get(axis, (None, None))) for axis in "YXZ")
            header = Header(
                (shape,),
                tidy_axes("".join(letters[at] for at in self.order), shape),
                dataset.dtype.str,
                lazy=True,
                pixel_size=pixel_size(y, x),
                z_spacing=z,
                time_step=seconds(*steps.get("T", (None, None))),
            )
        self.header = replace(header.with_plain_colours(), position=position, positions=len(names))

    def stored(self, index: Index) -> NDArray:
        with _open(self._path) as file:
            return file[self._name][index]


def _open(path: Path) -> h5py.File:
    return h5py.File(path, "r")


@once_a_file
def _images(path: Path) -> list[str]:
    """Name the datasets of numbers, less tables and thumbnails."""
    areas = {}

    def note(name: str, node: h5py.HLObject) -> None:
        if isinstance(node, h5py.Dataset) and node.ndim > 1 and node.dtype.kind in "buif":
            *_, height, width = sorted(node.shape)
            areas[name] = height * width

    with _open(path) as file:
        file.visititems(note)
    if not areas:
        raise InputError("it holds no dataset that is an image")
    largest = max(areas.values())
    return natsorted(name for name, area in areas.items() if THUMBNAIL_RATIO * area >= largest)


def _axis_tags(dataset: h5py.Dataset) -> list[dict]:
    return json.loads(dataset.attrs.get("axistags", "{}")).get("axes", [])


def _named_axes(dataset: h5py.Dataset) -> str | None:
    """Return the axes from ilastik's `axistags`, or from HDF5's own labels."""
    keys = [tag["key"] for tag in _axis_tags(dataset)] or [axis.label for axis in dataset.dims]
    letters = "".join(key[:1] for key in keys).upper()
    whole = len(set(letters)) == len(keys) == dataset.ndim and set("YX") <= set(letters)
    return letters if whole else None


def _steps(dataset: h5py.Dataset) -> dict[str, tuple[Any, str | None]]:
    """By axis: the step and its unit, as Fiji's HDF5 plugin or ilastik writes them."""
    if (sizes := dataset.attrs.get("element_size_um")) is not None:
        return {axis: (f"{size:.7g}", "um") for axis, size in zip("XYZ", sizes[::-1], strict=False)}
    tags = _axis_tags(dataset)
    units = json.loads(dataset.attrs.get("axis_units", "{}")) if tags else {}
    return {tag["key"].upper(): (tag.get("resolution", 0), units.get(tag["key"])) for tag in tags}
