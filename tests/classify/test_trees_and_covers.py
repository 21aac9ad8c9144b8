"""Jarvis-Patrick trees and the cover search, against naive versions of the paper's rules."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from napari_texture_annotate.classify.covers import Hypothesis
from napari_texture_annotate.classify.trees import Tree

seeds = st.integers(0, 2**32 - 1)


def clumps(rng, count):
    """Whole numbers, so that distances are exact and ties really occur."""
    centres = rng.integers(0, 300, (5, 3))
    points = centres[rng.integers(5, size=4 * count)] + rng.integers(0, 25, (4 * count, 3))
    return rng.permutation(np.unique(points, axis=0))[:count].astype(np.float32)


def naive_clusters(points, k):
    distances = cdist(points, points) + np.diag(np.full(len(points), np.inf))
    lists = [set(np.argsort(row, kind="stable")[: min(k, len(row) - 1)]) for row in distances]
    joined = [
        [j in a and i in b and len(a & b) >= 4 for j, b in enumerate(lists)]
        for i, a in enumerate(lists)
    ]
    return groups(connected_components(np.array(joined))[1])


def groups(numbers):
    return {frozenset(np.flatnonzero(numbers == number).tolist()) for number in set(numbers)}


@given(seeds, st.integers(1, 70))
def test_each_level_is_jarvis_patrick(seed, count):
    points = clumps(np.random.default_rng(seed), count)
    tree, leaves = Tree.grow(points)
    assert leaves.tolist() == tree.attach(np.ascontiguousarray(points.T)).tolist()
    for level, k in enumerate(range(5, 21), 1):
        assert groups(tree.ancestors[:, level]) == naive_clusters(points, k)


def test_equal_patches_share_a_leaf_and_all_count():
    tree, leaves = Tree.grow(np.float32([[5], [1], [5], [5]]))
    assert leaves.tolist() == [0, 1, 0, 0]
    assert tree.sizes[:2].tolist() == [3, 1]


def greedy(covers, positives):
    """`covers` are (tie-breaker, patches), and the rule is the paper's, word for word."""
    chosen, left = [], set(positives)
    while left:
        best = min(covers, key=lambda c: (-len(c[1] & left), len(c[1]), c[0]))
        chosen.append(best)
        left -= best[1]
    return chosen


def naive_search(trees, positives, negatives):
    pool = []
    for number, tree in enumerate(trees):
        nodes = {
            ((number, node), frozenset(np.flatnonzero((tree.ancestors == node).any(axis=1))))
            for node in np.unique(tree.ancestors)
        }
        covers = [node for node in nodes if node[1] & positives and not node[1] & negatives]
        pool += greedy(covers, positives)
    return {patches for _, patches in greedy(pool, positives)}


@given(seeds, st.integers(1, 4), st.integers(1, 25), st.integers(0, 10))
def test_search_is_the_papers_greedy_rule(seed, models, positives, negatives):
    rng, count = np.random.default_rng(seed), 80
    trees = [Tree.grow(clumps(rng, count))[0] for _ in range(models)]
    examples = rng.permutation(count)[: positives + negatives]
    positive = np.arange(len(examples)) < positives

    def search(order):
        at = examples[order].astype(np.int32)
        leaves, signs = np.tile(at, (models, 1)), positive[order]
        return Hypothesis.search(trees, leaves, at.astype(np.uint64), signs, ~signs)

    found = search(np.arange(len(examples)))
    covers = {frozenset([int(patch)]) for patch in found.lone} | {
        frozenset(np.flatnonzero((trees[tree].ancestors == node).any(axis=1)))
        for tree, node in found.covers
    }
    assert covers == naive_search(trees, set(examples[positive]), set(examples[~positive]))

    every = np.arange(count, dtype=np.int32)
    covered = found.reach(trees, np.tile(every, (models, 1)), every.astype(np.uint64))[0] > 0
    assert set(np.flatnonzero(covered)) == set().union(*covers)
    assert covered[examples[positive]].all()
    assert not covered[examples[~positive]].any()

    shuffled = search(rng.permutation(len(examples)))
    assert shuffled.covers.tolist() == found.covers.tolist()
    assert shuffled.lone.tolist() == found.lone.tolist()


def test_an_example_that_shares_its_leaf_with_a_negative_covers_itself_alone():
    tree, _ = Tree.grow(clumps(np.random.default_rng(0), 40))
    leaves, identities = np.int32([[7, 7, 7]]), np.uint64([11, 22, 33])
    found = Hypothesis.search([tree], leaves, identities, identities == 11, identities == 22)
    assert (found.reach([tree], leaves, identities)[0] > 0).tolist() == [True, False, False]
