"""NIfTI-1 and NIfTI-2 volumes, through nibabel."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from ...errors import InputError
from ..header import Header, Index, tidy_axes
from .units import micrometres, pixel_size, seconds
from .volumes import VolumeReader, usual_order

_AXES = "XYZTC"


class Reader(VolumeReader):
    """Voxels keep their stored directions: X, the first axis, runs across, and Y down."""

    def __init__(self, path: Path, indices: bool, position: int) -> None:
        volume: Any = nibabel.load(path, mmap=False)
        if not 2 <= volume.ndim <= len(_AXES):
            raise InputError(f"it has {volume.ndim} axes, and an image has 2 to {len(_AXES)}")
        self._voxels = voxels = volume.dataobj
        self._samples = len(voxels.dtype.names or ())
        scaled = (voxels.slope, voxels.inter) != (1, 0)
        self._dtype = np.result_type(voxels.dtype, np.float32) if scaled else voxels.dtype
        letters = _AXES[: volume.ndim] + "S" * bool(self._samples)
        self.order = usual_order(letters)
        shape = tuple(int((*volume.shape, self._samples)[at]) for at in self.order)
        steps = dict(
            zip(_AXES, (f"{step:.7g}" for step in volume.header.get_zooms()), strict=False)
        )
        space, time = volume.header.get_xyzt_units()
        # Most writers leave the unit out and mean millimetres; steps of 1 are then no calibration.
        if space == "unknown" and {steps.get(axis, "1") for axis in "XYZ"} != {"1"}:
            space = "mm"
        y, x, z = (micrometres(steps.get(axis), space) for axis in "YXZ")
        self.header = Header(
            (shape,),
            tidy_axes("".join(letters[at] for at in self.order), shape),
            "|u1" if self._samples else self._dtype.str,
            rgb=self._samples > 2,
            alpha=self._samples == 4,
            pixel_size=pixel_size(y, x),
            z_spacing=z,
            time_step=seconds(steps.get("T"), time),
        )
        if path.suffix.lower() == ".gz":
            self.depth = self.header.length("Z")
        elif path.stat().st_size < voxels.offset + np.prod(volume.shape) * voxels.dtype.itemsize:
            raise InputError("the file is cut short")

    def stored(self, index: Index) -> NDArray:
        if self._samples:
            return structured_to_unstructured(self._voxels[index[:-1]])[..., index[-1]]
        return self._voxels[index].astype(self._dtype, copy=False)
