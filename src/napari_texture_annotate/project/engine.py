"""From a state to its result, computing again only what the last edit changed."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ..classify.predictor import Predictor
from ..classify.sampling import (
    MAX_PLANES,
)
from ..classify.society import Society
from ..errors import InputError
from ..features.cache import DiskCache
from ..features.grid import TILE, Tile
from ..features.models import model_named
from ..features.resolution import Resolution, working_scale
from ..features.store import FeatureStore
from ..parallel import Progress, serial_blas, silent, stream
from . import compiling
from .labelling import Labelling
from .layout import Layout
from .learner import Learner
from .model import Model
from .overlaps import Settled, settle
from .result import Result
from .state import State
from .taught_sizes import taught_sizes

DISK_PIXELS = 4 * TILE**2
"""A smaller collection is described again about as quickly as it is read back from disk."""


class Engine:
    def __init__(self) -> None:
        compiling.start()
        self.store = FeatureStore()
        self._learner = Learner(self.store)
        self._layout: Layout | None = None
        self._result: Result | None = None
        self._settled: Settled | None = None

    @serial_blas()
    def index(self, state: State, progress: Progress, names: Iterable[str] | None = None) -> None:
        """Describe tiles ahead of need. Before there are marks, their scales are a guess."""
        if not state.images:
            return
        scale = working_scale(state)
        if not (state.examples or state.memories):
            overview = Resolution.overview(state.settings, state.images.values())
            scale = replace(overview, volumetric=scale.volumetric)
        layout = self._lay_out(state, scale)
        examples = layout.by_tile(state.examples)
        recipe = self._learner.recipe(
            state, self._learner.reference(state, layout, examples), progress
        )
        images = state.images.values() if names is None else [state.image(name) for name in names]

        def tiles() -> Iterator[Tile]:
            for image in images:
                region = state.regions.get(image.name)
                for index in range(image.planes):
                    plane = layout.resolution.plane(image, index)
                    tiles = plane.tiles(plane.working_window(region.bounds) if region else None)
                    yield from (tile for tile in tiles if tile.with_cells == tile)

        total, describe = sum(1 for _ in tiles()), self.store.cell_features
        for done, _ in enumerate(stream(lambda tile: describe(tile, recipe), tiles())):
            progress("Describing images", done + 1, total)

    @serial_blas()
    def result(self, state: State, progress: Progress) -> Result:
        if (last := self._result) and last.state is state:
            return last
        if last and state.teaches_as(last.state):
            result = self._result = last.restated(state)
            return result
        layout = self._lay_out(state, working_scale(state))
        settled = self._settled = settle(state.examples, state.labels, self._settled)
        learner, learned = self._learner, None
        if state.images and (settled.examples or state.memories):
            learned = learner.learn(state, layout, settled, progress)
        classifier, store = learned.classifier if learned else None, self.store

        def survey(progress: Progress = silent) -> tuple[Society, list[Tile]]:
            society = classifier and classifier.society
            return society or learner.fit(state, layout.survey, progress)[0], layout.survey

        taught = taught_sizes(learned.examples, state.memories) if learned else {}

        def flat() -> Predictor | None:
            planar = learned and learned.planar()
            return Predictor(store, planar.classifier) if planar else None

        labelling = Labelling(
            state, layout.resolution, store, classifier, settled, taught, functools.cache(flat)
        )
        result = Result(labelling, Model.freeze, learned, survey if state.images else None)
        self._result = result
        return result

    def _lay_out(self, state: State, resolution: Resolution) -> Layout:
        for name, label in state.labels.items():
            memory = state.memories.get(label.value)
            if memory and (downsample := memory.resolution.downsample) != resolution.downsample:
                raise InputError(
                    f"Label {name!r} was brought with downsample={downsample:g}: "
                    "work at that resolution, or delete the label."
                )
        if any(model_named(name).prepare for name in state.settings.models):
            self.store.disk = self.store.disk or DiskCache()
        last = self._layout
        if last and last.state.images is state.images and last.resolution == resolution:
            return last
        planes = map(resolution.plane, state.images.values())
        pixels = sum(math.prod(plane.size) * plane.image.planes for plane in planes)
        if pixels > DISK_PIXELS or len(state.images) > MAX_PLANES:
            self.store.disk = self.store.disk or DiskCache()
        layout = self._layout = Layout(state, resolution, self.store)
        return layout
