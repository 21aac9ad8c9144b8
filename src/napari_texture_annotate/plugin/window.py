"""What the plugin needs of napari's Qt window, beyond the viewer model."""

from __future__ import annotations

from napari import Viewer
from qtpy import QtCore, QtGui, QtWidgets

from .layers.managed import SHAPES, rank_of
from .session import Session
from .strips import Strips


def attach(session: Session, viewer: Viewer) -> None:
    window = viewer.window.main_menu.window()
    # napari does not announce that it closes, but its window is then deleted.
    window.destroyed.connect(session.jobs.close)
    # napari frees a removed layer's textures in whichever OpenGL context is current. If that is
    # Qt's own, the next frame crashes, at least on Mesa.
    canvas = window.findChild(QtWidgets.QOpenGLWidget)
    viewer.layers.events.removing.connect(lambda _: canvas.makeCurrent())
    # The status bar shows the names of labels and images, and would take them for markup.
    for label in window.statusBar().findChildren(QtWidgets.QLabel):
        label.setTextFormat(QtCore.Qt.TextFormat.PlainText)
    _SaveKey(session, window)
    Strips(session, window)


class StatusGuard:
    """In 3D, keeps napari from describing what is under the mouse until that has moved.

    Before then it has no direction to look in, and fails on any Labels layer that has names.
    """

    def __init__(self, session: Session) -> None:
        self._viewer, self._waiting = session.viewer, False
        session.turning.connect(self._wait)
        self._viewer.mouse_move_callbacks.append(self._on_move)
        self._wait()

    def _wait(self) -> None:
        if self._viewer.dims.ndisplay == 3 and self._viewer.mouse_over_canvas:
            self._viewer.mouse_over_canvas, self._waiting = False, True

    def _on_move(self, *_: object) -> None:
        if self._waiting:
            self._viewer.mouse_over_canvas, self._waiting = True, False


class _SaveKey(QtCore.QObject):
    """Hands Ctrl+S to a layer that the user marks on, before napari's menu takes it."""

    def __init__(self, session: Session, window: QtWidgets.QWidget) -> None:
        super().__init__(window)
        self._selection = session.viewer.layers.selection
        window.installEventFilter(self)

    def eventFilter(self, watched: QtCore.QObject | None, event: QtCore.QEvent | None) -> bool:  # noqa: N802
        if (
            isinstance(event, QtGui.QKeyEvent)
            and event.type() == QtCore.QEvent.Type.ShortcutOverride
            and event.matches(QtGui.QKeySequence.StandardKey.Save)
            and (rank_of(self._selection.active) or 0) >= SHAPES
        ):
            event.accept()
            return True
        return False
