"""The labels of a sound as stretches of time: a table, and a label track for Audacity."""

from __future__ import annotations

from collections.abc import Iterable
from os import PathLike
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..atomic import atomic
from ..errors import InputError
from ..features.grid import TILE
from ..images.spectrogram import COLUMNS_PER_SECOND
from ..parallel import Progress, parallel_map, silent

if TYPE_CHECKING:
    from ..project.result import Result
    from .tables import Row


class Interval(NamedTuple):
    start: float
    end: float
    """Both in seconds."""
    label: str


def intervals(result: Result, name: str, progress: Progress = silent) -> list[Interval]:
    """Return each unbroken stretch of each label but the background, in order of time."""
    image = result.state.image(name)
    labels = [each.name for each in result.state.labels.values() if not each.background]
    if (duration := image.header.duration) is None:
        raise InputError(f"{name!r} is no sound, so it has no intervals.")

    def heard(start: int) -> list[np.ndarray]:
        # Only labels corrected by hand can differ from row to row, and then most rows decide.
        masks = (result.mask(name, label)[::8, start : start + TILE] for label in labels)
        return [mask.mean(axis=0) > 0.5 for mask in masks]

    parts = parallel_map(heard, range(0, image.width, TILE), progress, "Finding intervals")
    found = []
    for label, *masks in zip(labels, *parts, strict=True):
        edges = np.flatnonzero(np.diff(np.concatenate(masks), prepend=False, append=False))
        times = np.minimum(edges / COLUMNS_PER_SECOND, duration).reshape(-1, 2).tolist()
        found += [Interval(start, end, label) for start, end in times]
    return sorted(found)


def interval_rows(result: Result, name: str, progress: Progress = silent) -> list[Row]:
    """Return a sound's `intervals` as rows for `write_csv`."""
    state = result.state
    return [
        {
            "image": name,
            "group": state.group(name),
            "label": label,
            "value": state.labels[label].value,
            "start_s": start,
            "end_s": round(end, 6),
            "duration_s": round(end - start, 6),
        }
        for start, end, label in intervals(result, name, progress)
    ]


def write_audacity(path: str | PathLike, stretches: Iterable[Interval]) -> None:
    """Write a file for Audacity's File > Import > Labels: start, end and name, between tabs."""
    lines = (
        f"{start:.6f}\t{end:.6f}\t{' '.join(label.split())}\n" for start, end, label in stretches
    )
    with atomic(path) as file:
        file.write("".join(lines).encode(errors="replace"))
