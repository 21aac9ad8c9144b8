"""From a state to its result, computing again only what the last edit changed."""

from __future__ import annotations

import contextlib
import functools
import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from ..classify.classifier import Classifier
from ..classify.marks import tiles_of
from ..classify.sampling import most_patches, shortlist
from ..classify.survey import Survey, survey
from ..classify.training_set import Kind, gather
from ..errors import InputError
from ..features.cache import DiskCache
from ..features.grid import TILE, Plane, Tile
from ..features.models import model_named
from ..features.normalisation import Normalisation
from ..features.resolution import Resolution, resolution
from ..features.store import FeatureStore
from ..images.pixel_set import PixelSet
from ..parallel import Progress, serial_blas, silent, stream
from .explaining import Learned, Surveyed
from .labelling import Labelling
from .model import Model
from .overlaps import Settled, settle
from .result import Result
from .state import Example, State
from .storage import archive

SHELF_PIXELS = 4 * TILE**2
"""A smaller collection is described again about as quickly as it is read back from disk."""
SURVEY_KIND = "survey 1"


@dataclass(frozen=True, eq=False)
class _Setup:
    """What follows from the images and settings alone."""

    state: State
    resolution: Resolution
    planes: list[Plane]
    _tiles: WeakKeyDictionary[Example, list[Tile]] = field(default_factory=WeakKeyDictionary)

    def by_tile(self, examples: Iterable[Example]) -> dict[tuple[Tile, Kind], list[PixelSet]]:
        groups = defaultdict(list)
        for example in examples:
            if (tiles := self._tiles.get(example)) is None:
                plane = self.resolution.plane(self.state.images[example.image], example.plane)
                tiles = self._tiles[example] = tiles_of(plane, example.pixels)
            for tile in tiles:
                groups[tile, (example.value, example.negative)].append(example.pixels)
        return groups


class Engine:
    def __init__(self) -> None:
        self._index = FeatureStore()
        self._setup: _Setup | None = None
        self._survey: tuple[object, Survey] | None = None
        self._result: Result | None = None
        self._settled: Settled | None = None
        self._surveying = threading.Lock()

    @serial_blas()
    def index(self, state: State, progress: Progress, names: Iterable[str] | None = None) -> None:
        if not state.images:
            return
        setup = self._set_up(state)
        recipe = self._sample(setup, progress).survey.society.recipe
        images = state.images.values() if names is None else [state.image(name) for name in names]

        def tiles() -> Iterator[Tile]:
            for image in images:
                region = state.regions.get(image.name)
                for index in range(image.planes):
                    plane = setup.resolution.plane(image, index)
                    yield from plane.tiles(plane.working_window(region.bounds) if region else None)

        total = sum(1 for _ in tiles())
        for done, _ in enumerate(stream(lambda tile: self._index.features(tile, recipe), tiles())):
            progress("Describing images", done + 1, total)

    @serial_blas()
    def result(self, state: State, progress: Progress) -> Result:
        if (last := self._result) and last.state is state:
            return last
        setup, labeller, learned = self._set_up(state), None, None
        settled = self._settled = settle(state.examples, state.labels, self._settled)
        sample = functools.partial(self._sample, setup)
        if state.images and (state.examples or state.memories):
            surveyed = sample(progress).survey
            society = surveyed.society
            examples = setup.by_tile(settled.examples)
            if evidence := gather(self._index, society, examples, state.memories, progress):
                marked = set(evidence.planes)
                seen = np.array([p in marked for p in setup.planes])[surveyed.crowd_places[:, 0]]
                labeller, fitting = Classifier.learn(
                    society, evidence, settled.overlapping, state.settings.spread, seen
                )
                learned = Learned(labeller, evidence, fitting)
        labelling = Labelling(state, setup.resolution, self._index, labeller, settled)
        result = self._result = Result(
            labelling, Model.freeze, learned, sample if state.images else None
        )
        return result

    def _set_up(self, state: State) -> _Setup:
        last = self._setup
        if last and all(
            getattr(last.state, part) is getattr(state, part)
            for part in ("images", "settings", "memories")
        ):
            return last
        chosen = resolution(state.settings, state.images)
        for name, label in state.labels.items():
            memory = state.memories.get(label.value)
            if memory and memory.downsample != chosen.downsample:
                raise InputError(
                    f"Label {name!r} was brought with downsample={memory.downsample:g}: "
                    "work at that resolution, or delete the label."
                )
        planes = shortlist([chosen.plane(image) for image in state.images.values()])
        slow = any(model_named(name).prepare for name in state.settings.models)
        large = sum(math.prod(plane.size) for plane in planes) > SHELF_PIXELS
        if slow or large or len(planes) < len(state.images):
            self._index.shelf = self._index.shelf or DiskCache()
        setup = self._setup = _Setup(state, chosen, planes)
        return setup

    @serial_blas()
    def _sample(self, setup: _Setup, progress: Progress = silent) -> Surveyed:
        settings = setup.state.settings
        memory = next(iter(setup.state.memories.values()), None)
        scaling = Normalisation(memory.low, memory.span) if memory else None
        models = [(name, model_named(name).revision) for name in settings.models]
        planes = [(plane.content, plane.index, plane.size) for plane in setup.planes]
        key = (
            SURVEY_KIND,
            planes,
            models,
            settings.patch_size,
            most_patches(settings),
            settings.weights,
            scaling,
        )
        shelf = self._index.shelf if all(plane.image.version for plane in setup.planes) else None
        with self._surveying:
            if self._survey is None or self._survey[0] != key:
                fit = functools.partial(
                    survey, self._index, setup.planes, settings, scaling, progress
                )
                found = _shelved(shelf, key, fit) if shelf else fit()
                self._survey = key, found
            return Surveyed(self._survey[1], setup.planes)


def _shelved(shelf: DiskCache, key: object, fit: Callable[[], Survey]) -> Survey:
    with contextlib.suppress(InputError):
        return archive.read(shelf.path(key), SURVEY_KIND, Survey)
    found = fit()
    shelf.keep(key, lambda path: archive.write(path, SURVEY_KIND, found, durable=False))
    return found
