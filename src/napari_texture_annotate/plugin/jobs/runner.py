"""Work that runs behind the window: progress, cancelling, and dropping stale answers."""

from __future__ import annotations

import copy
import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from psygnal import Signal
from qtpy import QtCore

from ...errors import InputError
from ...parallel import Progress

Answer = TypeVar("Answer")

REPORT_INTERVAL = 0.05
"""The least time between two reports of a job's progress, in seconds."""
SHOW_INTERVAL, FRAME = 0.25, 0.02
"""The least time between two showings of unfinished work, and that after which one is drawn."""
REST = 4
"""After such a showing, the window is left alone for so many times as long as it took."""

logger = logging.getLogger(__name__)


class Cancelled(BaseException):
    """Raised through a job's progress function. Like an interrupt, it passes `except Exception`."""


@dataclass(eq=False)
class Job:
    key: str
    work: Callable[[Progress], Any]
    then: Callable[[Any], object] | None
    activity: str
    """What the job is doing, in words for the user."""
    quiet: bool
    done: int = 0
    total: int = 0
    cancelled: bool = False
    next_showing: float = 0


class _Courier(QtCore.QObject):
    """Carries calls from any thread to the Qt thread."""

    sent = QtCore.Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.sent.connect(self._deliver, QtCore.Qt.ConnectionType.QueuedConnection)

    def _deliver(self, call: Callable[[], object]) -> None:
        call()


class Jobs:
    """Runs functions on threads. A job replaces the one with its key, whose answer is dropped.

    Jobs with one key run one after the other, so a burst of edits never piles up threads.
    """

    changed = Signal()
    """A job started, advanced or ended."""
    failed = Signal(str)

    def __init__(self) -> None:
        self._running: dict[str, Job] = {}
        self._waiting: dict[str, Job] = {}
        self._own = threading.local()
        self._closed = False
        self._courier = _Courier()
        self._calls: dict[Callable[[], object], object] = {}
        """The calls to make soon, each with the ticket of its latest request."""

    @property
    def active(self) -> list[Job]:
        """The jobs whose answers are still wanted, oldest first."""
        jobs = [*self._running.values(), *self._waiting.values()]
        return [job for job in jobs if not job.cancelled]

    def start(
        self,
        key: str,
        work: Callable[[Progress], Answer],
        then: Callable[[Answer], object] | None = None,
        *,
        activity: str = "Working",
        quiet: bool = False,
    ) -> None:
        """Call `work(progress)` on a thread, and `then(answer)` on the Qt thread.

        `work` must not touch layers or widgets. Cancelling takes effect when it next calls
        `progress`. An exception becomes a message. A `quiet` job shows no progress bar.
        """
        if self._closed:
            return
        self.cancel(key)
        self._waiting[key] = Job(key, work, then, activity, quiet)
        self._advance(key)

    def post(self, call: Callable[[], object]) -> None:
        """From inside a job's work: make a call on the Qt thread, unless the job is cancelled."""
        job = self._own.job
        self._courier.sent.emit(lambda: job.cancelled or call())

    def offer(self, show: Callable[[Answer], object], unfinished: Answer) -> None:
        """From inside a job's work: have a copy of it shown, if the window can spare the time.

        Without a graphics card, one frame of a volume may take seconds.
        """
        job = self._own.job
        if time.monotonic() < job.next_showing:
            return
        job.next_showing, values = math.inf, copy.deepcopy(unfinished)

        def rest(start: float) -> None:
            now = time.monotonic()
            job.next_showing = now + max(REST * (now - start), SHOW_INTERVAL)

        def call() -> None:
            start = time.monotonic()
            show(values)
            self.soon(partial(rest, start), FRAME)

        self.post(call)

    def cancel(self, key: str | None = None) -> None:
        """Cancel the job with this key, or all jobs."""
        for job in self.active:
            if key in (None, job.key):
                job.cancelled = True
                self._waiting.pop(job.key, None)
                self.changed.emit()

    def soon(self, call: Callable[[], object], delay: float = 0) -> None:
        """Make a call from the event loop, once, `delay` seconds after it was last asked for."""
        if self._closed:
            return
        self._calls[call] = ticket = object()
        # Qt owns this timer. One of ours could be collected on a job's thread, fire, and crash.
        QtCore.QTimer.singleShot(round(delay * 1000), partial(self._make_call, call, ticket))

    def close(self) -> None:
        """Cancel everything, and call nobody back from now on: the window is gone."""
        self._closed = True
        self.changed.disconnect()
        self.cancel()
        self._calls.clear()

    def wait(self) -> None:
        """Run the event loop until all work has ended. For scripts and tests."""
        while self._running or self._calls:
            QtCore.QCoreApplication.processEvents()
            time.sleep(0.001)

    def _make_call(self, call: Callable[[], object], ticket: object) -> None:
        if self._calls.get(call) is ticket:
            del self._calls[call]
            call()

    def _advance(self, key: str) -> None:
        if key in self._waiting and key not in self._running:
            self._running[key] = job = self._waiting.pop(key)
            threading.Thread(target=self._run, args=(job,), name=f"job: {key}").start()
        self.changed.emit()

    def _run(self, job: Job) -> None:
        self._own.job, reported = job, time.monotonic()

        def progress(activity: str, done: int, total: int) -> None:
            nonlocal reported
            if job.cancelled or not threading.main_thread().is_alive():
                raise Cancelled
            job.activity, job.done, job.total = activity or job.activity, done, total
            if not job.quiet and time.monotonic() - reported > REPORT_INTERVAL:
                reported = time.monotonic()
                self._courier.sent.emit(self.changed.emit)

        answer, error = None, None
        try:
            answer = job.work(progress)
        except Cancelled:
            job.cancelled = True
        except Exception as caught:
            error = caught
        if threading.main_thread().is_alive():
            self._courier.sent.emit(partial(self._finish, job, answer, error))

    def _finish(self, job: Job, answer: object, error: Exception | None) -> None:
        del self._running[job.key]
        try:
            if job.cancelled:
                return
            if error:
                self.failed.emit(_sentence(error, job.activity))
            elif job.then:
                job.then(answer)
        finally:
            self._advance(job.key)


def _sentence(error: Exception, activity: str) -> str:
    if isinstance(error, InputError):
        return str(error)
    logger.error("%s failed.", activity, exc_info=error)
    return f"{activity} failed ({type(error).__name__}: {error})."
