"""Where times and frequencies lie in the image of a sound. Its values are decibels."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .pixel_set import PixelSet

if TYPE_CHECKING:
    from .image import Image

COLUMNS_PER_SECOND = 100
ROWS = 256
HIGHEST = 16000
"""In hertz, at the top edge. It is the same at every sample rate, so that recordings compare."""
_MEL_KNEE = 700


def frequency_at(edges: ArrayLike) -> NDArray:
    """Return the hertz at edges between rows, 0 being the top one. Rows are even in mels."""
    return _MEL_KNEE * np.expm1((1 - np.asarray(edges) / ROWS) * np.log1p(HIGHEST / _MEL_KNEE))


def edge_at(hertz: ArrayLike) -> NDArray:
    """Undo `frequency_at`."""
    return ROWS * (1 - np.log1p(np.asarray(hertz) / _MEL_KNEE) / np.log1p(HIGHEST / _MEL_KNEE))


def spanning(image: Image, pixels: PixelSet) -> PixelSet:
    """Extend what is marked on a sound over all frequencies. On a picture it stays as it is."""
    if not image.sound:
        return pixels
    shape = -(-image.height // pixels.step), pixels.mask.shape[1]
    if pixels.origin[0] == 0 and pixels.mask.shape == shape and pixels.mask.all():
        return pixels
    mask = np.broadcast_to(pixels.mask.any(axis=0), shape)
    return PixelSet(mask, (0, pixels.origin[1]), pixels.step)
