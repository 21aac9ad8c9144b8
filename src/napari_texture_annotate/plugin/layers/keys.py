"""Keys on the plugin's layers. Those in a manifest never fire, so each layer binds its own."""

from __future__ import annotations

from collections.abc import Callable

from napari.layers import Layer

from ..session import Session


def bind(layer: Layer, key: str, action: Callable[[], object]) -> None:
    def press(_: Layer) -> None:
        action()

    layer.bind_key(key, press, overwrite=True)


def bind_undo(layer: Layer, session: Session) -> None:
    """Make the undo keys go through the project's history, in place of the layer's own."""
    # napari's "Control" is the Command key on a Mac.
    bind(layer, "Control-Z", session.undo)
    bind(layer, "Control-Shift-Z", session.redo)


def bind_common(layer: Layer, session: Session) -> None:
    bind_undo(layer, session)
    bind(layer, "N", lambda: session.choose(negative=not session.negative))
    bind(layer, "PageUp", lambda: session.turn(-1))
    bind(layer, "PageDown", lambda: session.turn(1))
    bind(layer, "W", lambda: session.pick_at(session.viewer.cursor.position))
