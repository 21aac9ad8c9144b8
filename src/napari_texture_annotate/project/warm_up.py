"""Compiling the kernels ahead of the first click. numba keeps them on disk from then on."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..parallel import Progress, silent
from .project import Project

ACTIVITY = "Compiling, which is slow only the first time"


def warm_up(progress: Progress = silent, models: Sequence[str] = ("default",)) -> None:
    """Label a tiny image from start to end."""
    project = Project(models)
    pixels = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    project.add_image(pixels, name="noise", axes="YXC")
    for name, corner in ("first", 0), ("second", 32):
        project.add_label(name)
        project.add_example("noise", name, point=(corner, corner))
    progress(ACTIVITY, 0, 2)
    result = project.propagate(lambda *_: progress(ACTIVITY, 0, 2))
    progress(ACTIVITY, 1, 2)
    result.areas("noise")
    progress(ACTIVITY, 2, 2)
