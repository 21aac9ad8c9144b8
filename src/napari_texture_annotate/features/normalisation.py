"""Bringing pixels of any type and range to floats of about 0 to 1."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats
from .grid import Plane

SAMPLE_PIXELS = 4096
OUTLIERS = 0.001
SAMPLED_PLANES = 7
WHOLE_SIDE = 2560
"""Up to this, which takes in the usual cameras, a sample spans the whole plane."""
MAX_BANDS = 32
"""Several texture models cost the square of the channels. The pixel model sees every one."""
LIMITS = (-256.0, 256.0)
"""Scaled values are clipped here, so that one hot pixel cannot overflow a sum. It is far out, as
objects too sparse to count in the scaling can be a hundred times brighter than all else."""


@dataclass(frozen=True, eq=False)
class PixelSample:
    """A fixed sample of the valid pixels of a plane or volume, (channels, count), in their type."""

    values: NDArray

    @classmethod
    def take(cls, plane: Plane) -> PixelSample:
        # A large plane is looked at through 4 x 4 small windows, so that little of it is read.
        runs = [
            [slice(0, size)]
            if size <= WHOLE_SIDE
            else [slice(start, start + 64) for start in (size * n // 8 - 32 for n in (1, 3, 5, 7))]
            for size in plane.size
        ]
        area = math.prod(sum(run.stop - run.start for run in axis) for axis in runs)
        middles = (np.arange(SAMPLED_PLANES) + 0.5) * len(plane.volume) / SAMPLED_PLANES
        planes = [plane.at(z) for z in np.unique(middles.astype(int)).tolist()]
        # Odd, so in step with no usual pattern.
        stride = math.isqrt(area * math.isqrt(len(planes)) // SAMPLE_PIXELS) | 1
        pieces = []
        for each, *window in product(planes, *runs):
            values, valid = each.read(tuple(window))
            values = values[:, ::stride, ::stride]
            keep = np.ones(values.shape[1:], bool) if valid is None else valid[::stride, ::stride]
            pieces.append(values[:, keep])
        return cls(np.concatenate(pieces, axis=1))

    @cached_property
    def digest(self) -> bytes:
        """The same for the same pixels, whether they came from a file or an array."""
        return hashlib.sha256(self.values.astype(np.float64).tobytes()).digest()


@dataclass(frozen=True)
class Normalisation:
    """Maps each channel by (value - low) / span. One serves all images of a project."""

    low: tuple[float, ...]
    span: tuple[float, ...]
    bands: int | None = MAX_BANDS
    """With more channels than this, the texture models see means of neighbouring ones."""

    @classmethod
    def fit(cls, samples: Sequence[PixelSample]) -> Normalisation:
        """Cover nearly all values with round numbers, which one more image seldom changes."""
        values = np.concatenate([sample.values for sample in samples], axis=1)
        if not values.size or (values.dtype == np.uint8 and len(values) == 3):
            return cls((0.0,) * len(values), (255.0,) * len(values))
        lows, spans = [], []
        for channel in values.astype(np.float64):
            low, high = np.quantile(channel, (OUTLIERS, 1 - OUTLIERS))
            span = 2.0 ** math.ceil(math.log2(high - low or np.ptp(channel) or abs(high) or 1))
            lows.append(math.floor(16 * low / span) * span / 16)
            spans.append(span)
        return cls(tuple(lows), tuple(spans))

    def apply(self, values: NDArray) -> Floats:
        """Scale an array whose first axis is the channels."""
        out = np.empty(values.shape, np.float32)
        exact = np.result_type(values.dtype, np.float32)
        with np.errstate(over="ignore", invalid="ignore"):
            for channel, target, low, span in zip(values, out, self.low, self.span, strict=True):
                shifted = np.subtract(channel, low, dtype=exact) if low else channel
                np.multiply(shifted, 1 / span, out=target, dtype=exact, casting="unsafe")
        return out if values.dtype == np.uint8 else np.clip(out, *LIMITS, out=out)

    def banded(self, values: Floats) -> Floats:
        """Average runs of channels, which are the first axis, down to `bands`."""
        if self.bands is None or len(values) <= self.bands:
            return values
        return np.stack([run.mean(axis=0) for run in np.array_split(values, self.bands)])

    def statistics(self, sample: PixelSample) -> tuple[Floats, Floats]:
        """Return a plane's own mean and covariance of scaled channels, in bands."""
        values = self.banded(self.apply(sample.values)).astype(np.float64)
        count = max(values.shape[1], 1)
        mean = values.sum(axis=1) / count
        centred = values - mean[:, None]
        covariance = np.einsum("in,jn->ij", centred, centred) / count
        return mean.astype(np.float32), covariance.astype(np.float32)
