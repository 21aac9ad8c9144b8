"""Edits to object classes, scenes and their examples."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, unknown
from ..images import Image
from ..images.pixel_set import PixelSet
from ..objects.apprentice import Apprentice
from ..objects.classifiers import registered
from ..objects.detection import Detection
from ..objects.hierarchy import ObjectClass, Part, SceneClass, as_names, check_example
from ..objects.lessons import Mark, Specimen
from ..objects.pixels import shared_area
from ..parallel import Progress, silent
from .annotating import by_plane
from .collection import Collection, check_plane
from .finding import Finder
from .state import State

SAME_OBJECT = 0.6
"""An example whose intersection over union with an earlier one is above this replaces it."""


class Teaching(Collection):
    @property
    def object_classes(self) -> Mapping[str, ObjectClass]:
        return self.state.objects.classes

    @property
    def specimens(self) -> tuple[Specimen, ...]:
        """The objects that were taught, accepted or rejected."""
        return self.state.objects.specimens

    def define_object(
        self,
        name: str,
        parts: Iterable[str | Part] = (),
        *,
        optional: Iterable[str] = (),
        **options: Any,
    ) -> ObjectClass:
        """Add a class of objects made of `parts`. Without any, it is one part of its own name.

        Parameters
        ----------
        parts
            Names, or `Part`s for those with several perceptual areas or only one piece.
        optional
            The parts that an object may lack.
        **options
            `oriented`, `place`, `segmentation`, `method` and `classifiers`, as in `ObjectClass`.
        """
        self._check_free(name)
        definition = _checked(ObjectClass(name, _parts(parts or name, optional), **options))
        self._teach(classes={**self.object_classes, name: definition})
        return definition

    def edit_object(
        self,
        kind: str,
        parts: Iterable[str | Part] | None = None,
        *,
        optional: Iterable[str] = (),
        renamed: Mapping[str, str] | None = None,
        **options: Any,
    ) -> ObjectClass:
        """Change what `define_object` sets. Examples lose the areas that their class loses.

        `renamed` gives the new name of each area that only changes its name.
        """
        lessons, old = self.state.objects, self.state.objects.object_class(kind)
        listed = _parts(old.parts if parts is None else parts, optional)
        new = _checked(replace(old, name=kind, parts=listed, **options))
        if new != old:
            self._edit(objects=lessons.redefined(new, renamed or {}))
        return new

    def rename_class(self, kind: str, name: str) -> None:
        """Rename an object class or a scene."""
        self._check_known(kind)
        if name != kind:
            self._check_free(name)
            self._edit(objects=self.state.objects.renamed(kind, name))

    def rename_part(self, kind: str, old: str, new: str) -> None:
        """Rename a part or a perceptual area. Its examples stay."""
        definition = self.state.objects.object_class(kind)
        if old not in definition.areas:
            definition.part(old)
        names = {old: new}
        parts = [
            replace(
                p, name=names.get(p.name, p.name), areas=tuple(names.get(a, a) for a in p.areas)
            )
            for p in definition.parts
        ]
        self.edit_object(kind, parts=parts, renamed=names)

    def remove_object(self, kind: str) -> None:
        """Remove an object class or a scene, with its examples."""
        self._check_known(kind)
        lessons = self.state.objects
        for scene in lessons.scenes.values():
            if kind in scene.objects:
                raise InputError(f"The scene {scene.name!r} is made of {kind!r}: remove it first.")
        self._edit(objects=lessons.without_class(kind))

    def add_object(
        self,
        image: str,
        kind: str,
        parts: Mapping[str, ArrayLike] | None = None,
        *,
        mask: ArrayLike | None = None,
        plane: int | None = None,
        origin: tuple[int, int] | None = None,
        step: int = 1,
    ) -> Specimen:
        """Teach one object. The rest of the image stays unknown, until `mark_complete`.

        `parts` has a mask for each part, or for each perceptual area of a part with several. A
        class of one part may be given a `mask` instead. The other arguments place the masks, as
        in `add_example`.
        """
        source, definition = self.state.image(image), self.state.objects.object_class(kind)
        if mask is not None and parts is None and len(definition.areas) == 1:
            parts = {definition.areas[0]: mask}
        elif mask is not None or not isinstance(parts, Mapping):
            raise InputError(
                f"A {kind!r} is taught with parts=, a mask for each of: "
                f"{', '.join(definition.areas)}."
            )
        placed = {
            _area_named(definition, name): by_plane(
                source, np.asarray(each, bool), origin, plane, step
            )
            for name, each in parts.items()
        }
        return self._add_specimen(_specimen(source, definition, placed))

    def accept(self, detection: Detection) -> Specimen:
        """Make a detection an example of its class."""
        return self._add_specimen(self._specimen_of(detection, rejected=False))

    def reject(self, detection: Detection) -> Specimen:
        """Say that a detection is no object of its class, so that ones like it go too."""
        return self._add_specimen(self._specimen_of(detection, rejected=True))

    def remove_specimens(self, specimens: Iterable[Specimen]) -> None:
        """Remove some of `project.specimens`. Their planes are then no longer complete."""
        unwanted = set(specimens) & set(self.specimens)
        opened = {each.mark for each in unwanted if not each.rejected}
        if unwanted:
            self._teach(
                specimens=tuple(each for each in self.specimens if each not in unwanted),
                complete=self.state.objects.complete - opened,
            )

    def mark_complete(
        self, image: str, kind: str, complete: bool = True, *, plane: int | None = None
    ) -> None:
        """Say that no untaught object of a class is left in a plane, so the rest is background."""
        self.state.objects.object_class(kind)
        self._mark(
            "complete", Mark(image, check_plane(self.state.image(image), plane), kind), complete
        )

    def define_scene(self, name: str, objects: Iterable[str], **options: Any) -> SceneClass:
        """Add a scene: an arrangement of one object of each of some classes.

        The options are `oriented` and `classifier`, as in `SceneClass`.
        """
        self._check_free(name)
        return self._set_scene(SceneClass(name, as_names(objects), **options))

    def edit_scene(self, kind: str, **options: Any) -> SceneClass:
        """Change a scene's `objects` or options."""
        return self._set_scene(replace(self.state.objects.scene(kind), name=kind, **options))

    def add_scene(
        self, image: str, kind: str, shown: bool = True, *, plane: int | None = None
    ) -> None:
        """Give a plane as an example of a scene, or with `shown=False` take it back."""
        self.state.objects.scene(kind)
        self._mark("shown", Mark(image, check_plane(self.state.image(image), plane), kind), shown)

    def detect(
        self, image: str, kind: str, plane: int | None = None, progress: Progress = silent
    ) -> list[Detection]:
        """Return the objects of a class in one plane or all: by plane, then best first."""
        return Finder(self.state).detect(image, kind, plane, progress)

    def classify(
        self, kind: str, images: Iterable[str] | None = None, progress: Progress = silent
    ) -> dict[str, float]:
        """Return the images that show an object class or a scene, with scores, best first."""
        return Finder(self.state).classify(kind, images, progress)

    def learn_objects(
        self, progress: Progress = silent, *, state: State | None = None
    ) -> Apprentice:
        """Learn all classes now. Otherwise each is learned when it is first needed."""
        return Finder(state or self.state).apprentice(progress)

    def _teach(self, **changes: Any) -> None:
        self._edit(objects=replace(self.state.objects, **changes))

    def _mark(self, collection: str, mark: Mark, present: bool) -> None:
        marks = getattr(self.state.objects, collection)
        if (mark in marks) != present:
            self._teach(**{collection: marks ^ {mark}})

    def _set_scene(self, scene: SceneClass) -> SceneClass:
        for kind in scene.objects:
            self.state.objects.object_class(kind)
        if scene.classifier:
            registered(scene.classifier)
        self._teach(scenes={**self.state.objects.scenes, scene.name: scene})
        return scene

    def _check_known(self, kind: str) -> None:
        if kind not in self.state.objects.scenes:
            self.state.objects.object_class(kind)

    def _check_free(self, name: str) -> None:
        if name in self.object_classes or name in self.state.objects.scenes:
            raise InputError(f"The project already has an object class or scene named {name!r}.")

    def _specimen_of(self, detection: Detection, *, rejected: bool) -> Specimen:
        self.state.image(detection.image)
        if self.state.objects.object_class(detection.kind).areas != detection.definition.areas:
            raise InputError(f"The parts of {detection.kind!r} have changed since it was detected.")
        return Specimen(detection.image, detection.plane, detection.kind, detection.areas, rejected)

    def _add_specimen(self, new: Specimen) -> Specimen:
        def same(old: Specimen) -> bool:
            shared = shared_area(old.pixels, new.pixels)
            return shared > SAME_OBJECT * (old.pixels.area + new.pixels.area - shared)

        replaced = set(filter(same, self.state.objects.on(new.mark)))
        self._teach(specimens=(*(old for old in self.specimens if old not in replaced), new))
        return new


def _parts(parts: str | Iterable[str | Part], optional: Iterable[str]) -> tuple[Part, ...]:
    listed = [parts] if isinstance(parts, str) else parts
    made = [each if isinstance(each, Part) else Part(each) for each in listed]
    optional, names = as_names(optional), [part.name for part in made]
    for name in optional:
        if name not in names:
            raise unknown("part", name, names)
    return tuple(replace(p, required=False) if p.name in optional else p for p in made)


def _checked(definition: ObjectClass) -> ObjectClass:
    for name in definition.classifiers.values():
        registered(name)
    return replace(definition, classifiers=dict(definition.classifiers))


def _area_named(definition: ObjectClass, name: str) -> str:
    if name in definition.areas:
        return name
    area, *others = definition.part(name).areas
    if others:
        raise InputError(
            f"The part {name!r} needs a mask for each of its areas: {', '.join([area, *others])}."
        )
    return area


def _specimen(
    image: Image, definition: ObjectClass, placed: Mapping[str, Mapping[int, PixelSet]]
) -> Specimen:
    planes = {plane for each in placed.values() for plane in each}
    if len(planes) > 1:
        raise InputError(f"An object lies in one plane, but its masks cover {len(planes)}.")
    plane = min(planes, default=0)
    areas = {area: placed[area][plane] for area in definition.areas if placed.get(area)}
    check_example(definition, areas)
    return Specimen(image.name, plane, definition.name, areas)
