"""The range of an image's values, and the factor that brings one range to another."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from .image import Image

_WINDOW, _WINDOWS_ALONG_A_SIDE, _PLANES = 128, 4, 3
_OUTLIERS = 0.001
_ALIKE = 2
"""Within this factor of each other, two images are about as bright."""
_FAR = 16
"""No exposure takes floats from 0 to 1 this far above 1."""
_STEPS = ((8, 257), (8, 256), (8, 1 / 255), (16, 1), (16, 1 / 65535))
"""(bits, step): the ways in which programs store the counts of a detector in a wider type."""


@dataclass(frozen=True)
class ValueRange:
    """What a sample of the valid pixels of some images of one type shows."""

    dtype: str
    low: float
    dimmest: float
    """The high end of the dimmest image."""
    high: float
    bits: int | None = None
    """8 or 16, if every value is a count of so many bits times `step`."""
    step: float = 1.0

    @classmethod
    def of(cls, images: Iterable[Image]) -> ValueRange | None:
        """Return None if all the images are blank or missing, and so say nothing."""
        samples = [sample(image).ravel() for image in images if not image.missing]
        samples = [each for each in samples if each.size and each.min() < each.max()]
        if not samples:
            return None
        lows, highs = np.transpose(
            [np.quantile(each.astype(float), (_OUTLIERS, 1 - _OUTLIERS)) for each in samples]
        ).tolist()
        values = np.concatenate(samples)
        return cls(values.dtype.name, min(lows), min(highs), max(highs), *_counts(values))

    def __str__(self) -> str:
        return f"{self.dtype} values from {self.low:.5g} to {self.high:.5g}"

    def gain_to(self, other: ValueRange) -> float | None:
        """Return the factor that gives these values the `other` range; None if none is certain.

        Values of one kind are never scaled, since a dim field is as real as a bright one.
        """
        if self.dtype == other.dtype and not self._floats:
            return 1
        if self.bits and self.bits == other.bits:
            return other.step / self.step
        if self._floats and other._floats and not self.bits:
            far = max(self.high, other.high) > _FAR
            return None if far and self._kind != other._kind else 1
        for own, wanted in (1, 1), *product(self._whites, other._whites):
            if other.dimmest / _ALIKE <= self.high * wanted / own <= other.high * _ALIKE:
                return wanted / own
        return 1 if self._kind == other._kind else None

    @property
    def _floats(self) -> bool:
        return np.dtype(self.dtype).kind == "f"

    @property
    def _kind(self) -> str:
        if self.dtype == "uint8":
            return "bytes"
        return "fractions" if self._floats and 0 <= self.low <= self.high <= 1 else "counts"

    @property
    def _whites(self) -> list[int]:
        """The values that may stand for white."""
        if self.dtype == "uint8":
            return [255]
        if self._floats:
            return [white for white in (1, 255, 65535) if self.high <= white][:1]
        return [white for white in (255, 65535) if self.high <= white]


def sample(image: Image) -> NDArray:
    """Return (channels, count): the valid pixels of small windows from all over an image."""
    pieces = []
    for plane in np.unique(np.arange(1, 2 * _PLANES, 2) * image.planes // (2 * _PLANES)).tolist():
        for rows, columns in product(_windows(image.height), _windows(image.width)):
            values, valid = image.read(plane, rows, columns)
            pieces.append(values.reshape(len(values), -1) if valid is None else values[:, valid])
    return np.concatenate(pieces, axis=1)


def _windows(length: int) -> Iterator[slice]:
    part = max(-(-length // _WINDOWS_ALONG_A_SIDE), _WINDOW)
    for start in range((part - _WINDOW) // 2, length, part):
        yield slice(start, start + _WINDOW)


def _counts(values: NDArray) -> tuple[int | None, float]:
    if values.dtype == np.uint8:
        return 8, 1
    distinct = np.unique(values).astype(np.float64)
    for bits, step in _STEPS:
        if step < 1 and values.dtype.kind != "f":
            continue
        counts = distinct / step
        # The tolerance is the rounding of single floats.
        whole = np.allclose(counts, counts.round(), rtol=2**-22, atol=0)
        if whole and counts[0] >= 0 and counts[-1].round() < 2**bits:
            return bits, step
    return None, 1
