"""Shapes as sets of pixels. Vertices are (y, x), with pixel centres at whole numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError, unknown
from .pixel_set import PixelSet

KINDS = ("rectangle", "ellipse", "polygon", "line", "path")
MAX_ELEMENTS = 2**24
"""A shape whose box has more pixels is rasterised at a coarser step."""
_ELLIPSE_ERROR = 0.01
_CROSSINGS_AT_ONCE = 2**21


def rasterise(
    kind: str,
    vertices: ArrayLike,
    size: tuple[int, int],
    holes: Sequence[ArrayLike] = (),
    max_elements: int = MAX_ELEMENTS,
    min_step: int = 1,
) -> PixelSet | None:
    """Return the pixels of a plane of `size` that one of napari's shapes covers, if any.

    A pixel is inside if its centre is, so shapes that share an edge share no pixel. A line or a
    path is one pixel wide. The result's `mask`, `origin` and `step` are what `add_example` takes.
    That step is at least `min_step`, a power of two.
    """
    if kind not in KINDS:
        raise unknown("kind of shape", kind, KINDS)
    outer, *inner = (_checked(ring) for ring in (vertices, *holes))
    if kind in ("rectangle", "ellipse") and len(outer) == 2:
        outer = np.stack([outer[[0, 0, 1, 1], 0], outer[[0, 1, 1, 0], 1]], axis=1)
    if kind == "ellipse":
        outer = _ellipse(outer)
    low = np.clip(np.floor(outer.min(axis=0)), 0, size).astype(int)
    high = np.clip(np.ceil(outer.max(axis=0)) + 1, 0, size).astype(int)
    if (high <= low).any():
        return None
    # A power of two, on the plane's own grid, so that coarse shapes line up with one another.
    step = max(2 ** math.ceil(math.log2((high - low).prod() / max_elements) / 2), min_step)
    low -= low % step
    mask = np.zeros(-((low - high) // step), bool)
    rings = [(ring - low - (step - 1) / 2) / step for ring in (outer, *inner)]
    if kind in ("line", "path"):
        _trace(mask, rings[0])
    else:
        _fill(mask, rings)
    return PixelSet.crop(mask, tuple(low), step)


def _checked(vertices: ArrayLike) -> NDArray:
    ring = np.asarray(vertices, float)
    if ring.ndim != 2 or ring.shape[1] != 2 or not len(ring) or not (abs(ring) < 1e15).all():
        raise InputError("A shape's vertices must be pairs of finite numbers (y, x).")
    return ring


def _ellipse(corners: NDArray) -> NDArray:
    """Return a polygon that follows the ellipse inside a box, which may be turned or sheared."""
    if len(corners) != 4:
        raise InputError(f"An ellipse is given by the 4 corners of its box, not {len(corners)}.")
    radii = np.diff(corners[:3], axis=0) / 2
    count = int(np.clip(math.pi * math.sqrt(abs(radii).sum() / _ELLIPSE_ERROR), 16, 2**14))
    angles = np.linspace(0, 2 * math.pi, count, endpoint=False)
    return corners.mean(axis=0) + np.stack([np.cos(angles), np.sin(angles)], axis=1) @ radii


def _fill(mask: NDArray[np.bool_], rings: list[NDArray]) -> None:
    """Fill by the even-odd rule: an edge flips all to its right, in the rows that it spans."""
    ends = np.concatenate([np.stack([ring, np.roll(ring, -1, axis=0)], axis=1) for ring in rings])
    # Downwards, so that an edge gives the same crossings to the shapes on both of its sides.
    ends = np.take_along_axis(ends, ends[:, :, :1].argsort(axis=1), axis=1)
    spans = np.ceil(ends[:, :, 0]).clip(0, mask.shape[0]).astype(int)
    counts = spans[:, 1] - spans[:, 0]
    for batch in np.array_split(np.arange(len(ends)), counts.sum() // _CROSSINGS_AT_ONCE + 1):
        edges = batch.repeat(counts[batch])
        rows = spans[edges, 0] + np.arange(len(edges)) - edges.searchsorted(edges)
        (y0, x0), (y1, x1) = ends[edges].transpose(1, 2, 0)
        columns = np.ceil(x0 + (rows - y0) * (x1 - x0) / (y1 - y0)).clip(0).astype(int)
        inside = columns < mask.shape[1]
        np.logical_xor.at(mask, (rows[inside], columns[inside]), True)
    np.logical_xor.accumulate(mask, axis=1, out=mask)


def _trace(mask: NDArray[np.bool_], path: NDArray) -> None:
    for start, stop in zip(path, path[1:] if len(path) > 1 else path, strict=False):
        # One pixel for each row or column along the longer side, as far as the mask reaches.
        axis = int(abs(stop - start).argmax())
        first, last = sorted(round(end[axis]) for end in (start, stop))
        along = np.arange(max(first, 0), min(last + 1, mask.shape[axis]))
        shares = ((along - start[axis]) / ((stop - start)[axis] or 1)).clip(0, 1)
        points = np.rint(start + shares[:, None] * (stop - start)).astype(int)
        mask[tuple(points[((points >= 0) & (points < mask.shape)).all(axis=1)].T)] = True
