"""A DataFrame in a narrow dock."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from qtpy import QtCore, QtWidgets

from ....project.state import Label
from ..widgets.basic import swatch, tip

if TYPE_CHECKING:
    import pandas as pd

_HEADERS = {"t": "frame", "area_um2": "µm²", "iou": "IoU", "true_pixels": "pixels"}
_Align, _Resize = QtCore.Qt.AlignmentFlag, QtWidgets.QHeaderView.ResizeMode


class Table(QtWidgets.QTableWidget):
    """magicgui's own table would show a label named "007" as 7."""

    def __init__(self) -> None:
        super().__init__()
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setWordWrap(False)
        self.setTextElideMode(QtCore.Qt.TextElideMode.ElideMiddle)
        rows = self.verticalHeader()
        assert rows is not None
        rows.hide()
        rows.setDefaultSectionSize(22)

    def fill(self, frame: pd.DataFrame, labels: Mapping[str, Label]) -> None:
        header = self.horizontalHeader()
        assert header is not None
        header.setSectionResizeMode(_Resize.Fixed)  # Or each new cell would measure its column.
        self.setRowCount(len(frame))
        self.setColumnCount(len(frame.columns))
        self.setHorizontalHeaderLabels([_HEADERS.get(name, name) for name in frame.columns])
        for place, (name, column) in enumerate(frame.items()):
            for at, value in enumerate(column.tolist()):
                item = QtWidgets.QTableWidgetItem(_written(name, value))
                if isinstance(value, str):
                    item.setToolTip(tip(value))
                else:
                    item.setTextAlignment(_Align.AlignRight | _Align.AlignVCenter)
                if value in labels and name not in ("image", "group"):
                    item.setIcon(swatch(labels[value].colour))
                self.setItem(at, place, item)
            # Names give way to the numbers, unless those are too many to fit anyway.
            elastic = column.dtype.kind not in "iuf" and len(frame.columns.difference(["t"])) <= 4
            if elastic:
                header.setSectionResizeMode(place, _Resize.Stretch)
            else:
                self.resizeColumnToContents(place)


def _written(name: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return f"{value:,}"
    if math.isnan(value):
        return "-"
    if name == "area_um2":
        return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
    return f"{value:.1%}" if name == "share" else f"{value:.3f}"
