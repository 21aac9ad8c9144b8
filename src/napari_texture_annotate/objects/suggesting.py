"""Choosing a class's segmentation from its examples."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..features.grid import grown
from ..features.resolution import Resolution
from ..images import Image
from ..images.pixel_set import PixelSet
from .apprentice import RegionSettings
from .classifiers import some
from .depth import Depth
from .hierarchy import REGION_SIZES, ObjectClass, Segmentation
from .lessons import Specimen
from .material import TaughtPlane
from .segmented import ScaledWindow
from .tiles import REGION_SIDE, resolution_of

REGIONS_ACROSS = 11
"""An object should be at least this many regions wide, where the pixels allow."""
_MAX_MARGIN = 512
_FIRST_REGIONS_ACROSS = 30
"""How many regions wide an image is before there are examples: few enough to pick by hand."""
_TRIED = (
    Segmentation(),
    Segmentation(compactness=0.05),
    Segmentation(compactness=0.4),
    Segmentation(algorithm="watershed"),
    Segmentation(algorithm="felzenszwalb"),
)
"""The usual one comes first."""
_CLEAR_GAIN = 0.75
"""Another must misfit less than this share of the usual one, lest each example change regions."""
_TRIAL_EXAMPLES = 8


def region_settings_for(
    definition: ObjectClass, planes: tuple[TaughtPlane, ...], shown: Image
) -> RegionSettings:
    """Return the class's own segmentation, or the one that its examples suggest.

    Before there are examples, the image `shown` decides.
    """
    if any(not each.rejected for plane in planes for each in plane.specimens):
        return _taught_settings(definition, planes)
    size = min(shown.height, shown.width, 1024) / _FIRST_REGIONS_ACROSS
    return RegionSettings(
        definition.segmentation or _rounded(size), _finest([shown]), Depth.of(shown, 0)
    )


def misfit(regions: NDArray, areas: NDArray, side: float) -> float:
    """Return how badly regions suit an object, given as each pixel's area, or 0 outside it.

    The paper wants little of any region beyond an outline, and few regions inside. The first
    shrinks with the regions' side, so its product with the root of the second favours no size.
    Regions much wider than `side` would join touching objects, and count as that many too many.
    """
    shared = np.zeros((regions.max() + 1, areas.max() + 1))
    np.add.at(shared, (regions, areas), 1)
    astray = (shared.sum() - shared.max(axis=1).sum()) / np.count_nonzero(areas)
    inside = (shared[:, 1:].sum(axis=1) / np.maximum(shared.sum(axis=1), 1)).sum()
    wanted = np.count_nonzero(areas) / side**2
    # No outline is drawn to the pixel, so a fit that is closer than this counts for little more.
    return float((astray + 0.02) * np.sqrt(max(inside, wanted**2 / inside)))


@functools.lru_cache(32)
def _taught_settings(definition: ObjectClass, planes: tuple[TaughtPlane, ...]) -> RegionSettings:
    examples = [(plane, each) for plane in planes for each in plane.specimens if not each.rejected]
    pixel_size, first = _finest([plane.image for plane, _ in examples]), examples[0][0]
    zoom_of = Resolution(pixel_size, 1).zoom
    zoomed = [(each, math.prod(zoom_of(plane.image)) ** 0.5) for plane, each in examples]
    width = np.median([2 * (each.pixels.area / np.pi) ** 0.5 * zoom for each, zoom in zoomed])
    thinnest = np.median([min(map(_thickness, s.areas.values())) * zoom for s, zoom in zoomed[:30]])
    longest = max(max(s.pixels.mask.shape) * s.pixels.step * zoom for s, zoom in zoomed)
    sized = _rounded(min(width / REGIONS_ACROSS, thinnest / 1.5), thinnest)
    depth = Depth.of(first.image, first.plane)
    settings = RegionSettings(definition.segmentation or sized, pixel_size, depth)
    reach = 0.75 * longest / resolution_of(settings).downsample
    return replace(
        settings,
        segmentation=definition.segmentation or _best_fitting(settings, examples),
        margin=min(math.ceil(reach / 128) * 128, _MAX_MARGIN),
    )


def _best_fitting(
    settings: RegionSettings, examples: Sequence[tuple[TaughtPlane, Specimen]]
) -> Segmentation:
    """Try each algorithm and compactness around some of the examples."""
    tried = [replace(each, size=settings.segmentation.size) for each in _TRIED]
    misfits = np.zeros(len(tried))
    for taught, specimen in (examples[n] for n in some(np.arange(len(examples)), _TRIAL_EXAMPLES)):
        plane = resolution_of(settings).plane(taught.image, taught.plane)
        window = grown(plane.working_window(specimen.pixels.bounds), 3 * REGION_SIDE, plane.size)
        centres = plane.to_image(*(np.arange(axis.start, axis.stop) for axis in window))
        masks = [pixels.sample(*centres) for pixels in specimen.areas.values()]
        if (areas := np.select(masks, range(1, len(masks) + 1))).any():
            view = ScaledWindow(settings, plane, window)
            misfits += [
                misfit(view.cut(each), areas, min(each.size, REGION_SIDE)) for each in tried
            ]
    misfits[0] *= _CLEAR_GAIN
    return tried[misfits.argmin()]


def _finest(images: Sequence[Image]) -> tuple[float, float] | None:
    finest = min((min(image.pixel_size) for image in images if image.pixel_size), default=None)
    return (finest, finest) if finest else None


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
