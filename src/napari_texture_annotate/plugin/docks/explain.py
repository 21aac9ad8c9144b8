"""The dock that says why: for a pixel, for a label, and for examples that disagree."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from magicgui import widgets
from napari import Viewer

from ...features.models import available_models
from ...project.place import Place
from ..layers.results import model_labels
from ..workspace import workspace_for
from .widgets.bars import Bars
from .widgets.basic import WhenSeen, column, heading, hosting, row, scrolling, switch, text, toggle
from .widgets.gallery import Gallery
from .widgets.status import Status

if TYPE_CHECKING:
    from ...project.explaining import Cover, Explanation, Reason

HOW_TO_ASK = "Point at a pixel and press W, or take Why? and click."


class ExplainDock(widgets.Container):
    def __init__(self, napari_viewer: Viewer) -> None:
        self._workspace = workspace = workspace_for(napari_viewer)
        self._session = session = workspace.session
        self._groups: list[tuple[str, Sequence[Place]]] = []
        self.ask = toggle("Why?", self._take_tool, "Click on the image to have a pixel explained")
        self.by_model = switch(
            "Colour by model", workspace.results.models, "Which model explained each patch"
        )
        self.reason, self.terms, self.nearest = text(HOW_TO_ASK), Bars("{:+.3f}"), Gallery(session)
        self._details = column(
            hosting(self.terms), text("The examples most like it:"), self.nearest
        )
        self.label_choice = widgets.ComboBox(choices=self._label_choices)
        self.summary, self.shares = text(), Bars("{:.0%}")
        self.cover_choice = widgets.ComboBox(choices=self._cover_choices)
        self.patches = Gallery(session, rows=2)
        self._covers = column(self.cover_choice, self.patches)
        self._vote = column(text("Each model's share of the vote:"), hosting(self.shares))
        self.doubts, self.contradictions = text(), Gallery(session)
        body = scrolling(
            self.reason,
            self._details,
            heading("How a label is explained"),
            self.label_choice,
            self.summary,
            self._covers,
            self._vote,
            heading("Examples that contradict the others"),
            self.doubts,
            self.contradictions,
        )
        super().__init__(
            labels=False, widgets=[row(self.ask, self.by_model), body, Status(session)]
        )
        self.margins = (6, 4, 6, 6)
        self._details.visible = False
        self._pixel = WhenSeen(self, session, self._ask_why)
        self._label = WhenSeen(self, session, self._explain_label)
        self._doubts = WhenSeen(self, session, self._find_contradictions)
        for panel in self._pixel, self._label, self._doubts:
            session.answered.connect(panel.outdate)
        session.picked.connect(self._pixel.outdate)
        session.chosen.connect(self._label.outdate)
        workspace.tools.changed.connect(self._show_tool)
        self.label_choice.native.activated.connect(self._on_label_choice)
        self.cover_choice.changed.connect(self._show_cover)

    def _take_tool(self, asking: bool) -> None:
        self._workspace.tools.take("why" if asking else "brush")

    def _show_tool(self) -> None:
        self.ask.native.setChecked(self._workspace.tools.current == "why")

    def _show_bars(self, bars: Bars, values: Mapping[str, float]) -> None:
        models = model_labels(self._session.state.settings.models)
        colours = {name: model.colour for name, model in models.items()}
        notes = {name: available_models()[name].description for name in values if name in models}
        bars.show_values(values, colours, notes)

    def _ask_why(self) -> None:
        result, place = self._session.result, self._session.place
        if result is None or place is None or place.image not in result.state.images:
            self._session.jobs.cancel("why")
            self.reason.value, self._details.visible = HOW_TO_ASK, False
            return
        self._session.jobs.start(
            "why",
            lambda _: result.why(place.image, (place.y, place.x), place.plane),
            self._show_reason,
            activity="Explaining",
        )

    def _show_reason(self, reason: Reason) -> None:
        self.reason.value = reason.sentence
        self._details.visible = bool(reason.terms or reason.nearest)
        self._show_bars(self.terms, reason.terms)
        _show_named(self.nearest, reason.nearest)

    def _label_choices(self, _: object) -> list[tuple[str, int]]:
        return [(label.name, label.value) for label in self._session.state.labels.values()]

    def _on_label_choice(self) -> None:
        self._session.choose(self.label_choice.value)

    def _explain_label(self) -> None:
        result, label = self._session.result, self._session.label
        self.label_choice.reset_choices()
        if label:
            self.label_choice.value = label.value
        if result is None or label is None or label.name not in result.state.labels:
            self._session.jobs.cancel("explain")
            self._show_explanation(None)
            return
        self._session.jobs.start(
            "explain", lambda _: result.explain(label.name), self._show_explanation, quiet=True
        )

    def _show_explanation(self, explanation: Explanation | None) -> None:
        covers = explanation.covers if explanation else ()
        self._groups = _grouped(covers)
        shares = explanation.shares if explanation else {}
        if explanation and covers:
            self.summary.value = f"Its covers come from {explanation.summary}:"
        else:
            self.summary.value = "This label has no covers yet."
        self._covers.visible, self._vote.visible = bool(covers), bool(shares)
        self._show_bars(self.shares, shares)
        self.cover_choice.reset_choices()
        self._show_cover()

    def _cover_choices(self, _: object) -> list[tuple[str, int]]:
        return [(caption, index) for index, (caption, _) in enumerate(self._groups)]

    def _show_cover(self) -> None:
        index = self.cover_choice.native.currentIndex()
        self.patches.show_places(self._groups[index][1] if 0 <= index < len(self._groups) else ())

    def _find_contradictions(self) -> None:
        result = self._session.result
        self._session.jobs.start(
            "contradictions",
            lambda _: result.contradictions() if result else [],
            self._show_contradictions,
            quiet=True,
        )

    def _show_contradictions(self, found: list[tuple[str, Place]]) -> None:
        self.doubts.value = (
            "These look like another label. Click one to check it." if found else "None."
        )
        self.contradictions.visible = bool(found)
        _show_named(self.contradictions, found)


def _show_named(gallery: Gallery, named: Sequence[tuple[str, Place]]) -> None:
    gallery.show_places([place for _, place in named], [name for name, _ in named])


def _grouped(covers: Sequence[Cover]) -> list[tuple[str, Sequence[Place]]]:
    """Return a caption and the patches of each cover. Those of a single patch are listed as one."""
    wide = [cover for cover in covers if cover.size > 1]
    groups: list[tuple[str, Sequence[Place]]] = [
        (f"{number}. {cover.model}: {cover.size:,} patches", cover.patches)
        for number, cover in enumerate(wide, 1)
    ]
    if lone := [cover.patches[0] for cover in covers if cover.size == 1]:
        groups.append((f"Example patches that cover only themselves: {len(lone):,}", lone))
    return groups
