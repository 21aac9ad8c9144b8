"""Enlarging the cells' scores so that their edges follow those of the image.

A place mixes the four cells around it, each by how near it is and by how much its colours look like
the place's own (joint bilateral upsampling, Kopf and others 2007). That is linear in the scores,
so each model's term can be enlarged the same way.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..features.arrays import Floats
from ..features.compiled import kernel, row_kernel
from ..features.grid import CELL
from ..features.metrics import TINY, principal_axes
from ..features.pixel_features import PixelFeatures
from ..features.smoothing import block_means

LEVEL = 1
"""Of the pyramid that the scores are enlarged to. The pixel model draws what is finer."""
SIDE = CELL >> LEVEL
RANGE = 3.0
"""Colours further out than so many spreads are all alike."""
SOFTNESS = 0.4
"""Added to a cell's variance, so that slight shades in a flat place draw no edges."""


@dataclass(frozen=True, eq=False)
class Guide:
    """Maps the components' values to three principal ones: axes @ (values - centre).

    A guide without components is blind, and scores are then enlarged bilinearly.
    """

    centre: Floats
    axes: Floats

    @classmethod
    def fit(cls, values: Floats) -> Guide:
        """Learn from the values of some (pixels, components)."""
        if not values.size:
            return cls(np.zeros(0, np.float32), np.zeros((3, 0), np.float32))
        axes = principal_axes(values, 3)
        spreads = (values @ axes.T).std(axis=0)
        axes /= np.maximum(spreads, max(spreads[0] / 5, TINY))[:, None]
        return cls(values.mean(axis=0), np.resize(axes, (3, values.shape[1])).astype(np.float32))

    def __bool__(self) -> bool:
        return len(self.centre) > 0

    def colours(self, features: PixelFeatures) -> tuple[Floats, Floats]:
        """Return a tile's (3, rows + 2, columns + 2) colours on `LEVEL`, and its cells' looks.

        Those are (4, rows, columns): the mean of each colour, and their total variance.
        """
        values = features.values(LEVEL) - self.centre[:, None, None]
        colours = np.tensordot(self.axes, values, 1).clip(-RANGE, RANGE)
        inside = colours[:, 1:-1, 1:-1]
        squares = np.square(inside).sum(axis=0, keepdims=True)
        looks = block_means(np.concatenate([inside, squares]), SIDE)
        looks[3] = (looks[3] - np.square(looks[:3]).sum(axis=0)).clip(0)
        return colours, looks


@kernel
def enlarge(
    cells: Floats, looks: Floats, colours: Floats, top: int, left: int, out: Floats
) -> None:
    """Fill (layers, rows + 2, columns + 2) of `LEVEL` from cells, all with a ring around them.

    `out` starts at (`top`, `left`) of the `colours`.
    """
    width, one = out.shape[2], np.float32(1)
    # For each of the four cells around each place of a row: its looks, its nearness and its scores.
    spread_out = np.empty((4, 5 + len(cells), width), np.float32)
    weights, total = np.empty((4, width), np.float32), np.empty(width, np.float32)
    for y in range(out.shape[1]):
        row, down = divmod(y + SIDE // 2 - 1, SIDE)
        if y == 0 or down == 0:
            for corner in range(4):
                _spread_out(cells, looks, row + corner // 2, corner % 2, spread_out[corner])
        a, b, c = colours[0, top + y, left:], colours[1, top + y, left:], colours[2, top + y, left:]
        for x in range(width):
            total[x] = 0
        for corner in range(4):
            below = np.float32((down + 0.5) / SIDE)
            near, own, weight = (
                below if corner // 2 else one - below,
                spread_out[corner],
                weights[corner],
            )
            for x in range(width):
                da, db, dc = a[x] - own[0, x], b[x] - own[1, x], c[x] - own[2, x]
                spread = own[3, x] + np.float32(SOFTNESS)
                gap = spread + da * da + db * db + dc * dc
                weight[x] = near * own[4, x] * spread / (gap * gap)
                total[x] += weight[x]
        for layer in range(len(cells)):
            target = out[layer, y]
            p, q, r, s = (
                spread_out[0, 5 + layer],
                spread_out[1, 5 + layer],
                spread_out[2, 5 + layer],
                spread_out[3, 5 + layer],
            )
            for x in range(width):
                above = weights[0, x] * p[x] + weights[1, x] * q[x]
                target[x] = (above + weights[2, x] * r[x] + weights[3, x] * s[x]) / total[x]


@row_kernel
def _spread_out(cells: Floats, looks: Floats, row: int, beyond: int, out: Floats) -> None:
    """Repeat a row of cells for the places that have each on their left or, `beyond`, right."""
    shift = np.uintp(SIDE // 2 - 1 + beyond * SIDE)
    for x in range(out.shape[1]):
        right = (np.float32((np.uintp(x) + shift) % np.uintp(SIDE)) + np.float32(0.5)) / SIDE
        out[4, x] = right if beyond else 1 - right
    for layer in range(4 + len(cells)):
        source = looks[layer, row] if layer < 4 else cells[layer - 4, row]
        target = out[layer + (layer >= 4)]
        for x in range(len(target)):
            target[x] = source[(np.uintp(x) + shift) // np.uintp(SIDE)]
