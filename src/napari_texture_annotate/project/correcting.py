"""The edits that finish a count. Each turns detections into examples, from a state to the next."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from ..errors import InputError
from ..images.pixel_set import PixelSet, Window
from ..objects.detection import Detection
from ..objects.lessons import Specimen
from ..objects.pixels import frame, union
from . import teaching
from .annotating import by_plane
from .state import State

_TOUCHING = np.ones((3, 3), bool)
SLIVER = 0.02
"""A piece under this share of the largest is a slip of the hand, and no object."""


def add_objects(
    state: State,
    image: str,
    kind: str,
    mask: ArrayLike,
    plane: int | None,
    origin: tuple[int, int] | None,
    step: int,
) -> State:
    area = _only_area(state, kind)
    marks = by_plane(state.image(image), np.asarray(mask, bool), origin, plane, step)
    if not marks:
        raise InputError(f"The mask holds no pixel of image {image!r}.")
    added = [
        Specimen(image, index, kind, {area: piece})
        for index, pixels in marks.items()
        for piece in _pieces(_without_slivers(pixels.mask, _TOUCHING), pixels)
    ]
    return teaching.add_specimens(state, added)


def set_class(state: State, detection: Detection, kind: str) -> State:
    lessons = state.objects
    areas, wanted = detection.areas, lessons.object_class(kind).areas
    if len(wanted) == 1:
        areas = {wanted[0]: detection.pixels}
    elif wanted != detection.definition.areas:
        raise InputError(f"A {kind!r} has other parts than a {detection.kind!r}: teach it anew.")
    new = Specimen(detection.image, detection.plane, kind, areas)
    if lessons.root(kind) == lessons.root(detection.kind):
        return _replace(state, [detection], [new])
    # The old class must not find it again, even where the two do not compete.
    return teaching.add_specimens(teaching.judge(state, detection, rejected=True), [new])


def split(state: State, detection: Detection, line: ArrayLike) -> State:
    points, pixels = _points(line), detection.pixels
    points = (points - pixels.origin - (pixels.step - 1) / 2) / pixels.step
    cores = _without_slivers(pixels.mask & ~_drawn(points, pixels.mask.shape), None)
    if cores.max() < 2 or not (pixels.mask & _drawn(points, pixels.mask.shape)).any():
        raise InputError(f"The line does not cut the {detection.kind!r}: draw it right across.")
    nearest = ndimage.distance_transform_edt(cores == 0, None, False, True)
    pieces = _pieces(cores[*nearest] * pixels.mask, pixels)
    return _replace(state, [detection], [_part_of(detection, piece) for piece in pieces])


def merge(state: State, detections: Iterable[Detection]) -> State:
    listed = list(dict.fromkeys(detections))
    if len(listed) < 2:
        raise InputError("Merging takes at least two objects.")
    first = listed[0]
    if len({(each.image, each.plane, each.definition.areas) for each in listed}) > 1:
        raise InputError("Only objects of one plane, with the same parts, can be merged.")
    own = {a: [d.areas[a] for d in listed if a in d.areas] for a in first.definition.areas}
    areas = {name: union(sets) for name, sets in own.items() if sets}
    if len(areas) == 1:
        areas = {name: _closed(pixels) for name, pixels in areas.items()}
    return _replace(state, listed, [Specimen(first.image, first.plane, first.kind, areas)])


def redraw(
    state: State,
    detection: Detection,
    parts: Mapping[str, ArrayLike] | None,
    mask: ArrayLike | None,
    origin: tuple[int, int] | None,
    step: int,
) -> State:
    image, kind, plane = detection.image, detection.kind, detection.plane
    cleared = _replace(state, [detection], [])
    drawn = teaching.add_object(
        cleared, image, kind, parts, mask=mask, plane=plane, origin=origin, step=step
    )
    # What was trimmed off is known to be no part of it, and must not come back as an object.
    if not (left := detection.pixels.without(drawn.objects.specimens[-1].pixels)):
        return drawn
    trimmed = Specimen(image, plane, kind, {next(iter(detection.areas)): union(left)}, True)
    return _with_specimens(drawn, (trimmed, *drawn.objects.specimens))


def finish(
    state: State, image: str, planes: Iterable[int], found: Mapping[str, Iterable[Detection]]
) -> State:
    """Make all that was `found` of some classes their examples, and call the planes complete."""
    untaught = (each for own in found.values() for each in own if not each.taught)
    added = (Specimen(image, each.plane, each.kind, each.areas) for each in untaught)
    state = _with_specimens(state, (*state.objects.specimens, *added))
    for plane in planes:
        for kind in found:
            state = teaching.mark_complete(state, image, kind, plane=plane)
    return state


def _replace(state: State, old: Iterable[Detection], new: Iterable[Specimen]) -> State:
    """Put examples in the place of detections, some of which may be examples themselves."""
    gone: set[Specimen] = set()
    for each in old:
        teaching.check_current(state, each)
        gone |= teaching.same_objects(state, each.tag, each.pixels)
    kept = (each for each in state.objects.specimens if each not in gone)
    return _with_specimens(state, (*kept, *new))


def _with_specimens(state: State, specimens: tuple[Specimen, ...]) -> State:
    return replace(state, objects=replace(state.objects, specimens=specimens))


def _only_area(state: State, kind: str) -> str:
    area, *others = state.objects.object_class(kind).areas
    if others:
        raise InputError(f"A {kind!r} has several parts, so teach one at a time with add_object.")
    return area


def _points(line: ArrayLike) -> NDArray:
    try:
        points = np.asarray(line, float)
    except (TypeError, ValueError):
        points = np.empty(0)
    if points.ndim != 2 or points.shape[1] != 2 or len(points) < 2 or not np.isfinite(points).all():
        raise InputError("A line is two or more points (y, x).")
    return points


def _drawn(points: NDArray, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """Return the pixels that a line passes through."""
    import shapely

    ys, xs = np.indices(shape)
    return shapely.contains_xy(shapely.LineString(points).buffer(0.75), ys, xs)


def _without_slivers(mask: NDArray[np.bool_], touching: NDArray | None) -> NDArray:
    """Number the pieces of a mask from 1, leaving out slivers."""
    numbers = ndimage.label(mask, touching)[0]
    areas = np.r_[0, np.bincount(numbers.ravel())[1:]]
    kept = areas > SLIVER * areas.max()
    return (np.cumsum(kept) * kept)[numbers]


def _pieces(numbers: NDArray, like: PixelSet) -> list[PixelSet]:
    """Return the numbered pieces of an array that lies where `like` does."""
    pieces = []
    for number, box in enumerate(ndimage.find_objects(numbers), 1):
        top, left = (at + axis.start * like.step for at, axis in zip(like.origin, box, strict=True))
        pieces.append(PixelSet(numbers[box] == number, (top, left), like.step))
    return pieces


def _part_of(detection: Detection, piece: PixelSet) -> Specimen:
    areas = {}
    for name, pixels in detection.areas.items():
        window: Window = frame([pixels, piece])
        corner, shared = (window[0].start, window[1].start), pixels.within(window)
        if own := PixelSet.crop(shared & piece.within(window), corner, window[0].step):
            areas[name] = own
    return Specimen(detection.image, detection.plane, detection.kind, areas)


def _closed(pixels: PixelSet) -> PixelSet:
    """Close the seam, up to two elements wide, that lay between merged objects."""
    mask = ndimage.binary_closing(np.pad(pixels.mask, 1), _TOUCHING)[1:-1, 1:-1]
    return PixelSet(mask | pixels.mask, pixels.origin, pixels.step)
