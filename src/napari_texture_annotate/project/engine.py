"""From a state to its result, computing again only what the last edit changed."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

from ..classify.classifier import Classifier
from ..classify.marks import tiles_of
from ..classify.paper import MAX_PATCHES, Clustering, ExamplePatches
from ..classify.predictor import Predictor
from ..classify.sample import Sample
from ..classify.sampling import (
    CELLS,
    MAX_PLANES,
    draw,
    in_content_order,
    standing_for,
    survey_tiles,
)
from ..classify.society import Society
from ..classify.training import train
from ..classify.training_set import Examples, gather
from ..errors import InputError
from ..features.audio import DECIBELS
from ..features.cache import DiskCache, Memo
from ..features.grid import TILE, Tile
from ..features.models import model_named, sitting_out
from ..features.normalisation import Normalisation
from ..features.resolution import Resolution, working_scale
from ..features.store import FeatureStore, Recipe
from ..images.identity import digest
from ..parallel import Progress, serial_blas, silent, stream
from . import compiling
from .labelling import Labelling
from .learned import Clustered, Learned
from .model import Model
from .overlaps import Settled, settle
from .result import Result
from .state import Example, State
from .taught_sizes import taught_sizes

DISK_PIXELS = 4 * TILE**2
"""A smaller collection is described again about as quickly as it is read back from disk."""
MAX_REFERENCE_TILES = 256
FIT_BYTES = 64 << 20


@dataclass(frozen=True, eq=False)
class _Layout:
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


class Engine:
    def __init__(self) -> None:
        compiling.start()
        self._store = FeatureStore()
        self._fits = Memo(FIT_BYTES)
        self._layout: _Layout | None = None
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
        recipe = self._recipe(state, self._reference(state, layout, examples), progress)
        images = state.images.values() if names is None else [state.image(name) for name in names]

        def tiles() -> Iterator[Tile]:
            for image in images:
                region = state.regions.get(image.name)
                for index in range(image.planes):
                    plane = layout.resolution.plane(image, index)
                    tiles = plane.tiles(plane.working_window(region.bounds) if region else None)
                    yield from (tile for tile in tiles if tile.with_cells == tile)

        total, describe = sum(1 for _ in tiles()), self._store.cell_features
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
        learned = None
        if state.images and (settled.examples or state.memories):
            learned = self._learn(state, layout, settled, progress)
        classifier, store = learned.classifier if learned else None, self._store

        def survey(progress: Progress = silent) -> tuple[Society, list[Tile]]:
            society = classifier and classifier.society
            return society or self._fit(state, layout.survey, progress)[0], layout.survey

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

    def _learn(
        self, state: State, layout: _Layout, settled: Settled, progress: Progress
    ) -> Learned | None:
        store, examples = self._store, layout.by_tile(settled.examples)
        tiles = self._reference(state, layout, examples)
        society, sample = self._fit(state, tiles, progress)
        if not (training := gather(store, society, examples, state.memories, progress)):
            return None
        trainings = train(society, training, settled.overlapping)
        contests = tuple(each.contest() for each in trainings)
        exclusive = contests[0].values[0] not in settled.overlapping
        classifier = Classifier(
            society, contests, exclusive and state.settings.spread == "everything"
        )
        if layout.resolution.volumetric and not state.memories:
            flat = _Layout(state, replace(layout.resolution, volumetric=False), store)
            learn = serial_blas()(functools.partial(self._learn, state, flat, settled, silent))
            planar = functools.partial(Memo(FIT_BYTES).get, None, learn)
            return Learned(classifier, training, trainings, sample, planar=planar)
        if state.settings.spread != "covers":
            return Learned(classifier, training, trainings, sample)
        grow = functools.partial(Clustering.grow, store, society, tiles, progress)
        clustering, sampled, leaves = self._fits.get((society, Clustering), grow)
        patches = ExamplePatches.gather(store, society, clustering, examples)
        covers = patches.search(clustering, classifier.values, settled.overlapping)
        clustered = Clustered(sampled, leaves, patches)
        return Learned(replace(classifier, covers=covers), training, trainings, sample, clustered)

    def _lay_out(self, state: State, resolution: Resolution) -> _Layout:
        for name, label in state.labels.items():
            memory = state.memories.get(label.value)
            if memory and (downsample := memory.resolution.downsample) != resolution.downsample:
                raise InputError(
                    f"Label {name!r} was brought with downsample={downsample:g}: "
                    "work at that resolution, or delete the label."
                )
        if any(model_named(name).prepare for name in state.settings.models):
            self._store.disk = self._store.disk or DiskCache()
        last = self._layout
        if last and last.state.images is state.images and last.resolution == resolution:
            return last
        planes = map(resolution.plane, state.images.values())
        pixels = sum(math.prod(plane.size) * plane.image.planes for plane in planes)
        if pixels > DISK_PIXELS or len(state.images) > MAX_PLANES:
            self._store.disk = self._store.disk or DiskCache()
        layout = self._layout = _Layout(state, resolution, self._store)
        return layout

    def _reference(self, state: State, layout: _Layout, examples: Examples) -> list[Tile]:
        """Return the tiles that everything is fitted on: those with marks, if there are any."""
        if state.settings.spread == "covers" or not (examples or state.memories):
            return layout.survey
        tiles = in_content_order(self._store, standing_for({tile for tile, _ in examples}))
        return tiles[:: 1 + len(tiles) // MAX_REFERENCE_TILES]

    def _recipe(self, state: State, tiles: Sequence[Tile], progress: Progress) -> Recipe:
        settings, first = state.settings, next(iter(state.images.values()))
        absent = sitting_out(settings.models, first.channels)
        models = [model_named(name) for name in settings.models if name not in absent]
        if not models:
            reasons = "; ".join(f"{name} sits out because {why}" for name, why in absent.items())
            raise InputError(f"Switch on another model: {reasons}.")
        for model in models:
            if model.prepare:
                model.prepare(settings.weights, progress)
        if memory := next(iter(state.memories.values()), None):
            normalisation = memory.normalisation
        elif first.sound:
            normalisation = Normalisation((0.0,), (DECIBELS,))
        else:
            planes = dict.fromkeys(tile.plane for tile in tiles)
            normalisation = Normalisation.fit(list(map(self._store.pixel_sample, planes)))
        revisions = tuple((model.name, model.revision) for model in models)
        volumetric = tiles[0].plane.volumetric if tiles else working_scale(state).volumetric
        return Recipe(revisions, settings.patch_size, normalisation, settings.weights, volumetric)

    def _fit(
        self, state: State, tiles: Sequence[Tile], progress: Progress
    ) -> tuple[Society, Sample]:
        settings = state.settings
        memories = tuple(memory for _, memory in sorted(state.memories.items()))

        # A tree changes with every small change of its distance, so that is fitted on more.
        cells = MAX_PATCHES if settings.spread == "covers" else CELLS

        def fit() -> tuple[Society, Sample]:
            recipe = self._recipe(state, tiles, progress)
            for tile in tiles[:1]:  # On a first run, this compiles the texture models meanwhile.
                self._store.cell_features(tile, recipe)
            compiling.wait()
            drawn = [sample for sample, _ in draw(self._store, recipe, tiles, cells, progress)]
            sample = _pooled(
                recipe, [*drawn, *(memory.surroundings_for(recipe) for memory in memories)]
            )
            if not len(sample.pixels):
                raise InputError(
                    "The images have no valid pixels: all are transparent, NaN or infinite."
                )
            return Society.fit(recipe, sample, progress), sample

        key = (
            tuple(tiles),
            cells,
            memories,
            settings.models,
            settings.patch_size,
            settings.weights,
        )
        return self._fits.get(key, fit)


def _pooled(recipe: Recipe, samples: Sequence[Sample]) -> Sample:
    """Join samples, each once. One without pixel features serves only if none has them."""
    widths = [[each.shape[1] for each in sample.cells.values()] for sample in samples]
    widest = max(sample.pixels.shape[1] for sample in samples)
    if any(own != widths[0] for own in widths) or widest not in (
        0,
        len(recipe.feature_levels),
    ):
        raise InputError("A brought label has other features than these images: delete it.")
    kept = [sample for sample in samples if sample.pixels.shape[1] == widest]
    if len(kept) == 1:
        return kept[0]
    contents = (digest(*sample.cells.values(), sample.pixels) for sample in kept)
    return Sample.join(list(dict(zip(contents, kept, strict=True)).values()))
