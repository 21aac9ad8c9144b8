"""The dock for defining objects by their parts, teaching them, and reviewing what is found."""

from __future__ import annotations

from magicgui import widgets
from napari import Viewer

from ...layers.objects.tools import Tool, object_tools_for
from ...workspace import session_for
from ..widgets.basic import Choice, Policy, button, column, heading, row, scrolling, text, toggle
from ..widgets.status import Status
from .options import NodeOptions, RegionOptions
from .tree import HierarchyTree

TOOLS: dict[Tool, tuple[str, str]] = {
    "regions": (
        "Regions",
        "Click or drag over regions to add them to the chosen part, or remove them",
    ),
    "paint": ("Paint", "Paint the chosen part"),
    "erase": ("Erase", "Erase from the new object"),
    "texture": ("Texture", "Click a piece of a texture label to add it to the chosen part"),
    "inspect": ("Inspect", "Click a detection to see why it matched"),
}


class ObjectsDock(widgets.Container):
    def __init__(self, napari_viewer: Viewer) -> None:
        self._session = session = session_for(napari_viewer)
        self.object_tools = object_tools = object_tools_for(session)
        self._chosen = object_tools.chosen
        self.hierarchy = HierarchyTree(session, object_tools.chosen, object_tools.resume)
        self.node_options, self.regions = NodeOptions(object_tools), RegionOptions(object_tools)
        self.advice, self.summary, self.why = text(), text(), text()
        self.tools = Choice(TOOLS, object_tools.take)
        self.add = button(
            "Add example", object_tools.draft.add, "Teach the object that you marked (A)"
        )
        self.start_again = button("Clear", object_tools.draft.clear, "Start the new object again")
        self.complete = toggle(
            "Complete", self._mark, "No untaught object is left here, so the rest is background"
        )
        self.shows_scene = toggle("This image shows the scene", self._mark)
        self.accept = button("Accept", lambda: object_tools.judge(right=True), "Make it an example")
        self.reject = button(
            "Reject", lambda: object_tools.judge(right=False), "Drop it, and its like"
        )
        self.classify = toggle(
            "Only images with it", self._classify, "Search all images, and page through the matches"
        )
        paging = (
            button("◀", lambda: session.turn(-1), "The previous image (Page Up)", width=26),
            button("▶", lambda: session.turn(1), "The next image (Page Down)", width=26),
        )
        *marking, inspect = self.tools.buttons.values()
        self._teaching = column(row(*marking), row(self.add, self.start_again, self.complete))
        self._reviewing = column(row(inspect, self.accept, self.reject), self.why)
        self._body = column(
            *(heading("Teach"), self.advice, self._teaching, self.shows_scene),
            *(heading("Found"), self.summary, self._reviewing, row(self.classify, *paging)),
        )
        self._regions = column(heading("Regions"), self.regions)
        self.welcome = text(
            "Add an object, such as a cell, and its parts, such as nucleus and cytoplasm. "
            "Then mark a few of them, and the rest are found."
        )
        self.status = Status(session)
        parts = self.hierarchy, self.node_options, self.welcome, self._body, self._regions
        super().__init__(labels=False, widgets=[scrolling(*parts), self.status])
        self.margins = (6, 4, 6, 6)
        self.native.setSizePolicy(Policy.Preferred, Policy.Expanding)
        for signal in (
            session.edited,
            session.moved,
            object_tools.chosen.changed,
            object_tools.found.changed,
            object_tools.changed,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        object_tools, chosen, lessons = self.object_tools, self._chosen, self._session.state.objects
        is_object, picked = chosen.definition is not None, object_tools.found.picked
        self.welcome.visible, self._body.visible = not chosen.kind, bool(chosen.kind)
        self._teaching.visible = self._reviewing.visible = self._regions.visible = is_object
        self.shows_scene.visible = chosen.scene is not None
        self.tools.show(object_tools.tool)
        self.complete.native.setChecked(chosen.mark in lessons.complete)
        self.shows_scene.native.setChecked(chosen.mark in lessons.shown)
        self.accept.enabled, self.reject.enabled = bool(picked and not picked.taught), bool(picked)
        self.reject.text = "Forget" if picked and picked.taught else "Reject"
        self.why.value, self.why.visible = picked.why if picked else "", picked is not None
        self.advice.value, self.summary.value = self._advice(), self._summary()

    def _advice(self) -> str:
        chosen = self._chosen
        if chosen.scene:
            return "Mark images in which its objects lie as they should."
        if not chosen.definition:
            return ""
        if len(chosen.definition.areas) == 1:
            return f"Mark one whole {chosen.kind}, then press Add example."
        return f"Marking {chosen.area}. Choose each part of one {chosen.kind} in the tree in turn."

    def _summary(self) -> str:
        chosen, answer = self._chosen, self.object_tools.found.answer
        if chosen.definition and (lacking := self._session.state.objects.lacking(chosen.kind)):
            return lacking
        if answer is None:
            return "Nothing yet."
        kinds = chosen.scene.objects if chosen.scene else (chosen.kind,)
        counts = []
        for kind in kinds:
            taught = [each.taught for each in answer.detections if each.kind == kind]
            counts.append(f"{kind}: {len(taught)} here, {sum(taught)} of them taught.")
        return "\n".join(counts)

    def _mark(self, on: bool) -> None:
        if mark := self._chosen.mark:
            with self._session.edit() as project:
                edit = project.add_scene if self._chosen.scene else project.mark_complete
                edit(mark.image, mark.kind, on, plane=mark.plane)
        self._refresh()

    def _classify(self, on: bool) -> None:
        session, kind = self._session, self._chosen.kind
        finder = session.project.finder(session.state)

        def show(scores: dict[str, float]) -> None:
            self.classify.native.setChecked(bool(scores))
            session.narrow(scores or None)
            if scores:
                session.show(next(iter(scores)))
            session.say(f"{len(scores):,} of {len(finder.state.images):,} images show {kind}.")

        # The button goes down only with the answer, which may fail or be cancelled.
        self.classify.native.setChecked(False)
        if on:
            session.jobs.start("classify", lambda p: finder.classify(kind, progress=p), show)
        else:
            session.narrow(None)
