"""The tab for numbers: tables and plots, and the correcting and splitting that lead to them."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from qtpy import QtWidgets

from .... import exchange
from ...jobs.answering import with_result
from ...layers.components import split_label
from ...workspace import Workspace
from ..widgets.basic import SETTLE, Choice, Policy, button, column, hosting, row, text, tip
from .plot_view import PlotView
from .questions import Answer, Question, answer
from .table import Table

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from ....exchange.plots import Spot
    from ....exchange.tables import Row

JOB = "table"
VIEWS = {
    "here": ("This image", "The image in view"),
    "image": ("Images", "Each listed image. Click a row to go to it"),
    "group": ("Groups", "n, mean and standard deviation over each group's listed images"),
    "plot": ("Plot", "A figure of the listed images. Click a point to go to its image"),
}


class _Menu(QtWidgets.QComboBox):
    """It keeps the user's choice while that is not on offer."""

    def __init__(self, about: str, action: Callable[[], object]) -> None:
        super().__init__()
        self.wish = ""
        self._action, self._options = action, dict[str, str]()
        self.setToolTip(tip(about))
        self.setSizePolicy(Policy.Ignored, Policy.Fixed)
        self.activated.connect(self._on_activated)

    def offer(self, options: Mapping[str, str], chosen: str) -> None:
        if options != self._options:
            self._options = dict(options)
            self.clear()
            for key, caption in options.items():
                self.addItem(caption, key)
        self.setCurrentIndex(self.findData(chosen))

    def choose(self, key: str) -> None:
        self.wish = key
        self._action()

    def _on_activated(self, index: int) -> None:
        self.choose(self.itemData(index))


class MeasureTab:
    def __init__(self, workspace: Workspace) -> None:
        self._session = session = workspace.session
        self._finishing = finishing = workspace.finishing
        self._project_file = workspace.project_file
        self._view = "here"
        self._asked: Question | None = None
        self._answer: Answer | None = None
        self.views = Choice(VIEWS, self._choose)
        self.measures = _Menu("What to measure", self.refresh)
        self.names = _Menu("The label or class to plot", self.refresh)
        self.kinds = _Menu("The kind of plot", self.refresh)
        self.table, self.plot = Table(), PlotView()
        self.table.picked.connect(self._go_to_row)
        self.plot.picked.connect(self._go_to_spot)
        self.plot.resized.connect(self._on_resized)
        self.note = text()
        self.save = button("Save as CSV…", self._save, "Save the table shown, with all its rows")
        self.save_svg = button(
            "Save as SVG…", partial(self._save_plot, ".svg"), "A drawing whose words can be edited"
        )
        self.save_png = button(
            "Save as PNG…", partial(self._save_plot, ".png"), "A picture at 300 dpi"
        )
        self.finish = button(
            "Finish", finishing.finish, "Fix this image's labels, and correct them by hand"
        )
        self.reopen = button(
            "Unfinish", finishing.reopen, "Drop the corrections, and follow the examples again"
        )
        self.split = button(
            "Split label",
            partial(split_label, session, workspace.derived),
            "Number the connected regions of the label being taught",
        )
        self._for_tables = hosting(self.table), self.save
        self._for_plots = (
            row(hosting(self.names), hosting(self.kinds)),
            hosting(self.plot),
            row(self.save_svg, self.save_png),
        )
        self.widget = column(
            row(*self.views.buttons.values()),
            hosting(self.measures),
            *self._for_plots[:2],
            self._for_tables[0],
            self.note,
            self.save,
            self._for_plots[2],
            row(self.finish, self.reopen, self.split),
        )
        self._arrange()
        session.edited.connect(self._outdate)
        self.widget.native.destroyed.connect(self._on_closed)

    @property
    def histograms(self) -> list[str]:
        """The object measure that is on show, if one is, for the report to plot too."""
        shown = (
            self._answer.measure
            if self._answer and self._answer.state is self._session.state
            else ""
        )
        return [shown] if shown.startswith("mean_") else []

    def refresh(self) -> None:
        session, finishing = self._session, self._finishing
        session.refresh()
        state, image = session.state, session.image
        self.finish.enabled = self.split.enabled = bool(session.result and image)
        self.finish.text = "Correct" if finishing.finished else "Finish"
        self.reopen.enabled = finishing.finished
        if image is None or not (session.result or state.objects.classes):
            self._outdate()
            self._answer = None
            self.table.setRowCount(0)
            self.plot.show_drawing(None)
            self.note.value = "Mark some examples, and their areas and counts appear here."
            return
        from ....exchange.raster import plane_position

        frame, plotting = plane_position(image, session.plane).get("T", 0), self._view == "plot"
        self.plot.mark(image.name, frame)
        names = (image.name,) if self._view == "here" else tuple(session.order)
        question = Question(state, names, self._view, self.measures.wish)
        if plotting:
            name, kind = self.names.wish, self.kinds.wish
            question = question._replace(name=name, kind=kind, frame=frame, room=self.plot.room)
        if question != self._asked or not (self._current or self._working):
            self._outdate()
            self._asked = question
            work = partial(answer, question, self._answer)
            with_result(session, JOB, work, self._show, "Measuring")

    @property
    def _current(self) -> bool:
        return self.save.enabled or self.save_svg.enabled

    @property
    def _working(self) -> bool:
        return any(job.key == JOB for job in self._session.jobs.active)

    def _outdate(self) -> None:
        """Grey the numbers out while they are not those of the project as it is."""
        self._session.jobs.cancel(JOB)
        self._enable(tables=False, plots=False)

    def _enable(self, *, tables: bool, plots: bool) -> None:
        self.table.setEnabled(tables)
        self.plot.setEnabled(plots)
        self.save.enabled, self.save_svg.enabled, self.save_png.enabled = tables, plots, plots

    def _on_closed(self) -> None:
        self._session.edited.disconnect(self._outdate)
        self._session.jobs.cancel(JOB)

    def _on_resized(self) -> None:
        if self._view == "plot":
            self._session.jobs.soon(self.refresh, SETTLE)

    def _choose(self, view: str) -> None:
        self._view = view
        self._arrange()
        self.refresh()

    def _arrange(self) -> None:
        self.views.show(self._view)
        for part in *self._for_tables, *self._for_plots:
            part.visible = any(part is each for each in self._for_plots) == (self._view == "plot")

    def _show(self, found: Answer) -> None:
        self._answer, plot = found, found.drawing and found.drawing.plot
        self.measures.offer(found.measures, found.measure)
        self.names.offer(found.names, plot.name if plot else self.names.wish)
        self.kinds.offer(found.kinds, plot.kind if plot else self.kinds.wish)
        self.plot.show_drawing(found.drawing)
        more = self.table.fill(found.rows, found.columns, found.state.labels)
        self.note.value = f"{found.note} {more}".strip()
        self._enable(tables=bool(found.rows), plots=plot is not None)

    def _go_to_row(self, chosen: Row) -> None:
        if "image" in chosen:
            self._go(chosen["image"], chosen["t"])

    def _go_to_spot(self, spot: Spot) -> None:
        self._go(spot.image, spot.frame)

    def _go(self, name: str, frame: int) -> None:
        from ....exchange.raster import plane_in_frame

        image = self._session.state.images[name]
        self._session.show(name, plane_in_frame(image, frame) if "T" in image.axes else None)

    def _save(self) -> None:
        if found := self._fresh():
            self._project_file.save_beside(
                "table", found.file, lambda path, *_: exchange.write_csv(path, found.whole)
            )

    def _save_plot(self, suffix: str) -> None:
        if (found := self._fresh()) and found.drawing:
            plot = found.drawing.plot
            self._project_file.save_beside("plot", plot.stem + suffix, lambda p, *_: plot.save(p))

    def _fresh(self) -> Answer | None:
        self._session.refresh()
        if self._answer and self._answer.state is self._session.state:
            return self._answer
        self._session.warn("An image has changed on disk: save once it is measured again.")
        return None
