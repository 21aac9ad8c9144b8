"""Listing the images among files and folders."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from os import PathLike
from pathlib import Path

from natsort import natsorted, ns

from ..errors import InputError
from .formats import SUFFIXES, is_zarr


def find_images(paths: str | PathLike | Iterable[str | PathLike]) -> list[Path]:
    """List files as given, and the images in and below folders in natural order, each once.

    Hidden files and folders are passed over. An OME-Zarr folder is one image.
    """
    found: list[Path] = []
    for path in map(Path, [paths] if isinstance(paths, str | PathLike) else paths):
        if not path.exists():
            raise InputError(f"There is no file or folder {path}.")
        found += _inside(path, set()) if path.is_dir() else [path]
    return list(dict.fromkeys(found))


def images_beside(files: Iterable[Path]) -> list[Path]:
    """List the images in the folders of these files, but not below them."""
    found: list[Path] = []
    for folder in sorted({file.parent for file in files}):
        with suppress(OSError):
            found += sorted(path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES)
    return found


def _inside(folder: Path, visited: set[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    if is_zarr(folder):
        yield folder
        return
    entries = (entry for entry in os.scandir(folder) if not entry.name.startswith("."))
    for entry in natsorted(entries, lambda entry: entry.name, alg=ns.IGNORECASE):
        path = folder / entry.name
        if entry.is_dir():
            yield from _inside(path, visited)
        elif path.suffix.lower() in SUFFIXES:
            yield path
