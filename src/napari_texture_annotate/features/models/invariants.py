"""HIST-I: moments of a patch's colour distribution that a change of illumination leaves alone.

After whitening, any linear change of the channels is only a rotation or reflection. So the
features are moments of the whitened colours w that depend on lengths alone.
"""

from __future__ import annotations

import numpy as np

from ..arrays import Floats
from ..compiled import inlined, summing_kernel
from .base import TextureModel

DEPENDENT = 1e-5
"""A channel with less than this part of its variance unexplained by the others adds nothing."""


@summing_kernel
def invariants(patches: Floats) -> Floats:
    """Map (count, channels, size, size) to (count, 5).

    With r = |w|: the mean of r, the logarithms of the means of r^3 and r^4, and log(1 + length) of
    the mean vectors r w and r^2 w.
    """
    count, channels, size, _ = patches.shape
    area = size * size
    out = np.empty((count, 5), np.float32)
    white, radius = np.empty((channels, area), np.float32), np.empty(area, np.float32)
    for patch in range(count):
        _whiten(patches[patch].reshape(channels, area), white)
        radius[:] = 0
        for channel in range(channels):
            for i in range(area):
                radius[i] += white[channel, i] * white[channel, i]
        first = third = fourth = np.float32(0)
        for i in range(area):
            r = radius[i] = np.sqrt(radius[i])
            first, third, fourth = first + r, third + r * r * r, fourth + r * r * r * r
        lean = skew = 0.0
        for channel in range(channels):
            once = twice = np.float32(0)
            for i in range(area):
                once += radius[i] * white[channel, i]
                twice += radius[i] * radius[i] * white[channel, i]
            lean, skew = lean + (once / area) ** 2, skew + (twice / area) ** 2
        out[patch, 0] = first / area
        out[patch, 1], out[patch, 2] = np.log1p(third / area), np.log1p(fourth / area)
        out[patch, 3], out[patch, 4] = np.log1p(np.sqrt(lean)), np.log1p(np.sqrt(skew))
    return out


@inlined
def _whiten(values: Floats, white: Floats) -> None:
    """Gram-Schmidt: centre each channel, take out the earlier ones, and scale to unit variance."""
    channels, area = values.shape
    for channel in range(channels):
        source, target = values[channel], white[channel]
        # Measuring from the first pixel makes a constant patch exactly zero.
        first, total = source[0], np.float32(0)
        for i in range(area):
            target[i] = source[i] - first
            total += target[i]
        mean = np.float32(total / area)
        for i in range(area):
            target[i] -= mean
        variance = _mean_product(target, target)
        for earlier in range(channel):
            other = white[earlier]
            part = _mean_product(target, other)
            for i in range(area):
                target[i] -= part * other[i]
        left = _mean_product(target, target)
        scale = np.float32(1 / np.sqrt(left) if left > DEPENDENT * variance + 1e-12 else 0)
        for i in range(area):
            target[i] *= scale


@inlined
def _mean_product(first: Floats, second: Floats) -> np.float32:
    total = np.float32(0)
    for i in range(len(first)):
        total += first[i] * second[i]
    return np.float32(total / len(first))


HIST_I = TextureModel(
    "HIST-I",
    "The shape of a patch's cloud of colours, whatever the lighting.",
    lambda piece: piece.each_patch(invariants),
    step=None,
    weight=0.5,
    min_channels=2,
)
