"""Telling the objects of a mask apart by their shape alone, in two dimensions or three."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from ..features.compiled import kernel
from ..features.grid import grown

NECK = 0.85
"""A clump is cut where it is at most this share as wide as the narrower of its two sides."""
RAGGEDNESS = 2.0
"""Added to all widths, in pixels, so that a step in a thin outline is no neck."""
_FAR = 1e4
"""The depth of a mask that has no outside."""


@dataclass(frozen=True, eq=False)
class Lobes:
    """A mask divided among the summits of its depth. Lobe 0 is the outside."""

    numbers: NDArray[np.int32]
    necks: NDArray
    """By lobe: the width of the widest way to a thicker one, as a share of its own; 0 if none."""
    beyond: NDArray[np.intp]
    """By lobe: the one to which that way leads."""

    @classmethod
    def of(cls, mask: NDArray[np.bool_], spacing: ArrayLike | None = None) -> Lobes:
        """`spacing` has the sides of an element, in pixels."""
        sides = np.ones(mask.ndim) if spacing is None else np.asarray(spacing, float)
        depth = distances(mask, sides)
        ndimage.gaussian_filter(depth, 1 / sides, output=depth, truncate=3)
        depth = np.pad(depth, 1)
        inside = np.flatnonzero(np.pad(mask, 1))
        order = inside[np.argsort(-depth.ravel()[inside], kind="stable")]
        around = np.ravel_multi_index(np.indices((3,) * mask.ndim), depth.shape).ravel()
        offsets = around[around != around.mean()] - around[len(around) // 2]
        numbers, peaks, passes, beyond = _flood(depth.ravel(), order, offsets)
        necks = np.where(beyond > 0, (passes + RAGGEDNESS) / (peaks + RAGGEDNESS), 0)
        return cls(numbers.reshape(depth.shape)[(slice(1, -1),) * mask.ndim], necks, beyond)

    @property
    def narrowest(self) -> float:
        """The narrowest neck, or 1 if there is none."""
        return float(self.necks[self.beyond > 0].min(initial=1))

    def cut(self, neck: float = NECK) -> NDArray[np.int32]:
        """Number the pieces from 1 that are left when all necks this narrow are cut."""
        kept = self.necks <= neck
        owners = np.where(kept, np.arange(len(kept)), self.beyond)
        while not kept[owners].all():
            owners = owners[owners]
        return (np.cumsum(kept, dtype=np.int32) - 1)[owners][self.numbers]


def separated(
    mask: NDArray[np.bool_],
    spacing: Sequence[float] | None = None,
    enclosed: NDArray[np.bool_] | None = None,
) -> NDArray[np.integer]:
    """Number the objects of a mask from 1, with their holes filled and clumps cut at the necks.

    `enclosed` is its `holes`, where more is known of them than the mask shows.
    """
    enclosed = holes(mask) if enclosed is None else enclosed
    if mask.all() or not mask.any():
        return (mask | enclosed).astype(np.int32)
    pieces = Lobes.of(mask, spacing).cut()
    if not enclosed.any():
        return pieces
    numbers = ndimage.label(enclosed)[0]
    areas, filled = np.bincount(pieces.ravel()), mask.copy()
    for number, box in enumerate(ndimage.find_objects(numbers), 1):
        box = grown(box, 1, mask.shape)
        hole = numbers[box] == number
        around = np.unique(pieces[box][ndimage.binary_dilation(hole) & ~hole])
        # What a ring of several objects encloses is ground, unless it is small beside them.
        small = around[0] > 0 and 2 * hole.sum() < areas[around].max()
        if small or np.count_nonzero(around) <= 2:
            filled[box] |= hole
    if np.array_equal(filled, mask):
        return pieces
    del pieces, numbers
    return Lobes.of(filled, spacing).cut()


def holes(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return what a mask encloses in each plane: a thick section shows a hollow without its lid."""
    in_plane = np.zeros((3,) * mask.ndim, bool)
    in_plane[(1,) * (mask.ndim - 2)] = ndimage.generate_binary_structure(2, 1)
    numbers, count = ndimage.label(~mask, in_plane)
    inner = np.arange(count + 1) > 0
    inner[numbers[..., [0, -1], :]] = inner[numbers[..., [0, -1]]] = False
    return inner[numbers] if inner.any() else np.zeros(mask.shape, bool)


def distances(mask: NDArray[np.bool_], spacing: Iterable[float]) -> NDArray[np.float32]:
    """Return each element's distance to the outside of a mask, in a tenth of SciPy's memory."""
    squares = np.ascontiguousarray(mask * np.float32(_FAR**2))
    for axis, side in enumerate(spacing):
        lines = int(np.prod(mask.shape[:axis]))
        _spread_squares(squares.reshape(lines, mask.shape[axis], -1), float(side))
    return np.sqrt(squares, out=squares)


@kernel
def _spread_squares(squares: NDArray, side: float) -> None:
    """Along the middle axis, take the lower envelope of Felzenszwalb and Huttenlocher (2012)."""
    count = squares.shape[1]
    places, heights, starts = np.empty(count), np.empty(count), np.empty(count)
    for outer in range(squares.shape[0]):
        for inner in range(squares.shape[2]):
            line, top = squares[outer, :, inner], -1
            for at in range(count):
                if line[at] == 0 and line[max(at - 1, 0)] + line[min(at + 1, count - 1)] == 0:
                    continue  # Only the outside's edge can be nearest.
                place, start = at * side, -_FAR
                while top >= 0:
                    rise = line[at] + place * place - heights[top] - places[top] * places[top]
                    start = rise / (2 * (place - places[top]))
                    if start > starts[top]:
                        break
                    top -= 1
                top += 1
                places[top], heights[top], starts[top] = place, line[at], start
            for at in range(count - 1, -1, -1):
                if line[at] > 0:
                    while top > 0 and starts[top] > at * side:
                        top -= 1
                    line[at] = heights[top] + (at * side - places[top]) ** 2


@kernel
def _flood(
    depth: NDArray, order: NDArray, offsets: NDArray
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Visit elements from the deepest on, and give each to the lobe of its deepest neighbour.

    Returns each one's lobe and, by lobe, its peak, its pass, and the lobe beyond the pass.
    """
    lobes = np.zeros(len(depth), np.int32)
    peaks, passes, beyond, elders = [0.0], [0.0], [0], [0]
    for at in order:
        own, deepest, mixed = 0, -1.0, False
        for offset in offsets:
            other = lobes[at + offset]
            if other:
                mixed |= own != 0 and other != own
                if depth[at + offset] > deepest:
                    own, deepest = other, depth[at + offset]
        if not own:
            own = len(peaks)
            peaks.append(float(depth[at]))
            passes.append(0.0)
            beyond.append(0)
            elders.append(own)
        lobes[at] = own
        if not mixed:
            continue
        for offset in offsets:
            other = lobes[at + offset]
            mine, theirs = _eldest(elders, own), _eldest(elders, other)
            if other and mine != theirs:
                younger = max(mine, theirs)
                elders[younger], passes[younger] = min(mine, theirs), depth[at]
                beyond[younger] = other if younger == mine else own
    return lobes, np.array(peaks), np.array(passes), np.array(beyond)


@kernel
def _eldest(elders: list[int], lobe: int) -> int:
    while elders[lobe] != lobe:
        elders[lobe] = elders[elders[lobe]]
        lobe = elders[lobe]
    return lobe
