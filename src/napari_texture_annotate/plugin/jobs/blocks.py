"""Computing a large view block by block, so that what the user is looking at appears first."""

from __future__ import annotations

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
        return compute(array, image, View(view.steps, box))

    if not others:
        return block(first).astype(before.dtype)
    values = before.copy()
    # The first block has all cores to itself, and the others get one each.
    parts = chain(map(block, [first]), stream(block, others))
    for done, (box, part) in enumerate(zip(blocks, parts, strict=True), 1):
        pairs = zip(box, view.box, strict=True)
        values[tuple(slice(a.start - b.start, a.stop - b.start) for a, b in pairs)] = part
        progress("Labelling", done, len(blocks))
        if done < len(blocks):
            show(values)
    return values


def _blocks(state: State, image: Image, view: View) -> list[Index]:
    """Cut a view along the edges of the tiles, and begin at the latest example in it."""
    patch = np.array(patch_size(state, image))
    sides = patch * TILE / state.settings.patch_size / view.steps[-1]
    axes = []
    for part, side in zip(view.box[-2:], sides, strict=True):
        edges = np.ceil(np.arange(part.start // side + 1, part.stop / side) * side).astype(int)
        edges = np.unique([part.start, *edges.clip(part.start, part.stop), part.stop])
        axes.append([slice(start, stop, 1) for start, stop in pairwise(edges.tolist())])

    focus, tiles = _focus(state, image, view), list(product(*axes))
    starts, stops = np.array([[(a.start, a.stop) for a in box] for box in tiles]).T.swapaxes(1, 2)
    distances = np.linalg.norm(focus[-2:] - focus[-2:].clip(starts, stops - 1), axis=1)
    planes = [_onwards(part, at) for part, at in zip(view.box[:-2], focus, strict=False)]
    nearest = np.argsort(distances, kind="stable")
    return [(*plane, *tiles[at]) for at in nearest for plane in product(*planes)]


def _onwards(part: slice, focus: float) -> list[slice]:
    """Go to one end and then to the other, since neighbouring planes share most of their work."""
    first = int(np.clip(focus, part.start, part.stop))
    places = chain(range(first, part.stop), reversed(range(part.start, first)))
    return [slice(at, at + 1, 1) for at in places]


def _focus(state: State, image: Image, view: View) -> NDArray:
    """Return the element in the middle of the latest example that the view meets, or its own."""
    *_, rows, columns = view.slices()
    marks = (each for each in reversed(state.examples) if each.image == image.name)
    latest = next((each for each in marks if each.pixels.meets((rows, columns))), None)
    if latest is None:
        return np.array([part.start + part.stop for part in view.box]) / 2
    middle = [(part.start + part.stop) / 2 for part in latest.pixels.bounds]
    return np.divide([*np.unravel_index(latest.plane, image.plane_shape), *middle], view.steps)
