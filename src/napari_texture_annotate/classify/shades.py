"""Sharp edges for labels that colour alone tells apart, such as dark fibres on a light ground.

The vote says which cells have a label. Where the example pixels show that each has colours of its
own, a table by colour moves the score inside each cell onto the right pixels. The table's mean over
each cell is taken off again, so it never outvotes the texture.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..features.colour_codes import LEVELS, RANGE
from ..features.compiled import Floats, kernel
from ..features.grid import CELL

BLUR = 0.1
"""In spreads of a component."""
PURITY = (0.96, 0.98)
"""The part of each label's pixels that colour must give back to it, for the table to begin to
count, and to count in full."""
STRENGTH = 3


def learn_shades(counts: NDArray, voted: NDArray, components: int) -> Floats:
    """Turn counts of pixels, (classes, codes), into each class's table, (codes, classes).

    `voted` counts the same for pixels of the collection that the vote gives to each class: a few
    small marks often differ in colour by chance, where the textures that they stand for do not.
    Only the first `components` of a code are the pixel's own colour; the rest are ignored.
    """
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    density = shares.reshape(-1, *LEVELS)
    for axis, levels in enumerate(LEVELS):
        positions = np.arange(levels) * (2 * RANGE / levels) * (axis < components)
        # Long tails give a colour that no example has to the class of the nearest one.
        blur = np.exp(-np.abs(positions[:, None] - positions) / BLUR)
        density = np.tensordot(density, blur, (1, 0))
    density = density.reshape(shares.shape)
    chances = density / np.maximum(density.sum(axis=0), np.finfo(float).tiny)
    seen = np.vstack([counts, voted])
    held = seen.any(axis=1)
    purity = (seen * np.vstack([chances, chances])).sum(axis=1)[held] / seen.sum(axis=1)[held]
    strength = np.interp(purity.min(), PURITY, (0, STRENGTH)) if counts.any(axis=1).sum() > 1 else 0
    return np.ascontiguousarray(chances.T * strength, np.float32)


@kernel
def cell_means(codes: NDArray[np.uint16], table: Floats) -> Floats:
    """Average `table[codes]` over each cell, as (labels, cells). Every other pixel will do."""
    height, width = codes.shape
    rows, columns = (height + CELL - 1) // CELL, (width + CELL - 1) // CELL
    out, seen = np.empty((table.shape[1], rows * columns), np.float32), np.empty(16, np.uint16)
    for cell in range(rows * columns):
        top, left = cell // columns * CELL, cell % columns * CELL
        for at in range(16):
            y, x = top + at // 4 * 2 + at % 2, left + at % 4 * 2 + at // 4 % 2
            seen[at] = codes[min(y, height - 1), min(x, width - 1)]
        for label in range(table.shape[1]):
            total = np.float32(0)
            for at in range(16):
                total += table[seen[at], label]
            out[label, cell] = total / 16
    return out
