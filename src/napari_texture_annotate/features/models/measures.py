"""The one pass over the pixels that the modern models share: means of local measures, by cell."""

from __future__ import annotations

import numpy as np

from ..arrays import Floats
from ..compiled import kernel
from ..grid import CELL
from ..smoothing import block_means, flush_sums, halve
from .base import Piece, colour_axes

LEVELS = 4
"""Of the pyramid, whose last has one pixel a cell."""
EDGE, VALLEY, RIDGE, PIT, PEAK, EDGE_COS, EDGE_SIN, LINE_COS, LINE_SIN = range(9)
PATTERNS = 10


def mix(weights: Floats, planes: Floats) -> Floats:
    """Return weighted sums of (layers, rows, columns), one for each row of `weights`."""
    if len(planes) == 1:  # BLAS is slow at that.
        return weights[:, :, None] * planes
    return (weights @ planes.reshape(len(planes), -1)).reshape(-1, *planes.shape[1:])


def grey_pyramid(piece: Piece) -> list[Floats]:
    channels = len(piece.pixels)
    levels = [mix(np.full((1, channels), 1 / channels, np.float32), piece.pixels)]
    while len(levels) < LEVELS:
        levels.append(halve(levels[-1]))
    return levels


def half_colours(piece: Piece) -> Floats:
    """The colour components at half resolution."""
    return mix(colour_axes(len(piece.pixels)), halve(piece.pixels))


def colour_moments(piece: Piece) -> Floats:
    """(2 * channels, rows, columns): the means of the components, then of their squares."""
    colours = piece.shared(half_colours)
    return np.concatenate([block_means(each, CELL // 2) for each in (colours, colours * colours)])


def grey_shapes(piece: Piece) -> Floats:
    """(LEVELS * 9, rows, columns): `local_shapes` of grey on each level of the pyramid."""
    levels = enumerate(piece.shared(grey_pyramid))
    return np.concatenate([local_shapes(plane[0], CELL >> level) for level, plane in levels])


def colour_shapes(piece: Piece) -> Floats:
    """The edges, valleys and ridges of each colour component but grey, at two scales."""
    colours = piece.shared(half_colours)
    if len(colours) == 1:
        return piece.shared(colour_moments)[:0]
    colours = colours[1:] if len(colours) == 3 else colours
    return np.concatenate(
        [
            local_shapes(plane, CELL >> level)[:PIT]
            for level, planes in ((1, colours), (2, halve(colours)))
            for plane in planes
        ]
    )


def grey_patterns(piece: Piece) -> Floats:
    """(3 * PATTERNS, rows, columns): `binary_patterns` on the three finest levels."""
    levels = enumerate(piece.shared(grey_pyramid)[:3])
    return np.concatenate([binary_patterns(plane[0], CELL >> level) for level, plane in levels])


@kernel
def load_rows(plane: Floats, y: int, rows: Floats) -> None:
    """Copy the rows above, at and below `y`, repeating the border all round."""
    for offset in range(3):
        source, target = plane[min(max(y + offset - 1, 0), len(plane) - 1)], rows[offset]
        for x in range(len(source)):
            target[x + 1] = source[x]
        target[0], target[-1] = source[0], source[-1]


@kernel
def local_shapes(plane: Floats, side: int) -> Floats:
    """Average nine measures of each pixel's 3 x 3 neighbourhood over squares of `side`.

    They are the gradient's length; the positive and negative parts of the Hessian's eigenvalues,
    which tell dark lines, bright lines, dark spots and bright spots; and the directions of edges
    and of lines, as vectors of twice the angle.
    """
    height, width = plane.shape
    out = np.empty((9, height // side, width // side), np.float32)
    sums, rows = np.zeros((9, width), np.float32), np.empty((3, width + 2), np.float32)
    first, second = np.empty(width, np.float32), np.empty(width, np.float32)
    zero, half, two = np.float32(0), np.float32(0.5), np.float32(2)
    up, mid, down = rows[0], rows[1], rows[2]
    for y in range(height):
        load_rows(plane, y, rows)
        # Several short loops, since LLVM does not vectorise one that writes to many arrays.
        for x in range(width):
            first[x], second[x] = (mid[x + 2] - mid[x]) * half, (down[x + 1] - up[x + 1]) * half
        edge, cosine, sine = sums[EDGE], sums[EDGE_COS], sums[EDGE_SIN]
        for x in range(width):
            gx, gy = first[x], second[x]
            size = np.sqrt(gx * gx + gy * gy)
            inverse = np.float32(1) / (size + np.float32(1e-9))
            edge[x] += size
            cosine[x] += (gx * gx - gy * gy) * inverse
            sine[x] += two * gx * gy * inverse
        for x in range(width):
            first[x] = (mid[x] + mid[x + 2] - up[x + 1] - down[x + 1]) * half
            second[x] = (up[x] + down[x + 2] - up[x + 2] - down[x]) * np.float32(0.25)
        cosine, sine = sums[LINE_COS], sums[LINE_SIN]
        for x in range(width):
            a, b = first[x], second[x]
            mean = (mid[x] + mid[x + 2] + up[x + 1] + down[x + 1]) * half - two * mid[x + 1]
            first[x], second[x] = mean, np.sqrt(a * a + b * b)
            cosine[x] += a if mean > zero else -a
            sine[x] += b if mean > zero else -b
        valley, ridge, pit, peak = sums[VALLEY], sums[RIDGE], sums[PIT], sums[PEAK]
        for x in range(width):
            larger, smaller = first[x] + second[x], first[x] - second[x]
            valley[x] += max(larger, zero)
            ridge[x] += max(-smaller, zero)
            pit[x] += max(smaller, zero)
            peak[x] += max(-larger, zero)
        if y % side == side - 1:
            flush_sums(sums, side, out, y // side)
    return out


def _pattern_classes() -> np.ndarray:
    """For each ring of eight bits: how many are set if they form one run, and otherwise nine."""
    rings = np.arange(256, dtype=np.uint8)
    changes = np.bitwise_count(rings ^ (rings << 1 | rings >> 7))
    return np.where(changes <= 2, np.bitwise_count(rings), PATTERNS - 1).astype(np.uint8)


_PATTERN_CLASSES = _pattern_classes()
_RING = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))


@kernel
def binary_patterns(plane: Floats, side: int) -> Floats:
    """Return the share of each rotation-invariant uniform pattern in squares of `side`."""
    height, width = plane.shape
    out = np.empty((PATTERNS, height // side, width // side), np.float32)
    counts = np.zeros((width // side, PATTERNS), np.uint8)
    rows, rings = np.empty((3, width + 2), np.float32), np.empty(width, np.int32)
    for y in range(height):
        load_rows(plane, y, rows)
        rings[:], centre = 0, rows[1, 1:]
        for bit, (dy, dx) in enumerate(_RING):
            neighbour, value = rows[dy, dx:], np.int32(1 << bit)
            for x in range(width):
                # The allowance keeps rounding in flat places from passing for a pattern.
                rings[x] |= value if neighbour[x] > centre[x] + np.float32(1e-5) else np.int32(0)
        for offset in range(side):
            for cell in range(width // side):
                counts[cell, _PATTERN_CLASSES[np.uint8(rings[np.uintp(cell * side + offset)])]] += 1
        if y % side == side - 1:
            for pattern in range(PATTERNS):
                for cell in range(width // side):
                    out[pattern, y // side, cell] = counts[cell, pattern] / np.float32(side * side)
            counts[:] = 0
    return out
