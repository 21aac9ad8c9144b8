"""HIST-D and HIST-EE: the histograms of a patch's colour components."""

from __future__ import annotations

import numpy as np
from scipy.special import entr

from ..arrays import Floats
from ..compiled import kernel
from ..metrics import euclidean
from .base import Piece, TextureModel, colour_axes

BINS = 16


def histograms(patches: Floats) -> Floats:
    """Map (count, channels, size, size) to (count, channels * BINS); each histogram sums to one."""
    count, channels = patches.shape[:2]
    components = patches.reshape(count, channels, -1)
    # Ohta's two colour differences are signed, and seldom pass a quarter either way.
    low, span = np.zeros(channels, np.float32), np.ones(channels, np.float32)
    if channels == 3:
        components = colour_axes(channels) @ components
        low[1:], span[1:] = -0.25 - 0.25 / BINS, 0.5
    return _count(components, low, BINS / span).reshape(count, -1)


@kernel
def _count(components: Floats, low: Floats, scale: Floats) -> Floats:
    count, channels, area = components.shape
    out = np.zeros((count, channels, BINS), np.float32)
    bins = np.empty(area, np.uint8)
    for patch in range(count):
        for channel in range(channels):
            values, start, factor = components[patch, channel], low[channel], scale[channel]
            for i in range(area):
                position = max((values[i] - start) * factor, np.float32(0))
                bins[i] = np.int32(min(position, np.float32(BINS - 1)))
            # One vectorised pass a bin beats incrementing counters, which stalls on repeats.
            for index in range(bins.min(), bins.max() + 1):
                wanted, total = np.uint8(index), np.int32(0)
                for i in range(area):
                    total = np.int32(total + np.int32(bins[i] == wanted))
                out[patch, channel, index] = total / area
    return out


def _patch_histograms(piece: Piece) -> Floats:
    return piece.each_patch(histograms)


def _energy_and_entropy(piece: Piece) -> Floats:
    shares = piece.shared(_patch_histograms)
    shares = shares.reshape(-1, BINS, *shares.shape[1:])
    return np.concatenate([np.square(shares).sum(axis=1), entr(shares).sum(axis=1)])


HIST_D = TextureModel(
    "HIST-D",
    "Which colours or intensities a patch holds, and how much of each.",
    lambda piece: piece.shared(_patch_histograms),
    step=None,
    metric=euclidean,
    weight=2,
)
HIST_EE = TextureModel(
    "HIST-EE",
    "How varied a patch's colours are, whichever they are.",
    _energy_and_entropy,
    step=None,
    weight=0.5,
)
