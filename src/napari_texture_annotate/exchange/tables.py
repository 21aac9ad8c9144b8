"""Areas and shares as tables, and tables as CSV."""

from __future__ import annotations

import csv
import io
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..atomic import atomic
from ..errors import InputError
from ..images.files import FileSource
from ..images.links import restore, store
from ..parallel import Progress, parallel_map, silent
from .raster import plane_position

if TYPE_CHECKING:
    import pandas as pd

    from ..images import Image
    from ..project.result import Result
    from ..project.state import Label, State

Row = dict[str, Any]
Tables = Mapping[str, list[Row]]
"""Rows, by the name of their table's file."""

AREAS, OBJECTS, COUNTS = "areas.csv", "objects.csv", "counts.csv"
CATEGORIES, INTERVALS, DOUBTS = "categories.csv", "intervals.csv", "doubts.csv"
IMAGE_TABLES = (AREAS, OBJECTS, COUNTS, CATEGORIES, INTERVALS, DOUBTS)
"""The tables to which each image adds its rows."""
UNLABELLED = "(unlabelled)"
PLANE_COLUMNS = ("image", "group", "plane", "t", "z")
SIZES = ("pixels", "area_um2", "volume_um3")
_AREA_NUMBERS = ("area_um2", "share", "time_s", "volume_um3")
AREA_COLUMNS = (*PLANE_COLUMNS, "label", "value", "pixels", *_AREA_NUMBERS)
_TEXT_COLUMNS = ("image", "group", "label", "class", "category", "output")
_FORMULA_STARTS = ("=", "+", "-", "@")


def area_table(
    result: Result, images: Iterable[str] | None = None, progress: Progress = silent
) -> pd.DataFrame:
    """Return a row for each label, and for the unlabelled rest, in each plane of each image.

    A `share` is of the plane's valid pixels inside its region, less the background, which has
    none. `volume_um3` sums over a stack's planes. What the file's metadata cannot tell is NaN.
    """
    names = list(result.state.images if images is None else images)
    inner = progress if len(names) == 1 else silent
    parts = parallel_map(
        lambda name: area_rows(result, name, inner), names, progress, "Measuring areas"
    )
    return data_frame([row for part in parts for row in part], AREA_COLUMNS)


def data_frame(rows: list[Row], columns: Sequence[str]) -> pd.DataFrame:
    import pandas as pd  # A batch writes its tables without waiting for it.

    table = pd.DataFrame(rows, columns=None if rows else columns)
    return table.astype({column: float for column in _AREA_NUMBERS if column in table})


def area_rows(
    result: Result,
    name: str,
    progress: Progress = silent,
    counted: Mapping[int, Mapping[int, int]] | None = None,
) -> list[Row]:
    """Return the rows of `area_table` for one image, whose planes may be `counted` already."""
    state = result.state
    image, rows = state.image(name), []
    check_unchanged(image)
    names = {label.value: label.name for label in state.labels.values()} | {0: UNLABELLED}
    sharing = {0, *(label.value for label in state.labels.values() if not label.background)}
    if counted is None and image.planes > 1:
        result.areas(name, None, progress)  # All planes at once, on all cores.
    for plane in range(image.planes):
        areas = counted[plane] if counted else result.areas(name, plane, progress)
        keys, time = plane_keys(state, name, plane), seconds(image, plane)
        total = int(sum(areas.get(value, 0) for value in sharing))
        for value, label in names.items():
            pixels = int(areas.get(value, 0))
            area = pixels * math.prod(image.pixel_size) if image.pixel_size else None
            share = pixels / total if total and value in sharing else None
            volume = area * image.z_spacing if area is not None and image.z_spacing else None
            cells = (*keys.values(), label, value, pixels, area, share, time, volume)
            rows.append(dict(zip(AREA_COLUMNS, cells, strict=True)))
    if state.categories or state.rules:
        category = result.categories([name], progress)[name] or ""
        rows = [row | {"category": category} for row in rows]
    return rows


def check_unchanged(image: Image) -> None:
    """Refuse an image whose file has other content than when the result was made."""
    for each in getattr(image.source, "parts", [image]):
        with suppress(OSError):  # A file that is gone says so when it is read.
            written = isinstance(each.source, FileSource) and each.source.was_written_to()
            if written and restore(store(each, None), None).missing:
                raise InputError(
                    f"{image.name} has changed on disk: refresh the project, and label it again."
                )


def plane_keys(state: State, name: str, plane: int) -> Row:
    """Return `PLANE_COLUMNS`, with which the rows of every table start."""
    position = plane_position(state.image(name), plane)
    cells = name, state.group(name), plane, position.get("T", 0), position.get("Z", 0)
    return dict(zip(PLANE_COLUMNS, cells, strict=True))


def seconds(image: Image, plane: int) -> float | None:
    """Return how long after the first frame a plane was taken, if the image has a time step."""
    return plane_position(image, plane)["T"] * image.time_step if image.time_step else None


def number(cell: object) -> float:
    """Return a cell's number, or NaN if it is empty or holds text."""
    return cell if isinstance(cell, int | float) else math.nan


def grouped(rows: Iterable[Row], *by: str) -> dict[tuple, list[Row]]:
    """Sort rows into those that agree in some columns, in the order of their first ones."""
    parts = defaultdict(list)
    for row in rows:
        parts[tuple(map(row.get, by))].append(row)
    return parts


def totals(table: pd.DataFrame, *by: str) -> pd.DataFrame:
    """Sum an area table over all but the columns `by`, such as "group", and work out the shares.

    Frames are never summed: a table with a time-lapse keeps its column `t`, in which still images
    count as frame 0. An area or a volume is NaN if that of any part is.
    """
    if "t" in table and "t" not in by and table["t"].any():
        by = (*by, "t")
    summed = total_rows(table.to_dict("records"), *by)
    return data_frame(summed, (*by, "label", "value", *SIZES, "share"))


def total_rows(rows: Iterable[Row], *by: str) -> list[Row]:
    """Return `totals` as rows. Frames are kept apart only if `by` says so."""
    summed = []
    for key, part in grouped(rows, *by).items():
        # The background has no share, and so no part in the others' shares.
        whole = sum(number(row.get("pixels")) for row in part if _has_share(row))
        for (label, value), own in grouped(part, "label", "value").items():
            sizes = {size: sum(number(row.get(size)) for row in own) for size in SIZES}
            share = sizes["pixels"] / whole if whole and any(map(_has_share, own)) else math.nan
            keys = dict(zip(by, key, strict=True)) | {"label": label, "value": value}
            summed.append(keys | sizes | {"share": share})
    return summed


def _has_share(row: Row) -> bool:
    return not math.isnan(number(row.get("share")))


def legend_rows(labels: Iterable[Label]) -> list[Row]:
    """Return each label with its value in label files, where that of the background is 0."""
    return [
        {"value": 0 if n.background else n.value, "label": n.name, "colour": n.colour}
        for n in labels
    ]


def write_csv(path: str | PathLike, table: pd.DataFrame | Iterable[Mapping[str, Any]]) -> None:
    """Write a table so that a spreadsheet shows its text as text, in any script.

    Text that would be run as a formula gets an apostrophe in front. Missing numbers are empty.
    """
    if hasattr(table, "to_dict"):
        rows, columns = table.to_dict("records"), list(table.columns)  # type: ignore[union-attr]
    else:
        rows = list(table)
        columns = list(dict.fromkeys(column for row in rows for column in row))
    # The byte order mark is how Excel knows UTF-8.
    with atomic(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace", newline="")
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_cell, columns))
        writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
        text.detach()


def read_csv(path: Path) -> list[Row]:
    """Read a table that `write_csv` wrote, even if a spreadsheet has saved it since."""
    import pandas as pd

    try:
        types = dict.fromkeys(_TEXT_COLUMNS, str)
        table = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
    except ValueError as error:
        raise InputError(f"{path} is no table of ours: export it again.") from error
    for column in table.columns.intersection(_TEXT_COLUMNS):
        table[column] = table[column].fillna("").map(_as_typed)
    return table.to_dict("records")


def _as_typed(cell: str) -> str:
    return cell[1:] if cell and cell == _cell(cell[1:]) else cell


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    if isinstance(value, float):
        return None if math.isnan(value) else float(f"{value:.12g}")  # Less rounding noise.
    return value
