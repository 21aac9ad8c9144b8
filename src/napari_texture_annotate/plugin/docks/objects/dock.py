"""The dock for defining objects by their parts, teaching them, and reviewing what is found."""

from __future__ import annotations

from magicgui import widgets
from napari import Viewer
from qtpy import QtWidgets

from .... import exchange
from ....parallel import Progress
from ....project.project import Project
from ... import dialogs
from ...jobs.editing import edit_behind
from ...layers.objects.tools import CORRECTIONS, Tool, object_tools_for
from ...workspace import workspace_for
from ..widgets.basic import (
    Choice,
    Policy,
    button,
    column,
    heading,
    hosting,
    row,
    scrolling,
    text,
    toggle,
)
from ..widgets.status import Status
from .learned import LearnedPanel
from .options import Limits, NodeOptions, RegionOptions
from .outliner import GESTURE, OutlinerChoice
from .painted import PaintedLabels
from .table import ObjectTable
from .tree import HierarchyTree

MASK_FILES = "Masks and outlines (*.png *.tif *.tiff *.geojson)"
TOOLS: dict[Tool, tuple[str, str]] = {
    "outline": ("Outline", GESTURE),
    "regions": (
        "Regions",
        "Click or drag over regions to add them to the chosen part, or remove them",
    ),
    "paint": ("Paint", "Paint the chosen part"),
    "erase": ("Erase", "Erase from the new object"),
    "texture": ("Texture", "Click a piece of a texture label to add it to the chosen part"),
    "inspect": ("Inspect", "Click a detection to see why it matched"),
    "delete": ("Delete", "Click an object that is none, or drag across several"),
    "split": ("Split", "Draw a line across an object"),
    "merge": ("Merge", "Drag from one object into another"),
    "draw": ("Draw", "Trace an object exactly, to add it or to redraw it"),
    "assign": ("Class", "Click an object to give it the chosen class. The others follow"),
}


class ObjectsDock(widgets.Container):
    def __init__(self, napari_viewer: Viewer) -> None:
        workspace = workspace_for(napari_viewer)
        self._session = session = workspace.session
        self.object_tools = object_tools = object_tools_for(session)
        self._chosen = object_tools.chosen
        self.hierarchy = HierarchyTree(object_tools)
        self.node_options, self.regions = NodeOptions(object_tools), RegionOptions(object_tools)
        self.painted, self.limits = PaintedLabels(object_tools), Limits(object_tools)
        self.table = ObjectTable(object_tools, workspace.project_file)
        self.learned = LearnedPanel(object_tools)
        self.outliner = OutlinerChoice(object_tools.proposals)
        self.import_masks = button(
            "Import masks…",
            self._import,
            "Teach this image's objects from Cellpose, StarDist or QuPath",
        )
        self.advice, self.summary, self.why = text(), text(), text()
        self.tools = Choice(TOOLS, object_tools.take)
        self.add = button(
            "Add example", object_tools.draft.add, "Teach each object that you marked (A)"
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
        self.finish = button(
            "Finish",
            object_tools.finish,
            "Keep the objects of this plane or volume as they are, and learn from them",
        )
        self.classify = toggle(
            "Only images with it", self._classify, "Search all images, and page through the matches"
        )
        paging = (
            button("◀", lambda: session.turn(-1), "The previous image (Page Up)", width=26),
            button("▶", lambda: session.turn(1), "The next image (Page Down)", width=26),
        )
        tools = self.tools.buttons
        marking = (tools[name] for name in ("outline", "regions", "paint", "erase", "texture"))
        correcting = row(*(tools[name] for name in CORRECTIONS))
        self._teaching = column(
            row(*marking), self.outliner.widget, row(self.add, self.start_again, self.complete)
        )
        self._reviewing = column(
            correcting,
            row(tools["inspect"], self.accept, self.reject, self.finish),
            self.why,
            self.limits,
        )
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
        pages = {
            "Find": scrolling(
                *(self.node_options, self.welcome, self.painted.widget),
                *(self._body, self._regions, self.import_masks),
            ),
            "Table": self.table.widget,
            "Learned": scrolling(self.learned.widget),
        }
        self.tabs, self._pages = QtWidgets.QTabWidget(), pages
        for title, page in pages.items():
            page.margins = (4, 4, 4, 4)
            self.tabs.addTab(page.native, title)
        super().__init__(labels=False, widgets=[self.hierarchy, hosting(self.tabs), self.status])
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
        self._teaching.visible = self._reviewing.visible = is_object
        by_regions = object_tools.tool == "regions" or object_tools.preview.on
        self._regions.visible = by_regions and not (chosen.definition and chosen.definition.derived)
        self.shows_scene.visible = chosen.scene is not None
        self.tools.show(object_tools.tool)
        self.outliner.widget.visible = object_tools.tool == "outline"
        mark = chosen.mark
        self.complete.native.setChecked(bool(mark and lessons.pooled(mark) in lessons.complete))
        self.shows_scene.native.setChecked(chosen.mark in lessons.shown)
        self.accept.enabled, self.reject.enabled = bool(picked and not picked.taught), bool(picked)
        self.finish.enabled = object_tools.found.answer is not None
        self.reject.text = "Forget" if picked and picked.taught else "Reject"
        self.why.value, self.why.visible = picked.why if picked else "", picked is not None
        self.advice.value, self.summary.value = self._advice(), self._summary()

    def _advice(self) -> str:
        chosen = self._chosen
        if chosen.scene:
            return "Mark images in which its objects lie as they should."
        if not chosen.definition:
            return ""
        if chosen.definition.label:
            return "These follow the label as you paint it. Correct them below."
        if chosen.definition.among:
            return f"Take Class, and click a few that are {chosen.kind}. Do so for each class."
        if len(chosen.definition.areas) == 1 and self.object_tools.tool == "outline":
            return f"Click one {chosen.kind}, or loop it. Shift-click adds, Ctrl-click takes away."
        if len(chosen.definition.areas) == 1:
            return f"Mark one whole {chosen.kind}, or several apart, then press Add example."
        return f"Marking {chosen.area}. Choose each part of one {chosen.kind} in the tree in turn."

    def _summary(self) -> str:
        chosen, answer = self._chosen, self.object_tools.found.answer
        if chosen.definition and (lacking := self._session.state.objects.lacking(chosen.kind)):
            return lacking
        if answer is None:
            return "Nothing yet."
        kinds = chosen.scene.objects if chosen.scene else chosen.family
        counts, where = [], "in this volume" if answer.solid else "here"
        sorted_out = not chosen.scene and len(kinds) > 1
        if sorted_out:
            total = sum(each.kind in kinds for _, each in answer.numbered)
            counts.append(f"In all: {total} {where}.")
        for kind in kinds:
            taught = [each.taught for _, each in answer.numbered if each.kind == kind]
            if taught or not (sorted_out and kind == kinds[0]):
                counts.append(f"{kind}: {len(taught)} {where}, {sum(taught)} of them taught.")
        return "\n".join(counts)

    def _mark(self, on: bool) -> None:
        if mark := self._chosen.mark:
            with self._session.edit() as project:
                edit = project.add_scene if self._chosen.scene else project.mark_complete
                edit(mark.image, mark.kind, on, plane=mark.plane)
        self._refresh()

    def _import(self) -> None:
        session, kind = self._session, self._chosen.kind if self._chosen.definition else None
        if not (image := session.image):
            session.say("Open the image before its masks.")
        elif path := dialogs.file_to_open("Import masks", MASK_FILES):
            from ....exchange.reading.matching import OBJECT_ROLE, Matcher

            state = session.state
            # A file that is named after no image is for the one in view.
            source = {(Matcher(state.images).annotated_by(path, OBJECT_ROLE) or image).name: path}

            def teach(draft: Project, progress: Progress) -> str:
                return exchange.import_objects(draft, source, kind, progress=progress).summary

            edit_behind(session, f"import {path}", teach, "Importing", then=session.say)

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
