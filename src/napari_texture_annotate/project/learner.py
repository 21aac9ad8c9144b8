"""From examples to a classifier, keeping the societies that were fitted on the way."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

from ..classify.classifier import Classifier
from ..classify.paper import MAX_PATCHES, Clustering, ExamplePatches
from ..classify.sample import Sample
from ..classify.sampling import (
    CELLS,
    draw,
    in_content_order,
    standing_for,
)
from ..classify.society import Society
from ..classify.training import train
from ..classify.training_set import Examples, gather
from ..errors import InputError
from ..features.audio import DECIBELS
from ..features.cache import Memo
from ..features.grid import Tile
from ..features.models import model_named, sitting_out
from ..features.normalisation import Normalisation
from ..features.resolution import working_scale
from ..features.store import FeatureStore, Recipe
from ..images.identity import digest
from ..parallel import Progress, serial_blas, silent
from . import compiling
from .layout import Layout
from .learned import Clustered, Learned
from .overlaps import Settled
from .state import State

MAX_REFERENCE_TILES = 256
FIT_BYTES = 64 << 20


class Learner:
    """It holds no result, so results can hold it and still be freed as soon as they are dropped."""

    def __init__(self, store: FeatureStore) -> None:
        self._store, self._fits = store, Memo(FIT_BYTES)

    def learn(
        self, state: State, layout: Layout, settled: Settled, progress: Progress
    ) -> Learned | None:
        store, examples = self._store, layout.by_tile(settled.examples)
        tiles = self.reference(state, layout, examples)
        society, sample = self.fit(state, tiles, progress)
        if not (training := gather(store, society, examples, state.memories, progress)):
            return None
        trainings = train(society, training, settled.overlapping)
        contests = tuple(each.contest() for each in trainings)
        exclusive = contests[0].values[0] not in settled.overlapping
        classifier = Classifier(
            society, contests, exclusive and state.settings.spread == "everything"
        )
        if layout.resolution.volumetric and not state.memories:
            flat = Layout(state, replace(layout.resolution, volumetric=False), store)
            learn = serial_blas()(functools.partial(self.learn, state, flat, settled, silent))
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

    def reference(self, state: State, layout: Layout, examples: Examples) -> list[Tile]:
        """Return the tiles that everything is fitted on: those with marks, if there are any."""
        if state.settings.spread == "covers" or not (examples or state.memories):
            return layout.survey
        tiles = in_content_order(self._store, standing_for({tile for tile, _ in examples}))
        return tiles[:: 1 + len(tiles) // MAX_REFERENCE_TILES]

    def recipe(self, state: State, tiles: Sequence[Tile], progress: Progress) -> Recipe:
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

    def fit(
        self, state: State, tiles: Sequence[Tile], progress: Progress
    ) -> tuple[Society, Sample]:
        settings = state.settings
        memories = tuple(memory for _, memory in sorted(state.memories.items()))

        # A tree changes with every small change of its distance, so that is fitted on more.
        cells = MAX_PATCHES if settings.spread == "covers" else CELLS

        def fit() -> tuple[Society, Sample]:
            recipe = self.recipe(state, tiles, progress)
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
