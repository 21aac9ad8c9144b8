"""A DataFrame of any length as a table that sorts by a click on a heading."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any

from qtpy import QtCore, QtWidgets

if TYPE_CHECKING:
    import pandas as pd

_Role, _Align = QtCore.Qt.ItemDataRole, QtCore.Qt.AlignmentFlag
_ROWS_THAT_SET_WIDTHS = 20


class FrameModel(QtCore.QAbstractTableModel):
    """Makes only the cells that are on screen."""

    def __init__(self, parent: QtCore.QObject) -> None:
        super().__init__(parent)
        self.frame: pd.DataFrame | None = None

    def hold(self, frame: pd.DataFrame | None) -> None:
        self.beginResetModel()
        self.frame = frame
        self.endResetModel()

    def rowCount(self, parent: Any = None) -> int:  # noqa: N802
        return 0 if self.frame is None else len(self.frame)

    def columnCount(self, parent: Any = None) -> int:  # noqa: N802
        return 0 if self.frame is None else len(self.frame.columns)

    def headerData(self, section: int, orientation: Any, role: int = _Role.DisplayRole) -> Any:  # noqa: N802
        across = orientation == QtCore.Qt.Orientation.Horizontal
        if self.frame is not None and across and role == _Role.DisplayRole:
            return self.frame.columns[section]
        return None

    def data(self, index: QtCore.QModelIndex, role: int = _Role.DisplayRole) -> Any:
        if self.frame is None or role not in (_Role.DisplayRole, _Role.TextAlignmentRole):
            return None
        value = self.frame.iat[index.row(), index.column()]
        if role == _Role.DisplayRole:
            return _written(value)
        side = _Align.AlignLeft if isinstance(value, str) else _Align.AlignRight
        return side | _Align.AlignVCenter

    def sort(self, column: int, order: Any = QtCore.Qt.SortOrder.AscendingOrder) -> None:
        if self.frame is not None and 0 <= column < len(self.frame.columns):
            ascending = order == QtCore.Qt.SortOrder.AscendingOrder
            name = self.frame.columns[column]
            self.hold(self.frame.sort_values(name, ascending=ascending, kind="stable"))


class FrameView(QtWidgets.QTableView):
    def __init__(self) -> None:
        super().__init__()
        self.rows = FrameModel(self)
        self.setModel(self.rows)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setWordWrap(False)
        self.setMinimumHeight(160)
        header, numbers = self.horizontalHeader(), self.verticalHeader()
        assert header is not None
        assert numbers is not None
        numbers.hide()
        numbers.setDefaultSectionSize(22)
        header.setResizeContentsPrecision(_ROWS_THAT_SET_WIDTHS)
        header.setSortIndicator(-1, QtCore.Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self._header = header

    def fill(self, frame: pd.DataFrame | None) -> None:
        """Show a table. One with the columns of the last stays sorted as that was."""
        before, header = self.rows.frame, self._header
        self.rows.hold(frame)
        if frame is not None and before is not None and frame.columns.equals(before.columns):
            self.rows.sort(header.sortIndicatorSection(), header.sortIndicatorOrder())
        else:
            header.setSortIndicator(-1, QtCore.Qt.SortOrder.AscendingOrder)
            self.resizeColumnsToContents()


def _written(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return (
        f"{value:,}" if isinstance(value, Integral) and not isinstance(value, bool) else str(value)
    )
