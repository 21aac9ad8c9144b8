"""Writing the outputs of many images into a folder: from a result, or from a saved model."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from natsort import natsorted

from ..atomic import new_folder
from ..errors import InputError
from ..folders import APP
from ..images import Image, find_images, open_image
from ..images.files import image_name, positions_in
from ..images.identity import digest, located
from ..parallel import Progress, parallel_map, silent
from ..project.encoding import Encoder
from ..project.model import Model
from .filenames import image_stem, safe_name
from .ledger import Ledger, Receipt, without_outputs
from .outputs import AREAS, OBJECTS, Outputs, table_rows
from .scheduling import run_tasks
from .tables import Row, legend_rows, write_csv

if TYPE_CHECKING:
    from ..project.result import Result
    from ..project.state import Label, State

logger = logging.getLogger(__name__)

_LEGEND = "labels.csv"
_REPORT = "report.html"


@dataclass
class Outcome:
    """What became of each input."""

    written: dict[str, list[Path]] = field(default_factory=dict)
    already_done: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """A sentence for each."""
    summaries: list[Path] = field(default_factory=list)
    """The tables and the report."""

    @property
    def sentence(self) -> str:
        counts = {"already done": len(self.already_done), "failed": len(self.failed)}
        rest = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
        return f"{len(self.written):,} image{'s' * (len(self.written) != 1)} written{rest}."


def find_inputs(paths: Iterable[str | PathLike]) -> tuple[list[Path], dict[str, str]]:
    """List the images in files and folders, each once and less our own outputs.

    Also returns a sentence for each path that does not exist or holds no image.
    """
    found: dict[Path, Path] = {}
    problems = {}
    for path in paths:
        try:
            images = find_images(path)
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
    jobs = [_Job(i.name, i.name, i.path, partial(_of_result, result, i)) for i in chosen]
    inputs = [image.path for image in state.images.values() if image.path]
    with Ledger.open(Path(folder), _state_digest(state), inputs) as ledger:
        result.objects.apprentice(progress)  # Here, where learning can show its progress.
        sources = {f"image {job.name}": job for job in jobs}
        _run(ledger, sources, outputs, outcome, overwrite, progress)
        tables = _write_tables(ledger, state.labels.values(), outcome)
        if report:
            from .report import write_page  # Only a report waits for pandas and Jinja.

            names = [image.name for image in chosen if image.name not in outcome.failed]
            write = partial(
                write_page, result=result, images=names, tables=tables, progress=progress
            )
            outcome.summaries += _publish_summary(ledger, _REPORT, write)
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
    and `channels`, as in `open_image`.
    """
    model = model if isinstance(model, Model) else Model.load(model)
    paths, problems = find_inputs(inputs)
    if not paths:
        raise InputError(next(iter(problems.values()), "There are no images but earlier outputs."))
    outcome = Outcome(failed=problems)
    with Ledger.open(Path(folder), _maker_digest(model), paths) as ledger:
        # Workers load this copy, which nobody can change in mid-run.
        shared = ledger.scratch / "model" if scheduler else None
        if shared:
            model.save(shared)
        sources = {}
        held = parallel_map(_positions, paths, progress, "Opening images")
        for path, positions in zip(paths, held, strict=True):
            for position in positions:
                name = image_name(path, position)
                how = reading | {"position": position}
                answer = partial(_of_file, shared or model, located(path), how)
                job = _Job(str(path.parent / name), name, path, answer)
                sources[ledger.source_of(path, position)] = job
        _run(ledger, sources, outputs, outcome, overwrite, progress, scheduler)
        _write_tables(ledger, model.label_table.values(), outcome)
    return outcome


def save_summaries(
    folder: str | PathLike,
    writers: Mapping[str, Callable[[Path], object]],
    maker: str,
    *,
    overwrite: bool = False,
) -> list[Path]:
    """Add files such as "scores.csv" to an output folder, under the same rules as `export`."""
    with Ledger.open(Path(folder), maker, ()) as ledger:
        if not overwrite:
            ledger.check_maker(writers)
        return [p for name, w in writers.items() for p in _publish_summary(ledger, name, w)]


_Opened = tuple[Image, Callable[[], "Result"]]
"""An image, and the way to its result, which a finished image never takes."""


class _Job(NamedTuple):
    name: str
    """In the `Outcome`."""
    image: str
    path: Path | None
    open: Callable[[], _Opened]

    @property
    def stems(self) -> tuple[str, str]:
        """What its outputs are called, and what if another input is called the same."""
        stem = image_stem(self.image)
        return stem, safe_name(f"{self.path.absolute().parent.name}_{stem}") if self.path else stem


class _Draft(NamedTuple):
    folder: Path
    version: str | None
    tables: dict[str, list[Row]]


def _positions(path: Path) -> Sequence[int | None]:
    try:
        return positions_in(path)
    except InputError:
        return [None]  # Its task fails in turn, and is listed like any other.


def _of_result(result: Result, image: Image) -> _Opened:
    return image, lambda: result


def _of_file(model: Model | Path, path: Path, reading: Mapping[str, Any]) -> _Opened:
    image = open_image(path, **reading)
    return image, lambda: (_loaded(model) if isinstance(model, Path) else model).apply(image)


@lru_cache(1)
def _loaded(path: Path) -> Model:
    return Model.load(path)


def _draft(
    job: _Job, outputs: Outputs, scratch: Path, done: str | None, progress: Progress
) -> _Draft | None:
    """Write one image's files into a new folder in `scratch`, unless its version is `done`."""
    image, answer = job.open()
    current = _image_digest(image)
    if current and current == done:
        return None
    result, folder = answer(), new_folder(scratch)
    outputs.write(result, image.name, folder, progress)
    return _Draft(folder, current, table_rows(result, image.name, progress))


def _run(
    ledger: Ledger,
    jobs: Mapping[str, _Job],
    outputs: Outputs,
    outcome: Outcome,
    overwrite: bool,
    progress: Progress,
    scheduler: str | None = None,
) -> None:
    if not overwrite:
        ledger.check_maker([*jobs, AREAS, OBJECTS, _LEGEND, _REPORT])
    ledger.name_sources({source: job.stems for source, job in jobs.items()})
    sources, tasks = list(jobs), []
    for source, job in jobs.items():
        receipt = ledger.finished(source, outputs.kinds)
        done = receipt.version if receipt else None
        tasks.append(partial(_draft, job, outputs, ledger.scratch, done))

    def deliver(index: int, draft: _Draft | Exception | None) -> None:
        source = sources[index]
        name = jobs[source].name
        if isinstance(draft, Exception):
            outcome.failed[name] = _sentence(draft, name)
            ledger.receipts.pop(source, None)  # Its earlier rows may no longer hold.
        elif draft is None:
            outcome.already_done.append(name)
        else:
            kinds = sorted(outputs.kinds)
            receipt = Receipt(source, ledger.maker, draft.version, kinds, draft.tables)
            outcome.written[name] = ledger.publish(receipt, draft.folder)

    run_tasks(tasks, deliver, "Labelling images", progress, scheduler)


def _write_tables(
    ledger: Ledger, labels: Iterable[Label], outcome: Outcome
) -> dict[str, list[Row]]:
    """Tabulate all that this model has written into the folder, in earlier runs too."""
    tables = {_LEGEND: legend_rows(labels)}
    for receipt in natsorted(ledger.receipts.values(), lambda each: each.source):
        for name, rows in receipt.tables.items() if receipt.maker == ledger.maker else ():
            tables.setdefault(name, []).extend(row | {"output": receipt.stem} for row in rows)
    for name in filter(tables.get, tables):
        outcome.summaries += _publish_summary(ledger, name, partial(write_csv, table=tables[name]))
    return tables


def _publish_summary(ledger: Ledger, name: str, write: Callable[[Path], object]) -> list[Path]:
    stem, ending = name.split(".")
    folder = new_folder(ledger.scratch)
    write(folder / ending)
    ledger.name_sources({name: (stem, stem)})
    return ledger.publish(Receipt(name, ledger.maker), folder)


def _sentence(error: Exception, name: str) -> str:
    if isinstance(error, InputError):
        return str(error)
    logger.debug("%s failed.", name, exc_info=error)
    return f"{name} failed ({type(error).__name__}: {error})."


def _image_digest(image: Image) -> str | None:
    return image.version and digest(image.version, repr((image.pixel_size, image.z_spacing)))


def _state_digest(state: State) -> str:
    images: Any = {name: _image_digest(image) for name, image in state.images.items()}
    return _maker_digest(replace(state, images=images))


def _maker_digest(maker: State | Model) -> str:
    return digest(version(APP), Encoder().encode(maker).text)
