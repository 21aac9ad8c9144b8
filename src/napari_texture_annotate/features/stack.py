"""Stacks whose slices are computed when asked for, and the planar filters extended along Z.

Filters are as wide along Z as within a plane, in physical units. So the further apart the slices
lie, the less they draw on each other.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..parallel import parallel_map
from .arrays import Floats
from .cache import Memo
from .compiled import kernel
from .smoothing import blur, halve

CLOSEST = math.sqrt(0.5)
"""Slices that lie closer than so many pixels are merged in pairs."""
SLICE_BYTES = (28 << 20, 32 << 20, 8 << 20, 3 << 20, 1 << 20)
"""For each kind of slice on each level of a pyramid."""
TAPS = 4
"""The most slices that a filter takes."""


class Slices:
    """Keeps slices by their kind and level, so that a run of large ones pushes out no others.

    There is room for what the filters need of so many `tiles` at once.
    """

    def __init__(self, tiles: int = 1) -> None:
        self._tiles, self._memos = tiles, dict[tuple[str, int], Memo]()

    def of(self, kind: str, level: int) -> Memo:
        at_least = self._tiles * (TAPS + (level > 0))
        return self._memos.setdefault((kind, level), Memo(SLICE_BYTES[level], at_least))


@dataclass(frozen=True, eq=False)
class Stack:
    """Slices of (layers, rows, columns). Past either end, the last one repeats.

    Attributes
    ----------
    spacing
        From one slice to the next, in pixels of the slices.
    planes
        How many of the image's planes a slice stands for.
    level
        How often the slices have been halved.
    slices
        Where the `kept` ones go.
    """

    compute: Callable[[int], Floats]
    depth: int
    spacing: float
    slices: Slices
    planes: int = 1
    level: int = 0

    def __getitem__(self, index: int) -> Floats:
        return self.compute(min(max(index, 0), self.depth - 1))

    def run(self, first: int, count: int) -> list[Floats]:
        return [self[index] for index in range(first, first + count)]

    def at(self, plane: int) -> Floats:
        """Return the slice at one of the image's planes, interpolated."""
        index, beyond = divmod((plane + 0.5) / self.planes - 0.5, 1)
        if not beyond:
            return self[int(index)]
        below, above = self.run(int(index), 2)
        return _weighted(below, above, above, below, (1 - beyond) / 2, beyond / 2)

    def kept(self, kind: str) -> Stack:
        """Return the same, with each slice computed only once while there is room for it."""
        memo, key = self.slices.of(kind, self.level), object()
        return replace(self, compute=lambda at: memo.get((key, at), lambda: self.compute(at)))

    def mapped(self, function: Callable[[Floats], Floats]) -> Stack:
        return replace(self, compute=lambda at: function(self[at]))

    def filtered(self, function: Callable[..., Floats]) -> Stack:
        """Apply a function of the slices before, at and after each, and of their `spacing`."""
        return replace(
            self, compute=lambda at: function(*self.run(at - 1, 3), spacing=self.spacing)
        )

    def blurred(self) -> Stack:
        """Extend `blur` along Z, with the same variance."""
        beside = min(0.25 / self.spacing**2, 1 / 3)
        return self.filtered(lambda a, b, c, **_: blur(_weighted(a, b, b, c, beside, 0.5 - beside)))

    def halved(self, kind: str) -> Stack:
        """Take one step down a pyramid, and keep that."""
        flat = replace(self.mapped(halve), spacing=self.spacing / 2, level=self.level + 1)
        return flat._passing(kind).thinned(kind)

    def thinned(self, kind: str) -> Stack:
        """Extend `halve` along Z, for as long as the slices lie closer than their pixels."""
        if self.spacing >= CLOSEST:
            return self

        def merge(at: int) -> Floats:
            four = parallel_map(self.__getitem__, range(2 * at - 1, 2 * at + 3))
            return _weighted(*four, 1 / 8, 3 / 8)

        depth, spacing, planes = -(-self.depth // 2), 2 * self.spacing, 2 * self.planes
        merged = replace(self, compute=merge, depth=depth, spacing=spacing, planes=planes)
        return merged._passing(kind).thinned(kind)

    def _passing(self, kind: str) -> Stack:
        """Slices that are about to be merged are needed only briefly, and are kept apart."""
        return self.kept("unmerged" if self.spacing < CLOSEST else kind)


@kernel
def _weighted(a: Floats, b: Floats, c: Floats, d: Floats, outer: float, inner: float) -> Floats:
    out, far, near = np.empty_like(a), np.float32(outer), np.float32(inner)
    first, second, third, fourth, target = a.ravel(), b.ravel(), c.ravel(), d.ravel(), out.ravel()
    for i in range(len(target)):
        target[i] = far * (first[i] + fourth[i]) + near * (second[i] + third[i])
    return out
