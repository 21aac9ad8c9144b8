"""Picard and Minka's search for the few, small tree nodes that explain a label (section 3.2.2).

A cover is a node with a positive example under it and no negative one. Each tree gives its best
hypothesis, and the best of their pooled covers is the label's. "Best" is greedy: most positives
not yet covered, then fewest leaves, then the earlier model and the lower node.
"""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..features.arrays import Floats
from ..features.compiled import kernel
from .trees import LEVELS, Tree

OWN_LEAF = -1
"""The node of an example's patch alone, which hangs below the leaf that the patch attaches to."""


@dataclass(frozen=True, eq=False)
class Hypothesis:
    covers: NDArray[np.int64]
    """(covers, 2): the tree and the node of each, in the order chosen, but for lone patches."""
    lone: NDArray[np.uint64]
    """The identities of the example patches that are their own covers."""

    @classmethod
    def search(
        cls,
        trees: Sequence[Tree],
        leaves: NDArray,
        identities: NDArray[np.uint64],
        positive: NDArray[np.bool_],
        negative: NDArray[np.bool_],
    ) -> Hypothesis:
        """Explain the `positive` example patches, which attach at `leaves`, (trees, patches)."""
        if not positive.any():
            return cls(np.empty((0, 2), np.int64), identities[:0])
        nodes = np.empty((len(trees), np.count_nonzero(positive)), np.int64)
        sizes = np.empty_like(nodes)
        for tree, at, found, size in zip(trees, leaves, nodes, sizes, strict=True):
            _best_in_tree(tree.ancestors, tree.sizes, at[positive], at[negative], found, size)
        chosen, first = _best_of_pool(nodes, sizes)
        lone = chosen[:, 1] == OWN_LEAF
        return cls(chosen[~lone], np.sort(identities[positive][first[lone]]))

    def reach(
        self, trees: Sequence[Tree], leaves: NDArray, identities: NDArray[np.uint64]
    ) -> tuple[Floats, NDArray[np.int8]]:
        """For each patch: one over the size of its smallest cover, or 0; and that cover's tree.

        The tree is -1 for a patch that is not covered, or only by itself.
        """
        strength, by = np.zeros(len(identities), np.float32), np.full(len(identities), -1, np.int8)
        for index in np.unique(self.covers[:, 0]):
            tree, nodes = trees[index], self.covers[self.covers[:, 0] == index, 1]
            _mark_covered(tree.ancestors, tree.sizes, nodes, leaves[index], index, strength, by)
        if len(self.lone):
            places = np.minimum(self.lone.searchsorted(identities), len(self.lone) - 1)
            strength[self.lone[places] == identities] = 2
        return strength, by


@kernel
def _best_in_tree(
    ancestors: NDArray,
    sizes: NDArray,
    positives: NDArray,
    negatives: NDArray,
    node: NDArray,
    size: NDArray,
) -> None:
    """Give each positive the `node` that covers it in this tree's best hypothesis, and its `size`.

    Nodes are nested, so the greedy rule always ends the same way: under each highest node that is
    free of negatives, it takes the lowest one that holds all the positives there.
    """
    barred, held = np.zeros(len(sizes), np.bool_), np.zeros(len(sizes), np.int32)
    for leaf in negatives:
        for level in range(LEVELS):
            barred[ancestors[leaf, level]] = True
    for leaf in positives:
        for level in range(LEVELS):
            held[ancestors[leaf, level]] += 1
    for index, leaf in enumerate(positives):
        node[index], size[index], most = OWN_LEAF, 1, 1
        for above in ancestors[leaf]:
            if not barred[above] and held[above] > most:
                node[index], size[index], most = above, sizes[above], held[above]


@kernel
def _best_of_pool(nodes: NDArray, sizes: NDArray) -> tuple[NDArray, NDArray]:
    """Choose among all trees' covers. Returns (tree, node) rows, and a positive under each."""
    trees, count = nodes.shape
    members = np.empty_like(nodes)
    queue = [(0, 0, 0, 0, 0, 0) for _ in range(0)]
    for tree in range(trees):
        members[tree] = order = np.argsort(nodes[tree], kind="mergesort")
        start = 0
        for stop in range(1, count + 1):
            node = nodes[tree, order[start]]
            if stop == count or node == OWN_LEAF or nodes[tree, order[stop]] != node:
                queue.append((start - stop, sizes[tree, order[start]], tree, node, start, stop))
                start = stop
    heapq.heapify(queue)
    uncovered, chosen, found = np.ones(count, np.bool_), np.empty((count, 3), np.int64), 0
    while queue:
        # Gains only fall, so a cover whose recorded gain is still true is the best one.
        loss, size, tree, node, start, stop = heapq.heappop(queue)
        gain = 0
        for positive in members[tree, start:stop]:
            gain += int(uncovered[positive])
        if gain == -loss:
            for positive in members[tree, start:stop]:
                uncovered[positive] = False
            chosen[found, 0], chosen[found, 1], chosen[found, 2] = tree, node, members[tree, start]
            found += 1
        elif gain:
            heapq.heappush(queue, (-gain, size, tree, node, start, stop))
    return chosen[:found, :2], chosen[:found, 2]


@kernel
def _mark_covered(
    ancestors: NDArray,
    sizes: NDArray,
    nodes: NDArray,
    leaves: NDArray,
    tree: int,
    strength: Floats,
    by: NDArray,
) -> None:
    chosen = np.zeros(len(sizes), np.bool_)
    for node in nodes:
        chosen[node] = True
    for patch, leaf in enumerate(leaves):
        for node in ancestors[leaf]:
            if chosen[node] and np.float32(1 / sizes[node]) > strength[patch]:
                strength[patch], by[patch] = 1 / sizes[node], tree
