"""How many objects of each class there are in each image and group."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..objects.hierarchy import as_names
from ..parallel import Progress, parallel_map, silent
from .groups import Spread, image_rows
from .objects import finder_of, first_planes, has_solids, numbered_volume
from .tables import COUNTS, PLANE_COLUMNS, Row, grouped, plane_keys, seconds

if TYPE_CHECKING:
    import pandas as pd

    from ..project.finding import ObjectFinder
    from ..project.result import Result
    from ..project.state import State

COUNT_KEYS = (*PLANE_COLUMNS, "time_s")
COUNT_COLUMNS = (*COUNT_KEYS, "class", "count", "taught")
GROUP_COLUMNS = ("group", "t", "class", "images", "count", "mean", "std")


def count_table(
    result: Result | ObjectFinder,
    images: Iterable[str] | None = None,
    progress: Progress = silent,
    *,
    by_group: bool = False,
) -> pd.DataFrame:
    """Return the number of objects of each class in each plane or volume, zeros included.

    With `by_group`, return for each group and frame the total, and the mean and the sample
    standard deviation over its images.
    """
    import pandas as pd

    finder = finder_of(result)
    names = list(finder.state.images if images is None else as_names(images))
    finder.learn_all(progress)
    parts = parallel_map(lambda name: count_rows(finder, name), names, progress, "Counting objects")
    rows = [row for part in parts for row in part]
    if by_group:
        return pd.DataFrame(group_counts(rows), columns=GROUP_COLUMNS).astype({"std": float})
    return pd.DataFrame(rows, columns=COUNT_COLUMNS)


def count_rows(finder: ObjectFinder, name: str) -> list[Row]:
    """Return the rows of `count_table` for one image."""
    rows = []
    for plane in first_planes(finder, name):
        found = [each for _, each in numbered_volume(finder, name, plane)]
        counts = Counter(each.kind for each in found)
        taught = Counter(each.kind for each in found if each.taught)
        keys = count_keys(finder.state, name, plane, solid=has_solids(finder, name))
        rows += [
            keys | {"class": kind, "count": counts[kind], "taught": taught[kind]}
            for kind in finder.kinds
        ]
    return rows


def count_keys(state: State, name: str, plane: int, *, solid: bool) -> Row:
    """Return `COUNT_KEYS`. The count of a volume, whose objects are `solid`, is of no one plane."""
    keys = plane_keys(state, name, plane) | {"time_s": seconds(state.image(name), plane)}
    return keys | {"plane": None, "z": None} if solid else keys


def group_counts(rows: Iterable[Row]) -> list[Row]:
    """Return `GROUP_COLUMNS` for the rows of `count_rows`."""
    summaries = []
    for key, own in grouped(image_rows({COUNTS: list(rows)}), "group", "t", "name").items():
        counts = [row["count"] for row in own]
        n, mean, std = Spread.of(counts)
        summaries.append(dict(zip(GROUP_COLUMNS, (*key, n, sum(counts), mean, std), strict=True)))
    return summaries
