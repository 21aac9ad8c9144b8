"""A window of a plane, read at a coarser step."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...images import Image


@dataclass(frozen=True, eq=False)
class View:
    values: NDArray[np.float32]
    """(channels, rows, columns)."""
    corner: NDArray
    """Where its first element lies in the resampled plane."""
    scale: NDArray
    """How many of the image's pixels span an element, along Y and X."""

    @classmethod
    def around(cls, image: Image, plane: int, centre: ArrayLike, reach: int, step: int) -> View:
        """Read the elements within `reach` of a pixel's. The image is mirrored at its border."""
        size = np.array([math.ceil(length / step) for length in image.sizes[0]])
        scale = image.sizes[0] / size
        middle = (np.add(centre, 0.5) // scale).clip(0, size - 1).astype(int)
        low, high = np.maximum(middle - reach, 0), np.minimum(middle + reach + 1, size)
        rows, columns = map(slice, low, high)
        values = read(image, plane, rows, columns, tuple(size))
        missing = (0, 0), *zip(low - middle + reach, middle + reach + 1 - high, strict=True)
        return cls(np.pad(values, missing, "symmetric"), middle - reach, scale)

    def to_elements(self, points: ArrayLike) -> NDArray:
        return np.add(points, 0.5) / self.scale - 0.5 - self.corner

    def to_pixels(self, points: ArrayLike) -> NDArray:
        return (np.add(points, 0.5) + self.corner) * self.scale - 0.5


def read(
    image: Image, plane: int, rows: slice, columns: slice, size: tuple[int, int]
) -> NDArray[np.float32]:
    """Return `Image.read` as floats, with the median wherever the image has a gap."""
    values, valid = image.read(plane, rows, columns, size)
    if valid is not None:
        usual = np.median(values[:, valid], axis=1)[:, None, None] if valid.any() else 0
        values = np.where(valid, values, usual)
    return values.astype(np.float32)
