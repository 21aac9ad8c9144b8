"""What the mouse does on the image."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal

from napari.layers import Image as ImageLayer
from napari.layers import Labels, Layer
from psygnal import Signal

from ..session import Session
from .brush import Brush
from .clicks import is_click
from .managed import PAINTED, SHAPES, rank_of
from .objects.proposals import ProjectTarget, proposals_for
from .shapes import ShapeExamples

Tool = Literal["brush", "patch", "shape", "outline", "erase", "why"]


class Tools:
    """The tool is read off napari's active layer and its mode, so napari's own keys work too."""

    changed = Signal()

    def __init__(self, session: Session, brush: Brush, shapes: ShapeExamples) -> None:
        self._session, self._brush, self._shapes = session, brush, shapes
        self._click_tool: Tool | None = None
        """What the mouse does while napari's own tool only moves the view."""
        self.proposals = proposals_for(session)
        self.proposals.serve(lambda: self.current == "outline")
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
            return self._click_tool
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
            self._click_tool = tool if tool in ("why", "outline") else None
            if isinstance(layer, Labels):
                self._mark_patches(layer, tool == "patch")
            modes = {"shape": "add_polygon_lasso", "erase": "erase"}
            layer.mode = "pan_zoom" if self._click_tool else modes.get(tool, "paint")
            self.proposals.trail.switch(tool == "outline")
            self.proposals.prepare()
        self._on_change()

    def resume(self) -> None:
        """Go back to marking examples, with the tool in hand if it does that."""
        active = self._session.viewer.layers.selection.active
        layer = self._brush.layer
        if layer is not None and layer is active:
            marking = layer.mode in ("paint", "fill", "polygon") or self.current == "outline"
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
        self._lend_drags()

    def _lend_drags(self) -> None:
        if (layer := self._brush.layer) is not None and layer.mode == "pan_zoom":
            layer.mouse_pan = not (self._click_tool == "outline" and self._session.flat)

    def _on_change(self) -> None:
        self._lend_drags()
        self.changed.emit()

    def _on_drag(self, layer: Labels, event: Any) -> Iterator[None]:
        if self.current == "outline":
            yield from self.proposals.follow(event, ProjectTarget.of_label(self._session))
        elif (yield from is_click(event)) and self.current == "why":
            self._session.pick_at(event.position)
