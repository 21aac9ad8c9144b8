"""A study's tables: of a result, or read back from an output folder."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from ..objects.hierarchy import as_names
from ..parallel import Progress, parallel_map, silent
from .categories import category_rows
from .counts import count_rows
from .doubts import DOUBT_COLUMNS, doubt_rows, ranked
from .groups import (
    COUNT,
    GROUP_COLUMNS,
    IMAGE_KEYS,
    LABEL_MEASURES,
    MEAN,
    group_rows,
    image_rows,
    object_measures,
)
from .objects import object_columns, object_rows
from .plots import Plot
from .receipts import summary_paths
from .sound import interval_rows
from .tables import (
    AREAS,
    CATEGORIES,
    COUNTS,
    DOUBTS,
    IMAGE_TABLES,
    INTERVALS,
    OBJECTS,
    Row,
    Tables,
    area_rows,
    check_unchanged,
    data_frame,
    read_csv,
)

if TYPE_CHECKING:
    import pandas as pd

    from ..project.result import Result
    from .blocks import Blocks

    Study = Result | str | PathLike
    """A result, or a folder that `export` or `apply_model` has written."""

MEASURED = (AREAS, COUNTS, OBJECTS)


def image_table(
    study: Study, images: Iterable[str] | None = None, progress: Progress = silent
) -> pd.DataFrame:
    """Return a row for each label or class, by `name`, in each frame of each image.

    A label has its share and its size, summed over the planes of a stack. A class has its `count`
    and, as in `mean_area_um2`, the mean of each measure of its objects.
    """
    return data_frame(image_rows(tables_of(study, images, MEASURED, progress)), IMAGE_KEYS)


def group_table(
    study: Study, images: Iterable[str] | None = None, progress: Progress = silent
) -> pd.DataFrame:
    """Return n, mean and sample standard deviation over each group's rows of `image_table`."""
    rows = group_rows(image_rows(tables_of(study, images, MEASURED, progress)))
    return data_frame(rows, GROUP_COLUMNS)


def doubt_table(
    study: Study, images: Iterable[str] | None = None, progress: Progress = silent
) -> pd.DataFrame:
    """Rank images by `doubt`, the worst first. It is the larger of two shares of an image.

    `unsure` is one less its mean confidence, and `unlike` is how much of it looks like no part of
    the marked images. `plane` is the worst of a stack.
    """
    rows = tables_of(study, images, [DOUBTS], progress).get(DOUBTS, [])
    return data_frame(ranked(rows), DOUBT_COLUMNS)


def plot(
    study: Study,
    measure: str,
    name: str | None = None,
    *,
    kind: str = "groups",
    frame: int = 0,
    images: Iterable[str] | None = None,
    progress: Progress = silent,
) -> Plot:
    """Plot a column of `image_table` for the label or class `name`, by default the first.

    `kind` is "groups", with a point for each image; "histogram", of single objects; or "time".
    The first two show one `frame` of a time-lapse.
    """
    tables = tables_of(study, images, tables_for(measure, kind), progress)
    if measure in LABEL_MEASURES and not tables.get(AREAS):  # Objects have sizes too.
        tables = tables_of(study, images, [COUNTS, OBJECTS], progress)
    return Plot.of(tables, measure, name, kind, frame)


def measures_in(result: Result, images: Iterable[str]) -> list[str]:
    """Return the measures that `image_table` can give for some images, without measuring them."""
    state, chosen = result.state, [result.state.image(name) for name in images]
    scaled = [image for image in chosen if image.pixel_size]
    measures = list(LABEL_MEASURES) if state.labels else []
    if kinds := result.objects.kinds:
        columns = object_columns(result, [image.name for image in chosen])
        measures = [COUNT, *measures, *(MEAN + each for each in object_measures(columns, kinds))]
    unknown: tuple[str, ...] = () if scaled else ("_um", "_um2")
    unknown += () if any(image.z_spacing for image in scaled) else ("_um3",)
    return [each for each in measures if not each.endswith(unknown)]


def tables_for(measure: str, kind: str = "groups") -> list[str]:
    """Return the tables that a measure comes from."""
    if measure in LABEL_MEASURES and kind != "histogram":
        return [AREAS]
    return [COUNTS] if measure == COUNT else [COUNTS, OBJECTS]


def tables_of(
    study: Study, images: Iterable[str] | None, wanted: Collection[str], progress: Progress
) -> Tables:
    """Return the rows of some of the `IMAGE_TABLES`, for some of a study's images or all."""
    names = None if images is None else list(as_names(images))
    if isinstance(study, str | PathLike):
        return _read(Path(study).expanduser(), names, wanted)
    names = list(study.state.images) if names is None else names
    if {COUNTS, OBJECTS} & {*wanted} or (DOUBTS in wanted and not study.labelling.classifier):
        study.objects.learn_all(progress)  # Here, where learning can show its progress.
    # Several images take turns, so each is measured quietly but can still be cancelled.
    tables: dict[str, list[Row]] = defaultdict(list)
    done, inner = [0], progress
    if len(names) > 1:

        def inner(*_: object) -> None:
            progress("Measuring", done[0], len(names))

    def counting(activity: str, count: int, total: int) -> None:
        done[0] = count
        progress(activity, count, total)

    for part in parallel_map(
        lambda name: table_rows(study, name, inner, wanted), names, counting, "Measuring"
    ):
        for table, rows in part.items():
            tables[table] += rows
    return tables


def table_rows(
    result: Result,
    name: str,
    progress: Progress,
    wanted: Collection[str] = IMAGE_TABLES,
    blocks: Blocks | None = None,
) -> dict[str, list[Row]]:
    """Return an image's part of each table that applies. Its `blocks` hold some of the answers."""
    state, tables = result.state, {}
    check_unchanged(state.image(name))
    if state.labels and AREAS in wanted:
        tables[AREAS] = area_rows(result, name, progress, blocks.areas() if blocks else None)
    if result.objects.kinds and OBJECTS in wanted:
        tables[OBJECTS] = object_rows(result, name, progress=progress)
    if result.objects.kinds and COUNTS in wanted:
        tables[COUNTS] = count_rows(result.objects, name)
    if DOUBTS in wanted:
        tables[DOUBTS] = doubt_rows(result, name, progress, blocks.doubts() if blocks else None)
    if CATEGORIES in wanted and (rows := category_rows(result, [name], progress)):
        tables[CATEGORIES] = rows
    if state.image(name).sound and INTERVALS in wanted:
        tables[INTERVALS] = interval_rows(result, name, progress)
    return tables


def _read(folder: Path, images: list[str] | None, wanted: Collection[str]) -> Tables:
    if not (paths := summary_paths(folder, IMAGE_TABLES)):
        raise InputError(f"{folder} holds no tables: give the folder of an export or a batch.")
    tables = {name: read_csv(paths[name]) for name in wanted if name in paths}
    if images is None:
        return tables
    chosen = set(images)
    return {name: [r for r in rows if r.get("image") in chosen] for name, rows in tables.items()}
