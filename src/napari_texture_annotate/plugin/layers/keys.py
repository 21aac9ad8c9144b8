"""Keys on the plugin's layers. Those in a manifest never fire, so each layer binds its own."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from napari.layers import Layer

from ..marked import jump
from ..session import Session

DIGITS = "1234567890"


def bind(layer: Layer, key: str, action: Callable[[], object]) -> None:
    def press(_: Layer) -> None:
        action()

    layer.bind_key(key, press, overwrite=True)


def bind_digits(layer: Layer, action: Callable[[int], object]) -> None:
    """Call `action` with the place of the key in the row of digits, from 0."""
    for index, digit in enumerate(DIGITS):
        bind(layer, digit, partial(action, index))


def bind_common(layer: Layer, session: Session) -> None:
    # napari's "Control" is the Command key on a Mac.
    bind(layer, "Control-Z", session.undo)
    bind(layer, "Control-Shift-Z", session.redo)
    bind(layer, "Control-S", session.saving.emit)
    bind(layer, "N", lambda: session.choose(negative=not session.negative))
    bind(layer, "PageUp", lambda: session.turn(-1))
    bind(layer, "PageDown", lambda: session.turn(1))
    bind(layer, ",", lambda: jump(session, -1))
    bind(layer, ".", lambda: jump(session, 1))
    bind(layer, "W", lambda: session.pick_at(session.viewer.cursor.position))
    bind_digits(layer, partial(_choose_row, session))


def _choose_row(session: Session, index: int) -> None:
    labels = list(session.state.labels.values())
    if index < len(labels):
        session.choose(labels[index].value, negative=False)
