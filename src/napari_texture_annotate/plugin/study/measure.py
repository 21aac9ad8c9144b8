"""The tab for numbers: areas, scores, and the correcting and splitting that lead to them."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

from magicgui import widgets
from napari.layers import Labels
from numpy.typing import NDArray
from qtpy import QtCore, QtWidgets

from ... import exchange
from ...parallel import Progress
from ..display import display_order
from ..session import Session
from ..slot import RESULT, Slot
from ..widgets.parts import Choice, button, column, heading, row, swatch, text
from . import dialogs
from .answering import with_result
from .finishing import Finishing
from .keeping import Keeper

if TYPE_CHECKING:
    import pandas as pd

    from ...exchange import Scores
    from ...project.result import Result

MOST_ROWS = 500
JOB = "table"
VIEWS = {
    "here": ("This image", "The area of each label in the image in view"),
    "image": ("Images", "The area of each label in each listed image"),
    "group": ("Groups", "The area of each label in each group of the listed images"),
    "scores.csv": ("Scores", "Each label's agreement with your own ground truth"),
    "confusion.csv": ("Confusion", "Pixels, by their true label and the one that they were given"),
}
HEADERS = {"area_um2": "µm²", "iou": "IoU", "true_pixels": "pixels"}


class MeasureTab:
    def __init__(self, session: Session, keeper: Keeper, finishing: Finishing) -> None:
        self._session, self._keeper, self._finishing = session, keeper, finishing
        self._view = "here"
        self._truth: Any = None
        self._full: pd.DataFrame | None = None
        """What "Save" writes: with every row, and areas plane by plane."""
        self.views = Choice(VIEWS, self._choose)
        self.table = widgets.Table()
        self.table.native.setEditTriggers(QtWidgets.QAbstractItemView.EditTrigger.NoEditTriggers)
        self.table.native.verticalHeader().hide()
        self.table.native.verticalHeader().setDefaultSectionSize(22)
        self.table.native.setWordWrap(False)
        self.note = text()
        self.save = button("Save as CSV…", self._save, "Areas are saved for each plane")
        self.truth = button(
            "Ground truth…",
            self._choose_truth,
            "A folder of label images, named after the images. 0 stands for unknown",
        )
        self.finish = button(
            "Finish", finishing.finish, "Fix this image's labels, and correct them by hand"
        )
        self.reopen = button(
            "Unfinish", finishing.reopen, "Drop the corrections, and follow the examples again"
        )
        self.split = button(
            "Split label", self._split, "Number the connected regions of the label being taught"
        )
        buttons = self.views.buttons
        self.widget = column(
            row(buttons["here"], buttons["image"], buttons["group"]),
            row(buttons["scores.csv"], buttons["confusion.csv"], self.truth),
            self.table,
            self.note,
            self.save,
            heading("This image"),
            row(self.finish, self.reopen, self.split),
        )
        self.views.show(self._view)
        self._regions = Slot(session.viewer, Labels, RESULT)
        self._split_of: str | None = None
        session.edited.connect(self._outdate)
        session.moved.connect(self._on_moved)

    def refresh(self) -> None:
        session, view = self._session, self._view
        ready = session.result is not None and session.image is not None
        self.finish.enabled = self.split.enabled = ready
        self.finish.text = "Correct" if self._finishing.finished else "Finish"
        self.reopen.enabled = self._finishing.finished
        self._outdate()
        if session.image is None or not ready:
            self._show(None, None, "Mark some examples, and their areas appear here.")
        elif not view.endswith(".csv"):
            names = [session.image.name] if view == "here" else session.order
            work = partial(_areas, names, () if view == "here" else (view,))
            with_result(session, JOB, work, lambda answer: self._show(*answer), "Measuring")
        elif self._truth is None:
            self._show(None, None, "Choose the ground truth to score against.")
        else:
            with_result(session, JOB, partial(_scores, self._truth), self._show_scores, "Scoring")

    def _outdate(self) -> None:
        """Grey the numbers out while they are not those of the project as it is."""
        self._session.jobs.cancel(JOB)
        self.table.enabled = self.save.enabled = False

    def _choose(self, view: str) -> None:
        self._view = view
        self.views.show(view)
        self.refresh()

    def _choose_truth(self) -> None:
        if folder := dialogs.folder("The folder of true labels"):
            self._truth = folder
            self._choose("scores.csv")

    def _show_scores(self, scores: Scores) -> None:
        table = scores.tables[self._view]
        self._show(table, table, scores.sentence)

    def _show(self, shown: pd.DataFrame | None, full: pd.DataFrame | None, note: str = "") -> None:
        self._full = full
        self.table.enabled = self.save.enabled = shown is not None
        if shown is None:
            self.table.clear()
        else:
            self._fill(shown.head(MOST_ROWS))
            note += f" The first {MOST_ROWS} of {len(shown):,} rows." * (len(shown) > MOST_ROWS)
        self.note.value = note.strip()

    def _fill(self, table: pd.DataFrame) -> None:
        labels, native = self._session.state.labels, self.table.native
        native.setRowCount(len(table))
        native.setColumnCount(len(table.columns))
        native.setHorizontalHeaderLabels([HEADERS.get(name, name) for name in table.columns])
        for at, cells in enumerate(table.itertuples(index=False)):
            for place, (name, value) in enumerate(zip(table.columns, cells, strict=True)):
                item = QtWidgets.QTableWidgetItem(_written(name, value))
                if not isinstance(value, str):
                    align = QtCore.Qt.AlignmentFlag
                    item.setTextAlignment(align.AlignRight | align.AlignVCenter)
                elif value in labels and name not in ("image", "group"):
                    item.setIcon(swatch(labels[value].colour))
                native.setItem(at, place, item)
        native.resizeColumnsToContents()

    def _save(self) -> None:
        table, name = self._full, self._view if self._view.endswith(".csv") else "areas.csv"
        path = dialogs.file_to_save("Save the table", self._keeper.suggest(".csv").with_name(name))
        if path and table is not None:
            self._session.jobs.start(
                "csv",
                lambda _: exchange.write_csv(path, table),
                lambda _: self._session.say(f"Saved {path.name}."),
                activity="Saving the table",
            )

    def _split(self) -> None:
        session, image, label = self._session, self._session.image, self._session.label
        if not (image and label):
            session.warn("Choose a label that has examples first.")
            return

        def work(result: Result, progress: Progress) -> tuple[NDArray, int]:
            regions = exchange.split_regions(result, image.name, label.name, progress)
            return regions.transpose(display_order(image)), int(regions.max())

        def done(answer: tuple[NDArray, int]) -> None:
            if session.image is image and session.placement:
                self._split_of, name = image.name, f"Regions of {label.name}"
                self._regions.show(answer[0], session.placement.transform(), name=name)
                session.say(f"{label.name} has {answer[1]:,} connected region(s) in {image.name}.")

        with_result(session, "split", work, done, "Splitting")

    def _on_moved(self) -> None:
        image, placement = self._session.image, self._session.placement
        if not (image and placement and image.name == self._split_of):
            self._regions.clear()
        elif self._regions.layer is not None:
            self._regions.place(placement.transform())


def _areas(
    names: list[str], by: tuple[str, ...], result: Result, progress: Progress
) -> tuple[pd.DataFrame, pd.DataFrame]:
    full = exchange.area_table(result, names, progress)
    summed = exchange.totals(full, *by)
    area = "pixels" if summed["area_um2"].isna().any() else "area_um2"
    return summed[[*by, "label", "share", area]], full


def _scores(truth: Any, result: Result, progress: Progress) -> Scores:
    return exchange.score(result, [truth], progress=progress)


def _written(name: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return f"{value:,}"
    if math.isnan(value):
        return "-"
    if name == "area_um2":
        return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
    return f"{value:.1%}" if name == "share" else f"{value:.3f}"
