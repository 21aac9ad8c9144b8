"""The tab for numbers: areas, scores, and the correcting and splitting that lead to them."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from .... import exchange
from ....parallel import Progress
from ... import dialogs
from ...jobs.answering import with_result
from ...layers.components import split_label
from ...workspace import Workspace
from ..widgets.basic import Choice, button, column, heading, hosting, row, text
from .table import Table

if TYPE_CHECKING:
    import pandas as pd

    from ....exchange import Scores
    from ....project.result import Result

MOST_ROWS = 500
JOB = "table"
VIEWS = {
    "here": ("This image", "The area of each label in the image in view"),
    "image": ("Images", "The area of each label in each listed image"),
    "group": ("Groups", "The area of each label in each group of the listed images"),
    "scores.csv": ("Scores", "Each label's agreement with your own ground truth"),
    "confusion.csv": ("Confusion", "Pixels, by their true label and the one that they were given"),
}
AREA_FILES = {"here": "areas.csv", "image": "areas.csv", "group": "groups.csv"}


class MeasureTab:
    def __init__(self, workspace: Workspace) -> None:
        self._session = session = workspace.session
        self._finishing = finishing = workspace.finishing
        self._project_file = workspace.project_file
        self._view = "here"
        self._truth: Path | None = None
        self._full: pd.DataFrame | None = None
        """The table shown, with every row and column, which is what "Save" writes."""
        self.views = Choice(VIEWS, self._choose)
        self.table = Table()
        self.note = text()
        self.save = button("Save as CSV…", self._save, "Save the table shown, with all its rows")
        self.truth = button(
            "Ground truth…",
            self._choose_truth,
            "A folder of label images, named after the images. 0 stands for unknown",
        )
        self.finish = button(
            "Finish", finishing.finish, "Fix this image's labels, and correct them by hand"
        )
        self.reopen = button(
            "Unfinish", finishing.reopen, "Drop the corrections, and follow the examples again"
        )
        self.split = button(
            "Split label",
            partial(split_label, session, workspace.derived),
            "Number the connected regions of the label being taught",
        )
        buttons = self.views.buttons
        self.widget = column(
            row(buttons["here"], buttons["image"], buttons["group"]),
            row(buttons["scores.csv"], buttons["confusion.csv"], self.truth),
            hosting(self.table),
            self.note,
            self.save,
            heading("This image"),
            row(self.finish, self.reopen, self.split),
        )
        self.views.show(self._view)
        session.edited.connect(self._outdate)
        self.widget.native.destroyed.connect(self._on_closed)

    def refresh(self) -> None:
        session, view = self._session, self._view
        session.refresh()
        ready = session.result is not None and session.image is not None
        self.finish.enabled = self.split.enabled = ready
        self.finish.text = "Correct" if self._finishing.finished else "Finish"
        self.reopen.enabled = self._finishing.finished
        self._outdate()
        if session.image is None or not ready:
            self._show(None, None, "Mark some examples, and their areas appear here.")
        elif view in AREA_FILES:
            names = [session.image.name] if view == "here" else session.order
            work = partial(_areas, names, view)
            with_result(session, JOB, work, lambda answer: self._show(*answer), "Measuring")
        elif self._truth is None:
            self._show(None, None, "Choose the ground truth to score against.")
        else:
            with_result(session, JOB, partial(_scores, self._truth), self._show_scores, "Scoring")

    def _outdate(self) -> None:
        """Grey the numbers out while they are not those of the project as it is."""
        self._session.jobs.cancel(JOB)
        self._enable(False)

    def _enable(self, current: bool) -> None:
        self.table.setEnabled(current)
        self.save.enabled = current

    def _on_closed(self) -> None:
        self._session.edited.disconnect(self._outdate)
        self._session.jobs.cancel(JOB)

    def _choose(self, view: str) -> None:
        self._view = view
        self.views.show(view)
        self.refresh()

    def _choose_truth(self) -> None:
        if folder := dialogs.folder("The folder of true labels"):
            self._truth = folder
            self._choose("scores.csv")

    def _show_scores(self, scores: Scores) -> None:
        table = scores.tables[self._view]
        self._show(table.drop(columns="true_pixels", errors="ignore"), table, scores.sentence)

    def _show(self, shown: pd.DataFrame | None, full: pd.DataFrame | None, note: str = "") -> None:
        self._full = full
        self._enable(shown is not None)
        if shown is None:
            self.table.setRowCount(0)
        else:
            self.table.fill(shown.head(MOST_ROWS), self._session.state.labels)
            note += f" The first {MOST_ROWS} of {len(shown):,} rows." * (len(shown) > MOST_ROWS)
        self.note.value = note.strip()

    def _save(self) -> None:
        before = self._session.state
        self._session.refresh()
        if self._session.state is not before:
            self._session.warn("An image has changed on disk: save once it is measured again.")
        elif (table := self._full) is not None:
            name = AREA_FILES.get(self._view, self._view)
            self._project_file.save_beside(
                "table", name, lambda path, *_: exchange.write_csv(path, table)
            )


def _areas(
    names: list[str], view: str, result: Result, progress: Progress
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the columns to show, and the whole table. The frames of a time-lapse stay apart."""
    planes = exchange.area_table(result, names, progress)
    frames = ["t"] if planes["t"].any() else []
    table = exchange.totals(
        planes, *(["group"] if view == "group" else ["image", "group"]), *frames
    )
    area = "pixels" if table["area_um2"].isna().any() else "area_um2"
    return table[[*([] if view == "here" else [view]), *frames, "label", "share", area]], table


def _scores(truth: Path, result: Result, progress: Progress) -> Scores:
    return exchange.score(result, [truth], objects=False, progress=progress)
