"""Writing a file or a folder so that it is either whole or as it was.

Drafts are made beside their target with plain `open` and `mkdir`, and so get the folder's usual
permissions. Those of `tempfile` are for their owner alone, and on Windows a file keeps that when
it is moved out.
"""

from __future__ import annotations

import errno
import glob
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from .errors import InputError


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
    draft = _partial(path)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            move_over(draft, path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def draft_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder beside `path`, for drafts to `move_over` it. It goes afterwards."""
    with writing(path):
        folder = _partial(path)
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def new_folder(parent: Path) -> Path:
    """Make a folder of a new name in `parent`, for drafts that the caller removes."""
    folder = parent / secrets.token_hex(8)
    folder.mkdir()
    return folder


def move_over(new: Path, path: Path) -> Path:
    """Put a finished file or folder at `path`, and return that. On failure the old one stays."""
    with writing(path):
        if not path.exists():
            return new.replace(path)
        if not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, "it is read-only")
        if new.is_dir() or path.is_dir():
            return _swap(new, path)
        with suppress(OSError):  # SMB shares and FAT drives refuse chmod.
            shutil.copymode(path, new)
        return new.replace(path)


def remove_partials(path: Path) -> None:
    """Remove what killed writers of `path` left. No other writer may be at work on it."""
    for partial in path.parent.glob(f"{glob.escape(_partial_prefix(path))}{'?' * 8}.partial"):
        if partial.is_dir():
            shutil.rmtree(partial, ignore_errors=True)
        else:
            partial.unlink(missing_ok=True)


def _swap(new: Path, path: Path) -> Path:
    """No system renames over a full folder, so the old one steps aside until the new one is in."""
    with draft_folder(path) as aside:
        old = path.replace(aside / path.name)
        try:
            return new.replace(path)
        except BaseException:
            old.replace(path)
            raise


def _partial(path: Path) -> Path:
    return path.with_name(f"{_partial_prefix(path)}{secrets.token_hex(4)}.partial")


def _partial_prefix(path: Path) -> str:
    # Cut short, since the name itself may be as long as the system allows.
    return f".{path.name[:56]}."
