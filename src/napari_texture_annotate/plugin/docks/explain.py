"""The dock that says why: for a pixel, for a label, and for examples that disagree."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from html import escape

from magicgui import widgets
from napari import Viewer
from qtpy import QtCore

from ...features.models import available_models
from ...project.explaining import Cover, Explanation, Reason
from ...project.place import Place
from ..jobs.answering import with_result
from ..layers.results import model_labels
from ..workspace import workspace_for
from .widgets.bars import Bars
from .widgets.basic import (
    Folded,
    WhenSeen,
    column,
    heading,
    hosting,
    row,
    scrolling,
    switch,
    text,
    toggle,
)
from .widgets.gallery import Gallery
from .widgets.status import Status

HOW_TO_ASK = "Point at a pixel and press W, or take Why? and click."
WAITING = "This fills in when painting pauses."
ABOUT_TERMS = "These add up to the label's lead over the others at this pixel."
ABOUT_SHARES = (
    "How much each does to set the label apart when all work together. Models that see the same "
    "thing split a share, so one with a small share may still be enough alone."
)
WHY = "why"


class ExplainDock(widgets.Container):
    def __init__(self, napari_viewer: Viewer) -> None:
        self._workspace = workspace = workspace_for(napari_viewer)
        self._session = session = workspace.session
        self._groups: list[tuple[str, Sequence[Place]]] = []
        self.ask = toggle("Why?", self._take_tool, "Click on the image to have a pixel explained")
        self.by_model = switch(
            "Colour by model",
            workspace.results.models,
            "Of the models that explain a label, the one that does most in each patch",
        )
        self.reason, self.terms, self.nearest = text(HOW_TO_ASK), Bars("{:+.2f}"), Gallery(session)
        self.all_terms = Folded("Every model's term", text(ABOUT_TERMS), hosting(self.terms))
        self._nearest = column(text("The examples most like it:"), self.nearest)
        self.label_choice = widgets.ComboBox(choices=self._label_choices)
        self.summary, self.shares = text(), Bars("{:.0%}")
        self.all_shares = Folded("Every model's share", text(ABOUT_SHARES), hosting(self.shares))
        self.cover_choice = widgets.ComboBox(choices=self._cover_choices)
        self.patches = Gallery(session, rows=2)
        self._covers = column(self.cover_choice, self.patches)
        self.key = text()
        self.key.native.setTextFormat(QtCore.Qt.TextFormat.RichText)
        self.doubts, self.contradictions = text(), Gallery(session)
        body = scrolling(
            self.key,
            self.reason,
            self.all_terms,
            self._nearest,
            heading("How a label is explained"),
            self.label_choice,
            self.summary,
            self._covers,
            self.all_shares,
            heading("Examples that contradict the others"),
            self.doubts,
            self.contradictions,
        )
        super().__init__(
            labels=False, widgets=[row(self.ask, self.by_model), body, Status(session)]
        )
        self.margins = (6, 4, 6, 6)
        self._asked = True
        self._forget_reason()
        self._pixel = WhenSeen(self, session, self._ask_why)
        self._label = WhenSeen(self, session, self._show_label)
        self._doubts = WhenSeen(self, session, self._find_contradictions)
        session.answered.connect(self._doubts.outdate)
        session.edited.connect(self._on_edited)
        session.picked.connect(self._on_picked)
        for signal in session.answered, session.chosen, workspace.explanations.changed:
            signal.connect(self._label.outdate)
        workspace.results.models.switched.connect(self._label.outdate)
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

    def _forget_reason(self) -> None:
        """What was said of a pixel no longer holds once the project or the pixel is another."""
        self._session.jobs.cancel(WHY)
        self.reason.value = HOW_TO_ASK
        self.all_terms.visible = self._nearest.visible = False

    def _on_edited(self) -> None:
        self._asked = False
        self._forget_reason()

    def _on_picked(self) -> None:
        self._asked = True
        self._forget_reason()
        self._pixel.outdate()

    def _ask_why(self) -> None:
        session, place = self._session, self._session.place
        if self._asked and place and session.result and place.image in session.state.images:
            with_result(
                session,
                WHY,
                lambda result, _: result.why(place.image, (place.y, place.x), place.plane),
                self._show_reason,
                "Explaining",
            )

    def _show_reason(self, reason: Reason) -> None:
        self.reason.value = reason.sentence
        self.all_terms.visible, self._nearest.visible = bool(reason.terms), bool(reason.nearest)
        self._show_bars(self.terms, reason.terms)
        _show_named(self.nearest, reason.nearest)

    def _label_choices(self, _: object) -> list[tuple[str, int]]:
        return [(label.name, label.value) for label in self._session.state.labels.values()]

    def _on_label_choice(self) -> None:
        self._session.choose(self.label_choice.value)

    def _show_label(self) -> None:
        session, label = self._session, self._session.label
        self.label_choice.reset_choices()
        if label:
            self.label_choice.value = label.value
        explanation = self._workspace.explanations.by_label.get(session.value)
        if explanation is None:
            explanation = Explanation("")
            self.summary.value = WAITING if label and session.result else "Mark an example first."
        else:
            self.summary.value = explanation.sentence
        self._groups = _grouped(explanation.covers)
        self._covers.visible = bool(explanation.covers)
        self.all_shares.visible = bool(explanation.shares)
        self._show_bars(self.shares, explanation.shares)
        self.cover_choice.reset_choices()
        self._show_cover()
        self._show_key()

    def _show_key(self) -> None:
        """Say which colour of the layer is which of the models that explain some label."""
        workspace = self._workspace
        explained = sorted(workspace.explanations.by_label.items())
        named = {name for _, each in explained for name in each.models}
        self.key.value = " ".join(
            f'<font color="{model.colour}">■</font>&nbsp;{escape(name).replace(" ", "&nbsp;")}'
            for name, model in model_labels(self._session.state.settings.models).items()
            if name in named
        )
        self.key.visible = workspace.results.models.on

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
