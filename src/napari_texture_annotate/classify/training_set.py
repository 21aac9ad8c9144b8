"""All that the examples have to teach, gathered from the tiles that they lie on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..features.arrays import Floats, Vectors
from ..features.grid import Tile
from ..features.hashing import content_hash, scramble
from ..features.store import FeatureStore
from ..images.pixel_set import PixelSet
from ..parallel import Progress, parallel_map
from .marks import BLOCK, MarkSample, ranks_in, sample_marks
from .memory import Memory
from .sample import joined
from .sampling import in_content_order, share_of
from .society import Society
from .solid_marks import joined_along_z

CELLS = 8192
CELLS_OF_TILE = (128, 2048)
"""The fewest and the most that the marks of one label and sign on one tile may give."""
IMAGES_FOR_FOLDS = 4

Kind = tuple[int, bool]
"""A label's value, and whether the pixels are negatives."""
_Common = tuple[NDArray, NDArray, NDArray, NDArray]
Examples = Mapping[tuple[Tile, Kind], Sequence[PixelSet]]


@dataclass(frozen=True, eq=False)
class _Table:
    """Arrays with one row for each example."""

    values: NDArray[np.int64]
    negative: NDArray[np.bool_]
    sources: NDArray[np.int64]
    """An index into the training set's tiles, or -1 for what was brought from a model."""
    blocks: NDArray[np.int64]
    """A number for the neighbourhood in its plane. It is the same on every plane of a stack."""

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: NDArray) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))


@dataclass(frozen=True, eq=False)
class ExampleCells(_Table):
    """Marked cells, as the society sees them. The other fields are as in `MarkSample`."""

    points: Floats
    places: NDArray[np.int64]
    marks: NDArray[np.int64]
    ranks: NDArray[np.int64]
    voting: NDArray[np.bool_]
    numbers: NDArray[np.int64]
    """Each one's row when the training set was gathered, by which pixels refer to it."""
    sizes: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class ExamplePixels(_Table):
    """Marked pixels, as the pixel model sees them. The other fields are as in `MarkSample`."""

    features: Floats
    areas: Floats
    cell_of: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Example cells and pixels, in an order that their content decides."""

    tiles: tuple[Tile, ...]
    cells: ExampleCells
    pixels: ExamplePixels
    vectors: tuple[Vectors, ...]
    """Joined, these are the cells' features as the models gave them, by `cells.numbers`."""

    def of_labels(self, values: Sequence[int]) -> TrainingSet:
        """Return the examples of some labels alone."""
        if np.isin(self.cells.values, values).all():
            return self
        cells = self.cells.take(np.isin(self.cells.values, values))
        pixels = self.pixels.take(np.isin(self.pixels.values, values))
        return replace(self, cells=cells, pixels=pixels)

    def seen_by(self, dimensions: NDArray, *, with_pixels: bool) -> TrainingSet:
        """Return the examples as a part of the society sees them; see `Society.restricted`."""
        cells = replace(self.cells, points=self.cells.points.take(dimensions, axis=1))
        features = self.pixels.features[:, : None if with_pixels else 0]
        return replace(self, cells=cells, pixels=replace(self.pixels, features=features))

    def features_of(self, cells: ExampleCells) -> Vectors:
        return {name: each[cells.numbers] for name, each in joined(self.vectors).items()}

    def folds(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Split the cells, and the pixels likewise, into two halves that can test each other.

        Neighbours are too kind a test. So a half is whole images or, if those are few, squares of
        the planes, the same on all planes of a stack.
        """
        numbers: dict[object, int] = {}
        used = np.unique(self.cells.sources).tolist()
        images = np.zeros(len(self.tiles) + 1, np.int64)
        for source in used:
            image = self.tiles[source].plane.content if source >= 0 else None
            images[source] = numbers.setdefault(image, len(numbers))
        apart = len(numbers) < IMAGES_FOR_FOLDS
        cells, pixels = (
            (images[table.sources] << 48) + table.blocks * (apart | (table.sources < 0))
            for table in (self.cells, self.pixels)
        )
        groups, first = np.unique(np.concatenate([cells, pixels]), return_index=True)
        # Each label's groups take turns, so that both halves know every label that they can.
        labels = np.concatenate([self.cells.values, self.pixels.values])[first]
        second = (ranks_in(labels) + np.unique(labels, return_inverse=True)[1]) % 2 == 1
        return second[groups.searchsorted(cells)], second[groups.searchsorted(pixels)]


def gather(
    store: FeatureStore,
    society: Society,
    examples: Examples,
    memories: Mapping[int, Memory],
    progress: Progress,
) -> TrainingSet | None:
    """Return what the examples and memories have to teach, or None if that is nothing."""
    tiles = in_content_order(store, {tile for tile, _ in examples})
    sources = {tile: number for number, tile in enumerate(tiles)}
    most = int(np.clip(share_of(CELLS, max(len(examples), 1)), *CELLS_OF_TILE))
    parts = sorted(examples, key=lambda part: (sources[part[0]], part[1]))

    def read(key: tuple) -> tuple[MarkSample, Floats]:
        recipe = society.recipe
        marks = store.derived.get((recipe, key), lambda: sample_marks(store, recipe, *key))
        return marks, store.derived.get(
            (society, key), lambda: society.project(marks.cells, len(marks.marks))
        )

    keys = [(tile, tuple(examples[tile, kind]), most) for tile, kind in parts]
    unread = [key for key in keys if (society, key) not in store.derived]
    fresh = dict(zip(unread, parallel_map(read, unread, progress, "Reading examples"), strict=True))
    tables, vectors, count = [], [], 0
    for (tile, kind), key in zip(parts, keys, strict=True):
        marks, points = fresh.get(key) or read(key)
        tables.append(_drawn(marks, points, kind, sources[tile], count))
        vectors.append(marks.cells)
        count += len(points)
    for value, memory in sorted(memories.items()):
        tables.append(_recalled(society, memory, value, count))
        vectors.append({member.name: memory.cells[member.name] for member in society.members})
        count += len(memory.marks)
    if not count:
        return None
    cells, pixels = zip(*tables, strict=True)
    all_cells, all_pixels = ExampleCells.join(cells), ExamplePixels.join(pixels)
    all_cells = joined_along_z(all_cells, tiles)
    if len(memories) > 1:
        all_cells = all_cells.take(~_echoes(all_cells, all_cells.points))
        all_pixels = all_pixels.take(~_echoes(all_pixels, all_pixels.features))
    return TrainingSet(tuple(tiles), all_cells, all_pixels, tuple(vectors))


def _drawn(
    marks: MarkSample, points: Floats, kind: Kind, source: int, first: int
) -> tuple[ExampleCells, ExamplePixels]:
    """Label a tile's sample, whose cells are numbered from `first` on."""

    def common(blocks: NDArray) -> _Common:
        values, negative, sources = (np.full(len(blocks), each) for each in (*kind, source))
        return values, negative, sources, blocks

    blocks = marks.anchors // BLOCK @ (1 << 16 * np.arange(marks.anchors.shape[1]))
    of_cells, placed = np.zeros(len(points), np.int64), marks.cell_of >= 0
    of_cells[marks.cell_of[placed]] = blocks[placed]
    numbers = first + np.arange(len(points))
    heads = numbers - marks.ranks
    return (
        ExampleCells(
            *common(of_cells),
            points,
            marks.places,
            heads,
            marks.ranks,
            marks.voting,
            numbers,
            marks.sizes,
        ),
        ExamplePixels(*common(blocks), marks.pixels, marks.areas, marks.cell_of + first * placed),
    )


def _recalled(
    society: Society, memory: Memory, value: int, first: int
) -> tuple[ExampleCells, ExamplePixels]:
    def common(negative: NDArray, blocks: NDArray) -> _Common:
        return np.full(len(blocks), value), negative, np.full(len(blocks), -1), blocks

    count, width = len(memory.marks), society.reference_pixels.shape[1]
    _, heads, marks = np.unique(memory.marks, return_index=True, return_inverse=True)
    scattered = (scramble(np.arange(len(memory.areas))) % np.uint64(len(heads))).astype(np.int64)
    return (
        ExampleCells(
            *common(memory.negative_cells, marks),
            society.project(memory.cells, count),
            np.zeros((count, 2), np.int64),
            first + heads[marks],
            ranks_in(marks),
            np.ones(count, bool),
            first + np.arange(count),
            np.zeros(count, np.int64),
        ),
        ExamplePixels(
            *common(memory.negative_pixels, scattered),
            memory.pixels[:, :width].reshape(len(scattered), width),
            memory.areas,
            np.full(len(scattered), -1),
        ),
    )


def _echoes(table: _Table, features: Floats) -> NDArray[np.bool_]:
    """Find the remembered negatives that are another brought label's positives."""
    identities = content_hash(features)
    return table.negative & (table.sources < 0) & np.isin(identities, identities[~table.negative])
