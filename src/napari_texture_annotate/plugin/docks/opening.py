"""Opening the plugin's docks."""

from __future__ import annotations

from magicgui import widgets
from napari import Viewer
from npe2 import plugin_manager

from ...folders import APP


def dock_names() -> list[str]:
    """Return the names of the docks in the manifest, the main one first."""
    listed = plugin_manager.get_manifest(APP).contributions.widgets or []
    return [widget.display_name for widget in listed]


def open_dock(viewer: Viewer, name: str) -> widgets.Container:
    """Bring a dock to the front, adding it as a tab if it is not there yet."""
    manifest, window = plugin_manager.get_manifest(APP), viewer.window
    # napari files a dock under the first of these from its menu, and the second from its API.
    titles = {
        each: (f"{each} ({manifest.display_name})", f"{each} ({APP})") for each in dock_names()
    }
    if not window.dock_widgets.keys() & titles[name]:
        listed = manifest.contributions.widgets or []
        make = next(each for each in listed if each.display_name == name).get_callable()
        window.add_dock_widget(make(viewer), name=titles[name][0], area="right", tabify=True)
    docks = {
        each: window.dock_widgets[title]
        for each in titles
        for title in window.dock_widgets.keys() & titles[each]
    }
    for each, dock in docks.items():
        dock.native.parent().setWindowTitle(each)  # Full titles leave no room for five tabs.
    docks[name].native.parent().show()
    docks[name].native.parent().raise_()
    return docks[name]
