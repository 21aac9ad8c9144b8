"""Running independent tasks through Dask: on threads, or on a `distributed` cluster."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import dask.threaded
from dask.system import CPU_COUNT

from ..errors import InputError
from ..parallel import Progress, silent

if TYPE_CHECKING:
    from distributed import Client

Answer = TypeVar("Answer")
Task = Callable[[Progress], Answer]

CONNECT_SECONDS = 10
_STEPS = 100
"""Steps of progress in one task, so that the bar moves during a lone slide too."""


def run_tasks(
    tasks: Sequence[Task[Answer]],
    deliver: Callable[[int, Answer | Exception], None],
    activity: str,
    progress: Progress = silent,
    scheduler: str | None = None,
) -> None:
    """Call `deliver(index, answer)` on this thread as each task ends, with its error if it failed.

    On the cluster at the address `scheduler`, a task may run twice, if its worker dies.
    """
    steps, lock, ended = [0] * len(tasks), threading.Lock(), threading.Event()
    done = total = 0

    def advance(index: int, _: str, part: int, whole: int) -> None:
        nonlocal total
        if ended.is_set():
            raise CancelledError
        with lock:
            gain = max(_STEPS * part // max(whole, 1) - steps[index], 0)
            steps[index], total = steps[index] + gain, total + gain
            progress(f"{activity}: {done:,} of {len(tasks):,}", total, _STEPS * len(tasks))

    def finish(index: int, answer: Answer | Exception) -> None:
        nonlocal done
        deliver(index, answer)
        done += 1
        advance(index, "", 1, 1)

    progress(activity, 0, _STEPS * len(tasks))
    if scheduler:
        _on_cluster(tasks, finish, scheduler)
        return
    graph = {
        index: (partial(_attempt, task, partial(advance, index)),)
        for index, task in enumerate(tasks)
    }
    after_each = (None, None, None, lambda index, answer, *_: finish(index, answer), None)
    # A pool of our own, so that no task outlives an interrupt.
    with ThreadPoolExecutor(CPU_COUNT) as pool:
        try:
            dask.threaded.get(graph, list(graph), pool=pool, callbacks=[after_each])  # type: ignore[arg-type]
        finally:
            ended.set()


def _attempt(task: Task[Answer], progress: Progress = silent) -> Answer | Exception:
    try:
        return task(progress)
    except Exception as error:
        return error.with_traceback(None)  # Its frames would keep the image's pixels alive.


def worker_count(address: str) -> int:
    """Return how many workers a cluster has now."""
    with _client(address) as client:
        return len(client.nthreads())


def _client(address: str) -> Client:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "A cluster needs the extra: pip install 'napari-texture-annotate[cluster]'."
        ) from error
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}.") from error


def _on_cluster(tasks: Sequence[Task], finish: Callable[[int, Any], None], address: str) -> None:
    with _client(address) as client:
        from distributed import KilledWorker, as_completed

        futures = client.map(_attempt, tasks, pure=False)
        indices = {future.key: index for index, future in enumerate(futures)}
        for future in as_completed(futures, loop=client.loop):
            try:
                answer = future.result()
            except KilledWorker:
                answer = InputError("Each worker that tried it died, perhaps for lack of memory.")
            except (CancelledError, OSError) as error:  # A task's own errors are its answer.
                raise InputError(
                    f"The Dask scheduler at {address} was lost: run this again, and it will go "
                    "on from here."
                ) from error
            finish(indices[future.key], answer)
            future.release()  # Or Dask would compute it again when its worker dies.
