"""The parts of object teaching put together, once for each viewer, and the tool in hand."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal, get_args
from weakref import WeakValueDictionary

import numpy as np
from napari.layers import Layer
from numpy.typing import NDArray
from psygnal import Signal

from ....errors import InputError
from ....objects.detection import Detection
from ....objects.pixels import holds
from ....objects.proposing.prompt import Proposal
from ....parallel import Progress
from ....project.project import Project
from ...jobs.editing import edit_behind
from ...session import Session
from ..clicks import is_click
from .answer import Answer
from .detections import DetectionLayers
from .draft import Draft
from .proposals import ProjectTarget, Target, proposals_for
from .regions import RegionPreview
from .selection import ObjectSelection

Correction = Literal["delete", "split", "merge", "draw", "assign"]
Tool = Literal["outline", "regions", "paint", "erase", "texture", "inspect", Correction]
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
        self.proposals = proposals_for(session)
        self.proposals.serve(lambda: self.tool == "outline")
        self._click_tool: Tool = "inspect"
        self.draft.made.connect(self._watch_draft)
        self.draft.restored.connect(self._on_change)
        session.moved.connect(self._on_change)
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
        self.proposals.trail.switch(self.tool in ("outline", *CORRECTIONS))
        self.proposals.prepare()
        self._on_change()

    def resume(self) -> None:
        """Take an object tool if none is in hand, or a stroke would be a texture example."""
        if self.tool is None and self.chosen.definition and self.session.image:
            self.take("assign" if self.chosen.definition.among else "outline")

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
        """Apply one of `CORRECTIONS` along a `Trail`'s path, to the objects on screen."""
        from . import corrections

        if not (tag := self.chosen.mark) or not (image := self.session.image):
            return
        if path.shape[1] > 2:
            path = path[:, [image.plane_axes.find("Z"), -2, -1]]
        shown, kinds = [each for _, each in self.found.shown], self.chosen.family
        if tool == "draw":
            with self.session.edit() as project:
                corrections.draw(project, tag, [d for d in shown if d.kind in kinds], path)
        else:
            self._correct(tool, corrections.crossed(shown, path, kinds), path)

    def _correct(self, tool: Tool, met: list[Detection], path: NDArray) -> None:
        from . import corrections

        with self.session.edit() as project:
            if tool == "delete":
                corrections.delete(project, met)
            elif tool == "merge":
                corrections.merge(project, met)
            elif tool == "split":
                corrections.split(project, met, path)
            else:
                corrections.assign(project, met, self.chosen.kind)

    def target(self) -> Target:
        """Return where an outline goes: to the examples or, if it is only a part, to the draft."""
        definition, tag = self.chosen.definition, self.chosen.mark
        if not (definition and tag) or len(definition.areas) > 1:
            return self.draft.target()

        def add(project: Project, proposal: Proposal) -> None:
            from . import corrections

            if project.state.objects.object_class(tag.kind).areas != definition.areas:
                raise InputError(f"The parts of {tag.kind!r} have changed meanwhile: click again.")
            corrections.put(project, tag, proposal.pixels)

        return ProjectTarget(self.session, add)

    def finish(self) -> None:
        """Lock the objects of all classes in the plane or volume in view, as they are shown."""
        self._finish(self.found.answer)

    def _finish(self, answer: Answer | None) -> None:
        session = self.session
        session.settling.emit()
        if answer is None or self.found.is_outdated(answer.state):
            session.warn("The objects are still being found: check them, and then press Finish.")
            return
        image, planes = answer.crop.image.name, answer.crop.planes
        plane = session.plane if session.plane in planes else planes[0]
        edit_behind(
            session,
            f"finish {image} {plane}",
            lambda draft, _: draft.finish_objects(image, plane),
            "Finishing",
            again=lambda: self._finish(answer),
        )

    def _on_drag(self, layer: Layer, event: Any) -> Iterator[None]:
        tool, definition = self.tool, self.chosen.definition
        if layer.mode != "pan_zoom" or event.button != 1:
            return
        if not self._takes_drags:
            if (yield from is_click(event)):
                self._on_click(tool, event)
        elif tool == "regions":
            if self.preview.regions is not None:
                yield from self.draft.sweep(self.preview.regions, event)
        elif tool == "outline":
            whole = definition is not None and len(definition.areas) == 1
            yield from self.proposals.follow(
                event, self.target(), self.chosen.kind if whole else None
            )
        elif tool:
            self.correct(tool, (yield from self.proposals.trail.follow(event)))

    def _on_click(self, tool: Tool | None, event: Any) -> None:
        if tool in (None, "inspect", "delete", "assign"):
            self.found.pick_at(event.position, event.view_direction)
            if tool in ("delete", "assign"):
                self._correct(tool, [picked] if (picked := self.found.picked) else [], np.empty(0))
        elif not self.session.in_section:
            self.session.warn("In 3D, a click can inspect, delete or give a class. Show a section.")
        elif element := self.draft.element_at(event.position):
            self.take_texture(element)

    @property
    def _takes_drags(self) -> bool:
        """Otherwise a drag moves the view, as it always does in 3D."""
        return self.session.in_section and self.tool not in (None, "inspect", "texture")

    def take_texture(self, element: tuple[int, int]) -> None:
        """Mark the connected piece of the texture label that was clicked."""
        result, crop = self.session.result, self.draft.face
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
            elif crop == self.draft.face:
                self.draft.toggle(piece)

        self.session.jobs.start("texture piece", work, then, activity="Taking the label")

    def _watch_draft(self, layer: Layer) -> None:
        layer.events.mode.connect(self._on_change)
        layer.mouse_drag_callbacks.append(self._on_drag)

    def _on_change(self) -> None:
        if (layer := self.draft.layer) is not None and layer.mode == "pan_zoom":
            layer.mouse_pan = not self._takes_drags
        self.changed.emit()


def object_tools_for(session: Session) -> ObjectTools:
    object_tools = _object_tools.get(id(session))
    if object_tools is None:
        object_tools = _object_tools[id(session)] = ObjectTools(session)
    return object_tools
