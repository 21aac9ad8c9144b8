"""Edits that take too long for the Qt thread."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from ...parallel import Progress
from ...project.project import Project
from ..session import Session

Answer = TypeVar("Answer")


def edit_behind(
    session: Session,
    key: str,
    edit: Callable[[Project, Progress], Answer],
    activity: str,
    *,
    then: Callable[[Answer], object] | None = None,
    again: Callable[[], object] | None = None,
) -> None:
    """Edit a draft of the project on a thread, and then take it over as one undo step.

    If the user has edited meanwhile, the work starts again from there, or `again` is called.
    """
    session.settling.emit()
    before = session.state
    draft = session.project.draft(before)

    def done(answer: Answer) -> None:
        session.settling.emit()
        if session.state is before:
            with session.edit() as project:
                project.adopt(draft)
            if then:
                then(answer)
        elif again:
            again()
        else:
            edit_behind(session, key, edit, activity, then=then)

    session.jobs.start(key, lambda progress: edit(draft, progress), done, activity=activity)
