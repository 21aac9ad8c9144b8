"""A classifier with the working that a saved model does not keep."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..classify.classifier import Classifier
from ..classify.memory import Memory
from ..classify.paper import ExamplePatches, PatchSample
from ..classify.pixel_model import resampled
from ..classify.sample import Sample
from ..classify.training import Training
from ..classify.training_set import ExampleCells, TrainingSet
from ..classify.vote import choose_voters
from ..features.hashing import shuffled
from ..features.models import PIXEL
from ..features.resolution import Resolution
from .place import Place

REMEMBERED_PIXELS, REMEMBERED_SURROUNDINGS = 4096, 256


@dataclass(frozen=True, eq=False)
class Clustered:
    """Under the paper's search: the patches that the trees grew on, and those with examples."""

    sample: PatchSample
    leaves: NDArray[np.int32]
    """(trees, sampled patches)."""
    examples: ExamplePatches


@dataclass(frozen=True, eq=False)
class Learned:
    classifier: Classifier
    examples: TrainingSet
    trainings: Sequence[Training]
    sample: Sample
    """What the society was fitted on."""
    clustered: Clustered | None = None
    planar: Callable[[], Learned | None] = lambda: None
    """If this was learned in 3D: learns the same plane by plane, for images that are no volumes."""

    def place(self, cells: ExampleCells, row: int) -> Place:
        return Place.at(self.examples.tiles[cells.sources[row]].plane, *cells.places[row])

    @cached_property
    def verdicts(self) -> list[tuple[float, int, Place]]:
        """For each mark that others could vouch for: its lead when left out, label and place."""
        found = []
        for training in self.trainings:
            examples, (rows, leads) = training.examples, training.left_out_leads()
            found += [
                (float(lead), int(examples.cells.values[row]), self.place(examples.cells, row))
                for row, lead in zip(rows, leads, strict=True)
            ]
        return found

    def relearned(self, names: frozenset[str], value: int) -> Classifier:
        """Learn the contest that a label is in again, with some of the models alone."""
        whole, contest = self.classifier, self.classifier.contest_of(value)
        society, dimensions = whole.society.restricted(names)
        examples = self.examples.of_labels(contest.values)
        examples = examples.seen_by(dimensions, with_pixels=PIXEL in names)
        alone = Training.run(society, examples, contest.values).contest()
        return Classifier(society, (alone,), whole.fills and contest is whole.contests[0])

    def memory(self, value: int, resolution: Resolution) -> Memory:
        """Keep a label's positives, and as negatives all that it was told apart from."""
        recipe = self.classifier.society.recipe
        examples = self.examples.of_labels(self.classifier.contest_of(value).values)
        cells, pixels = examples.cells.take(choose_voters(examples.cells)), examples.pixels
        cells = cells.take((cells.values == value) | ~cells.negative)
        pixels = pixels.take((pixels.values == value) | ~pixels.negative)
        areas = pixels.areas
        if len(pixels) > REMEMBERED_PIXELS:
            odds = np.sqrt(areas)
            rows, repeats = np.unique(resampled(odds, REMEMBERED_PIXELS), return_counts=True)
            pixels, areas = pixels.take(rows), (repeats * odds[rows] * odds.sum() / repeats.sum())
        return Memory(
            revisions=dict(recipe.revisions),
            normalisation=recipe.normalisation,
            resolution=resolution,
            cells=examples.features_of(cells),
            marks=cells.marks,
            negative_cells=cells.negative | (cells.values != value),
            pixels=pixels.features,
            areas=areas.astype(np.float32),
            negative_pixels=pixels.negative | (pixels.values != value),
            surroundings=self.sample.take(
                shuffled(len(self.sample.pixels))[:REMEMBERED_SURROUNDINGS]
            ),
        )
