"""Saving a project, and opening it again.

The schema is imported on first use, so that making a project does not wait for pydantic.
"""

from __future__ import annotations

import os
import stat
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from filelock import FileLock

from ..atomic import remove_partials, writing
from ..errors import ImageWarning, InputError
from ..images import Image
from ..images.files import FileSource
from ..images.finding import image_files, images_beside
from ..images.links import Relinker, StoredImage, lost_files, restore, store
from ..images.sources import ChannelSource
from .admitting import readmitted
from .history import History
from .state import State
from .storage import archive

if TYPE_CHECKING:
    from .storage.schema.project import StoredProject

KIND = "project"
SUFFIX = ".texproj"
"""What dialogs suggest. A project may have any name."""
_WAIT_FOR_WRITER = 60
_QUICKLY_CHECKED = 256


class ConflictError(InputError):
    """Someone else has saved over the file since this project last read or wrote it."""


class ProjectFile:
    """Ties a project's history to its file, and to the files of its images."""

    def __init__(self, history: History) -> None:
        self.history = history
        self._path: Path | None = None
        self._saved: State | None = history.state
        self._revisions: dict[Path, int | None] = {}
        self._changed: tuple[str, ...] = ()
        self._answered: object = None

    @property
    def path(self) -> Path | None:
        return self._path

    @property
    def revision(self) -> int | None:
        return self._revisions.get(self._path) if self._path else None

    @property
    def unsaved(self) -> bool:
        return self.history.state is not self._saved

    @property
    def unsaved_work(self) -> bool:
        state = self.history.state
        work = (f.name for f in fields(state) if f.name not in ("settings", "images", "labels"))
        return self.unsaved and bool(self.path or any(_filled(getattr(state, n)) for n in work))

    @property
    def missing(self) -> tuple[str, ...]:
        return tuple(name for name, image in self.history.state.images.items() if image.missing)

    @property
    def changed(self) -> tuple[str, ...]:
        return tuple(name for name in self._changed if name in self.history.state.images)

    def save(self, path: str | PathLike | None = None, *, overwrite: bool = False) -> None:
        from .storage import documents
        from .storage.schema.project import ProjectRecord, StoredProject

        target = self.path if path is None else Path(path).expanduser().resolve()
        if target is None:
            raise InputError("The project has not been saved before, so it needs a path.")
        state = self.history.state
        files = (image.path.resolve() for image in state.images.values() if image.path)
        if target.exists() and not is_project(target) and target in files:
            raise InputError(f"{target} is one of the project's images: save under another name.")
        images = tuple(store(image, target.parent) for image in state.images.values())
        with writing(target), _lock(target):
            now = archive.revision_of(target)
            if not overwrite and now is not None and self._revisions.get(target, now) != now:
                raise ConflictError(
                    f"{target} was saved from elsewhere since this project last read or wrote it: "
                    "save under another name, or choose to overwrite it."
                )
            remove_partials(target)
            documents.write(target, KIND, ProjectRecord, StoredProject(images, state))
            self._revisions[target] = archive.revision_of(target)
        self._path, self._saved, self._changed = target, state, ()
        _warn("are lazy arrays too large to store", (i.name for i in images if not i.complete))

    @classmethod
    def open(cls, path: str | PathLike) -> Self:
        from .storage import documents
        from .storage.schema.project import ProjectRecord

        path = Path(path).expanduser().resolve()
        # Taken first: a save that lands in between then shows as a conflict, and is not lost.
        revision = archive.revision_of(path)
        stored = documents.read(path, KIND, ProjectRecord)
        with archive.checking(path, KIND):
            file = cls.restored(stored, path, revision)
        file._saved = None if file.changed else file.history.state
        _warn("were not found, and need relinking", file.missing)
        _warn("have changed on disk, so check their examples", file.changed)
        return file

    def mark_saved(self) -> None:
        self._saved = self.history.state

    def relink(self, folder: str | PathLike) -> tuple[str, ...]:
        before = self.missing
        self._find(Relinker(image_files(folder)))
        return tuple(sorted(set(before) - set(self.missing)))

    @classmethod
    def restored(cls, stored: StoredProject, path: Path | None, revision: int | None) -> Self:
        """Rebuild an unsaved project, which last saw its file at `path` in that `revision`."""
        _check_links(stored.images, path)
        images = {each.name: restore(each, path and path.parent) for each in stored.images}
        file = cls(History(replace(stored.state, images=images)))
        file._saved, file._path, file._revisions = None, path, {path: revision} if path else {}
        if lost := list(lost_files(images.values())):
            file._find(Relinker(images_beside([*lost, path] if path else lost)))
        return file

    def refresh_to_answer(self) -> None:
        """Refresh, but after a stroke in a large collection only what is learned from."""
        state, last = self.history.state, self._answered
        self._answered = state.examples
        stroke = last is not None and last is not state.examples
        if stroke and len(state.images) > _QUICKLY_CHECKED:
            self.refresh(map(state.image, {example.image for example in state.examples}))
        else:
            self.refresh()

    def refresh(self, images: Iterable[Image] | None = None) -> None:
        """Take up the files that were written to since they were added, and warn of new content."""
        before, saved = self.history.state, not self.unsaved
        images = before.images.values() if images is None else images
        rechecked = {image: _rechecked(image) for image in images}
        if touched := {old: new for old, new in rechecked.items() if new is not old}:
            self.history.rewrite(partial(_swapped, found=touched))
            changed = self._find(Relinker(lost_files(touched.values())))
            lost = [old.name for old in touched if self.history.state.images[old.name].missing]
            if saved and not changed:
                self.mark_saved()
            _warn("have changed on disk, so check their examples", changed)
            _warn("were replaced by files that do not fit, and need relinking", lost)

    def _find(self, relinker: Relinker) -> list[str]:
        """Give missing images their files. Return the names of those with new content."""
        state = self.history.state
        found = {old: relinker.same(old) for old in state.images.values()}
        taken, changed = {image.path for image in found.values() if not image.missing}, []
        for old, lost in found.items():
            if (namesake := relinker.changed(lost, taken)) is not lost:
                try:
                    found[old] = readmitted(state, namesake, old)
                    changed.append(old.name)
                except InputError as error:
                    warnings.warn(str(error), ImageWarning, stacklevel=4)
        self._changed = tuple(dict.fromkeys([*self._changed, *changed]))
        if found := {old: new for old, new in found.items() if new is not old}:
            self.history.rewrite(partial(_swapped, found=found))
        return changed


def is_project(path: str | PathLike) -> bool:
    """Tell a saved project, of any version and under any name, by its first bytes."""
    return archive.kind_of(path) == KIND


def _check_links(images: Iterable[StoredImage], project: Path | None) -> None:
    """Refuse a link to a pipe or a device, which could keep its reader waiting for ever."""
    for image in images:
        _check_links(image.parts, project)
        link, places = image.link, []
        if link:
            places.append(link.absolute)
        if link and link.relative and project:
            places.append(os.path.normpath(project.parent / link.relative))
        for place in places:
            with suppress(OSError):
                if stat.S_IFMT(Path(place).stat().st_mode) not in (stat.S_IFREG, stat.S_IFDIR):
                    raise InputError(f"image {image.name!r} links to {place}, which is no file")


def _rechecked(image: Image) -> Image:
    """Follow an image's link again if its file was written to. With new content, it is missing."""
    source = image.source
    if isinstance(source, ChannelSource):
        parts = tuple(map(_rechecked, source.parts))
        return image if parts == source.parts else replace(image, source=ChannelSource(parts))
    with suppress(OSError):  # A drive that is away for a moment may come back.
        if isinstance(source, FileSource) and source.was_written_to():
            return replace(image, source=restore(store(image, None), None).source)
    return image


def _swapped(state: State, found: dict[Image, Image]) -> State:
    return replace(state, images={n: found.get(image, image) for n, image in state.images.items()})


def _filled(value: Any) -> bool:
    if is_dataclass(value):
        return any(_filled(getattr(value, field.name)) for field in fields(value))
    return bool(value)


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
        warnings.warn(f"{len(names)} image(s) {problem}: {listing}.", ImageWarning, stacklevel=4)
