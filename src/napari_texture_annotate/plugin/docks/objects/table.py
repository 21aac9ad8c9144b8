"""The table of objects and of their counts. A click on a row goes to what it describes."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from qtpy import QtCore

from .... import exchange
from ....parallel import Progress
from ...jobs.answering import with_result
from ...layers.objects.tools import ObjectTools
from ...project_file import ProjectFile
from ...wording import counted
from ..widgets.basic import Choice, WhenSeen, button, column, hosting, row, text
from .frame_view import FrameView

if TYPE_CHECKING:
    import pandas as pd

    from ....project.result import Result

JOB = "object table"
VIEWS = {
    "here": ("This image", "A row for each object in the image in view"),
    "all": ("All", "A row for each object in the listed images"),
    "images": ("Images", "The count of each class in each listed image"),
    "groups": ("Groups", "The count of each class in each group of the listed images"),
}
FILES = {"images": "counts.csv", "groups": "group_counts.csv"}
_LEADING = ("image", "object", "class", "count", "volume_um3", "area_um2", "pixels")
"""The dock is narrow, so these come first, and then the mean intensities."""


class ObjectTable:
    def __init__(self, object_tools: ObjectTools, project_file: ProjectFile) -> None:
        self._session = session = object_tools.session
        self._found, self._project_file = object_tools.found, project_file
        self._view = "here"
        self._full: pd.DataFrame | None = None
        """The table shown, with every column, which is what "Save" writes."""
        self._source: tuple | None = None
        """What `_full` was made of, or is being made of."""
        self.views = Choice(VIEWS, self._choose)
        self.table, self.note, self.why = FrameView(), text(), text()
        self.save = button("Save as CSV…", self._save, "Save this table, with all its columns")
        self.widget = column(
            row(*self.views.buttons.values()),
            hosting(self.table),
            self.why,
            row(self.note, self.save),
        )
        self.views.show(self._view)
        self.table.clicked.connect(self._go_to)
        self.table.activated.connect(self._go_to)
        self._seen = WhenSeen(self.widget, session, self.refresh)
        for signal in session.edited, session.moved, session.listed:
            signal.connect(self._seen.outdate)
        session.edited.connect(self._outdate)
        self._found.changed.connect(self._explain)
        self.widget.native.destroyed.connect(self._on_closed)

    def refresh(self) -> None:
        session, view = self._session, self._view
        here = [session.image.name] if session.image else []
        names = [
            n for n in (here if view == "here" else session.order) if n in session.state.images
        ]
        if self._full is not None and self._source == (view, names):
            return  # A click on a row has led to another image.
        self._outdate()
        self._source = view, names
        if names and session.project.finder(session.state).kinds:
            with_result(session, JOB, partial(_tabulate, view, names), self._show, "Measuring")
        else:
            self.table.fill(None)
            self.note.value = "There are no objects yet."

    def _outdate(self) -> None:
        """Grey the numbers out while they are not those of the project as it is."""
        self._session.jobs.cancel(JOB)
        self._full, self.save.enabled = None, False
        self.table.setEnabled(False)

    def _explain(self) -> None:
        picked = self._found.picked
        self.why.value, self.why.visible = picked.why if picked else "", picked is not None

    def _on_closed(self) -> None:
        self._session.edited.disconnect(self._outdate)
        self._found.changed.disconnect(self._explain)
        self._session.jobs.cancel(JOB)

    def _choose(self, view: str) -> None:
        self._view = view
        self.views.show(view)
        self.refresh()

    def _show(self, table: pd.DataFrame) -> None:
        self._full, self.save.enabled = table, True
        self.table.setEnabled(True)
        self.table.fill(table[_shown_columns(table, self._view)])
        self.note.value = "" if self._view in FILES else counted(len(table), "object")

    def _go_to(self, index: QtCore.QModelIndex) -> None:
        if self._full is None or (shown := self.table.rows.frame) is None:
            return
        cells = self._full.loc[shown.index[index.row()]]
        if "object" in cells:
            point = round(cells["y"]), round(cells["x"])
            self._session.show(cells["image"], int(cells["plane"]), point)
            self._found.pick_number(cells["image"], int(cells["plane"]), int(cells["object"]))
        elif "image" in cells:
            self._session.show(cells["image"], int(cells["plane"]))

    def _save(self) -> None:
        if (table := self._full) is not None:
            name = FILES.get(self._view, "objects.csv")
            self._project_file.save_beside(
                "table", name, lambda path, *_: exchange.write_csv(path, table)
            )


def _tabulate(view: str, names: list[str], result: Result, progress: Progress) -> pd.DataFrame:
    if view in FILES:
        return exchange.count_table(result, names, progress, by_group=view == "groups")
    return exchange.object_table(result, names, progress)


def _shown_columns(table: pd.DataFrame, view: str) -> list[str]:
    """Leave out the columns that say nothing, and put the most wanted first."""
    idle = {name for name in ("plane", "t", "z") if name in table and not table[name].any()}
    idle |= {"image", "group"} if view == "here" else set()
    kept = [name for name in table if name not in idle and table[name].notna().any()]
    if view == "groups":
        return kept
    first = [name for name in _LEADING if name in kept]
    first += [name for name in kept if name.startswith("intensity_mean:")]
    return list(dict.fromkeys([*first, *kept]))
