"""Outlines from the edges of the image alone, with nothing learned and nothing downloaded.

A click is answered at several scales by the ellipse that the edges follow best, whether it is
brighter or darker than its ground. That, or a loop, is then drawn onto the edges near it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import measure

from ...images.pixel_set import PixelSet
from ...images.rasterising import rasterise
from ..painted import separated
from . import contours
from .clicks import obeying
from .ellipses import LONGEST, REACH, all_ellipses
from .prompt import Prompt
from .view import View

SCALES = 5
"""Each is twice as coarse as the one before."""
LENGTH = 0.25
"""The power of its length by which an edge counts: a long one is less likely to be chance."""
COARSENESS = 0.3
"""The power of its step by which it is doubted: from afar, a crowd looks like one object."""
SMOOTHING = 0.6
THICKNESS = 14
"""An outline is finished at the step that makes it about this many elements thick."""
MOST_ELEMENTS = 512
LOOP_DEPTHS, USUAL_DEPTH = (-0.15, 0.8), 0.2
"""Where the object's edge may lie within a loop, and where it is expected, as `snap` takes them."""
PLAIN = 0.15
"""A shape is plain if the slopes inside it are under this share of those at its edge."""


def outline(prompt: Prompt) -> PixelSet | None:
    """Return the object that a prompt points at, or None where the image shows no edge."""
    if len(prompt.loop):
        pixels = _finished(prompt, prompt.loop, LOOP_DEPTHS, USUAL_DEPTH)
    elif best := max(_candidates(prompt), key=lambda each: each[0], default=None):
        pixels = _finished(prompt, best[1], (-0.2, 0.2), 0)
    else:
        return None
    return obeying(prompt, pixels, outline)


def _candidates(prompt: Prompt) -> Iterator[tuple[tuple[int, float], NDArray]]:
    """Yield contours in the image's pixels, ranked by the clicks that they obey and their edges."""
    ellipses, (clicks, wanted) = all_ellipses(), prompt.clicks
    middle = (prompt.inside.min(axis=0) + prompt.inside.max(axis=0)) / 2
    span = max(np.ptp(prompt.inside, axis=0).max(), math.sqrt(prompt.area or 0))
    finest = max(prompt.step, int(span / (2 * LONGEST) / 4))
    for scale in range(SCALES):
        if scale and finest * 2**scale * LONGEST / 2 > max(prompt.image.sizes[0]):
            return
        view = View.around(prompt.image, prompt.plane, middle, REACH, finest * 2**scale)
        picture, points = _most_varied(view.values), view.to_elements(clicks)
        slopes = _gradient(picture)
        if not (steepness := np.hypot(*slopes)).any():
            continue
        # Against the slopes nearby, so that a faint object counts beside a bright one.
        field = slopes / (steepness + ndimage.gaussian_filter(steepness, 5) + 1e-12)
        flux, obeyed = ellipses.flux(field), (ellipses.hold(points) == wanted).sum(axis=1)
        worth = np.where(obeyed == obeyed.max(), flux * ellipses.perimeters**0.25, 0)
        small = ellipses.perimeters < np.median(ellipses.perimeters)
        for sign, among in (1, small), (1, ~small), (-1, small), (-1, ~small):
            best = (sign * worth * among).argmax()
            if sign * worth[best] * among[best] <= 0.6 * abs(worth).max():
                continue
            contour, fit = ellipses.contours[best], sign * flux[best]
            for _ in range(2):
                contour, _ = contours.snap(sign * slopes, contour, (-0.5, 0.4))
            whole = _plain(sign * picture, contour, lambda pieces: pieces[REACH, REACH, None])
            contour = contour if whole is None else whole
            edge = max(contours.flux(sign * field, contour).mean(), 0)
            score = edge * (fit if whole is None else edge) * contours.perimeter(contour) ** LENGTH
            score *= 2 ** (-COARSENESS * scale) * prompt.plausibility(
                contours.area(contour) * view.scale.prod()
            )
            yield (
                (np.sum(measure.points_in_poly(points, contour) == wanted), score),
                view.to_pixels(contour),
            )


def _finished(
    prompt: Prompt, rough: NDArray, depths: tuple[float, float], expected: float
) -> PixelSet | None:
    """Draw a rough contour in the image's pixels onto the edges near it, and fill it."""
    size = prompt.image.sizes[0]
    rough = contours.evenly(rough.clip(-0.5 * max(size), 1.5 * max(size)), 4 * contours.POINTS)
    (low, high), thickness = np.quantile(rough, (0, 1), axis=0), contours.thickness(rough)
    if thickness < 1:
        return None
    extent = (high - low).max() + thickness
    step = max(round(thickness / THICKNESS), math.ceil(extent / MOST_ELEMENTS))
    view = View.around(
        prompt.image, prompt.plane, (low + high) / 2, int(extent / step) // 2 + 6, step
    )
    rough = view.to_elements(rough)
    within = _filled(rough, view.values.shape[1:])
    picture = _most_distinct(view.values, within)
    slopes = _gradient(picture)
    snapped = {sign: contours.snap(sign * slopes, rough, depths, expected) for sign in (1, -1)}
    sign = max(snapped, key=lambda sign: snapped[sign][1])
    contour = snapped[sign][0]

    def mostly_within(pieces: NDArray) -> NDArray:
        return np.flatnonzero(np.bincount(pieces.ravel(), within.ravel() - 0.75) > 0)

    whole = _plain(sign * picture, contour, mostly_within)
    if whole is not None and contours.area(whole) > contours.area(contour) / 2:
        contour = whole
    contour = view.to_pixels(contours.to_foot(sign * picture, contour))
    return rasterise("polygon", contour, size, min_step=2 ** int(math.log2(max(step / 8, 1))))


def _plain(
    picture: NDArray, contour: NDArray, choose: Callable[[NDArray], NDArray]
) -> NDArray | None:
    """Return the outline of an even shape that is as bright as a contour's inside, if it is one.

    It may have any form, which a smooth contour could not follow. `choose` is given the numbered
    pieces of all that is so bright, cut at their necks, and returns the numbers of the shape.
    """
    smooth = ndimage.gaussian_filter(picture, SMOOTHING)
    steepness = np.hypot(*np.gradient(smooth))
    weights = contours.sample(steepness, contour) ** 2 + 1e-24
    bright = ndimage.label(smooth > np.average(contours.sample(smooth, contour), weights=weights))[
        0
    ]
    met = np.bincount(bright[_filled(contour, bright.shape)], minlength=2)[1:].argmax() + 1
    clump = ndimage.binary_fill_holes(bright == met)

    def is_plain(shape: NDArray) -> bool:
        inner, rim = ndimage.binary_erosion(shape, iterations=2), ndimage.binary_erosion(shape)
        return inner.any() and steepness[inner].mean() < PLAIN * steepness[shape & ~rim].mean()

    if not is_plain(clump):
        return None
    pieces = separated(clump)
    shape = np.isin(pieces, choose(pieces)) & clump
    if not shape.any() or shape[1:-1, 1:-1].sum() < shape.sum():
        return None
    longest = max(measure.find_contours(shape, 0.5), key=len)
    return contours.evenly(ndimage.gaussian_filter1d(longest, 1, axis=0, mode="wrap"), len(longest))


def _gradient(picture: NDArray) -> NDArray:
    return np.array(np.gradient(ndimage.gaussian_filter(picture, SMOOTHING)))


def _filled(contour: NDArray, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    return measure.grid_points_in_poly(shape, contour)


def _levelled(values: NDArray) -> NDArray:
    """Scale each channel by its own slopes, so that none counts for its units."""
    slopes = sum(abs(np.diff(values, axis=axis)).mean((1, 2), keepdims=True) for axis in (1, 2))
    low, high = values.min((1, 2), keepdims=True), values.max((1, 2), keepdims=True)
    varied = high - low > 1e-6 * abs(high)  # Resampling leaves ripples on an even field.
    return (values - low) / np.where(varied, slopes, np.inf)


def _most_varied(values: NDArray) -> NDArray:
    """Mix channels into the grey that has the strongest edges near the middle."""
    values = _levelled(values)
    middle = values[:, REACH // 2 : -REACH // 2, REACH // 2 : -REACH // 2]
    slopes = np.stack([_gradient(channel).ravel() for channel in middle])
    return np.tensordot(np.linalg.eigh(slopes @ slopes.T)[1][:, -1], values, 1)


def _most_distinct(values: NDArray, within: NDArray[np.bool_]) -> NDArray:
    """Mix channels into the grey that best tells a mask's inside from what lies round it."""
    values, depth = _levelled(values), ndimage.distance_transform_edt(within)
    inner = values[:, (depth > 0.25 * depth.max()) & (depth <= 0.6 * depth.max() + 1)]
    outer = values[:, ndimage.binary_dilation(within, iterations=3) & ~within]
    if len(values) == 1 or min(inner.shape[1], outer.shape[1]) < 2:
        return values.mean(axis=0)
    spread = np.cov(inner) + np.cov(outer)
    spread += np.eye(len(values)) * (0.02 * spread.trace() + 1e-6)
    return np.tensordot(np.linalg.solve(spread, inner.mean(axis=1) - outer.mean(axis=1)), values, 1)
