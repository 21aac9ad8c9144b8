"""The paper's own way of spreading: each label goes as far as the covers of its example patches.

This alone clusters the whole collection, so only here do unmarked images change the labels.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..features.arrays import Floats
from ..features.grid import Tile
from ..features.hashing import content_hash, scramble
from ..features.store import FeatureStore, Recipe
from ..parallel import Progress, parallel_map
from .covers import Hypothesis
from .marks import count_pixels, rasterise
from .sampling import valid_places
from .society import Society
from .training_set import Examples, Kind
from .trees import Tree

MAX_PATCHES = 8192


@dataclass(frozen=True, eq=False)
class Patches:
    """Some patches: what identifies each, and (trees, patches) the leaf that each attaches to."""

    identities: NDArray[np.uint64]
    leaves: NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class PatchSample:
    """Where some patches lie: rows of (index into `tiles`, y, x), in working pixels."""

    tiles: Sequence[Tile]
    places: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Clustering:
    """A tree for each model that describes patches, or for every model if none does."""

    trees: Mapping[str, Tree]

    @classmethod
    def grow(
        cls, store: FeatureStore, society: Society, tiles: Sequence[Tile], progress: Progress
    ) -> tuple[Clustering, PatchSample, NDArray[np.int32]]:
        """Cluster a sample of patches. Returns that too, and its (trees, patches) leaves."""
        recipe, names = society.recipe, _with_trees(society.recipe)
        if not names:
            raise InputError("The cover search needs a texture model besides the pixel model.")
        counts = [math.prod(tile.shape(recipe.patch_size)) for tile in tiles]

        def sample(number: int) -> tuple[NDArray, Floats]:
            tile, most = tiles[number], math.ceil(counts[number] * MAX_PATCHES / sum(counts))
            places = valid_places(store, recipe, tile, recipe.patch_size, most)
            return np.insert(places, 0, number, axis=1), society.points_at(store, tile, places)

        parts = parallel_map(sample, range(len(tiles)), progress, "Describing images")
        places, points = map(np.concatenate, zip(*parts, strict=True))
        grown = parallel_map(
            lambda name: Tree.grow(points[:, society.dimensions[name]]),
            names,
            progress,
            "Growing trees",
        )
        trees, leaves = zip(*grown, strict=True)
        return (
            cls(dict(zip(names, trees, strict=True))),
            PatchSample(tiles, places),
            np.array(leaves),
        )

    def patches(self, store: FeatureStore, society: Society, tile: Tile) -> Patches:
        """Attach a tile's patches, row by row, to the trees."""

        def attach() -> Patches:
            size = society.recipe.patch_size
            places = tile.places(size)
            points = society.points_at(store, tile, places).T
            leaves = parallel_map(
                lambda name: self.trees[name].attach(points[society.dimensions[name]].copy()),
                list(self.trees),
            )
            # By content and position, so that a saved model knows them again without names.
            vectors = store.vectors_at(tile, society.recipe, places)
            identities = scramble((places[:, 0] // size << 32) + places[:, 1] // size)
            for name in self.trees:
                identities = scramble(identities ^ content_hash(vectors[name]))
            return Patches(identities, np.array(leaves))

        return store.derived.get((self, tile), attach)


@dataclass(frozen=True, eq=False)
class CoverModel:
    """A hypothesis for each label, in the order of their values."""

    clustering: Clustering
    hypotheses: tuple[Hypothesis, ...]

    def reach(self, patches: Patches) -> tuple[Floats, NDArray[np.int8]]:
        """Return `Hypothesis.reach` for every label, as two arrays of (labels, patches)."""
        trees = list(self.clustering.trees.values())
        found = [h.reach(trees, patches.leaves, patches.identities) for h in self.hypotheses]
        return np.array([strength for strength, _ in found]), np.array([by for _, by in found])


@dataclass(frozen=True, eq=False)
class ExamplePatches:
    """The patches that hold example pixels, in the order of their identities."""

    patches: Patches
    sample: PatchSample
    counts: Mapping[Kind, NDArray]
    """By label value and sign: the pixels in each patch."""

    @classmethod
    def gather(
        cls, store: FeatureStore, society: Society, clustering: Clustering, examples: Examples
    ) -> ExamplePatches:
        size, tiles = society.recipe.patch_size, [tile for tile, _ in examples]
        identities, leaves = [np.empty(0, np.uint64)], [np.empty((len(clustering.trees), 0), "i4")]
        places, pixels = [np.empty((0, 3), np.int64)], []
        for number, ((tile, _), sets) in enumerate(examples.items()):
            counts = store.derived.get(
                (tile, size, tuple(sets)),
                lambda tile=tile, sets=sets: count_pixels(  # type: ignore[misc]
                    rasterise(store, tile, sets), tile, tile.plane.grid.sides(size)
                ).ravel(),
            )
            held, patches = np.flatnonzero(counts), clustering.patches(store, society, tile)
            identities.append(patches.identities[held])
            leaves.append(patches.leaves[:, held])
            places.append(np.insert(tile.places(size)[held], 0, number, axis=1))
            pixels.append(counts[held])
        distinct, first = np.unique(np.concatenate(identities), return_index=True)
        totals: dict[Kind, NDArray] = defaultdict(lambda: np.zeros(len(distinct), int))
        for (_, kind), own, counts in zip(examples, identities[1:], pixels, strict=True):
            totals[kind][distinct.searchsorted(own)] += counts
        return cls(
            Patches(distinct, np.concatenate(leaves, axis=1)[:, first]),
            PatchSample(tiles, np.concatenate(places)[first]),
            dict(totals),
        )

    def search(
        self, clustering: Clustering, values: Sequence[int], overlapping: Collection[int]
    ) -> CoverModel:
        trees, patches = list(clustering.trees.values()), self.patches
        roles = self._roles(values, [value for value in values if value not in overlapping])
        found = (
            Hypothesis.search(trees, patches.leaves, patches.identities, *each) for each in roles
        )
        return CoverModel(clustering, tuple(found))

    def _roles(
        self, values: Sequence[int], exclusive: Sequence[int]
    ) -> Iterator[tuple[NDArray[np.bool_], NDArray[np.bool_]]]:
        """Yield which patches are positives, and which negatives, for each label.

        Among `exclusive` labels, a patch is a positive for the one with most pixels in it, the
        lower value on a tie, and a negative for the rest.
        """
        none = np.zeros(len(self.patches.identities), int)
        own, against = (
            {v: self.counts.get((v, sign), none) for v in values} for sign in (False, True)
        )
        claims = np.array([none, *(own[v] * (own[v] > against[v]) for v in exclusive)])
        owner = np.array([0, *exclusive])[claims.argmax(axis=0)]
        for value in values:
            positive = owner == value if value in exclusive else own[value] > against[value]
            taken = (owner > 0) & (value in exclusive)
            yield positive, ~positive & ((against[value] > 0) | taken)


def _with_trees(recipe: Recipe) -> list[str]:
    return [m.name for m in recipe.models if m.step is None] or [m.name for m in recipe.models]
