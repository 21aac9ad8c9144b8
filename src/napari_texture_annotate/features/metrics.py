"""Distances between feature vectors, each learned from a sample of the images.

Every distance is Euclidean after a linear map, so one compiled loop serves all models. A metric
takes the `sample`, (count, features), and the vectors that lie `beside` each of those in its image.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve_triangular

from ..errors import InputError
from .arrays import Floats

TINY = 1e-4
"""Features that vary less than this are taken for constant, and are not magnified."""


@dataclass(frozen=True, eq=False)
class Projection:
    """x -> matrix @ (x - centre). A 1D `matrix` is a diagonal one."""

    centre: NDArray
    matrix: NDArray

    def __call__(self, vectors: Floats) -> Floats:
        """Map (features, count) to (dimensions, count)."""
        if len(vectors) != len(self.centre):
            raise InputError("What was stored has other features than its texture model gives.")
        centred = np.subtract(vectors, self.centre[:, None].astype(np.float32), order="C")
        matrix = self.matrix.astype(np.float32)
        return (
            np.multiply(centred, matrix[:, None], out=centred)
            if matrix.ndim == 1
            else matrix @ centred
        )

    def rows(self, vectors: Floats) -> Floats:
        """Map (count, features) to (count, dimensions).

        BLAS rounds by the shape of the batch. In double precision that does not reach the result.
        """
        centred, matrix = vectors - self.centre.astype(float), self.matrix
        return (centred * matrix if matrix.ndim == 1 else centred @ matrix.T).astype(np.float32)

    def normalised(self, sample: NDArray) -> Projection:
        """Rescale so that the sample's total variance is one, like every other model's."""
        spread = np.sqrt(self(sample.T).var(axis=1, dtype=np.float64).sum())
        return Projection(self.centre, self.matrix / max(spread, TINY))


Metric = Callable[[NDArray, NDArray], Projection]


def euclidean(sample: NDArray, beside: NDArray) -> Projection:
    return Projection(sample.mean(axis=0), np.ones(sample.shape[1]))


def standardised(sample: NDArray, beside: NDArray) -> Projection:
    """Each feature counts in units of its own spread."""
    return Projection(sample.mean(axis=0), 1 / np.maximum(sample.std(axis=0), TINY))


def mahalanobis(sample: NDArray, beside: NDArray) -> Projection:
    """Features count in units of how they vary within a texture, as neighbours show it."""
    units = standardised(sample, beside)
    within = covariance((sample - beside) * units.matrix) / 2
    return Projection(units.centre, _whitening(within, 0.05) * units.matrix)


def principal(count: int) -> Metric:
    """Keep the `count` directions in which the collection varies most."""

    def metric(sample: NDArray, beside: NDArray) -> Projection:
        return Projection(sample.mean(axis=0), principal_axes(sample, count))

    return metric


def summarised(count: int) -> Metric:
    """Standardise, then keep the `count` leading directions: much the same distance, sooner."""

    def metric(sample: NDArray, beside: NDArray) -> Projection:
        units = standardised(sample, beside)
        return Projection(units.centre, principal_axes(sample * units.matrix, count) * units.matrix)

    return metric


def slowest(count: int) -> Metric:
    """Keep the `count` directions that vary most between regions and least within them."""

    def metric(sample: NDArray, beside: NDArray) -> Projection:
        within = mahalanobis(sample, beside)
        total = within.matrix @ covariance(sample - within.centre) @ within.matrix.T
        axes = _leading_axes(total, count)
        return Projection(within.centre, axes @ within.matrix)

    return metric


def covariance(deviations: NDArray) -> NDArray:
    return (deviations.T @ deviations).astype(np.float64) / len(deviations)


def principal_axes(sample: NDArray, count: int) -> NDArray:
    """Return as rows the leading eigenvectors of the sample's covariance, the largest first."""
    return _leading_axes(covariance(sample - sample.mean(axis=0)), count)


def _leading_axes(matrix: NDArray, count: int) -> NDArray:
    axes = np.linalg.eigh(matrix).eigenvectors.T[::-1][:count]
    # An eigenvector's sign is arbitrary; fixing it keeps quantised values the same everywhere.
    return axes * np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]


def _whitening(matrix: NDArray, shrinkage: float) -> NDArray:
    ridge = max(shrinkage * matrix.diagonal().mean(), TINY) * np.eye(len(matrix))
    return solve_triangular(np.linalg.cholesky(matrix + ridge), np.eye(len(matrix)), lower=True)
