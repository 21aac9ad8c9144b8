"""Making sure that an outline holds the clicks that add, and none that take away."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from ...images.pixel_set import PixelSet
from ..pixels import coordinates, frame, holds, pieces, union
from .prompt import Prompt


def beside_neighbours(prompt: Prompt, pixels: PixelSet | None) -> PixelSet | None:
    """Take known objects that were not clicked out of a click's outline, with what they cut off."""
    if pixels is None or len(prompt.loop):
        return pixels
    box, mask = frame([pixels]), pixels.mask
    for each in prompt.neighbours:
        if each.meets(box) and not any(holds(each, point) for point in prompt.inside):
            mask = mask & ~each.within(box)
    if mask is pixels.mask:
        return pixels
    left = pieces(ndimage.label(mask)[0], pixels)
    clicked = [each for each in left if any(holds(each, point) for point in prompt.inside)]
    return union(clicked) if clicked else None


def obeying(
    prompt: Prompt, pixels: PixelSet | None, outline: Callable[[Prompt], PixelSet | None]
) -> PixelSet | None:
    """Mend an outline where it defies a click. `outline` answers each click that it missed."""
    if len(prompt.inside) > 1 or len(prompt.loop):
        for point in prompt.inside:
            if not (pixels and holds(pixels, point)) and (more := outline(prompt.only(point))):
                pixels = union([pixels, more]) if pixels else more
    if not pixels or not (defied := [each for each in prompt.outside if holds(pixels, each)]):
        return pixels
    kept = prompt.inside if len(prompt.inside) else _deepest(pixels)
    _, nearest = KDTree(np.vstack([kept, defied])).query(coordinates(pixels, pixels.mask))
    mask = pixels.mask.copy()
    mask[pixels.mask] = nearest < len(kept)
    return PixelSet.crop(mask, pixels.origin, pixels.step)


def _deepest(pixels: PixelSet) -> NDArray:
    depth = ndimage.distance_transform_edt(np.pad(pixels.mask, 1))[1:-1, 1:-1]
    return coordinates(pixels, depth == depth.max())[:1]
