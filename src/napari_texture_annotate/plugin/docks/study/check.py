"""The tab for trust: which images to look at first, and scores against ground truth."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from .... import exchange
from ....errors import InputError
from ....images import Image, open_image
from ....parallel import Progress
from ... import dialogs
from ...jobs.answering import with_result
from ...workspace import Workspace
from ..widgets.basic import Choice, button, column, hosting, row, text
from .table import MOST_ROWS, Table

if TYPE_CHECKING:
    from ....exchange import Scores
    from ....exchange.receipts import Receipt
    from ....exchange.tables import Row
    from ....project.result import Result
    from ....project.state import State

JOB, DOUBTS = "check", "doubts.csv"
VIEWS = {
    DOUBTS: ("Worst first", "The images that are labelled least surely, or are unlike yours"),
    "scores.csv": ("Scores", "Each label's agreement with your own ground truth"),
    "confusion.csv": ("Confusion", "Pixels, by their true label and the one that they were given"),
}


class CheckTab:
    """A ranking stays as it is while the user goes through it and corrects."""

    def __init__(self, workspace: Workspace) -> None:
        self._session, self._project_file = workspace.session, workspace.project_file
        self._view = DOUBTS
        self._truth: Path | None = None
        self._scored: tuple[State, Path, Scores] | None = None
        self._ranking: list[Row] = []
        self._ranked: State | None = None
        self._batch: dict[str, Receipt] = {}
        """By the name of its outputs: each input, if the ranking is that of a folder."""
        self._at = -1
        self._rows: list[Row] = []
        self.views = Choice(VIEWS, self._choose)
        self.table = Table()
        self.table.picked.connect(self._on_picked)
        self.note = text()
        self.rank = button("Rank", self._rank, "Rank the listed images, and go to the worst")
        self.open_batch = button(
            "Rank a batch…", self._open_batch, "A folder that Apply or the command line has written"
        )
        self.previous = button("Previous", partial(self._turn, -1), "The next more doubtful image")
        self.next = button("Next", partial(self._turn, 1), "The next less doubtful image")
        self.truth = button(
            "Ground truth…",
            self._choose_truth,
            "A folder of label images, named after the images. 0 stands for unknown",
        )
        self.save = button("Save as CSV…", self._save, "Save the table shown, with all its rows")
        self._paging = column(row(self.rank, self.open_batch), row(self.previous, self.next))
        self.widget = column(
            row(*self.views.buttons.values()),
            self._paging,
            self.truth,
            hosting(self.table),
            self.note,
            self.save,
        )
        self._choose(DOUBTS)
        self._session.edited.connect(self._outdate)
        self._session.opened.connect(self._forget)
        self.widget.native.destroyed.connect(self._on_closed)

    def refresh(self) -> None:
        session, truth = self._session, self._truth
        self.rank.enabled = bool(session.result or session.state.objects.classes)
        self.previous.enabled = self._at > 0
        self.next.enabled = self._at + 1 < min(len(self._ranking), MOST_ROWS)
        if self._view == DOUBTS:
            self._show_ranking()
        elif truth is None or session.result is None:
            self._show([], [], "Mark some examples, and choose the ground truth to score against.")
        elif self._scored and self._scored[:2] == (session.state, truth):
            scores = self._scored[2]
            table = scores.tables[self._view]
            columns = [name for name in table.columns if name != "true_pixels"]
            self._show(table.to_dict("records"), columns, scores.sentence)
        else:
            session.refresh()
            self._outdate()
            with_result(session, JOB, partial(_scores, truth), self._on_scored, "Scoring")

    def _show_ranking(self) -> None:
        if not self._ranking:
            note = "Press Rank to find the images that most need your eye."
        elif self._batch:
            note = "Going to an image of the batch adds it to the project, so that you can mark it."
        else:
            changed = self._ranked is not self._session.state
            note = "The project has changed: rank again when you are ready." * changed
        self._show(self._ranking, ["image", "doubt", "unlike"], note)
        self.table.selectRow(self._at)

    def _show(self, rows: list[Row], columns: list[str], note: str) -> None:
        self._rows = rows
        more = self.table.fill(rows, columns if rows else [], self._session.state.labels)
        self.note.value = f"{note} {more}".strip()
        self.table.setEnabled(True)
        self.save.enabled = bool(rows)

    def _outdate(self) -> None:
        if self._view != DOUBTS:
            self._session.jobs.cancel(JOB)
            self.table.setEnabled(False)
            self.save.enabled = False

    def _forget(self) -> None:
        self._ranking, self._at, self._scored = [], -1, None

    def _on_closed(self) -> None:
        self._session.edited.disconnect(self._outdate)
        self._session.opened.disconnect(self._forget)
        self._session.jobs.cancel(JOB)

    def _choose(self, view: str) -> None:
        self._view = view
        self.views.show(view)
        self._paging.visible, self.truth.visible = view == DOUBTS, view != DOUBTS
        self.refresh()

    def _choose_truth(self) -> None:
        if folder := dialogs.folder("The folder of true labels"):
            self._truth, self._scored = folder, None
            self._choose("scores.csv" if self._view == DOUBTS else self._view)

    def _on_scored(self, scored: tuple[State, Path, Scores]) -> None:
        self._scored = scored
        self.refresh()

    def _rank(self) -> None:
        self._session.refresh()
        names = self._session.order

        def work(result: Result, progress: Progress) -> tuple[list[Row], State]:
            return _ranking(result, names, progress), result.state

        def done(answer: tuple[list[Row], State]) -> None:
            (self._ranking, self._ranked), self._batch = answer, {}
            self._go(0)

        with_result(self._session, JOB, work, done, "Ranking")

    def _open_batch(self) -> None:
        def work(folder: Path, progress: Progress) -> tuple[list[Row], dict[str, Receipt]]:
            from ....exchange.receipts import read_receipts

            inputs = {each.stem: each for each in read_receipts(folder) if each.location}
            if not inputs:
                raise InputError(f"No model was applied into {folder}: choose a batch's outputs.")
            return _ranking(folder, None, progress), inputs

        def done(answer: tuple[list[Row], dict[str, Receipt]]) -> None:
            (self._ranking, self._batch), self._at = answer, -1
            self.refresh()

        if folder := dialogs.folder("The outputs of a batch"):
            self._session.jobs.start(JOB, partial(work, folder), done, activity="Reading")

    def _on_picked(self, _: Row) -> None:
        if self._view == DOUBTS:
            self._go(self.table.currentRow())

    def _turn(self, by: int) -> None:
        self._go(self._at + by)

    def _go(self, at: int) -> None:
        session, self._at, chosen = self._session, at, self._ranking[at]
        self.refresh()

        def show(name: str) -> None:
            if image := session.state.images.get(name):
                session.show(name, min(chosen["plane"], image.planes - 1))
            else:
                session.warn(f"{name} is no longer in the project.")

        def admit(image: Image) -> None:
            with session.edit() as project:
                known = (i for i in project.images.values() if _source_of(i) == _source_of(image))
                name = (next(known, None) or project.add_images([image])[0]).name
                session.jobs.soon(partial(show, name))

        if source := self._batch.get(chosen.get("output", "")):
            path, position = source.location, source.position
            opening = partial(open_image, path, position=position, slices=Path(path).is_dir())
            session.jobs.start(JOB, lambda _: opening(), admit, activity="Opening")
        else:
            show(chosen["image"])

    def _save(self) -> None:
        rows = self._rows
        self._project_file.save_beside(
            "table", self._view, lambda path, *_: exchange.write_csv(path, rows)
        )


def _source_of(image: Image) -> tuple[Path | None, int | None]:
    return image.path and image.path.resolve(), image.position


def _ranking(study: Result | Path, names: list[str] | None, progress: Progress) -> list[Row]:
    if not (rows := exchange.doubt_table(study, names, progress).to_dict("records")):
        raise InputError("Nothing has been learned yet to rank the images by: mark an example.")
    return rows


def _scores(truth: Path, result: Result, progress: Progress) -> tuple[State, Path, Scores]:
    return result.state, truth, exchange.score(result, [truth], objects=False, progress=progress)
