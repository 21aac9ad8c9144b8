"""The texture models as fitted to a collection: their distances, their trees, and their kernel."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..features.colour_codes import Guide
from ..features.compiled import Floats
from ..features.grid import CELL, Tile
from ..features.hashing import content_hash, scramble
from ..features.metrics import Projection
from ..features.models.base import PIXEL
from ..features.store import Features, FeatureStore, Recipe
from ..parallel import parallel_map
from .distances import add_gathered, likeness
from .points import Points, chosen, count_of
from .trees import Tree

LANDMARKS = 64
PAIRS_PER_TASK = 1 << 16


@dataclass(frozen=True, eq=False)
class Member:
    name: str
    step: int
    weight: float
    """The weights of all members, and of the pixel's own colour, sum to one."""
    projection: Projection


@dataclass(frozen=True, eq=False)
class Described:
    """A tile in the society's terms, where every distance is Euclidean."""

    vectors: dict[str, Floats]
    """By model: (dimensions, elements of its grid)."""
    elements: dict[int, NDArray[np.uint32]]
    """By step: the element of that grid under each cell."""
    affinity: Floats
    """(dimensions, rows, columns): cells that are close in this belong to one region."""


@dataclass(frozen=True, eq=False)
class Patches:
    """A tile's patches, row by row."""

    identities: NDArray[np.uint64]
    leaves: NDArray[np.int32]
    """(trees, patches): the leaf that each attaches to."""


@dataclass(frozen=True, eq=False)
class Society:
    recipe: Recipe
    guide: Guide
    members: tuple[Member, ...]
    pixel_weight: float
    trees: Mapping[str, Tree]
    affinity: Mapping[str, NDArray]
    """By model: the columns that it adds to the map from cells' vectors to their affinity."""
    kinship: float
    """How alike two places of one texture tend to be, judging by the collection alone."""
    tiles: int
    """How many tiles it was fitted on."""
    crowd: Points
    """A sample of the collection's cells, shuffled."""

    def describe(self, index: FeatureStore, tile: Tile) -> Described:
        def project() -> Described:
            raw = index.features(tile, self.recipe).vectors
            projected = parallel_map(lambda m: m.projection(raw[m.name]), self.members)
            vectors = dict(zip((m.name for m in self.members), projected, strict=True))
            centres = tile.centres(CELL)
            steps = dict.fromkeys(member.step for member in self.members)
            elements = {step: tile.elements(step, *centres).astype(np.uint32) for step in steps}
            parts = [
                axes.astype(np.float32) @ vectors[name] for name, axes in self.affinity.items()
            ]
            affinity = np.sum(parts, axis=0).take(elements[min(steps)], axis=1)
            return Described(vectors, elements, affinity.reshape(-1, *tile.shape(CELL)))

        return index.derived.get((self, tile), project)

    def patches(self, index: FeatureStore, tile: Tile) -> Patches:
        def attach() -> Patches:
            vectors, centres = (
                self.describe(index, tile).vectors,
                tile.centres(self.recipe.patch_size),
            )

            def leaves_in(member: Member) -> NDArray[np.int32]:
                patches = vectors[member.name].take(tile.elements(member.step, *centres), axis=1)
                return self.trees[member.name].attach(patches)

            leaves = parallel_map(leaves_in, [m for m in self.members if m.name in self.trees])
            identities = patch_identities(tile, self.recipe, index.features(tile, self.recipe))
            return Patches(identities, np.array(leaves))

        return index.derived.get((self, tile, Patches), attach)

    def points(self, described: Described, cells: NDArray) -> Points:
        """Pick some of a tile's cells, by flat index."""
        return {
            m.name: described.vectors[m.name].T[described.elements[m.step][cells]]
            for m in self.members
        }

    def likeness_of_cells(self, described: Described, points: Points) -> Floats:
        """Return the members' weighted kernels, summed, as (points, cells)."""
        count = len(next(iter(points.values())))
        total = np.zeros((count, described.affinity[0].size), np.float32)
        for step, elements in described.elements.items():
            members = [m for m in self.members if m.step == step]
            width = described.vectors[members[0].name].shape[1]
            part = total if step == CELL else np.zeros((count, width), np.float32)
            for member in members:
                likeness(described.vectors[member.name], points[member.name], member.weight, part)
            if part is not total:
                add_gathered(part, elements, total)
        return total

    def likeness(self, first: Points, second: Points) -> Floats:
        """Return the members' weighted kernels, summed, as (first, second)."""
        total = np.zeros((count_of(first), count_of(second)), np.float32)
        many = {m.name: np.ascontiguousarray(second[m.name].T) for m in self.members}

        def add(rows: slice) -> None:
            for m in self.members:
                likeness(many[m.name], first[m.name][rows], m.weight, total[rows])

        run = max(PAIRS_PER_TASK // max(count_of(second), 1), 1)
        parallel_map(add, [slice(start, start + run) for start in range(0, len(total), run)])
        return total

    def kernels(self, first: Points, second: Points) -> Iterator[tuple[str, Floats]]:
        """Yield each member's name and its own part of `likeness`."""
        for m in self.members:
            part = np.zeros((count_of(first), count_of(second)), np.float32)
            likeness(np.ascontiguousarray(second[m.name].T), first[m.name], m.weight, part)
            yield m.name, part

    def likeness_of_pixels(self, first: Points, second: Points) -> Floats:
        """Return the weighted kernel of the pixel's own colour, as (first, second)."""
        own, others = (points[PIXEL.name] * np.float32(3**-0.5) for points in (first, second))
        out = np.zeros((len(own), len(others)), np.float32)
        likeness(np.ascontiguousarray(others.T), own, self.pixel_weight, out)
        return out

    def kernel(self, first: Points, second: Points) -> Floats:
        """Return the vote's whole kernel, as (first, second)."""
        return self.likeness(first, second) + self.likeness_of_pixels(first, second)

    @property
    def landmarks(self) -> Points:
        return chosen(self.crowd, slice(LANDMARKS))

    @cached_property
    def landmark_kernel(self) -> Floats:
        return self.kernel(self.landmarks, self.crowd)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.recipe.revisions)


def patch_identities(tile: Tile, recipe: Recipe, features: Features) -> NDArray[np.uint64]:
    """Identify patches by content and position: a saved model knows them again without names."""
    ys, xs = tile.centres(recipe.patch_size)
    identities = scramble((ys // recipe.patch_size << 32) + xs // recipe.patch_size).ravel()
    for model in recipe.models:
        if model.name in recipe.with_trees:
            vectors = features.vectors[model.name].T[tile.elements(recipe.step(model), ys, xs)]
            identities = scramble(identities ^ content_hash(vectors))
    return identities
