"""Plots of a study's tables, fit for a paper's figure."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..atomic import atomic
from ..errors import InputError, unknown
from . import units
from .filenames import safe_name
from .groups import (
    COUNT,
    IMAGE_KEYS,
    MEAN,
    Spread,
    by_group,
    group_rows,
    image_rows,
    object_measures,
    values_of,
)
from .plot_style import (
    MARGINS,
    POINTS,
    add_legend,
    line_styles,
    name_groups,
    plain_axes,
    shortened,
    text_style,
)
from .tables import OBJECTS, SIZES, UNLABELLED, Row, Tables, grouped, number
from .units import in_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

KINDS = ("groups", "histogram", "time")
COLUMN, PAGE = (85.0, 65.0), (180.0, 65.0)
"""The width and height of a figure in one column of a journal and across both, in millimetres."""
MOST_GROUPS, MOST_KEYS = 400, 12
MOST_BINS, MOST_NAMES = 60, 6
MOST_TIME_POINTS = 5000
"""Past this, a plot over time leaves out the single images and shows the groups alone."""
_Points = list[tuple[Row, tuple[float, float]]]


class Spot(NamedTuple):
    """Where an image's point is drawn, as parts of the figure's width and height from top left."""

    image: str
    output: str
    frame: int
    words: str
    """Such as "a.tif: 12.5%"."""
    x: float
    y: float


@dataclass(frozen=True, eq=False)
class Plot:
    """One `measure` of the label or class `name`.

    `rows` are those of `image_rows`, or for a histogram those of the table of objects.
    """

    kind: str
    name: str
    measure: str
    rows: Sequence[Row]
    frame: int | None = None
    """The one that is shown of a time-lapse."""
    size: tuple[float, float] = COLUMN
    """It grows taller if the groups' names need more lines."""

    @classmethod
    def of(
        cls,
        tables: Tables,
        measure: str,
        name: str | None = None,
        kind: str = "groups",
        frame: int = 0,
        images: Sequence[Row] | None = None,
    ) -> Plot:
        """Choose the rows to plot. `images` are the `image_rows` of the tables, if at hand."""
        if kind not in KINDS:
            raise unknown("kind of plot", kind, KINDS)
        images = image_rows(tables) if images is None else images
        known = measures_of(images)
        if kind == "histogram":
            known = {each: names for each, names in known.items() if each.startswith(MEAN)}
        if measure not in known and (measure := MEAN + measure) not in known:
            what = "object measure" if kind == "histogram" else "measure"
            raise unknown(what, measure.removeprefix(MEAN), known)
        if (name := known[measure][0] if name is None else name) not in known[measure]:
            raise unknown(f"label or class with a {measure}", name, known[measure])
        rows = [row for row in images if row["name"] == name]
        time_lapse = any(row["t"] for row in rows)
        if kind == "time" and not time_lapse:
            raise InputError("A curve over time needs images of several frames.")
        if kind == "histogram":
            measure = measure.removeprefix(MEAN)
            rows = [row for row in tables[OBJECTS] if row.get("class") == name]
        rows = [row for row in rows if kind == "time" or row.get("t") == frame]
        if not (rows := [row for row in rows if math.isfinite(number(row.get(measure)))]):
            raise InputError(f"{name!r} has no {in_words(measure)} in frame {frame}.")
        limit = MOST_GROUPS if kind == "groups" else MOST_KEYS
        if (groups := len(grouped(rows, "group"))) > limit:
            raise InputError(f"{groups:,} groups are too many for this plot; the limit is {limit}.")
        shown = frame if time_lapse and kind != "time" else None
        return cls(kind, name, measure, rows, shown, COLUMN if groups <= MOST_KEYS else PAGE)

    @property
    def caption(self) -> str:
        """Say what the marks stand for, as a figure's legend must."""
        return {
            "groups": "Each point is an image. Bars are the mean and the standard deviation.",
            "histogram": "The objects of each group's images are pooled.",
            "time": "Thin lines are images. Bold lines are the groups' means, and bands their "
            "standard deviations.",
        }[self.kind]

    @property
    def figure(self) -> Figure:
        """The matplotlib figure, which you may change before you `save`."""
        return self._drawn[0]

    @property
    def spots(self) -> list[Spot]:
        from .drawing import LOCK

        figure, points = self._drawn
        with LOCK:
            to_figure = figure.axes[0].transData + figure.transFigure.inverted()
            places = to_figure.transform(np.reshape([at for _, at in points], (-1, 2))).tolist()
        return [
            Spot(row["image"], row.get("output", ""), row["t"], self._words(row), x, 1 - y)
            for (row, _), (x, y) in zip(points, places, strict=True)
        ]

    @property
    def stem(self) -> str:
        """A name for its file."""
        return safe_name(f"{self.name} {self.measure} {self.kind}")

    def _words(self, row: Row) -> str:
        return f"{row['image']}: {units.figure(row[self.measure], self.measure)}"

    def svg(self) -> bytes:
        from . import drawing

        with drawing.LOCK:
            return drawing.to_svg(self.figure)

    def png(self, dpi: float | None = None) -> bytes:
        from . import drawing

        with drawing.LOCK:
            return drawing.to_png(self.figure, dpi or drawing.PRINT_DPI)

    def save(self, path: str | PathLike) -> None:
        """Write SVG, whose words can be edited, or PNG at 300 dpi, as the path's ending says."""
        formats = {".svg": self.svg, ".png": self.png}
        if (suffix := Path(path).suffix.lower()) not in formats:
            raise unknown("kind of picture", suffix, formats)
        content = formats[suffix]()
        with atomic(path) as file:
            file.write(content)

    @cached_property
    def _drawn(self) -> tuple[Figure, _Points]:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        from .drawing import LOCK

        parts = grouped(by_group(self.rows), "group")
        unnamed = "all images" if len(parts) == 1 else "(none)"
        groups = {str(group or unnamed): own for (group,), own in parts.items()}
        draw = {"groups": self._points, "histogram": self._histogram, "time": self._curves}
        with LOCK:
            figure = Figure(
                (self.size[0] / 25.4, self.size[1] / 25.4), facecolor="white", layout="constrained"
            )
            FigureCanvasAgg(figure)
            axes = plain_axes(figure)
            frame = "" if self.frame is None else f", frame {self.frame}"
            axes.set_title(shortened(self.name) + frame, **text_style(POINTS + 1))
            points = draw[self.kind](axes, groups)
            # Laid out once, so that every format and the `spots` agree.
            figure.draw_without_rendering()
            figure.set_layout_engine("none")
        return figure, points

    def _points(self, axes: Axes, groups: Mapping[str, list[Row]]) -> _Points:
        points: _Points = []
        room = (self.size[0] - MARGINS) / len(groups)
        size = float(np.clip(40 / math.sqrt(len(self.rows)), 2, 5))
        span = np.ptp(np.append(self._values(self.rows), 0))
        for at, (rows, style) in enumerate(zip(groups.values(), line_styles(), strict=False)):
            values = self._values(rows)
            xs, (n, mean, std) = at + _swarm(values, span), Spread.of(values)
            axes.plot(xs, values, "o", ms=size, mew=0, alpha=0.75, c=style["color"], clip_on=False)
            axes.plot([at - 0.3, at + 0.3], [mean, mean], c="black", lw=1.2)
            if n > 1:
                width, cap = min(0.8, room / 3), min(3, room / 4)
                axes.errorbar(at, mean, std, c="black", lw=width, capsize=cap, mew=width, zorder=3)
            points += zip(rows, zip(xs, values, strict=True), strict=True)
        axes.set_xlim(-0.6, len(groups) - 0.4)
        name_groups(axes, {group: len(rows) for group, rows in groups.items()}, room)
        self._measure_upwards(axes)
        return points

    def _histogram(self, axes: Axes, groups: Mapping[str, list[Row]]) -> _Points:
        edges, keys = _bin_edges(self._values(self.rows)), {}
        for (group, rows), style in zip(groups.items(), line_styles(), strict=False):
            percent = 100 * np.histogram(self._values(rows), edges)[0] / len(rows)
            if len(groups) <= 3:
                axes.stairs(percent, edges, fill=True, color=style["color"], alpha=0.2, lw=0)
            keys[f"{group} ({len(rows):,} objects)"] = axes.stairs(percent, edges, **style)
        axes.set_xlabel(in_words(self.measure), **text_style())
        axes.set_ylabel("Objects (%)", **text_style())
        add_legend(axes, keys)
        return []

    def _curves(self, axes: Axes, groups: Mapping[str, list[Row]]) -> _Points:
        timed = not any(math.isnan(row["time_s"]) for row in self.rows)
        points: _Points = []
        clock, keys = "time_s" if timed else "t", {}
        for (group, rows), style in zip(groups.items(), line_styles(), strict=False):
            films = grouped(rows, "output", "image").values()
            for film in films if len(self.rows) <= MOST_TIME_POINTS else ():
                xs, ys = values_of(film, clock), self._values(film)
                axes.plot(xs, ys, "o-", ms=2, mew=0, lw=0.5, alpha=0.55, c=style["color"])
                points += zip(film, zip(xs, ys, strict=True), strict=True)
            keyed = [{key: row[key] for key in (*IMAGE_KEYS, self.measure)} for row in rows]
            keyed = keyed if timed else [row | {"time_s": math.nan} for row in keyed]
            summary = sorted((row[clock], row["mean"], row["std"]) for row in group_rows(keyed))
            xs, mean, std = np.transpose(summary) * [[1], [self._scale], [self._scale]]
            axes.fill_between(xs, mean - std, mean + std, color=style["color"], alpha=0.15, lw=0)
            (keys[f"{group} (n = {len(films):,})"],) = axes.plot(xs, mean, **style)
        axes.set_xlabel("Time (s)" if timed else "Frame", **text_style())
        axes.locator_params("x", integer=not timed)
        self._measure_upwards(axes)
        add_legend(axes, keys)
        return points

    def _measure_upwards(self, axes: Axes) -> None:
        axes.set_ylabel(in_words(self.measure), **text_style())
        if (values := self._values(self.rows)).min() >= 0:
            # From zero, so that no difference looks larger than it is.
            axes.set_ylim(0, 1.04 * axes.dataLim.y1 if values.any() else 1)
        axes.locator_params("y", integer=self.measure == COUNT)

    @property
    def _scale(self) -> int:
        return 100 if self.measure == "share" else 1

    def _values(self, rows: Sequence[Row]) -> np.ndarray:
        return values_of(rows, self.measure) * self._scale


def measures_of(images: Sequence[Row]) -> dict[str, list[str]]:
    """Return each measure in `image_rows`, with the labels or classes that have it."""
    names: dict[str, dict[str, None]] = {}
    for row in images:
        for column, cell in row.items():
            if column not in IMAGE_KEYS and not math.isnan(number(cell)):
                names.setdefault(column, {})[row["name"]] = None
    return {column: list(own) for column, own in names.items()}


def kinds_for(measure: str, images: Sequence[Row]) -> list[str]:
    """Return the kinds of plot that a measure in `image_rows` has, the most telling first."""
    kinds = ["time"] if any(row["t"] for row in images) else []
    return [*kinds, "groups", *(["histogram"] if measure.startswith(MEAN) else [])]


def usual_plots(tables: Tables, images: Sequence[Row], histograms: Iterable[str]) -> list[Plot]:
    """Return a few plots of shares, volumes, counts and sizes, and the `histograms` asked for."""
    known = measures_of(images)
    size = next((MEAN + each for each in reversed(SIZES) if MEAN + each in known), "")
    wishes = [(MEAN + each.removeprefix(MEAN), "histogram") for each in histograms]
    columns = object_measures(next(iter(tables.get(OBJECTS, ())), ()))
    for measure in (each.removeprefix(MEAN) for each, _ in wishes if each not in known):
        if columns and measure not in columns:
            raise unknown("object measure", measure, columns)
    extent = next((each for each in reversed(SIZES) if each in known), "")
    # A label that has only the background beside it has all of the share.
    rivals = len(set(known.get("share", ())) - {UNLABELLED}) > 1
    lone = not rivals and known.get("share") != known.get("pixels")
    of_labels = [extent] if lone else ["volume_um3", "share"]
    usual = [(size, "histogram")]
    if any(row["t"] for row in images):
        usual += [(each, "time") for each in (size, COUNT, *of_labels)]
    elif len(grouped(images, "image", "output")) > 1:
        usual += [(each, "groups") for each in (size, COUNT, *of_labels)]
    background = {*known.get("pixels", ())} - {*known.get("share", ())}
    plots, unwanted = [], {UNLABELLED, *background}
    for measure, kind in dict.fromkeys([*reversed(usual), *wishes]):
        for name in [name for name in known.get(measure, ()) if name not in unwanted][:MOST_NAMES]:
            with suppress(InputError):  # Too many groups, or no objects in the first frame.
                plots.append(Plot.of(tables, measure, name, kind, images=images))
    return plots


def _swarm(values: np.ndarray, span: float) -> np.ndarray:
    """Return sideways offsets that set points of like height side by side."""
    levels = np.round(25 * values / (span or 1))
    offsets = np.zeros(len(values))
    for level in np.unique(levels):
        (own,) = np.nonzero(levels == level)
        offsets[own] = np.arange(len(own)) - (len(own) - 1) / 2
    return offsets * min(0.1, 0.35 / max(offsets.max(), 1))


def _bin_edges(values: np.ndarray) -> np.ndarray:
    """Return about the root of n bins. For whole numbers, each holds equally many of them."""
    bins = min(math.ceil(math.sqrt(len(values))) + 2, MOST_BINS)
    if (values != values.round()).any():
        return np.histogram_bin_edges(values, bins)
    width = math.ceil((np.ptp(values) + 1) / bins)
    return np.arange(values.min() - 0.5, values.max() + width, width)
