"""Edits to object classes, scenes and their examples, each from a state to the next."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, unknown
from ..images import Image
from ..images.pixel_set import PixelSet
from ..objects.classifiers import registered
from ..objects.detection import Detection
from ..objects.hierarchy import ObjectClass, Part, SceneClass, as_names, check_example
from ..objects.lessons import PlaneTag, Specimen
from ..objects.pixels import shared_area
from .annotating import by_plane
from .collection import check_plane
from .state import State

SAME_OBJECT = 0.6
"""An example whose intersection over union with an earlier one is above this replaces it."""


def define_object(
    state: State,
    name: str,
    parts: Iterable[str | Part] = (),
    *,
    optional: Iterable[str] = (),
    **options: Any,
) -> State:
    _check_free(state, name)
    if (among := options.get("among")) is not None and not parts:
        parts = state.objects.object_class(among).parts
    definition = _checked(state, ObjectClass(name, _parts(parts or name, optional), **options))
    return _teach(state, classes={**state.objects.classes, name: definition})


def edit_object(
    state: State,
    kind: str,
    parts: Iterable[str | Part] | None = None,
    *,
    optional: Iterable[str] = (),
    renamed: Mapping[str, str] | None = None,
    **options: Any,
) -> State:
    lessons, old = state.objects, state.objects.object_class(kind)
    listed = _parts(old.parts if parts is None else parts, optional)
    new = _checked(state, replace(old, name=kind, parts=listed, **options))
    if new.among != old.among:
        raise InputError(f"The class that {kind!r} is among cannot change: define a new class.")
    return state if new == old else replace(state, objects=lessons.redefined(new, renamed or {}))


def rename_class(state: State, kind: str, name: str) -> State:
    _check_known(state, kind)
    if name == kind:
        return state
    _check_free(state, name)
    return replace(state, objects=state.objects.renamed(kind, name))


def rename_part(state: State, kind: str, old: str, new: str) -> State:
    definition = state.objects.object_class(kind)
    if old not in definition.areas:
        definition.part(old)
    names = {old: new}
    parts = [
        replace(p, name=names.get(p.name, p.name), areas=tuple(names.get(a, a) for a in p.areas))
        for p in definition.parts
    ]
    return edit_object(state, kind, parts=parts, renamed=names)


def remove_object(state: State, kind: str) -> State:
    _check_known(state, kind)
    lessons = state.objects
    for scene in lessons.scenes.values():
        if kind in scene.objects:
            raise InputError(f"The scene {scene.name!r} is made of {kind!r}: remove it first.")
    for other in lessons.among(kind):
        raise InputError(f"The class {other!r} is among {kind!r}: remove it first.")
    return replace(state, objects=lessons.without_class(kind))


def add_object(
    state: State,
    image: str,
    kind: str,
    parts: Mapping[str, ArrayLike] | None = None,
    *,
    mask: ArrayLike | None = None,
    plane: int | None = None,
    origin: tuple[int, int] | None = None,
    step: int = 1,
) -> State:
    source, definition = state.image(image), state.objects.object_class(kind)
    if mask is not None and parts is None and len(definition.areas) == 1:
        parts = {definition.areas[0]: mask}
    elif mask is not None or not isinstance(parts, Mapping):
        raise InputError(
            f"A {kind!r} is taught with parts=, a mask for each of: {', '.join(definition.areas)}."
        )
    placed = {
        _area_named(definition, name): by_plane(source, np.asarray(each, bool), origin, plane, step)
        for name, each in parts.items()
    }
    return add_specimens(state, [_specimen(source, definition, placed)])


def judge(state: State, detection: Detection, *, rejected: bool) -> State:
    """Make a detection an example of its class or, if `rejected`, of what only looks like one."""
    check_current(state, detection)
    specimen = Specimen(detection.image, detection.plane, detection.kind, detection.areas, rejected)
    return add_specimens(state, [specimen])


def check_current(state: State, detection: Detection) -> None:
    """Refuse a detection whose image or class is no longer as it was."""
    state.image(detection.image)
    if state.objects.object_class(detection.kind).areas != detection.definition.areas:
        raise InputError(f"The parts of {detection.kind!r} have changed since it was detected.")


def add_specimens(state: State, added: Sequence[Specimen]) -> State:
    """Add examples, each in the place of any earlier one of the same object."""
    replaced = {old for new in added for old in same_objects(state, new.tag, new.pixels)}
    kept = (old for old in state.objects.specimens if old not in replaced)
    return _teach(state, specimens=(*kept, *added))


def same_objects(state: State, tag: PlaneTag, pixels: PixelSet) -> set[Specimen]:
    """Return the specimens of a plane and class that are the object with these pixels."""

    def same(old: Specimen) -> bool:
        shared = shared_area(old.pixels, pixels)
        return shared > SAME_OBJECT * (old.pixels.area + pixels.area - shared)

    return set(filter(same, state.objects.on(tag)))


def remove_specimens(state: State, specimens: Iterable[Specimen]) -> State:
    unwanted = set(specimens) & set(state.objects.specimens)
    opened = {state.objects.pooled(each.tag) for each in unwanted if not each.rejected}
    if not unwanted:
        return state
    kept = tuple(each for each in state.objects.specimens if each not in unwanted)
    return _teach(state, specimens=kept, complete=state.objects.complete - opened)


def mark_complete(
    state: State, image: str, kind: str, complete: bool = True, *, plane: int | None = None
) -> State:
    state.objects.object_class(kind)
    tag = PlaneTag(image, check_plane(state.image(image), plane), state.objects.root(kind))
    return _tag(state, "complete", tag, complete)


def define_scene(state: State, name: str, objects: Iterable[str], **options: Any) -> State:
    _check_free(state, name)
    return _set_scene(state, SceneClass(name, as_names(objects), **options))


def edit_scene(state: State, kind: str, **options: Any) -> State:
    return _set_scene(state, replace(state.objects.scene(kind), name=kind, **options))


def add_scene(
    state: State, image: str, kind: str, shown: bool = True, *, plane: int | None = None
) -> State:
    state.objects.scene(kind)
    tag = PlaneTag(image, check_plane(state.image(image), plane), kind)
    return _tag(state, "shown", tag, shown)


def _teach(state: State, **changes: Any) -> State:
    return replace(state, objects=replace(state.objects, **changes))


def _tag(state: State, collection: str, tag: PlaneTag, present: bool) -> State:
    tags = getattr(state.objects, collection)
    return state if (tag in tags) == present else _teach(state, **{collection: tags ^ {tag}})


def _set_scene(state: State, scene: SceneClass) -> State:
    for kind in scene.objects:
        state.objects.object_class(kind)
    if scene.classifier:
        registered(scene.classifier)
    return _teach(state, scenes={**state.objects.scenes, scene.name: scene})


def _check_known(state: State, kind: str) -> None:
    if kind not in state.objects.scenes:
        state.objects.object_class(kind)


def _check_free(state: State, name: str) -> None:
    if name in state.objects.classes or name in state.objects.scenes:
        raise InputError(f"The project already has an object class or scene named {name!r}.")


def _parts(parts: str | Iterable[str | Part], optional: Iterable[str]) -> tuple[Part, ...]:
    listed = [parts] if isinstance(parts, str) else parts
    made = [each if isinstance(each, Part) else Part(each) for each in listed]
    optional, names = as_names(optional), [part.name for part in made]
    for name in optional:
        if name not in names:
            raise unknown("part", name, names)
    return tuple(replace(p, required=False) if p.name in optional else p for p in made)


def _checked(state: State, definition: ObjectClass) -> ObjectClass:
    if definition.label is not None:
        state.label(definition.label)
    if definition.among is not None:
        root = state.objects.object_class(definition.among)
        if root.among:
            raise InputError(f"{root.name!r} is itself among {root.among!r}: name that class.")
        if definition.parts != root.parts:
            raise InputError(f"{definition.name!r} has the parts of {root.name!r}: edit those.")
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
