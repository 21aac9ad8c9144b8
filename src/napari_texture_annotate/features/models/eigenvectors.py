"""EV: a patch's projections on the leading eigenvectors of the patches' covariance."""

from __future__ import annotations

import functools

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from ..arrays import Floats
from ..metrics import Projection, principal_axes
from .base import TextureModel

EIGENVECTORS = 21
SIDE = 8
"""Patches are first averaged to SIDE x SIDE. The leading eigenvectors are smooth, so this loses
little, and the features can be cached before the collection's covariance is known."""


@functools.cache
def _averaging(size: int) -> Floats:
    """Return the (SIDE, size) matrix that averages a row of pixels, splitting those on a seam."""
    parts = np.repeat(np.eye(size, dtype=np.float32), SIDE, axis=0)
    return parts.reshape(SIDE, size, size).mean(axis=1)


def reduced(patches: Floats) -> Floats:
    """Map (count, channels, size, size) to (count, channels * SIDE * SIDE)."""
    size = patches.shape[-1]
    narrow = (patches.reshape(-1, size) @ _averaging(size).T).reshape(-1, size, SIDE)
    return (_averaging(size) @ narrow).reshape(len(patches), -1)


def leading_eigenvectors(sample: NDArray, beside: NDArray) -> Projection:
    channels = np.hsplit(sample, sample.shape[1] // SIDE**2)
    axes = [principal_axes(channel, EIGENVECTORS) for channel in channels]
    return Projection(sample.mean(axis=0), block_diag(*axes))


EV = TextureModel(
    "EV",
    "The coarse picture in a patch: its overall colour, slopes and blobs.",
    lambda piece: piece.each_patch(reduced),
    step=None,
    metric=leading_eigenvectors,
    weight=0.5,
)
