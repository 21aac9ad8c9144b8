"""Which objects lie in which, as spots do in nuclei."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from ...images.pixel_set import PixelSet, Window
from ..pixels import shared_area


class BoxIndex:
    """Finds the sets whose boxes reach into a window, without looking at the others."""

    def __init__(self, sets: Sequence[PixelSet]) -> None:
        self._tree = shapely.STRtree(_boxes([each.bounds for each in sets]))

    def within(self, window: Window) -> list[int]:
        """Return the indices of those sets, in order."""
        return sorted(self._tree.query(_boxes([window])[0]).tolist())

    def pairs(self, windows: Sequence[Window]) -> list[list[int]]:
        """Return [index of a window, index of a set] for each set that reaches into each window."""
        return sorted(self._tree.query(_boxes(windows)).T.tolist())


def holders(inner: Sequence[PixelSet], outer: Sequence[PixelSet]) -> dict[int, int]:
    """Return by index in `inner` the index of the larger `outer` set that holds most of it.

    Sets of which no single one holds more than half are left out.
    """
    best: dict[int, tuple[int, int]] = {}
    for small, large in BoxIndex(outer).pairs([each.bounds for each in inner]):
        if outer[large].area > inner[small].area:
            shared = shared_area(inner[small], outer[large])
            if shared > best.get(small, (inner[small].area // 2,))[0]:
                best[small] = shared, large
    return {small: large for small, (_, large) in best.items()}


def _boxes(windows: Sequence[Window]) -> NDArray:
    corners = [(x.start, y.start, x.stop - 1, y.stop - 1) for y, x in windows]
    return shapely.box(*np.reshape(corners, (-1, 4)).T)
