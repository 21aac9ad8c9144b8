"""What the example pixels of one label and sign say in one tile.

Only the set of pixels counts, not how it was cut into strokes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..features.cache import Memo
from ..features.colour_codes import CODEBOOK
from ..features.compiled import kernel
from ..features.grid import CELL, TILE, Plane, Tile
from ..features.hashing import content_hash, scramble
from ..features.models.base import PIXEL
from ..features.store import FeatureStore
from ..images.pixel_set import PixelSet
from .society import Society
from .training_points import Basis

MAX_POINTS_OF_MARK = 48
PIXELS_PER_POINT = 7
"""A mark gives one point for every so many pixels of its width: two for a small dab."""
MAX_TILES_OF_EXAMPLE = 8
SETS_PER_BLOCK = 32


@dataclass(frozen=True, eq=False)
class Marked:
    """Places are rows of (0, y, x), with room for the number of the plane."""

    basis: Basis
    colours: NDArray
    """How many of the pixels have each code."""
    identities: NDArray
    leaves: NDArray
    places: NDArray
    counts: NDArray
    """These four are of the patches that hold any of the pixels."""


def union(memo: Memo, sets: Sequence[PixelSet], ys: NDArray, xs: NDArray) -> NDArray[np.bool_]:
    """Sample pixel sets on a grid. Blocks of them are kept, so old strokes cost next to nothing."""

    def sample(block: Sequence[PixelSet]) -> NDArray[np.bool_]:
        mask = np.zeros((len(ys), len(xs)), bool)
        for each in block:
            part, found = each.locate(ys, xs)
            mask[part] |= found
        return mask

    def packed(block: Sequence[PixelSet]) -> NDArray[np.uint8]:
        return memo.get((grid, *block), lambda: np.packbits(sample(block)))

    grid, older = (ys.tobytes(), xs.tobytes()), len(sets) - len(sets) % SETS_PER_BLOCK
    mask = sample(sets[older:])
    if blocks := [packed(sets[at : at + SETS_PER_BLOCK]) for at in range(0, older, SETS_PER_BLOCK)]:
        bits = np.unpackbits(np.bitwise_or.reduce(blocks), count=mask.size)
        mask |= bits.view(bool).reshape(mask.shape)
    return mask


def tiles_of(plane: Plane, pixels: PixelSet) -> list[Tile]:
    """Return the tiles that an example is learned from: all, unless it fills a great many."""
    tiles = list(plane.tiles(plane.working_window(pixels.bounds)))
    if len(tiles) == 1:
        return tiles
    (ys, xs), across = _working_pixels(plane, pixels), plane.shape(TILE)[1]
    touched = np.flatnonzero(np.bincount(ys // TILE * across + xs // TILE))
    zoom = math.prod(plane.size) / (plane.image.height * plane.image.width)
    if pixels.area * zoom > MAX_TILES_OF_EXAMPLE * TILE**2:
        touched = touched[np.argsort(scramble(touched))[:MAX_TILES_OF_EXAMPLE]]
    return [Tile(plane, *divmod(int(number), across)) for number in touched]


def read_marks(
    index: FeatureStore,
    society: Society,
    tile: Tile,
    value: int,
    negative: bool,
    sets: Sequence[PixelSet],
) -> Marked:
    mask, size = _rasterise(index, tile, sets), society.recipe.patch_size
    codes = index.detail(tile, society.recipe.scaling, society.guide).codes
    top, left = (axis.start for axis in tile.core)

    rows, columns, ranks = _choose_cells(_count(mask, 0, 0, CELL))
    ys, xs = _typical_pixels(mask, codes, rows, columns)
    pixel, cells = CODEBOOK.T[codes[ys, xs]], tile.elements(CELL, ys + top, xs + left)
    described, raw = society.describe(index, tile), index.features(tile, society.recipe).vectors
    features = {m.name: raw[m.name].T[described.elements[m.step][cells]] for m in society.members}
    identities = content_hash(np.hstack(list(features.values())))
    heads = np.arange(len(ranks)) - ranks
    basis = Basis(
        points=society.points(described, cells) | {PIXEL.name: pixel},
        features=features | {PIXEL.name: society.guide.channels(pixel)},
        values=np.full(len(ys), value),
        negative=np.full(len(ys), negative),
        marks=scramble(identities[heads] + np.uint64(2 * value + negative)),
        ranks=ranks,
        identities=identities,
        places=np.stack([np.zeros_like(ys), ys + top, xs + left], axis=1),
    )

    counts = _count(mask, top % size, left % size, size).ravel()
    held, patches = np.flatnonzero(counts), society.patches(index, tile)
    places = np.stack(np.broadcast_arrays(0, *tile.centres(size)), axis=-1).reshape(-1, 3)
    colours = np.bincount(codes[mask], minlength=CODEBOOK.shape[1])
    return Marked(
        basis,
        colours,
        patches.identities[held],
        patches.leaves[:, held],
        places[held],
        counts[held],
    )


def _rasterise(index: FeatureStore, tile: Tile, sets: Sequence[PixelSet]) -> NDArray[np.bool_]:
    """Return the tile's valid pixels that are in any of the sets."""
    plane, own = tile.plane, [np.arange(axis.start, axis.stop) for axis in tile.core]
    grid = plane.to_image(*own)
    mask = union(index.derived, sets, *grid)
    if plane.size[0] < plane.image.height or plane.size[1] < plane.image.width:
        for each in sets:
            if not each.locate(*grid)[1].any():  # thinner than a working pixel, and so missed
                ys, xs = (
                    at - axis[0] for at, axis in zip(_working_pixels(plane, each), own, strict=True)
                )
                inside = (ys >= 0) & (ys < len(mask)) & (xs >= 0) & (xs < mask.shape[1])
                mask[ys[inside], xs[inside]] = True
    return mask & index.valid(tile, *own)


def _working_pixels(plane: Plane, pixels: PixelSet) -> tuple[NDArray, NDArray]:
    """Return the working pixel under the middle of each element of a set."""
    ends = (plane.image.height - 1, plane.image.width - 1)
    return plane.to_working(
        *(
            np.minimum(start + axis * pixels.step + pixels.step // 2, end)
            for start, axis, end in zip(pixels.origin, np.nonzero(pixels.mask), ends, strict=True)
        )
    )


def _choose_cells(counts: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Choose the fullest few cells of each mark. Returns their rows, columns and ranks in it."""
    marks = ndimage.label(counts, np.ones((3, 3)))[0]
    rows, columns = np.nonzero(counts)
    marks, filled = marks[rows, columns], counts[rows, columns]
    order = np.lexsort((scramble((rows << 32) + columns), -filled, marks))
    rows, columns, marks, filled = rows[order], columns[order], marks[order], filled[order]
    ranks = np.arange(len(marks)) - marks.searchsorted(marks)
    wanted = np.sqrt(np.bincount(marks, filled)) / PIXELS_PER_POINT
    keep = ranks < np.clip(wanted.round(), 1, MAX_POINTS_OF_MARK)[marks]
    return rows[keep], columns[keep], ranks[keep]


@kernel
def _count(mask: NDArray[np.bool_], top: int, left: int, side: int) -> NDArray[np.int64]:
    """Count a mask's pixels in squares of `side`, the first of which it enters at (top, left)."""
    height, width = mask.shape
    out = np.zeros(((top + height - 1) // side + 1, (left + width - 1) // side + 1), np.int64)
    sums = np.zeros(width, np.int32)
    for y in range(height):
        for x in range(width):
            sums[x] += mask[y, x]
        if (top + y + 1) % side == 0 or y == height - 1:
            for column in range(out.shape[1]):
                start = column * side - left
                out[(top + y) // side, column] = sums[max(start, 0) : start + side].sum()
            sums[:] = 0
    return out


@kernel
def _typical_pixels(mask: NDArray, codes: NDArray, rows: NDArray, columns: NDArray) -> NDArray:
    """In each cell, find the marked pixel of median code. Returns their ys and xs."""
    out, ranked = np.empty((2, len(rows)), np.int64), np.empty(CELL * CELL, np.int64)
    for cell in range(len(rows)):
        top, left, count = rows[cell] * CELL, columns[cell] * CELL, 0
        for offset in range(CELL * CELL):
            y, x = top + offset // CELL, left + offset % CELL
            if y < mask.shape[0] and x < mask.shape[1] and mask[y, x]:
                key, place = np.int64(codes[y, x]) * CELL**2 + offset, count
                while place and ranked[place - 1] > key:
                    ranked[place], place = ranked[place - 1], place - 1
                ranked[place], count = key, count + 1
        offset = ranked[count // 2] % CELL**2
        out[0, cell], out[1, cell] = top + offset // CELL, left + offset % CELL
    return out
