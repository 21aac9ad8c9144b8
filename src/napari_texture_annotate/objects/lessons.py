"""All that the user has taught about objects, as one immutable value."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..errors import unknown
from ..images.pixel_set import PixelSet
from .apprentice import Apprentice
from .hierarchy import ObjectClass, SceneClass
from .pixels import union


@dataclass(frozen=True, eq=False)
class Specimen:
    """One object of the class `kind` or, if `rejected`, something that only looks like one."""

    image: str
    plane: int
    kind: str
    areas: Mapping[str, PixelSet]
    """The pixels of each perceptual area that it has."""
    rejected: bool = False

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
        """Return the specimens in one plane of a class, with those that share its objects."""
        return self._by_plane.get(self.pooled(tag), [])

    def root(self, kind: str) -> str:
        """Return the class that finds a class's objects: the one that it is among, or itself."""
        definition = self.classes.get(kind)
        return (definition and definition.among) or kind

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

        def carried(specimen: Specimen) -> Specimen:
            named = {renamed.get(name, name): each for name, each in specimen.areas.items()}
            areas = {name: named[name] for name in new.areas if name in named}
            return specimen if areas == specimen.areas else replace(specimen, areas=areas)

        followers = {k: replace(self.classes[k], parts=new.parts) for k in self.among(new.name)}
        changed = {new.name: new, **followers}
        specimens = [carried(each) if each.kind in changed else each for each in self.specimens]
        return replace(
            self,
            classes={**self.classes, **changed},
            specimens=tuple(each for each in specimens if each.areas),
            # A plane that loses an example has an untaught object in it again.
            complete=self.complete
            - {self.pooled(each.tag) for each in specimens if not each.areas},
        )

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
        # Sorted, so that what is learned does not depend on the order of teaching.
        for each in sorted(self.specimens, key=lambda s: (s.pixels.origin, s.pixels.area)):
            grouped.setdefault(self.pooled(each.tag), []).append(each)
        return grouped
