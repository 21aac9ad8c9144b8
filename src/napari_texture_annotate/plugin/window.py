"""What the plugin needs of napari's Qt window, beyond the viewer model."""

from __future__ import annotations

from napari import Viewer
from qtpy import QtWidgets

from .session import Session


def attach(session: Session, viewer: Viewer) -> None:
    window = viewer.window.main_menu.window()
    # napari does not announce that it closes, but its window is then deleted.
    window.destroyed.connect(session.jobs.close)
    # napari frees a removed layer's textures in whichever OpenGL context is current. If that is
    # Qt's own, the next frame crashes, at least on Mesa.
    canvas = window.findChild(QtWidgets.QOpenGLWidget)
    viewer.layers.events.removing.connect(lambda _: canvas.makeCurrent())
