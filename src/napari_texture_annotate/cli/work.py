"""What the commands do. Importing this is slow, so `commands` does it late."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from .. import exchange
from ..errors import InputError
from ..exchange.batch import find_inputs
from ..exchange.reading.matching import without_masks
from ..exchange.summaries import group_tables, save_summaries
from ..exchange.tables import data_frame
from ..images import Image, open_images, suggests_slices
from ..images.identity import digest
from ..parallel import Progress, parallel_map
from ..project.admitting import sifted
from ..project.model import Model
from ..project.project import Project
from ..project.saving import is_project
from ..project.state import State
from ..project.storage import archive
from ..project.wording import scale_in_words
from .console import complain, list_failures
from .options import Format, ObjectSource, listed

if TYPE_CHECKING:
    import pandas as pd

    from ..exchange import ObjectSet, Outcome, Outputs
    from ..exchange.scores import Scorecard
    from ..project.result import Result


def outputs(formats: list[Format] | None, **extras: bool) -> Outputs:
    return exchange.Outputs(tuple(each.value for each in formats or [Format.OME_TIFF]), **extras)


def new_project(models: str, spread: Any, **settings: Any) -> Project:
    society = models if models in ("default", "paper", "deep") else listed(models)
    given = {name: value for name, value in settings.items() if value is not None}
    return Project(society, spread, **given)


def open_project(path: Path, relink: Path | None) -> Project:
    project = Project.open(path)
    if relink:
        complain(f"{len(project.relink(relink)):,} image(s) were found in {relink}.")
    return project


def adjust(project: Project, background: str | None, min_size: int | None) -> None:
    if background is not None:
        project.edit_label(background, background=True)
    if min_size is not None:
        project.configure(min_size=min_size)


def adjusted(model: Model, background: str | None, min_size: int | None) -> Model:
    """Return the model with the same edits, neither of which changes what it has learned."""
    project = Project.of_state(State(model.settings, labels=model.label_table))
    adjust(project, background, min_size)
    return replace(model, settings=project.settings, label_table=project.state.labels)


def study_at(path: Path, relink: Path | None, progress: Progress) -> Result | Path:
    """Return a saved project's result, or the path of an output folder."""
    return path if path.is_dir() else propagated(open_project(path, relink), progress)


def propagated(project: Project, progress: Progress) -> Result:
    """Return the project's result, and say at what scale its labels are worked out."""
    result = project.propagate(progress)
    if result.state.labels:
        complain(f"Working at {scale_in_words(result.working_scale, result.state.settings)}.")
    return result


def model_of(path: Path, weights: str | None, progress: Progress) -> Model:
    if not is_project(path):
        model = Model.load(path, weights=weights)
        if model.classifier:
            complain(f"Working at {model.resolution.sentence} (as the model was taught).")
        return model
    project = Project.open(path)
    with TemporaryDirectory() as scratch:
        # Saved and loaded, so that it is the very model that `--save-model` would give.
        propagated(project, progress).save_model(saved := Path(scratch, "model"))
        return Model.load(saved, weights=weights or project.settings.weights)


def check_destinations(project: Path | None, model: Path | None, *, overwrite: bool) -> None:
    """Refuse, before any work is done, to save over anything but a file of the same kind."""
    if project and model and project.resolve() == model.resolve():
        raise InputError("The project and the model need a file each.")
    for kind, path in ("project", project), ("model", model):
        if path and os.path.lexists(path):
            if archive.kind_of(path) != kind:
                raise InputError(f"{path} exists and is no {kind}: choose another name.")
            if not overwrite:
                raise InputError(f"{path} exists: choose another name, or add --overwrite.")


def offer_slices(paths: Sequence[Path]) -> None:
    for folder in filter(suggests_slices, filter(Path.is_dir, paths)):
        complain(f"If the images in {folder} are the slices of one volume, add --slices.")


def fill(
    project: Project,
    images: Sequence[Path],
    examples: Sequence[Path],
    reading: dict[str, Any],
    progress: Progress,
    objects: Sequence[ObjectSource] = (),
) -> dict[str, str]:
    """Add the images that can be read, then the examples. Return a sentence for each other."""
    paths, problems = find_inputs(images, slices=reading["slices"])
    # Label images may lie among the images, which they are not.
    paths = without_masks(paths) if objects else paths
    marks = [path.resolve() for path in (*examples, *(path for _, path in objects))]
    inputs = [path.resolve() for path in images]
    marks = [mark for mark in marks if not (mark.is_dir() and mark in inputs)]
    paths = [path for path in paths if not any(map(path.resolve().is_relative_to, marks))]

    def read(path: Path) -> list[Image]:
        try:
            found = open_images(path, **reading)
            for image in found:
                image.overview(image.planes - 1, 8)  # A truncated file may have a whole header.
        except InputError as error:
            problems[str(path)] = str(error)
            return []
        return found

    opened = [
        image for found in parallel_map(read, paths, progress, "Opening images") for image in found
    ]
    if not opened:
        raise InputError(next(iter(problems.values()), "There are no images but earlier outputs."))
    fitted = sifted(project.state, opened)
    for image, fit in zip(opened, fitted, strict=True):
        if isinstance(fit, InputError):
            problems[str(image.path)] = str(fit)
    project.add_images(fit for fit in fitted if isinstance(fit, Image))
    try:
        for path in examples:
            complain(exchange.import_examples(project, path).summary)
    except InputError:
        list_failures(problems)  # The examples may be for one of these.
        raise
    return problems


def read_objects(
    project: Project, sources: Sequence[ObjectSource], unread: Mapping[str, str], progress: Progress
) -> list[ObjectSet]:
    try:
        sets = [
            exchange.read_objects(project.state, path, kind, progress) for kind, path in sources
        ]
    except InputError:
        list_failures(unread)  # The masks may be for one of these.
        raise
    for found in sets:
        complain(found.summary)
    return sets


def define_objects(
    project: Project,
    labels: Sequence[str],
    sets: Sequence[ObjectSet],
    *,
    complete: bool,
    **options: Any,
) -> None:
    """Add a class with these `options` for each painted label, and for each kind in the `sets`."""
    for name in labels:
        project.define_object(name, label=project.state.label(name).name, **options)
    for found in sets:
        for kind in (kind for kind in found.kinds if kind not in project.object_classes):
            project.define_object(kind, found.definition(kind).parts, **options)
        exchange.import_objects(project, found, complete=complete)


def measure(
    images: Sequence[Path],
    sources: Sequence[ObjectSource],
    reading: dict[str, Any],
    folder: Path,
    overwrite: bool,
    progress: Progress,
) -> Outcome:
    project = Project()
    failed = fill(project, images, (), reading, progress, sources)
    sets = read_objects(project, sources, failed, progress)
    tables = exchange.measure_objects(project.state, *sets, progress=progress)
    measured = {name for found in sets for name in found.by_image}
    for name in project.images.keys() - measured:
        failed[name] = f"No mask or GeoJSON is named after {name}."
    rows = {name: table.to_dict("records") for name, table in tables.items()}
    tables |= {name: data_frame(own, ()) for name, own in group_tables(rows).items()}
    summaries = save_tables(tables, folder, overwrite=overwrite)
    return exchange.Outcome({name: [] for name in measured}, failed=failed, summaries=summaries)


def export(
    project: Project,
    folder: Path,
    files: Outputs,
    reporting: Mapping[str, Any],
    overwrite: bool,
    model: Path | None,
    progress: Progress,
) -> Outcome:
    result = propagated(project, progress)
    outcome = exchange.export(
        result, folder, files, overwrite=overwrite, progress=progress, **reporting
    )
    if model:
        result.save_model(model)
    return outcome


def score(
    project: Project,
    truth: list[Path],
    background: bool,
    objects: bool | str | None,
    progress: Progress,
) -> Scorecard:
    result = propagated(project, progress)
    return exchange.score(result, truth, background=background, objects=objects, progress=progress)


def save_tables(tables: Mapping[str, pd.DataFrame], folder: Path, *, overwrite: bool) -> list[Path]:
    writers = {name: partial(exchange.write_csv, table=table) for name, table in tables.items()}
    maker = digest(*(table.to_csv() for table in tables.values()))
    return save_summaries(folder, writers, maker, overwrite=overwrite)


def demo(folder: Path, progress: Progress) -> Outcome:
    from ..exchange.pictures import contact_sheet
    from ..samples import demo_project

    result = demo_project().propagate(progress)
    outcome = exchange.export(result, folder, report=True, progress=progress)
    sheet = partial(contact_sheet(result).save, format="PNG")
    outcome.summaries += save_summaries(folder, {"overview.png": sheet}, "demo")
    return outcome
