"""Writing the outputs of many images into a folder: from a result, or from a saved model."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ..atomic import WriteError, new_folder
from ..errors import InputError
from ..folders import APP
from ..images import Image, find_images, open_image
from ..images.files import image_name, positions_in
from ..images.identity import digest, located
from ..parallel import Progress, parallel_map, silent
from ..project.model import Model
from ..project.storage.encoding import Encoder
from .filenames import image_stem, safe_name
from .ledger import Ledger
from .moved_inputs import follow_moves, stale_sources
from .outcome import NEARLY_ALL, Outcome
from .outputs import AREAS, Outputs
from .receipts import Receipt, without_outputs
from .scheduling import run_tasks
from .summaries import REPORT, SUMMARIES, update_summary, write_tables

if TYPE_CHECKING:
    from ..project.result import Result
    from ..project.state import State

logger = logging.getLogger(__name__)

_OUTPUT_FORMAT = "3"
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
            problems[str(path)] = _sentence(error, str(path))
    return without_outputs(found.values()), problems


def export(
    result: Result,
    folder: str | PathLike,
    outputs: Outputs = Outputs(),  # noqa: B008  (it is frozen)
    *,
    images: Iterable[str] | None = None,
    report: bool = False,
    overwrite: bool = False,
    progress: Progress = silent,
) -> Outcome:
    """Write the `outputs` of a project's images, the tables, and if asked the report.

    An export of the same project resumes. One of other examples or settings is refused, unless
    `overwrite` is set. No other file in the folder is ever replaced.
    """
    state, outcome = result.state, Outcome()
    if not any(
        (state.examples, state.memories, state.finished, state.categories, result.objects.kinds)
    ):
        raise InputError("There is nothing to export yet: mark at least one example.")
    chosen = [state.image(name) for name in (state.images if images is None else images)]
    jobs = {
        f"image {i.name}": _Job(i.name, i.name, i.path, partial(_of_result, result, i))
        for i in chosen
    }
    inputs = [image.path for image in state.images.values() if image.path]
    with Ledger.open(Path(folder), _state_digest(state), inputs) as ledger:
        result.objects.apprentice(progress)  # Here, where learning can show its progress.
        if not overwrite:
            ledger.check_maker([*jobs, *SUMMARIES])
        try:
            _run(ledger, jobs, outputs, outcome, progress)
        finally:
            tables = write_tables(ledger, state.labels.values(), outcome)
        if report:
            from .report import write_page  # Only a report waits for pandas and Jinja.

            names = [image.name for image in chosen if image.name not in outcome.failed]
            write = partial(
                write_page, result=result, images=names, tables=tables, progress=progress
            )
            update_summary(ledger, REPORT, write, outcome)
    return outcome


def apply_model(
    model: Model | str | PathLike,
    inputs: Iterable[str | PathLike],
    folder: str | PathLike,
    outputs: Outputs = Outputs(),  # noqa: B008
    *,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = silent,
    **reading: Any,
) -> Outcome:
    """Label files and folders of images with a model, going on past those that fail.

    Run again, it does only what is missing or whose input has changed. `scheduler` is the address
    of a Dask cluster whose workers see the same files. `reading` overrides `axes`, `pixel_size`
    and `channels`, or reads folders of `slices` as volumes, as in `open_image`.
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
            _run(ledger, jobs, outputs, outcome, progress, scheduler)
        finally:
            write_tables(ledger, model.label_table.values(), outcome)
    return outcome


class _Opened(NamedTuple):
    image: Image
    version: str | None
    result: Callable[[], Result]
    """An image that is done never needs it."""


class _Job(NamedTuple):
    name: str
    """In the `Outcome`."""
    image: str
    path: Path | None
    open: Callable[[], _Opened]
    location: str = ""
    """Of a file that a model is applied to."""

    @property
    def stems(self) -> tuple[str, str]:
        """What its outputs are called, and what if another input is called the same."""
        stem = image_stem(self.image)
        return stem, safe_name(f"{self.path.absolute().parent.name}_{stem}") if self.path else stem


class _Draft(NamedTuple):
    folder: Path
    receipt: Receipt


def _file_jobs(
    ledger: Ledger,
    model: Model | Path,
    paths: Sequence[Path],
    reading: Mapping[str, Any],
    progress: Progress,
) -> dict[str, _Job]:
    """Return by source a job for each position of each file."""
    jobs, held = {}, parallel_map(_positions, paths, progress, "Opening images")
    for path, positions in zip(paths, held, strict=True):
        for position in positions:
            name = image_name(path, position)
            opening = partial(_of_file, model, located(path), {**reading, "position": position})
            job = _Job(str(path.parent / name), name, path, opening, str(path.resolve()))
            jobs[ledger.source_of(path, position)] = job
    return jobs


def _positions(path: Path) -> Sequence[int | None]:
    try:
        return positions_in(path)
    except InputError:
        return [None]  # Its task fails in turn, and is listed like any other.


def _of_result(result: Result, image: Image) -> _Opened:
    # The group is the image's folder, which a relink may have changed.
    version, group = _image_digest(image), result.state.group(image.name)
    return _Opened(image, version and digest(version, group), lambda: result)


def _of_file(model: Model | Path, path: Path, reading: Mapping[str, Any]) -> _Opened:
    image = open_image(path, **reading)

    def result() -> Result:
        return (_loaded(model) if isinstance(model, Path) else model).apply(image)

    return _Opened(image, _image_digest(image), result)


def _fingerprint(job: _Job) -> str | None:
    try:
        return job.open().image.fingerprint
    except InputError:
        return None


@lru_cache(1)
def _loaded(path: Path) -> Model:
    return Model.load(path)


def _draft(
    job: _Job, blank: Receipt, outputs: Outputs, scratch: Path, progress: Progress
) -> _Draft | None:
    """Write one image's files into a new folder in `scratch`, and fill in its receipt.

    The `blank` receipt has the version that is done already, if one is. That gives None.
    """
    image, current, answer = job.open()
    if current and current == blank.version:
        return None
    result, folder = answer(), new_folder(scratch)
    receipt = replace(
        blank,
        version=current,
        tables=outputs.write(result, image.name, folder, progress),
        location=job.location,
        fingerprint=image.fingerprint,
        position=image.position,
    )
    return _Draft(folder, receipt)


def _run(
    ledger: Ledger,
    jobs: Mapping[str, _Job],
    outputs: Outputs,
    outcome: Outcome,
    progress: Progress,
    scheduler: str | None = None,
) -> None:
    ledger.name_sources({source: job.stems for source, job in jobs.items()})
    sources, tasks = list(jobs), []
    for source, job in jobs.items():
        done = ledger.finished(source, outputs.kinds)
        blank = Receipt(source, ledger.maker, done.version if done else None, sorted(outputs.kinds))
        tasks.append(partial(_draft, job, blank, outputs, ledger.scratch))

    def deliver(index: int, draft: _Draft | Exception | None) -> None:
        source = sources[index]
        name = jobs[source].name
        if isinstance(draft, _Draft):
            try:
                outcome.written[name] = ledger.publish(draft.receipt, draft.folder)
            except WriteError as error:
                draft = error
        if isinstance(draft, Exception):
            outcome.failed[name] = _sentence(draft, name)
            ledger.withdraw(source)  # Its earlier rows may no longer hold.
            return
        if draft is None:
            outcome.already_done.append(name)
        if (share := _unlabelled_share(ledger.receipts[source])) >= NEARLY_ALL:
            outcome.unlabelled[name] = share

    run_tasks(tasks, deliver, "Labelling images", progress, scheduler)


def _unlabelled_share(receipt: Receipt) -> float:
    rows = receipt.tables.get(AREAS, [])
    pixels = [
        (row.get("value"), row["pixels"]) for row in rows if isinstance(row.get("pixels"), int)
    ]
    whole = sum(count for _, count in pixels)
    return sum(count for value, count in pixels if value == 0) / whole if whole else 0.0


def _sentence(error: Exception, name: str) -> str:
    if isinstance(error, InputError):
        return str(error)
    logger.debug("%s failed.", name, exc_info=error)
    return f"{name} failed ({type(error).__name__}: {error})."


def _image_digest(image: Image) -> str | None:
    placement = image.pixel_size, image.z_spacing, image.time_step, image.translation
    return image.version and digest(image.version, repr(placement))


def _state_digest(state: State) -> str:
    images: Any = {name: _image_digest(image) for name, image in state.images.items()}
    return _maker_digest(replace(state, images=images))


def _maker_digest(maker: State | Model) -> str:
    return digest(version(APP), _OUTPUT_FORMAT, Encoder().encode(maker).text)
