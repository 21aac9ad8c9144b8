"""Detected objects as label images and as a table."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterable
from itertools import accumulate, cycle
from typing import TYPE_CHECKING, Any

import numpy as np
from cachetools import cached
from numpy.typing import DTypeLike, NDArray

from ..features.depth import volume_of
from ..images import PlaneArray
from ..images.pixel_set import PixelSet
from ..objects.detection import Detection
from ..objects.hierarchy import MAX_AREAS, as_names
from ..objects.voxels import volumes_of
from ..parallel import Progress, parallel_map, silent
from ..project.annotating import PALETTE
from ..project.candidates import Same, recent
from ..project.finding import ObjectFinder
from ..project.state import Label, State
from .tables import PLANE_COLUMNS, UNLABELLED, Row, plane_keys, seconds

if TYPE_CHECKING:
    import pandas as pd

    from ..project.result import Result

Numbered = list[tuple[int, Detection]]
KEY_COLUMNS = (*PLANE_COLUMNS, "time_s", "object")


def has_solids(finder: ObjectFinder, name: str) -> bool:
    """Tell whether an image's objects are numbered and counted by volume, and not by plane."""
    return any(finder.is_solid(name, kind) for kind in finder.kinds)


def first_planes(finder: ObjectFinder, name: str) -> list[int]:
    """Return the first plane of each volume of an image or, if it has none, every plane."""
    image = finder.state.image(name)
    solid = has_solids(finder, name)
    return [stack[0] for stack in volumes_of(image)] if solid else list(range(image.planes))


def numbered(finder: ObjectFinder, name: str, plane: int, progress: Progress = silent) -> Numbered:
    """Return the objects of all classes as a plane shows them, with their `object_labels`."""
    every = numbered_volume(finder, name, plane, progress)
    return [(number, seen) for number, each in every if (seen := each.at(plane))]


def numbered_volume(
    finder: ObjectFinder, name: str, plane: int, progress: Progress = silent
) -> Numbered:
    """Return the same for the whole volume that holds a plane, or for the plane if it is in none.

    Values count from 1 in each.
    """
    if has_solids(finder, name):
        return _in_volume(finder, name, volume_of(finder.state.image(name), plane), progress)
    found = (each for kind in finder.kinds for each in finder.detect(name, kind, plane, progress))
    return list(enumerate(found, 1))


@cached(
    recent(lambda every: (each.extent for _, each in every)),
    lambda finder, *args: (Same(finder.state), *args[:2]),
    threading.Lock(),
)
def _in_volume(finder: ObjectFinder, name: str, stack: range, progress: Progress) -> Numbered:
    found = (
        each
        for kind in finder.kinds
        for plane in (stack[:1] if finder.is_solid(name, kind) else stack)
        for each in finder.detect(name, kind, plane, progress, whole_volume=True)
    )
    return list(enumerate(found, 1))


def object_keys(state: State, number: int, found: Detection) -> Row:
    """Return `KEY_COLUMNS`."""
    time = seconds(found.source, found.plane)
    keys = plane_keys(state, found.image, found.plane)
    return keys | {"time_s": np.nan if time is None else time, "object": number}


def object_labels(finder: ObjectFinder, name: str) -> PlaneArray:
    """Return each pixel's object. Where those of two classes overlap, the smaller is on top."""
    return _labels(finder, name, np.uint32, lambda number, found: [(number, found.pixels)])


def part_labels(finder: ObjectFinder, name: str) -> PlaneArray:
    """Return each pixel's part, as its value in `part_legend`."""
    values = _first_values(finder)

    def parts(_: int, found: Detection) -> Iterable[tuple[int, PixelSet | None]]:
        listed = enumerate(found.definition.parts, values[found.kind])
        return ((value, found.part_pixels(part.name)) for value, part in listed)

    highest = max(values.values(), default=0) + MAX_AREAS
    return _labels(finder, name, np.min_scalar_type(highest), parts)


def part_legend(finder: ObjectFinder) -> list[Label]:
    """Return a label named "class: part" for each part of each class."""
    names = [
        f"{kind}: {part.name}"
        for kind, definition in finder.state.objects.classes.items()
        for part in definition.parts
    ]
    pairs = zip(names, cycle(PALETTE), strict=False)
    return [Label(name, value, colour) for value, (name, colour) in enumerate(pairs, 1)]


def class_legend(state: State) -> list[Label]:
    """Return a label for each object class, in the colour of its first part."""
    return [
        Label(kind, value, area_legend(state, kind)[0].colour)
        for value, kind in enumerate(state.objects.classes, 1)
    ]


def area_legend(state: State, kind: str) -> list[Label]:
    """Return a label for each perceptual area of a class. A part's first has the part's colour."""
    definition, first = (
        state.objects.object_class(kind),
        _first_values(ObjectFinder(state))[kind] - 1,
    )
    leading = [part.areas[0] for part in definition.parts]
    order = [*leading, *(area for area in definition.areas if area not in leading)]
    return [
        Label(area, value, PALETTE[(first + order.index(area)) % len(PALETTE)])
        for value, area in enumerate(definition.areas, 1)
    ]


def finder_of(result: Result | ObjectFinder) -> ObjectFinder:
    return result if isinstance(result, ObjectFinder) else result.objects


def object_table(
    result: Result | ObjectFinder, images: Iterable[str] | None = None, progress: Progress = silent
) -> pd.DataFrame:
    """Return a row for each object of each image, in physical units.

    `result.objects` gives the same table as `result`, less the column `label`.
    """
    import pandas as pd

    finder = finder_of(result)
    names = list(finder.state.images if images is None else as_names(images))
    finder.learn_all(progress)
    inner = progress if len(names) == 1 else silent
    parts = parallel_map(
        lambda name: object_rows(result, name, progress=inner), names, progress, "Measuring objects"
    )
    rows = [row for part in parts for row in part]
    return pd.DataFrame(rows, columns=object_columns(result, names))


def object_columns(result: Result | ObjectFinder, images: Iterable[str]) -> list[str]:
    from ..objects.measuring.rows import columns

    finder = finder_of(result)
    classes = [finder.state.objects.classes[kind] for kind in finder.kinds]
    labelled = result is not finder and bool(finder.state.labels)
    return [*KEY_COLUMNS, *columns(classes, map(finder.state.image, images), labels=labelled)]


def object_rows(
    result: Result | ObjectFinder,
    name: str,
    planes: Iterable[int] | None = None,
    progress: Progress = silent,
) -> list[Row]:
    """Return the rows of `object_table` for one image. Each has all of `object_columns`.

    With `planes`, they are of the objects that `numbered` gives for each.
    """
    from ..objects.measuring.rows import measure

    finder, rows = finder_of(result), []
    state, blank = finder.state, dict.fromkeys(object_columns(result, [name]), np.nan)
    context: dict[str, Any] = {"region": state.regions.get(name), "progress": progress}
    if state.labels and not isinstance(result, ObjectFinder):
        names = {label.value: label.name for label in state.labels.values()} | {0: UNLABELLED}
        context |= {"labels": result.labels(name, background=True), "label_names": names}
    for plane in first_planes(finder, name) if planes is None else planes:
        every = numbered_volume(finder, name, plane, progress)
        only = [at for at, (_, each) in enumerate(every) if planes is None or each.at(plane)]
        measured = measure([each for _, each in every], finder.kinds, only=only, **context)
        for at, row in zip(only, measured, strict=True):
            rows.append(blank | object_keys(state, *every[at]) | row)
    return rows


def _first_values(finder: ObjectFinder) -> dict[str, int]:
    classes = finder.state.objects.classes
    starts = accumulate((len(each.parts) for each in classes.values()), initial=1)
    return dict(zip(classes, starts, strict=False))


def _labels(
    finder: ObjectFinder,
    name: str,
    dtype: DTypeLike,
    pieces: Callable[[int, Detection], Iterable[tuple[int, PixelSet | None]]],
) -> PlaneArray:
    @functools.lru_cache(4)
    def in_plane(plane: int) -> tuple[list[tuple[int, PixelSet]], NDArray]:
        found = sorted(numbered(finder, name, plane), key=lambda each: -each[1].extent.area)
        drawn = [(value, pixels) for each in found for value, pixels in pieces(*each) if pixels]
        boxes = [[(axis.start, axis.stop) for axis in pixels.bounds] for _, pixels in drawn]
        return drawn, np.reshape(boxes, (-1, 4)).T

    def compute(plane: int, rows: slice, columns: slice) -> NDArray:
        ys, xs = (np.arange(axis.start, axis.stop, axis.step) for axis in (rows, columns))
        labels = np.zeros((len(ys), len(xs)), dtype)
        drawn, (top, bottom, left, right) = in_plane(plane)
        near = (top <= ys[-1]) & (ys[0] < bottom) & (left <= xs[-1]) & (xs[0] < right)
        for value, pixels in (drawn[at] for at in np.flatnonzero(near)):
            window, mask = pixels.locate(ys, xs)
            labels[window][mask] = value
        return labels

    return PlaneArray(finder.state.image(name), dtype, compute)
