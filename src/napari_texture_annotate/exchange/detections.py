"""Writing objects and their parts as QuPath detections, one each, with their measurements.

QuPath has no 3D objects, so one of a volume is a detection in each of its planes. They share their
`object` number, and the widest has the other measurements.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import shapely

from ..images.pixel_set import PixelSet
from ..objects.detection import Detection
from ..project.finding import ObjectFinder
from ..project.state import Label
from .geojson import feature, label_properties, trace, write_features
from .objects import class_legend, first_planes, numbered_volume, part_legend
from .raster import plane_position
from .tables import PLANE_COLUMNS, Row


def write_objects(path: Path, finder: ObjectFinder, name: str, rows: Iterable[Row]) -> None:
    """Write the objects of an image, given its `object_rows`."""
    legend = class_legend(finder.state)
    classes = dict(zip(finder.state.objects.classes, _detection_classes(legend), strict=True))
    features = (
        _feature(found, found.pixels, classes[found.kind], row)
        for found, row in _with_rows(finder, name, rows)
    )
    write_features(path, features)


def write_parts(path: Path, finder: ObjectFinder, name: str, rows: Iterable[Row]) -> None:
    """Write each part of each object, with that object's number as the measurement `object`."""
    parts = [(k, p.name) for k, each in finder.state.objects.classes.items() for p in each.parts]
    classes = dict(zip(parts, _detection_classes(part_legend(finder)), strict=True))

    def features() -> Iterator[str]:
        for found, row in _with_rows(finder, name, rows):
            for part in (part.name for part in found.definition.parts):
                if pixels := found.part_pixels(part):
                    start = f"{part}:"
                    own = {k.removeprefix(start): v for k, v in row.items() if k.startswith(start)}
                    measured = {"object": row["object"], **own}
                    yield _feature(found, pixels, classes[found.kind, part], measured)

    write_features(path, features())


def _detection_classes(legend: list[Label]) -> list[dict]:
    properties = label_properties(legend)
    return [properties[label.value] | {"objectType": "detection"} for label in legend]


def _with_rows(
    finder: ObjectFinder, name: str, rows: Iterable[Row]
) -> Iterator[tuple[Detection, Row]]:
    planes = first_planes(finder, name)
    found = (each for plane in planes for _, each in numbered_volume(finder, name, plane))
    for whole, row in zip(found, rows, strict=True):
        shared: Row = {
            column: row[column] for column in ("object", "z_first", "z_last") if column in row
        }
        for seen in filter(None, map(whole.at, whole.planes)):
            yield seen, row if seen.plane == whole.plane else shared


def _feature(found: Detection, pixels: PixelSet, properties: dict, row: Mapping[str, Any]) -> str:
    # QuPath's measurements are numbers, and JSON has no NaN.
    measurements = {
        column: int(value) if isinstance(value, bool) else value
        for column, value in row.items()
        if isinstance(value, int | float) and math.isfinite(value) and column not in PLANE_COLUMNS
    }
    outline = shapely.multipolygons([polygon for _, polygon in trace(pixels.mask)])
    placed = shapely.transform(outline, lambda points: points * pixels.step + pixels.origin[::-1])
    position = plane_position(found.source, found.plane)
    return feature(placed, properties | {"measurements": measurements}, position)
