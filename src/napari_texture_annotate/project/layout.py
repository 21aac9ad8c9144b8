"""Which tiles a collection has, and which of them its examples lie on."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from ..classify.marks import tiles_of
from ..classify.sampling import (
    survey_tiles,
)
from ..classify.training_set import Examples
from ..features.grid import Tile
from ..features.resolution import Resolution
from ..features.store import FeatureStore
from .state import Example, State


@dataclass(frozen=True, eq=False)
class Layout:
    """Where things lie, for one collection at one resolution."""

    state: State
    resolution: Resolution
    store: FeatureStore
    _tiles: WeakKeyDictionary[Example, list[Tile]] = field(default_factory=WeakKeyDictionary)

    def by_tile(self, examples: Iterable[Example]) -> Examples:
        groups = defaultdict(list)
        for example in examples:
            if (tiles := self._tiles.get(example)) is None:
                plane = self.resolution.plane(self.state.images[example.image], example.plane)
                own = tiles_of(plane, example.pixels)
                tiles = self._tiles[example] = [self._known.setdefault(t, t) for t in own]
            for tile in tiles:
                groups[id(tile), example.value, example.negative].append(example.pixels)
        known = {id(tile): tile for tile in list(self._known)}
        return {(known[at], (value, sign)): sets for (at, value, sign), sets in groups.items()}

    @functools.cached_property
    def _known(self) -> dict[Tile, Tile]:
        """One object for each tile, since hashing a tile for each of many examples is slow."""
        return {}

    @functools.cached_property
    def survey(self) -> list[Tile]:
        """Tiles from all over the collection, marked or not."""
        return survey_tiles(self.store, map(self.resolution.plane, self.state.images.values()))
