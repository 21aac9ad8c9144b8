"""Hashes of arrays' rows, for identities and for choices that look random but repeat."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from .arrays import Floats


def scramble(numbers: NDArray) -> NDArray[np.uint64]:
    """Hash integers, with the finaliser of SplitMix64."""
    bits = np.asarray(numbers).astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return bits ^ bits >> np.uint64(31)


def content_hash(vectors: Floats) -> NDArray[np.uint64]:
    """Hash each row of (count, features)."""
    bits = np.ascontiguousarray(vectors).view(np.uint32)
    return scramble(bits @ (scramble(np.arange(bits.shape[1])) | np.uint64(1)))


def shuffled(count: int) -> NDArray[np.intp]:
    """Return the numbers below `count` in an order that looks random, and is always the same."""
    return np.argsort(scramble(np.arange(count)))
