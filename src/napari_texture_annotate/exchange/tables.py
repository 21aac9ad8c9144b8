"""Areas and shares as tables, and tables as CSV."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

from ..atomic import atomic
from ..parallel import Progress, parallel_map, silent
from .raster import plane_position

if TYPE_CHECKING:
    import pandas as pd

    from ..project.result import Result
    from ..project.state import Label, State

Row = dict[str, Any]

UNLABELLED = "(unlabelled)"
PLANE_COLUMNS = ("image", "group", "plane", "t", "z")
AREA_COLUMNS = (*PLANE_COLUMNS, "label", "value", "pixels", "area_um2", "share", "time_s")
_FORMULA_STARTS = ("=", "+", "-", "@")


def area_table(
    result: Result, images: Iterable[str] | None = None, progress: Progress = silent
) -> pd.DataFrame:
    """Return a row for each label, and for the unlabelled rest, in each plane of each image.

    A `share` is of the plane's valid pixels inside its region, so a plane's shares sum to one.
    `area_um2` is NaN where the pixel size is unknown, and `time_s` where the time step is.
    """
    names = list(result.state.images if images is None else images)
    inner = progress if len(names) == 1 else silent
    parts = parallel_map(
        lambda name: area_rows(result, name, inner), names, progress, "Measuring areas"
    )
    return area_frame([row for part in parts for row in part])


def area_frame(rows: list[Row]) -> pd.DataFrame:
    import pandas as pd  # A batch writes its tables without waiting for it.

    table = pd.DataFrame(rows, columns=None if rows else AREA_COLUMNS)
    return table.astype({"area_um2": float, "share": float, "time_s": float})


def area_rows(result: Result, name: str, progress: Progress = silent) -> list[Row]:
    """Return the rows of `area_table` for one image."""
    state = result.state
    image, rows = state.image(name), []
    names = {label.value: label.name for label in state.labels.values()} | {0: UNLABELLED}
    for plane in range(image.planes):
        areas, keys = result.areas(name, plane, progress), plane_keys(state, name, plane)
        total = int(sum(areas.values()))
        time = keys["t"] * image.time_step if image.time_step else None
        for value, label in names.items():
            pixels = int(areas.get(value, 0))
            area = pixels * math.prod(image.pixel_size) if image.pixel_size else None
            share = pixels / total if total else None
            cells = (*keys.values(), label, value, pixels, area, share, time)
            rows.append(dict(zip(AREA_COLUMNS, cells, strict=True)))
    if state.categories or state.rules:
        category = result.categories([name], progress)[name] or ""
        rows = [row | {"category": category} for row in rows]
    return rows


def plane_keys(state: State, name: str, plane: int) -> Row:
    """Return `PLANE_COLUMNS`, with which the rows of every table start."""
    position = plane_position(state.image(name), plane)
    cells = name, state.group(name), plane, position.get("T", 0), position.get("Z", 0)
    return dict(zip(PLANE_COLUMNS, cells, strict=True))


def totals(table: pd.DataFrame, *by: str) -> pd.DataFrame:
    """Sum an area table over all but the columns `by`, such as "group", and work out the shares.

    Frames are never summed: a table with a time-lapse keeps its column `t`, in which still images
    count as frame 0. An area is NaN if that of any part is.
    """
    if "t" in table and "t" not in by and table["t"].any():
        by = (*by, "t")
    grouped = table.groupby([*by, "label", "value"], sort=False)
    summed = grouped[["pixels", "area_um2"]].sum(skipna=False).reset_index()
    whole = summed.groupby(list(by))["pixels"].transform("sum") if by else summed["pixels"].sum()
    return summed.assign(share=summed["pixels"] / whole)


def legend_rows(labels: Iterable[Label]) -> list[Row]:
    return [{"value": n.value, "label": n.name, "colour": n.colour} for n in labels]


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


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    if isinstance(value, float):
        return None if math.isnan(value) else float(f"{value:.12g}")  # Less rounding noise.
    return value
