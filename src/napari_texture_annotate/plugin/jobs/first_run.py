"""Getting the kernels ready, without the compiler running in the window's own process."""

from __future__ import annotations

import functools
import subprocess
import time

from ...parallel import Progress
from ...project import compiling, warm_up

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
    return compiling.warm_up_elsewhere(["default"])
