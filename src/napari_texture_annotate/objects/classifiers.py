"""Classifiers that learn from negatives too, as plain arrays, and the user's own ones."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError

_registered: dict[str, Callable[[], Any]] = {}


def register_classifier(name: str, make: Callable[[], Any]) -> None:
    """Offer a classifier for any level of an object class.

    `make()` returns a new object with scikit-learn's `fit(features, targets)` and
    `predict_proba(features)`. Files hold only `name` and the training table, so register it again
    before using them.
    """
    if not (callable(make) and all(hasattr(make(), each) for each in ("fit", "predict_proba"))):
        raise InputError(
            f"The classifier {name!r} must be a class or function that makes an object with fit "
            "and predict_proba."
        )
    _registered[name] = make


def registered(name: str) -> Callable[[], Any]:
    if name not in _registered:
        raise InputError(f"No classifier is named {name!r}: call register_classifier first.")
    return _registered[name]


@dataclass(frozen=True, eq=False)
class Custom:
    """A registered classifier with its training table. Target 0 is "none of these"."""

    name: str
    features: NDArray
    targets: NDArray
    classes: int = 2
    error = 0.5
    strong = 0.5

    @classmethod
    def binary(cls, name: str, positives: NDArray, negatives: NDArray) -> Custom:
        targets = np.repeat([1, 0], [len(positives), len(negatives)])
        return cls(name, np.vstack([positives, negatives]), targets)

    def chances(self, features: NDArray) -> NDArray:
        chances = np.zeros((len(features), self.classes))
        seen = np.unique(self.targets)
        if len(features):
            chances[:, seen] = self._fitted.predict_proba(features) if len(seen) > 1 else 1
        return chances

    def membership(self, features: NDArray) -> NDArray:
        """Return 0 for what is more likely no member, and rise to 1 from there."""
        return np.maximum(2 * self.chances(features)[:, 1] - 1, 0)

    @cached_property
    def _fitted(self) -> Any:
        classifier = registered(self.name)()
        classifier.fit(self.features, self.targets)
        return classifier


@dataclass(frozen=True, eq=False)
class Standardiser:
    mean: NDArray
    spread: NDArray

    @classmethod
    def fit(cls, features: NDArray) -> Standardiser:
        mean, spread = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float)
        return cls(mean, np.where(spread > 1e-6 * np.abs(mean), spread, np.inf))

    def __call__(self, features: NDArray) -> NDArray:
        # Clipped, so that one feature far outside what was taught cannot outvote all others.
        return np.clip((features - self.mean) / self.spread, -5, 5).astype(np.float32)


@dataclass(frozen=True, eq=False)
class KernelRidge:
    """Stored examples vote, the nearer the more. Their weights are fitted by kernel ridge."""

    standardiser: Standardiser
    voters: NDArray
    weights: NDArray

    @classmethod
    def fit(
        cls,
        features: NDArray,
        targets: NDArray,
        ridge: float,
        standardiser: Standardiser | None = None,
    ) -> KernelRidge:
        """Fit (rows, outputs) of real `targets`. Far from all examples, the outputs are zero."""
        standardiser = standardiser or Standardiser.fit(features)
        scaled = standardiser(features)
        voters = some(scaled, 300)
        kernel = _kernel(scaled, voters).astype(float)
        penalty = ridge * _kernel(voters, voters) + 1e-3 * np.eye(len(voters))
        weights = np.linalg.solve(kernel.T @ kernel + penalty, kernel.T @ targets)
        return cls(standardiser, voters, weights)

    def __call__(self, features: NDArray) -> NDArray:
        return _kernel(self.standardiser(features), self.voters) @ self.weights


@dataclass(frozen=True, eq=False)
class Network:
    """A perceptron with one small hidden layer."""

    standardiser: Standardiser
    weights: tuple[NDArray, NDArray]
    biases: tuple[NDArray, NDArray]

    @classmethod
    def fit(cls, features: NDArray, targets: NDArray, classes: int, steps: int = 600) -> Network:
        from sklearn.neural_network import MLPClassifier

        standardiser, batch = Standardiser.fit(features), min(len(features), 256)
        network = MLPClassifier((40,), alpha=0.1, batch_size=batch, learning_rate_init=0.01)
        network.set_params(random_state=np.random.RandomState(0))
        scaled, random, stops = standardiser(features), np.random.default_rng(0), []
        # On resamples, so that the cost is the same however much was taught. The mean of the
        # weights along the last half of the way is steadier than where the way happens to end.
        for share in 8, *[1] * 8:
            rows = random.integers(len(features), size=steps * share // 16 * batch)
            network.partial_fit(scaled[rows], targets[rows], classes=np.arange(classes))
            stops.append([each.copy() for each in (*network.coefs_, *network.intercepts_)])
        first, second, *biases = (np.mean(each, axis=0) for each in zip(*stops, strict=True))
        return cls(standardiser, (first, second), (biases[0], biases[1]))

    def chances(self, features: NDArray) -> NDArray:
        hidden = np.maximum(self.standardiser(features) @ self.weights[0] + self.biases[0], 0)
        scores = self.weights[1].T @ hidden.T + self.biases[1][:, None]
        if len(scores) == 1:  # Two classes share one output.
            scores = np.vstack([np.zeros_like(scores), scores])
        odds = np.exp(scores - scores.max(axis=0))
        return (odds / odds.sum(axis=0)).T


@dataclass(frozen=True, eq=False)
class Committee:
    """A vote, which is cautious far from its examples, and a network, which follows trends."""

    vote: KernelRidge
    network: Network

    @classmethod
    def fit(cls, features: NDArray, targets: NDArray, classes: int) -> Committee:
        members = np.eye(classes)[targets, 1:]
        return cls(
            KernelRidge.fit(features, members, 0.1), Network.fit(features, targets, classes, 200)
        )

    def chances(self, features: NDArray) -> NDArray:
        votes = np.maximum(self.vote(features), 0)
        votes = np.c_[np.maximum(1 - votes.sum(axis=1), 0), votes]
        return (votes / votes.sum(axis=1, keepdims=True) + self.network.chances(features)) / 2


def distances(rows: NDArray, others: NDArray) -> NDArray:
    squares = (rows**2).sum(axis=1)[:, None] + (others**2).sum(axis=1) - 2 * rows @ others.T
    return np.sqrt(np.maximum(squares, 0))


def some(rows: NDArray, count: int) -> NDArray:
    """Return at most `count` rows, evenly spread."""
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)]


def _kernel(rows: NDArray, others: NDArray) -> NDArray:
    return np.exp(distances(rows, others) * (-0.5 / rows.shape[1] ** 0.5))
