"""One number for each image, and n, mean and standard deviation for each group of images.

The image is the unit. Its objects are no independent samples, so they are averaged first.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from natsort import natsorted

from .tables import (
    AREAS,
    COUNTS,
    OBJECTS,
    PLANE_COLUMNS,
    SIZES,
    Row,
    Tables,
    grouped,
    number,
    total_rows,
)

IMAGE_KEYS = ("image", "group", "t", "time_s", "name")
GROUP_COLUMNS = ("group", "t", "time_s", "name", "measure", "n", "mean", "std")
LABEL_MEASURES = ("share", *SIZES)
COUNT = "count"
MEAN = "mean_"
"""Before a column of the table of objects, this names its mean over an image's objects."""
_FRAME = ("output", "image", "group", "t")
"""A batch may hold two files of one name, which their outputs tell apart."""
_NO_MEASURES = {*PLANE_COLUMNS, "time_s", "object", "class", "label", "output", "score", "taught"}
_NO_MEASURES |= {"y", "x", "top", "left", "bottom", "right", "z_first", "z_last"}


class Spread(NamedTuple):
    n: int
    mean: float
    std: float
    """The sample standard deviation, which is NaN for one image."""

    @classmethod
    def of(cls, values: Iterable[float]) -> Spread:
        """Describe the values that are not NaN."""
        known = [value for value in values if not math.isnan(value)]
        mean = math.fsum(known) / len(known) if known else math.nan
        squares = math.fsum((value - mean) ** 2 for value in known)
        return cls(
            len(known), mean, math.sqrt(squares / (len(known) - 1)) if known[1:] else math.nan
        )


def object_measures(columns: Iterable[str], kinds: Iterable[str] = ()) -> list[str]:
    """Return the columns of a table of objects that measure them, not place or number them.

    A part that is named after its class, one of `kinds`, would only repeat the whole.
    """
    starts = ("inside:", *(f"{kind}:" for kind in kinds if kind != COUNT))
    return [
        column
        for column in columns
        if not (column in _NO_MEASURES or column.startswith(starts) or ":membership" in column)
    ]


def image_rows(tables: Tables) -> list[Row]:
    """Return a row for each label or class, by `name`, in each frame of each image.

    A label has `LABEL_MEASURES`, summed over the planes of a stack. A class has its `count` and the
    mean of each measure of its objects. A label and a class of one name share a row.
    """
    areas, counts = tables.get(AREAS, []), tables.get(COUNTS, [])
    times = {key: own[0].get("time_s") for key, own in grouped(counts + areas, *_FRAME).items()}
    by_frame: dict[tuple, dict[object, Row]] = {key: defaultdict(dict) for key in times}
    for row in total_rows(areas, *_FRAME):
        measured = {measure: row[measure] for measure in LABEL_MEASURES}
        by_frame[tuple(map(row.get, _FRAME))][row["label"]] |= measured
    objects = grouped(tables.get(OBJECTS, []), *_FRAME, "class")
    for key, own in grouped(counts, *_FRAME, "class").items():
        count = sum(number(row.get(COUNT)) for row in own)
        by_frame[key[:-1]][key[-1]] |= {COUNT: count} | _means(objects.get(key, []))
    return [
        dict(zip(IMAGE_KEYS, (*key[1:], number(times[key]), name), strict=True))
        | measured
        | ({"output": key[0]} if key[0] else {})
        for key, by_name in by_frame.items()
        for name, measured in by_name.items()
    ]


def _means(objects: Sequence[Row]) -> Row:
    means = {}
    for measure in object_measures(objects[0], [str(objects[0].get("class"))]) if objects else ():
        if len(values := values_of(objects, measure)):
            means[MEAN + measure] = float(values.mean())
    return means


def values_of(rows: Sequence[Row], column: str) -> np.ndarray:
    """Return the finite numbers in a column."""
    values = np.array([number(row.get(column)) for row in rows], float)
    return values[np.isfinite(values)]


def group_rows(images: Iterable[Row]) -> list[Row]:
    """Return `GROUP_COLUMNS` for `image_rows`. `n` counts the images that have the measure."""
    parts = defaultdict(list)
    for row in by_group(images):
        parts[row["group"], _moment(row), row["name"]].append(row)
    rows = []
    for (group, _, name), own in parts.items():
        frames = {row["t"] for row in own}
        keys = group, frames.pop() if len(frames) == 1 else None, _mean_time(own), name
        for measure in dict.fromkeys(column for row in own for column in row):
            spread = Spread.of(number(row.get(measure)) for row in own)
            if spread.n and measure not in IMAGE_KEYS:
                rows.append(dict(zip(GROUP_COLUMNS, (*keys, measure, *spread), strict=True)))
    return rows


def by_group(rows: Iterable[Row]) -> list[Row]:
    """Sort rows by their groups' names, with "day 2" before "day 10"."""
    parts = grouped(rows, "group")
    return [row for key in natsorted(parts, str) for row in parts[key]]


def _mean_time(rows: Iterable[Row]) -> float:
    return Spread.of(row["time_s"] for row in rows).mean


def _moment(row: Row) -> object:
    """Name the frames that are compared: those of one time, even if their films' steps differ."""
    frame, time = row["t"], row["time_s"]
    if not frame or math.isnan(time):
        return frame
    # Measured steps differ a little from film to film.
    return "seconds", round(frame * float(f"{time / frame:.2g}"), 9)
