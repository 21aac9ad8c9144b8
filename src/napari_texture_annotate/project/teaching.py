"""Edits to object classes, scenes and their examples, each from a state to the next."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError, unknown
from ..features.depth import volume_of
from ..images.pixel_set import PixelSet
from ..objects.classifiers import registered
from ..objects.detection import Detection
from ..objects.hierarchy import ObjectClass, Part, SceneClass, as_names, check_example
from ..objects.lessons import PlaneTag, Specimen
from ..objects.sifting import Nearby
from ..objects.voxels import VoxelSet, stacked_areas
from .annotating import by_plane
from .collection import check_plane, lies_on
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
    origin: tuple[int, ...] | None = None,
    step: int = 1,
) -> State:
    sections = drawn(state, image, kind, parts, mask, plane, origin, step)
    return with_specimens(state, [specimen_of(state, image, kind, sections)])


def drawn(
    state: State,
    image: str,
    kind: str,
    parts: Mapping[str, ArrayLike] | None,
    mask: ArrayLike | None,
    plane: int | None,
    origin: tuple[int, ...] | None,
    step: int,
) -> dict[int, dict[str, PixelSet]]:
    """Return by plane the perceptual areas that some masks give an object."""
    source, definition = state.image(image), state.objects.object_class(kind)
    if mask is not None and parts is None and len(definition.areas) == 1:
        parts = {definition.areas[0]: mask}
    elif mask is not None or not isinstance(parts, Mapping):
        raise InputError(
            f"A {kind!r} is taught with parts=, a mask for each of: {', '.join(definition.areas)}."
        )
    sections: dict[int, dict[str, PixelSet]] = defaultdict(dict)
    for name, each in parts.items():
        area = _area_named(definition, name)
        for index, pixels in by_plane(source, np.asarray(each, bool), origin, plane, step).items():
            sections[index][area] = pixels
    return dict(sections)


def specimen_of(
    state: State, image: str, kind: str, sections: Mapping[int, Mapping[str, PixelSet]]
) -> Specimen:
    """Return a valid example: an outline in one plane, or an object of a volume."""
    source, definition = state.image(image), state.objects.object_class(kind)
    plane = min(sections, default=0)
    areas: Mapping[str, Any] = sections.get(plane, {})
    if len(sections) > 1:
        stack = _volume_for(state, image, kind, sections)
        areas = stacked_areas({stack.index(at): own for at, own in sections.items()})
    areas = {area: areas[area] for area in definition.areas if area in areas}
    check_example(definition, areas)
    return Specimen.of(source, plane, kind, areas, chosen=bool(state.objects.among(kind)))


def _volume_for(state: State, image: str, kind: str, planes: Collection[int]) -> range:
    """Return the planes of the volume in which an object has some `planes`, or say why none."""
    source, lessons = state.image(image), state.objects
    stack = volume_of(source, min(planes))
    if any(plane not in stack for plane in planes):
        raise InputError("An object lies in one plane or volume, but its masks span time points.")
    if not lessons.is_solid(source, kind):
        why = (
            f"the class {lessons.root(kind)!r} is `planar`"
            if lessons.classes[lessons.root(kind)].planar
            else f"the planes of {image!r} look unrelated, and it has no Z spacing"
        )
        raise InputError(f"An object lies in one plane, but its masks cover {len(planes)}: {why}.")
    return stack


def judge(state: State, detection: Detection, *, rejected: bool) -> State:
    """Make a detection an example of its class or, if `rejected`, of what only looks like one."""
    check_current(state, detection)
    chosen = not rejected and bool(state.objects.among(state.objects.root(detection.kind)))
    specimen = like(detection, detection.whole, rejected=rejected, chosen=chosen)
    return with_specimens(state, [specimen])


def like(detection: Detection, areas: Mapping[str, Any], **flags: bool) -> Specimen:
    """Return an example with these areas, of the place and class of a detection."""
    flags = {"chosen": detection.taught and not detection.sortable} | flags
    # The class that the referee gave it is no choice of the user's.
    found_as = detection.definition.among if detection.reason and not flags["chosen"] else None
    return Specimen.of(
        detection.source, detection.plane, found_as or detection.kind, areas, **flags
    )


def check_current(state: State, detection: Detection) -> None:
    """Refuse a detection whose image or class is no longer as it was."""
    state.image(detection.image)
    if state.objects.object_class(detection.kind).areas != detection.definition.areas:
        raise InputError(f"The parts of {detection.kind!r} have changed since it was detected.")


def add_specimens(state: State, added: Iterable[Specimen]) -> State:
    """Check examples that were made elsewhere, and add them."""
    added = list(added)
    for each in added:
        image, definition = state.image(each.image), state.objects.object_class(each.kind)
        check_plane(image, each.plane)
        for name, own in each.whole.items():
            if name not in definition.areas:
                raise unknown(f"area of {each.kind!r}", name, definition.areas)
            inside = lies_on(image, own.origin[-2:], own.mask.shape[-2:], own.step)
            if each.solid:
                inside &= 0 <= own.origin[0] <= image.header.length("Z") - len(own.mask)
            if not (inside and own.area):
                raise InputError(f"An object is empty, or reaches outside image {image.name!r}.")
        if not each.rejected:
            check_example(definition, each.whole)
    return with_specimens(state, added) if added else state


def with_specimens(state: State, added: Sequence[Specimen]) -> State:
    """Add examples, each in the place of any earlier one of the same object."""
    replaced = same_objects(state, added)
    kept = (old for old in state.objects.specimens if old not in replaced)
    return _teach(state, specimens=(*kept, *added))


def same_objects(state: State, objects: Iterable[Specimen | Detection]) -> set[Specimen]:
    """Return the specimens that are one of these objects, or an outline of one in a volume."""
    lessons, together, same = state.objects, defaultdict(list), set()
    for each in objects:
        tag = PlaneTag(each.image, each.stack[0] if each.stack else each.plane, each.kind)
        together[lessons.pooled(tag), each.stack].append(each.extent)
    for (tag, stack), sets in together.items():
        earlier: dict[Specimen, Any]
        if not stack:
            earlier = {each: each.pixels for each in lessons.on(tag) if not each.solid}
        else:
            earlier = {each: each.extent for each in lessons.solids_in(tag, stack)}
            for z, plane in enumerate(stack):
                outlines = lessons.outlines_on(replace(tag, plane=plane), stack)
                earlier |= {each: VoxelSet.stacked({z: each.pixels}) for each in outlines}
        if not earlier:
            continue
        nearby = Nearby(sets)
        for old, own in earlier.items():
            for number, shared in nearby.sharing(own).items():
                either = own.area + sets[number].area - shared
                if shared > SAME_OBJECT * (own.area if stack and not old.solid else either):
                    same.add(old)
    return same


def remove_specimens(state: State, specimens: Iterable[Specimen]) -> State:
    def key(each: Specimen) -> object:
        """It is the same for an object of a volume in whichever plane it is seen."""
        return (id(each.solid), each.kind) if each.solid else each

    lessons, named = state.objects, list(specimens)
    keys = set(map(key, named))
    if not (unwanted := {each for each in lessons.specimens if key(each) in keys}):
        return state
    opened = lessons.tags(each for each in unwanted if not each.rejected)
    kept = tuple(each for each in lessons.specimens if each not in unwanted)
    return _teach(state, specimens=kept, complete=lessons.complete - opened)


def mark_complete(
    state: State, image: str, kind: str, complete: bool = True, *, plane: int | None = None
) -> State:
    source, lessons = state.image(image), state.objects
    lessons.object_class(kind)

    def tags(planes: Iterable[int]) -> set[PlaneTag]:
        return {PlaneTag(image, each, lessons.root(kind)) for each in planes}

    marked = tags(range(source.planes) if plane is None else [check_plane(source, plane)])
    if not complete and plane is not None and lessons.is_solid(source, kind):
        # A volume that is complete in every plane is locked, and is unlocked as one.
        volume = tags(volume_of(source, plane))
        marked = volume if volume <= lessons.complete else marked
    new = lessons.complete | marked if complete else lessons.complete - marked
    return state if new == lessons.complete else _teach(state, complete=new)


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
