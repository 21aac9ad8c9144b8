"""A saved model."""

from __future__ import annotations

from typing import Any, ClassVar

from pydantic import Field

from ..records import Name, Record, by_name, require, require_among
from .classifier import ClassifierRecord
from .detectors import ApprenticeRecord
from .images import DescriptionRecord
from .labels import LabelRecord, MinSize, SettingsRecord, check_labels
from .memory import MemoryRecord, ResolutionRecord


class ModelRecord(Record):
    """It loads as the arguments of `Model`."""

    attributes: ClassVar = {
        "labels": "label_table",
        "input": "description",
    }

    settings: SettingsRecord
    labels: tuple[LabelRecord, ...]
    input: DescriptionRecord
    resolution: ResolutionRecord
    classifier: ClassifierRecord | None
    memories: dict[str, MemoryRecord]
    objects: ApprenticeRecord
    rules: dict[Name, str]
    taught_sizes: dict[int, MinSize] = Field(default_factory=dict)
    flat_classifier: ClassifierRecord | None = None
    flat_memories: dict[str, MemoryRecord] = Field(default_factory=dict)

    @classmethod
    def fields_of(cls, value: Any) -> dict[str, Any]:
        return super().fields_of(value) | {"labels": [*value.label_table.values()]}

    def assemble(self, **attributes: Any) -> dict[str, Any]:
        return attributes | {"label_table": by_name(attributes["label_table"])}

    def check(self) -> None:
        check_labels(self.labels)
        values = {label.value for label in self.labels}
        require(self.classifier or self.objects.detectors, "has learned nothing")
        require(self.classifier or not self.memories, "is missing", "classifier")
        require_among(self.memories, by_name(self.labels), "label", "memories")
        require_among(self.taught_sizes, {0, *values}, "label", "taught_sizes")
        painted = (each.label for each in self.objects.derived.values() if each.label)
        require_among(painted, by_name(self.labels), "label", "objects", "derived")
        if self.objects.referee:
            self.objects.referee.check_for(self.input.channels, "objects", "referee")
        for kind, precedents in self.objects.precedents.items():
            precedents.check_for(self.input.channels, "objects", "precedents", kind)
        channels = {each.channels for each in self.objects.detectors.values()}
        require_among(self.flat_memories, self.memories, "label", "flat_memories")
        channels |= {
            each.channels for each in (*self.memories.values(), *self.flat_memories.values())
        }
        for name, solid in ("classifier", self.resolution.volumetric), ("flat_classifier", False):
            if classifier := getattr(self, name):
                require_among(classifier.values, values, "label", name, "values")
                require(classifier.society.recipe.volumetric == solid, "has other axes", name)
                channels.add(classifier.channels)
        require(channels == {self.input.channels}, "is not what was learned", "input", "channels")
