"""MRC maps, tomograms and tilt series, through mrcfile."""

from __future__ import annotations

from pathlib import Path

import mrcfile
import numpy as np
from numpy.typing import NDArray

from ..header import Header, Index, tidy_axes
from .units import micrometres, pixel_size


class Reader:
    def __init__(self, path: Path, indices: bool, position: int) -> None:
        self._path = path
        with self._open() as mrc:
            shape, dtype, header = mrc.data.shape, mrc.data.dtype, mrc.header
            # A map says along which of the cell's axes its columns, rows and sections run.
            along = [int(header[key]) - 1 for key in ("mapc", "mapr", "maps")]
            along = along if sorted(along) == [0, 1, 2] else [0, 1, 2]
            with np.errstate(invalid="ignore", divide="ignore"):
                sides = mrc.voxel_size.item()
        x, y, z = (micrometres(f"{sides[at]:.7g}", "angstrom") for at in along)
        axes = tidy_axes("TZYX"[-len(shape) :], shape)
        self.header = Header(
            (shape,), axes, dtype.str, lazy=True, pixel_size=pixel_size(y, x), z_spacing=z
        )

    def read(self, level: int, index: Index) -> NDArray:
        with self._open() as mrc:
            return np.array(mrc.data[index])

    def _open(self) -> mrcfile.mrcmemmap.MrcMemmap:
        return mrcfile.mmap(self._path)
