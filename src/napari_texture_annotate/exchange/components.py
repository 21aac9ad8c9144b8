"""Splitting a label into numbered connected regions."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..errors import InputError
from ..parallel import Progress, silent
from .outputs import mask_raster

if TYPE_CHECKING:
    from ..project.result import Result

LARGEST_SPLIT = 2**28
"""Pixels in all planes together. The answer takes four bytes for each."""


def split_regions(result: Result, image: str, label: str, progress: Progress = silent) -> NDArray:
    """Number the connected regions of a label from 1, in an array of the image's shape.

    Pixels that touch at a corner are connected. Regions join across Z, but never across time.
    """
    source = result.state.image(image)
    if source.planes * source.height * source.width > LARGEST_SPLIT:
        raise InputError(
            f"Image {image!r} has more than {LARGEST_SPLIT:,} pixels, the limit for splitting: "
            "export GeoJSON, which holds each region as an annotation of its own."
        )
    mask = np.empty((source.planes, source.height, source.width), bool)
    for tile in mask_raster(result, image, label).tiles(progress):
        mask[tile.plane, *tile.window] = tile.values
    axes = source.plane_axes + "YX"
    neighbours = np.zeros((3,) * len(axes), bool)
    neighbours[tuple(1 if axis == "T" else slice(None) for axis in axes)] = True
    regions, _ = ndimage.label(mask.reshape(*source.plane_shape, *mask.shape[1:]), neighbours)
    return regions.transpose([axes.index(axis) for axis in source.axes])
