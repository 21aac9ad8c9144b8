"""The classifiers that objects are detected with."""

from __future__ import annotations

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from ....objects.classifiers import Committee, Custom, KernelRidge, Network, Standardiser
from ....objects.neighbours import FuzzyNeighbours
from ....objects.structure import DecisionTree
from ..records import (
    Booleans,
    Floats,
    Integers,
    NotNegative,
    Positive,
    Record,
    Share,
    require,
    require_range,
)

_DEEPEST_TREE = 500
"""A tree is walked by recursion."""


class Estimator(Record):
    @property
    def size(self) -> tuple[int, int]:
        """How many features it takes, and how many numbers it gives."""
        raise NotImplementedError

    def expect_size(self, inputs: int, outputs: int, *place: object) -> None:
        needed = inputs, outputs
        require(self.size == needed, f"maps {self.size}, where {needed} is needed", *place)


class Spreads(Floats):
    """Infinite for a feature that does not vary."""

    def check_values(self, value: np.ndarray) -> None:
        require((value > 0).all(), "must have values above 0")


class StandardiserRecord(Record):
    holds = Standardiser

    mean: Floats
    spread: Spreads

    def check(self) -> None:
        self.expect(mean=(None,), spread=self.mean.shape)


class KernelRidgeRecord(Estimator):
    holds = KernelRidge

    standardiser: StandardiserRecord
    voters: Floats
    weights: Floats

    @property
    def size(self) -> tuple[int, int]:
        """With 0 outputs if it gives a bare number."""
        return self.voters.columns, self.weights.columns * (len(self.weights.shape) > 1)

    def check(self) -> None:
        outputs = (None,) * (len(self.weights.shape) > 1)
        self.expect(
            voters=(None, self.standardiser.mean.rows), weights=(self.voters.rows, *outputs)
        )


class NetworkRecord(Estimator):
    holds = Network

    standardiser: StandardiserRecord
    weights: tuple[Floats, Floats]
    biases: tuple[Floats, Floats]

    @property
    def size(self) -> tuple[int, int]:
        return self.weights[0].rows, max(self.biases[1].rows, 2)  # Two classes share one output.

    def check(self) -> None:
        inputs = self.standardiser.mean.rows
        for layer, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            biases.expect_shape((None,), "biases", layer)
            weights.expect_shape((inputs, biases.rows), "weights", layer)
            inputs = biases.rows


class CommitteeRecord(Estimator):
    holds = Committee
    fixed: ClassVar = {"type": "committee"}

    type: Literal["committee"]
    vote: KernelRidgeRecord
    network: NetworkRecord

    @property
    def size(self) -> tuple[int, int]:
        return self.network.size

    def check(self) -> None:
        inputs, classes = self.size
        self.vote.expect_size(inputs, classes - 1, "vote")


class CustomRecord(Estimator):
    holds = Custom
    fixed: ClassVar = {"type": "custom"}

    type: Literal["custom"]
    name: str
    features: Floats
    targets: Integers
    classes: int = Field(ge=2)

    @property
    def size(self) -> tuple[int, int]:
        return self.features.columns, self.classes

    def check(self) -> None:
        self.expect(features=(None, None), targets=(self.features.rows,))

    def check_values(self, value: Custom) -> None:
        require_range(value.targets, 0, self.classes - 1, "targets")


class FuzzyNeighboursRecord(Estimator):
    holds = FuzzyNeighbours
    fixed: ClassVar = {"type": "neighbours"}

    type: Literal["neighbours"]
    examples: Floats
    weights: Floats
    hard: NotNegative
    soft: Positive
    error: Share

    @property
    def size(self) -> tuple[int, int]:
        return self.weights.rows, 2

    def check(self) -> None:
        self.expect(examples=(None, None), weights=(self.examples.columns,))


class DecisionTreeRecord(Record):
    holds = DecisionTree
    fixed: ClassVar = {"type": "tree"}

    type: Literal["tree"]
    attribute: Integers
    threshold: Floats
    low: Integers
    high: Integers
    accepts: Booleans

    def check(self) -> None:
        self.expect(attribute=(None,))
        self.expect(**dict.fromkeys(["threshold", "low", "high", "accepts"], self.attribute.shape))

    def check_values(self, value: DecisionTree) -> None:
        forks = np.flatnonzero(value.low >= 0)
        children = np.array([value.low[forks], value.high[forks]])
        # Each node but the first has one parent, which comes before it: there is no loop.
        once = np.array_equal(np.sort(children, axis=None), np.arange(1, len(value.low)))
        require(once and (children > forks).all(), "is no tree")
        depths = np.zeros(len(value.low), int)
        for fork, pair in zip(forks, children.T, strict=True):
            depths[pair] = depths[fork] + 1
        require(depths.max() <= _DEEPEST_TREE, f"is over {_DEEPEST_TREE} levels deep")
