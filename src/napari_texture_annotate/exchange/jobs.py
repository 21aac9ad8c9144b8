"""Running the jobs of a batch, here or on a cluster, and publishing what each has written."""

from __future__ import annotations

import logging
import math
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from cachetools import LRUCache, cached

from ..atomic import WriteError, new_folder
from ..errors import InputError
from ..images import Image
from ..parallel import Progress
from .blocks import Blocks, split
from .filenames import image_stem, safe_name
from .ledger import Ledger, Workplace
from .outcome import NEARLY_ALL, Outcome
from .outputs import Outputs
from .previews import packed_preview
from .raster import PlaneTile
from .receipts import Receipt
from .scheduling import Task, run_tasks, worker_count
from .tables import AREAS, DOUBTS

if TYPE_CHECKING:
    from ..project.result import Result

logger = logging.getLogger(__name__)

USUAL_WORKERS = 8
"""How many to expect of a cluster whose jobs are still in the queue."""
_one_block_at_a_time = threading.Lock()
"""A block uses all of a worker's cores, and several would push each other out of its caches."""


class Opened(NamedTuple):
    image: Image
    version: str | None
    result: Callable[[], Result]
    """An image that is done never needs it."""


class Job(NamedTuple):
    """One image of a batch."""

    name: str
    """In the `Outcome`."""
    image: str
    path: Path | None
    open: Callable[[], Opened]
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


@cached(LRUCache(1), key=lambda key, _: key)
def _kept(key: object, opened: Opened) -> Result:
    """A worker's blocks of one image share a result, and so the features along their edges."""
    return opened.result()


class _Task(NamedTuple):
    """The work on one image, which can be sent to a worker."""

    job: Job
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

    def _blocks(self, opened: Opened, *, shared: bool) -> Blocks:
        folder = self.place.blocks(opened.version and f"{self.blank.maker} {opened.version}")
        return self.outputs.blocks(opened.result(), opened.image.name, folder, shared=shared)

    def _draft(self, opened: Opened, blocks: Blocks, progress: Progress) -> _Draft:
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


def run_jobs(
    ledger: Ledger,
    jobs: Mapping[str, Job],
    outputs: Outputs,
    outcome: Outcome,
    progress: Progress,
    scheduler: str | None = None,
) -> None:
    """Write the outputs of the jobs, by source, that are not done, and fill in the `outcome`."""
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
            outcome.failed[name] = failure_sentence(answer, name)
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


def _unlabelled_share(receipt: Receipt) -> float:
    rows = receipt.tables.get(AREAS, [])
    pixels = [
        (row.get("value"), row["pixels"]) for row in rows if isinstance(row.get("pixels"), int)
    ]
    whole = sum(count for _, count in pixels)
    return sum(count for value, count in pixels if value == 0) / whole if whole else 0.0


def failure_sentence(error: Exception, name: str) -> str:
    if isinstance(error, InputError):
        return str(error)
    logger.debug("%s failed.", name, exc_info=error)
    return f"{name} failed ({type(error).__name__}: {error})."
