"""The parts of object teaching put together, once for each viewer, and the tool in hand."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, get_args
from weakref import WeakValueDictionary

import numpy as np
from napari.layers import Layer
from numpy.typing import NDArray
from psygnal import Signal

from ....objects.pixels import holds
from ....parallel import Progress
from ...session import Session
from ..tools import is_click
from .detections import DetectionLayers
from .draft import Draft
from .regions import RegionPreview
from .selection import ObjectSelection
from .trail import Trail

Correction = Literal["delete", "split", "merge", "outline", "assign"]
Tool = Literal["regions", "paint", "erase", "texture", "inspect", Correction]
CORRECTIONS = get_args(Correction)

_object_tools: WeakValueDictionary[int, ObjectTools] = WeakValueDictionary()


class ObjectTools:
    changed = Signal()
    """`tool` may have changed."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.chosen = ObjectSelection(session)
        self.draft = Draft(session, self.chosen)
        self.preview = RegionPreview(session, self.chosen, self.draft)
        self.found = DetectionLayers(session, self._on_drag)
        self.trail = Trail(session)
        self._click_tool: Tool = "inspect"
        self.draft.made.connect(self._watch_draft)
        self.draft.restored.connect(self._on_change)
        session.viewer.layers.selection.events.active.connect(self._on_change)
        # A signal holds a function strongly, so a closed dock's draft lives on with the session.
        session.opened.connect(lambda: self)

    @property
    def tool(self) -> Tool | None:
        layer = self.draft.layer
        if layer is None or layer is not self.session.viewer.layers.selection.active:
            return None
        tools: dict[str, Tool] = {"pan_zoom": self._click_tool, "paint": "paint", "erase": "erase"}
        return tools.get(layer.mode)

    def take(self, tool: Tool) -> None:
        brush = tool in ("paint", "erase")
        self._click_tool = "inspect" if brush else tool
        self.draft.take(tool if brush else "pan_zoom")
        self.preview.switch(tool == "regions" and self.draft.layer is not None)
        self.trail.switch(tool in CORRECTIONS and self.draft.layer is not None)
        self._on_change()

    def resume(self) -> None:
        """Take the brush if no object tool is in hand, or a stroke would be a texture example."""
        if self.tool is None and self.chosen.definition and self.session.image:
            self.take("assign" if self.chosen.definition.among else "paint")

    def add_class(self, name: str) -> None:
        """Add a class among the chosen one's objects, and take the tool that fills it."""
        with self.session.edit() as project:
            project.define_object(name, among=project.state.objects.root(self.chosen.kind))
        self.chosen.choose(name)
        self.take("assign")

    def judge(self, *, right: bool) -> None:
        """Accept or reject the picked detection. An example that is rejected is forgotten."""
        if not (picked := self.found.picked):
            return
        with self.session.edit() as project:
            if right:
                project.accept(picked)
            elif picked.taught:
                point = (
                    np.argwhere(picked.pixels.mask)[0] * picked.pixels.step + picked.pixels.origin
                )
                here = project.state.objects.on(picked.tag)
                project.remove_specimens([s for s in here if holds(s.pixels, point)][:1])
            else:
                project.reject(picked)

    def correct(self, tool: Tool, path: NDArray) -> None:
        """Apply one of `CORRECTIONS` along a path of pixels (y, x), to the objects on screen."""
        from . import corrections

        if not (tag := self.chosen.mark):
            return
        shown, kinds = self.found.answer.detections if self.found.answer else [], self.chosen.family
        met = corrections.crossed(shown, path, kinds)
        with self.session.edit() as project:
            if tool == "delete":
                corrections.delete(project, met)
            elif tool == "merge":
                corrections.merge(project, met)
            elif tool == "split":
                corrections.split(project, met, path)
            elif tool == "assign":
                corrections.assign(project, met, tag.kind)
            else:
                corrections.outline(project, tag, [d for d in shown if d.kind in kinds], path)

    def finish(self) -> None:
        """Lock the objects of all classes in the plane in view, as they are shown."""
        session, answer = self.session, self.found.answer
        session.settling.emit()
        if answer is None or self.found.is_outdated(answer.state):
            session.warn("The objects are still being found: check them, and then press Finish.")
            return
        with session.edit() as project:
            project.finish_objects(answer.image, answer.plane)

    def _on_drag(self, layer: Layer, event: Any) -> Iterator[None]:
        tool = self.tool
        if layer.mode != "pan_zoom" or event.button != 1:
            return
        if tool == "regions":
            if self.preview.regions is not None:
                yield from self.draft.sweep(self.preview.regions, event)
            return
        if tool and tool in CORRECTIONS and self.session.flat:
            self.correct(tool, (yield from self.trail.follow(event)))
            return
        if not (yield from is_click(event)):
            return
        if tool != "texture":
            self.found.pick_at(event.position)
        elif element := self.draft.element_at(event.position):
            self.take_texture(element)

    def take_texture(self, element: tuple[int, int]) -> None:
        """Mark the connected piece of the texture label that was clicked."""
        result, crop = self.session.result, self.draft.crop
        if result is None or crop is None:
            self.session.say("There are no texture labels yet: teach some in the Annotate dock.")
            return

        def work(progress: Progress) -> NDArray | None:
            from skimage.segmentation import flood

            rows, columns = (slice(axis.start, axis.stop, crop.step) for axis in crop.window)
            labels = result.labels(crop.image.name).plane(crop.planes[0], (rows, columns))
            return flood(labels, element, connectivity=1) if labels[element] else None

        def then(piece: NDArray | None) -> None:
            if piece is None:
                self.session.say("No texture label is there.")
            elif crop == self.draft.crop:
                self.draft.toggle(piece)

        self.session.jobs.start("texture piece", work, then, activity="Taking the label")

    def _watch_draft(self, layer: Layer) -> None:
        layer.events.mode.connect(self._on_change)
        layer.mouse_drag_callbacks.append(self._on_drag)

    def _on_change(self) -> None:
        if (layer := self.draft.layer) is not None and layer.mode == "pan_zoom":
            layer.mouse_pan = self._click_tool in ("inspect", "texture")  # The others take drags.
        self.changed.emit()


def object_tools_for(session: Session) -> ObjectTools:
    object_tools = _object_tools.get(id(session))
    if object_tools is None:
        object_tools = _object_tools[id(session)] = ObjectTools(session)
    return object_tools
