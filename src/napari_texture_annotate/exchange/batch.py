"""Writing the outputs of many images into a folder: from a result, or from a saved model."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..folders import APP
from ..images import Image, find_images, open_image
from ..images.files import image_name, positions_in
from ..images.identity import digest, located
from ..parallel import Progress, parallel_map, silent
from ..project.model import Model
from ..project.storage.encoding import Encoder
from .jobs import Job, Opened, failure_sentence, run_jobs
from .ledger import Ledger
from .moved_inputs import follow_moves, stale_sources
from .outcome import Outcome
from .outputs import Outputs
from .receipts import without_outputs
from .summaries import REPORT, SUMMARIES, update_summary, write_tables
from .tables import Tables, check_unchanged

if TYPE_CHECKING:
    from ..project.result import Result
    from ..project.state import State

_OUTPUT_FORMAT = "4"
"""Raise it when files or tables change their layout, so that no old one is taken for done."""


def find_inputs(
    paths: Iterable[str | PathLike], *, slices: bool = False
) -> tuple[list[Path], dict[str, str]]:
    """List the images in files and folders, each once and less our own outputs.

    Also returns a sentence for each path that does not exist or holds no image.
    """
    found: dict[Path, Path] = {}
    problems = {}
    for path in paths:
        try:
            images = find_images(path, slices=slices)
            if not images:
                raise InputError(f"There are no images in {path}.")
            found |= {image.resolve(): image for image in images}
        except (InputError, OSError) as error:
            problems[str(path)] = failure_sentence(error, str(path))
    return without_outputs(found.values()), problems


def export(
    result: Result,
    folder: str | PathLike,
    outputs: Outputs = Outputs(),  # noqa: B008  (it is frozen)
    *,
    images: Iterable[str] | None = None,
    report: bool = False,
    histograms: Iterable[str] = (),
    overwrite: bool = False,
    progress: Progress = silent,
) -> Outcome:
    """Write the `outputs` of a project's images, the tables, and if asked the report.

    An export of the same project resumes. One of other examples or settings is refused, unless
    `overwrite` is set. No other file in the folder is ever replaced. `histograms` are object
    measures for the report to show, besides the usual ones.
    """
    state, outcome = result.state, Outcome()
    if not any(
        (state.examples, state.memories, state.finished, state.categories, result.objects.kinds)
    ):
        raise InputError("There is nothing to export yet: mark at least one example.")
    chosen = [state.image(name) for name in (state.images if images is None else images)]
    jobs = {
        f"image {i.name}": Job(i.name, i.name, i.path, partial(_of_result, result, i))
        for i in chosen
    }
    inputs = [image.path for image in state.images.values() if image.path]
    with Ledger.open(Path(folder), _state_digest(state), inputs) as ledger:
        result.objects.learn_all(progress)  # Here, where learning can show its progress.
        if not overwrite:
            ledger.check_maker([*jobs, *SUMMARIES])
        try:
            run_jobs(ledger, jobs, outputs, outcome, progress)
        finally:
            tables = write_tables(ledger, state.labels.values(), outcome)
        if report:
            done = {name: job for name, job in jobs.items() if job.name not in outcome.failed}
            wanted = {job.image for job in done.values()}
            own = {n: [r for r in rows if r.get("image") in wanted] for n, rows in tables.items()}
            _report(ledger, lambda: result, done, own, histograms, outcome, progress)
    return outcome


def apply_model(
    model: Model | str | PathLike,
    inputs: Iterable[str | PathLike],
    folder: str | PathLike,
    outputs: Outputs = Outputs(),  # noqa: B008
    *,
    scheduler: str | None = None,
    report: bool = False,
    histograms: Iterable[str] = (),
    overwrite: bool = False,
    progress: Progress = silent,
    **reading: Any,
) -> Outcome:
    """Label files and folders of images with a model, going on past those that fail.

    Run again, it does only what is missing or whose input has changed. `scheduler` is the address
    of a Dask cluster whose workers see the same files, and share the blocks of a large image.
    `report` and `histograms` are as in `export`. `reading` overrides `axes`, `pixel_size` and
    `channels`, or reads folders of `slices` as volumes, as in `open_image`.
    """
    model = model if isinstance(model, Model) else Model.load(model)
    paths, problems = find_inputs(inputs, slices=reading.get("slices", False))
    if not paths:
        raise InputError(next(iter(problems.values()), "There are no images but earlier outputs."))
    outcome = Outcome(failed=problems)
    with Ledger.open(Path(folder), _maker_digest(model), paths) as ledger:
        # Workers load this copy, which nobody can change in mid-run.
        shared = ledger.scratch / "model" if scheduler else None
        if shared:
            model.save(shared)
        jobs = _file_jobs(ledger, shared or model, paths, reading, progress)
        files = {source: Path(job.location) for source, job in jobs.items()}
        follow_moves(ledger, files, lambda source: _fingerprint(jobs[source]))
        if not overwrite:
            ledger.check_maker([*jobs, *SUMMARIES])
        for source in stale_sources(ledger, files):
            if (receipt := ledger.receipts[source]).tables and receipt.maker == ledger.maker:
                outcome.deleted += [] if os.path.lexists(receipt.location) else [receipt.location]
                ledger.withdraw(source)
        try:
            run_jobs(ledger, jobs, outputs, outcome, progress, scheduler)
        finally:
            tables = write_tables(ledger, model.label_table.values(), outcome)
        done = {source: job for source, job in jobs.items() if job.name not in outcome.failed}
        if report and done:
            first = next(iter(done.values()))
            _report(ledger, first.open().result, done, tables, histograms, outcome, progress)
    return outcome


def _file_jobs(
    ledger: Ledger,
    model: Model | Path,
    paths: Sequence[Path],
    reading: Mapping[str, Any],
    progress: Progress,
) -> dict[str, Job]:
    """Return by source a job for each position of each file."""
    jobs, held = {}, parallel_map(_positions, paths, progress, "Opening images")
    for path, positions in zip(paths, held, strict=True):
        for position in positions:
            name = image_name(path, position)
            opening = partial(_of_file, model, located(path), {**reading, "position": position})
            job = Job(str(path.parent / name), name, path, opening, str(path.resolve()))
            jobs[ledger.source_of(path, position)] = job
    return jobs


def _positions(path: Path) -> Sequence[int | None]:
    try:
        return positions_in(path)
    except InputError:
        return [None]  # Its task fails in turn, and is listed like any other.


def _of_result(result: Result, image: Image) -> Opened:
    check_unchanged(image)
    # The group is the image's folder, which a relink may have changed.
    version, group = _image_digest(image), result.state.group(image.name)
    return Opened(image, version and digest(version, group), lambda: result)


def _of_file(model: Model | Path, path: Path, reading: Mapping[str, Any]) -> Opened:
    image = open_image(path, **reading)

    def result() -> Result:
        return (_loaded(model) if isinstance(model, Path) else model).apply(image)

    return Opened(image, _image_digest(image), result)


def _fingerprint(job: Job) -> str | None:
    try:
        return job.open().image.fingerprint
    except InputError:
        return None


@lru_cache(1)
def _loaded(path: Path) -> Model:
    return Model.load(path)


def _report(
    ledger: Ledger,
    result: Callable[[], Result],
    jobs: Mapping[str, Job],
    tables: Tables,
    histograms: Iterable[str],
    outcome: Outcome,
    progress: Progress,
) -> None:
    from .report import Key, Shown, write_page  # Only a report waits for Jinja and matplotlib.

    sources = {ledger.receipts[source].stem: source for source in jobs}

    def shown(key: Key) -> Shown | None:
        if (source := sources.get(key[1])) is None:
            return None  # It is of an earlier run, which may have read it in another way.
        opened = jobs[source].open()
        return Shown(opened.result(), opened.image.name, ledger.receipts[source].preview)

    def write(path: Path) -> None:
        write_page(path, result(), tables, shown, histograms, progress)

    update_summary(ledger, REPORT, write, outcome)


def _image_digest(image: Image) -> str | None:
    placement = image.pixel_size, image.z_spacing, image.time_step, image.translation
    return image.version and digest(image.version, repr(placement))


def _state_digest(state: State) -> str:
    images: Any = {name: _image_digest(image) for name, image in state.images.items()}
    return _maker_digest(replace(state, images=images))


def _maker_digest(maker: State | Model) -> str:
    return digest(version(APP), _OUTPUT_FORMAT, Encoder().encode(maker).text)
