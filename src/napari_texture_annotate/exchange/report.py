"""One self-contained HTML page about a result, of bounded size."""

from __future__ import annotations

import base64
import io
import platform
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import date
from importlib.metadata import version
from os import PathLike
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import pandas as pd
import PIL.Image

from ..atomic import atomic
from ..features.models import available_models
from ..features.resolution import patch_window
from ..folders import APP
from ..parallel import Progress, parallel_map, silent
from ..project.wording import scale_in_words
from .counts import group_counts, image_counts
from .objects import part_legend
from .outputs import AREAS, COUNTS, part_raster, table_rows
from .pictures import Picture, overlay, to_picture
from .tables import Row, area_frame, totals

if TYPE_CHECKING:
    from ..project.place import Place
    from ..project.result import Result
    from ..project.state import Label

MOST_OVERLAYS = 24
MOST_ROWS = 200
MOST_COVERS, MOST_PATCHES = 3, 5
_PATCH_SIDE = 48
_LIBRARIES = ("numpy", "scipy", "numba", "scikit-image", "scikit-learn", "dask", "napari")


def write_report(
    path: str | PathLike,
    result: Result,
    images: Iterable[str] | None = None,
    progress: Progress = silent,
) -> None:
    """Report on some of a result's images, or by default on all."""
    names = list(result.state.images if images is None else images)
    tables: dict[str, list[Row]] = defaultdict(list)
    for part in parallel_map(
        lambda name: table_rows(result, name, silent), names, progress, "Measuring"
    ):
        for table, rows in part.items():
            tables[table] += rows
    write_page(path, result, names, tables, progress)


def write_page(
    path: str | PathLike,
    result: Result,
    images: list[str],
    tables: Mapping[str, list[Row]],
    progress: Progress,
) -> None:
    """Write the report from `tables` that an export has measured already."""
    state, wanted = result.state, set(images)
    areas = area_frame([row for row in tables.get(AREAS, ()) if row["image"] in wanted])
    counts = [row for row in tables.get(COUNTS, ()) if row["image"] in wanted]
    time_lapse = bool(areas["t"].any())
    overall = {} if time_lapse else totals(areas).set_index("value").to_dict("index")
    examples = Counter((each.value, each.negative) for each in state.examples)
    labels = [
        _explained(result, label)
        | {"total": overall.get(label.value)}
        | {"positives": examples[label.value, False], "negatives": examples[label.value, True]}
        for label in state.labels.values()
    ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html").render(
        date=date.today(),
        images=[state.image(name) for name in images],
        labels=labels,
        unlabelled=overall.get(0),
        time_lapse=time_lapse,
        groups=_breakdown(areas, "group") if areas["group"].nunique() > 1 else None,
        by_image=_breakdown(areas, "image"),
        overlays=parallel_map(
            lambda name: _overlay(result, name),
            _shown(result, images),
            progress,
            "Drawing overlays",
        ),
        objects=[_counted(result, kind, counts, images) for kind in result.objects.kinds],
        group_counts=_count_breakdown(group_counts(counts), "group"),
        image_counts=_count_breakdown(image_counts(counts), "image"),
        key=state.labels.values() or part_legend(result.objects),
        accuracy=result.accuracy(),
        state=state,
        models={name: available_models()[name].description for name in result.models},
        sitting_out=result.sitting_out,
        working_scale=scale_in_words(result.working_scale, state.settings),
        patch_sizes=sorted({result.patch_size(name) for name in images}),
        versions={APP: version(APP), "Python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
    )
    with atomic(path) as file:
        file.write(page.encode(errors="replace"))


def _breakdown(areas: pd.DataFrame, column: str) -> dict[str, Any]:
    """Return the totals by label value for each frame of the first few images or groups."""
    parts = areas.groupby([column, "t"], sort=False)
    first = totals(areas[parts.ngroup() < MOST_ROWS], column, "t")
    rows = [
        {"name": name, "frame": frame, "totals": part.set_index("value").to_dict("index")}
        for (name, frame), part in first.groupby([column, "t"], sort=False)
    ]
    return {"rows": rows, "count": parts.ngroups}


def _counted(result: Result, kind: str, rows: list[Row], images: list[str]) -> dict[str, Any]:
    """Count a class's objects in each frame, for the first few frames."""
    frames = max((result.state.image(name).header.length("T") for name in images), default=1)
    by_frame: dict[int, list[Row]] = {frame: [] for frame in range(min(frames, MOST_ROWS))}
    for row in rows:
        if row["class"] == kind and row["t"] in by_frame:
            by_frame[row["t"]].append(row)
    return {
        "name": kind,
        "parts": [part.name for part in result.state.objects.classes[kind].parts],
        "frames": [
            (
                sum(row["count"] for row in own),
                sum(row["taught"] for row in own),
                len({row["image"] for row in own if row["count"]}),
            )
            for own in by_frame.values()
        ],
    }


def _count_breakdown(rows: list[Row], column: str) -> dict[str, Any]:
    """Return the counts of all classes for each frame of the first few images or groups."""
    by_place: dict[tuple, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        by_place[row[column], row["t"]][row["class"]] = row
    return {"rows": list(by_place.items())[:MOST_ROWS], "count": len(by_place)}


def _shown(result: Result, names: list[str]) -> list[str]:
    """Choose images from all over the collection, up to half of them ones with examples."""
    taught = {each.image for each in result.state.examples}
    chosen = set(_evenly([name for name in names if name in taught], MOST_OVERLAYS // 2))
    others = [name for name in names if name not in chosen]
    chosen.update(_evenly(others, MOST_OVERLAYS - len(chosen)))
    return [name for name in names if name in chosen]


def _evenly(names: list[str], count: int) -> Iterable[str]:
    return (names[at] for at in np.linspace(0, len(names) - 1, min(count, len(names)), dtype=int))


def _overlay(result: Result, name: str) -> dict[str, Any]:
    image = result.state.image(name)
    plane = image.planes // 2
    shown = None if result.state.labels or not result.objects.kinds else part_raster(result, name)
    plain, tinted = map(_embedded, overlay(result, name, plane, raster=shown))
    return {"image": image, "plane": plane, "plain": plain, "tinted": tinted}


def _explained(result: Result, label: Label) -> dict[str, Any]:
    explanation = result.explain(label.name)
    largest = sorted(explanation.covers, key=lambda cover: -cover.size)[:MOST_COVERS]
    covers = [
        (cover, [_patch(result, place) for place in cover.patches[:MOST_PATCHES]])
        for cover in largest
    ]
    return {"label": label, "explanation": explanation, "covers": covers}


def _patch(result: Result, place: Place) -> str:
    state = result.state
    image = state.image(place.image)
    window = patch_window(state, image, (place.y, place.x))
    shrink = max(*result.patch_size(image.name), _PATCH_SIDE) / _PATCH_SIDE
    size = (max(round(image.height / shrink), 1), max(round(image.width / shrink), 1))
    starts = [min(int(a.start / shrink), n - 1) for a, n in zip(window, size, strict=True)]
    rows, columns = (
        slice(start, max(int(axis.stop / shrink), start + 1))
        for start, axis in zip(starts, window, strict=True)
    )
    pixels = image.read(place.plane, rows, columns, size)
    return _embedded(to_picture(pixels, rgb=image.rgb, contrast=image.overview(place.plane, 128)))


def _embedded(picture: Picture) -> str:
    PIL.Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()
