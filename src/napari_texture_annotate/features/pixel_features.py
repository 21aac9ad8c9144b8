"""What each single pixel looks like: its colour, edges, lines and spots, at five scales.

Each scale is kept at its own level of a pyramid, so the coarse ones cost next to nothing. Values
are taken against the plane's own median and spread, and are kept in 16 bits.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..parallel import parallel_map
from .arrays import Floats
from .compiled import inlined, kernel
from .grid import Box, length
from .models.base import OHTA
from .models.measures import EDGE, LINE_COS, LINE_SIN, RIDGE, VALLEY, local_shapes, mix
from .smoothing import blur, halve

LEVELS = 5
ALIGNMENT = 2**LEVELS
DERIVATIVES, ENERGIES = 5, 4
SOLID_DERIVATIVES, ORIENTED, POOLED_LEVELS = 6, 6, 2
"""In a volume: the derivatives that no rotation changes, the first and second along each axis, and
how many finer levels give their energies to a level."""
ORIENTED_DOUBT = 1
"""A stroke shows one orientation only, so that is trusted as if it were so many levels coarser."""
ABSOLUTE_LEVELS = (0, 2)
"""On these, values also count as they are, so that brightness between images can be learned."""
MAX_CHANNELS_WITH_DERIVATIVES = 8
LEAST_SPREAD = 0.03
"""Added to a plane's spread, so that the noise of an empty field is not blown up to structures."""
OUTLIERS = 0.005

Halves = NDArray[np.uint16]
"""The upper halves of float32 values, which is the format called bfloat16."""


@functools.cache
def components(channels: int) -> Floats:
    """Return (components, channels): grey, then Ohta's two hues or else each channel."""
    if channels == 3:
        return OHTA
    grey = np.full((1, channels), 1 / channels, np.float32)
    return grey if channels == 1 else np.vstack([grey, np.eye(channels, dtype=np.float32)])


def with_derivatives(channels: int, level: int) -> int:
    """Count the leading components whose derivatives are taken on a level."""
    few = channels <= MAX_CHANNELS_WITH_DERIVATIVES
    return len(components(channels)) if few and level else 1


def _layers(channels: int, level: int, volumetric: bool) -> tuple[int, int, int]:
    """Count a level's values with their derivatives, its oriented ones, and finer energies."""
    derivatives = SOLID_DERIVATIVES if volumetric else DERIVATIVES
    return (
        len(components(channels)) + derivatives * with_derivatives(channels, level),
        ORIENTED * (volumetric and level > 0),
        ENERGIES * min(level, POOLED_LEVELS if volumetric else 1),
    )


def layer_counts(channels: int, volumetric: bool = False) -> list[int]:
    """Count each level's layers."""
    return [sum(_layers(channels, level, volumetric)) for level in range(LEVELS)]


def feature_levels(channels: int, volumetric: bool = False) -> NDArray:
    """Return the level that each column of `PixelFeatures.at` counts as."""
    levels = [
        level + np.repeat([0, ORIENTED_DOUBT, 0], _layers(channels, level, volumetric))
        for level in range(LEVELS)
    ]
    return np.concatenate([*levels, np.repeat(ABSOLUTE_LEVELS, len(components(channels)))])


def empty_levels(channels: int, core: Box, volumetric: bool = False) -> tuple[Halves, ...]:
    """Make room for `PixelFeatures.levels`."""
    sides = [-(-length(axis) // ALIGNMENT) * ALIGNMENT for axis in core]
    return tuple(
        np.empty((count, *((side >> level) + 2 for side in sides)), np.uint16)
        for level, count in enumerate(layer_counts(channels, volumetric))
    )


def own_values(features: Floats, channels: int) -> Floats:
    """Return the columns of `PixelFeatures.at` that are the pixels' own values, as they are."""
    count = len(components(channels))
    return features[:, -count * len(ABSOLUTE_LEVELS) :][:, :count]


@dataclass(frozen=True, eq=False)
class PixelFeatures:
    """The features of one tile.

    Attributes
    ----------
    levels
        For each level, finest first: (layers, rows + 2, columns + 2), with a ring around the tile.
    centre, spread
        Of each component over the plane or volume. A value layer is (value - centre) / spread.
    """

    levels: tuple[Halves, ...]
    centre: Floats
    spread: Floats

    @classmethod
    def compute(cls, pixels: Floats, core: Box, sample: Floats) -> PixelFeatures:
        """Describe the `core` of (channels, rows, columns), whose sides are multiples of 32.

        `sample` is (channels, count), from all over the plane.
        """
        axes, channels = components(len(pixels)), len(pixels)
        centre, spread = statistics(axes @ sample)
        levels = empty_levels(channels, core)

        def describe(component: int) -> None:
            nonzero = np.flatnonzero(axes[component])
            used = slice(
                nonzero[0], nonzero[-1] + 1
            )  # of many channels, most components need but one
            plane = mix(axes[[component], used] / spread[component], pixels[used])
            plane -= centre[component] / spread[component]
            for level, layers in enumerate(levels):
                plane = halve(plane) if level else plane
                smooth, corner = blur(plane), [(axis.start >> level) - 1 for axis in core]
                store_layers(smooth, *corner, layers[component : component + 1])
                if component < with_derivatives(channels, level):
                    first = len(axes) + DERIVATIVES * component
                    _store_derivatives(smooth[0], *corner, layers[first : first + DERIVATIVES])
                if component == 0 and level + 1 < LEVELS:
                    coarser = [(axis.start >> level + 1) - 1 for axis in core]
                    store_layers(_energies(smooth[0]), *coarser, levels[level + 1][-ENERGIES:])

        parallel_map(describe, range(len(axes)))
        return cls(levels, centre, spread)

    def values(self, level: int) -> Floats:
        """Return the components' values as they are, as (components, rows + 2, columns + 2)."""
        relative = (self.levels[level][: len(self.centre)].astype(np.uint32) << 16).view(np.float32)
        return relative * self.spread[:, None, None] + self.centre[:, None, None]

    def at(self, ys: NDArray, xs: NDArray) -> Floats:
        """Return (pixels, features) for pixels of the tile, counted from its corner.

        The columns are the layers of each level, interpolated, and then the components' values as
        they are, without the plane's statistics, on each of the `ABSOLUTE_LEVELS`.
        """
        starts, count = np.cumsum([0, *map(len, self.levels)]), len(self.centre)
        out = np.empty((len(ys), starts[-1] + count * len(ABSOLUTE_LEVELS)), np.float32)
        ys, xs = (np.ascontiguousarray(each, np.intp) for each in (ys, xs))
        for level, layers in enumerate(self.levels):
            _interpolate(layers, level, ys, xs, out, starts[level])
        for number, level in enumerate(ABSOLUTE_LEVELS):
            values = out[:, starts[level] :][:, :count] * self.spread + self.centre
            out[:, starts[-1] + number * count :][:, :count] = values
        return out


def statistics(values: Floats) -> tuple[Floats, Floats]:
    """Return the median and spread of each row, which a few bright objects do not sway."""
    if not values.size:
        values = np.zeros((len(values), 1), np.float32)
    low, median, high = np.quantile(values, (OUTLIERS, 0.5, 1 - OUTLIERS), axis=1, keepdims=True)
    spread = values.clip(low, high).std(axis=1) + LEAST_SPREAD
    return median[:, 0].astype(np.float32), spread.astype(np.float32)


def _energies(plane: Floats) -> Floats:
    """Pool a plane's edges, dark lines and bright lines, and how far the lines run one way."""
    pooled = blur(local_shapes(plane, 2)[[EDGE, VALLEY, RIDGE, LINE_COS, LINE_SIN]])
    pooled[3] = np.sqrt(np.square(pooled[3]) + np.square(pooled[4]))
    return np.sqrt(pooled[:ENERGIES], out=pooled[:ENERGIES])


@inlined
def narrowed(value: np.float32) -> np.uint16:
    return np.uint16((np.float32(value).view(np.uint32) + np.uint32(0x8000)) >> np.uint32(16))


@inlined
def widened(half: np.uint16) -> np.float32:
    return np.uint32(np.uint32(half) << np.uint32(16)).view(np.float32)  # type: ignore[return-value]


@kernel
def _load_row(plane: Floats, y: int, left: int, out: Floats) -> None:
    """Copy a row from column `left` on, repeating the plane's border where that is outside."""
    source = plane[min(max(y, 0), len(plane) - 1)]
    first, last = max(-left, 0), min(len(source) - left, len(out))
    inside, target = source[left + first :], out[first:]
    for x in range(last - first):
        target[x] = inside[x]
    for x in range(first):
        out[x] = source[0]
    for x in range(last, len(out)):
        out[x] = source[-1]


@kernel
def store_layers(planes: Floats, top: int, left: int, out: Halves) -> None:
    row = np.empty(out.shape[2], np.float32)
    for layer in range(len(out)):
        for y in range(out.shape[1]):
            _load_row(planes[layer], top + y, left, row)
            target = out[layer, y]
            for x in range(len(row)):
                target[x] = narrowed(row[x])


@kernel
def _store_derivatives(plane: Floats, top: int, left: int, out: Halves) -> None:
    """Store the gradient's length, the Hessian's eigenvalues, and two signed square roots.

    Those are of the Laplacian, and of how much more the plane curves along its gradient than across
    it. The roots bring out faint structures beside strong ones.
    """
    width = out.shape[2]
    up, mid = np.empty(width + 2, np.float32), np.empty(width + 2, np.float32)
    down, half, quarter = np.empty(width + 2, np.float32), np.float32(0.5), np.float32(0.25)
    for y in range(out.shape[1]):
        _load_row(plane, top + y - 1, left - 1, up)
        _load_row(plane, top + y, left - 1, mid)
        _load_row(plane, top + y + 1, left - 1, down)
        # Two loops, since LLVM does not vectorise one that writes to many arrays.
        larger, smaller, laplacian = out[1, y], out[2, y], out[3, y]
        for x in range(width):
            across, along = mid[x] + mid[x + 2], up[x + 1] + down[x + 1]
            mean = (across + along) * half - mid[x + 1] - mid[x + 1]
            a, b = (across - along) * half, (up[x] + down[x + 2] - up[x + 2] - down[x]) * quarter
            radius = np.sqrt(a * a + b * b)
            larger[x], smaller[x] = narrowed(mean + radius), narrowed(mean - radius)
            laplacian[x] = narrowed(np.copysign(np.sqrt(abs(mean)), mean))
        gradient, curvature = out[0, y], out[4, y]
        for x in range(width):
            gx, gy = (mid[x + 2] - mid[x]) * half, (down[x + 1] - up[x + 1]) * half
            a = (mid[x] + mid[x + 2] - up[x + 1] - down[x + 1]) * half
            b = (up[x] + down[x + 2] - up[x + 2] - down[x]) * half
            square = gx * gx + gy * gy
            bend = (a * (gx * gx - gy * gy) + b * gx * gy) / (square + np.float32(1e-10))
            gradient[x] = narrowed(np.sqrt(square))
            curvature[x] = narrowed(np.copysign(np.sqrt(abs(bend)), bend))


@kernel
def _interpolate(
    layers: Halves, level: int, ys: NDArray, xs: NDArray, out: Floats, first: int
) -> None:
    scale, half = np.float32(1 / (1 << level)), np.float32(0.5)
    for pixel in range(len(ys)):
        y = (np.float32(ys[pixel]) + half) * scale + half
        x = (np.float32(xs[pixel]) + half) * scale + half
        top, left = np.uintp(y), np.uintp(x)
        down, right = y - np.float32(top), x - np.float32(left)
        bottom, far = top + np.uintp(down > 0), left + np.uintp(right > 0)
        for layer in range(len(layers)):
            a, b = widened(layers[layer, top, left]), widened(layers[layer, top, far])
            c, d = widened(layers[layer, bottom, left]), widened(layers[layer, bottom, far])
            above, below = a + right * (b - a), c + right * (d - c)
            out[pixel, first + layer] = above + down * (below - above)
