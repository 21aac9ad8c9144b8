"""Finding the small regions in a box of labels, and filling them from around them.

A region is connected through faces, edges and corners. The box may be cut from a larger image, so
a verdict can also be that more must be seen; the sides that would tell are its flags.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..features.compiled import kernel

BESIDE, BEFORE, AFTER = 1, 2, 4
"""What lies past the box: in its planes, before the first one and after the last."""
UNSEEN = BESIDE | BEFORE | AFTER
_SMALL, _KEPT, _FLOODED = 8, 16, 32


def sieve(
    stack: NDArray,
    plane: int,
    seeds: NDArray,
    min_sizes: NDArray[np.int64],
    span: tuple[int, int],
    cut: NDArray[np.bool_],
    reach: int,
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Give each pixel of the small regions in one plane the label of the nearest that stays.

    Parameters
    ----------
    stack, plane
        Labels as (planes, rows, columns), and the plane to clean.
    seeds
        Flat indices into that plane, with one at least in each region that may be small.
    min_sizes
        By label value: the fewest voxels of a region that stays.
    span
        A region stays too if it runs through more planes, or more rows or columns, than these.
    cut
        (3, 2): whether the image goes on past the start and the end of each axis.
    reach
        A pixel that is more steps than this from all that stays keeps its label.

    Returns
    -------
    seeds
        Those that may still be in small regions.
    places, labels, doubts
        For each pixel that is filled: its flat index, its label, and the sides that could change
        that, which are 0 if it is certain.
    """
    verdicts = np.zeros(stack.shape, np.uint8)
    _judge(stack, plane, seeds, min_sizes, *span, cut, verdicts)
    small = (verdicts[plane] & _SMALL).astype(bool)
    places, labels, doubts = np.flatnonzero(small), stack[plane].copy(), verdicts[plane]
    _fill(labels, doubts, places, reach)
    return seeds[small.flat[seeds]], places, labels.flat[places], doubts.flat[places] & UNSEEN


def first_pixels(labels: NDArray) -> NDArray[np.intp]:
    """Return the flat indices of the pixels that no earlier one of the same label touches."""
    first = np.ones(labels.shape, bool)
    first[:, 1:] = labels[:, 1:] != labels[:, :-1]
    first[1:] &= labels[1:] != labels[:-1]
    first[1:, 1:] &= labels[1:, 1:] != labels[:-1, :-1]
    first[1:, :-1] &= labels[1:, :-1] != labels[:-1, 1:]
    return np.flatnonzero(first)


@kernel
def _judge(
    stack: NDArray,
    plane: int,
    seeds: NDArray,
    min_sizes: NDArray,
    most_planes: int,
    most_side: int,
    cut: NDArray,
    verdicts: NDArray,
) -> None:
    """Flood each seed's region run by run, but only until it is known to stay."""
    depth, height, width = stack.shape
    runs = np.empty((min(min_sizes.max(), stack.size) + 1, 4), np.int64)
    for seed in seeds:
        y, x = divmod(seed, width)
        value = stack[plane, y, x]
        if verdicts[plane, y, x]:
            continue
        room, found, done, stays = min_sizes[value], 0, 0, False
        first, last, top, bottom, left, right = plane, plane, y, y, x, x
        z, start, stop = plane, x, x + 1
        while not stays:
            # Look at all that touches the run from `start` to `stop`, and take up its own runs.
            for w in range(max(z - 1, 0), min(z + 2, depth)):
                for v in range(max(y - 1, 0), min(y + 2, height)):
                    row, known = stack[w, v], verdicts[w, v]
                    for u in range(max(start - 1, 0), min(stop + 1, width)):
                        if stays or row[u] != value or known[u] == _FLOODED:
                            continue
                        low, high = u, u + 1
                        while low > 0 and row[low - 1] == value and high - low < room:
                            low -= 1
                        while high < width and row[high] == value and high - low < room:
                            high += 1
                        first, top, left = min(first, w), min(top, v), min(left, low)
                        last, bottom, right = max(last, w), max(bottom, v), max(right, high - 1)
                        room -= high - low
                        stays = room <= 0 or last - first >= most_planes
                        stays |= max(bottom - top, right - left) >= most_side
                        for at in range(low, high):
                            stays |= known[at] == _KEPT
                            known[at] = _FLOODED
                        run = runs[found]
                        run[0], run[1], run[2], run[3] = w, v, low, high
                        found += 1
            if done == found:
                break
            z, y, start, stop = runs[done, 0], runs[done, 1], runs[done, 2], runs[done, 3]
            done += 1
        beside = (top == 0 and cut[1, 0]) or (bottom == height - 1 and cut[1, 1])
        beside |= (left == 0 and cut[2, 0]) or (right == width - 1 and cut[2, 1])
        verdict = _SMALL + BESIDE * beside + BEFORE * (first == 0 and cut[0, 0])
        verdict += AFTER * (last == depth - 1 and cut[0, 1])
        for run in runs[:found]:
            known = verdicts[run[0], run[1]]
            for at in range(run[2], run[3]):
                known[at] = _KEPT if stays else verdict


@kernel
def _fill(labels: NDArray, verdicts: NDArray, places: NDArray, reach: int) -> None:
    """Let all other pixels grow into the surely small regions, a step at a time, in place.

    Where two labels arrive together the higher value wins. Doubts spread as labels do.
    """
    height, width = labels.shape
    queue, arriving = np.empty(len(places), np.int64), np.empty((len(places), 2), np.int64)
    start = count = 0
    for place in places:
        y, x = divmod(place, width)
        for v, u in (y - 1, x), (y, x - 1), (y, x + 1), (y + 1, x):
            inside = 0 <= v < height and 0 <= u < width
            if inside and verdicts[y, x] == _SMALL and verdicts[v, u] not in (_SMALL, _FLOODED):
                verdicts[y, x], queue[count] = _FLOODED, place
                count += 1
    for _ in range(reach):
        stop = count
        for at in range(start, stop):
            y, x = divmod(queue[at], width)
            label = doubt = 0
            for v, u in (y - 1, x), (y, x - 1), (y, x + 1), (y + 1, x):
                if not (0 <= v < height and 0 <= u < width) or verdicts[v, u] == _FLOODED:
                    continue
                if verdicts[v, u] == _SMALL:
                    verdicts[v, u], queue[count] = _FLOODED, v * width + u
                    count += 1
                else:
                    label, doubt = max(label, labels[v, u]), doubt | verdicts[v, u] & UNSEEN
            arriving[at, 0], arriving[at, 1] = label, doubt
        for at in range(start, stop):
            y, x = divmod(queue[at], width)
            labels[y, x], verdicts[y, x] = arriving[at, 0], arriving[at, 1]
        start = stop
