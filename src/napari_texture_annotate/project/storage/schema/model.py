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
        channels |= {memory.channels for memory in self.memories.values()}
        if self.classifier:
            require_among(self.classifier.values, values, "label", "classifier", "values")
            channels.add(self.classifier.channels)
        require(channels == {self.input.channels}, "is not what was learned", "input", "channels")
