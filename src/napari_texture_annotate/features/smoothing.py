"""Pooling over space. All functions take and return float32 arrays of (layers, rows, columns)."""

from __future__ import annotations

import numpy as np

from .arrays import Floats
from .compiled import kernel


@kernel
def blur(planes: Floats) -> Floats:
    """Smooth with the binomial filter 1 2 1, repeating the border."""
    layers, height, width = planes.shape
    out = np.empty_like(planes)
    row = np.empty(width + 2, np.float32)
    for layer in range(layers):
        for y in range(height):
            above, here = planes[layer, max(y - 1, 0)], planes[layer, y]
            below, target = planes[layer, min(y + 1, height - 1)], out[layer, y]
            for x in range(width):
                row[x + 1] = above[x] + here[x] + here[x] + below[x]
            row[0], row[-1] = row[1], row[-2]
            for x in range(width):
                target[x] = (row[x] + row[x + 1] + row[x + 1] + row[x + 2]) * np.float32(1 / 16)
    return out


@kernel
def halve(planes: Floats) -> Floats:
    """Take one step down a pyramid, with the filter 1 3 3 1. Both sides must be even."""
    layers, height, width = planes.shape
    out = np.empty((layers, height // 2, width // 2), np.float32)
    row, three = np.empty(width + 2, np.float32), np.float32(3)
    for layer in range(layers):
        for y in range(height // 2):
            first, second = planes[layer, max(2 * y - 1, 0)], planes[layer, 2 * y]
            third, fourth = planes[layer, 2 * y + 1], planes[layer, min(2 * y + 2, height - 1)]
            for x in range(width):
                row[x + 1] = first[x] + three * (second[x] + third[x]) + fourth[x]
            row[0], row[-1] = row[1], row[-2]
            target = out[layer, y]
            for x in range(width // 2):
                total = row[2 * x] + three * (row[2 * x + 1] + row[2 * x + 2]) + row[2 * x + 3]
                target[x] = total * np.float32(1 / 64)
    return out


@kernel
def block_means(planes: Floats, side: int) -> Floats:
    """Average squares of `side` x `side`, which must divide both sides."""
    layers, height, width = planes.shape
    out = np.empty((layers, height // side, width // side), np.float32)
    sums = np.zeros((1, width), np.float32)
    for layer in range(layers):
        for y in range(height):
            row, total = planes[layer, y], sums[0]
            for x in range(width):
                total[x] += row[x]
            if y % side == side - 1:
                flush_sums(sums, side, out[layer : layer + 1], y // side)
    return out


@kernel
def flush_sums(sums: Floats, side: int, out: Floats, row: int) -> None:
    """Turn column sums over `side` rows into one `row` of means over squares, and clear them."""
    share = np.float32(1 / side**2)
    for layer in range(len(sums)):
        columns, target = sums[layer], out[layer, row]
        target[:] = 0
        for offset in range(side):
            for x in range(len(target)):
                target[x] += columns[np.uintp(x * side + offset)] * share
        columns[:] = 0


def smooth_within_regions(planes: Floats, guide: Floats, reaches: tuple[int, ...]) -> Floats:
    """Average over neighbours that are alike in `guide`, so that regions keep their edges.

    Each pass takes in the eight neighbours at one of the `reaches`. One whose guide is a distance
    d away has weight 1 / (1 + d^2)^2. The result is linear in `planes`.
    """
    for reach in reaches:
        planes = _average_alike(planes, guide, reach)
    return planes


@kernel
def _average_alike(planes: Floats, guide: Floats, reach: int) -> Floats:
    layers, height, width = planes.shape
    out, total = planes.copy(), np.ones((height, width), np.float32)
    weight, one = np.empty(width, np.float32), np.float32(1)
    # Likeness is mutual, so four directions serve all eight.
    for dy, dx in ((0, reach), (reach, -reach), (reach, 0), (reach, reach)):
        near, far, count = max(-dx, 0), max(dx, 0), width - abs(dx)
        for y in range(height - dy if count > 0 else 0):
            weight[:] = 1
            for layer in range(len(guide)):
                here, there = guide[layer, y, near:], guide[layer, y + dy, far:]
                for x in range(count):
                    weight[x] += (here[x] - there[x]) * (here[x] - there[x])
            for x in range(count):
                weight[x] = one / (weight[x] * weight[x])
            for to_y, to_x, from_y, from_x in ((y, near, y + dy, far), (y + dy, far, y, near)):
                target = total[to_y, to_x:]
                for x in range(count):
                    target[x] += weight[x]
                for layer in range(layers):
                    target, source = out[layer, to_y, to_x:], planes[layer, from_y, from_x:]
                    for x in range(count):
                        target[x] += weight[x] * source[x]
    for layer in range(layers):
        for y in range(height):
            for x in range(width):
                out[layer, y, x] /= total[y, x]
    return out
