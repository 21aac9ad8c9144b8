"""Closed contours, and moving them onto the edges of a grey picture.

A contour is (n, 2) as (y, x). An object is brighter than its ground, so the gradient points in.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

POINTS = 64
OFFSETS = 25
"""How many places along its normal each point may move to."""
FOOT = 0.4
"""People draw an outline where a soft edge has fallen to this share of its height."""
EDGE_REACH = 2.0
"""How far an edge is followed to either side, in elements."""


def inward(contour: NDArray) -> NDArray:
    """Return the normals of (..., n, 2) contours, each as long as its point's share of the way."""
    along = (np.roll(contour, -1, axis=-2) - np.roll(contour, 1, axis=-2)) / 2
    return along[..., ::-1] * (-1, 1)


def perimeter(contour: NDArray) -> NDArray:
    return np.linalg.norm(inward(contour), axis=-1).sum(axis=-1)


def area(contour: NDArray) -> float:
    """Return the area inside, which is negative if the contour runs the other way round."""
    return float(-(contour * inward(contour)).sum() / 2)


def thickness(contour: NDArray) -> float:
    """Return the radius of a circle, and about the width of a rod."""
    return float(2 * area(contour) / (perimeter(contour) + 1e-9))


def evenly(contour: NDArray, count: int = POINTS) -> NDArray:
    """Return equally spaced points, in the order that gives a positive area."""
    closed = np.vstack([contour, contour[:1]])
    way = np.r_[0, np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum()]
    wanted = np.linspace(0, way[-1], count, endpoint=False)
    even = np.column_stack([np.interp(wanted, way, axis) for axis in closed.T])
    return even if area(even) >= 0 else even[::-1]


def sample(picture: NDArray, points: NDArray) -> NDArray:
    return ndimage.map_coordinates(picture, np.moveaxis(points, -1, 0), order=1, mode="nearest")


def flux(field: NDArray, contour: NDArray, offsets: NDArray | None = None) -> NDArray:
    """Return how far a (2, rows, columns) field points inward, as (points, offsets)."""
    normals, places = _rays(contour, np.zeros(1) if offsets is None else offsets)
    return np.einsum("apo,pa->po", [sample(each, places) for each in field], normals)


def snap(
    gradient: NDArray, contour: NDArray, depths: tuple[float, float], expected: float | None = None
) -> tuple[NDArray, float]:
    """Return the smooth contour nearby that has the most edge along it, and how much that is.

    Each point moves inward by between two `depths`, which are shares of the thickness. With an
    `expected` depth, only an edge makes it go to another.
    """
    contour = evenly(contour)
    shares = np.linspace(*depths, OFFSETS)
    offsets = shares * thickness(contour)
    slopes = flux(gradient, contour, offsets)
    # Saturated, so that a neighbour's strong edge is worth little more than the object's own.
    gains = 2 * slopes / (abs(slopes) + np.median(abs(slopes).max(axis=1)) + 1e-12)
    if expected is not None:
        gains -= 3 * (shares - expected) ** 2
    spacing = perimeter(contour) / len(contour) + 1e-9
    chosen = _best_round(gains, ((offsets[:, None] - offsets) / spacing) ** 2)
    return _moved(contour, offsets[chosen]), float(gains[np.arange(len(gains)), chosen].mean())


def to_foot(picture: NDArray, contour: NDArray) -> NDArray:
    """Move a contour from the steepest part of an edge to its foot. A sharp edge has no other."""
    offsets, spacing = np.linspace(-EDGE_REACH, EDGE_REACH, OFFSETS, retstep=True)
    profiles = sample(picture, _rays(contour, offsets)[1])
    # Only as far as each keeps falling, since a neighbour may begin just beyond.
    falling = np.minimum.accumulate(profiles[:, ::-1], axis=1)
    top, bottom = falling[:, :1], falling[:, -1:]
    above = np.count_nonzero(falling > bottom + FOOT * (top - bottom), axis=1)
    return _moved(contour, np.where(above, EDGE_REACH - (above - 0.5) * spacing, 0))


def _rays(contour: NDArray, offsets: NDArray) -> tuple[NDArray, NDArray]:
    """Return the unit normals, and the (points, offsets, 2) places along them."""
    normals = inward(contour)
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
    return normals, contour[:, None] + offsets[:, None] * normals[:, None]


def _moved(contour: NDArray, offsets: NDArray) -> NDArray:
    normals, _ = _rays(contour, np.zeros(1))
    return contour + ndimage.gaussian_filter1d(offsets, 1, mode="wrap")[:, None] * normals


def _best_round(gains: NDArray, costs: NDArray) -> NDArray:
    """Choose a column in each row of `gains`, where going from one to another has `costs`.

    This is Viterbi's algorithm. It starts early and ends late, so that the two ends meet.
    """
    lap = len(gains) // 3
    totals, steps = np.zeros(len(costs)), []
    for row in np.vstack([gains[-lap:], gains, gains[:lap]]):
        options = totals - costs
        steps.append(options.argmax(axis=1))
        totals = options.max(axis=1) + row
    path = [totals.argmax()]
    for step in steps[:0:-1]:
        path.append(step[path[-1]])
    return np.array(path[::-1][lap:-lap])
