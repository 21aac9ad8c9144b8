"""The foot of a dock: a message, or the progress of the work that the user is waiting for."""

from __future__ import annotations

from magicgui import widgets
from qtpy import QtWidgets

from ..jobs import Job
from ..session import Session
from .parts import button, column, hosting, row, text

PATIENCE = 0.3
"""Work that ends sooner than this, in seconds, shows no progress bar."""
WARNING_STYLE = "background: #7a2e1d; color: white; padding: 3px; border-radius: 2px"


class Status(widgets.Container):
    def __init__(self, session: Session) -> None:
        self._session = session
        self._waiting = False
        self.message = text()
        self.bar = QtWidgets.QProgressBar()
        self.cancel = button("Cancel", self._cancel, width=60)
        self._progress = row(hosting(self.bar), self.cancel)
        super().__init__(labels=False, widgets=[column(self.message, self._progress)])
        self.margins = (0, 0, 0, 0)
        self.message.visible = self._progress.visible = False
        session.said.connect(self._say)
        session.settling.connect(self._forget)
        session.jobs.changed.connect(self._on_jobs)

    def _say(self, sentence: str, warning: bool) -> None:
        self.message.value = sentence
        self.message.native.setStyleSheet(WARNING_STYLE if warning else "")
        self.message.visible = True

    def _forget(self) -> None:
        self.message.visible = False

    def _loud_jobs(self) -> list[Job]:
        return [job for job in self._session.jobs.active if not job.quiet]

    def _cancel(self) -> None:
        for job in self._loud_jobs():
            self._session.jobs.cancel(job.key)
        self._session.say("Cancelled. The next change starts the search again.")

    def _on_jobs(self) -> None:
        if not self._progress.native.isHidden():
            self._show_progress()
        elif self._loud_jobs():
            if not self._waiting:
                self._waiting = True
                self._session.jobs.soon(self._show_progress, PATIENCE)
        else:
            self._waiting = False

    def _show_progress(self) -> None:
        jobs, self._waiting = self._loud_jobs(), False
        self._progress.visible = bool(jobs)
        if jobs:
            job, bar = jobs[-1], self.bar
            bar.setRange(0, max(job.total, 1))
            bar.setValue(job.done)
            count = f" {job.done:,} of {job.total:,}" if job.total > 1 else "…"
            bar.setFormat(job.activity + count)
