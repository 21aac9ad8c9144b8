"""Writing the outputs of many images into a folder: from a result, or from a saved model."""

from __future__ import annotations

import logging
import math
import os
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from cachetools import LRUCache, cached

from ..atomic import WriteError, new_folder
from ..errors import InputError
from ..folders import APP
from ..images import Image, find_images, open_image
from ..images.files import image_name, positions_in
from ..images.identity import digest, located
from ..parallel import Progress, parallel_map, silent
from ..project.model import Model
from ..project.storage.encoding import Encoder
from .blocks import Blocks, split
from .filenames import image_stem, safe_name
from .ledger import Ledger, Workplace
from .moved_inputs import follow_moves, stale_sources
from .outcome import NEARLY_ALL, Outcome
from .outputs import Outputs
from .previews import packed_preview
from .raster import PlaneTile
from .receipts import Receipt, without_outputs
from .scheduling import Task, run_tasks, worker_count
from .summaries import REPORT, SUMMARIES, update_summary, write_tables
from .tables import AREAS, DOUBTS, Tables, check_unchanged

if TYPE_CHECKING:
    from ..project.result import Result
    from ..project.state import State

logger = logging.getLogger(__name__)

_OUTPUT_FORMAT = "4"
"""Raise it when files or tables change their layout, so that no old one is taken for done."""
USUAL_WORKERS = 8
"""How many to expect of a cluster whose jobs are still in the queue."""
_one_block_at_a_time = threading.Lock()
"""A block uses all of a worker's cores, and several would push each other out of its caches."""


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
            _run(ledger, jobs, outputs, outcome, progress, scheduler)
        finally:
            tables = write_tables(ledger, model.label_table.values(), outcome)
        done = {source: job for source, job in jobs.items() if job.name not in outcome.failed}
        if report and done:
            first = next(iter(done.values()))
            _report(ledger, first.open().result, done, tables, histograms, outcome, progress)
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
    check_unchanged(image)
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


@cached(LRUCache(1), key=lambda key, _: key)
def _kept(key: object, opened: _Opened) -> Result:
    """A worker's blocks of one image share a result, and so the features along their edges."""
    return opened.result()


class _Task(NamedTuple):
    """The work on one image, which can be sent to a worker."""

    job: _Job
    blank: Receipt
    """It has the version that is done already, if one is."""
    outputs: Outputs
    place: Workplace

    def start(self, parts: int, progress: Progress) -> _Draft | list[list[PlaneTile]] | None:
        """Return None if the image is done already, or else its draft.

        If it should be shared out in some `parts`, return its blocks, to `fill` and then `finish`.
        """
        opened = self.job.open()
        if opened.version and opened.version == self.blank.version:
            return None
        blocks = self._blocks(opened, shared=False)
        result, name = blocks.result, opened.image.name
        if parts and result.state.labels and len(shares := split(result, name, parts)) > 1:
            return shares
        return self._draft(opened, blocks, progress)

    def fill(self, block: list[PlaneTile], progress: Progress) -> None:
        opened = self.job.open()
        kept = partial(_kept, (self.place, opened.version), opened)
        with _one_block_at_a_time:
            self._blocks(opened._replace(result=kept), shared=True).fill(progress, block)

    def finish(self, progress: Progress) -> _Draft:
        opened = self.job.open()
        return self._draft(opened, self._blocks(opened, shared=True), progress)

    def _blocks(self, opened: _Opened, *, shared: bool) -> Blocks:
        folder = self.place.blocks(opened.version and f"{self.blank.maker} {opened.version}")
        return self.outputs.blocks(opened.result(), opened.image.name, folder, shared=shared)

    def _draft(self, opened: _Opened, blocks: Blocks, progress: Progress) -> _Draft:
        """Write the image's files into a new folder, and fill in its receipt."""
        folder = new_folder(self.place.scratch)
        tables = self.outputs.write(blocks, folder, progress)
        plane = next((row["plane"] for row in tables[DOUBTS]), opened.image.planes // 2)
        receipt = replace(
            self.blank,
            version=opened.version,
            tables=tables,
            location=self.job.location,
            fingerprint=opened.image.fingerprint,
            position=opened.image.position,
            preview=packed_preview(blocks, plane) if blocks.result.state.labels else "",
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
    tasks = []
    for source, job in jobs.items():
        done = ledger.finished(source, outputs.kinds)
        blank = Receipt(source, ledger.maker, done.version if done else None, sorted(outputs.kinds))
        tasks.append(_Task(job, blank, outputs, Workplace(ledger.scratch, source)))
    shared: list[tuple[_Task, list]] = []

    def deliver(task: _Task, answer: _Draft | list | Exception | None) -> None:
        source, name = task.blank.source, task.job.name
        if isinstance(answer, list):
            shared.append((task, answer))
            return
        if isinstance(answer, _Draft):
            try:
                outcome.written[name] = ledger.publish(answer.receipt, answer.folder)
            except WriteError as error:
                answer = error
        if isinstance(answer, Exception):
            outcome.failed[name] = _sentence(answer, name)
            ledger.withdraw(source)  # Its earlier rows may no longer hold.
            return
        task.place.clear()
        if answer is None:
            outcome.already_done.append(name)
        if (share := _unlabelled_share(ledger.receipts[source])) >= NEARLY_ALL:
            outcome.unlabelled[name] = share

    def run(
        steps: Sequence[tuple[_Task, Task]], activity: str, *, errors_only: bool = False
    ) -> None:
        def each(index: int, answer: Any) -> None:
            if answer or not errors_only:
                deliver(steps[index][0], answer)

        if steps:
            run_tasks([step for _, step in steps], each, activity, progress, scheduler)

    workers = (worker_count(scheduler) or USUAL_WORKERS) if scheduler else 0
    parts = math.ceil(2 * workers / max(len(tasks), 1))
    run([(task, partial(task.start, parts)) for task in tasks], "Labelling images")
    steps = [(task, partial(task.fill, block)) for task, blocks in shared for block in blocks]
    run(steps, "Labelling blocks", errors_only=True)
    filled = [task for task, _ in shared if task.job.name not in outcome.failed]
    run([(task, task.finish) for task in filled], "Writing images")


def _report(
    ledger: Ledger,
    result: Callable[[], Result],
    jobs: Mapping[str, _Job],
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
