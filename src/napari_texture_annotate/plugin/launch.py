"""Opening a napari window with the main dock in it."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike

import napari

from ..folders import APP
from ..samples import demo_project
from .workspace import Workspace, workspace_for

MAIN_DOCK = "Annotate"


def open_window() -> Workspace:
    viewer = napari.Viewer(title="Texture Annotate")
    viewer.window.add_plugin_dock_widget(APP, MAIN_DOCK)
    return workspace_for(viewer)


def demo() -> None:
    """Show the demo project, until the window is closed."""
    open_window().session.open(demo_project())
    napari.run()


def open_paths(paths: Iterable[str | PathLike]) -> None:
    """Show image files, folders or one project, until the window is closed."""
    workspace = open_window()
    if paths := list(paths):
        workspace.intake.add_paths(paths)
    napari.run()
