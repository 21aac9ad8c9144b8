"""A folder of numbered slices, as one volume."""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ..header import Header, Index
from ..identity import once_a_file, series_files
from . import open_reader, suffix_family

_NUMBER = re.compile(r"\d+")
_SAYS_SLICE = re.compile(r"(slice|section|sec|plane|layer|(?<![a-z])z)[\W_]*$", re.IGNORECASE)
_FEW, _MANY = 3, 32
"""So many slices suggest a volume: a few if their names say "slice", and else many."""


class Reader:
    def __init__(self, path: Path, indices: bool, position: int) -> None:
        self._indices = indices
        self.files, first = _checked(path, indices)
        self.header = replace(
            first,
            shapes=((len(self.files), *first.shapes[0]),),
            axes="Z" + first.axes,
            z_spacing=None,
            translation=None,
        )

    def read(self, level: int, index: Index) -> NDArray:
        readers = (open_reader(file, self._indices) for file in self.files[index[0]])
        return np.stack([reader.read(0, index[1:]) for reader in readers])


def numbered_slices(folder: Path) -> list[Path]:
    """Return the images whose names differ in one number alone, in its order, or say why not."""
    alike = defaultdict(list)
    for file in filter(suffix_family, series_files(folder)):
        alike[_NUMBER.sub("#", file.name)].append(file)
    runs = [files for files in alike.values() if len(files) > 1]
    if not runs:
        raise InputError("it is a folder, and holds no OME-Zarr image, DICOM series or slices")
    if len(runs) > 1:
        names = " and ".join(files[0].name for files in runs[:2])
        raise InputError(f"it holds several runs of slices, such as {names}")
    numbers = np.array([list(map(int, _NUMBER.findall(file.name))) for file in runs[0]], object)
    varying = [column for column in numbers.T if len(set(column)) > 1]
    if len(varying) != 1:
        raise InputError(f"names such as {runs[0][0].name} must differ in one number alone")
    ordered = sorted(zip(varying[0], runs[0], strict=True))
    step = min(after - before for (before, _), (after, _) in pairwise(ordered))
    for (before, file), (after, following) in pairwise(ordered):
        if after - before != step or not step:
            raise InputError(f"slices are missing or doubled from {file.name} to {following.name}")
    return [file for _, file in ordered]


def suggests_slices(folder: str | PathLike) -> bool:
    """Tell whether a folder's images are flat, and named like the slices of one volume."""
    try:
        files = numbered_slices(Path(folder))
    except (InputError, OSError):
        return False
    if suffix_family(files[0]) not in ("picture", "tiff"):
        return False
    first, last = (_NUMBER.finditer(file.name) for file in (files[0], files[-1]))
    counter = next(a for a, b in zip(first, last, strict=True) if int(a[0]) != int(b[0]))
    said = _SAYS_SLICE.search(files[0].name[: counter.start()])
    return len(files) >= (_FEW if said else _MANY) and not is_volume(files[0])


def is_volume(file: Path) -> bool:
    """Tell whether a file is a stack by itself, or says that it is part of one."""
    with suppress(InputError):
        header = _header(file, False)
        return "Z" in header.axes or header.companions > 0 or header.positions > 1
    return False


@once_a_file
def _checked(folder: Path, indices: bool) -> tuple[list[Path], Header]:
    """Return the slices, and the header of the first, which all the others must agree with."""
    files = numbered_slices(folder)
    first = _header(files[0], indices)
    if "Z" in first.axes or first.positions > 1 or first.duration:
        raise InputError(f"its {files[0].name} is no single slice")
    for file in files[1:]:
        if (own := _layout(_header(file, indices))) != _layout(first):
            raise InputError(f"its {file.name} is {own}, but {files[0].name} is {_layout(first)}")
    return files, first


def _header(file: Path, indices: bool) -> Header:
    try:
        return open_reader(file, indices).header
    except Exception as error:
        raise InputError(f"its slice {file.name} cannot be read ({error})") from error


def _layout(header: Header) -> str:
    return f"{np.dtype(header.dtype).name} of shape {header.shapes[0]}"
