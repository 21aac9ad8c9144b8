"""Computing a large view block by block, so that what the user is looking at appears first."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from itertools import chain, pairwise, product

import numpy as np
from numpy.typing import NDArray

from ...features.grid import TILE
from ...features.resolution import patch_size
from ...images import Image, PlaneArray
from ...images.header import Index
from ...parallel import Progress, stream
from ...project.state import State
from ..layers.lazy_levels import View, compute

SHOW_INTERVAL = 0.25
"""The least time between two showings of a view that is not complete, in seconds."""


def fill_view(
    array: PlaneArray,
    state: State,
    image: Image,
    view: View,
    before: NDArray,
    progress: Progress,
    show: Callable[[NDArray], object],
) -> NDArray:
    """Return the view's values. Meanwhile, `show` is given `before` with more and more replaced."""
    first, *others = blocks = _blocks(state, image, view)

    def block(box: Index) -> NDArray:
        return compute(array, image, View(view.step, box))

    if not others:
        return block(first).astype(before.dtype)
    values, shown = before.copy(), -math.inf
    # The first block has all cores to itself, and the others get one each.
    parts = chain(map(block, [first]), stream(block, others))
    for done, (box, part) in enumerate(zip(blocks, parts, strict=True), 1):
        pairs = zip(box, view.box, strict=True)
        values[tuple(slice(a.start - b.start, a.stop - b.start) for a, b in pairs)] = part
        progress("Labelling", done, len(blocks))
        if done < len(blocks) and time.monotonic() - shown > SHOW_INTERVAL:
            show(values.copy())
            shown = time.monotonic()
    return values


def _blocks(state: State, image: Image, view: View) -> list[Index]:
    """Cut a view along the edges of the tiles, and begin at the latest example in it."""
    patch = np.array(patch_size(state, image))
    sides = patch * TILE / state.settings.patch_size / view.step
    axes = []
    for part, side in zip(view.box[-2:], sides, strict=True):
        edges = np.ceil(np.arange(part.start // side + 1, part.stop / side) * side).astype(int)
        edges = np.unique([part.start, *edges.clip(part.start, part.stop), part.stop])
        axes.append([slice(start, stop, 1) for start, stop in pairwise(edges.tolist())])
    planes = [[slice(at, at + 1, 1) for at in range(a.start, a.stop)] for a in view.box[:-2]]

    def middle(box: Index) -> NDArray:
        return np.array([part.start + part.stop for part in box[-2:]]) / 2

    window = tuple(slice(part.start * view.step, part.stop * view.step) for part in view.box[-2:])
    marks = (each.pixels for each in reversed(state.examples) if each.image == image.name)
    latest = next((pixels for pixels in marks if pixels.meets((window[0], window[1]))), None)
    focus = middle(latest.bounds) / view.step if latest else middle(view.box)

    def distance(box: Index) -> float:
        starts, stops = np.transpose([(part.start, part.stop) for part in box[-2:]])
        return float(np.linalg.norm(focus - focus.clip(starts, stops)))

    return sorted(product(*planes, *axes), key=distance)
