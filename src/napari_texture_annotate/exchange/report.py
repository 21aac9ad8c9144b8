"""One self-contained HTML page about a result, of bounded size."""

from __future__ import annotations

import base64
import io
import math
import platform
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from importlib.metadata import version
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2
import numpy as np
import PIL.Image

from ..atomic import atomic
from ..features.models import available_models
from ..features.resolution import patch_window
from ..folders import APP
from ..objects.hierarchy import as_names
from ..parallel import Progress, parallel_map, silent
from ..project.wording import ENOUGH_MARKS, scale_in_words
from .doubts import ranked
from .groups import COUNT, MEAN, group_rows, image_rows
from .measuring import MEASURED, tables_of
from .objects import object_labels, part_legend
from .outputs import part_raster
from .pictures import Picture, outlined, overlay, overlay_step, plane_picture, tint, to_picture
from .plots import Plot, usual_plots
from .previews import unpacked_preview
from .tables import (
    AREAS,
    CATEGORIES,
    COUNTS,
    DOUBTS,
    UNLABELLED,
    Row,
    Tables,
    grouped,
    number,
    total_rows,
)
from .units import figure, in_words

if TYPE_CHECKING:
    from ..project.place import Place
    from ..project.result import Result
    from ..project.state import Label

MOST_OVERLAYS = 24
"""A third of them are of the most doubtful images."""
MOST_ROWS = 200
MOST_POINTS = 1000
"""A plot with more is shown as a PNG alone, whose size does not grow with them."""
MOST_OUTLINED = 1 << 24
"""The objects of an image with more pixels take too long to find again for its overlay."""
MOST_COVERS, MOST_PATCHES = 3, 5
_PATCH_SIDE = 48
_LIBRARIES = ("numpy", "scipy", "numba", "scikit-image", "scikit-learn", "dask", "napari")

Key = tuple[str, str]
"""An image's name and, since a batch may have two of one name, that of its outputs."""


class Shown(NamedTuple):
    """What an image's overlay is drawn from."""

    result: Result
    name: str
    preview: str = ""


def write_report(
    path: str | PathLike,
    result: Result,
    images: Iterable[str] | None = None,
    progress: Progress = silent,
    *,
    histograms: Iterable[str] = (),
) -> None:
    """Report on some of a result's images, or by default on all.

    `histograms` are object measures to show besides the size, such as "circularity".
    """
    names = list(result.state.images if images is None else as_names(images))
    tables = tables_of(result, names, [*MEASURED, DOUBTS, CATEGORIES], progress)
    write_page(path, result, tables, lambda key: Shown(result, key[0]), histograms, progress)


def write_page(
    path: str | PathLike,
    result: Result,
    tables: Tables,
    shown: Callable[[Key], Shown | None],
    histograms: Iterable[str],
    progress: Progress,
) -> None:
    """Write the report of some `tables`. A saved model's `result` may be that of any image."""
    state, images = result.state, image_rows(tables)
    keys = list(dict.fromkeys(map(_key, images or tables.get(CATEGORIES, []))))
    ranking = ranked(tables.get(DOUBTS, []))
    worst = [_key(row) for row in ranking[: min(MOST_OVERLAYS // 3, len(ranking) // 2)]]
    others = _spread_over(result, [key for key in keys if key not in worst], len(worst))
    doubts = {_key(row): row for row in ranking}
    drawn = parallel_map(
        lambda key: _overlay(shown(key), key, doubts.get(key), key in worst),
        worst + others,
        progress,
        "Drawing overlays",
    )
    by_image, groups = _by_frame(images, "image", "output"), group_rows(images)
    # A link leads to an image's overlay, or else to its first row.
    targets = {_key(row): f"row-{at}" for at, row in reversed(list(enumerate(by_image["rows"])))}
    targets |= {each["key"]: f"image-{at}" for at, each in enumerate(drawn) if each}
    plots = usual_plots(tables, images, as_names(histograms))
    time_lapse = any(row["t"] for row in images)
    overall = {} if time_lapse else {r["label"]: r for r in total_rows(tables.get(AREAS, []))}
    examples = Counter((each.value, each.negative) for each in state.examples)
    taught = bool(state.examples or state.memories)
    labels = [
        (_explained(result, label) if taught else {"label": label})
        | {"total": overall.get(label.name)}
        | {"positives": examples[label.value, False], "negatives": examples[label.value, True]}
        for label in state.labels.values()
    ]
    sharing = [name for name, label in state.labels.items() if not label.background]
    sharing += [UNLABELLED] if state.labels else []
    seen = [each["image"] for each in drawn if each]
    own = [state.images[name] for name, _ in keys if name in state.images] if taught else seen
    page = _template().render(
        date=date.today(),
        image_count=len(keys),
        images=own,
        labels=labels,
        taught=taught,
        unlabelled=overall.get(UNLABELLED),
        columns=[(name, "share") for name in sharing] + [(k, COUNT) for k in result.objects.kinds],
        time_lapse=time_lapse,
        by_image=by_image,
        by_group=_by_frame([row for row in groups if row["measure"] in ("share", COUNT)], "group"),
        object_measures=_first([row for row in groups if row["measure"].startswith(MEAN)]),
        plots=[_plotted(each, targets) for each in _telling(plots, progress)],
        ranking=_first([row | {"target": targets.get(_key(row))} for row in ranking]),
        overlays=drawn,
        worst=len(worst),
        suspect=sum(row["doubt"] > 0.5 for row in ranking),
        objects=[_counted(result, kind, tables.get(COUNTS, [])) for kind in result.objects.kinds],
        key=[n for n in state.labels.values() if not n.background] or part_legend(result.objects),
        accuracy=result.accuracy(),
        few_examples=len(state.examples) < ENOUGH_MARKS,
        state=state,
        models={name: available_models()[name].description for name in result.models},
        sitting_out=result.sitting_out,
        working_scale=scale_in_words(result.working_scale, state.settings),
        patch_sizes=sorted(
            {result.working_scale.patch_size(image, state.settings.patch_size) for image in own}
        ),
        versions={APP: version(APP), "Python": platform.python_version()}
        | {name: version(name) for name in _LIBRARIES},
    )
    with atomic(path) as file:
        file.write(page.encode(errors="replace"))


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"in_words": in_words, "figure": figure}
    environment.tests["known"] = lambda cell: not math.isnan(number(cell))
    return environment.get_template("report.html")


def _key(row: Row) -> Key:
    return row["image"], row.get("output") or ""


def _first(rows: Sequence[Row]) -> dict[str, Any]:
    return {"rows": rows[:MOST_ROWS], "count": len(rows)}


def _by_frame(rows: Iterable[Row], *by: str) -> dict[str, Any]:
    """Join the rows of all labels and classes, for each frame of the first few images or groups."""
    parts = grouped(
        ({"when": repr(row["time_s"])} | row for row in rows), *by, "t", "when"
    ).values()
    return _first(
        [own[0] | {"of": {(row["name"], row.get("measure")): row for row in own}} for own in parts]
    )


def _counted(result: Result, kind: str, rows: list[Row]) -> dict[str, Any]:
    """Count a class's objects in each frame, for the first few frames."""
    by_frame = grouped((row for row in rows if row["class"] == kind), "t")
    definition = result.state.objects.classes[kind]
    return {
        "name": kind,
        "definition": definition,
        "parts": [part.name for part in definition.parts],
        "frames": [
            (
                sum(row["count"] for row in own),
                sum(row["taught"] for row in own),
                len({_key(row) for row in own if row["count"]}),
            )
            for _, own in sorted(by_frame.items())[:MOST_ROWS]
        ],
    }


def _spread_over(result: Result, keys: list[Key], taken: int) -> list[Key]:
    """Choose images from all over the collection, up to half of them ones with examples."""
    taught, room = {each.image for each in result.state.examples}, MOST_OVERLAYS - taken
    chosen = set(_evenly([key for key in keys if key[0] in taught], room // 2))
    chosen.update(_evenly([key for key in keys if key not in chosen], room - len(chosen)))
    return [key for key in keys if key in chosen]


def _evenly(keys: list[Key], count: int) -> Iterable[Key]:
    return (keys[at] for at in np.linspace(0, len(keys) - 1, min(count, len(keys)), dtype=int))


def _overlay(
    shown: Shown | None, key: Key, doubt: Row | None, doubtful: bool
) -> dict[str, Any] | None:
    if shown is None:
        return None
    result, name, preview = shown
    image = result.state.image(name)
    plane = doubt["plane"] if doubt else image.planes // 2
    # The worst plane of a good stack is often an empty end, which shows none of its labels.
    if not doubtful and plane != image.planes // 2 and image.height * image.width <= MOST_OUTLINED:
        plane, preview = image.planes // 2, ""
    if (labels := unpacked_preview(preview, image)) is not None:
        picture = plane_picture(image, plane)
        pictures = picture, tint(picture, labels, result.state.labels.values())
    else:
        parts = (
            None if result.state.labels or not result.objects.kinds else part_raster(result, name)
        )
        pictures = overlay(result, name, plane, raster=parts)
    if result.objects.kinds and math.prod(image.shape) <= MOST_OUTLINED:
        objects = object_labels(result.objects, name).every(overlay_step(image)).plane(plane)
        pictures = pictures[0], outlined(pictures[1], objects)
    plain, tinted = map(_embedded, pictures)
    about = {"key": key, "image": image, "plane": plane, "doubt": doubt}
    return about | {"plain": plain, "tinted": tinted}


def _telling(plots: Sequence[Plot], progress: Progress) -> Iterable[Plot]:
    for done, plot in enumerate(plots):
        progress("Drawing plots", done, len(plots))
        yield plot


def _plotted(plot: Plot, targets: dict[Key, str]) -> dict[str, Any]:
    few = plot.kind == "histogram" or len(plot.rows) <= MOST_POINTS
    return {
        "plot": plot,
        "svg": _data("image/svg+xml", plot.svg()) if few else None,
        "png": _data("image/png", plot.png()),
        "spots": [(each, targets.get((each.image, each.output))) for each in plot.spots if few],
    }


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
    return _data("image/jpeg", file.getvalue())


def _data(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
