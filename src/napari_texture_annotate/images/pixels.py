"""What reading an image gives."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_SENTINEL = np.float32(1e30)
"""No measurement is this large, but GIS and netCDF files mark gaps with values like -3.4e38."""


class Pixels(NamedTuple):
    values: NDArray
    """(channels, height, width), in the image's dtype. It may be a read-only view."""
    valid: NDArray[np.bool_] | None
    """(height, width): false outside the image, as where transparent or NaN. None if all valid."""

    @classmethod
    def checked(cls, values: NDArray, valid: NDArray[np.bool_] | None = None) -> Pixels:
        """Return `values` with their NaN, infinite and sentinel pixels marked invalid too."""
        if values.dtype.kind == "f" and not (measured := np.abs(values) < _SENTINEL).all():
            values = np.where(measured, values, np.nan)
            valid = measured.all(axis=0) if valid is None else valid & measured.all(axis=0)
        return cls(values, None if valid is None or valid.all() else valid)

    def converted(self, dtype: np.dtype, gain: float) -> Pixels:
        """Multiply by `gain`, and give the nearest values of another type."""
        values = self.values if gain == 1 else self.values * np.float64(gain)
        if dtype.kind != "f" and not np.can_cast(values.dtype, dtype):
            limits = np.iinfo(dtype)
            values = np.nan_to_num(values.astype(np.float64)).round().clip(limits.min, limits.max)
        return Pixels(values.astype(dtype, copy=False), self.valid)
