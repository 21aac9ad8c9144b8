"""The main dock: images, labels, tools, and the way to all other docks."""

from __future__ import annotations

from functools import partial

from magicgui import widgets
from napari import Viewer

from ....features.settings import Spread
from ....folders import APP
from ....project.place import Place
from ....project.wording import ENOUGH_MARKS
from ...layers.tools import Tool
from ...marked import marks
from ...workspace import workspace_for
from ..objects.outliner import GESTURE, OutlinerChoice
from ..opening import dock_names, open_dock
from ..widgets.basic import Choice, Policy, WhenSeen, button, hosting, row, switch, toggle
from ..widgets.scale import ScaleChoice
from ..widgets.status import Status
from .drops import Drops
from .images_panel import ImagesPanel
from .labels_panel import LabelsPanel
from .specks import SpeckSize

TOOLS: dict[Tool, tuple[str, str]] = {
    "brush": ("Brush", "Paint examples. [ and ] change its size. For a ball, set n edit dim to 3"),
    "patch": ("Patch", "Click to make a whole patch an example"),
    "shape": ("Shape", "Draw around an example. R for a rectangle, E an ellipse, P a polygon"),
    "outline": ("Outline", GESTURE),
    "erase": ("Erase", "Rub out painted examples (E)"),
}
SPREADS: dict[Spread, tuple[str, str]] = {
    "covers": (
        "Covers",
        "Label only the patches that cluster with the examples, as the paper does",
    ),
    "similar": ("Similar", "Label all that looks like an example, and leave the rest"),
    "everything": ("Everything", "Give every pixel the label that fits it best"),
}
CAPTION_WIDTH = 52
WIDTH = 360


class AnnotateDock(widgets.Container):
    def __init__(self, napari_viewer: Viewer) -> None:
        self._workspace = workspace = workspace_for(napari_viewer)
        self._session = session = workspace.session
        self._suggested = 0
        self.images = ImagesPanel(workspace)
        self.label_list = LabelsPanel(workspace)
        self.tools = Choice(TOOLS, workspace.tools.take)
        self.negative = toggle("Not", self._set_negative, "Mark what is not this label (N)")
        self.undo = button("↶", session.undo, "Undo (Ctrl+Z)", width=26)
        self.redo = button("↷", session.redo, "Redo (Ctrl+Shift+Z)", width=26)
        self.spread = Choice(SPREADS, self._set_spread)
        self.scale = ScaleChoice(session)
        self._scale_row = row(_caption("Scale"), self.scale)
        self.outliner = OutlinerChoice(workspace.tools.proposals)
        results = workspace.results
        self.views = {
            "grid": switch("Grid", workspace.grid, "The grid of patches"),
            "patches": switch("Patches", results.patches, "One label a patch"),
            "mask": switch("Mask", results.mask, "This label's own pixels, overlaps included"),
            "scores": switch("Scores", results.scores, "This label's probability at each pixel"),
            "confidence": switch("Confidence", results.confidence, "The chance that it is right"),
        }
        self.suggest = button(
            "Look here next", self._suggest, "Go to where one more example would teach most"
        )
        self.specks = SpeckSize(session)
        self._specks_box = hosting(self.specks)
        self.sample = button(
            "Try it on a sample", partial(session.viewer.open_sample, APP, "tissue")
        )
        self.status = Status(session)
        self.docks = {
            name: button(name, partial(open_dock, session.viewer, name))
            for name in dock_names()[1:]
        }
        super().__init__(
            labels=False,
            widgets=[
                self.images,
                self.label_list,
                row(*self.tools.buttons.values(), self.negative),
                row(_caption("Spread"), *self.spread.buttons.values()),
                self._scale_row,
                self.outliner.widget,
                row(_caption("Show"), *self.views.values()),
                row(self.suggest, self._specks_box, self.sample, self.undo, self.redo),
                self.status,
                row(*self.docks.values()),
            ],
        )
        self.margins = (6, 4, 6, 6)
        self.native.setSizePolicy(Policy.Preferred, Policy.Expanding)
        self.native.setMinimumWidth(WIDTH)
        self.native.layout().setStretch(0, 1)
        self.native.layout().setSpacing(3)
        Drops(workspace, self.native)
        self._estimate = WhenSeen(self, session, self._advise)
        for signal in session.edited, session.chosen, session.answered, workspace.tools.changed:
            signal.connect(self._refresh)
        for signal in session.answered, session.listed:
            signal.connect(self._estimate.outdate)
        self._refresh()

    def _refresh(self) -> None:
        session = self._session
        self.tools.show(self._workspace.tools.current)
        # They take turns, since the dock has no height to spare.
        outlining = self._workspace.tools.current == "outline"
        self._scale_row.visible, self.outliner.widget.visible = not outlining, outlining
        self.spread.show(session.state.settings.spread)
        self.negative.native.setChecked(session.negative)
        self.undo.enabled, self.redo.enabled = session.project.can_undo, session.project.can_redo
        self.suggest.enabled = session.result is not None
        self.suggest.visible = self._specks_box.visible = bool(session.state.images)
        self.sample.visible = not session.state.images

    def _set_negative(self, negative: bool) -> None:
        self._session.choose(negative=negative)
        self._workspace.tools.resume()

    def _set_spread(self, spread: Spread) -> None:
        with self._session.edit() as project:
            project.configure(spread=spread)

    def _advise(self) -> None:
        session, result = self._session, self._session.result
        self._suggested = 0
        session.jobs.cancel("accuracy")
        if not session.state.images:
            self.status.advise("Add images, or drop some on the canvas.")
        elif result is None:
            self.status.advise("Paint a dab on something that you want labelled.")
        elif sum(1 for _ in marks(result.state.examples)) < ENOUGH_MARKS:
            self._show_accuracy(None)
        else:
            session.jobs.start(
                "accuracy", lambda _: result.accuracy(), self._show_accuracy, quiet=True
            )

    def _show_accuracy(self, accuracy: float | None) -> None:
        if accuracy is not None:
            self.status.advise(
                f"{accuracy:.0%} of your marks are labelled rightly when each is left out. "
                "Corrections lower this.",
                "Corrections lie in the hardest places, so this can fall while the labels improve. "
                "It is no measure of a whole image, or of images without marks.",
            )
        elif len(self._session.state.labels) < 2:
            self.status.advise("Press + Label, and dab something that differs.")
        else:
            self.status.advise("Where a label is wrong, choose the right one and dab the mistake.")

    def _suggest(self) -> None:
        """Go to the best place; pressed again with the same result, to the next best."""
        if (result := self._session.result) is not None:
            count = self._suggested = self._suggested + 1
            self._session.jobs.start(
                "suggest",
                lambda progress: result.suggestions(count),
                self._go_to_last,
                activity="Looking for doubt",
            )

    def _go_to_last(self, places: list[Place]) -> None:
        if not places:
            self._session.say("There is nothing left to suggest.")
            return
        self._session.pick(places[-1], go=True)
        self._workspace.tools.resume()


def _caption(words: str) -> widgets.Label:
    label = widgets.Label(value=words)
    label.native.setFixedWidth(CAPTION_WIDTH)
    return label
