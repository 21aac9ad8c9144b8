"""Naming pixels and files by their content."""

from __future__ import annotations

import errno
import json
import os
import stat
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from xxhash import xxh3_128

WHOLE_FILE = 2**20
"""Files up to this many bytes are hashed whole, and larger ones by a sample."""
_SAMPLES, _SAMPLE_BYTES = 32, 4096
_ZARR_METADATA = ("zarr.json", ".zattrs", ".zarray")
_SAMPLED_FILES = 8
_OME_GROUPS = {"multiscales", "plate", "well", "bioformats2raw.layout"}
_MOST_FILES = 20_000

Found = TypeVar("Found")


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


def once_a_file(function: Callable[..., Found]) -> Callable[..., Found]:
    """Remember what a function of a path last gave, while the file stays as it is.

    A file with a thousand positions is then parsed once, and not for each.
    """

    def key(path: Path, *rest: object) -> tuple:
        return path, stamp_of(path), path.stat().st_mtime_ns, *rest

    return cached(LRUCache(4), key, condition=threading.Condition())(function)


@once_a_file
def fingerprint_of(path: Path) -> str:
    files = _telling_files(path)
    if not path.is_dir() or is_zarr(path):
        return digest(*(part for file in files for part in _sample(file)))
    chosen = files[:: max(len(files) // _SAMPLED_FILES, 1)]
    return digest(str(len(files)), *(part for file in chosen for part in _sample(file)))


def check_regular(path: Path) -> None:
    """Refuse a pipe or a device, which would keep its reader waiting for ever."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise OSError(errno.EINVAL, "it is no regular file", str(path))


def is_zarr(path: Path) -> bool:
    """Tell a Zarr store from a folder in which some program has left a `zarr.json`."""
    if not any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray")):
        return False
    if path.suffix.lower() == ".zarr" or (path / ".zarray").is_file():
        return True
    for file in filter(Path.is_file, (path / "zarr.json", path / ".zattrs")):
        with suppress(OSError, ValueError, AttributeError, TypeError):
            node = json.loads(file.read_bytes())
            attributes = node.get("attributes", node)
            image = _OME_GROUPS.intersection(attributes.get("ome", attributes))
            if image or node.get("node_type") == "array":
                return True
    return False


def series_files(folder: Path) -> list[Path]:
    """List a folder's files of its commonest kind, so that a note or a project is none of them."""
    kinds = defaultdict(list)
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_file() and not entry.name.startswith("."):
            file = folder / entry.name
            # DICOM's names are often numbers with dots, and no suffix.
            kinds[file.suffix.lower().strip(".0123456789")].append(file)
    return max(kinds.values(), key=len, default=[])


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
    """Return a file itself, a folder's slices, or a Zarr store's metadata and a few chunks."""
    if not path.is_dir():
        check_regular(path)
        return [path]
    if not is_zarr(path):
        return series_files(path)
    files = {path / name for name in _ZARR_METADATA}
    for number in range(_SAMPLED_FILES):
        # Each descent lists only the folders on its own way down, of a store's millions of files.
        entry = path
        while entry.is_dir() and (names := _data_names(entry)):
            entry /= names[len(names) * (2 * number + 1) // (2 * _SAMPLED_FILES)]
        files.add(entry)
    return sorted(file for file in files if file.is_file())


def _data_names(folder: Path) -> list[str]:
    # Other tools add labels and tables to an image's store, which leave the image as it was.
    names = (entry.name for entry in os.scandir(folder))
    others = ("labels", "tables", *_ZARR_METADATA)
    return sorted(name for name in names if name not in others and not name.startswith("."))
