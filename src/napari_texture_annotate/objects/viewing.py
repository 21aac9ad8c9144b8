"""How a class that grows cores sees a plane: through the same features as labels do."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from ..features.grid import Box, Plane, Tile
from ..features.normalisation import Normalisation
from ..features.pixel_features import PixelFeatures
from ..features.store import FeatureStore
from ..features.windows import by_tile
from ..images.pixel_set import PixelSet
from .apprentice import CoreScale
from .growing import sampled


def normalisation_of(scale: CoreScale, plane: Plane) -> Normalisation:
    """Return what brings a plane's pixels, of any type, to the taught range."""
    share = float(scale.depth.scale(np.ones(1), plane)[0])
    low, span = scale.normalisation.low, scale.normalisation.span
    return Normalisation(tuple(v / share for v in low), tuple(v / share for v in span))


def features_of(store: FeatureStore, scale: CoreScale, tile: Tile) -> PixelFeatures:
    return store.pixel_features(tile, normalisation_of(scale, tile.plane))


def usable(
    store: FeatureStore, plane: Plane, window: Box, region: PixelSet | None
) -> NDArray[np.bool_]:
    """Tell which working pixels of a window are valid, and in the region."""
    valid = by_tile(plane, [np.arange(axis.start, axis.stop) for axis in window], bool, store.valid)
    return valid & sampled(region, plane, window) if region else valid
