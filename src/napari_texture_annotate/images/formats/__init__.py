"""One reader for each family of files. Each is imported when its first file is opened."""

from __future__ import annotations

import re
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Protocol

from numpy.typing import NDArray

from ...errors import InputError
from ..header import Header, Index
from ..identity import check_regular, is_zarr, series_files

_FAMILIES = {
    "picture": (".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".webp", ".pgm", ".ppm"),
    "tiff": (
        *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".ptif", ".companion.ome"),
        *(".svs", ".ndpi", ".scn", ".qptiff", ".lsm", ".stk"),
    ),
    "ome_zarr": (".zarr",),
    "sound": (".wav", ".flac"),
    "video": (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv"),
    "czi": (".czi",),
    "lif": (".lif",),
    "nd2": (".nd2",),
    "mrc": (".mrc", ".mrcs", ".map", ".rec", ".st"),
    "nifti": (".nii", ".nii.gz"),
    "dicom": (".dcm", ".dicom", ".ima"),
    "hdf5": (".h5", ".hdf5"),
}
_EXTRAS = {
    **dict.fromkeys(("sound", "video"), "media"),
    **dict.fromkeys(("czi", "lif", "nd2", "mrc", "nifti", "dicom", "hdf5"), "formats"),
}
SUFFIXES = {suffix: family for family, suffixes in _FAMILIES.items() for suffix in suffixes}
SUFFIX = re.compile(rf"(\.ome)?({'|'.join(map(re.escape, SUFFIXES))})$", re.IGNORECASE)
FOREIGN_SUFFIXES = frozenset(
    {".vsi", ".oib", ".oif", ".oir", ".ims", ".zvi", ".lei", ".lof", ".dv", ".mrxs", ".vms", ".bif"}
    | {".isyntax", ".dm3", ".dm4", ".emd", ".ser", ".nrrd", ".mha", ".mhd", ".fits", ".jp2", ".jxl"}
    | {".heic", ".avif", ".exr", ".psd", ".dng", ".nef", ".cr2", ".cr3", ".arw", ".mp3", ".ogg"}
)
"""Of images and sounds that no reader here takes, which a folder must not hide."""
_SIGNATURES = {
    b"\x89PNG": "picture",
    b"\xff\xd8\xff": "picture",
    b"fLaC": "sound",
    b"ZISRAWFILE": "czi",
    b"\x89HDF": "hdf5",
    **dict.fromkeys((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"), "tiff"),
}
_DICOM_PREAMBLE = 128


class Reader(Protocol):
    """Made from a path, `indices` and a position, by its metadata. Any thread may call `read`.

    A reader's `InputError` holds only the cause: its caller adds the file's name. One that reads
    a folder, or whose header has `companions`, also has `files`: where its pixels lie.
    """

    header: Header

    def read(self, level: int, index: Index) -> NDArray: ...


def suffix_family(path: Path) -> str | None:
    """Name the module that a file's name speaks for."""
    match = SUFFIX.search(path.name)
    return SUFFIXES[match[2].lower()] if match else None


def is_dicom(path: Path) -> bool:
    """Tell a DICOM file by its content, since many have no suffix."""
    return path.is_file() and _start(path)[_DICOM_PREAMBLE:] == b"DICM"


def open_reader(path: Path, indices: bool = False, position: int = 0) -> Reader:
    return module(family(path)).Reader(path, indices, position)


def module(name: str) -> ModuleType:
    """Import the reader of a family, or say what to install for it."""
    try:
        return import_module(f"{__name__}.{name}")
    except ImportError as error:
        if name not in _EXTRAS:
            raise
        raise InputError(
            f"reading it needs `pip install napari-texture-annotate[{_EXTRAS[name]}]`"
        ) from error


def family(path: Path) -> str:
    """Name the module that reads a file or a folder."""
    if path.is_dir():
        if is_zarr(path):
            return "ome_zarr"
        return "dicom" if any(map(is_dicom, series_files(path)[:1])) else "slices"
    if not (start := _start(path)):
        raise InputError("the file is empty")
    if start[_DICOM_PREAMBLE:] == b"DICM":
        return "dicom"
    # Content comes before the suffix, since files get renamed.
    by_content = (name for magic, name in _SIGNATURES.items() if start.startswith(magic))
    if name := next(by_content, suffix_family(path)):
        return name
    raise InputError("it is in no format that can be read, so convert it to OME-TIFF or OME-Zarr")


def _start(path: Path) -> bytes:
    check_regular(path)
    with path.open("rb") as file:
        return file.read(_DICOM_PREAMBLE + 4)
