"""Opening a napari window with the main dock in it."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike

import napari
from qtpy import QtCore

from ..project.saving import is_project
from ..samples import demo_project
from .docks.opening import open_dock
from .workspace import Workspace, workspace_for

ROOMY = QtCore.QSize(1400, 860)
"""napari's own first size leaves the image hardly any room between the docks."""


def open_window(at_least: QtCore.QSize = ROOMY) -> Workspace:
    viewer = napari.Viewer(title="Texture Annotate")
    window = viewer.window.main_menu.window()
    window.resize(window.size().expandedTo(at_least.boundedTo(window.screen().availableSize())))
    open_dock(viewer, "Annotate")
    return workspace_for(viewer)


def demo() -> None:
    """Show the demo project, until the window is closed."""
    open_window().session.open(demo_project())
    napari.run()


def open_paths(paths: Iterable[str | PathLike]) -> None:
    """Show image files, folders or one project, until the window is closed."""
    workspace = open_window()
    paths = list(paths)
    if len(paths) == 1 and is_project(paths[0]):
        workspace.project_file.open(paths[0])
    elif paths:
        workspace.loader.add_paths(paths)
    napari.run()
