"""Writing a file so that it is either whole or as it was."""

from __future__ import annotations

import errno
import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from ..errors import InputError


class WriteError(InputError, OSError):
    """A file could not be written, and whatever was there is intact."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a full disk or a forbidden folder into one sentence that names the file."""
    try:
        yield
    except WriteError:
        raise
    except OSError as error:
        raise WriteError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def atomic(path: str | PathLike, *, durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once it is complete.

    If `durable`, it is on the disk before it does, so that a power cut spoils nothing either.
    """
    path = Path(path).resolve()
    partial = path.with_name(f"{_partial_prefix(path)}{secrets.token_hex(4)}.partial")
    with writing(path):
        if path.exists() and not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, "the file is read-only")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def remove_partials(path: Path) -> None:
    """Remove what killed writers of `path` left. No other writer may be at work on it."""
    for partial in path.parent.glob(f"{glob.escape(_partial_prefix(path))}{'?' * 8}.partial"):
        partial.unlink(missing_ok=True)


def _partial_prefix(path: Path) -> str:
    # Cut short, since the name itself may be as long as the system allows.
    return f".{path.name[:56]}."
