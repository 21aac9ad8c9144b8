"""Background work on the result of the project as it is now."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from ...parallel import Progress
from ..session import Session

if TYPE_CHECKING:
    from ...project.result import Result

Answer = TypeVar("Answer")


def with_result(
    session: Session,
    key: str,
    work: Callable[[Result, Progress], Answer],
    then: Callable[[Answer], object],
    activity: str,
) -> None:
    """Start a job. `session.result` would not do, since it may lag behind the last stroke."""
    session.settling.emit()
    project, state = session.project, session.state

    def job(progress: Progress) -> Answer:
        return work(project.propagate(progress, state=state), progress)

    session.jobs.start(key, job, then, activity=activity)
