"""What reading an image gives."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Pixels(NamedTuple):
    values: NDArray
    """(channels, height, width), in the image's dtype. It may be a read-only view."""
    valid: NDArray[np.bool_] | None
    """(height, width): false where transparent, NaN or infinite. None if all are valid."""

    @classmethod
    def checked(cls, values: NDArray, valid: NDArray[np.bool_] | None = None) -> Pixels:
        """Return `values` with their NaN and infinite pixels marked invalid too."""
        if values.dtype.kind == "f" and not (finite := np.isfinite(values)).all():
            valid = finite.all(axis=0) if valid is None else valid & finite.all(axis=0)
        return cls(values, None if valid is None or valid.all() else valid)
