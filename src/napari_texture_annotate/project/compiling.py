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
_PROGRAM = f"from {__package__}.warm_up import warm_up; warm_up(models=['pixel'])"
_PATIENCE_S = 120


@functools.cache
def start() -> subprocess.Popen | None:
    """Have the pixel stage's kernels compiled to disk, while this process does the others."""
    if CPU_COUNT > 1 and _IN_HELPER not in os.environ and awaits_compiling(descend):
        with contextlib.suppress(OSError):
            # -P keeps the working folder, with whatever files users have there, off the path.
            return subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM],
                env={**os.environ, _IN_HELPER: "1"},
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
