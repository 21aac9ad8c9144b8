"""Saving the labels of a sound as stretches of time."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from .... import exchange
from ....parallel import Progress
from ...workspace import Workspace
from ..widgets.basic import button, column, heading, row

if TYPE_CHECKING:
    from ....project.result import Result


class IntervalsPanel:
    """It shows only while a sound does."""

    def __init__(self, workspace: Workspace) -> None:
        self._project_file, self._session = workspace.project_file, workspace.session
        self.table = button("As a table…", self._save_table, "One CSV of all listed recordings")
        self.track = button(
            "For Audacity…", self._save_track, "This recording's, for File > Import > Labels"
        )
        self.widget = column(heading("Save the intervals"), row(self.table, self.track))
        self._session.moved.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self.widget.visible = bool(self._session.image and self._session.image.sound)

    def _save_table(self) -> None:
        names = self._session.order

        def write(path: Path, result: Result, progress: Progress) -> None:
            rows = [row for name in names for row in exchange.interval_rows(result, name, progress)]
            exchange.write_csv(path, rows)

        self._project_file.save_beside("intervals", "intervals.csv", write)

    def _save_track(self) -> None:
        if image := self._session.image:
            self._project_file.save_beside(
                "intervals",
                f"{(image.path or Path('sound')).stem}.labels.txt",
                lambda path, result, progress: exchange.write_audacity(
                    path, exchange.intervals(result, image.name, progress)
                ),
            )
