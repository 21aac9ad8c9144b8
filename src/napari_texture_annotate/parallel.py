"""Spreading work over the cores, and reporting how far it has come."""

from __future__ import annotations

import functools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

from dask.system import CPU_COUNT
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Answer = TypeVar("Answer")

Progress = Callable[[str, int, int], None]
"""Called with (what is going on, steps done, steps in all). It may raise, to cancel the work."""

_THREAD_NAME = "texture-annotate"
_PATIENCE_S = 0.002
_pool = ThreadPoolExecutor(CPU_COUNT, _THREAD_NAME)


def silent(activity: str, done: int, total: int) -> None:
    """The `Progress` of a caller who does not care."""


def stream(function: Callable[[Item], Answer], items: Iterable[Item]) -> Iterator[Answer]:
    """Map on all cores, in order, holding only a few answers at a time."""
    if threading.current_thread().name.startswith(_THREAD_NAME):
        # The cores are taken already.
        yield from map(function, items)
        return
    pending: deque[tuple[Future[Answer], Item]] = deque()

    def oldest() -> Answer:
        future, item = pending.popleft()
        # The pool may be busy with another job, or even waiting for a lock that this thread holds.
        started = wait([future], _PATIENCE_S).done or not future.cancel()
        return future.result() if started else function(item)

    try:
        for item in items:
            pending.append((_pool.submit(function, item), item))
            if len(pending) > 4 * CPU_COUNT:
                yield oldest()
        while pending:
            yield oldest()
    finally:
        for future, _ in pending:
            future.cancel()


def parallel_map(
    function: Callable[[Item], Answer],
    items: Sequence[Item],
    progress: Progress = silent,
    activity: str = "",
) -> list[Answer]:
    """Map on all cores. A lone item runs here, which leaves the cores to its own inner work."""
    answers: list[Answer] = []
    progress(activity, 0, len(items))
    for answer in map(function, items) if len(items) == 1 else stream(function, items):
        answers.append(answer)
        progress(activity, len(answers), len(items))
    return answers


@functools.cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy brings a BLAS of its own, which must be found too)

    return ThreadpoolController().select(user_api="blas")


_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_users = 0


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, so that sums repeat exactly and its pool does not fight ours."""
    global _blas_users
    with _blas_lock:
        if _blas_users == 0:
            _blas_limit.enter_context(_blas().limit(limits=1))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if _blas_users == 0:
                _blas_limit.close()


def together(*steps: Callable[[], Any]) -> list[Any]:
    """Run a few different steps at once, and return their answers. The first runs here."""
    if threading.current_thread().name.startswith(_THREAD_NAME):
        return [step() for step in steps]
    futures = [_pool.submit(step) for step in steps[1:]]
    first = steps[0]()
    # A step that no thread has begun by now is done here, since the pool may be busy for long.
    return [
        first,
        *(s() if f.cancel() else f.result() for s, f in zip(steps[1:], futures, strict=True)),
    ]
