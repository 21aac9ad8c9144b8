"""Object classes and scenes, with what the user taught of them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from ....images import Image, limits
from ....objects.hierarchy import (
    Algorithm,
    Level,
    Method,
    ObjectClass,
    Part,
    SceneClass,
    Segmentation,
    Source,
)
from ....objects.lessons import Lessons, PlaneTag, Specimen
from ....objects.voxels import VoxelSet
from ...collection import lies_on
from ..records import (
    Booleans,
    Count,
    Name,
    NotNegative,
    Record,
    by_name,
    require,
    require_among,
    require_distinct,
)
from .images import PixelsRecord


class SegmentationRecord(Record):
    holds = Segmentation

    size: float
    algorithm: Algorithm
    compactness: float


class PartRecord(Record):
    holds = Part

    name: Name
    required: bool
    pieces: bool
    areas: tuple[Name, ...] = Field(min_length=1)


class ObjectClassRecord(Record):
    holds = ObjectClass

    name: Name
    parts: tuple[PartRecord, ...]
    oriented: bool | None
    place: bool
    segmentation: SegmentationRecord | None
    method: Method
    classifiers: dict[Level, str]
    source: Source | None = None
    label: Name | None = None
    among: Name | None = None
    min_pixels: NotNegative | None = None
    max_pixels: NotNegative | None = None
    exclude_border: bool = False
    planar: bool = False

    @property
    def areas(self) -> list[str]:
        return [area for part in self.parts for area in part.areas]


def check_among(classes: Mapping[str, ObjectClassRecord], *place: object) -> None:
    for name, each in classes.items():
        if each.among is not None:
            root = classes.get(each.among)
            fits = root and root.among is None and root.parts == each.parts
            require(fits, "names no class that finds its objects", *place, name, "among")


class SceneClassRecord(Record):
    holds = SceneClass

    name: Name
    objects: tuple[Name, ...]
    oriented: bool | None
    classifier: str | None


class PlaneRecord(Record):
    """Anything that belongs to one plane of an image."""

    image: str
    plane: Count

    def check_in(self, images: Mapping[str, Image], *place: object) -> Image:
        require_among([self.image], images, "image", *place, "image")
        require_among([self.plane], range(images[self.image].planes), "plane", *place, "plane")
        return images[self.image]


class PlaneTagRecord(PlaneRecord):
    holds = PlaneTag

    kind: str


class VoxelsRecord(Record):
    holds = VoxelSet

    mask: Booleans
    origin: tuple[Count, int, int]
    step: int = Field(ge=1, le=limits.MAX_SIDE)

    def check(self) -> None:
        self.expect(mask=(None, None, None))

    def check_on(self, image: Image, planes: int, *place: object) -> None:
        inside = lies_on(image, self.origin[1:], self.mask.shape[1:], self.step)
        inside &= self.origin[0] + self.mask.rows <= planes
        require(inside, f"reaches far outside image {image.name!r}", *place)

    def check_values(self, value: VoxelSet) -> None:
        require(value.mask.any(), "is empty", "mask")


class SpecimenRecord(PlaneRecord):
    holds = Specimen

    kind: str
    areas: dict[str, PixelsRecord] = Field(min_length=1)
    rejected: bool
    chosen: bool = False
    solid: Annotated[dict[str, VoxelsRecord], Field(min_length=1)] | None = None
    stack: tuple[Count, Count, Annotated[int, Field(ge=1, lt=2**63)]] | None = None
    """The start, stop and step of the volume's planes."""

    def assemble(self, **attributes: Any) -> Specimen:
        return super().assemble(**attributes | {"stack": self.stack and range(*self.stack)})

    def check(self) -> None:
        require(bool(self.solid) == bool(self.stack), "and `solid` go together", "stack")
        require(not self.stack or self.plane in range(*self.stack), "lacks the plane", "stack")

    def check_in(self, images: Mapping[str, Image], *place: object) -> Image:
        image = super().check_in(images, *place)
        for name, pixels in self.areas.items():
            pixels.check_on(image, *place, "areas", name)
        if self.solid and self.stack:
            require(
                range(*self.stack)[-1] < image.planes,
                "has planes that its image lacks",
                *place,
                "stack",
            )
            for name, voxels in self.solid.items():
                voxels.check_on(image, len(range(*self.stack)), *place, "solid", name)
        return image


class LessonsRecord(Record):
    holds = Lessons

    classes: tuple[ObjectClassRecord, ...]
    specimens: tuple[SpecimenRecord, ...]
    complete: frozenset[PlaneTagRecord]
    scenes: tuple[SceneClassRecord, ...]
    shown: frozenset[PlaneTagRecord]

    @classmethod
    def fields_of(cls, value: Lessons) -> dict[str, Any]:
        listed = {"classes": [*value.classes.values()], "scenes": [*value.scenes.values()]}
        return super().fields_of(value) | listed

    def assemble(self, **attributes: Any) -> Lessons:
        named = {key: by_name(attributes[key]) for key in ("classes", "scenes")}
        return super().assemble(**attributes | named)

    def check(self) -> None:
        require_distinct([*(c.name for c in self.classes), *(s.name for s in self.scenes)])
        classes = by_name(self.classes)
        check_among(classes, "classes")
        for number, scene in enumerate(self.scenes):
            require_among(scene.objects, classes, "object class", "scenes", number)
        for number, each in enumerate(self.specimens):
            require_among([each.kind], classes, "object class", "specimens", number)
            areas = [*each.areas, *(each.solid or ())]
            require_among(areas, classes[each.kind].areas, "area", "specimens", number)
        require_among((tag.kind for tag in self.complete), classes, "object class", "complete")
        require_among((tag.kind for tag in self.shown), by_name(self.scenes), "scene", "shown")

    def check_in(self, images: Mapping[str, Image], *place: object) -> None:
        for number, specimen in enumerate(self.specimens):
            specimen.check_in(images, *place, "specimens", number)
        for name in "complete", "shown":
            for tag in getattr(self, name):
                tag.check_in(images, *place, name)
