"""Leica's LIF files, through liffile."""

from __future__ import annotations

import io
import threading
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from liffile import LifFile
from numpy.typing import NDArray

from ...errors import InputError
from ..header import Index
from ..identity import once_a_file
from .frames import frame_header, from_frames
from .positions import at_position
from .units import micrometres, pixel_size, seconds


class _Position(NamedTuple):
    image: Any
    axes: dict[str, str]
    """By our axis: Leica's."""
    place: dict[str, int]
    """Along its other axes, such as the tiles of a scan."""


class Reader:
    """Each series is a position, and so is each tile of a scan that was not merged."""

    def __init__(self, path: Path, indices: bool, position: int) -> None:
        positions, self._lock = _positions(path)
        self._image, self._axes, self._place = at_position(positions, position)
        sizes = {ours: self._image.sizes[theirs] for ours, theirs in self._axes.items()}
        y, x, z = (micrometres(self._step(axis, "XYZ"), "m") for axis in "YXZ")
        self.header = frame_header(
            [sizes],
            self._image.dtype,
            pixel_size=pixel_size(y, x),
            z_spacing=z,
            time_step=seconds(self._step("T", "T"), "s"),
            position=position,
            positions=len(positions),
        )

    def read(self, level: int, index: Index) -> NDArray:
        def window(*place: int) -> NDArray:
            ours = zip("TZC", place, strict=True)
            at = {self._axes[axis]: number for axis, number in ours if axis in self._axes}
            with self._lock:
                return self._image.frame(**at, **self._place)[index[3:5]]

        return from_frames(index, window)

    def _step(self, axis: str, kinds: str) -> float | None:
        """Return the step along one of our axes, if it is one of these `kinds` of Leica's."""
        theirs = self._axes.get(axis)
        places = self._image.coords.get(theirs) if theirs in tuple(kinds) else None
        return None if places is None else abs(places[-1] - places[0]) / (len(places) - 1)


@once_a_file
def _positions(path: Path) -> tuple[list[_Position], threading.Lock]:
    positions = []
    for image in LifFile(_Unheld(path)).images:  # type: ignore[arg-type]
        frame = [] if image.is_flim else list(image.frames.frame_sizes)
        if len(plane := [axis for axis in frame if axis != "S"]) != 2:
            continue  # A line scan, a spectrum or photon counts.
        # The frames of a side view run along Z, and are stacked along Y.
        usual = {
            "T": "T",
            "Z": "Y" if "Z" in plane else "Z",
            "C": "C" if "C" in image.sizes else "λ",
        }
        axes = {a: b for a, b in usual.items() if b in image.sizes and b not in frame}
        axes |= dict(zip("YXS", frame, strict=False))
        others = {a: length for a, length in image.sizes.items() if a not in axes.values()}
        for place in np.ndindex(*others.values()):
            positions.append(_Position(image, axes, dict(zip(others, place, strict=True))))
    if not positions:
        raise InputError("it holds no image")
    return positions, threading.Lock()


class _Unheld(io.RawIOBase):
    """A file that is open only during each read, so that its parsed header can be kept."""

    def __init__(self, path: Path) -> None:
        self.name, self._at = str(path), 0

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, Path(self.name).stat().st_size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        with Path(self.name).open("rb") as file:
            file.seek(self._at)
            count = file.readinto(buffer)
        self._at += count
        return count
