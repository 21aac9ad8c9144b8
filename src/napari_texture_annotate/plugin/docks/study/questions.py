"""What the Measure tab asks of a result, and the answer that a job works out for it."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

from ....errors import InputError
from ....parallel import Progress
from .plot_view import Drawing, Room

if TYPE_CHECKING:
    from ....exchange.tables import Row, Tables
    from ....project.result import Result
    from ....project.state import State

KINDS = {"groups": "By group", "histogram": "Histogram", "time": "Over time"}


class Question(NamedTuple):
    """`measure`, `name` and `kind` are wishes, which give way to the first that there is."""

    state: State
    images: tuple[str, ...]
    view: str
    measure: str
    name: str = ""
    kind: str = ""
    frame: int = 0
    room: Room | None = None


@dataclass(frozen=True)
class Answer:
    state: State
    images: tuple[str, ...]
    tables: Tables
    """All that has been measured of these images, which the next question may use."""
    measure: str
    measures: dict[str, str]
    names: dict[str, str] = field(default_factory=dict)
    kinds: dict[str, str] = field(default_factory=dict)
    """These three are what the menus offer, each with its caption."""
    rows: list[Row] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    whole: list[Row] = field(default_factory=list)
    """The table with all of its measures, which "Save" writes as `file`."""
    file: str = ""
    drawing: Drawing | None = None
    note: str = ""


def answer(asked: Question, last: Answer | None, result: Result, progress: Progress) -> Answer:
    from ....exchange.groups import image_rows
    from ....exchange.measuring import measures_in, tables_for, tables_of
    from ....exchange.units import in_words

    measures = {each: in_words(each) for each in measures_in(result, asked.images)}
    measure = asked.measure if asked.measure in measures else next(iter(measures), "")
    same = last and (last.state, last.images) == (result.state, asked.images)
    tables = dict(last.tables if last and same else {})
    if missing := [name for name in tables_for(measure) if name not in tables]:
        tables |= tables_of(result, asked.images, missing, progress)
    found = Answer(result.state, asked.images, tables, measure, measures)
    if not measures:
        return replace(found, note="Teach a class some objects, and their counts appear here.")
    images = image_rows({name: tables.get(name, []) for name in tables_for(measure)})
    return _plotted(found, asked, images) if asked.room else _tabulated(found, asked.view, images)


def _tabulated(found: Answer, view: str, images: list[Row]) -> Answer:
    from ....exchange.groups import group_rows
    from ....exchange.tables import SIZES, UNLABELLED, number

    def known(column: str) -> bool:
        return not any(math.isnan(number(row.get(column))) for row in images)

    measure = found.measure
    unused = view != "here" and not any(r.get("pixels") for r in images if r["name"] == UNLABELLED)
    hidden = UNLABELLED if unused else None
    clock = ["time_s" if known("time_s") else "t"] if any(row["t"] for row in images) else []
    if view == "group":
        whole = group_rows(images)
        rows = [row for row in whole if row["measure"] == measure and row["name"] != hidden]
        columns, note = ["group", *clock, "name", "n", "mean", "std"], "n counts images."
        return replace(found, rows=rows, columns=columns, whole=whole, file="groups.csv", note=note)
    size = [next(filter(known, reversed(SIZES)))] if measure == "share" else []
    columns = [*(["image"] if view == "image" else []), *clock, "name", measure, *size]
    rows = [row for row in images if row["name"] != hidden]
    return replace(found, rows=rows, columns=columns, whole=images, file="images.csv")


def _plotted(found: Answer, asked: Question, images: list[Row]) -> Answer:
    from ....exchange.plots import Plot, kinds_for, measures_of

    assert asked.room
    names = {name: name for name in measures_of(images).get(found.measure, ())}
    kinds = {kind: KINDS[kind] for kind in kinds_for(found.measure, images)}
    found = replace(found, names=names, kinds=kinds)
    if not names:
        return replace(found, note="No objects were found, so there is nothing to plot.")
    name = asked.name if asked.name in names else None
    kind = asked.kind if asked.kind in kinds else next(iter(kinds))
    try:
        plot = Plot.of(found.tables, found.measure, name, kind, asked.frame, images)
    except InputError as error:
        return replace(found, note=str(error))
    return replace(found, drawing=Drawing.of(plot, asked.room), note=plot.caption)
