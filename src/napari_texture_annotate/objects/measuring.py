"""The sizes and shapes of detections and their parts, as rows of a table."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from skimage import measure

from ..images.pixel_set import PixelSet
from .detection import Detection
from .pixels import centre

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
)
PLACE_COLUMNS = ("class", "score", "taught", "y", "x", "top", "left", "bottom", "right")


def measurements(detection: Detection) -> dict[str, Any]:
    """Return `PLACE_COLUMNS`, `SHAPE_COLUMNS`, and those again as "part:column" for each part.

    Places are in pixels. Sizes in micrometres are NaN where the pixel size is unknown.
    """
    pixel_size = detection.source.pixel_size
    place = detection.kind, detection.score, detection.taught, *centre(detection.pixels).tolist()
    row = dict(zip(PLACE_COLUMNS, (*place, *detection.box), strict=True))
    row |= (whole := shape_of(detection.pixels, pixel_size))
    for part in detection.definition.parts:
        pixels = detection.part_pixels(part.name)
        shape = whole if pixels is detection.pixels else shape_of(pixels, pixel_size)
        shape = {"membership": detection.memberships.get(part.name, math.nan), **shape}
        row |= {f"{part.name}:{column}": value for column, value in shape.items()}
    return row


def shape_of(pixels: PixelSet | None, pixel_size: tuple[float, float] | None) -> dict[str, float]:
    """Return `SHAPE_COLUMNS`. Length and width are the axes of the equivalent ellipse."""
    unit = 1.0 if pixel_size else math.nan
    if pixels is None:
        return dict.fromkeys(SHAPE_COLUMNS, math.nan) | {
            "pixels": 0,
            "pieces": 0,
            "area_um2": 0 * unit,
        }
    spacing = np.multiply(pixel_size or (1, 1), pixels.step)
    shape = measure.regionprops(pixels.mask.astype(np.uint8), spacing=spacing)[0]
    perimeter = _perimeter(pixels.mask, spacing)
    values = (
        pixels.area,
        measure.label(pixels.mask, return_num=True)[1],
        *(size * unit for size in (shape.area, perimeter)),
        *(size * unit for size in (shape.axis_major_length, shape.axis_minor_length)),
        shape.eccentricity,
        min(4 * math.pi * shape.area / perimeter**2, 1),
        shape.solidity,
    )
    return dict(zip(SHAPE_COLUMNS, values, strict=True))


def _perimeter(mask: np.ndarray, spacing: np.ndarray) -> float:
    """Crofton's formula in four directions, which scikit-image has only for square pixels."""
    mask, (height, width) = np.pad(mask, 1), spacing
    across, down = (mask[:, 1:] != mask[:, :-1]).sum(), (mask[1:] != mask[:-1]).sum()
    slanted = (mask[1:, 1:] != mask[:-1, :-1]).sum() + (mask[1:, :-1] != mask[:-1, 1:]).sum()
    angle = math.atan2(height, width)
    crossings = across * height * angle + down * width * (math.pi / 2 - angle)
    return float(crossings + slanted * height * width / math.hypot(height, width) * math.pi / 4) / 2
