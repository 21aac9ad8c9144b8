"""Sharing the first run's compiling with a second process. numba itself uses one core."""

from __future__ import annotations

import contextlib
import functools
import os
import subprocess
import sys

from dask.system import CPU_COUNT

from ..classify.pixel_model import descend
from ..features.compiled import awaits_compiling

_IN_HELPER = "TEXTURE_ANNOTATE_COMPILING"
_PATIENCE_S = 120


@functools.cache
def start() -> subprocess.Popen | None:
    """Have the pixel stage's kernels compiled to disk, while this process does the others."""
    if CPU_COUNT > 1 and _IN_HELPER not in os.environ:
        return warm_up_elsewhere(["pixel"], {**os.environ, _IN_HELPER: "1"})
    return None


def warm_up_elsewhere(
    models: list[str], environment: dict[str, str] | None = None
) -> subprocess.Popen | None:
    """Start a process that compiles some models' kernels to disk, unless they are there."""
    if awaits_compiling(descend):
        program = f"from {__package__}.warm_up import warm_up; warm_up(models={models!r})"
        with contextlib.suppress(OSError):
            # -P keeps the working folder, with whatever files users have there, off the path.
            return subprocess.Popen(
                [sys.executable, "-P", "-c", program],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
    return None


def wait() -> None:
    """Wait for that. Whatever it failed to compile is compiled when it is needed."""
    if helper := start():
        try:
            helper.wait(_PATIENCE_S)
        except subprocess.TimeoutExpired:
            helper.kill()
