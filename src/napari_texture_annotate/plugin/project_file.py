"""Saving, opening, autosaving and recovering a viewer's project, whichever docks are open."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from napari.utils.notifications import show_warning
from psygnal import Signal

from ..errors import InputError
from ..parallel import Progress
from ..project.autosave import Autosave, Leftover, leftovers
from ..project.project import Project
from ..project.saving import SUFFIX, ConflictError
from ..project.state import State
from . import dialogs
from .jobs.answering import with_result
from .session import Session
from .wording import counted

if TYPE_CHECKING:
    from ..project.result import Result

PROJECT_FILES = f"Projects (*{SUFFIX})"


def _nothing() -> None:
    pass


class ProjectFile:
    """No work is discarded unless the user says so: what is unsaved at the end is offered back."""

    changed = Signal()
    """The project's path, or whether it is saved, or what there is to recover, has changed."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.question: dialogs.Question | None = None
        """The latest one asked."""
        self.leftovers: list[Leftover] = []
        self._unwanted: State | None = None
        """The state that the user agreed to discard."""
        self._restored: Leftover | None = None
        self._follow()
        session.opened.connect(self._on_opened)
        session.saving.connect(self.save)
        session.jobs.start("leftovers", lambda _: leftovers(), self._on_leftovers, quiet=True)

    def ask(
        self, sentence: str, actions: Mapping[str, Callable[[], object]], no: str = "Cancel"
    ) -> None:
        if self.question:
            self.question.close()
        self.question = dialogs.Question(sentence, actions, no)

    def save_beside(
        self, what: str, name: str, write: Callable[[Path, Result, Progress], object]
    ) -> None:
        """Ask where to save something made of the result, and write it behind the window.

        The dialog starts beside the project, at `name`. A bare suffix takes the project's stem.
        """
        session, own = self._session, self._path()
        suggestion = own.with_suffix(name) if name.startswith(".") else own.with_name(name)
        if path := dialogs.file_to_save(f"Save the {what}", suggestion):
            work, saved = partial(write, path), f"Saved {path.name}."
            with_result(
                session, f"write {path}", work, lambda _: session.say(saved), f"Saving the {what}"
            )

    def save(self, then: Callable[[], object] = _nothing) -> None:
        if path := self._session.project.path:
            self.save_to(path, then)
        else:
            self.save_as(then)

    def save_as(self, then: Callable[[], object] = _nothing) -> None:
        if path := dialogs.file_to_save("Save the project", self._path().with_suffix(SUFFIX)):
            self.save_to(path, then)

    def save_to(
        self, path: Path, then: Callable[[], object] = _nothing, *, overwrite: bool = False
    ) -> None:
        session, project = self._session, self._session.project
        session.settling.emit()

        def work(_: Progress) -> bool:
            try:
                project.save(path, overwrite=overwrite)
            except ConflictError:
                return False
            return True

        def done(saved: bool) -> None:
            self.changed.emit()
            if saved:
                session.say(f"Saved {path.name}.")
                then()
                return
            self.ask(
                f"{path.name} was saved from another window since this one last read or wrote it.",
                {
                    "Save under another name…": partial(self.save_as, then),
                    "Overwrite it": partial(self.save_to, path, then, overwrite=True),
                },
            )

        session.jobs.start("save", work, done, activity="Saving")

    def choose(self) -> None:
        if path := dialogs.file_to_open("Open a project", PROJECT_FILES):
            self.open(path)

    def open(self, path: str | PathLike) -> None:
        """Open a project, having asked about unsaved work."""
        self._load(partial(Project.open, path))

    def replace(self, project: Project) -> None:
        """Work on another project, having asked about unsaved work."""
        self._leave(partial(self._enter, project))

    def relink(self, folder: Path) -> None:
        """Look for the missing images in and below a folder."""
        session, draft = self._session, Project.of_state(self._session.state)

        def done(found: tuple[str, ...]) -> None:
            if not found:
                session.warn(f"None of the missing images is in {folder}.")
                return
            with session.edit() as project:
                project.replace_images(draft.images[n] for n in found if n in project.images)
            session.say(f"Found {counted(len(found), 'image')}. {_trouble(draft)}")

        session.jobs.start("relink", lambda _: draft.relink(folder), done, activity="Looking")

    def offer_recovery(self) -> None:
        """Ask about the newest work that an earlier window left unsaved."""
        leftover = self.leftovers[0]
        name = Path(leftover.path).name if leftover.path else "a new project"
        self.ask(
            f"Work on {name} was left unsaved on {leftover.time:%d %B at %H:%M}. It has "
            f"{counted(leftover.examples, 'example')} and {counted(leftover.images, 'image')}.",
            {
                "Recover it": partial(self._load, partial(leftover.restore, Project), leftover),
                "Discard it": partial(self._drop, leftover),
            },
            no="Later",
        )

    def _path(self) -> Path:
        return self._session.project.path or Path("study")

    def _on_leftovers(self, found: list[Leftover]) -> None:
        self.leftovers = found
        self.changed.emit()
        if found and not (self.question and self.question.isVisible()):
            self.offer_recovery()

    def _drop(self, leftover: Leftover) -> None:
        leftover.discard()
        self._on_leftovers([each for each in self.leftovers if each != leftover])

    def _load(self, read: Callable[[], Project], leftover: Leftover | None = None) -> None:
        def start() -> None:
            state = self._session.state

            def done(project: Project) -> None:
                enter = partial(self._enter, project, leftover)
                # Anything marked while the file was being read has not been asked about.
                if self._session.state is state:
                    enter()
                else:
                    self._leave(enter)

            self._session.jobs.start("open", lambda _: read(), done, activity="Opening")

        self._leave(start)

    def _leave(self, then: Callable[[], object]) -> None:
        self._session.settling.emit()
        if not self._session.project.unsaved_work:
            then()
            return

        def discard() -> None:
            self._unwanted = self._session.state
            then()

        self.ask(
            "This project has changes that are not saved.",
            {"Save them": partial(self.save, then), "Discard them": discard},
        )

    def _enter(self, project: Project, leftover: Leftover | None = None) -> None:
        self._restored = leftover
        self.leftovers = [each for each in self.leftovers if each != leftover]
        self._session.open(project)
        if trouble := _trouble(project):
            self._session.warn(trouble)

    def _on_opened(self) -> None:
        self._at_exit.detach()
        try:
            # `session.state` is still the old project's.
            self._autosave.close(discard=self._session.state is self._unwanted)
        except InputError as error:
            self._session.warn(str(error))
        self._follow()
        self.changed.emit()

    def _follow(self) -> None:
        # napari's notifications may be sent from any thread, and show with every dock closed.
        self._autosave = Autosave(
            self._session.project, replaces=self._restored, on_error=show_warning
        )
        self._restored = self._unwanted = None
        self._at_exit = weakref.finalize(self, self._autosave.close)


def _trouble(project: Project) -> str:
    if missing := project.missing:
        return f"Missing: {_some(missing)}. Press Relink in Study."
    if changed := project.changed:
        return f"Changed since the save: {_some(changed)}. Check the examples."
    return ""


def _some(names: Sequence[str]) -> str:
    return names[0] + (f" and {counted(len(names) - 1, 'other image')}" if names[1:] else "")
