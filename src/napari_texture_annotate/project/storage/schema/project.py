"""A saved project, and an autosave of one."""

from __future__ import annotations

from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from ....images.links import StoredImage
from ...state import Example, Outline, State
from ..records import (
    Array,
    Count,
    Name,
    Record,
    by_name,
    require,
    require_among,
    require_distinct,
)
from .images import DescriptionRecord, ImageRecord, PixelsRecord
from .labels import LabelRecord, LabelValue, SettingsRecord, check_labels
from .lessons import LessonsRecord, PlaneRecord
from .memory import MemoryRecord


class StoredProject(NamedTuple):
    images: tuple[StoredImage, ...]
    state: State
    """Its own images are not stored, and are none on loading."""


class OutlineRecord(Record):
    holds = Outline

    kind: Literal["rectangle", "ellipse", "polygon"]
    vertices: tuple[tuple[float, float], ...]


class ExampleRecord(PlaneRecord):
    holds = Example

    value: LabelValue
    negative: bool
    pixels: PixelsRecord
    outline: OutlineRecord | None


class LabelImage(Array):
    types = ("uint8", "uint16")


class FinishedRecord(PlaneRecord):
    labels: LabelImage


class BroughtRecord(Record):
    value: LabelValue
    memory: MemoryRecord


class ProjectRecord(Record):
    attributes: ClassVar = {"brought": "memories"}

    images: tuple[ImageRecord, ...]
    settings: SettingsRecord
    labels: tuple[LabelRecord, ...]
    examples: tuple[ExampleRecord, ...]
    regions: dict[str, PixelsRecord]
    groups: dict[str, str]
    finished: tuple[FinishedRecord, ...]
    brought: tuple[BroughtRecord, ...]
    brought_input: DescriptionRecord | None
    categories: dict[Name, frozenset[str]]
    rules: dict[Name, str]
    objects: LessonsRecord

    @classmethod
    def fields_of(cls, value: StoredProject) -> dict[str, Any]:
        state = value.state
        return super().fields_of(state) | {
            "images": value.images,
            "labels": [*state.labels.values()],
            "finished": [
                {"image": image, "plane": plane, "labels": labels}
                for (image, plane), labels in state.finished.items()
            ],
            "brought": [{"value": key, "memory": each} for key, each in state.memories.items()],
        }

    def assemble(self, **attributes: Any) -> StoredProject:
        mappings: dict[str, Any] = {
            "images": {},
            "labels": by_name(attributes["labels"]),
            "finished": {(f["image"], f["plane"]): f["labels"] for f in attributes["finished"]},
            "memories": {each["value"]: each["memory"] for each in attributes["memories"]},
        }
        return StoredProject(attributes["images"], State(**attributes | mappings))

    def check(self) -> None:
        check_labels(self.labels)
        require_distinct((image.name for image in self.images), "images")
        images = by_name(image.without_pixels() for image in self.images)
        kinds = {(image.channels, image.sound) for image in images.values()}
        require(len(kinds) < 2, "has images with different channels", "images")
        values = {label.value for label in self.labels}
        for number, example in enumerate(self.examples):
            require_among([example.value], values, "label", "examples", number, "value")
            image = example.check_in(images, "examples", number)
            example.pixels.check_on(image, "examples", number, "pixels")
        require_among(self.regions, images, "image", "regions")
        for name, region in self.regions.items():
            region.check_on(images[name], "regions", name)
        require_among(self.groups, images, "image", "groups")
        require_distinct(((each.image, each.plane) for each in self.finished), "finished")
        for number, finished in enumerate(self.finished):
            image = finished.check_in(images, "finished", number)
            finished.labels.expect_shape((image.height, image.width), "finished", number, "labels")
        require_distinct((each.value for each in self.brought), "brought")
        require_among((each.value for each in self.brought), values, "label", "brought")
        for name, members in self.categories.items():
            require_among(members, images, "image", "categories", name)
        painted = (each.label for each in self.objects.classes if each.label)
        require_among(painted, by_name(self.labels), "label", "objects", "classes")
        self.objects.check_in(images, "objects")

    def check_values(self, value: StoredProject) -> None:
        known = np.zeros(2**16, bool)
        known[[0, *(label.value for label in self.labels)]] = True
        for number, labels in enumerate(value.state.finished.values()):
            labelled = all(known[row].all() for row in labels)
            require(labelled, "has a value of no label", "finished", number, "labels")


class AutosaveRecord(Record):
    project: ProjectRecord
    path: str | None
    """The project's own file."""
    revision: int | None

    @classmethod
    def fields_of(cls, value: dict[str, Any]) -> dict[str, Any]:
        return value | {"project": ProjectRecord.fields_of(value["project"])}


class AboutRecord(Record):
    """What is shown of an autosave before it is restored."""

    path: str | None
    images: Count
    examples: Count
