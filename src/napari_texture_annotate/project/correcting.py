"""The edits that finish a count. Each turns detections into examples, from a state to the next."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from ..errors import InputError
from ..features.depth import volume_of
from ..objects.detection import Detection
from ..objects.lessons import PlaneTag, Specimen
from ..objects.pixels import Extent, intersection, pieces, steps, union
from ..objects.voxels import VoxelSet, sections_at, stacked_areas, voxel_size
from . import teaching
from .annotating import by_plane
from .state import State

SLIVER = 0.02
"""A piece under this share of the largest, or as narrow in a volume, is a slip of the hand."""


def add_objects(
    state: State,
    image: str,
    kind: str,
    mask: ArrayLike,
    plane: int | None,
    origin: tuple[int, ...] | None,
    step: int,
) -> State:
    area, source = _only_area(state, kind), state.image(image)
    marks = by_plane(source, np.asarray(mask, bool), origin, plane, step)
    if not marks:
        raise InputError(f"The mask holds no pixel of image {image!r}.")
    solid, chosen = state.objects.is_solid(source, kind), bool(state.objects.among(kind))
    added = []
    # Marks on planes that do not adjoin are outlines, and a run of planes holds whole objects.
    for stack in dict.fromkeys(volume_of(source, index) for index in marks):
        levels = np.flatnonzero([index in marks for index in stack])
        for run in np.split(levels, np.flatnonzero((np.diff(levels) > 1) | (not solid)) + 1):
            own = {z: marks[stack[z]] for z in run.tolist()}
            whole: Any = VoxelSet.stacked(own) if len(own) > 1 else own[run[0]]
            numbers = _without_slivers(whole.mask, np.ones((3,) * whole.mask.ndim))
            added += [
                Specimen.of(source, stack[run[0]], kind, {area: piece}, chosen=chosen)
                for piece in pieces(numbers, whole)
            ]
    return teaching.with_specimens(state, added)


def set_class(state: State, detection: Detection, kind: str) -> State:
    lessons = state.objects
    areas, wanted = detection.whole, lessons.object_class(kind).areas
    if len(wanted) == 1:
        areas = {wanted[0]: detection.extent}
    elif wanted != detection.definition.areas:
        raise InputError(f"A {kind!r} has other parts than a {detection.kind!r}: teach it anew.")
    chosen = bool(lessons.among(lessons.root(kind)))
    new = Specimen.of(detection.source, detection.plane, kind, areas, chosen=chosen)
    if lessons.root(kind) == lessons.root(detection.kind):
        return _replace(state, [detection], [new])
    # The old class must not find it again, even where the two do not compete.
    return teaching.with_specimens(teaching.judge(state, detection, rejected=True), [new])


def split(state: State, detection: Detection, line: ArrayLike) -> State:
    whole = detection.extent
    blade = _blade(_points(line, whole.mask.ndim), whole)
    cores = _without_slivers(whole.mask & ~blade, None)
    if cores.max() < 2 or not (whole.mask & blade).any():
        raise InputError(f"The line does not cut the {detection.kind!r}: draw it right across.")
    sides = np.multiply(voxel_size(detection.source), steps(whole)) if detection.solid else None
    nearest = ndimage.distance_transform_edt(cores == 0, sides, False, True)
    new = [
        {name: own for name, area in detection.whole.items() if (own := intersection(area, piece))}
        for piece in pieces(cores[*nearest] * whole.mask, whole)
    ]
    return _replace(state, [detection], [teaching.like(detection, areas) for areas in new])


def merge(state: State, detections: Iterable[Detection]) -> State:
    listed = list({id(each.whole): each for each in detections}.values())
    if len(listed) < 2:
        raise InputError("Merging takes at least two objects.")
    first = listed[0]
    if len({(d.image, d.stack or d.plane, d.definition.areas) for d in listed}) > 1:
        raise InputError("Only objects of one plane or volume, with the same parts, can be merged.")
    own = {a: [d.whole[a] for d in listed if a in d.whole] for a in first.definition.areas}
    areas = {name: union(sets) for name, sets in own.items() if sets}
    if len(areas) == 1:
        areas = {name: _closed(pixels) for name, pixels in areas.items()}
    return _replace(state, listed, [teaching.like(first, areas)])


def redraw(
    state: State,
    detection: Detection,
    parts: Mapping[str, ArrayLike] | None,
    mask: ArrayLike | None,
    origin: tuple[int, ...] | None,
    step: int,
) -> State:
    image, kind, stack = detection.image, detection.kind, detection.stack
    masks: list[Any] = [mask] if parts is None else list(parts.values())
    flat = all(np.ndim(each) < 3 for each in masks)
    plane = detection.plane if flat else None
    sections = teaching.drawn(state, image, kind, parts, mask, plane, origin, step)
    if stack and flat and sections:
        others = {stack[z]: sections_at(detection.whole, z) for z in detection.extent.levels}
        sections = others | sections
    new = teaching.specimen_of(state, image, kind, sections)
    areas = new.whole
    if (new.stack or new.plane) != (stack or detection.plane):
        if not (stack and new.plane in stack):
            raise InputError(f"The masks lie in another plane than the {kind!r} that they redraw.")
        areas = stacked_areas({stack.index(new.plane): areas})
    new = teaching.like(detection, areas)
    state = teaching.with_specimens(_replace(state, [detection], []), [new])
    # What was trimmed off is known to be no part of it, and must not come back as an object.
    if not (left := detection.extent.without(new.extent)):
        return state
    trimmed = teaching.like(detection, {next(iter(detection.whole)): union(left)}, rejected=True)
    return _with_specimens(state, (trimmed, *state.objects.specimens))


def finish(
    state: State, image: str, planes: Sequence[int], found: Mapping[str, Iterable[Detection]]
) -> State:
    """Make all that was `found` of some classes their examples, and call the planes complete."""
    lessons, source = state.objects, state.image(image)
    taught = {id(each.whole): each for each in lessons.specimens}
    added = []
    for kind, own in found.items():
        chosen = bool(lessons.among(lessons.root(kind)))
        for each in own:
            # An object that is taught by an outline has yet to be kept in its other planes.
            old = taught.get(id(each.whole))
            settled = old.kind == kind and old.chosen >= chosen if old else not each.solid
            if not (each.taught and settled):
                added.append(Specimen.of(source, each.plane, kind, each.whole, chosen=chosen))
    state = teaching.with_specimens(state, added)
    tags = {
        PlaneTag(image, each, lessons.root(kind))
        for kind in found
        for plane in planes
        for each in (volume_of(source, plane) if lessons.is_solid(source, kind) else [plane])
    }
    return replace(state, objects=replace(state.objects, complete=lessons.complete | tags))


def _replace(state: State, old: Sequence[Detection], new: Iterable[Specimen]) -> State:
    """Put examples in the place of detections, some of which may be examples themselves."""
    for each in old:
        teaching.check_current(state, each)
    gone = teaching.same_objects(state, old)
    kept = (each for each in state.objects.specimens if each not in gone)
    return _with_specimens(state, (*kept, *new))


def _with_specimens(state: State, specimens: tuple[Specimen, ...]) -> State:
    return replace(state, objects=replace(state.objects, specimens=specimens))


def _only_area(state: State, kind: str) -> str:
    area, *others = state.objects.object_class(kind).areas
    if others:
        raise InputError(f"A {kind!r} has several parts, so teach one at a time with add_object.")
    return area


def _points(line: ArrayLike, ndim: int) -> NDArray:
    try:
        points = np.asarray(line, float)
    except (TypeError, ValueError):
        points = np.empty(0)
    fits = points.ndim == 2 and 2 <= points.shape[1] <= ndim and len(points) >= 2
    if not (fits and np.isfinite(points).all()):
        raise InputError(f"A line is two or more points (y, x){' or (z, y, x)' * (ndim == 3)}.")
    return points


def _blade(points: NDArray, whole: Extent) -> NDArray[np.bool_]:
    """Return the elements of a set's box that a line passes through, or passes in front of."""
    import shapely

    count, shape = points.shape[1], whole.mask.shape
    sides = np.array(steps(whole)[-count:])
    points = (points - whole.origin[-count:] - (sides - 1) / 2) / sides
    axes = list(range(len(shape)))[-count:]
    if count == 3:
        if (spans := np.ptp(points, axis=0)).min() >= 1:
            raise InputError("A line in a volume is drawn in one XY, XZ or YZ view.")
        # A straight line along one axis lies in two views, and is taken to cut across Z.
        along = 2 - int(spans[::-1].argmin())
        points, axes = np.delete(points, along, axis=1), [a for a in axes if a != along]
    mesh = np.indices(shape, sparse=True)
    stroke = shapely.LineString(points).buffer(0.75)
    return np.broadcast_to(shapely.contains_xy(stroke, mesh[axes[0]], mesh[axes[1]]), shape)


def _without_slivers(mask: NDArray[np.bool_], touching: NDArray | None) -> NDArray:
    """Number the pieces of a mask from 1, leaving out slivers."""
    numbers = ndimage.label(mask, touching)[0]
    areas = np.r_[0, np.bincount(numbers.ravel())[1:]]
    kept = areas > SLIVER ** (mask.ndim / 2) * areas.max()
    return (np.cumsum(kept) * kept)[numbers]


def _closed(pixels: Extent) -> Extent:
    """Close the seam, up to two elements wide, that lay between merged objects."""
    if ndimage.label(pixels.mask)[1] == 1:
        return pixels
    ndim = pixels.mask.ndim
    mask = ndimage.binary_closing(np.pad(pixels.mask, 1), np.ones((3,) * ndim))
    return replace(pixels, mask=mask[(slice(1, -1),) * ndim] | pixels.mask)
