"""The tab for what leaves the project: label files, the report, and a model."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from magicgui import widgets

from .... import exchange
from ....parallel import Progress
from ... import dialogs
from ...project_file import ProjectFile
from ...session import Session
from ...wording import listing
from ..widgets.basic import button, heading, row, scrolling, tip
from .prepare import MODEL_FILES, MODEL_SUFFIX

if TYPE_CHECKING:
    from ....exchange import Outcome, Outputs
    from ....project.model import Model
    from ....project.result import Result

FORMATS = {
    "ome-tiff": ("OME-TIFF", "For Fiji, QuPath and most other tools"),
    "ome-zarr": ("OME-Zarr", "For napari, and for very large images"),
    "png": ("PNG", "A palette image of each plane"),
    "geojson": ("GeoJSON", "Outlines, as QuPath annotations"),
}
EXTRAS = {
    "masks": ("Each label's mask", "Each label's own pixels, overlaps included"),
    "confidence": ("Confidence", "The chance that each pixel's label is right"),
    "scores": ("Each label's scores", "Its probability at each pixel, for other programs"),
    "examples": ("The examples", "Only what you marked"),
}

Writing = Callable[..., "Outcome"]
"""Takes `overwrite` and `progress`."""


class ExportTab:
    def __init__(
        self, session: Session, project_file: ProjectFile, histograms: Callable[[], list[str]]
    ) -> None:
        self._session, self._project_file, self._histograms = session, project_file, histograms
        self.boxes = {
            key: widgets.CheckBox(text=caption, tooltip=tip(about), value=key == "ome-tiff")
            for key, (caption, about) in (FORMATS | EXTRAS).items()
        }
        self.with_report = widgets.CheckBox(text="The report", value=True)
        self.export = button(
            "Export to a folder…", self._export, "The listed images' labels, and tables of areas"
        )
        self.report = button(
            "Report alone…", self._report, "One HTML page that needs no other file"
        )
        self.save_model = button(
            "Save…", self._save_model, "All that is needed to label new images, without these"
        )
        self.apply = button(
            "Apply…", self._apply, "Label a folder of images, and write the files chosen above"
        )
        self.apply_saved = button(
            "Apply a saved one…", self._apply_saved, "The same, with a model from a file"
        )
        box = self.boxes
        self.widget = scrolling(
            heading("Labels as"),
            row(box["ome-tiff"], box["ome-zarr"]),
            row(box["png"], box["geojson"]),
            heading("With"),
            row(box["masks"], box["confidence"]),
            row(box["scores"], box["examples"]),
            self.with_report,
            row(self.export, self.report),
            heading("A model, for new images"),
            row(self.save_model, self.apply, self.apply_saved),
        )

    def refresh(self) -> None:
        state = self._session.state
        ready = self._session.result is not None or bool(state.objects.classes)
        for each in self.export, self.report, self.save_model, self.apply:
            each.enabled = ready

    def _outputs(self) -> Outputs | None:
        formats = tuple(key for key in FORMATS if self.boxes[key].value)
        if not formats:
            self._session.warn("Choose at least one format.")
            return None
        return exchange.Outputs(formats, **{key: self.boxes[key].value for key in EXTRAS})

    def _current(self) -> Callable[[Progress], Result]:
        session = self._session
        session.refresh()
        return partial(session.project.propagate, state=session.state)

    def _export(self) -> None:
        if (outputs := self._outputs()) and (folder := dialogs.folder("Export to")):
            result, names, report = self._current(), self._session.order, self.with_report.value
            histograms = self._histograms()

            def write(overwrite: bool, progress: Progress) -> Outcome:
                return exchange.export(
                    result(progress),
                    folder,
                    outputs,
                    images=names,
                    report=report,
                    histograms=histograms,
                    overwrite=overwrite,
                    progress=progress,
                )

            self._write(folder, write)

    def _apply(self) -> None:
        result = self._current()
        self._apply_model(lambda progress: result(progress).model)

    def _apply_saved(self) -> None:
        if path := dialogs.file_to_open("The model to apply", MODEL_FILES):
            self._apply_model(lambda _: path)

    def _apply_model(self, model: Callable[[Progress], Model | Path]) -> None:
        outputs = self._outputs()
        inputs = outputs and dialogs.folder("The images to label")
        if outputs and inputs and (folder := dialogs.folder("Where to write their labels")):
            report = self.with_report.value

            def write(overwrite: bool, progress: Progress) -> Outcome:
                return exchange.apply_model(
                    model(progress),
                    [inputs],
                    folder,
                    outputs,
                    report=report,
                    overwrite=overwrite,
                    progress=progress,
                )

            self._write(folder, write)

    def _write(self, folder: Path, write: Writing, overwrite: bool = False) -> None:
        def work(progress: Progress) -> Outcome | None:
            from ....exchange.ledger import FolderInUseError

            try:
                return write(overwrite, progress)
            except FolderInUseError:
                return None

        def done(outcome: Outcome | None) -> None:
            if outcome is None:
                self._project_file.ask(
                    f"The folder {folder.name} holds earlier labels of these images, from other "
                    "examples. Files that you have edited are kept in any case.",
                    {"Replace them": partial(self._write, folder, write, True)},
                )
            elif remarks := [*outcome.failed.values(), *outcome.notes]:
                self._session.warn(listing(outcome.sentence, remarks))
            else:
                self._session.say(f"{outcome.sentence} See {folder}")

        self._session.jobs.start(f"write {folder}", work, done, activity="Exporting")

    def _report(self) -> None:
        self._session.refresh()
        names, histograms = self._session.order, self._histograms()

        def write(path: Path, result: Result, progress: Progress) -> None:
            exchange.write_report(path, result, names, progress, histograms=histograms)

        self._project_file.save_beside("report", ".html", write)

    def _save_model(self) -> None:
        self._project_file.save_beside(
            "model", MODEL_SUFFIX, lambda path, result, _: result.save_model(path)
        )
