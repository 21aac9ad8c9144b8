"""Choosing a class's segmentation from its examples."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from ..images import Image
from ..images.pixel_set import PixelSet
from ..texture.resolution import Resolution
from .apprentice import Optics
from .field import REGION_SIDE, resolution_of
from .hierarchy import REGION_SIZES, ObjectClass, Segmentation
from .material import TaughtPlane

REGIONS_ACROSS = 11
"""An object should be at least this many regions wide, where the pixels allow."""
_MAX_MARGIN = 512


def optics_for(definition: ObjectClass, planes: Sequence[TaughtPlane], shown: Image) -> Optics:
    """Return the class's own segmentation, or the one that its examples suggest.

    Before there are examples, the regions suit objects a quarter as wide as the image `shown`.
    """
    taught = [(p.image, each) for p in planes for each in p.specimens if not each.rejected]
    images = [image for image, _ in taught] or [shown]
    finest = min((min(image.pixel_size) for image in images if image.pixel_size), default=None)
    pixel_size = (finest, finest) if finest else None
    zooms = [math.prod(Resolution(pixel_size, 1).zoom(image)) ** 0.5 for image in images]
    if not taught:
        size = min(shown.height, shown.width, 1024) / 4 / REGIONS_ACROSS
        return Optics(definition.segmentation or _rounded(size), pixel_size)
    pairs = [(specimen, zoom) for (_, specimen), zoom in zip(taught, zooms, strict=True)]
    width = np.median([2 * (each.pixels.area / np.pi) ** 0.5 * zoom for each, zoom in pairs])
    thinnest = np.median([min(map(_thickness, s.areas.values())) * zoom for s, zoom in pairs[:30]])
    # The paper's criterion: as few regions as can be, that do not straddle the outlines.
    suggested = _rounded(min(width / REGIONS_ACROSS, thinnest / 1.5), thinnest)
    optics = Optics(definition.segmentation or suggested, pixel_size)
    longest = max(max(s.pixels.mask.shape) * s.pixels.step * zoom for s, zoom in pairs)
    reach = 0.75 * longest / resolution_of(optics).downsample
    return replace(optics, margin=min(math.ceil(reach / 128) * 128, _MAX_MARGIN))


def _thickness(pixels: PixelSet) -> float:
    skip = max(min(pixels.mask.shape) // 100, 1)
    depth = ndimage.distance_transform_edt(np.pad(pixels.mask[::skip, ::skip], 1))
    return float(2 * depth.max() * pixels.step * skip)


def _rounded(size: float, thinnest: float = math.inf) -> Segmentation:
    """Round down to a coarse ladder, so that one more example seldom changes every region."""
    if size < REGION_SIDE:
        return Segmentation(float(np.clip(int(min(2 * size, thinnest / 2)), 3, REGION_SIDE)))
    rung = math.floor(2 * math.log2(size / REGION_SIDE))
    return Segmentation(min(round(REGION_SIDE * 2 ** (rung / 2), 1), REGION_SIZES[1]))
