"""A plot that was drawn behind the window, whose points can be clicked."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from qtpy import QtCore, QtGui, QtWidgets

from ..widgets.basic import Policy, tip

if TYPE_CHECKING:
    from ....exchange.plots import Plot, Spot

SCREEN_DPI = 100
REACH = 9
"""How many pixels from a point a click still takes it."""
_MILLIMETRES_IN_INCH = 25.4
_SMALLEST = QtCore.QSize(240, 200)


class Room(NamedTuple):
    """What a job must know of the view, which it may not touch."""

    width: int
    height: int
    pixel_ratio: float


class Drawing(NamedTuple):
    plot: Plot
    picture: QtGui.QImage
    spots: list[Spot]

    @classmethod
    def of(cls, plot: Plot, room: Room) -> Drawing:
        scale = _MILLIMETRES_IN_INCH / SCREEN_DPI
        shown = replace(plot, size=(room.width * scale, room.height * scale))
        picture = QtGui.QImage.fromData(shown.png(SCREEN_DPI * room.pixel_ratio))
        return cls(plot, picture, shown.spots)


class PlotView(QtWidgets.QWidget):
    picked = QtCore.Signal(object)
    """A `Spot` was clicked."""
    resized = QtCore.Signal()

    def __init__(self) -> None:
        super().__init__()
        self.drawing: Drawing | None = None
        self._current: tuple[str, int] | None = None
        self.setMinimumSize(_SMALLEST)
        self.setSizePolicy(Policy.Expanding, Policy.Expanding)
        self.setMouseTracking(True)

    @property
    def room(self) -> Room:
        size = self.size().expandedTo(_SMALLEST)
        height = min(size.height(), size.width())
        return Room(size.width(), height, self.devicePixelRatioF())

    def show_drawing(self, drawing: Drawing | None) -> None:
        self.drawing = drawing
        self.update()

    def mark(self, image: str, frame: int) -> None:
        """Ring the point of the image in view."""
        self._current = image, frame
        self.update()

    def centre(self, spot: Spot) -> QtCore.QPointF:
        size = self._painted
        return QtCore.QPointF(spot.x * size.width(), spot.y * size.height())

    @property
    def _painted(self) -> QtCore.QSize:
        """The picture's size on screen. Long names make it taller than it was asked to be."""
        assert self.drawing
        within = self.size().expandedTo(_SMALLEST)
        return self.drawing.picture.size().scaled(within, QtCore.Qt.AspectRatioMode.KeepAspectRatio)

    def paintEvent(self, _: QtGui.QPaintEvent | None) -> None:  # noqa: N802
        if self.drawing is None:
            return
        with QtGui.QPainter(self) as painter:
            painter.setOpacity(1 if self.isEnabled() else 0.4)
            painter.setRenderHints(
                painter.RenderHint.Antialiasing | painter.RenderHint.SmoothPixmapTransform
            )
            painter.drawImage(QtCore.QRect(QtCore.QPoint(), self._painted), self.drawing.picture)
            painter.setPen(QtGui.QPen(QtGui.QColor("black"), 1.5))
            for spot in self.drawing.spots:
                if (spot.image, spot.frame) == self._current:
                    painter.drawEllipse(self.centre(spot), 6, 6)

    def resizeEvent(self, _: QtGui.QResizeEvent | None) -> None:  # noqa: N802
        self.resized.emit()

    def mouseMoveEvent(self, event: QtGui.QMouseEvent | None) -> None:  # noqa: N802
        spot, shape = self._spot_at(event), QtCore.Qt.CursorShape
        self.setCursor(shape.PointingHandCursor if spot else shape.ArrowCursor)
        self.setToolTip(tip(spot.words) if spot else "")

    def mousePressEvent(self, event: QtGui.QMouseEvent | None) -> None:  # noqa: N802
        if spot := self._spot_at(event):
            self.picked.emit(spot)

    def _spot_at(self, event: QtGui.QMouseEvent | None) -> Spot | None:
        if not (event and self.drawing and self.drawing.spots):
            return None
        width, height = self._painted.width(), self._painted.height()
        at = (event.pos().x(), event.pos().y())

        def distance(spot: Spot) -> float:
            return math.dist((spot.x * width, spot.y * height), at)

        nearest = min(self.drawing.spots, key=distance)
        return nearest if distance(nearest) <= REACH else None
