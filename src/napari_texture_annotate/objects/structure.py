"""Spatial structure: attributed relational graphs as vectors, and the tree that judges them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import scipy
from numpy.typing import NDArray

from ..images.pixel_set import PixelSet
from .classifiers import Custom, some
from .pixels import coordinates

RELATIONS = (
    ("{0} is inside {1}", "{0} is not inside {1}"),
    ("{1} is inside {0}", "{1} is not inside {0}"),
    ("{0} touches {1}", "{0} is apart from {1}"),
    ("{0} is above {1}", "{0} is not above {1}"),
    ("{0} is below {1}", "{0} is not below {1}"),
    ("{0} is left of {1}", "{0} is not left of {1}"),
    ("{0} is right of {1}", "{0} is not right of {1}"),
)
"""For each pair of nodes: the wording of each attribute when it is true, and when it is false."""
_FIRST_DIRECTION = 3
_EXAMPLES_FOR_ORIENTATION = 4
_CLEARLY = 0.55


def graph_vector(nodes: Sequence[PixelSet | None]) -> NDArray:
    """Return the fuzzy truth of each of `RELATIONS` for each pair, or NaN if one is missing."""
    if len(nodes) < 2:
        return np.empty(0)
    shapes = [_Node(node) if node else None for node in nodes]
    missing = [np.nan] * len(RELATIONS)
    return np.ravel([a.relations(b) if a and b else missing for a, b in combinations(shapes, 2)])


class _Node:
    def __init__(self, pixels: PixelSet) -> None:
        self.points = some(coordinates(pixels, pixels.mask), 400)
        self.rim = coordinates(pixels, pixels.mask & ~scipy.ndimage.binary_erosion(pixels.mask))
        self.step, self.radius = pixels.step, (pixels.area / np.pi) ** 0.5
        corners = np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)]) * pixels.step / 2
        outline = some(self.rim, 150)[:, None] + corners
        self.hull = scipy.spatial.ConvexHull(outline.reshape(-1, 2)).equations

    def share_inside(self, other: _Node) -> float:
        heights = self.points @ other.hull[:, :2].T + other.hull[:, 2]
        return float((heights <= 0).all(axis=1).mean())

    def relations(self, other: _Node) -> list[float]:
        inside, around = self.share_inside(other), other.share_inside(self)
        gap = scipy.spatial.KDTree(other.rim).query(self.rim)[0].min() - self.step - other.step
        touching = np.clip(1 - gap / (min(self.radius, other.radius) / 2 + 2), 0, 1)
        offset = self.points.mean(axis=0) - other.points.mean(axis=0)
        down, right = offset / (np.hypot(*offset) + 1e-9)
        # What lies inside another is on no side of it.
        sides = np.maximum([-down, down, -right, right], 0) ** 2 * (1 - max(inside, around))
        return [inside, around, touching, *sides]


@dataclass(frozen=True, eq=False)
class DecisionTree:
    """scikit-learn's arrays. A node whose `low` child is -1 is a leaf."""

    attribute: NDArray
    threshold: NDArray
    low: NDArray
    high: NDArray
    accepts: NDArray

    @classmethod
    def fit(cls, positives: NDArray, negatives: NDArray) -> DecisionTree:
        from sklearn.tree import DecisionTreeClassifier

        targets = np.repeat([True, False], [len(positives), len(negatives)])
        fitted = DecisionTreeClassifier(random_state=0)
        tree = fitted.fit(np.vstack([positives, negatives]), targets).tree_
        arrays = tree.feature, tree.threshold, tree.children_left, tree.children_right
        attribute, threshold, low, high = map(np.array, arrays)
        return cls(
            attribute, threshold, low, high, fitted.classes_[tree.value[:, 0].argmax(axis=1)]
        )

    def path(self, vector: NDArray, node: int = 0) -> list[tuple[int, bool]] | None:
        """Return the tests that accept a vector, as (attribute, whether it was high), or None.

        NaN is a wild card, which may take either branch.
        """
        if self.low[node] < 0:
            return [] if self.accepts[node] else None
        attribute = int(self.attribute[node])
        value, threshold = vector[attribute], self.threshold[node]
        if np.isnan(value):
            low = self.path(vector, self.low[node])
            return self.path(vector, self.high[node]) if low is None else low
        high = bool(value > threshold)
        rest = self.path(vector, (self.high if high else self.low)[node])
        return None if rest is None else [(attribute, high), *rest]


@dataclass(frozen=True, eq=False)
class Structure:
    """How named nodes must be arranged: areas in a part, parts in an object, objects in a scene."""

    names: tuple[str, ...]
    classifier: DecisionTree | Custom | None = None
    """None if the examples rule out no arrangement."""
    usual: NDArray | None = None
    """The examples' mean vector, which stands in for what is missing."""

    @classmethod
    def fit(
        cls,
        names: Sequence[str],
        examples: Sequence[Sequence[PixelSet | None]],
        oriented: bool | None,
        custom: str | None = None,
    ) -> Structure:
        vectors = np.array([graph_vector(nodes) for nodes in examples])
        seen = np.isfinite(vectors).sum(axis=0)
        usual = np.nansum(vectors, axis=0) / np.maximum(seen, 1)
        positives = np.where(np.isnan(vectors), usual, vectors)
        negatives = closed_world(positives, _counted(positives, seen, oriented))
        if not len(negatives):
            return cls(tuple(names))
        if custom:
            return cls(tuple(names), Custom.binary(custom, positives, negatives), usual)
        return cls(tuple(names), DecisionTree.fit(positives, negatives), usual)

    def rule(self, nodes: Sequence[PixelSet | None]) -> tuple[str, ...] | None:
        """Return the relations, in words, by which an arrangement is right. None if it is wrong."""
        if self.classifier is None:
            return ()
        vector = graph_vector(nodes)
        if isinstance(self.classifier, Custom):
            filled = np.where(np.isnan(vector), np.asarray(self.usual), vector)
            right = self.classifier.membership(filled[None])[0] > 0
            return (f"{self.classifier.name} accepts the arrangement",) if right else None
        if (path := self.classifier.path(vector)) is None:
            return None
        # Where something is so, saying all that is not so would only bury it.
        telling = [test for test in path if test[1]] or path
        return tuple(self._words(*test) for test in sorted(set(telling)))

    def _words(self, attribute: int, true: bool) -> str:
        pair, relation = divmod(attribute, len(RELATIONS))
        return RELATIONS[relation][not true].format(*list(combinations(self.names, 2))[pair])


def closed_world(positives: NDArray, counted: NDArray[np.bool_]) -> NDArray:
    """Return each example with one relation changed to what no example has."""
    negatives = [np.empty((0, positives.shape[1]))]
    for attribute in np.flatnonzero(counted):
        for value in 0.0, 1.0:
            if np.abs(positives[:, attribute] - value).min() > _CLEARLY:
                negatives.append(positives.copy())
                negatives[-1][:, attribute] = value
    return np.vstack(negatives)


def _counted(positives: NDArray, seen: NDArray, oriented: bool | None) -> NDArray[np.bool_]:
    """Tell which attributes may rule an arrangement out."""
    counted = (seen > 0).reshape(-1, len(RELATIONS))
    agreed = (positives.min(axis=0) > _CLEARLY).reshape(counted.shape)
    # Where one is inside the other, it does not matter how much of the outer the inner spans.
    counted[:, :2] &= agreed[:, :2] | ~agreed[:, 1::-1]
    if not oriented:
        often = (seen >= _EXAMPLES_FOR_ORIENTATION).reshape(counted.shape)
        upright = (agreed & often)[:, _FIRST_DIRECTION:].any(axis=1, keepdims=True)
        counted[:, _FIRST_DIRECTION:] &= upright & (oriented is None)
    return counted.ravel()
