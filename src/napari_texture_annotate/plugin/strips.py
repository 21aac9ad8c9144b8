"""Ticks along napari's sliders, at the sections that have examples."""

from __future__ import annotations

from qtpy import QtCore, QtGui, QtWidgets

from .marked import marked_along, slider_axes
from .session import Session

HEIGHT = 6
NARROWEST = 3
DELAY = 0.05


class Strips(QtCore.QObject):
    """Keeps a strip on the slider of each of the image's axes. napari makes sliders as it needs."""

    def __init__(self, session: Session, window: QtWidgets.QWidget) -> None:
        super().__init__(window)
        self._session, self._window = session, window
        session.edited.connect(self._refresh_soon)
        session.moved.connect(self._refresh_soon)
        session.viewer.dims.events.range.connect(self._refresh_soon)

    def _refresh_soon(self) -> None:
        self._session.jobs.soon(self._refresh, DELAY)

    def _refresh(self) -> None:
        session, dims = self._session, self._session.viewer.dims
        placement, axes = session.placement, slider_axes(session)
        colours = {label.value: label.colour for label in session.state.labels.values()}
        for slider in self._window.findChildren(QtWidgets.QScrollBar):
            strip, world = slider.findChild(Strip), getattr(slider.parent(), "axis", None)
            axis = world - dims.ndim + placement.ndim if placement and world is not None else None
            if placement and axis in axes:
                assert axis is not None
                start, _, step = dims.range[world]
                first = placement.to_world([0] * placement.ndim)[axis]
                stride = placement.matrix[axis, axis]
                ticks = {
                    (first + index * stride - start) / step: [colours[v] for v in sorted(values)]
                    for index, values in marked_along(session, axis).items()
                }
                (strip or Strip(slider)).mark(ticks)
            elif strip:
                strip.mark({})


class Strip(QtWidgets.QWidget):
    """Lies over the foot of a slider, and lets the mouse through."""

    def __init__(self, slider: QtWidgets.QScrollBar) -> None:
        super().__init__(slider)
        self._slider = slider
        self.ticks: dict[float, list[str]] = {}
        """By the slider's value: the colours of the labels that are marked there."""
        self.setAttribute(QtCore.Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("background: transparent")
        layout = QtWidgets.QVBoxLayout(slider)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self)
        self.show()

    def mark(self, ticks: dict[float, list[str]]) -> None:
        if ticks != self.ticks:
            self.ticks = ticks
            self.update()

    def middle_at(self, value: int) -> float:
        """Return where the middle of the slider's handle is at a value."""
        slider, style, option = self._slider, self._slider.style(), QtWidgets.QStyleOptionSlider()
        assert style is not None
        option.initFrom(slider)
        option.orientation, option.pageStep = slider.orientation(), slider.pageStep()
        option.minimum, option.maximum = slider.minimum(), slider.maximum()
        option.sliderPosition = option.sliderValue = value
        option.state |= style.StateFlag.State_Horizontal
        parts = style.ComplexControl.CC_ScrollBar, option, style.SubControl.SC_ScrollBarSlider
        return QtCore.QRectF(style.subControlRect(*parts, slider)).center().x()

    def paintEvent(self, event: QtGui.QPaintEvent | None) -> None:  # noqa: N802
        last = max(self._slider.maximum(), 1)
        left, pitch = self.middle_at(0), (self.middle_at(last) - self.middle_at(0)) / last
        width, painter = max(pitch, NARROWEST), QtGui.QPainter(self)
        for value, colours in self.ticks.items():
            x, height = left + value * pitch - width / 2, HEIGHT / len(colours)
            for number, colour in enumerate(colours, 1):
                top = self.height() - number * height
                painter.fillRect(QtCore.QRectF(x, top, width, height), QtGui.QColor(colour))
