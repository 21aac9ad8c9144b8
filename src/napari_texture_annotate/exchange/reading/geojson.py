"""QuPath's annotations, whose coordinates are (x, y) from the corner of the first pixel."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...images import Image
from ...images.files import reading
from ..legend import NAME_KEY, qupath_class
from .examples import MAX_EXAMPLES, LabelRef, Skipped
from .shapes import POINT, PlacedShape, plane_at
from .text import read_text

MAX_GEOJSON_BYTES = 2**28
_KINDS = {"Point": POINT, "LineString": "path", "Polygon": "polygon"}


def geojson_shapes(
    path: Path, image: Image, label: LabelRef | None, plane: int | None
) -> list[PlacedShape | Skipped]:
    """Read every feature. Those without a class get `label`, or else are left out."""
    return [
        shape
        for number, feature in enumerate(geojson_features(path), 1)
        for shape in feature_shapes(path, feature, number, image, label, plane)
    ]


def geojson_features(path: Path) -> list[Any]:
    with reading(path):
        text = read_text(path, MAX_GEOJSON_BYTES)
        # Counted in the text, since parsing so many takes a minute and gigabytes.
        if (count := text.count('"classification"')) > MAX_EXAMPLES:
            raise InputError(f"it has {count:,} annotations, and the limit is {MAX_EXAMPLES:,}")
        data = json.loads(text)
    features = data.get("features", [data]) if isinstance(data, dict) else data
    if not isinstance(features, list):
        raise InputError(f"Cannot read {path}: it holds no GeoJSON features.")
    return features


def feature_shapes(
    path: Path, feature: Any, number: int, image: Image, label: LabelRef | None, plane: int | None
) -> list[PlacedShape | Skipped]:
    """Read the parts of the feature that has this `number` in its file."""
    place = f"feature {number}"
    try:
        return list(_shapes(feature, place, image, label, plane))
    except InputError:
        raise
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {place} is not valid GeoJSON.") from error


def _shapes(
    feature: dict, place: str, image: Image, label: LabelRef | None, plane: int | None
) -> Iterator[PlacedShape | Skipped]:
    geometry = feature["geometry"] if feature["type"] == "Feature" else feature
    parts = list(_parts(geometry)) if geometry else []
    tag = _tag(feature.get("properties") or {}) or label
    if not parts or tag is None:
        yield Skipped("without a class" if parts else "without a shape", place)
        return
    # QuPath leaves the plane out when it is the first.
    stated = geometry.get("plane") or {}
    position = {"Z": stated.get("z", 0), "T": stated.get("t", 0)}
    index = plane_at(image, position if stated or plane is None else {"plane": plane}, place)
    for kind, (outer, *holes) in parts:
        closed = kind == "polygon" and len(outer) > 1 and (outer[0] == outer[-1]).all()
        yield PlacedShape(place, image, index, tag, kind, outer[:-1] if closed else outer, holes)


def _parts(geometry: dict) -> Iterator[tuple[str, list[NDArray]]]:
    """Yield each simple part's kind, with its outline and then its holes."""
    name = geometry["type"]
    if name == "GeometryCollection":
        for member in geometry["geometries"]:
            yield from _parts(member)
        return
    kind, coordinates = _KINDS[name.removeprefix("Multi")], geometry["coordinates"]
    for part in filter(None, coordinates if name.startswith("Multi") else [coordinates]):
        yield kind, [_vertices(ring) for ring in (part if kind == "polygon" else [part])]


def _vertices(ring: Any) -> NDArray:
    vertices = np.atleast_2d(np.asarray_chkfinite(ring, float))
    if vertices.ndim != 2:
        raise ValueError(vertices.shape)
    return vertices[:, [1, 0]] - 0.5


def _tag(properties: dict) -> LabelRef | None:
    stated = properties.get("classification") or properties.get("class") or properties.get("label")
    if not stated:
        return None
    if not isinstance(stated, dict):
        return LabelRef.of(stated)
    # Derived classes have "names", and QuPath before 0.4 packed the colour into one number.
    name = stated.get("name") or ": ".join(stated.get("names", ()))
    if not name:
        return None
    colour = f"#{bytes(map(int, stated['color'][:3])).hex()}" if "color" in stated else None
    if "colorRGB" in stated:
        colour = f"#{int(stated['colorRGB']) & 0xFFFFFF:06x}"
    own = (properties.get("metadata") or {}).get(NAME_KEY)
    # Unless the annotation has been given another class since we wrote it.
    if own and re.fullmatch(re.escape(qupath_class(own)) + r"( \(\d+\))?", str(name)):
        name = own
    measurements = properties.get("measurements")
    value = measurements.get("Label value") if isinstance(measurements, dict) else None
    return LabelRef(str(name), int(value) if value else None, colour)
