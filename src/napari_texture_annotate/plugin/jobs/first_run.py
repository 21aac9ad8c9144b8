"""Getting the kernels ready, without the compiler running in the window's own process."""

from __future__ import annotations

import contextlib
import functools
import subprocess
import sys
import time

from ...classify.pixel_model import descend
from ...features.compiled import awaits_compiling
from ...parallel import Progress
from ...project import warm_up

_PROGRAM = f"from {warm_up.__name__} import warm_up; warm_up()"
_PATIENCE_S, _POLL_S = 300, 0.1


def load_kernels(progress: Progress) -> None:
    """Whatever another process failed to compile to disk is compiled here."""
    deadline = time.monotonic() + _PATIENCE_S
    while (helper := _compiler()) and helper.poll() is None and time.monotonic() < deadline:
        progress(warm_up.ACTIVITY, 0, 0)
        time.sleep(_POLL_S)
    warm_up.warm_up(progress)


@functools.cache
def _compiler() -> subprocess.Popen | None:
    """numba's compiler holds the GIL, and its garbage stops every thread to be collected."""
    if awaits_compiling(descend):
        with contextlib.suppress(OSError):
            nothing = subprocess.DEVNULL
            # -P keeps the working folder, with whatever files users have there, off the path.
            command = [sys.executable, "-P", "-c", _PROGRAM]
            return subprocess.Popen(command, stdin=nothing, stdout=nothing, stderr=nothing)
    return None
