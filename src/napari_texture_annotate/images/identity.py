"""Naming pixels and files by their content."""

from __future__ import annotations

import os
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128

WHOLE_FILE = 2**20
"""Files up to this many bytes are hashed whole, and larger ones by a sample."""
_SAMPLES, _SAMPLE_BYTES = 32, 4096
_ZARR_METADATA = ("zarr.json", ".zattrs", ".zarray")
_ZARR_CHUNKS = 8
_MOST_FILES = 20_000


class Stamp(NamedTuple):
    """While a file's stamp stays, so does its content."""

    size: int
    modified: int
    entry: int
    """From the inode, which tells apart files of one size that were written at one moment."""


def digest(*parts: str | bytes | NDArray) -> str:
    state = xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            state.update(part.encode(errors="replace") if isinstance(part, str) else part)
    return state.hexdigest()


def stamp_of(path: Path) -> Stamp:
    stats = [file.stat() for file in _telling_files(path)]
    return Stamp(
        sum(each.st_size for each in stats),
        max((each.st_mtime_ns for each in stats), default=0),
        sum(each.st_ino ^ each.st_ctime_ns for each in stats),
    )


def fingerprint_of(path: Path) -> str:
    return digest(*(part for file in _telling_files(path) for part in _sample(file)))


def last_change(folder: Path) -> tuple[int, int] | None:
    """Return the count of a store's files and their latest time; None if they are too many."""
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    times = [file.stat().st_mtime_ns for file in islice(files, _MOST_FILES)]
    return (len(times), max(times, default=0)) if len(times) < _MOST_FILES else None


def located(path: str | os.PathLike) -> Path:
    """Return the absolute path, through real folders. A file that is a link keeps its own name."""
    path = Path(path).expanduser()
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def _sample(path: Path) -> list[bytes]:
    with path.open("rb", buffering=0) as file:
        size = os.fstat(file.fileno()).st_size
        if size <= WHOLE_FILE:
            return [file.readall()]
        parts = [str(size).encode()]
        for number in range(_SAMPLES):
            file.seek((size - _SAMPLE_BYTES) * number // (_SAMPLES - 1))
            parts.append(file.read(_SAMPLE_BYTES))
        return parts


def _telling_files(path: Path) -> list[Path]:
    """Return a file itself, or a Zarr folder's metadata and a few of its chunks."""
    if not path.is_dir():
        return [path]
    files = {path / name for name in _ZARR_METADATA}
    for number in range(_ZARR_CHUNKS):
        # Each descent lists only the folders on its own way down, of a store's millions of files.
        entry = path
        while entry.is_dir() and (names := _data_names(entry)):
            entry /= names[len(names) * (2 * number + 1) // (2 * _ZARR_CHUNKS)]
        files.add(entry)
    return sorted(file for file in files if file.is_file())


def _data_names(folder: Path) -> list[str]:
    # Other tools add labels and tables to an image's store, which leave the image as it was.
    names = (entry.name for entry in os.scandir(folder))
    others = ("labels", "tables", *_ZARR_METADATA)
    return sorted(name for name in names if name not in others and not name.startswith("."))
