"""Opening the files and folders that are dropped on the canvas while the main dock is open."""

from __future__ import annotations

from pathlib import Path

from napari import Viewer
from napari.layers import Layer
from npe2 import plugin_manager
from qtpy import QtCore, QtGui, QtWidgets

from ....errors import InputError
from ....folders import APP
from ....images.formats import SUFFIXES
from ....images.identity import is_zarr
from ...readers import layer_data
from ...workspace import Workspace


class Drops(QtCore.QObject):
    """Takes what would go to napari's own reader, which knows no channels, spacing or collections.

    The manifest cannot claim those files: `viewer.open(path, plugin=None)` would fail wherever this
    plugin is installed. Other plugins' files, and drops with Shift or Alt, go napari's way.
    """

    def __init__(self, workspace: Workspace, dock: QtWidgets.QWidget) -> None:
        super().__init__(dock)
        self._workspace, viewer = workspace, workspace.session.viewer
        if isinstance(viewer, Viewer):
            centre = viewer.window.main_menu.window().centralWidget()
            for widget in centre.findChildren(QtWidgets.QWidget):
                if widget.acceptDrops():
                    widget.installEventFilter(self)

    def eventFilter(self, watched: QtCore.QObject | None, event: QtCore.QEvent | None) -> bool:  # noqa: N802
        if not isinstance(event, QtGui.QDropEvent) or event.type() != QtCore.QEvent.Type.Drop:
            return False
        mime, plain = event.mimeData(), event.modifiers() == QtCore.Qt.KeyboardModifier.NoModifier
        paths = [url.toLocalFile().rstrip("/") for url in mime.urls()] if mime else []
        if not (plain and paths and all(map(_is_ours, paths))):
            return False
        QtWidgets.QApplication.sendEvent(watched, QtGui.QDragLeaveEvent())
        event.acceptProposedAction()
        self._workspace.session.jobs.soon(lambda: self._open(paths))
        return True

    def _open(self, paths: list[str]) -> None:
        session, collections = self._workspace.session, []
        for path in paths:
            try:
                layers = layer_data(path)
            except InputError:
                layers = None  # The loader names it, with all others that cannot be read.
            if layers is None:
                collections.append(path)
            for data in layers or ():
                session.viewer.add_layer(Layer.create(*data))
        if collections:
            self._workspace.loader.add_paths(collections)


def _is_ours(path: str) -> bool:
    if path and Path(path).is_dir() and not is_zarr(Path(path)):
        return True
    readers = {each.plugin_name for each in plugin_manager.iter_compatible_readers([path])}
    return path.lower().endswith(tuple(SUFFIXES)) and readers <= {"napari", APP}
