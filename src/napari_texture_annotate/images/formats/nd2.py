"""Nikon's ND2 files, through nd2."""

from __future__ import annotations

import math
import threading
from pathlib import Path
from typing import Any

import numpy as np
from nd2 import ND2File
from numpy.typing import NDArray

from ..header import Index
from ..identity import once_a_file
from .frames import frame_header, from_frames
from .positions import at_position
from .units import micrometres, pixel_size, seconds


class Reader:
    """Each stage position is a position, and so is each step of any other loop but T and Z."""

    def __init__(self, path: Path, indices: bool, position: int) -> None:
        self._file, self._lock = _parsed(path)
        with self._lock, self._file as file:
            sizes, channels = dict(file.sizes), file.metadata.channels or []
            dtype, loops = file.dtype, file.experiment
        self._frame_shape = [sizes.get(axis, 1) for axis in "CYXS"]
        self._loops = {axis: length for axis, length in sizes.items() if axis not in "CYXS"}
        others = {axis: length for axis, length in self._loops.items() if axis not in "TZ"}
        positions = range(math.prod(others.values()))
        place = np.unravel_index(at_position(positions, position), tuple(others.values()))
        self._place = dict(zip(others, place, strict=True))
        x, y, z = _spacing(channels[0].volume) if channels else (None, None, None)
        self.header = frame_header(
            [sizes],
            dtype,
            lazy=True,
            pixel_size=pixel_size(y, x),
            z_spacing=z,
            time_step=_time_step(loops),
            channel_names=tuple(each.channel.name for each in channels),
            position=position,
            positions=len(positions),
        )

    def read(self, level: int, index: Index) -> NDArray:
        with self._lock, self._file as file:

            def window(t: int, z: int, c: int) -> NDArray:
                place = self._place | {"T": t, "Z": z}
                at = [place[axis] for axis in self._loops]
                frame = file.read_frame(np.ravel_multi_index(at, tuple(self._loops.values())))
                # Colour is stored as blue, green, red. A frame may be a view of the open file.
                return frame.reshape(self._frame_shape)[c, index[3], index[4], ::-1].copy()

            return from_frames(index, window)


@once_a_file
def _parsed(path: Path) -> tuple[ND2File, threading.Lock]:
    """Return the file closed, with the lock that whoever opens it must hold."""
    with ND2File(path) as file:
        return file, threading.Lock()


def _spacing(volume: Any) -> list[float | None]:
    steps = zip(volume.axesCalibration, volume.axesCalibrated, strict=True)
    return [micrometres(step, "um") if calibrated else None for step, calibrated in steps]


def _time_step(loops: list[Any]) -> float | None:
    for loop in loops:
        if loop.type in ("TimeLoop", "NETimeLoop"):
            phases = getattr(loop.parameters, "periods", [loop.parameters])
            # With no delay set, only the measured period is known.
            periods = {phase.periodMs or phase.periodDiff.avg for phase in phases}
            return seconds(periods.pop(), "ms") if len(periods) == 1 else None
    return None
