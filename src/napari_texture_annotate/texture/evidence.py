"""From the user's pixels to what is learned from: example patches, and a bounded set of points.

Only the set of pixels of each label and sign counts, not how it was cut into strokes.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..errors import InputError
from ..images.pixel_set import PixelSet, Window
from ..parallel import Progress, spread
from .compiled import kernel
from .detail import CODEBOOK
from .grid import CELL, TILE, Plane, Tile, length, overlapping, relative, shared
from .hashing import content_hash, scramble
from .index import Index
from .memory import Memory
from .models.base import PIXEL
from .points import Points, chosen, joined
from .society import Society

MAX_POINTS = 1024
MAX_POINTS_OF_MARK = 48
PIXELS_PER_POINT = 7
"""A mark gives one point for every so many pixels of its width: two for a small dab."""
MAX_TILES_OF_EXAMPLE = 8


class Stroke(NamedTuple):
    plane: Plane
    value: int
    negative: bool
    pixels: PixelSet


@dataclass(frozen=True, eq=False)
class Basis:
    """The example points that vote. A mark is one connected patch of paint."""

    points: Points
    features: Points
    """The same points, before the collection's metrics."""
    values: NDArray[np.int64]
    negative: NDArray[np.bool_]
    marks: NDArray[np.uint64]
    ranks: NDArray[np.int64]
    """0 for the best point of each mark, and so on."""
    identities: NDArray[np.uint64]
    places: NDArray[np.int64]
    """(points, 3): an index into the evidence's planes, or -1 if remembered; then y and x."""

    def take(self, rows: NDArray) -> Basis:
        arrays = (self.values, self.negative, self.marks, self.ranks, self.identities, self.places)
        return Basis(
            chosen(self.points, rows), chosen(self.features, rows), *(a[rows] for a in arrays)
        )

    @classmethod
    def join(cls, parts: Sequence[Basis]) -> Basis:
        names = ("values", "negative", "marks", "ranks", "identities", "places")
        arrays = (np.concatenate([getattr(part, name) for part in parts]) for name in names)
        return cls(joined([p.points for p in parts]), joined([p.features for p in parts]), *arrays)


@dataclass(frozen=True, eq=False)
class ExamplePatches:
    """The patches that hold example pixels, in the order of their identities."""

    identities: NDArray[np.uint64]
    leaves: NDArray[np.int32]
    places: NDArray[np.int64]
    counts: Mapping[tuple[int, bool], NDArray]
    """By label value and sign: the pixels in each patch."""

    def roles(
        self, values: Sequence[int], exclusive: Sequence[int]
    ) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
        """Yield which patches are positives, and which negatives, for each label.

        Among `exclusive` labels, a patch is a positive for the one with most pixels in it, the
        lower value on a tie, and a negative for the rest.
        """
        none = np.zeros(len(self.identities), int)
        own, against = (
            {v: self.counts.get((v, sign), none) for v in values} for sign in (False, True)
        )
        claims = np.array([none, *(own[v] * (own[v] > against[v]) for v in exclusive)])
        owner = np.array([0, *exclusive])[claims.argmax(axis=0)]
        for value in values:
            positive = owner == value if value in exclusive else own[value] > against[value]
            yield (
                positive,
                ~positive & ((against[value] > 0) | ((owner > 0) & (value in exclusive))),
            )


@dataclass(frozen=True, eq=False)
class Evidence:
    planes: tuple[Plane, ...]
    basis: Basis
    patches: ExamplePatches
    colours: Mapping[tuple[int, bool], NDArray]
    """By label value and sign: how many example pixels have each code."""


@dataclass(frozen=True, eq=False)
class _Marked:
    """What one label's pixels of one sign say in one tile."""

    basis: Basis
    identities: NDArray
    leaves: NDArray
    places: NDArray
    counts: NDArray
    colours: NDArray


def gather(
    index: Index,
    society: Society,
    strokes: Iterable[tuple[Stroke, Sequence[Tile]]],
    memories: Mapping[int, Memory],
    progress: Progress,
) -> Evidence | None:
    """Return what the strokes and memories have to teach, or None if there are none."""
    groups: dict[tuple[Tile, int, bool], list[PixelSet]] = defaultdict(list)
    for stroke, tiles in strokes:
        for tile in tiles:
            groups[tile, stroke.value, stroke.negative].append(stroke.pixels)
    keys = [(society, *key, frozenset(sets)) for key, sets in groups.items()]

    def marked(key: tuple) -> _Marked:
        return index.derived.get(key, lambda: _mark(index, *key))

    spread(marked, [key for key in keys if key not in index.derived], progress, "Reading examples")
    parts = [marked(key) for key in keys]
    planes = {plane: n for n, plane in enumerate(dict.fromkeys(t.plane for t, _, _ in groups))}
    numbers = [planes[tile.plane] for tile, _, _ in groups]
    bases = [part.basis for part in parts]
    bases += [_remembered(society, value, memory) for value, memory in memories.items()]
    if not sum(len(basis.values) for basis in bases):
        return None
    basis = Basis.join(bases)
    drawn = np.repeat(numbers, [len(part.basis.values) for part in parts])
    basis.places[: len(drawn), 0] = drawn
    # Each remembered label brings the others' examples as negatives, unless they came themselves.
    echoes = (
        basis.negative
        & (basis.places[:, 0] < 0)
        & np.isin(basis.identities, basis.identities[~basis.negative])
    )
    basis = basis.take(~echoes) if echoes.any() else basis
    patches = _merge(parts, numbers, [key[1:] for key in groups], len(society.trees))
    colours: dict[tuple[int, bool], NDArray] = {}
    for (_, *kind), part in zip(groups, parts, strict=True):
        colours[*kind] = colours.get((*kind,), 0) + part.colours
    return Evidence(tuple(planes), basis.take(_bounded(basis)), patches, colours)


def tiles_of(stroke: Stroke) -> list[Tile]:
    """Return the tiles that a stroke is learned from: all, unless it fills a great many."""
    plane, pixels = stroke.plane, stroke.pixels
    tiles = list(plane.tiles(plane.working_window(pixels.bounds)))
    if len(tiles) == 1:
        return tiles
    rows, columns = (axis.ravel() for axis in np.nonzero(pixels.mask))
    ys, xs = plane.to_working(
        np.minimum(
            pixels.origin[0] + rows * pixels.step + pixels.step // 2, plane.image.height - 1
        ),
        np.minimum(
            pixels.origin[1] + columns * pixels.step + pixels.step // 2, plane.image.width - 1
        ),
    )
    across = plane.shape(TILE)[1]
    touched = np.flatnonzero(np.bincount(ys // TILE * across + xs // TILE))
    zoom = math.prod(plane.size) / (plane.image.height * plane.image.width)
    if pixels.area * zoom > MAX_TILES_OF_EXAMPLE * TILE**2:
        touched = touched[np.argsort(scramble(touched))[:MAX_TILES_OF_EXAMPLE]]
    return [Tile(plane, *divmod(int(number), across)) for number in touched]


def _rasterise(tile: Tile, sets: Iterable[PixelSet]) -> tuple[Window, NDArray[np.bool_]]:
    """Return the union of pixel sets on whole cells of a tile, and the window that it fills."""
    plane, sets = tile.plane, list(sets)
    top, left = np.min([each.origin for each in sets], axis=0)
    bottom, right = np.max([[axis.stop for axis in each.bounds] for each in sets], axis=0)
    touched = shared(plane.working_window((slice(top, bottom), slice(left, right))), tile.core)
    rows, columns = (
        slice(c.start * CELL, c.stop * CELL) for c in (overlapping(a, CELL) for a in touched)
    )
    inside = shared((rows, columns), tile.core)
    ys, xs = plane.to_image(*(np.arange(axis.start, axis.stop) for axis in inside))
    mask = np.zeros((length(rows), length(columns)), bool)
    coarser = plane.size[0] < plane.image.height or plane.size[1] < plane.image.width
    for each in sets:
        part, found = each.locate(ys, xs)
        mask[part] |= found
        if coarser and not found.any():
            # Thinner than a working pixel, so the samples missed it.
            at = (
                start + axis * each.step
                for start, axis in zip(each.origin, np.nonzero(each.mask), strict=True)
            )
            y, x = plane.to_working(*at)
            y, x = y - rows.start, x - columns.start
            keep = (y >= 0) & (y < len(ys)) & (x >= 0) & (x < len(xs))
            mask[y[keep], x[keep]] = True
    return (rows, columns), mask


def _mark(
    index: Index,
    society: Society,
    tile: Tile,
    value: int,
    negative: bool,
    sets: frozenset[PixelSet],
) -> _Marked:
    window, mask = _rasterise(tile, sets)
    detail = index.detail(tile, society.recipe.scaling, society.guide)
    inside = shared(window, tile.core)
    codes = np.ascontiguousarray(detail.codes[relative(inside, tile.core)])
    mask[relative(inside, window)] &= index.valid(
        tile, *(np.arange(a.start, a.stop) for a in inside)
    )
    top, left, size = window[0].start, window[1].start, society.recipe.patch_size

    rows, columns, marks, ranks = _choose_cells(_count(mask, 0, 0, CELL), top // CELL, left // CELL)
    colours = np.bincount(codes[mask[relative(inside, window)]], minlength=CODEBOOK.shape[1])
    ys, xs = _typical_pixels(mask, codes, rows, columns)
    pixel = CODEBOOK.T[codes[ys, xs]]
    ys, xs = ys + top, xs + left
    described, cells = society.describe(index, tile), tile.elements(CELL, ys, xs)
    raw = index.features(tile, society.recipe).vectors
    features = {m.name: raw[m.name].T[described.elements[m.step][cells]] for m in society.members}
    identities = content_hash(np.hstack(list(features.values())))
    leaders = np.flatnonzero(ranks == 0)
    basis = Basis(
        society.points(described, cells) | {PIXEL.name: pixel},
        features | {PIXEL.name: society.guide.channels(pixel)},
        np.full(len(ys), value),
        np.full(len(ys), negative),
        scramble(identities[leaders] + np.uint64(2 * value + negative))[
            marks[leaders].searchsorted(marks)
        ],
        ranks,
        identities,
        np.stack([np.zeros_like(ys), ys, xs], axis=1),
    )

    counts = _count(mask, top % size, left % size, size)
    rows, columns = np.nonzero(counts)
    ys, xs = (rows + top // size) * size, (columns + left // size) * size
    patches, at = society.patches(index, tile), tile.elements(size, ys, xs)
    places = np.stack([np.zeros_like(ys), ys + size // 2, xs + size // 2], axis=1)
    places[:, 1:] = np.minimum(places[:, 1:], np.subtract(tile.plane.size, 1))
    return _Marked(
        basis, patches.identities[at], patches.leaves[:, at], places, counts[rows, columns], colours
    )


def _choose_cells(counts: NDArray, top: int, left: int) -> tuple[NDArray, ...]:
    """Choose the fullest few cells of each mark. Returns their rows, columns, marks and ranks."""
    marks = ndimage.label(counts, np.ones((3, 3)))[0]
    rows, columns = np.nonzero(counts)
    marks, filled = marks[rows, columns], counts[rows, columns]
    order = np.lexsort((scramble((rows + top << 32) + columns + left), -filled, marks))
    rows, columns, marks, filled = rows[order], columns[order], marks[order], filled[order]
    ranks = np.arange(len(marks)) - marks.searchsorted(marks)
    wanted = np.sqrt(np.bincount(marks, filled)) / PIXELS_PER_POINT
    keep = ranks < np.clip(wanted.round(), 1, MAX_POINTS_OF_MARK)[marks]
    return rows[keep], columns[keep], marks[keep], ranks[keep]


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
            if mask[y, x]:
                key, place = np.int64(codes[y, x]) * CELL**2 + offset, count
                while place and ranked[place - 1] > key:
                    ranked[place], place = ranked[place - 1], place - 1
                ranked[place], count = key, count + 1
        offset = ranked[count // 2] % CELL**2
        out[0, cell], out[1, cell] = top + offset // CELL, left + offset % CELL
    return out


def _remembered(society: Society, value: int, memory: Memory) -> Basis:
    for name, revision in society.recipe.revisions:
        if memory.revisions.get(name) != revision:
            raise InputError(
                f"A label was brought from a model without the texture model {name!r}: switch "
                "that off, or delete the label."
            )
    features = {
        name: memory.features[name] for name in (*(m.name for m in society.members), PIXEL.name)
    }
    points = {m.name: m.projection.rows(features[m.name]) for m in society.members}
    order = np.argsort(memory.marks, kind="stable")
    ranks = np.empty(len(order), np.int64)
    ranks[order] = np.arange(len(order)) - memory.marks[order].searchsorted(memory.marks[order])
    return Basis(
        points | {PIXEL.name: society.guide.components(features[PIXEL.name])},
        features,
        np.full(len(ranks), value),
        memory.negative,
        memory.marks,
        ranks,
        content_hash(np.hstack([points[m.name] for m in society.members])),
        np.full((len(ranks), 3), -1),
    )


def _bounded(basis: Basis) -> NDArray:
    """Return at most `MAX_POINTS` rows, in an order that depends on their content alone.

    Every mark's best point comes before any mark's second, and labels take turns.
    """
    kinds = 2 * basis.values + basis.negative
    pixels = content_hash(basis.points[PIXEL.name])
    order = np.lexsort((basis.marks, pixels, basis.identities, basis.ranks, kinds))
    turns = np.arange(len(order)) - kinds[order].searchsorted(kinds[order])
    return order[np.sort(np.argsort(turns, kind="stable")[:MAX_POINTS])]


def _merge(
    parts: Sequence[_Marked], planes: Sequence[int], kinds: Sequence[tuple[int, bool]], trees: int
) -> ExamplePatches:
    if not parts:
        return ExamplePatches(
            np.empty(0, np.uint64), np.empty((trees, 0), np.int32), np.empty((0, 3), int), {}
        )
    lengths = [len(part.identities) for part in parts]
    every = np.concatenate([part.identities for part in parts])
    identities, first, patch = np.unique(every, return_index=True, return_inverse=True)
    places = np.concatenate([part.places for part in parts])
    places[:, 0] = np.repeat(planes, lengths)
    counts: dict[tuple[int, bool], NDArray] = defaultdict(lambda: np.zeros(len(identities), int))
    for part, kind, at in zip(parts, kinds, np.split(patch, np.cumsum(lengths)[:-1]), strict=True):
        counts[kind][at] += part.counts
    leaves = np.concatenate([part.leaves for part in parts], axis=1)[:, first]
    return ExamplePatches(identities, leaves, places[first], dict(counts))
