"""The labels: which one is being taught, and how each is doing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from itertools import count
from typing import Any

from magicgui import widgets
from napari import Viewer
from qtpy import QtCore, QtGui, QtWidgets

from ....project.state import Label
from ...layers.label_style import ensure_label, label_of
from ...marked import marks
from ...workspace import Workspace
from ..opening import open_dock
from ..widgets.basic import CURRENT, WhenSeen, button, row, swatch, tip, toggle

COLUMNS = {
    "Label": "Double-click a name to change it. The keys 1 to 9 and 0 choose a row",
    "Marks": "Its examples, and after a minus its negatives",
    "Here": "Its share of the plane in view, less the background",
    "All": "Its share of the collection; with ~ while that is still being measured",
    "Models": "The fewest models that give it alone, found when painting pauses. Click for more",
}
NAME, MARKS, HERE, ALL, MODELS = range(len(COLUMNS))
ROW_HEIGHT = 19
ROWS = 10
"""The table always has room for so many, so that nothing moves when a label is added."""


class LabelsPanel(widgets.Container):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._session = workspace, workspace.session
        self._rows: list[Label] = []
        self.table = widgets.Table(columns=list(COLUMNS))
        self.add = button("+ Label", self._add, "Add a label, name it, and teach it next")
        self.delete = button(
            "\N{MINUS SIGN}", self._delete, "Delete this label with its examples", width=26
        )
        self.colour = button("Colour", self._ask_for_colour, "Change this label's colour")
        self.overlaps = toggle(
            "Overlaps", self._set_overlaps, "Let this label share pixels with the others"
        )
        self.background = toggle(
            "Background",
            self._set_background,
            "Draw this label clear, save it as 0, and leave it out of shares",
        )
        buttons = row(self.add, self.delete, self.colour, self.background, self.overlaps)
        super().__init__(labels=False, widgets=[buttons, self.table])
        self.margins = (0, 0, 0, 0)
        self.native.layout().setSpacing(3)
        self._set_up(self.table.native)
        self._figures = WhenSeen(self, self._session, self._refresh_figures)
        self._session.edited.connect(self._refresh_rows)
        self._session.chosen.connect(self._refresh_rows)
        workspace.explanations.changed.connect(self._refresh_models)
        for signal in self._session.edited, self._session.moved, workspace.areas.changed:
            signal.connect(self._figures.outdate)
        self._refresh_rows()

    def _set_up(self, table: QtWidgets.QTableWidget) -> None:
        header, side = table.horizontalHeader(), table.verticalHeader()
        assert header is not None
        assert side is not None
        side.hide()
        side.setMinimumSectionSize(ROW_HEIGHT)
        side.setDefaultSectionSize(ROW_HEIGHT)
        header.setFixedHeight(ROW_HEIGHT + 2)
        table.setFixedHeight((ROWS + 1) * ROW_HEIGHT + 4)
        header.setMinimumSectionSize(30)
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        for index, width in enumerate((120, 44, 44, 50, 30)):
            table.setColumnWidth(index, width)
        for index, words in enumerate(COLUMNS.values()):
            if item := table.horizontalHeaderItem(index):
                item.setToolTip(tip(words))
        table.setShowGrid(False)
        table.setWordWrap(False)
        table.setSelectionBehavior(table.SelectionBehavior.SelectRows)
        table.setSelectionMode(table.SelectionMode.SingleSelection)
        table.setEditTriggers(table.EditTrigger.DoubleClicked | table.EditTrigger.EditKeyPressed)
        table.setFocusPolicy(QtCore.Qt.FocusPolicy.TabFocus)
        table.setHorizontalScrollBarPolicy(QtCore.Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        table.setStyleSheet(
            f"QTableView::item:selected {{ background: {CURRENT}; color: white }}"
            "QLineEdit { padding: 0; min-height: 0 }"
        )
        table.currentCellChanged.connect(self._on_pick)
        table.cellClicked.connect(self._on_click)
        table.itemChanged.connect(self._on_rename)
        if delegate := table.itemDelegate():
            delegate.closeEditor.connect(self._give_back_keys)

    def _give_back_keys(self) -> None:
        """Left with the table after a name is typed, Page Down would choose another label."""
        window = self.native.window()
        if self.table.native.hasFocus() and (canvas := window.findChild(QtWidgets.QOpenGLWidget)):
            canvas.setFocus()

    def _refresh_rows(self) -> None:
        session, table = self._session, self.table.native
        current = label_of(session.state, session.value)
        rows = [*session.state.labels.values(), *([] if session.label else [current])]
        with QtCore.QSignalBlocker(table):
            if rows != self._rows:
                self._rows = rows
                table.setRowCount(len(rows))
                for index, label in enumerate(rows):
                    self._fill_row(index, label)
                self._refresh_figures()
            table.selectRow(rows.index(current))
        self._refresh_models()
        self.overlaps.native.setChecked(current.overlaps)
        self.background.native.setChecked(current.background)
        self.delete.enabled = session.label is not None

    def _fill_row(self, index: int, label: Label) -> None:
        name = QtWidgets.QTableWidgetItem(swatch(label.colour, hollow=label.background), label.name)
        name.setToolTip(tip(f"{label.name} (value {label.value})"))
        self.table.native.setItem(index, NAME, name)
        for column in MARKS, HERE, ALL, MODELS:
            item = QtWidgets.QTableWidgetItem()
            item.setFlags(item.flags() & ~QtCore.Qt.ItemFlag.ItemIsEditable)
            if column != MODELS:
                item.setTextAlignment(QtCore.Qt.AlignmentFlag.AlignCenter)
            self.table.native.setItem(index, column, item)

    def _refresh_figures(self) -> None:
        session, areas, table = self._session, self._workspace.areas, self.table.native
        counts = Counter((each.value, each.negative) for each in marks(session.state.examples))
        image, background = session.image if session.flat else None, session.state.background
        here = areas.by_plane.get((image.name, session.plane)) if image else None
        rough = "" if areas.complete else "~"
        with QtCore.QSignalBlocker(table):
            for index, label in enumerate(self._rows):
                against = counts[label.value, True]
                cells = {
                    MARKS: f"{counts[label.value, False]}"
                    + (f" \N{MINUS SIGN}{against}" if against else ""),
                }
                # While a new result is being measured, the last shares stay.
                if areas.by_plane or session.result is None:
                    cells[HERE] = _share(here, label, background)
                    cells[ALL] = (
                        share := _share(areas.totals, label, background)
                    ) and rough + share
                for column, words in cells.items():
                    table.item(index, column).setText(words)

    def _refresh_models(self) -> None:
        table, known = self.table.native, self._workspace.explanations.by_label
        marked = {each.value for each in self._session.state.examples}
        with QtCore.QSignalBlocker(table):
            for index, label in enumerate(self._rows):
                item, explanation = table.item(index, MODELS), known.get(label.value)
                item.setText(explanation.summary if explanation else "…" * (label.value in marked))
                item.setToolTip(tip(explanation.sentence) if explanation else "")

    def _on_click(self, index: int, column: int) -> None:
        self._on_pick(index)
        if column == MODELS and isinstance(viewer := self._session.viewer, Viewer):
            open_dock(viewer, "Explain")

    def _on_pick(self, index: int) -> None:
        if 0 <= index < len(self._rows):
            self._session.choose(self._rows[index].value, negative=False)
            self._workspace.tools.resume()

    def _on_rename(self, item: QtWidgets.QTableWidgetItem) -> None:
        label, name = self._rows[item.row()], item.text().strip()
        self._rows = []  # So that a refused name is put right.
        with self._session.edit() as project:
            project.edit_label(ensure_label(project, label.value).name, name=name)
        self._refresh_rows()

    def _add(self) -> None:
        value = None
        with self._session.edit() as project:
            ensure_label(project, self._session.value)
            taken = {label.value for label in project.labels.values()}
            value = ensure_label(project, next(n for n in count(1) if n not in taken)).value
        self._session.choose(value, negative=False)
        self._workspace.tools.resume()
        table = self.table.native
        table.editItem(table.item(table.currentRow(), NAME))

    def _delete(self) -> None:
        session = self._session
        if label := session.label:
            with session.edit() as project:
                project.remove_label(label.name)
            session.choose(next((each.value for each in session.state.labels.values()), 1))

    def _ask_for_colour(self) -> None:
        label = label_of(self._session.state, self._session.value)
        colour = QtWidgets.QColorDialog.getColor(QtGui.QColor(label.colour), self.native)
        if colour.isValid():
            self._set(colour=colour.name())

    def _set_overlaps(self, on: bool) -> None:
        self._set(overlaps=on, background=False if on else None)

    def _set_background(self, on: bool) -> None:
        self._set(background=on, overlaps=False if on else None)

    def _set(self, **choices: Any) -> None:
        with self._session.edit() as project:
            project.edit_label(ensure_label(project, self._session.value).name, **choices)


def _share(areas: Mapping[int, int] | None, label: Label, background: tuple[int, ...]) -> str:
    whole = sum(area for value, area in (areas or {}).items() if value not in background)
    if not (areas and whole) or label.background:
        return ""
    share = areas.get(label.value, 0) / whole
    return f"{share:.1%}" if 0 < share < 0.01 else f"{share:.0%}"
