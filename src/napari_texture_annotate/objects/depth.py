"""Bringing pixels of any type to the scale of those that were taught."""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..features.grid import Plane
from ..images import Image


@dataclass(frozen=True)
class Depth:
    """The scale of the taught pixels."""

    full: float = 1.0
    """The greatest value of their integer type, or 1 for floats."""
    peak: int = 0
    """log2 of their largest magnitude, as a share of `full`."""

    @classmethod
    def of(cls, image: Image, plane: int) -> Depth:
        full = _full_scale(image.dtype)
        return cls(full, round(_log_peak(image, plane) - np.log2(full)))

    def scale(self, values: NDArray, plane: Plane) -> NDArray:
        """Return pixels of a plane as shares of the full scale.

        A change of type either keeps the numbers, as `astype` does, or stretches them to the new
        type's range, as `img_as_float` does. The two lie a factor of 255 or more apart, so the
        brightness tells which it was.
        """
        full = _full_scale(plane.image.dtype)
        if full != self.full:
            fitting = _log_peak(plane.image, plane.index) - self.peak
            full = min(full, self.full, key=lambda each: abs(np.log2(each) - fitting))
        return values / np.result_type(values.dtype, np.float32).type(full)


def _full_scale(dtype: np.dtype) -> float:
    return float(np.iinfo(dtype).max) if dtype.kind in "iu" else 1.0


@functools.lru_cache(8)
def _log_peak(image: Image, plane: int) -> float:
    values, valid = image.overview(plane)
    magnitudes = np.abs((values if valid is None else values[:, valid]).astype(float))
    return float(np.log2(magnitudes.max(initial=0) or 1))
