"""What each voxel of a volume looks like: the pixel features, with filters that see along Z too.

A plane's features are a cut through a 3D pyramid. Neighbouring planes share its coarse slices, so
those are computed once.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass

import numpy as np

from .arrays import Floats
from .compiled import inlined, kernel, row_kernel
from .grid import Box
from .models.measures import load_rows
from .pixel_features import (
    ENERGIES,
    LEVELS,
    ORIENTED,
    POOLED_LEVELS,
    SOLID_DERIVATIVES,
    PixelFeatures,
    empty_levels,
    store_layers,
    with_derivatives,
)
from .smoothing import halve
from .stack import Stack

CELL_LEVEL = 3
"""The level that has one pixel for each cell."""


@dataclass(frozen=True, eq=False)
class Pyramid:
    """For each level, finest first: the stacks whose layers are its features.

    Attributes
    ----------
    values
        The components, less their `centre` and over their `spread`.
    derivatives
        As `_derivatives` gives them, and above the finest level the oriented ones of grey.
    energies
        Of grey on the `POOLED_LEVELS` below, the nearest first.
    """

    channels: int
    centre: Floats
    spread: Floats
    values: tuple[Stack, ...]
    derivatives: tuple[Stack, ...]
    energies: tuple[tuple[Stack, ...], ...]

    @classmethod
    def of(cls, stack: Stack, channels: int, centre: Floats, spread: Floats) -> Pyramid:
        """Set up the pyramid over a stack of standardised components. Nothing is computed yet."""
        stack = stack.kept("read").thinned("values")
        values, derivatives, energies = [], [], []
        finer: list[Stack] = []
        for level in range(LEVELS):
            stack = stack.halved("values") if level else stack
            values.append(stack.blurred().kept("smooth"))
            describe = functools.partial(_describe, with_derivatives(channels, level), level > 0)
            derivatives.append(_kept_if_small(values[-1].filtered(describe), "derivatives"))
            finer = [each.halved(f"energies {n}") for n, each in enumerate(finer[:POOLED_LEVELS])]
            energies.append(
                tuple(_kept_if_small(e.blurred(), f"pooled {n}") for n, e in enumerate(finer))
            )
            finer.insert(0, derivatives[-1].mapped(_strengths))
        return cls(channels, centre, spread, tuple(values), tuple(derivatives), tuple(energies))

    def features(self, plane: int, core: Box) -> PixelFeatures:
        """Cut out the features of a box of one plane, which counts from the stack's first."""
        levels = empty_levels(self.channels, core, volumetric=True)
        # The coarse levels come first: they read many planes, which push the fine slices out.
        for level in reversed(range(LEVELS)):
            parts = [self.values[level].at(plane), self.derivatives[level].at(plane)]
            parts += [np.sqrt(each.at(plane)) for each in self.energies[level]]
            corner, rest = [(axis.start >> level) - 1 for axis in core], levels[level]
            for part in parts:
                store_layers(part, *corner, rest[: len(part)])
                rest = rest[len(part) :]
        return PixelFeatures(levels, self.centre, self.spread)

    def cell_energies(self, plane: int) -> Floats:
        """Return (3 * ENERGIES, rows, columns) of cells: the energies of the three finer levels."""
        finest = halve(self.energies[CELL_LEVEL - 1][-1].at(plane))
        return np.concatenate([finest, *(each.at(plane) for each in self.energies[CELL_LEVEL])])


def _kept_if_small(stack: Stack, kind: str) -> Stack:
    """On the two finest levels, many layers cost more to keep than to compute again."""
    return stack.kept(kind) if stack.level > 1 else stack


def _describe(count: int, oriented: bool, *slices: Floats, spacing: float) -> Floats:
    """Take the derivatives of the first `count` components of the middle one of three slices."""
    solid = count * SOLID_DERIVATIVES
    out = np.empty((solid + ORIENTED * oriented, *slices[0].shape[1:]), np.float32)
    for component in range(count):
        own = out[component * SOLID_DERIVATIVES :][:SOLID_DERIVATIVES]
        along_axes = out[solid:] if component == 0 else out[:0]
        _derivatives(*(each[component] for each in slices), spacing, own, along_axes)
    return out


@kernel
def _strengths(derivatives: Floats) -> Floats:
    """Return how strongly grey is an edge, dark, curved a second way (a tube), and bright."""
    out, zero = np.empty((ENERGIES, *derivatives.shape[1:]), np.float32), np.float32(0)
    for layer, (up, down) in enumerate(((1, 1), (1, 0), (1, -1), (0, -1))):
        source, target = derivatives[layer].ravel(), out[layer].ravel()
        for i in range(len(target)):
            target[i] = max(np.float32(up) * source[i], np.float32(down) * source[i], zero)
    return out


@kernel
def _derivatives(
    before: Floats, plane: Floats, after: Floats, spacing: float, out: Floats, oriented: Floats
) -> None:
    """Fill the layers that no rotation changes, and the derivatives along each axis if wanted.

    The first are those of `pixel_features`, with three eigenvalues of the Hessian, descending.
    """
    width, z = plane.shape[1], 1 / spacing
    rows, terms = np.empty((3, 3, width + 2), np.float32), np.empty((12, width), np.float32)
    p, m, n = rows[0], rows[1], rows[2]
    left, centre, right = m[1], m[1, 1:], m[1, 2:]
    up, down, previous, following = m[0, 1:], m[2, 1:], p[1, 1:], n[1, 1:]
    for y in range(len(plane)):
        load_rows(before, y, p)
        load_rows(plane, y, m)
        load_rows(after, y, n)
        _difference(following, following, previous, previous, z / 4, terms[0])
        _difference(down, down, up, up, 1 / 4, terms[1])
        _difference(right, right, left, left, 1 / 4, terms[2])
        _difference(previous, following, centre, centre, z * z, terms[3])
        _difference(up, down, centre, centre, 1.0, terms[4])
        _difference(left, right, centre, centre, 1.0, terms[5])
        _difference(p[0, 1:], n[2, 1:], p[2, 1:], n[0, 1:], z / 4, terms[6])
        _difference(p[1], n[1, 2:], p[1, 2:], n[1], z / 4, terms[7])
        _difference(m[0], m[2, 2:], m[0, 2:], m[2], 1 / 4, terms[8])
        for layer in range(len(oriented)):
            source, target = terms[layer], oriented[layer, y]
            for x in range(width):
                target[x] = source[x]
        _invariants(terms, out, y)


@row_kernel
def _difference(a: Floats, b: Floats, c: Floats, d: Floats, factor: float, out: Floats) -> None:
    scale = np.float32(factor)
    for x in range(len(out)):
        out[x] = (a[x] + b[x] - c[x] - d[x]) * scale


@row_kernel
def _invariants(terms: Floats, out: Floats, y: int) -> None:
    """Finish a row from its gradient and Hessian, with Smith's (1961) formula for eigenvalues."""
    gz, gy, gx, zz, yy, xx = terms[0], terms[1], terms[2], terms[3], terms[4], terms[5]
    zy, zx, yx, means, radii, cosines = terms[6], terms[7], terms[8], terms[9], terms[10], terms[11]
    width, two = len(gz), np.float32(2)
    gradient, largest, middle, smallest = out[0, y], out[1, y], out[2, y], out[3, y]
    laplacian, curvature = out[4, y], out[5, y]
    # Many short loops, since LLVM does not vectorise one that writes to many arrays.
    for x in range(width):
        mean = (zz[x] + yy[x] + xx[x]) * np.float32(1 / 3)
        means[x], laplacian[x] = mean, np.copysign(np.sqrt(abs(mean)), mean)
    for diagonal in zz, yy, xx:
        for x in range(width):
            diagonal[x] -= means[x]
    for x in range(width):
        along = zz[x] * zz[x] + yy[x] * yy[x] + xx[x] * xx[x]
        across = zy[x] * zy[x] + zx[x] * zx[x] + yx[x] * yx[x]
        radii[x] = np.sqrt((along + two * across) * np.float32(2 / 3))
    for x in range(width):
        determinant = (
            zz[x] * (yy[x] * xx[x] - yx[x] * yx[x])
            - zy[x] * (zy[x] * xx[x] - two * yx[x] * zx[x])
            - zx[x] * zx[x] * yy[x]
        )
        cube = radii[x] * radii[x] * radii[x]
        cosines[x] = np.float32(4) * determinant / (cube + np.float32(1e-25))
    for x in range(width):
        above, below = radii[x] * _trisected(cosines[x]), radii[x] * _trisected(-cosines[x])
        largest[x], smallest[x] = means[x] + above, means[x] - below
    for x in range(width):
        middle[x] = np.float32(3) * means[x] - largest[x] - smallest[x]
    for x in range(width):
        gradient[x] = np.sqrt(gz[x] * gz[x] + gy[x] * gy[x] + gx[x] * gx[x])
    for x in range(width):
        radii[x] = zz[x] * gz[x] * gz[x] + yy[x] * gy[x] * gy[x] + xx[x] * gx[x] * gx[x]
    for x in range(width):
        radii[x] += two * (zy[x] * gz[x] * gy[x] + zx[x] * gz[x] * gx[x] + yx[x] * gy[x] * gx[x])
    for x in range(width):
        bend = radii[x] / (gradient[x] * gradient[x] + np.float32(1e-10))
        curvature[x] = np.copysign(np.sqrt(abs(bend)), bend)


@inlined
def _trisected(cosine: np.float32) -> np.float32:
    """Return cos(acos(cosine) / 3) to within 2e-5, as a polynomial that LLVM can vectorise."""
    t = np.sqrt(max(np.float32(0.5) + np.float32(0.5) * cosine, np.float32(0)))
    high = np.float32(-0.10635889) + t * (np.float32(0.03833756) - t * np.float32(0.00875037))
    return np.float32(0.50001897) + t * (np.float32(0.57673839) + t * high)
