"""Sampling the example pixels of one label and sign in one tile.

A *mark* is one connected patch of paint. Only the set of pixels counts, not how it was cut into
strokes. A small mark is taken whole, and a large one by the square root of its area.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..features.arrays import Floats, Vectors
from ..features.cache import Memo
from ..features.compiled import kernel
from ..features.grid import Plane, Tile
from ..features.hashing import scramble, shuffled
from ..features.store import FeatureStore, Recipe
from ..images.pixel_set import PixelSet
from ..parallel import together

PIXELS_PER_WIDTH, CELLS_PER_WIDTH, VOTES_PER_WIDTH = 8, 1, 1 / 7
"""What a mark gives, by the square root of its area. So a small dab gives two votes."""
RIM_FACTOR, RIM_RATE = 4, 0.5
"""Borders are learned from a mark's rim, so that is sampled more densely, up to this rate."""
MAX_VOTES_OF_MARK = 48
PIXELS_PER_CELL = 4
"""The bound on a tile's sampled pixels, for each of its bound on cells."""
MAX_TILES_OF_EXAMPLE = 8
SETS_PER_BLOCK = 32
BLOCK = 128
"""Examples within one square of this side are too alike to test each other."""


@dataclass(frozen=True, eq=False)
class MarkSample:
    """Pixels of some marks, and the cells that the first of them lie in.

    Attributes
    ----------
    pixels
        (pixels, features) for the pixel model.
    areas
        For each pixel: how many marked pixels it stands for.
    anchors
        (pixels, axes): where it lies or, if its mark is small, where that does.
    cell_of
        For each pixel: its cell among those below, or -1.
    cells
        The texture models' features.
    places
        (cells, axes): a marked pixel in each.
    marks, ranks
        For each cell: a number for its mark, and its place among that mark's, the fullest first.
    sizes
        For each cell: the pixels of its whole mark.
    voting
        Whether the cell is one of the few that its mark gives to the vote.
    """

    pixels: Floats
    areas: Floats
    anchors: NDArray[np.int64]
    cell_of: NDArray[np.int64]
    cells: Vectors
    places: NDArray[np.int64]
    marks: NDArray[np.int64]
    ranks: NDArray[np.int64]
    sizes: NDArray[np.int64]
    voting: NDArray[np.bool_]


def sample_marks(
    store: FeatureStore, recipe: Recipe, tile: Tile, sets: Sequence[PixelSet], most: int
) -> MarkSample:
    """Sample the union of some pixel sets: a cell of each mark, and more up to `most` in all."""
    mask = rasterise(store, tile, sets)
    filled = count_pixels(mask, tile, tile.cell)
    marks = ndimage.label(_touching(mask, filled, *tile.cell), np.ones((3, 3)))[0][::2, ::2]
    filled, marks = filled.ravel(), marks.ravel()
    areas = np.bincount(marks, filled)
    widths = np.sqrt(np.maximum(areas, 1))

    rates = np.minimum(PIXELS_PER_WIDTH / widths, 1)[marks] * (filled > 0)
    on_rim = filled < math.prod(tile.cell)
    rates[on_rim] = np.maximum(rates, np.minimum(RIM_FACTOR * rates, RIM_RATE))[on_rim]
    places = _draw_pixels(mask, rates.reshape(tile.shape(tile.cell)), *tile.cell) + tile.corner
    cells = tile.elements(tile.cell, *places.T)
    order = np.argsort(scramble(places @ (1 << 20 * np.arange(places.shape[1]))))
    order = order[_taking_turns(marks[cells[order]], PIXELS_PER_CELL * most)]
    places, cells, owners = places[order], cells[order], marks[cells[order]]

    firsts = np.sort(np.unique(cells, return_index=True)[1])
    firsts = firsts[ranks_in(owners[firsts]) < CELLS_PER_WIDTH * widths[owners[firsts]] + 1]
    firsts = firsts[_taking_turns(owners[firsts], most)]
    firsts = firsts[np.lexsort((-filled[cells[firsts]], owners[firsts]))]
    ranks, numbers = ranks_in(owners[firsts]), np.full(len(filled), -1)
    numbers[cells[firsts]] = np.arange(len(firsts))
    votes = np.clip((VOTES_PER_WIDTH * widths).round(), 1, MAX_VOTES_OF_MARK)

    heads = np.zeros(len(areas), int)
    heads[owners[::-1]] = np.arange(len(owners))[::-1]
    small = areas[owners] < BLOCK**2
    vectors, pixels = together(
        lambda: store.vectors_at(tile, recipe, places[firsts]),
        lambda: store.pixel_features_at(tile, recipe, places),
    )
    return MarkSample(
        pixels=pixels,
        areas=(areas[owners] / np.bincount(owners, 1 / rates[cells])[owners] / rates[cells]).astype(
            "f4"
        ),
        anchors=np.where(small[:, None], places[heads[owners]], places),
        cell_of=numbers[cells],
        cells=vectors,
        places=places[firsts],
        marks=owners[firsts].astype(np.int64),
        ranks=ranks,
        sizes=areas[owners[firsts]].astype(np.int64),
        voting=ranks < votes[owners[firsts]],
    )


def ranks_in(groups: NDArray) -> NDArray[np.int64]:
    """Count for each element how many earlier ones are in its group."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - groups[order].searchsorted(groups[order])
    return ranks


def _taking_turns(groups: NDArray, most: int) -> NDArray[np.intp]:
    """Choose every group's first element, and then others in turns, up to `most` in all."""
    if len(groups) <= most:
        return np.arange(len(groups))
    ranks = ranks_in(groups)
    return np.sort(np.argsort(ranks, kind="stable")[: max(most, np.count_nonzero(ranks == 0))])


def union(memo: Memo, sets: Sequence[PixelSet], ys: NDArray, xs: NDArray) -> NDArray[np.bool_]:
    """Sample pixel sets on a grid. Old strokes are kept in blocks of 32, 64 and so on."""

    def sample(block: Sequence[PixelSet]) -> NDArray[np.bool_]:
        mask = np.zeros((len(ys), len(xs)), bool)
        for each in block:
            part, found = each.locate(ys, xs)
            mask[part] |= found
        return mask

    def packed(block: Sequence[PixelSet]) -> NDArray[np.uint8]:
        return memo.get((grid, block), lambda: np.packbits(sample(block)))

    grid, blocks, done = (ys.tobytes(), xs.tobytes()), [], 0
    while (left := len(sets) - done) >= SETS_PER_BLOCK:
        blocks.append(packed(tuple(sets[done : done + (1 << left.bit_length() - 1)])))
        done += 1 << left.bit_length() - 1
    mask = sample(sets[done:])
    if blocks:
        mask |= (
            np.unpackbits(np.bitwise_or.reduce(blocks), count=mask.size)
            .view(bool)
            .reshape(mask.shape)
        )
    return mask


def tiles_of(plane: Plane, pixels: PixelSet) -> list[Tile]:
    """Return the tiles that an example is learned from: all, unless it fills a great many."""
    tiles = plane.tiles(plane.working_window(pixels.bounds))
    if len(tiles) == 1:
        return tiles
    grid = plane.grid
    touched = np.flatnonzero(
        np.bincount(grid.elements(grid.whole, grid.tile, _working_pixels(plane, pixels)))
    )
    if pixels.area / math.prod(grid.spacing) > MAX_TILES_OF_EXAMPLE * math.prod(grid.tile):
        touched = touched[shuffled(len(touched))[:MAX_TILES_OF_EXAMPLE]]
    positions = np.transpose(np.unravel_index(touched, grid.count(grid.tile)))
    return [Tile(plane, tuple(position)) for position in positions.tolist()]


def rasterise(store: FeatureStore, tile: Tile, sets: Sequence[PixelSet]) -> NDArray[np.bool_]:
    """Return the tile's valid pixels that are in any of the sets."""
    plane = tile.plane
    grid = plane.to_image(*(np.arange(axis.start, axis.stop) for axis in tile.core))
    mask = union(store.derived, sets, *grid)
    if max(plane.grid.spacing) > 1:
        for each in sets:
            # A mark that is thinner than a working pixel would be missed, or break up.
            seen = np.count_nonzero(each.locate(*grid)[1])
            if seen < each.area / math.prod(plane.grid.spacing) / 2 or not seen:
                places = np.transpose(_working_pixels(plane, each)) - tile.corner
                mask[*places[((places >= 0) & (places < mask.shape)).all(axis=1)].T] = True
    valid = store.valid_pixels(tile)
    return mask if valid is None else mask & valid


def count_pixels(mask: NDArray[np.bool_], tile: Tile, step: tuple[int, ...]) -> NDArray[np.int64]:
    """Count the pixels of a tile's mask in each of its elements of this `step`."""
    return _count(mask, *np.remainder(tile.corner, step), *step)


def _working_pixels(plane: Plane, pixels: PixelSet) -> tuple[NDArray, NDArray]:
    """Return the working pixel under the middle of each element of a set."""
    ends = (plane.image.height - 1, plane.image.width - 1)
    return plane.to_working(
        *(
            np.minimum(start + axis * pixels.step + pixels.step // 2, end)
            for start, axis, end in zip(pixels.origin, np.nonzero(pixels.mask), ends, strict=True)
        )
    )


@kernel
def _count(mask: NDArray, top: int, left: int, tall: int, wide: int) -> NDArray[np.int64]:
    height, width = mask.shape
    out = np.zeros(((top + height - 1) // tall + 1, (left + width - 1) // wide + 1), np.int64)
    sums = np.zeros(width, np.int32)
    for y in range(height):
        for x in range(width):
            sums[x] += mask[y, x]
        if (top + y + 1) % tall == 0 or y == height - 1:
            counts, column, room = out[(top + y) // tall], 0, wide - left
            for x in range(width):
                counts[column] += sums[x]
                sums[x], room = 0, room - 1
                if not room:
                    column, room = column + 1, wide
    return out


@kernel
def _touching(mask: NDArray, filled: NDArray, tall: int, wide: int) -> NDArray[np.int64]:
    """Lay the cells out with gaps, and bridge each gap across which marked pixels touch.

    Labelling that is much quicker than labelling the pixels.
    """
    out = np.zeros((2 * filled.shape[0], 2 * filled.shape[1]), np.int64)
    for row in range(filled.shape[0]):
        for column in range(filled.shape[1]):
            if not filled[row, column]:
                continue
            out[2 * row, 2 * column] = 1
            top, left = row * tall, column * wide
            for step in range(tall + wide):  # down the left side, and then along the top
                y, x = (top + step, left) if step < tall else (top, left + step - tall)
                if y >= mask.shape[0] or x >= mask.shape[1] or not mask[y, x]:
                    continue
                for aside in range(-1, 2):
                    v, u = (y + aside, x - 1) if step < tall else (y - 1, x + aside)
                    if 0 <= v < mask.shape[0] and 0 <= u < mask.shape[1] and mask[v, u]:
                        out[row + v // tall, column + u // wide] = 1
    return out


@kernel
def _draw_pixels(mask: NDArray, rates: NDArray, tall: int, wide: int) -> NDArray[np.int64]:
    """Keep each marked pixel at the rate of its cell, by a hash of its place. Returns (y, x)s."""
    out, count = np.empty((mask.size, 2), np.int64), 0
    for row in range(rates.shape[0]):
        for column in range(rates.shape[1]):
            if rates[row, column] == 0:
                continue
            for y in range(row * tall, min((row + 1) * tall, mask.shape[0])):
                for x in range(column * wide, min((column + 1) * wide, mask.shape[1])):
                    # Roberts's sequence spreads the kept pixels evenly, along lines too.
                    lot = y * 0.7548776662466927 + x * 0.5698402909980532
                    if mask[y, x] and lot - np.floor(lot) < rates[row, column]:
                        out[count, 0], out[count, 1] = y, x
                        count += 1
    return out[:count]
