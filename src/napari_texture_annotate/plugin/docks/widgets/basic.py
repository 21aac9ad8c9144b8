"""Small magicgui widgets in the docks' common style."""

from __future__ import annotations

import html
from collections.abc import Callable, Mapping
from typing import Generic, Protocol, TypeVar

from magicgui import widgets
from psygnal import SignalInstance
from qtpy import QtCore, QtGui, QtWidgets

from ...session import Session

Key = TypeVar("Key")
Policy = QtWidgets.QSizePolicy.Policy

CURRENT = "#4660c8"
"""The colour behind the current image and the current label."""
SETTLE = 0.12
"""How long a panel waits before it follows a change, so that the next stroke goes first."""


def tip(sentence: str) -> str:
    """Return a tooltip that wraps, and shows markup as it was typed."""
    return f"<qt>{html.escape(sentence)}</qt>"


def text(value: str = "", *, wrap: bool = True) -> widgets.Label:
    """Return a label that never takes its text for markup, and never widens the dock."""
    label = widgets.Label(value=value)
    label.native.setTextFormat(QtCore.Qt.TextFormat.PlainText)
    label.native.setWordWrap(wrap)
    policy = QtWidgets.QSizePolicy(Policy.Ignored, Policy.Preferred)
    policy.setHeightForWidth(wrap)
    label.native.setSizePolicy(policy)
    return label


def heading(value: str) -> widgets.Label:
    label = text(value, wrap=False)
    label.native.setStyleSheet("font-weight: bold; margin-top: 6px")
    return label


def button(
    caption: str, action: Callable[[], object], tooltip: str = "", *, width: int | None = None
) -> widgets.PushButton:
    """Return a button that leaves the keyboard with the canvas when it is clicked."""
    widget = widgets.PushButton(text=caption, tooltip=tooltip and tip(tooltip))
    widget.native.setFocusPolicy(QtCore.Qt.FocusPolicy.TabFocus)
    widget.changed.connect(lambda: action())
    if width:
        widget.native.setFixedWidth(width)
    return widget


def toggle(caption: str, action: Callable[[bool], object], tooltip: str = "") -> widgets.PushButton:
    """Return a button that stays down. Show a state with `.native.setChecked`, which is silent."""
    widget: widgets.PushButton = button(caption, lambda: action(widget.native.isChecked()), tooltip)
    widget.native.setCheckable(True)
    return widget


class Switchable(Protocol):
    @property
    def on(self) -> bool: ...
    @property
    def switched(self) -> SignalInstance: ...
    def switch(self, on: bool) -> None: ...


def switch(caption: str, target: Switchable, tooltip: str = "") -> widgets.PushButton:
    """Return a button that shows and hides a layer, and comes up if the layer is deleted."""
    widget = toggle(caption, target.switch, tooltip)
    widget.native.setChecked(target.on)
    target.switched.connect(widget.native.setChecked, check_nargs=False)
    return widget


def row(*parts: widgets.Widget) -> widgets.Container:
    return _box("horizontal", parts)


def column(*parts: widgets.Widget) -> widgets.Container:
    return _box("vertical", parts)


def _box(layout: str, parts: tuple[widgets.Widget, ...]) -> widgets.Container:
    box = widgets.Container(layout=layout, labels=False, widgets=parts)
    box.margins = (0, 0, 0, 0)
    box.native.layout().setSpacing(3)
    return box


def hosting(native: QtWidgets.QWidget) -> widgets.Container:
    """Let a Qt widget stand among magicgui's."""
    box = column()
    box.native.layout().addWidget(native)
    return box


def scrolling(*parts: widgets.Widget) -> widgets.Container:
    """Return a column that scrolls when the dock is too short for it."""
    content, area = column(*parts), QtWidgets.QScrollArea()
    content.native.layout().addStretch()
    area.setWidget(content.native)
    area.setWidgetResizable(True)
    area.setFrameShape(QtWidgets.QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(QtCore.Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    box = hosting(area)
    box.native.setSizePolicy(Policy.Preferred, Policy.Expanding)
    return box


def swatch(colour: str, *, hollow: bool = False) -> QtGui.QIcon:
    pixmap = QtGui.QPixmap(14, 14)
    pixmap.fill(QtGui.QColor("transparent" if hollow else colour))
    with QtGui.QPainter(pixmap) as painter:
        painter.setPen(QtGui.QPen(QtGui.QColor(colour), 4))
        painter.drawRect(pixmap.rect())
    icon = QtGui.QIcon(pixmap)
    icon.addPixmap(pixmap, QtGui.QIcon.Mode.Selected)
    return icon


class Choice(Generic[Key]):
    """Buttons side by side, of which one at most is down."""

    def __init__(
        self, options: Mapping[Key, tuple[str, str]], action: Callable[[Key], object]
    ) -> None:
        """`options` gives the caption and the tooltip of each."""
        self._action = action
        self._shown: Key | None = None
        self.buttons = {
            key: toggle(caption, lambda _, key=key: self._press(key), tooltip)  # type: ignore[misc]
            for key, (caption, tooltip) in options.items()
        }

    def show(self, chosen: Key | None) -> None:
        self._shown = chosen
        for key, widget in self.buttons.items():
            widget.native.setChecked(key == chosen)

    def _press(self, key: Key) -> None:
        self._action(key)
        self.show(self._shown)


class Folded(widgets.Container):
    """Details that a click on their caption shows and hides."""

    def __init__(self, caption: str, *parts: widgets.Widget) -> None:
        self.details = column(*parts)
        self.opener = toggle(caption, self._unfold)
        super().__init__(labels=False, widgets=[self.opener, self.details])
        self.margins = (0, 0, 0, 0)
        self._unfold(False)

    def _unfold(self, shown: bool) -> None:
        self.details.visible = shown


class WhenSeen(QtCore.QObject):
    """Refreshes a panel after a change, but not before it is on screen."""

    def __init__(self, widget: widgets.Widget, session: Session, refresh: Callable[[], object]):
        super().__init__(widget.native)
        self._widget, self._jobs, self._refresh = widget.native, session.jobs, refresh
        self._stale = True
        self._widget.installEventFilter(self)

    def outdate(self) -> None:
        self._stale = self._widget.visibleRegion().isEmpty()
        if not self._stale:
            self._jobs.soon(self._refresh, SETTLE)

    def eventFilter(self, watched: QtCore.QObject | None, event: QtCore.QEvent | None) -> bool:  # noqa: N802
        if event and event.type() == QtCore.QEvent.Type.Paint and self._stale:
            self._stale = False
            self._jobs.soon(self._refresh)
        return False
