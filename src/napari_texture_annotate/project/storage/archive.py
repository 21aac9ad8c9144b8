"""The container: a zip of one JSON document and NumPy arrays, without pickle.

Nothing is unpacked before its size is known to be reasonable, since a file may come from anyone.
"""

from __future__ import annotations

import json
import math
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import IO, Any, Self, TypeVar
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np
import psutil
from numpy.typing import NDArray

from ...atomic import atomic
from ...errors import InputError
from ...folders import APP
from .encoding import Encoded

Value = TypeVar("Value")

VERSION = 2
DOCUMENT = "document.json"
_TRIAL_BYTES = 2**16
_SMALL_DOCUMENT, _MOST_COMPRESSION = 2**24, 100
"""A document of more bytes than the first may be at most so many times its packed size."""
_UNREADABLE = (OSError, BadZipFile, KeyError, InputError, NotImplementedError, zlib.error)


class Arrays:
    """The arrays of one or more zip files, each unpacked once and only when asked for."""

    def __init__(self, paths: Iterable[str | PathLike]) -> None:
        self._homes: dict[str, Path] = {}
        self._unpacked: dict[str, NDArray] = {}
        # An autosave may have more files than can be open. They are asked for in about their order.
        self._opened = lru_cache(4)(opened)
        size = 0
        for path in map(Path, paths):
            for entry in self._opened(path).infolist():
                self._homes[entry.filename] = path
                size += entry.file_size
        if size > psutil.virtual_memory().total:
            raise InputError(f"it unpacks to {size / 1e9:,.0f} GB, more than this machine's memory")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._opened.cache_clear()  # A ZipFile closes when it is let go.

    def archive(self, path: str | PathLike) -> ZipFile:
        """Return one of the files as it was opened, though another may have taken its place."""
        return self._opened(Path(path))

    def add(self, arrays: Mapping[str, NDArray]) -> None:
        """Offer arrays that a migration has computed, as if they had been stored."""
        self._unpacked.update(arrays)

    def layout(self, name: str) -> tuple[tuple[int, ...], np.dtype]:
        """Return an array's shape and type, without unpacking it."""
        archive, entry = self._entry(name)
        with _opened_entry(archive, entry) as file:
            if np.lib.format.read_magic(file) != (1, 0):
                raise InputError(f"{entry} is no plain array")
            shape, _, dtype = np.lib.format.read_array_header_1_0(file)
            if file.tell() + math.prod(shape) * dtype.itemsize != archive.getinfo(entry).file_size:
                raise InputError(f"{entry} has the wrong length")
        return shape, dtype

    def __call__(self, name: str, shape: tuple[int, ...], dtype: np.dtype) -> NDArray:
        """Return a read-only array, if it has this shape and type."""
        known = self._unpacked.get(name)
        found = self.layout(name) if known is None else (known.shape, known.dtype)
        if found != (shape, dtype):
            raise InputError(f"the array is {found[1]} {found[0]}, and not {dtype} {shape}")
        if known is None:
            with _opened_entry(*self._entry(name)) as file:
                known = self._unpacked[name] = np.lib.format.read_array(file, allow_pickle=False)
            known.flags.writeable = False
            if dtype.kind == "b" and known.view(np.uint8).max(initial=0) > 1:
                raise InputError("the array holds more than true and false")
        return known

    def _entry(self, name: str) -> tuple[ZipFile, str]:
        entry = _entry_name(name)
        if entry not in self._homes:
            raise InputError(f"{entry} is missing")
        return self._opened(self._homes[entry]), entry


def write_encoded(path: str | PathLike, kind: str, value: Encoded, *, durable: bool = True) -> None:
    """Store a value at exactly `path`, atomically. `kind` is a noun, such as "model"."""
    text = wrapped(kind, value.text)
    with atomic(path, durable=durable) as file, ZipFile(file, "w") as archive:
        packs_too_well = len(text) > _SMALL_DOCUMENT and _is_bomb(len(text), _packed_size(text))
        method = ZIP_STORED if packs_too_well else ZIP_DEFLATED
        archive.writestr(ZipInfo(DOCUMENT), text, method, 1)
        add_arrays(archive, value.arrays)


def add_arrays(archive: ZipFile, arrays: Mapping[str, NDArray]) -> None:
    for name, array in arrays.items():
        entry = ZipInfo(_entry_name(name))
        entry.compress_type = ZIP_DEFLATED if _compressible(array) else ZIP_STORED
        with archive.open(entry, "w", force_zip64=array.nbytes > 2**30) as file:
            np.lib.format.write_array(file, array, allow_pickle=False)


def opened(path: str | PathLike) -> ZipFile:
    return ZipFile(regular_file(path))


def regular_file(path: str | PathLike) -> Path:
    """Refuse a pipe or a device, which could keep its reader waiting for ever."""
    path = Path(path)
    if path.exists() and not path.is_file():
        raise InputError(f"{path.name} is not a regular file")
    return path


def read_document(archive: ZipFile) -> bytes:
    entry = archive.getinfo(DOCUMENT)
    packed = min(entry.compress_size, Path(str(archive.filename)).stat().st_size)
    if _is_bomb(entry.file_size, packed):
        raise InputError(f"its {packed:,} bytes of text would unpack to {entry.file_size:,}")
    with _opened_entry(archive, DOCUMENT) as file:
        return file.read(entry.file_size)  # Without a size, more than is declared may be unpacked.


def kind_of(path: str | PathLike) -> str | None:
    """Return "project", "model" and so on, or None for a file that is none of ours."""
    try:
        with opened(path) as archive, _opened_entry(archive, DOCUMENT) as file:
            match = re.search(rb'"kind":\s*"([^"]+)"', file.read(200))
    except _UNREADABLE:
        return None
    return match[1].decode(errors="replace") if match else None


def revision_of(path: str | PathLike) -> int | None:
    """Return a checksum of all that a file holds, since arrays are named by their content."""
    try:
        with opened(path) as archive:
            return archive.getinfo(DOCUMENT).CRC
    except _UNREADABLE:
        return None


def wrapped(kind: str, text: str) -> bytes:
    """Return the document whose value is the JSON `text`."""
    return f'{{"format":"{APP}","kind":"{kind}","version":{VERSION},"value":{text}}}'.encode()


def unwrapped(document: bytes, kind: str) -> tuple[int, Any]:
    """Return a document's format version and its value."""
    data = json.loads(document)
    version = data["version"]
    if data["format"] != APP:
        raise ValueError(data["format"])
    if data["kind"] != kind:
        raise InputError(f"it is a saved {data['kind']}")
    if version > VERSION:
        raise InputError(
            f"it has the newer format version {version}, and this release reads up to "
            f"version {VERSION}, so update {APP}"
        )
    if version not in range(1, VERSION + 1):
        raise ValueError(version)
    if unknown := data.keys() - {"format", "kind", "version", "value"}:
        raise InputError(f"the field {min(unknown)!r} is unknown")
    return version, data["value"]


@contextmanager
def checking(path: str | PathLike, kind: str) -> Iterator[None]:
    """Turn whatever a bad file raises into one sentence that names it."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, InputError) else getattr(error, "strerror", None)
        cause = "there is not enough memory" if isinstance(error, MemoryError) else cause
        cause = cause or f"it is damaged, or is no {kind} of {APP}"
        raise InputError(f"Cannot open {path} as a {kind}: {cause.rstrip('.')}.") from error


def _opened_entry(archive: ZipFile, name: str) -> IO[bytes]:
    entry = archive.getinfo(name)
    # zipfile unpacks other methods without any bound, and asks for a password with an exception.
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) or entry.flag_bits & 1:
        raise BadZipFile(name)
    return archive.open(entry)


def _entry_name(array: str) -> str:
    return f"arrays/{array}.npy"


def _is_bomb(size: int, packed: int) -> bool:
    return size > max(_SMALL_DOCUMENT, _MOST_COMPRESSION * packed)


def _packed_size(data: bytes) -> int:
    return len(zlib.compress(data, 1, wbits=-15))


def _compressible(array: NDArray) -> bool:
    """Masks and labels shrink a hundredfold. Photos and features would only cost time."""
    middle, count = array.size // 2, _TRIAL_BYTES // array.itemsize
    trial = array.flat[middle : middle + count].tobytes()
    return 8 * _packed_size(trial) < len(trial)
