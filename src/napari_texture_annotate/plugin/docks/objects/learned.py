"""The choice of method, and a view of the relations and features that it learned."""

from __future__ import annotations

from typing import get_args

from magicgui import widgets

from ....objects.hierarchy import Method
from ....parallel import Progress
from ...layers.objects.tools import ObjectTools
from ..widgets.basic import WhenSeen, column, text, tip

METHODS = {"default": "Method: default", "paper": "Method: the paper's"}
JOB = "learned"


class LearnedPanel:
    def __init__(self, object_tools: ObjectTools) -> None:
        self._session, self._chosen = object_tools.session, object_tools.chosen
        self.method = widgets.ComboBox(
            choices=[(caption, method) for method, caption in METHODS.items()],
            tooltip=tip("The paper's method is Jaimes and Chang's, as they published it"),
        )
        self.text = text()
        self.widget = column(self.method, self.text)
        self.method.native.activated.connect(self._on_method)
        self._seen = WhenSeen(self.widget, self._session, self.refresh)
        for signal in self._session.edited, self._chosen.changed:
            signal.connect(self._seen.outdate)
        self.widget.native.destroyed.connect(self._on_closed)

    def refresh(self) -> None:
        session, definition, scene = self._session, self._chosen.definition, self._chosen.scene
        session.jobs.cancel(JOB)
        self.method.visible = bool(definition and not definition.derived)
        kind, finder = self._chosen.kind, session.project.finder(session.state)
        if definition:
            self.method.native.setCurrentIndex(get_args(Method).index(definition.method))
        if definition and definition.label:
            self.text.value = f"These are the pieces of the label {definition.label!r}."
            return
        if definition and definition.among:
            self.text.value = f"These are sorted out of the class {definition.among!r}."
            return
        if not (image := session.image) or not (definition or scene):
            self.text.value = ""
            return
        if definition and (advice := session.state.objects.lacking(kind)):
            self.text.value = advice
            return

        def work(progress: Progress) -> dict[str, list[str]]:
            from ....exchange.learned_objects import learned_sections, relations

            if scene:
                structure = finder.scene_detector(kind, progress).structure
                return {"Relations of the objects": relations(structure)}
            return learned_sections(finder.detector(kind, progress), image)

        self.text.value = ""
        session.jobs.start(JOB, work, self._show, activity="Learning")

    def _show(self, sections: dict[str, list[str]]) -> None:
        self.text.value = "\n\n".join(
            "\n• ".join([heading, *lines]) for heading, lines in sections.items()
        )

    def _on_method(self, index: int) -> None:
        with self._session.edit() as project:
            project.edit_object(self._chosen.kind, method=get_args(Method)[index])

    def _on_closed(self) -> None:
        self._session.jobs.cancel(JOB)
