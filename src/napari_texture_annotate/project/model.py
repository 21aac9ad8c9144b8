"""A frozen copy of what a project has learned, which labels new images without the old ones."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

from ..classify.classifier import Classifier
from ..classify.memory import Memory
from ..errors import InputError, unknown
from ..features.depth import is_volume
from ..features.resolution import Resolution
from ..features.settings import Settings
from ..features.store import FeatureStore
from ..images import PlaneArray, open_image
from ..images.description import Description
from ..objects.apprentice import Apprentice
from ..objects.lessons import Lessons
from .finding import ObjectFinder
from .labelling import Labelling
from .learned import Learned
from .result import Result
from .state import Label, State
from .storage import documents
from .storage.schema.model import ModelRecord

KIND = "model"


@dataclass(frozen=True, eq=False)
class Model:
    """It gives the project's labels everywhere but on example pixels, which only the project pins.

    A `source` is anything that `Project.add_image` takes, and `reading` overrides its metadata.
    """

    settings: Settings
    label_table: Mapping[str, Label]
    description: Description
    """Of the images that it was taught on, which each new one is made to fit."""
    resolution: Resolution
    classifier: Classifier | None
    memories: Mapping[str, Memory]
    """By label: its examples, for `Project.bring_label`."""
    objects: Apprentice
    rules: Mapping[str, str]
    """By category: the query that defines it."""
    taught_sizes: Mapping[int, int]
    """By label value, and for 0: the smallest region that the marks ask for, in working pixels."""
    flat_classifier: Classifier | None
    flat_memories: Mapping[str, Memory]
    """If it was taught in 3D: the same, learned plane by plane, for images that are no volumes."""

    @classmethod
    def freeze(
        cls, labelling: Labelling, learned: Learned | None, rules: Mapping[str, str]
    ) -> Model:
        state = labelling.state
        classifier, objects = (
            labelling.classifier,
            ObjectFinder(state, lambda _: labelling, labelling.store),
        )
        if not classifier and all(state.objects.classes[kind].derived for kind in objects.kinds):
            raise InputError("There is nothing to save yet: mark at least one example.")
        description = Description.of(state.typical_images())
        # Images without a pixel size were taken to have the working one.
        size = description.pixel_size or labelling.resolution.pixel_size
        settings = replace(state.settings, weights=None)  # a folder means nothing elsewhere
        classifier = classifier and classifier.with_weights(None)
        apprentice, planar = objects.apprentice(), learned.planar() if learned else None
        return cls(
            settings,
            state.labels,
            replace(description, pixel_size=size),
            labelling.resolution,
            classifier,
            _memories(labelling, learned),
            apprentice,
            rules,
            labelling.taught,
            planar.classifier.with_weights(None) if planar else None,
            _memories(labelling, planar),
        )

    @classmethod
    def load(cls, path: str | PathLike, *, weights: str | PathLike | None = None) -> Model:
        """Read a saved model. `weights` is a folder to use for DINOv2 in place of the model hub."""
        model = cls(**documents.read(path, KIND, ModelRecord))
        if weights is None or model.classifier is None:
            return model
        flat = model.flat_classifier and model.flat_classifier.with_weights(str(weights))
        classifier = model.classifier.with_weights(str(weights))
        return replace(model, classifier=classifier, flat_classifier=flat)

    def save(self, path: str | PathLike) -> None:
        documents.write(path, KIND, ModelRecord, self)

    def apply(self, source: Any, **reading: Any) -> Result:
        """Return the result for a collection of this one image."""
        image = self.description.adapt(open_image(source, **reading))
        state = State(
            self.settings,
            {image.name: image},
            self.label_table,
            rules=self.rules,
            objects=Lessons.given(self.objects),
        )
        resolution, classifier = self.resolution, self.classifier
        if self.flat_classifier and not is_volume(image):
            resolution, classifier = replace(resolution, volumetric=False), self.flat_classifier
        labelling = Labelling(
            state, resolution, FeatureStore(), classifier, taught=self.taught_sizes
        )
        return Result(labelling, freeze=lambda *_: self)

    def labels(self, source: Any, *, background: bool = False, **reading: Any) -> PlaneArray:
        result = self.apply(source, **reading)
        return result.labels(*result.state.images, background=background)

    def mask(self, source: Any, label: str, **reading: Any) -> PlaneArray:
        result = self.apply(source, **reading)
        return result.mask(next(iter(result.state.images)), label)

    def confidence(self, source: Any, **reading: Any) -> PlaneArray:
        result = self.apply(source, **reading)
        return result.confidence(*result.state.images)

    def scores(self, source: Any, label: str, **reading: Any) -> PlaneArray:
        result = self.apply(source, **reading)
        return result.scores(next(iter(result.state.images)), label)

    def remembered(self, name: str, *, volumetric: bool = True) -> tuple[Label, Memory]:
        """Return a label and its examples: in 3D only if they were so taught, and are so wanted."""
        if name not in self.memories:
            raise unknown("label with examples", name, self.memories)
        flat = None if volumetric else self.flat_memories.get(name)
        return self.label_table[name], flat or self.memories[name]


def _memories(labelling: Labelling, learned: Learned | None) -> dict[str, Memory]:
    if not learned:
        return {}
    volumetric = learned.classifier.society.recipe.volumetric
    resolution = replace(labelling.resolution, volumetric=volumetric)
    return {
        name: replace(
            learned.memory(label.value, resolution), min_size=labelling.taught[label.value]
        )
        for name, label in labelling.state.labels.items()
        if label.value in learned.classifier.values
    }
