"""Detected objects as label images and as a table."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from itertools import accumulate, cycle
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..images import PlaneArray
from ..images.pixel_set import PixelSet
from ..objects.detection import Detection
from ..objects.hierarchy import MAX_AREAS, as_names
from ..parallel import Progress, parallel_map, silent
from ..project.annotating import PALETTE
from ..project.finding import ObjectFinder
from ..project.state import Label, State
from .raster import plane_position
from .tables import Row

if TYPE_CHECKING:
    import pandas as pd

Numbered = list[tuple[int, Detection]]
KEY_COLUMNS = ("image", "group", "plane", "t", "z", "object")


def numbered(finder: ObjectFinder, name: str, plane: int, progress: Progress = silent) -> Numbered:
    """Return the objects of all classes in a plane, each with its value in `object_labels`.

    Values count from 1 in each plane, as the planes are searched one by one.
    """
    found = (each for kind in finder.kinds for each in finder.detect(name, kind, plane, progress))
    return list(enumerate(found, 1))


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


def object_table(
    finder: ObjectFinder, images: Iterable[str] | None = None, progress: Progress = silent
) -> pd.DataFrame:
    """Return a row for each object in each plane of each image, in physical units."""
    import pandas as pd

    names = list(finder.state.images if images is None else as_names(images))
    finder.apprentice(progress)
    parts = parallel_map(
        lambda name: object_rows(finder, name), names, progress, "Measuring objects"
    )
    return pd.DataFrame([row for part in parts for row in part], columns=object_columns(finder))


def object_columns(finder: ObjectFinder) -> list[str]:
    from ..objects.measuring import PLACE_COLUMNS, SHAPE_COLUMNS

    classes = finder.state.objects.classes
    parts = dict.fromkeys(part.name for kind in finder.kinds for part in classes[kind].parts)
    of_parts = (f"{part}:{column}" for part in parts for column in ("membership", *SHAPE_COLUMNS))
    return [*KEY_COLUMNS, *PLACE_COLUMNS, *SHAPE_COLUMNS, *of_parts]


def object_rows(finder: ObjectFinder, name: str, planes: Iterable[int] | None = None) -> list[Row]:
    """Return the rows of `object_table` for one image. Each has all of `object_columns`."""
    from ..objects.measuring import measurements

    image, rows = finder.state.image(name), []
    blank = dict.fromkeys(object_columns(finder), np.nan)
    for plane in range(image.planes) if planes is None else planes:
        position = plane_position(image, plane)
        place = name, finder.state.group(name), plane, position.get("T", 0), position.get("Z", 0)
        for number, found in numbered(finder, name, plane):
            keys = dict(zip(KEY_COLUMNS, (*place, number), strict=True))
            rows.append(blank | keys | measurements(found))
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
    def in_plane(plane: int) -> list[tuple[int, PixelSet]]:
        found = sorted(numbered(finder, name, plane), key=lambda each: -each[1].pixels.area)
        return [(value, pixels) for each in found for value, pixels in pieces(*each) if pixels]

    def compute(plane: int, rows: slice, columns: slice) -> NDArray:
        ys, xs = (np.arange(axis.start, axis.stop, axis.step) for axis in (rows, columns))
        labels = np.zeros((len(ys), len(xs)), dtype)
        for value, pixels in in_plane(plane):
            if pixels.meets((rows, columns)):
                window, mask = pixels.locate(ys, xs)
                labels[window][mask] = value
        return labels

    return PlaneArray(finder.state.image(name), dtype, compute)
