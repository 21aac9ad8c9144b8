"""Keeping unsaved work on disk, and offering it back after a crash."""

from __future__ import annotations

import json
import logging
import secrets
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TypeVar
from zipfile import ZipFile

from filelock import FileLock, Timeout

from ..atomic import atomic, writing
from ..folders import autosave_folder
from ..images import Image
from ..images.links import StoredImage, store
from .project import Project
from .saving import ProjectFile
from .state import State
from .storage import archive, documents
from .storage.schema.project import AboutRecord, AutosaveRecord, StoredProject

Opened = TypeVar("Opened", bound=Project)

KIND = "autosave"
_ABOUT = "about.json"
_log = logging.getLogger(__name__)


class Autosave:
    """Follows a project from a thread of its own, and writes whatever is unsaved.

    Each array is written once, so a stroke costs little however large the project is. Nothing
    stays on disk while the project is saved.

    Parameters
    ----------
    replaces
        The leftover that the project was restored from. It goes once the work is safe here.
    on_error
        Told, from that thread, when writing begins to fail. Writing is tried again and again.
    interval
        Seconds between looks at the project.
    """

    def __init__(
        self,
        project: Project,
        *,
        replaces: Leftover | None = None,
        on_error: Callable[[str], None] = _log.warning,
        interval: float = 1.0,
    ) -> None:
        self._project, self._replaces, self._on_error = project, replaces, on_error
        self._folder = autosave_folder() / secrets.token_hex(8)
        self._owner = _owner_lock(self._folder)
        self._written: State | None = None
        self._encoder = documents.schema_encoder()
        self._images: dict[Image, StoredImage] = {}
        self._packs: dict[Path, set[str]] = {}
        self._busy, self._closing = threading.Lock(), threading.Event()
        self._thread = threading.Thread(None, self._follow, "autosave", (interval,), daemon=True)
        self._thread.start()

    def flush(self) -> None:
        """Bring the disk up to date now."""
        with self._busy, writing(self._folder):
            state = self._project.state
            if not self._project.unsaved_work:
                self._clear()
            elif state is not self._written:
                self._write(state)
            self._drop_replaced()

    def close(self, *, discard: bool = False) -> None:
        """Stop. Unsaved work stays behind as a leftover, unless the user chose to `discard` it."""
        self._closing.set()
        self._thread.join()
        try:
            if discard:
                self._clear()
                self._drop_replaced()
            else:
                self.flush()
        finally:
            self._owner.release(force=True)

    def _follow(self, interval: float) -> None:
        failing = False
        while not self._closing.wait(interval):
            try:
                self.flush()
                failing = False
            except Exception as error:
                if not failing:
                    self._on_error(f"Your work is not being autosaved. {error}")
                failing = True

    def _write(self, state: State) -> None:
        path, known = self._project.path, self._images
        self._images = {i: known.get(i) or store(i, None) for i in state.images.values()}
        stored = StoredProject(tuple(self._images.values()), state)
        file_name = str(path) if path else None
        snapshot = {"project": stored, "path": file_name, "revision": self._project.revision}
        text, arrays = documents.encode(self._encoder, AutosaveRecord, snapshot)
        if not self._owner.is_locked:
            self._owner.acquire()
        # New arrays first, then the document that names them, and only then are old ones removed.
        self._packs = {pack: names for pack, names in self._packs.items() if pack.exists()}
        if new := arrays.keys() - set().union(*self._packs.values()):
            pack = self._folder / f"{secrets.token_hex(8)}.zip"
            with atomic(pack) as file, ZipFile(file, "w") as packed:
                archive.add_arrays(packed, {name: arrays[name] for name in new})
            self._packs[pack] = new
        examples = len(state.examples) + len(state.objects.specimens)
        about = {"path": file_name, "images": len(state.images), "examples": examples}
        with atomic(self._folder / _ABOUT, durable=False) as file:
            file.write(json.dumps(about).encode())
        with atomic(self._folder / archive.DOCUMENT) as file:
            file.write(archive.wrapped(KIND, text))
        for pack, names in list(self._packs.items()):
            if arrays.keys().isdisjoint(names):
                del self._packs[pack]
                pack.unlink()
        self._written = state

    def _clear(self) -> None:
        if self._owner.is_locked:
            _remove(self._folder, self._owner)
        self._written, self._packs = None, {}

    def _drop_replaced(self) -> None:
        if self._replaces:
            self._replaces.discard()
            self._replaces = None


@dataclass(frozen=True)
class Leftover:
    """Unsaved work of a run that has ended."""

    folder: Path
    time: datetime
    path: str | None = None
    """The project's own file, if it had one."""
    images: int = 0
    examples: int = 0

    def restore(self, cls: type[Opened]) -> Opened:
        """Return the work as an unsaved `Project`. The leftover stays until it is discarded."""
        with archive.checking(self.folder, KIND):
            document = archive.regular_file(self.folder / archive.DOCUMENT).read_bytes()
            with archive.Arrays(self.folder.glob("*.zip")) as arrays:
                snapshot = documents.parse(document, KIND, AutosaveRecord, arrays)
            path = Path(snapshot["path"]) if snapshot["path"] else None
            file = ProjectFile.restored(snapshot["project"], path, snapshot["revision"])
        return cls.of_file(file)

    def discard(self) -> None:
        _remove(self.folder, _owner_lock(self.folder))


def leftovers() -> list[Leftover]:
    """List what ended runs left unsaved, the newest first. Live windows' work is not among it."""
    found = []
    for folder in autosave_folder().glob("[0-9a-f]" * 16):
        with suppress(Timeout, OSError), _owner_lock(folder) as lock:
            document = folder / archive.DOCUMENT
            if not document.exists():
                _remove(folder, lock)
                continue
            leftover = Leftover(folder, datetime.fromtimestamp(document.stat().st_mtime))
            with suppress(OSError, ValueError, RecursionError):
                about = json.loads(archive.regular_file(folder / _ABOUT).read_bytes())
                leftover = replace(leftover, **dict(AboutRecord.parse(about)))
            found.append(leftover)
    return sorted(found, key=lambda leftover: leftover.time, reverse=True)


def _owner_lock(folder: Path) -> FileLock:
    """The system lifts this lock when its process dies, which tells a crash from a live window."""
    return FileLock(folder.with_suffix(".lock"), timeout=0, thread_local=False)


def _remove(folder: Path, lock: FileLock) -> None:
    # The document goes first, so that a kill here leaves nothing to be offered.
    (folder / archive.DOCUMENT).unlink(missing_ok=True)
    shutil.rmtree(folder, ignore_errors=True)
    lock.release(force=True)
    Path(lock.lock_file).unlink(missing_ok=True)
