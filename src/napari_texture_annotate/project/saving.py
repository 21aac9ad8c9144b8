"""Saving a project, and opening it again."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile, ZipFile

from filelock import FileLock

from ..atomic import remove_partials, writing
from ..errors import ImageWarning, InputError
from ..images import Image, find_images
from ..images.finding import images_beside
from ..images.links import Relinker, StoredImage, lost_files, restore, store
from . import archive
from .history import History
from .state import State

KIND = "project"
SUFFIX = ".texproj"
"""What dialogs suggest. A project may have any name."""
_WAIT_FOR_WRITER = 60


class ConflictError(InputError):
    """Someone else has saved over the file since this project last read or wrote it."""


@dataclass(frozen=True, eq=False)
class StoredProject:
    images: tuple[StoredImage, ...]
    state: State
    """Without its images."""


class Saving(History):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._path: Path | None = None
        self._saved: State | None = state
        self._revisions: dict[Path, int | None] = {}
        self._changed: tuple[str, ...] = ()

    @property
    def path(self) -> Path | None:
        """The file that the project was last opened from or saved to."""
        return self._path

    @property
    def revision(self) -> int | None:
        """A checksum of that file as it then was, which shows up a save from elsewhere."""
        return self._revisions.get(self._path) if self._path else None

    @property
    def unsaved(self) -> bool:
        """Whether anything has changed since then."""
        return self.state is not self._saved

    @property
    def unsaved_work(self) -> bool:
        """Whether closing would lose work. A new project's images and labels alone are none."""
        state = self.state
        work = (f.name for f in fields(state) if f.name not in ("settings", "images", "labels"))
        return self.unsaved and bool(self.path or any(_filled(getattr(state, n)) for n in work))

    @property
    def missing(self) -> tuple[str, ...]:
        """The images whose files were not found. Their examples are kept; see `relink`."""
        return tuple(name for name, image in self.state.images.items() if image.missing)

    @property
    def changed(self) -> tuple[str, ...]:
        """The images whose files hold other pixels than when the project was last saved."""
        return tuple(name for name in self._changed if name in self.state.images)

    def save(self, path: str | PathLike | None = None, *, overwrite: bool = False) -> None:
        """Write the project to exactly `path`, by default its own. A failure harms no earlier save.

        Files are linked, and arrays are stored inside. If another window has saved to the file
        since this project read or wrote it, this raises `ConflictError`, unless `overwrite`.
        """
        target = self.path if path is None else Path(path).expanduser().resolve()
        if target is None:
            raise InputError("The project has not been saved before, so it needs a path.")
        state = self.state
        files = (image.path.resolve() for image in state.images.values() if image.path)
        if target.exists() and not is_project(target) and target in files:
            raise InputError(f"{target} is one of the project's images: save under another name.")
        images = tuple(store(image, target.parent) for image in state.images.values())
        with writing(target), _lock(target):
            now = _revision(target)
            if not overwrite and now is not None and self._revisions.get(target, now) != now:
                raise ConflictError(
                    f"{target} was saved from elsewhere since this project last read or wrote it: "
                    "save under another name, or choose to overwrite it."
                )
            remove_partials(target)
            archive.write(target, KIND, StoredProject(images, replace(state, images={})))
            self._revisions[target] = _revision(target)
        self._path, self._saved, self._changed = target, state, ()
        _warn("are lazy arrays too large to store", (i.name for i in images if not i.complete))

    @classmethod
    def open(cls, path: str | PathLike) -> Self:
        """Open a saved project, with an `ImageWarning` if images are `missing` or `changed`."""
        path = Path(path).expanduser().resolve()
        # Taken first: a save that lands in between then shows as a conflict, and is not lost.
        revision = _revision(path)
        project = cls.restored(archive.read(path, KIND, StoredProject), path, revision)
        project._saved = None if project.changed else project.state
        _warn("were not found, and need relinking", project.missing)
        _warn("have changed on disk, so check their examples", project.changed)
        return project

    def mark_saved(self) -> None:
        """Count only later edits as unsaved, as for a sample that can be made again."""
        self._saved = self.state

    def relink(self, folder: str | PathLike) -> tuple[str, ...]:
        """Look for the missing images in and below a folder, by content, and name those found."""
        before = self.missing
        self._find(Relinker(find_images(folder)))
        return tuple(sorted(set(before) - set(self.missing)))

    @classmethod
    def restored(cls, stored: StoredProject, path: Path | None, revision: int | None) -> Self:
        """Rebuild an unsaved project, which last saw its file at `path` in that `revision`."""
        images = {each.name: restore(each, path and path.parent) for each in stored.images}
        project = cls()  # type: ignore[call-arg]  # A Project makes its own first state.
        project._state, project._saved = replace(stored.state, images=images), None
        project._path, project._revisions = path, {path: revision} if path else {}
        if lost := list(lost_files(images.values())):
            project._find(Relinker(images_beside([*lost, path] if path else lost)))
        return project

    def _find(self, relinker: Relinker) -> None:
        old = self.state.images
        same = {name: relinker.same(image) for name, image in old.items()}
        taken = {image.path for image in same.values() if not image.missing}
        new = {name: relinker.changed(image, taken) for name, image in same.items()}
        self._changed += tuple(name for name in new if new[name] is not same[name])
        if found := {old[name]: image for name, image in new.items() if image is not old[name]}:
            self._rewrite(partial(_swapped, found=found))


def is_project(path: str | PathLike) -> bool:
    """Tell a saved project, of any version and under any name, by its first bytes."""
    return archive.kind_of(path) == KIND


def _swapped(state: State, found: dict[Image, Image]) -> State:
    return replace(state, images={n: found.get(image, image) for n, image in state.images.items()})


def _filled(value: Any) -> bool:
    if is_dataclass(value):
        return any(_filled(getattr(value, field.name)) for field in fields(value))
    return bool(value)


def _revision(path: Path) -> int | None:
    """Return a checksum of all that the file holds, since arrays are named by their content."""
    try:
        with ZipFile(path) as file:
            return file.getinfo(archive.DOCUMENT).CRC
    except (OSError, BadZipFile, KeyError):
        return None


@contextmanager
def _lock(target: Path) -> Iterator[None]:
    """Keep other windows out between the check and the write."""
    marker = target.with_name(f".{target.name[:56]}.lock")
    with FileLock(marker, timeout=_WAIT_FOR_WRITER):
        try:
            yield
        finally:
            with suppress(OSError):
                marker.unlink()


def _warn(problem: str, images: Iterable[str]) -> None:
    if names := list(images):
        listing = ", ".join(map(repr, names[:5])) + (", ..." if len(names) > 5 else "")
        warnings.warn(f"{len(names)} image(s) {problem}: {listing}.", ImageWarning, stacklevel=3)
