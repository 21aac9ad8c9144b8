"""The foot of a dock: a message, or the progress of the work that the user is waiting for."""

from __future__ import annotations

from magicgui import widgets
from qtpy import QtCore, QtWidgets

from ...dialogs import Question
from ...jobs.runner import Job
from ...session import Session
from .basic import button, column, hosting, row, text, tip

PATIENCE = 0.3
"""Work that ends sooner than this, in seconds, shows no progress bar."""
WARNING_STYLE = "background: #7a2e1d; color: white; padding: 0 3px; border-radius: 2px"
TWO_LINES, BAR_HEIGHT = 38, 4


class Status(widgets.Container):
    """It is always two lines and the bar high, so that nothing moves under the mouse."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._waiting = self._warning = False
        self._said = self._activity = self._advice = self._details = ""
        self.message = text()
        self.message.native.setFixedHeight(TWO_LINES)
        self.message.native.setAlignment(QtCore.Qt.AlignmentFlag.AlignTop)
        self.more = button("More…", self._show_whole, "Read the whole message", width=60)
        self.whole: Question | None = None
        self.bar = QtWidgets.QProgressBar()
        self.bar.setTextVisible(False)
        self.bar.setFixedHeight(BAR_HEIGHT)
        self.cancel = button("Cancel", self._cancel, width=60)
        track = hosting(self.bar)
        track.native.setFixedHeight(BAR_HEIGHT)
        super().__init__(
            labels=False, widgets=[column(row(self.message, self.more, self.cancel), track)]
        )
        self.margins = (0, 0, 0, 0)
        self._refresh()
        session.said.connect(self._say)
        session.settling.connect(self._forget_news)
        session.edited.connect(self._forget)
        session.jobs.changed.connect(self._on_jobs)

    def advise(self, sentence: str, details: str = "") -> None:
        """Give the sentence to show when there is no other, and its tooltip."""
        self._advice, self._details = sentence, details
        self._refresh()

    def _say(self, sentence: str, warning: bool) -> None:
        self._said, self._warning = sentence, warning
        self._refresh()

    def _forget_news(self) -> None:
        """A warning stays until the next edit, or going to an image would hide it unread."""
        if not self._warning:
            self._forget()

    def _forget(self) -> None:
        if self._said:
            self._say("", False)

    def _refresh(self) -> None:
        news, style = self._said or self._activity, WARNING_STYLE if self._warning else ""
        self.message.value = news or self._advice
        self.message.tooltip = tip(self._details) if self._details and not news else ""
        if style != self.message.native.styleSheet():
            self.message.native.setStyleSheet(style)
        for part in self.bar, self.cancel.native:
            part.setVisible(bool(self._activity))
        label = self.message.native
        cut_off = label.heightForWidth(label.width()) > TWO_LINES
        self.more.native.setVisible(bool(self._said) and cut_off)

    def _show_whole(self) -> None:
        first, _, rest = self._said.partition("\n")
        self.whole = Question(first, {}, no="Close")
        self.whole.setDetailedText(rest)

    def _loud_jobs(self) -> list[Job]:
        return [job for job in self._session.jobs.active if not job.quiet]

    def _cancel(self) -> None:
        for job in self._loud_jobs():
            self._session.jobs.cancel(job.key)
        self._session.say("Cancelled. The next change starts the search again.")

    def _on_jobs(self) -> None:
        if self._activity:
            self._show_progress()
        elif self._loud_jobs():
            if not self._waiting:
                self._waiting = True
                self._session.jobs.soon(self._show_progress, PATIENCE)
        else:
            self._waiting = False

    def _show_progress(self) -> None:
        jobs, self._waiting, self._activity = self._loud_jobs(), False, ""
        if jobs:
            job = jobs[-1]
            self.bar.setRange(0, max(job.total, 1))
            self.bar.setValue(job.done)
            count = f": {job.done:,} of {job.total:,}" if job.total > 1 else "…"
            self._activity = job.activity + count
        self._refresh()
