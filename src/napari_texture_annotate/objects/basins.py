"""From each pixel's chances of being ground and of being a core to numbered objects.

Every summit of the cores has a basin. Neighbouring basins are joined, highest pass first, unless a
neck, or a shape that no example has, speaks for two objects.
"""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..features.arrays import Floats
from ..features.compiled import inlined, kernel
from ..features.smoothing import blur
from .apprentice import Form
from .growing import Grown
from .necks import RAGGEDNESS, distances

CORE = 0.4
"""Necks are measured where the chance of a core passes this."""
DEPTH_HEIGHT, INSIDE_HEIGHT = 0.3, 0.2
"""Summits follow the chance of a core. Where that is level, these two shape them."""
SHAPE, DIP, BALANCE, FAINTNESS, SIZE, APART = 0.5, 0.1, 0.15, 0.45, 0.16, 0.1
"""The weights of the reasons to keep two basins apart, and the sum that it takes."""
SMALLNESS, ODDNESS, FULLNESS, KEPT = 0.15, 2.3, 1.0, 0.13
"""The same for the reasons, besides its core, to keep an object."""
VARIETY = 0.4
"""A large size speaks for two objects if the examples' sizes vary less, and otherwise for one."""
ODDEST = 0.3
"""Irregularity counts up to here, so that it never outweighs a sure core."""
ROUND = 0.1
"""Shape counts half where the examples are this irregular."""

_AREA, _Y, _X, _YY, _XX, _XY, _INSIDE = range(7)
_HEIGHT, _CORE, _DEPTH = range(3)


def grow(ground: Floats, core: Floats, form: Form) -> Grown:
    """Return the objects of a window, given two (rows, columns) of chances."""
    ground, core = blur(blur(np.stack([ground, core])))
    inside, depth = 1 - ground, blur(blur(depths(core > CORE)[None]))[0]
    height = core + DEPTH_HEIGHT * np.log1p(depth / RAGGEDNESS) + INSIDE_HEIGHT * inside
    layers, regularity = np.stack([height, core, depth]), ROUND / (ROUND + form.irregularity)
    basins, count = _basins(height, inside > 0.5)
    pairs, passes = _passes(basins, layers)
    order = np.argsort(-passes[:, _HEIGHT], kind="stable")
    sums, tops = _measure(basins, count, inside, layers)
    variety = SIZE * (min(max(form.variety, VARIETY / 2), 3 * VARIETY) - VARIETY)
    roots = _join(
        sums,
        tops,
        pairs[order],
        passes[order],
        form.usual_area,
        regularity,
        variety,
        APART + form.cohesion,
    )
    kept, numbers = np.unique(roots, return_inverse=True)
    numbers = numbers.astype(np.int32).take(basins)
    if form.solid:
        _fill(numbers, *ndimage.label(numbers == 0))
    sums, tops = (each[1:] for each in _measure(numbers, len(kept) - 1, inside, layers))
    areas, oddness = sums[:, _AREA], regularity * _irregularities(sums)
    evidence = (
        tops[:, _CORE]
        + FULLNESS * (sums[:, _INSIDE] / areas - 1)
        + SMALLNESS * np.minimum(np.log(areas / form.usual_area), 0)
        - ODDNESS * np.minimum(oddness, ODDEST)
    )
    scores = np.interp(evidence, (KEPT - 1, KEPT, 1), (0, 0.5, 1)) * (areas >= form.least_area)
    for index, box in enumerate(ndimage.find_objects(numbers)):
        if max(axis.stop - axis.start for axis in box) > form.longest:
            scores[index] = 0
    return Grown(numbers, scores)


def cohesion(inside: NDArray[np.bool_], core: NDArray[np.bool_]) -> float:
    """Return the least `Form.cohesion` at which an example stays whole with room to spare.

    One that is whole without any needs none.
    """
    ground, area = (~inside).astype(np.float32), float(inside.sum())
    for level in np.arange(APART, 1, APART).tolist() if area else ():
        form = Form(area, 0, math.inf, max(irregularity(inside), 0), False, cohesion=level - APART)
        if len(grow(ground, core.astype(np.float32), form).scores) <= 1:
            return level if level > APART else 0
    return 0  # It is in pieces, which nothing would join.


def irregularity(mask: NDArray[np.bool_]) -> float:
    """Return by what share the ellipse with a mask's moments is larger than the mask."""
    ys, xs = np.nonzero(mask)
    sums = [len(ys), ys.sum(), xs.sum(), ys @ ys, xs @ xs, xs @ ys]
    return float(_irregularities(np.array([sums], float))[0])


def depths(mask: NDArray[np.bool_]) -> Floats:
    """Return each pixel's distance from the nearest one outside a mask."""
    return distances(mask, np.ones(2))


@kernel
def _basins(heights: Floats, mask: NDArray[np.bool_]) -> tuple[NDArray[np.int32], int]:
    """Number the pixels of a mask by the summit that the steepest way up leads to."""
    height, width = mask.shape
    uphill, numbers = np.full(mask.size, -1, np.int32), np.zeros(mask.size, np.int32)
    count = 0
    for y in range(height):
        for x in range(width):
            if mask[y, x]:
                best, at = heights[y, x], y * width + x
                for v in range(max(y - 1, 0), min(y + 2, height)):
                    for u in range(max(x - 1, 0), min(x + 2, width)):
                        # On a tie the later pixel wins, so that a plateau drains to one corner.
                        if mask[v, u] and heights[v, u] >= best:
                            best, at = heights[v, u], v * width + u
                uphill[y * width + x] = at
                if at == y * width + x:
                    count += 1
                    numbers[at] = count
    for start in range(mask.size):
        if uphill[start] >= 0:
            top = at = start
            while not numbers[top]:
                top = uphill[top]
            while not numbers[at]:
                numbers[at] = numbers[top]
                at = uphill[at]
    return numbers.reshape(height, width), count


@inlined
def _faces(basins: NDArray[np.int32], y: int, x: int, v: int, u: int) -> bool:
    own, other = basins[y, x], basins[min(v, len(basins) - 1), min(u, basins.shape[1] - 1)]
    return (own != other) & (own > 0) & (other > 0)


@kernel
def _passes(basins: NDArray[np.int32], layers: Floats) -> tuple[NDArray[np.int32], Floats]:
    """Return the basins of each two pixels that face each other, and their lesser values."""
    height, width = basins.shape
    most = 0
    for y in range(height):
        for x in range(width):
            most += _faces(basins, y, x, y + 1, x) + _faces(basins, y, x, y, x + 1)
    pairs, values = np.empty((most, 2), np.int32), np.empty((most, len(layers)), np.float32)
    count = 0
    for y in range(height):
        for x in range(width):
            for down in range(2):
                v, u = y + down, x + 1 - down
                if _faces(basins, y, x, v, u):
                    pairs[count, 0] = basins[y, x]
                    pairs[count, 1] = basins[v, u]
                    for n in range(len(layers)):
                        values[count, n] = min(layers[n, y, x], layers[n, v, u])
                    count += 1
    return pairs, values


@kernel
def _measure(
    numbers: NDArray[np.int32], count: int, inside: Floats, layers: Floats
) -> tuple[NDArray[np.float64], Floats]:
    """Return by number the sums from `_AREA` to `_INSIDE`, and the top of each layer."""
    sums, tops = np.zeros((count + 1, 7)), np.zeros((count + 1, len(layers)), np.float32)
    for y in range(numbers.shape[0]):
        for x in range(numbers.shape[1]):
            n = numbers[y, x]
            if n > 0:
                sums[n, _AREA] += 1
                sums[n, _Y] += y
                sums[n, _X] += x
                sums[n, _YY] += y * y
                sums[n, _XX] += x * x
                sums[n, _XY] += x * y
                sums[n, _INSIDE] += inside[y, x]
                for layer in range(len(layers)):
                    tops[n, layer] = max(tops[n, layer], layers[layer, y, x])
    return sums, tops


@inlined
def _irregularity(sums: NDArray[np.float64]) -> float:
    area = sums[_AREA]
    y, x = sums[_Y] / area, sums[_X] / area
    # A pixel is a square, whose own variance is a twelfth.
    down, across = sums[_YY] / area - y * y + 1 / 12, sums[_XX] / area - x * x + 1 / 12
    return 4 * math.pi * math.sqrt(down * across - (sums[_XY] / area - x * y) ** 2) / area - 1


@kernel
def _irregularities(sums: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.array([_irregularity(row) for row in sums])


@inlined
def _root(parents: NDArray, number: int) -> int:
    while parents[number] != number:
        parents[number] = parents[parents[number]]
        number = parents[number]
    return number


@kernel
def _join(
    sums: NDArray[np.float64],
    tops: Floats,
    pairs: NDArray[np.int32],
    passes: Floats,
    usual_area: float,
    regularity: float,
    variety: float,
    enough: float,
) -> NDArray[np.int32]:
    """Return each basin's group. A second round sees the groups that the first has made."""
    parents, both = np.arange(len(sums)).astype(np.int32), np.empty(sums.shape[1])
    for _ in range(2):
        for n in range(len(pairs)):
            a, b = _root(parents, pairs[n, 0]), _root(parents, pairs[n, 1])
            if a == b:
                continue
            for column in range(len(both)):
                both[column] = sums[a, column] + sums[b, column]
            first, second, area = sums[a, _AREA], sums[b, _AREA], both[_AREA]
            core, depth = min(tops[a, _CORE], tops[b, _CORE]), min(tops[a, _DEPTH], tops[b, _DEPTH])
            neck = 1 - (passes[n, _DEPTH] + RAGGEDNESS) / (depth + RAGGEDNESS)
            dip = 1 - passes[n, _CORE] / (core + 1e-6)
            apart = (first * _irregularity(sums[a]) + second * _irregularity(sums[b])) / area
            # Both terms of size are bounded, or a large clump would swallow all its neighbours.
            reasons = (
                SHAPE * regularity * (neck + _irregularity(both) - apart)
                + DIP * (4 - 3 * regularity) * dip
                + BALANCE * min(math.log(min(first, second) / min(area / 2, usual_area)), 0)
                - FAINTNESS * (1 - core)
                - variety * min(max(math.log(area / usual_area), 0), 2)
            )
            if reasons < enough or max(neck, dip) < 0.01:
                parents[b], sums[a] = a, both
                for layer in range(tops.shape[1]):
                    tops[a, layer] = max(tops[a, layer], tops[b, layer])
    for number in range(len(parents)):
        parents[number] = _root(parents, number)
    return parents


@kernel
def _fill(numbers: NDArray[np.int32], gaps: NDArray[np.int32], count: int) -> None:
    """Give each of the numbered `gaps` that one object encloses to that object."""
    height, width = numbers.shape
    owners = np.zeros(count + 1, np.int32)
    for y in range(height):
        for x in range(width):
            gap = gaps[y, x]
            if gap > 0 and owners[gap] >= 0:
                if y == 0 or x == 0 or y == height - 1 or x == width - 1:
                    owners[gap] = -1
                    continue
                for n in numbers[y - 1, x], numbers[y + 1, x], numbers[y, x - 1], numbers[y, x + 1]:
                    if n:
                        owners[gap] = n if owners[gap] == 0 or owners[gap] == n else -1
    for y in range(height):
        for x in range(width):
            if owners[gaps[y, x]] > 0:
                numbers[y, x] = owners[gaps[y, x]]
