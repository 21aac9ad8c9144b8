"""Rows of a table in a narrow dock."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from qtpy import QtCore, QtWidgets

from ....images.formats import SUFFIX
from ....project.state import Label
from ..widgets.basic import swatch, tip

if TYPE_CHECKING:
    from ....exchange.tables import Row

MOST_ROWS = 300
_HEADERS = {"t": "frame", "time_s": "s", "area_um2": "µm²", "volume_um3": "µm³", "std": "SD"}
_HEADERS |= {"iou": "IoU", "true_pixels": "pixels"}
_Align, _Resize = QtCore.Qt.AlignmentFlag, QtWidgets.QHeaderView.ResizeMode


class Table(QtWidgets.QTableWidget):
    """magicgui's own table would show a label named "007" as 7."""

    picked = QtCore.Signal(object)
    """A row was clicked."""

    def __init__(self) -> None:
        super().__init__()
        self._rows: Sequence[Row] = ()
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setWordWrap(False)
        self.setTextElideMode(QtCore.Qt.TextElideMode.ElideMiddle)
        rows = self.verticalHeader()
        assert rows is not None
        rows.hide()
        rows.setDefaultSectionSize(22)
        self.cellClicked.connect(self._pick)

    def fill(self, rows: Sequence[Row], columns: Sequence[str], labels: Mapping[str, Label]) -> str:
        """Show some columns of the first rows. Return a sentence if there are more."""
        self._rows, header = rows[:MOST_ROWS], self.horizontalHeader()
        assert header is not None
        header.setSectionResizeMode(_Resize.Fixed)  # Or each new cell would measure its column.
        self.setRowCount(len(self._rows))
        self.setColumnCount(len(columns))
        self.setHorizontalHeaderLabels([_header(column) for column in columns])
        icons = {name: swatch(label.colour) for name, label in labels.items()}
        texts = {column for column in columns if rows and isinstance(rows[0].get(column), str)}
        for place, column in enumerate(columns):
            for at, row in enumerate(self._rows):
                item = QtWidgets.QTableWidgetItem(_written(row, column))
                if column in texts:
                    item.setToolTip(tip(row[column]))
                    if row[column] in icons and column not in ("image", "group"):
                        item.setIcon(icons[row[column]])
                else:
                    item.setTextAlignment(_Align.AlignRight | _Align.AlignVCenter)
                self.setItem(at, place, item)
            # Names give way to the numbers, unless those are too many to fit anyway.
            if column in texts and len(columns) - len(texts) <= 4:
                header.setSectionResizeMode(place, _Resize.Stretch)
            else:
                self.resizeColumnToContents(place)
        return f"The first {MOST_ROWS} of {len(rows):,} rows." * (len(rows) > MOST_ROWS)

    def _pick(self, row: int, _: int) -> None:
        self.picked.emit(self._rows[row])


def _header(column: str) -> str:
    return "mean" if column.startswith("mean_") else _HEADERS.get(column, column)


def _written(row: Row, column: str) -> str:
    from ....exchange.units import figure

    value: Any = row.get(column)
    if column == "image":
        return SUFFIX.sub("", value)
    if value is None or isinstance(value, str):
        return "-" if value is None else value
    return figure(value, row["measure"] if column in ("mean", "std") and "n" in row else column)
