"""One reader for each family of files. Each is imported when its first file is opened."""

from __future__ import annotations

import re
from importlib import import_module
from pathlib import Path
from typing import Protocol

from numpy.typing import NDArray

from ...errors import InputError
from ..header import Header, Index

_FAMILIES = {
    "picture": (".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".webp", ".pgm", ".ppm"),
    "tiff": (".tif", ".tiff", ".svs", ".btf", ".tf2", ".tf8", ".ptif", ".lsm", ".qptiff"),
    "ome_zarr": (".zarr",),
    "sound": (".wav", ".flac"),
    "video": (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv"),
}
SUFFIXES = {suffix: family for family, suffixes in _FAMILIES.items() for suffix in suffixes}
SUFFIX = re.compile(rf"(\.ome)?({'|'.join(map(re.escape, SUFFIXES))})$", re.IGNORECASE)
_SIGNATURES = {
    b"\x89PNG": "picture",
    b"\xff\xd8\xff": "picture",
    b"fLaC": "sound",
    **dict.fromkeys((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), "tiff"),
}


class Reader(Protocol):
    """Made from a path, `indices` and a position, by its metadata. Any thread may call `read`.

    A reader's `InputError` holds only the cause: its caller adds the file's name.
    """

    header: Header

    def read(self, level: int, index: Index) -> NDArray: ...


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def open_reader(path: Path, indices: bool = False, position: int = 0) -> Reader:
    return import_module(f"{__name__}.{family(path)}").Reader(path, indices, position)


def family(path: Path) -> str:
    """Name the module that reads a file."""
    if path.is_dir():
        if not is_zarr(path):
            raise InputError("it is a folder, and no OME-Zarr image")
        return "ome_zarr"
    with path.open("rb") as file:
        start = file.read(4)
    if not start:
        raise InputError("the file is empty")
    # Content comes before the suffix, since files get renamed.
    by_content = (name for magic, name in _SIGNATURES.items() if start.startswith(magic))
    if name := next(by_content, SUFFIXES.get(path.suffix.lower())):
        return name
    raise InputError("it is no PNG, JPEG, TIFF, SVS, OME-Zarr, video, WAV or FLAC file")
