"""What the mouse does on the image."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import Any, Literal

import numpy as np
from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer
from psygnal import Signal

from ..session import Session
from .brush import Brush
from .managed import PAINTED, SHAPES, rank_of
from .shapes import ShapeExamples

Tool = Literal["brush", "patch", "shape", "erase", "why"]

CLICK_SLACK = 4
"""How many screen pixels the mouse may move during a click."""


class Tools:
    """The tool is read off napari's active layer and its mode, so napari's own keys work too."""

    changed = Signal()

    def __init__(self, session: Session, brush: Brush, shapes: ShapeExamples) -> None:
        self._session, self._brush, self._shapes = session, brush, shapes
        self._asking = False
        self._brush_size = 0
        self._image = ""
        session.moved.connect(self._on_moved)
        brush.made.connect(self._watch_brush)
        shapes.made.connect(self._watch)
        session.viewer.layers.selection.events.active.connect(self._on_change)

    @property
    def current(self) -> Tool | None:
        active, layer = self._session.viewer.layers.selection.active, self._brush.layer
        if active is not None and active is self._shapes.layer:
            return "shape"
        if layer is None or layer is not active:
            return None
        if layer.mode == "pan_zoom":
            return "why" if self._asking else None
        if layer.mode == "paint":
            return "patch" if self._brush.whole_patches else "brush"
        return "erase" if layer.mode == "erase" else None

    def take(self, tool: Tool) -> None:
        examples = self._shapes if tool == "shape" else self._brush
        if examples.layer is None:
            examples.restore()
        if (layer := examples.layer) is None:
            self._session.say("Show a plane or a side view of an image first.")
        else:
            self._session.viewer.layers.selection.active = layer
            layer.visible = True
            self._asking = tool == "why"
            if isinstance(layer, Labels):
                self._mark_patches(layer, tool == "patch")
            modes = {"shape": "add_polygon_lasso", "erase": "erase", "why": "pan_zoom"}
            layer.mode = modes.get(tool, "paint")
        self.changed.emit()

    def resume(self) -> None:
        """Go back to marking examples, with the tool in hand if it does that."""
        active = self._session.viewer.layers.selection.active
        layer = self._brush.layer
        if layer is not None and layer is active:
            marking = layer.mode in ("paint", "fill", "polygon")
        else:
            marking = rank_of(active) in (SHAPES, PAINTED)
        if self._session.image and not marking:
            self.take("patch" if self._brush.whole_patches else "brush")

    def _mark_patches(self, layer: Labels, whole: bool) -> None:
        if whole != self._brush.whole_patches:
            self._brush.whole_patches = whole
            self._brush_size, layer.brush_size = layer.brush_size, 1 if whole else self._brush_size

    def _watch_brush(self, layer: Labels) -> None:
        layer.mode, self._session.viewer.layers.selection.active = "paint", layer
        if self._brush.whole_patches:
            layer.brush_size = 1
        layer.mouse_drag_callbacks.append(self._on_drag)
        self._watch(layer)

    def _watch(self, layer: Layer) -> None:
        layer.events.mode.connect(self._on_change)
        self.changed.emit()

    def _on_moved(self) -> None:
        """Opening an image selects its layer, on which a click would do nothing."""
        image, active = self._session.image, self._session.viewer.layers.selection.active
        name, self._image = self._image, image.name if image else ""
        if name != self._image and (active is None or isinstance(active, ImageLayer)):
            self.resume()

    def _on_change(self) -> None:
        self.changed.emit()

    def _on_drag(self, layer: Labels, event: Any) -> Iterator[None]:
        if (yield from is_click(event)) and self.current == "why":
            self._session.pick_at(event.position)


def is_click(event: Any) -> Generator[None, None, bool]:
    """Wait for the mouse's release, and tell whether it has stayed in place."""
    start = np.array(event.pos)
    yield
    while event.type == "mouse_move":
        yield
    return np.abs(event.pos - start).max() <= CLICK_SLACK
