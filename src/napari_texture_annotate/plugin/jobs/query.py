"""The query that narrows the list of images."""

from __future__ import annotations

from typing import TYPE_CHECKING

from psygnal import Signal

from ...parallel import Progress
from ...search.scanner import QueryError
from ..session import Session

if TYPE_CHECKING:
    from ...project.state import State

FIND = "find"
PAUSE = 0.8
"""How long the project must have been left alone before the list is brought up to date."""


class ImageQuery:
    """Keeps the list true to the query while the labels change."""

    changed = Signal()
    """`query` or `mistake` has changed."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.query = ""
        self.mistake: QueryError | None = None
        self._answered: State | None = None
        session.edited.connect(self._on_edited)
        session.opened.connect(self.clear)

    def clear(self) -> None:
        self.ask("")

    def ask(self, query: str) -> None:
        """List the images that match, best first, and go to the first. "" lists all again."""
        self._session.settling.emit()
        self.query, self.mistake, self._answered = query if query.strip() else "", None, None
        self.changed.emit()
        if self.query:
            self._find()
        else:
            self._session.jobs.cancel(FIND)
            self._session.narrow(None)

    def _on_edited(self) -> None:
        if self.query:
            self._session.jobs.cancel(FIND)
            self._session.jobs.soon(self._find, PAUSE)

    def _find(self) -> None:
        session, query, asked = self._session, self.query, self._answered is None
        project, state = session.project, session.state
        if not query or state is self._answered:
            return

        def work(progress: Progress) -> list[str] | QueryError:
            try:
                return project.propagate(progress, state=state).find(query, progress)
            except QueryError as mistake:
                return mistake

        def done(answer: list[str] | QueryError) -> None:
            known, self._answered = self.mistake, state
            self.mistake = answer if isinstance(answer, QueryError) else None
            session.narrow(None if isinstance(answer, QueryError) else answer)
            if self.mistake and not known:
                session.warn(str(self.mistake))
            elif asked:
                self._present(len(state.images))
            self.changed.emit()

        session.jobs.start(FIND, work, done, activity="Finding images", quiet=not asked)

    def _present(self, total: int) -> None:
        session, found = self._session, self._session.order
        if found and not (session.image and session.image.name in found):
            # Arriving at an image clears the message, and the list then tells the count.
            session.show(found[0])
        session.say(f"{len(found):,} of {total:,} images match." if found else "No image matches.")
