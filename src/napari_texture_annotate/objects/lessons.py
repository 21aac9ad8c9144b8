"""All that the user has taught about objects, as one immutable value."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from scipy.ndimage import binary_erosion

from ..errors import unknown
from ..features.depth import is_volume, volume_of
from ..images import Image
from ..images.pixel_set import PixelSet
from .apprentice import Apprentice
from .hierarchy import ObjectClass, SceneClass
from .pixels import Sectioned, shared_area, union
from .sifting import has_parts
from .voxels import VoxelSet, sections_at


@dataclass(frozen=True, eq=False)
class Specimen(Sectioned):
    """One object of the class `kind` or, if `rejected`, something that only looks like one."""

    image: str
    plane: int
    kind: str
    areas: Mapping[str, PixelSet]
    """The pixels of each perceptual area that it has in `plane`."""
    rejected: bool = False
    chosen: bool = False
    """Whether its class was chosen over those among it. If not, they may still claim it."""
    solid: Mapping[str, VoxelSet] | None = None
    stack: range | None = None
    """The planes of the volume that a `solid` lies in."""

    @classmethod
    def of(
        cls, image: Image, plane: int, kind: str, areas: Mapping[str, Any], **flags: bool
    ) -> Specimen:
        """Take the areas of an object in a plane, or in the volume that holds that plane."""
        whole = union(areas.values())
        if isinstance(whole, PixelSet):
            return cls(image.name, plane, kind, areas, **flags)  # type: ignore[arg-type]
        stack, z = volume_of(image, plane), whole.widest
        return cls(
            image.name, stack[z], kind, sections_at(areas, z), **flags, solid=areas, stack=stack
        )

    @cached_property
    def planes(self) -> range:
        """The planes from its first to its last."""
        stack = self.stack
        return stack[self.extent.bounds[0]] if stack else range(self.plane, self.plane + 1)

    def at(self, plane: int) -> Specimen | None:
        """Return the same object as it is seen in a plane, if it reaches there."""
        if plane == self.plane or plane not in self.planes:
            return self if plane == self.plane else None
        if plane not in self._seen:
            areas = sections_at(self.whole, (self.stack or ()).index(plane))
            self._seen.setdefault(plane, replace(self, plane=plane, areas=areas))
        return self._seen[plane] if self._seen[plane].areas else None

    @cached_property
    def sections(self) -> list[Specimen]:
        """Its cross-sections, each as an example of its own."""
        seen = filter(None, map(self.at, self.planes))
        return [replace(each, solid=None, stack=None) if each.solid else each for each in seen]

    @cached_property
    def _seen(self) -> dict[int, Specimen]:
        return {}

    @cached_property
    def pixels(self) -> PixelSet:
        return union(self.areas.values())

    @property
    def tag(self) -> PlaneTag:
        return PlaneTag(self.image, self.plane, self.kind)


@dataclass(frozen=True, order=True)
class PlaneTag:
    """Something said of a whole plane, about the object or scene class `kind`."""

    image: str
    plane: int
    kind: str


@dataclass(frozen=True, eq=False)
class Lessons:
    classes: Mapping[str, ObjectClass] = field(default_factory=dict)
    specimens: tuple[Specimen, ...] = ()
    complete: frozenset[PlaneTag] = frozenset()
    """Planes in which no untaught object of the class is left."""
    scenes: Mapping[str, SceneClass] = field(default_factory=dict)
    shown: frozenset[PlaneTag] = frozenset()
    """Planes that are examples of the scene."""
    learned: Apprentice = field(default_factory=Apprentice)
    """Classes that were learned elsewhere, and need no examples here."""

    @classmethod
    def given(cls, apprentice: Apprentice) -> Lessons:
        """Return the lessons of a project that only applies a saved model."""
        return cls(
            classes={
                **{name: each.definition for name, each in apprentice.detectors.items()},
                **apprentice.derived,
            },
            scenes={name: each.definition for name, each in apprentice.scenes.items()},
            learned=apprentice,
        )

    def object_class(self, name: str) -> ObjectClass:
        if name not in self.classes:
            raise unknown("object class", name, self.classes)
        return self.classes[name]

    def scene(self, name: str) -> SceneClass:
        if name not in self.scenes:
            raise unknown("scene", name, self.scenes)
        return self.scenes[name]

    def on(self, tag: PlaneTag) -> list[Specimen]:
        """Return the specimens in one plane of a class, with those that share its objects.

        Those of a volume are given as they are seen in that plane.
        """
        return self.outlines_on(tag, None)

    def solids_in(self, tag: PlaneTag, stack: range) -> list[Specimen]:
        """Return the specimens that are whole objects of a volume."""
        return self._solids.get((tag.image, self.root(tag.kind)), {}).get(stack, [])

    def outlines_on(self, tag: PlaneTag, stack: range | None) -> list[Specimen]:
        """Return what `on` does, less those of that volume."""
        tag = self.pooled(tag)
        flat = self._by_plane.get(tag, [])
        # An image that is now read along other axes has other volumes than were taught.
        volumes = self._solids.get((tag.image, tag.kind), {}).items()
        solids = (s for key, own in volumes if key != stack and tag.plane in key for s in own)
        sections = [section for each in solids if (section := each.at(tag.plane))]
        return sorted([*flat, *sections], key=_place) if sections else flat

    def root(self, kind: str) -> str:
        """Return the class that finds a class's objects: the one that it is among, or itself."""
        definition = self.classes.get(kind)
        return (definition and definition.among) or kind

    def is_solid(self, image: Image, kind: str) -> bool:
        """Tell whether a class's objects in an image have three dimensions."""
        return not self.object_class(self.root(kind)).planar and is_volume(image)

    def outer_part(self, kind: str, images: Mapping[str, Image]) -> str | None:
        """Return the required part that is most of the rim, for a class taught in volumes."""
        definition = self.object_class(kind)
        required = [part for part in definition.parts if part.required]
        if len(required) < 2 or kind in self.learned.detectors:
            return self.learned.outer_parts.get(kind)
        rims: Counter[str] = Counter()
        for each in self.specimens:
            own = self.root(each.kind) == kind and not each.rejected
            if own and self.is_solid(images[each.image], kind):
                rim = replace(
                    each.pixels, mask=each.pixels.mask & ~binary_erosion(each.pixels.mask)
                )
                for area, pixels in each.areas.items():
                    rims[definition.part_of(area).name] += shared_area(rim, pixels)
        return max((part.name for part in required), key=rims.__getitem__) if rims else None

    def in_sections(self, definition: ObjectClass) -> Lessons:
        """Return a class's lessons with each object of a volume as its cross-sections."""
        own = [each for each in self.specimens if self.root(each.kind) == definition.name]
        if not any(each.solid for each in own):
            return self
        whole, partial = [], set()
        for section in (section for each in own for section in each.sections):
            if section.rejected or has_parts(definition, section.areas):
                whole.append(section)
            else:
                partial.add(self.pooled(section.tag))
        return replace(self, specimens=tuple(whole), complete=self.complete - partial)

    def pooled(self, tag: PlaneTag) -> PlaneTag:
        return PlaneTag(tag.image, tag.plane, self.root(tag.kind))

    def among(self, kind: str) -> list[str]:
        """Return the classes that are among a class."""
        return [name for name, each in self.classes.items() if each.among == kind]

    def lacking(self, kind: str) -> str | None:
        """Say what an object class needs before it can detect, if anything."""
        definition = self.object_class(kind)
        if definition.among:
            return self.lacking(definition.among)
        if kind in self.learned.detectors or definition.label:
            return None
        taught = [s for s in self.specimens if self.root(s.kind) == kind and not s.rejected]
        if not taught:
            return f"Teach at least one {kind!r}: it has no examples yet."
        for area in definition.areas:
            if definition.part_of(area).required and not any(area in s.areas for s in taught):
                return f"Teach a {kind!r} with its {area!r}: no example has one yet."
        return None

    def redefined(self, new: ObjectClass, renamed: Mapping[str, str]) -> Lessons:
        """Put `new` in the place of its class. Specimens keep the areas that it still has."""

        def kept(areas: Mapping[str, Any]) -> dict[str, Any]:
            named = {renamed.get(name, name): each for name, each in areas.items()}
            return {name: named[name] for name in new.areas if name in named}

        def carried(specimen: Specimen) -> Specimen:
            if (areas := kept(specimen.whole)) == specimen.whole:
                return specimen
            if not (areas and specimen.stack):
                return replace(specimen, areas=areas)
            z = union(areas.values()).widest
            plane, section = specimen.stack[z], sections_at(areas, z)
            return replace(specimen, plane=plane, areas=section, solid=areas)

        followers = {k: replace(self.classes[k], parts=new.parts) for k in self.among(new.name)}
        changed = {new.name: new, **followers}
        specimens = [carried(each) if each.kind in changed else each for each in self.specimens]
        left = [each for each in specimens if each.areas]
        if new.planar and not new.among:
            left = [s for each in left for s in (each.sections if each.kind in changed else [each])]
        return replace(
            self,
            classes={**self.classes, **changed},
            specimens=tuple(left),
            # A plane that loses an example has an untaught object in it again.
            complete=self.complete - self.tags(each for each in specimens if not each.areas),
        )

    def tags(self, specimens: Iterable[Specimen]) -> set[PlaneTag]:
        """Return each plane that some specimens reach, with the class that finds their objects."""
        return {
            PlaneTag(s.image, plane, self.root(s.kind)) for s in specimens for plane in s.planes
        }

    def renamed(self, old: str, new: str) -> Lessons:
        """Rename an object class or a scene."""

        def name(kind: str) -> str:
            return new if kind == old else kind

        return replace(
            self,
            classes={
                name(k): replace(each, name=name(k), among=each.among and name(each.among))
                for k, each in self.classes.items()
            },
            specimens=tuple(replace(s, kind=new) if s.kind == old else s for s in self.specimens),
            complete=frozenset(replace(tag, kind=name(tag.kind)) for tag in self.complete),
            scenes={
                name(k): replace(each, name=name(k), objects=tuple(map(name, each.objects)))
                for k, each in self.scenes.items()
            },
            shown=frozenset(replace(tag, kind=name(tag.kind)) for tag in self.shown),
        )

    def relabelled(self, old: str, new: str) -> Lessons:
        """Follow a painted label to its new name."""
        moved = {k: replace(c, label=new) for k, c in self.classes.items() if c.label == old}
        return replace(self, classes={**self.classes, **moved}) if moved and old != new else self

    def without_image(self, name: str) -> Lessons:
        return self._without("image", name)

    def without_class(self, name: str) -> Lessons:
        # The objects of a class that is among another are still objects of that one.
        root = self.root(name)
        moved = (replace(s, kind=root) if s.kind == name else s for s in self.specimens)
        return replace(
            replace(self, specimens=tuple(moved))._without("kind", name),
            classes={other: each for other, each in self.classes.items() if other != name},
            scenes={other: each for other, each in self.scenes.items() if other != name},
        )

    def _without(self, attribute: str, name: str) -> Lessons:
        def stays(each: Specimen | PlaneTag) -> bool:
            return getattr(each, attribute) != name

        return replace(
            self,
            specimens=tuple(filter(stays, self.specimens)),
            complete=frozenset(filter(stays, self.complete)),
            shown=frozenset(filter(stays, self.shown)),
        )

    @cached_property
    def _by_plane(self) -> dict[PlaneTag, list[Specimen]]:
        grouped: dict[PlaneTag, list[Specimen]] = {}
        for each in sorted((s for s in self.specimens if not s.solid), key=_place):
            grouped.setdefault(self.pooled(each.tag), []).append(each)
        return grouped

    @cached_property
    def _solids(self) -> dict[tuple[str, str], dict[Any, list[Specimen]]]:
        """By image and class, and then by the planes of their volume."""
        grouped: dict[tuple[str, str], dict[Any, list[Specimen]]] = {}
        for each in sorted((s for s in self.specimens if s.solid), key=_place):
            volumes = grouped.setdefault((each.image, self.root(each.kind)), {})
            volumes.setdefault(each.stack, []).append(each)
        return grouped


def _place(specimen: Specimen) -> tuple:
    """An order, so that what is learned does not depend on that of teaching."""
    return specimen.pixels.origin, specimen.pixels.area, specimen.plane
