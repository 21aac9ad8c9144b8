"""Tables of points (image, y, x, label), and the CSV files of napari's Points and Shapes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from ...errors import InputError
from ...images import Image
from ...images.formats.units import micrometres
from ...images.rasterising import KINDS
from ..filenames import folded
from .csv_tables import Row, Table, read_table
from .examples import LabelRef, Skipped
from .matching import Matcher
from .shapes import POINT, PlacedShape, napari_shape, plane_at

_ANSWERS = {
    **dict.fromkeys(("1", "true", "yes", "y", "x", "wahr", "vrai"), True),
    **dict.fromkeys(("0", "false", "no", "n", "", "falsch", "faux"), False),
}


def table_shapes(
    path: Path,
    images: Mapping[str, Image],
    default_image: Callable[[], Image],
    label: LabelRef | None,
    plane: int | None,
) -> list[PlacedShape | Skipped]:
    """Read a table. `default_image`, `label` and `plane` stand in for columns that it lacks."""
    table = read_table(path)
    napari = not {"y", "x"} <= table.units.keys()
    if label is None and "label" not in table.units:
        if not napari:
            raise InputError(f"{path.name} has no column named label or class.")
        label = LabelRef(path.stem)  # napari names the file after its layer.
    named, default_image = cache(Matcher(images).named), cache(default_image)

    def about(row: Row) -> tuple[Image, LabelRef]:
        name, text = row.cells.get("image"), row.cells.get("label")
        if name == "":
            raise table.error(row, "names no image")
        image = named(name) if name else default_image()
        if image is None:
            raise table.error(row, f"names the image {name!r}, which is not among those given")
        if not (tag := LabelRef.of(text) if text else label):
            raise table.error(row, "has no label")
        return image, tag

    largest = max(max(image.height, image.width) for image in images.values())
    placed = (_napari_shapes if napari else _points)(table, about, plane, largest)
    return [*placed, *(Skipped("line(s) of remarks", f"line {n}") for n in table.remarks)]


About = Callable[[Row], tuple[Image, LabelRef]]


def _points(table: Table, about: About, plane: int | None, largest: int) -> Iterator[PlacedShape]:
    depths = [c for c in ("plane", "Z", "T") if any(row.cells.get(c) for row in table.rows)]
    numbers = table.numbers(["y", "x", *depths], np.inf if table.units["y"] else largest)
    for row, values in zip(table.rows, numbers, strict=True):
        (image, tag), place = about(row), f"line {row.line}"
        y, x = (_in_pixels(table, row, image, axis, values[axis]) for axis in "yx")
        position = {axis: values[axis] for axis in depths}
        if not position and plane is not None:
            position = {"plane": plane}
        negative = _ANSWERS.get(folded(row.cells.get("negative", "")))
        if negative is None:
            raise table.error(row, f"has {row.cells['negative']!r} for negative: write yes or no")
        index = plane_at(image, position, f"{place} of {table.path.name}, with no plane column,")
        yield PlacedShape(place, image, index, tag, POINT, np.floor([[y, x]]), negative=negative)


def _in_pixels(table: Table, row: Row, image: Image, axis: str, value: float) -> float:
    unit = micrometres(1, table.units[axis])
    if unit is None:
        return value
    if image.pixel_size is None:
        raise table.error(row, f"is in {table.units[axis]}, but {image.name!r} has no pixel size")
    return value * unit / image.pixel_size["yx".index(axis)]


def _napari_shapes(
    table: Table, about: About, plane: int | None, largest: int
) -> Iterator[PlacedShape]:
    axes = sorted(column for column in table.units if column.startswith("axis-"))
    shapes = "shape" in table.units or "vertex" in table.units
    if shapes and not {"index", "shape"} <= table.units.keys():
        raise InputError(
            f"{table.path.name} needs the columns index and shape-type for its shapes."
        )
    # Tables get pasted under one another, and sorted, so an index alone does not name a shape.
    groups: dict[object, list[tuple[Row, dict[str, float]]]] = {}
    order = ["vertex"] if "vertex" in table.units else []
    for row, values in zip(table.rows, table.numbers([*axes, *order], largest), strict=True):
        key = (row.cells["index"], *about(row)) if shapes else row.line
        groups.setdefault(key, []).append((row, values))
    for group in groups.values():
        if order:
            group.sort(key=lambda vertex: vertex[1]["vertex"])
            for (_, before), (row, values) in pairwise(group):
                if before["vertex"] == values["vertex"]:
                    raise table.error(row, "repeats a vertex: give each shape an index of its own")
        row = group[0][0]
        kind = folded(row.cells["shape"]) if shapes else POINT
        if shapes and kind not in KINDS:
            raise table.error(row, f"has the shape type {kind!r}, not one of {', '.join(KINDS)}")
        coordinates = [[values[axis] for axis in axes] for _, values in group]
        yield napari_shape(f"line {row.line}", *about(row), kind, coordinates, plane)
