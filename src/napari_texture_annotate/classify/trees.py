"""A model's tree of patches, by Jarvis and Patrick's shared neighbours (section 3.2.1)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..features.arrays import Floats
from ..features.compiled import kernel
from .distances import nearest, neighbours

SHARED = 4
FIRST_K, LAST_K = 5, 20
LEVELS = 2 + LAST_K - FIRST_K


@dataclass(frozen=True, eq=False)
class Tree:
    """The clusters of a sample of patches. Patches with equal vectors share a leaf.

    A node is numbered `level * leaves + its first leaf`. Level 0 holds the leaves, and level 1 and
    up the clusters for k = 5 to 20. The top level may have many nodes: there is no root.
    """

    vectors: Floats
    """(leaves, dimensions)."""
    ancestors: NDArray[np.int32]
    """(leaves, LEVELS): the node that holds each leaf on each level."""
    sizes: NDArray[np.int32]
    """By node: how many of the sampled patches it holds."""

    @classmethod
    def grow(cls, sample: Floats) -> tuple[Tree, NDArray[np.int32]]:
        """Cluster (patches, dimensions). Returns the tree, and the leaf of each patch."""
        rows = np.ascontiguousarray(sample).view(f"V{sample.shape[1] * sample.itemsize}").ravel()
        _, first, kind, repeats = np.unique(
            rows, return_index=True, return_inverse=True, return_counts=True
        )
        order = np.argsort(first)
        vectors = np.ascontiguousarray(sample[first[order]])
        ancestors = _cluster(neighbours(vectors, min(LAST_K, max(len(vectors) - 1, 1))))
        sizes = np.bincount(ancestors.ravel(), np.repeat(repeats[order], LEVELS), ancestors.size)
        return cls(vectors, ancestors, sizes.astype(np.int32)), np.argsort(order)[kind].astype(
            np.int32
        )

    def attach(self, patches: Floats) -> NDArray[np.int32]:
        """Return the nearest leaf to each of (dimensions, patches)."""
        return nearest(patches, self.vectors)


@kernel
def _cluster(lists: NDArray[np.int32]) -> NDArray[np.int32]:
    count = len(lists)
    joins = _joining_k(lists) if count > 1 else np.zeros_like(lists)
    ancestors, parent = np.empty((count, LEVELS), np.int32), np.arange(count)
    ancestors[:, 0] = parent
    leaves, places = np.nonzero(joins)
    ks = np.array([joins[leaves[pair], places[pair]] for pair in range(len(leaves))], np.int32)
    for level in range(1, LEVELS):
        for pair in np.flatnonzero(ks == FIRST_K + level - 1):
            first = _root(parent, leaves[pair])
            second = _root(parent, lists[leaves[pair], places[pair]])
            parent[max(first, second)] = min(first, second)
        for leaf in range(count):
            parent[leaf] = _root(parent, leaf)
            ancestors[leaf, level] = level * count + parent[leaf]
    return ancestors


@kernel
def _root(parent: NDArray, leaf: int) -> int:
    while parent[leaf] != leaf:
        leaf = parent[leaf]
    return leaf


@kernel
def _joining_k(lists: NDArray[np.int32]) -> NDArray[np.int32]:
    """For each neighbour, the least k at which both list each other and `SHARED` more; or 0."""
    count, width = lists.shape
    joins, rank = np.zeros_like(lists), np.zeros(count, np.int32)
    common = np.empty(width + 1, np.int32)
    for leaf in range(count):
        for place in range(width):
            rank[lists[leaf, place]] = place + 1
        for place in range(width):
            other, mutual = lists[leaf, place], 0
            if other < leaf:
                continue
            common[:] = 0
            for theirs in range(width):
                third = lists[other, theirs]
                if third == leaf:
                    mutual = max(place, theirs) + 1
                elif rank[third]:
                    common[max(rank[third], theirs + 1)] += 1
            total = 0
            for k in range(1, width + 1 if mutual else 0):
                total += common[k]
                if total >= SHARED:
                    joins[leaf, place] = max(k, mutual, FIRST_K)
                    break
        for place in range(width):
            rank[lists[leaf, place]] = 0
    return joins
