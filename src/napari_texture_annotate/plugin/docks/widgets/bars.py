"""A bar for each model."""

from __future__ import annotations

from collections.abc import Mapping

from qtpy import QtCore, QtGui, QtWidgets

from .basic import tip

ROW = 16
VALUE_WIDTH = 52


class Bars(QtWidgets.QWidget):
    """Names with their values, the largest first. Negative values go to the left."""

    def __init__(self, pattern: str) -> None:
        """`pattern` formats a value, as in "{:.0%}"."""
        super().__init__()
        self.values: dict[str, float] = {}
        self._pattern = pattern
        self._colours: Mapping[str, str] = {}
        self._notes: Mapping[str, str] = {}
        self.setMouseTracking(True)

    def show_values(
        self, values: Mapping[str, float], colours: Mapping[str, str], notes: Mapping[str, str]
    ) -> None:
        self.values = dict(sorted(values.items(), key=lambda item: -item[1]))
        self._colours, self._notes = colours, notes
        self.setFixedHeight(ROW * len(values))
        self.update()

    def mouseMoveEvent(self, event: QtGui.QMouseEvent | None) -> None:  # noqa: N802
        if event and 0 <= (index := event.pos().y() // ROW) < len(self.values):
            self.setToolTip(tip(self._notes.get(list(self.values)[index], "")))

    def paintEvent(self, event: QtGui.QPaintEvent | None) -> None:  # noqa: N802
        if not self.values:
            return
        painter, flags = QtGui.QPainter(self), QtCore.Qt.AlignmentFlag
        left = min(max(map(self.fontMetrics().horizontalAdvance, self.values)) + 8, 130)
        right = self.width() - VALUE_WIDTH
        low, high = min(0, *self.values.values()), max(0, *self.values.values())
        scale = (right - left) / ((high - low) or 1)
        for index, (name, value) in enumerate(self.values.items()):
            top = index * ROW
            bar = QtCore.QRectF(left - low * scale, top + 3, value * scale, ROW - 6)
            painter.fillRect(bar.normalized(), QtGui.QColor(self._colours.get(name, "gray")))
            painter.drawText(QtCore.QRect(0, top, left, ROW), flags.AlignVCenter, name)
            figure = QtCore.QRect(right, top, VALUE_WIDTH, ROW)
            painter.drawText(
                figure, flags.AlignRight | flags.AlignVCenter, self._pattern.format(value)
            )
