"""The size and shape of a set of pixels."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from skimage import measure

from ...images.pixel_set import PixelSet

SHAPE_COLUMNS = (
    "pixels",
    "pieces",
    "area_um2",
    "perimeter_um",
    "length_um",
    "width_um",
    "eccentricity",
    "circularity",
    "solidity",
    "perimeter_px",
    "length_px",
    "width_px",
)


def shape_of(pixels: PixelSet | None, pixel_size: tuple[float, float] | None) -> dict[str, float]:
    """Return `SHAPE_COLUMNS`. Length and width are the axes of the equivalent ellipse."""
    unit = 1.0 if pixel_size else math.nan
    if pixels is None:
        empty = {"pixels": 0, "pieces": 0, "area_um2": 0 * unit}
        return dict.fromkeys(SHAPE_COLUMNS, math.nan) | empty
    height, width = pixel_size or (1, 1)
    shape, lengths = _region(pixels, (height, width))
    in_pixels = lengths / height if height == width else _region(pixels, (1, 1))[1]
    values = (
        pixels.area,
        measure.label(pixels.mask, return_num=True)[1],
        shape.area * unit,
        *(lengths * unit).tolist(),
        shape.eccentricity,
        min(4 * math.pi * shape.area / lengths[0] ** 2, 1),
        shape.solidity,
        *in_pixels.tolist(),
    )
    return dict(zip(SHAPE_COLUMNS, values, strict=True))


def _region(pixels: PixelSet, pixel_size: tuple[float, float]) -> tuple[Any, NDArray]:
    """Return scikit-image's region properties, and the perimeter, length and width."""
    spacing = np.multiply(pixel_size, pixels.step)
    [shape] = measure.regionprops(pixels.mask.astype(np.uint8), spacing=spacing)
    perimeter = _perimeter(pixels.mask, spacing)
    return shape, np.array([perimeter, shape.axis_major_length, shape.axis_minor_length])


def _perimeter(mask: NDArray, spacing: NDArray) -> float:
    """Crofton's formula in four directions, which scikit-image has only for square pixels."""
    mask, (height, width) = np.pad(mask, 1), spacing
    across, down = (mask[:, 1:] != mask[:, :-1]).sum(), (mask[1:] != mask[:-1]).sum()
    slanted = (mask[1:, 1:] != mask[:-1, :-1]).sum() + (mask[1:, :-1] != mask[:-1, 1:]).sum()
    angle = math.atan2(height, width)
    crossings = across * height * angle + down * width * (math.pi / 2 - angle)
    return float(crossings + slanted * height * width / math.hypot(height, width) * math.pi / 4) / 2
