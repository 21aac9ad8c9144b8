"""Values on disk: a versioned zip of one JSON document and NumPy arrays, without pickle."""

from __future__ import annotations

import json
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray

from ..atomic import atomic
from ..errors import InputError
from ..folders import APP
from .encoding import Encoded, Encoder, decode

Value = TypeVar("Value")

VERSION = 1
DOCUMENT = "document.json"
_TRIAL_BYTES = 2**16


def write(path: str | PathLike, kind: str, value: Any, *, durable: bool = True) -> None:
    """Store `value` at exactly `path`, atomically. `kind` is a noun, such as "model".

    A cache needs no `durable` files, which wait for the disk.
    """
    write_encoded(path, kind, Encoder().encode(value), durable=durable)


def write_encoded(path: str | PathLike, kind: str, value: Encoded, *, durable: bool = True) -> None:
    with atomic(path, durable=durable) as file, ZipFile(file, "w") as archive:
        archive.writestr(ZipInfo(DOCUMENT), document(kind, value.text), ZIP_DEFLATED, 1)
        add_arrays(archive, value.arrays)


def read(path: str | PathLike, kind: str, cls: type[Value]) -> Value:
    """Return the `cls` stored at `path`.

    A file that is missing, damaged, of another kind or of a newer version is an `InputError`.
    """
    with checking(Path(path), kind), ZipFile(path) as archive:
        return parse(archive.read(DOCUMENT), kind, cls, partial(read_array, archive))


def kind_of(path: str | PathLike) -> str | None:
    """Return "project", "model" and so on, or None for a file that is none of ours."""
    try:
        with ZipFile(path) as archive, archive.open(DOCUMENT) as file:
            match = re.search(rb'"kind":\s*"([^"]+)"', file.read(200))
    except (OSError, BadZipFile, KeyError, zlib.error):
        return None
    return match[1].decode(errors="replace") if match else None


def document(kind: str, text: str) -> bytes:
    return f'{{"format":"{APP}","kind":"{kind}","version":{VERSION},"value":{text}}}'.encode()


def parse(text: bytes, kind: str, cls: type[Value], array: Callable[[str], NDArray]) -> Value:
    """Read a `document`, inside `checking`."""
    data = json.loads(text)
    if data["format"] != APP:
        raise ValueError(data["format"])
    if data["kind"] != kind:
        raise InputError(f"it is a saved {data['kind']}")
    if data["version"] > VERSION:
        raise InputError(
            f"it has the newer format version {data['version']}, and this release reads up to "
            f"version {VERSION}, so update {APP}"
        )
    return decode(data["value"], cls, array)


@contextmanager
def checking(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a bad file raises into one sentence that names it."""
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, InputError) else getattr(error, "strerror", None)
        cause = cause or f"it is damaged, or is no {kind} of {APP}"
        raise InputError(f"Cannot open {path} as a {kind}: {cause}.") from error


def add_arrays(archive: ZipFile, arrays: Mapping[str, NDArray]) -> None:
    for name, array in arrays.items():
        entry = ZipInfo(f"arrays/{name}.npy")
        entry.compress_type = ZIP_DEFLATED if _compressible(array) else ZIP_STORED
        with archive.open(entry, "w", force_zip64=array.nbytes > 2**30) as file:
            np.lib.format.write_array(file, array, allow_pickle=False)


def read_array(archive: ZipFile, name: str) -> NDArray:
    with archive.open(f"arrays/{name}.npy") as file:
        array = np.lib.format.read_array(file, allow_pickle=False)
    array.flags.writeable = False
    return array


def _compressible(array: NDArray) -> bool:
    """Masks and labels shrink a hundredfold. Photos and features would only cost time."""
    middle, count = array.size // 2, _TRIAL_BYTES // array.itemsize
    trial = array.flat[middle : middle + count].tobytes()
    return 8 * len(zlib.compress(trial, 1)) < len(trial)
