"""The society: the texture models, each with a distance fitted to a sample, and their kernel.

A *point* is a place as the society sees it: all members' vectors side by side, under their
distances. Many points are an array of (points, dimensions).
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from ..features.arrays import Floats, Vectors
from ..features.cache import Memo
from ..features.grid import Tile
from ..features.hashing import content_hash, shuffled
from ..features.metrics import Projection, principal_axes
from ..features.models import PIXEL
from ..features.models.base import TextureModel
from ..features.pixel_features import own_values
from ..features.store import FeatureStore, Recipe
from ..parallel import Progress, parallel_map, silent
from .distances import add_gathered, likeness
from .edges import Guide
from .kernel_cache import KernelCache
from .sample import Sample

REFERENCE_POINTS = 1024
LANDMARKS = 64
AFFINITY_DIMENSIONS = 8
AFFINITY_SCALE = 2
"""The typical distance between neighbours, in the units that weigh the smoothing of scores."""
PAIRS_PER_TASK = 1 << 15
SUBSET_BYTES = 32 << 20


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    step: int
    weight: float
    """The weights of a society's members sum to one."""
    projection: Projection

    @cached_property
    def dimensions(self) -> int:
        return len(self.projection.matrix)


@dataclass(frozen=True, eq=False)
class TilePoints:
    """The points of a tile's cells. Coarse models have one vector for several cells."""

    vectors: Mapping[int, Floats]
    """By step: (the dimensions of the members with that step, elements of its grid)."""
    elements: Mapping[int, NDArray[np.uint32]]
    """By step: the element of that grid under each cell."""
    affinity: Floats
    """(dimensions, *cells): cells that are close in this belong to one region."""


@dataclass(frozen=True, eq=False)
class Society:
    """The models that take part, and a sample of the places that they were fitted on.

    Attributes
    ----------
    members
        The finest first.
    affinity
        (directions, dimensions of the finest members): the map to `TilePoints.affinity`.
    reference, beside
        Points of the sample in shuffled order, and of a neighbour of each.
    reference_pixels
        (points, features): the pixel features at the same places.
    """

    recipe: Recipe
    members: tuple[Member, ...]
    guide: Guide
    affinity: Floats
    reference: Floats
    beside: Floats
    reference_pixels: Floats

    @classmethod
    def fit(cls, recipe: Recipe, sample: Sample, progress: Progress = silent) -> Society:
        def fit(model: TextureModel) -> Member:
            cells = sample.cells[model.name]
            projection = model.metric(cells, sample.beside[model.name]).normalised(cells)
            return Member(model.name, recipe.step(model), model.weight, projection)

        models = sorted(recipe.models, key=recipe.step)
        members = parallel_map(fit, models, progress, "Fitting the texture models")
        rows = shuffled(len(sample.pixels))[:REFERENCE_POINTS]

        def project(vectors: Vectors) -> Floats:
            some = {name: each.T.take(rows, axis=1).T for name, each in vectors.items()}
            return _projected(members, some, len(rows))

        reference, beside = parallel_map(project, [sample.cells, sample.beside])
        return cls._of(recipe, members, reference, beside, sample.pixels[rows])

    def restricted(self, names: frozenset[str]) -> tuple[Society, NDArray[np.intp]]:
        """Return the society of some of the models alone, and its dimensions among these."""
        return self._subsets.get(names, lambda: self._restrict(names))

    @cached_property
    def _subsets(self) -> Memo:
        """Tiles are cached by their society, so asking again should give the same one."""
        return Memo(SUBSET_BYTES)

    def _restrict(self, names: frozenset[str]) -> tuple[Society, NDArray[np.intp]]:
        revisions = tuple(pair for pair in self.recipe.revisions if pair[0] in names)
        members = [member for member in self.members if member.name in names]
        kept = np.flatnonzero(
            np.repeat([m in members for m in self.members], [m.dimensions for m in self.members])
        )
        recipe = replace(self.recipe, revisions=revisions)
        reference, beside = (each.take(kept, axis=1) for each in (self.reference, self.beside))
        pixels = self.reference_pixels[:, : None if PIXEL in names else 0]
        society = self._of(recipe, members, reference, beside, pixels)
        return replace(society, guide=self.guide) if PIXEL in names else society, kept

    @classmethod
    def _of(
        cls,
        recipe: Recipe,
        members: Sequence[Member],
        reference: Floats,
        beside: Floats,
        pixels: Floats,
    ) -> Society:
        total = sum(member.weight for member in members)
        members = tuple(replace(member, weight=member.weight / total) for member in members)
        finest = sum(member.dimensions for member in members if member.step == members[0].step)
        affinity = _affinity(reference[:, :finest], beside[:, :finest])
        guide = Guide.fit(own_values(pixels, recipe.channels))
        return cls(recipe, members, guide, affinity, reference, beside, pixels)

    @cached_property
    def dimensions(self) -> dict[str, slice]:
        """By member: its part of a point."""
        edges = pairwise(np.cumsum([0, *(member.dimensions for member in self.members)]).tolist())
        return {m.name: slice(*pair) for m, pair in zip(self.members, edges, strict=True)}

    @property
    def landmarks(self) -> Floats:
        """A few reference points, which stand for all the others."""
        return self.reference[:LANDMARKS]

    @cached_property
    def landmark_likeness(self) -> Floats:
        return self.likeness_to_reference(self.landmarks)

    @cached_property
    def neighbours_gap(self) -> float:
        """One less the likeness of a typical place to its neighbour."""
        alike = self.likeness(self.landmarks, self.beside[:LANDMARKS]).diagonal()
        return float(1 - np.median(alike))

    def likeness_to_reference(self, points: Floats) -> Floats:
        """Return (points, reference points). A stroke computes it for its own points only."""
        rows = self._reference_kernel.rows(
            points, content_hash(points), lambda new: self._likeness(new, self._reference_columns)
        )
        return rows.dense()

    @cached_property
    def _reference_kernel(self) -> KernelCache:
        return KernelCache(len(self.reference))

    @cached_property
    def _reference_columns(self) -> Floats:
        return self.reference.T.copy()

    def project(self, vectors: Vectors, count: int) -> Floats:
        """Turn the models' features of `count` places into points."""
        return _projected(self.members, vectors, count)

    def tile_points(self, store: FeatureStore, tile: Tile) -> TilePoints:
        tile = tile.with_cells

        def project() -> TilePoints:
            raw, cells = store.cell_features(tile, self.recipe).vectors, tile.shape(tile.cell)

            def stacked(members: Sequence[Member]) -> Floats:
                return np.vstack([member.projection(raw[member.name]) for member in members])

            steps, centres = self._by_step, tile.centres(tile.cell)
            vectors = dict(zip(steps, parallel_map(stacked, list(steps.values())), strict=True))
            elements = {step: tile.elements(step, *centres).astype(np.uint32) for step in steps}
            affinity = np.zeros((0, *cells), np.float32)
            if steps:
                affinity = (self.affinity @ vectors[min(steps)]).take(elements[min(steps)], axis=1)
            return TilePoints(vectors, elements, affinity.reshape(len(affinity), *cells))

        return store.derived.get((self, tile), project)

    def points_at(self, store: FeatureStore, tile: Tile, places: NDArray) -> Floats:
        """Return the points at (places, axes) working pixels of a tile."""
        cells, own = tile.elements(tile.cell, *places.T), self.tile_points(store, tile)
        parts = [own.vectors[step].take(own.elements[step][cells], axis=1) for step in own.vectors]
        return np.ascontiguousarray(np.vstack([np.empty((0, len(cells)), np.float32), *parts]).T)

    def likeness(self, first: Floats, second: Floats) -> Floats:
        """Return the kernel, which is the members' weighted sum, as (first, second)."""
        return self._likeness(first, second.T.copy())

    def _likeness(self, first: Floats, many: Floats) -> Floats:
        total = np.zeros((len(first), many.shape[1]), np.float32)
        first, layout = np.ascontiguousarray(first), _layout(self.members)
        run = max(PAIRS_PER_TASK // max(many.shape[1], 1), 16)
        parallel_map(
            lambda rows: likeness(many, first[rows], *layout, total[rows]),
            [slice(start, start + run) for start in range(0, len(first), run)],
        )
        return total

    def likeness_of_cells(self, points: Floats, cells: TilePoints) -> Floats:
        """Return the same as (points, a tile's cells)."""
        count = int(np.prod(cells.affinity.shape[1:]))
        total, first = np.zeros((len(points), count), np.float32), 0
        for step, members in self._by_step.items():
            vectors = cells.vectors[step]
            own = np.ascontiguousarray(points[:, first : first + len(vectors)])
            coarse = step != min(self._by_step) or vectors.shape[1] != count
            part = np.zeros((len(points), vectors.shape[1]), np.float32) if coarse else total
            likeness(vectors, own, *_layout(members), part)
            if coarse:
                add_gathered(part, cells.elements[step], total)
            first += len(vectors)
        return total

    def member_likeness(self, member: Member, first: Floats, second: Floats) -> Floats:
        """Return one member's weighted term of `likeness`."""
        part, out = self.dimensions[member.name], np.zeros((len(first), len(second)), np.float32)
        likeness(second[:, part].T.copy(), first[:, part].copy(), *_layout([member]), out)
        return out

    @cached_property
    def _by_step(self) -> dict[int, list[Member]]:
        return {step: list(own) for step, own in groupby(self.members, lambda m: m.step)}


def _layout(members: Sequence[Member]) -> tuple[NDArray[np.intp], Floats]:
    ends = np.cumsum([member.dimensions for member in members], dtype=np.intp)
    return ends, np.array([member.weight for member in members], np.float32)


def _projected(members: Sequence[Member], vectors: Vectors, count: int) -> Floats:
    parts = [member.projection.rows(vectors[member.name]) for member in members]
    return np.hstack([np.empty((count, 0), np.float32), *parts])


def _affinity(cells: Floats, beside: Floats) -> Floats:
    """Find the few directions in which the cells vary most, in units of how neighbours differ."""
    if not cells.size:
        return np.zeros((0, 0), np.float32)
    axes = principal_axes(cells, AFFINITY_DIMENSIONS)
    typical = max(np.median(np.linalg.norm((cells - beside) @ axes.T, axis=1)), 0.05)
    return (axes * AFFINITY_SCALE / typical).astype(np.float32)
