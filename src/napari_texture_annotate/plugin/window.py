"""What the plugin needs of napari's Qt window, beyond the viewer model."""

from __future__ import annotations

import ctypes
import gc
import sys

from napari import Viewer
from qtpy import QtCore, QtGui, QtWidgets

from .pacing import Pacing
from .session import Session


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
    _pace(viewer, window)
    _keep_out_triton()


def _keep_out_triton() -> None:
    """Importing timm imports torch's optional compiler, which crashes beside Mesa's own LLVM."""
    if sys.platform == "linux" and hasattr(ctypes.CDLL(None), "LLVMContextCreate"):
        sys.modules.setdefault("triton", None)  # type: ignore[arg-type]


def _pace(viewer: Viewer, window: QtWidgets.QWidget) -> None:
    pacing, application = Pacing(), QtWidgets.QApplication.instance()
    assert isinstance(application, QtGui.QGuiApplication)

    def on_state(state: QtCore.Qt.ApplicationState) -> None:
        if state != QtCore.Qt.ApplicationState.ApplicationActive:
            pacing.collect()

    def end() -> None:
        application.applicationStateChanged.disconnect(on_state)
        pacing.end()

    application.applicationStateChanged.connect(on_state)
    # napari collects once a layer is removed, and counts on that to free the layer.
    viewer.layers.events.removing.connect(lambda _: gc.unfreeze())
    window.destroyed.connect(end)
