"""The ellipses that hold a click, each scored by how well the edges of a picture follow it."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .contours import inward, perimeter

REACH = 48
"""Pictures hold this many elements on each side of the click."""
SIDE = 2 * REACH + 1
HALF_WIDTHS = np.geomspace(2, 9.6, 7)
ELONGATIONS = 1, 1.35, 1.8, 2.5, 3.5, 5, 7
LONGEST = REACH / 2
SHIFTS = [each for each in product(np.linspace(-0.6, 0.6, 5), repeat=2) if np.hypot(*each) < 0.7]
"""Where the centre lies from the click, in shares of the two half axes."""
POINTS = 32


@dataclass(frozen=True, eq=False)
class Ellipses:
    axes: NDArray
    """(n, 2, 2): the matrices that carry the unit circle, moved by `shifts`, to each."""
    shifts: NDArray

    @functools.cached_property
    def contours(self) -> NDArray:
        angles = np.linspace(0, 2 * np.pi, POINTS, endpoint=False)
        circle = np.column_stack([np.cos(angles), np.sin(angles)])
        return (circle + self.shifts[:, None]) @ self.axes + REACH

    @functools.cached_property
    def perimeters(self) -> NDArray:
        return perimeter(self.contours)

    def hold(self, points: NDArray) -> NDArray[np.bool_]:
        """Tell which of some points each ellipse holds, as (n, points)."""
        on_circle = (points - REACH) @ self._inverses - self.shifts[:, None]
        return np.linalg.norm(on_circle, axis=-1) < 1

    def flux(self, field: NDArray) -> NDArray:
        """Return how far a (2, SIDE, SIDE) field points into each, as a mean along its contour."""
        return self._weights @ field.astype(np.float32).ravel()

    @functools.cached_property
    def _inverses(self) -> NDArray:
        return np.linalg.inv(self.axes)

    @functools.cached_property
    def _weights(self) -> sparse.csr_array:
        """Linear interpolation at each point, times its normal: one row for each ellipse."""
        normals = (inward(self.contours) / self.perimeters[:, None, None]).astype(np.float32)
        corners, rests = self.contours.astype(np.int32), (self.contours % 1).astype(np.float32)
        weights, columns = [], []
        for down, right, axis in product((0, 1), repeat=3):
            nearness = abs(1 - down - rests[..., 0]) * abs(1 - right - rests[..., 1])
            weights.append(nearness * normals[..., axis])
            columns.append((axis * SIDE + corners[..., 0] + down) * SIDE + corners[..., 1] + right)
        starts = np.arange(len(normals) + 1, dtype=np.int32) * POINTS * len(weights)
        parts = np.hstack(weights).ravel(), np.hstack(columns).ravel(), starts
        return sparse.csr_array(parts, shape=(len(normals), 2 * SIDE**2))


@functools.cache
def all_ellipses() -> Ellipses:
    shapes = []
    for half_width, elongation in product(HALF_WIDTHS, ELONGATIONS):
        if (half_length := half_width * elongation) <= LONGEST:
            turns = 1 if elongation == 1 else int(6 * elongation)
            for angle in np.linspace(0, np.pi, turns, endpoint=False):
                along = np.array([np.cos(angle), np.sin(angle)])
                shapes.append([half_length * along, half_width * along[::-1] * (-1, 1)])
    return Ellipses(np.repeat(shapes, len(SHIFTS), axis=0), np.tile(SHIFTS, (len(shapes), 1)))
