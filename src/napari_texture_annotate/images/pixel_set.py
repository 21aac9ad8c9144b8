"""Sets of pixels in a plane, however large the plane is."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Window = tuple[slice, slice]
"""Rows and columns of a plane, with explicit starts and stops."""


@dataclass(frozen=True, eq=False)
class PixelSet:
    """A non-empty mask, cropped to what it holds and placed at `origin` (y, x).

    Each element stands for `step` x `step` pixels, so half of a slide costs as little as the
    screenful on which it was drawn.
    """

    mask: NDArray[np.bool_]
    origin: tuple[int, int] = (0, 0)
    step: int = 1

    @classmethod
    def crop(
        cls, mask: NDArray[np.bool_], origin: tuple[int, int] = (0, 0), step: int = 1
    ) -> PixelSet | None:
        """Return a read-only copy of the occupied part of `mask`, or None if it is empty."""
        rows = np.flatnonzero(mask.any(axis=1))
        if not len(rows):
            return None
        band = mask[rows[0] : rows[-1] + 1]
        columns = np.flatnonzero(band.any(axis=0))
        cropped = np.array(band[:, columns[0] : columns[-1] + 1], bool, order="C")
        cropped.flags.writeable = False
        corner = (int(origin[0] + rows[0] * step), int(origin[1] + columns[0] * step))
        return cls(cropped, corner, step)

    @cached_property
    def bounds(self) -> Window:
        (top, left), (height, width) = self.origin, self.mask.shape
        return slice(top, top + height * self.step), slice(left, left + width * self.step)

    @cached_property
    def area(self) -> int:
        return int(np.count_nonzero(self.mask)) * self.step**2

    def meets(self, window: Window) -> bool:
        """Tell whether the bounding box reaches into `window`."""
        (rows, columns), (other_rows, other_columns) = self.bounds, window
        return (
            rows.start < other_rows.stop
            and other_rows.start < rows.stop
            and columns.start < other_columns.stop
            and other_columns.start < columns.stop
        )

    def span(self, ys: NDArray, xs: NDArray) -> Window:
        """Return the part of the grid of ascending pixel coordinates `ys` by `xs` in the box."""
        (rows, columns), y, x = self.bounds, ys.searchsorted, xs.searchsorted
        return slice(y(rows.start), y(rows.stop)), slice(x(columns.start), x(columns.stop))

    def locate(self, ys: NDArray, xs: NDArray) -> tuple[Window, NDArray[np.bool_]]:
        """Return `span`, and the mask on that part of the grid."""
        rows, columns = self.span(ys, xs)
        mask = self.mask.take((ys[rows] - self.origin[0]) // self.step, axis=0)
        return (rows, columns), mask.take((xs[columns] - self.origin[1]) // self.step, axis=1)

    def sample(self, ys: NDArray, xs: NDArray) -> NDArray[np.bool_]:
        """Return the mask on the grid of ascending pixel coordinates `ys` by `xs`."""
        whole = np.zeros((len(ys), len(xs)), bool)
        part, mask = self.locate(ys, xs)
        whole[part] = mask
        return whole

    def within(self, window: Window) -> NDArray[np.bool_]:
        """Return the mask on the pixels of `window`, which may have steps."""
        return self.sample(*(np.arange(axis.start, axis.stop, axis.step) for axis in window))

    def without(self, other: PixelSet) -> list[PixelSet]:
        """Return the pieces that remain when `other` is taken away; `[self]` if nothing is."""
        if not self.meets(other.bounds):
            return [self]
        # Only the elements under the other's box are refined, to a step that both sets share.
        shift = np.subtract(other.origin, self.origin)
        fine = int(np.gcd.reduce([self.step, other.step, *shift]))
        rows, columns = (
            slice(max(far.start - start, 0) // self.step, -((start - far.stop) // self.step))
            for start, far in zip(self.origin, other.bounds, strict=True)
        )
        top, left = (
            self.origin[0] + rows.start * self.step,
            self.origin[1] + columns.start * self.step,
        )
        height, width = self.mask[rows, columns].shape
        window = (
            slice(top, top + height * self.step, fine),
            slice(left, left + width * self.step, fine),
        )
        mine, theirs = self.within(window), other.within(window)
        if not (mine & theirs).any():
            return [self]
        outside = self.mask.copy()
        outside[rows, columns] = mine & ~theirs if fine == self.step else False
        pieces = [PixelSet.crop(outside, self.origin, self.step)]
        if fine != self.step:
            pieces.append(PixelSet.crop(mine & ~theirs, (top, left), fine))
        return [piece for piece in pieces if piece]
