"""Classifying whole images: the scene level's vote on the setting that an object is seen in."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..images import Image
from .apprentice import CoreDetector, Detector
from .classifiers import KernelRidge
from .material import Sheet
from .segmented import SegmentedTile, segmented_tile
from .tiles import tiles_of

MIN_PLANES = 8
"""The vote needs this many planes with the object, and as many that are known to have none."""


def learn_setting(sheets: list[Sheet]) -> KernelRidge | None:
    known = [
        s for s in sheets if s.tile.window == s.tile.plane.whole and (s.complete or s.right.any())
    ]
    shows = np.array([sheet.right.any() for sheet in known], bool)
    if min(shows.sum(), (~shows).sum()) < MIN_PLANES:
        return None
    return KernelRidge.fit(
        np.array([_setting(sheet.segmented) for sheet in known]), 2.0 * shows - 1, 0.1
    )


def image_score(detector: Detector | CoreDetector, image: Image, plane: int, best: float) -> float:
    """Return how surely a plane shows the class, or 0, given its `best` detection's score or 0.

    The detection decides, unless the vote is all but certain of the opposite.
    """
    if isinstance(detector, CoreDetector) or detector.setting is None:
        return best
    tile, *others = tiles_of(detector.region_settings, image, plane)
    if others:
        return best
    vote = float(detector.setting(_setting(segmented_tile(tile))[None])[0])
    score = 0.5 + 0.35 * vote + (0.2 * best if best else -0.1)
    return min(score, 1.0) if score >= 0.5 else 0.0


def _setting(segmented: SegmentedTile) -> NDArray:
    """Describe a plane by how each of its regions' features is distributed."""
    return np.quantile(segmented.appearance, (0.1, 0.5, 0.9), axis=0).ravel()
