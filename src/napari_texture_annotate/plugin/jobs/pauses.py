"""Work that uses the cores only while the user leaves the result alone."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..session import Session
from .propagation import PROPAGATE

if TYPE_CHECKING:
    from ...project.result import Result


class Pauses:
    """Calls `resume` with the current result, once painting has paused for `seconds`.

    The job that it starts under `key` is cancelled as the next stroke or search begins.
    """

    def __init__(
        self, session: Session, key: str, seconds: float, resume: Callable[[Result], None]
    ) -> None:
        self._session, self._key, self._seconds, self._resume = session, key, seconds, resume
        self._busy = False
        session.jobs.changed.connect(self._give_way)
        session.pressed.connect(self._give_way)

    def resume_soon(self) -> None:
        self._session.jobs.soon(self.resume, self._seconds)

    def resume(self) -> None:
        result = self._session.result
        if result is not None and result.state is self._session.state and not self._busy:
            self._resume(result)

    def _give_way(self) -> None:
        session, was = self._session, self._busy
        self._busy = session.painting or any(job.key == PROPAGATE for job in session.jobs.active)
        if self._busy and not was:
            session.jobs.cancel(self._key)
        elif was and not self._busy:
            self.resume_soon()
