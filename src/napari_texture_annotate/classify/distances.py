"""The hot loops that compare vectors.

Many vectors are stored as (dimensions, count), so that one instruction works on several of them;
a few, as (count, dimensions). Each pair is computed alone and in a fixed order, which BLAS does
not promise, so a value is the same whatever else was asked for with it.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..features.arrays import Floats
from ..features.compiled import kernel

CHUNK = 512
"""Vectors compared at a time, so that they stay in the processor's cache."""
SHARPNESS = 0.47


@kernel
def _squared_distances(many: Floats, start: int, point: Floats, out: Floats) -> None:
    """Compare `point` with `len(out)` of the vectors, from `start` on."""
    out[:] = 0
    whole = len(point) - len(point) % 4
    for d in range(0, whole, 4):
        a, b, c, e = many[d, start:], many[d + 1, start:], many[d + 2, start:], many[d + 3, start:]
        p, q, r, s = point[d], point[d + 1], point[d + 2], point[d + 3]
        for i in range(len(out)):
            w, x, y, z = a[i] - p, b[i] - q, c[i] - r, e[i] - s
            out[i] += w * w + x * x + y * y + z * z
    for d in range(whole, len(point)):
        a, p = many[d, start:], point[d]
        for i in range(len(out)):
            out[i] += (a[i] - p) * (a[i] - p)


@kernel
def likeness(many: Floats, points: Floats, ends: NDArray, weights: Floats, out: Floats) -> None:
    """Add the weighted kernels of some models to `out`, which is (points, many).

    The models' dimensions lie side by side, and stop at their `ends`. Each kernel is
    (1 + s d / 8) ^ -8: close to exp(-s d), positive definite like it, and cheaper.
    """
    count, squares = many.shape[1], np.empty(CHUNK, np.float32)
    one, slope = np.float32(1), np.float32(SHARPNESS / 8)
    for start in range(0, count, CHUNK):
        part, first = squares[: min(CHUNK, count - start)], 0
        for model in range(len(ends)):
            last, weight = ends[model], weights[model]
            for row in range(len(points)):
                _squared_distances(many[first:last], start, points[row, first:last], part)
                target = out[row, start:]
                for i in range(len(part)):
                    value = one + slope * np.sqrt(part[i])
                    value *= value
                    value *= value
                    target[i] += weight / (value * value)
            first = last


@kernel
def add_gathered(values: Floats, index: NDArray[np.uint32], out: Floats) -> None:
    """out += values[:, index]."""
    for row in range(len(out)):
        source, target = values[row], out[row]
        for i in range(len(index)):
            target[i] += source[index[i]]


@kernel
def nearest(many: Floats, points: Floats) -> NDArray[np.int32]:
    """For each of `many`, find the nearest of `points`, the first on a tie."""
    count, squares = many.shape[1], np.empty(CHUNK, np.float32)
    found, least = np.zeros(count, np.int32), np.full(count, np.finfo(np.float32).max, np.float32)
    for start in range(0, count, CHUNK):
        part, best, index = squares[: min(CHUNK, count - start)], least[start:], found[start:]
        for row in range(len(points)):
            _squared_distances(many, start, points[row], part)
            for i in range(len(part)):
                index[i] = np.int32(row) if part[i] < best[i] else index[i]
                best[i] = min(part[i], best[i])
    return found


@kernel
def neighbours(points: Floats, count: int) -> NDArray[np.int32]:
    """For each point, list the `count` nearest others: the nearest first, the first on a tie."""
    many, squares = np.ascontiguousarray(points.T), np.empty(len(points), np.float32)
    found, least = np.empty((len(points), count), np.int32), np.empty(count, np.float32)
    lanes, far = np.empty(2 * count + 8, np.float32), np.finfo(np.float32).max
    for row in range(len(points)):
        _squared_distances(many, 0, points[row], squares)
        squares[row] = far
        # Each lane's nearest is another point, so few but the wanted ones are below this bound.
        lanes[:] = far
        for start in range(0, len(points), len(lanes)):
            part = squares[start : start + len(lanes)]
            for i in range(len(part)):
                lanes[i] = min(lanes[i], part[i])
        bound = far
        for lane in lanes:
            below = np.int32(0)
            for i in range(len(lanes)):
                below = np.int32(below + np.int32(lanes[i] <= lane))
            bound = min(bound, lane if below >= count else far)
        least[:], best = far, found[row]
        for other in range(len(points)):
            square = squares[other]
            if square <= bound and square < least[count - 1]:
                place = count - 1
                while place > 0 and least[place - 1] > square:
                    least[place], best[place] = least[place - 1], best[place - 1]
                    place -= 1
                least[place], best[place] = square, other
    return found
