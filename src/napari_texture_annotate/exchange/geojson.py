"""Writing labels as QuPath annotations, with outlines exactly on the pixels' edges."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from skimage import measure

from ..errors import InputError
from ..parallel import Progress, silent
from ..project.state import Label
from .filenames import numbered
from .legend import NAME_KEY, qupath_class, rgb
from .raster import Raster, RasterTile, plane_position


def write_geojson(path: Path, raster: Raster, progress: Progress = silent) -> None:
    """Write one annotation for each connected region of each plane, holes included.

    Pixels that touch at a corner are connected, so a slanted line is one annotation.
    """
    if not raster.legend:
        raise InputError("GeoJSON holds labels with values up to 65,535: use OME-TIFF or OME-Zarr.")
    properties = label_properties(raster.legend)
    features = (
        feature(polygon, properties[value], plane_position(raster.image, plane))
        for plane, tiles in groupby(raster.tiles(progress), lambda tile: tile.plane)
        for value, polygon in _regions(tiles)
    )
    write_features(path, features)


def write_features(path: Path, features: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        file.writelines((",\n" if n else "\n") + each for n, each in enumerate(features))
        file.write("\n]}\n")


def label_properties(legend: Sequence[Label]) -> dict[int, dict]:
    """Return by value what QuPath is told of each label. No two get one class."""
    by_value: dict[int, dict] = {}
    taken: set[str] = set()
    # Names that QuPath takes as they are come first, and so stay.
    for label in sorted(legend, key=lambda label: qupath_class(label.name) != label.name):
        name = next(each for each in numbered(qupath_class(label.name)) if each not in taken)
        taken.add(name)
        by_value[label.value] = {
            "objectType": "annotation",
            "classification": {"name": name, "color": rgb(label)},
            "measurements": {"Label value": label.value},
        }
        if name != label.name:
            by_value[label.value]["metadata"] = {NAME_KEY: label.name}
    return by_value


def feature(shape: shapely.Geometry, properties: dict, position: dict[str, int]) -> str:
    """Return the JSON of a polygon or a multipolygon, whose corners are whole numbers."""
    polygons = [
        [shapely.get_coordinates(ring).astype(int).tolist() for ring in shapely.get_rings(polygon)]
        for polygon in shapely.get_parts(shapely.orient_polygons(shape))
    ]
    geometry: dict[str, object] = (
        {"type": "Polygon", "coordinates": polygons[0]}
        if len(polygons) == 1
        else {"type": "MultiPolygon", "coordinates": polygons}
    )
    if position:
        geometry["plane"] = {"c": -1, "z": position.get("Z", 0), "t": position.get("T", 0)}
    whole = {"type": "Feature", "geometry": geometry, "properties": properties}
    return json.dumps(whole, separators=(",", ":"))


def _regions(tiles: Iterable[RasterTile]) -> Iterator[tuple[int, shapely.Geometry]]:
    """Trace the tiles of one plane, and join the regions that their borders cut."""
    cut = defaultdict(list)
    for tile in tiles:
        rows, columns = tile.window
        border = (columns.start, rows.start, columns.stop, rows.stop)
        numbers, count = measure.label(tile.values, return_num=True)
        values, faces = np.zeros(count + 1, int), defaultdict(list)
        values[numbers] = tile.values
        for number, polygon in trace(numbers, (columns.start, rows.start)):
            faces[number].append(polygon)
        for number, polygons in faces.items():
            value, region = int(values[number]), shapely.multipolygons(polygons)
            if np.equal(region.bounds, border).any():
                cut[value].append(region)
            else:
                yield value, region
    for value, pieces in cut.items():
        pairs = shapely.STRtree(pieces).query(pieces, "intersects")
        touching = coo_array((np.ones(pairs.shape[1]), pairs), (len(pieces), len(pieces)))
        joined = defaultdict(list)
        for number, piece in zip(connected_components(touching)[1], pieces, strict=True):
            joined[number].append(piece)
        for group in joined.values():
            yield value, shapely.union_all(group)


def trace(
    labels: NDArray, corner: tuple[int, int] = (0, 0)
) -> Iterator[tuple[int, shapely.Polygon]]:
    """Outline each piece of a 2D array, joined by sides, whose pixels start at `corner` (x, y)."""
    padded = np.pad(labels, 1)
    # For each pixel corner: whether an edge between different values leaves it in that direction.
    right, down = padded[:-1, 1:] != padded[1:, 1:], padded[1:, :-1] != padded[1:, 1:]
    left, up = padded[:-1, :-1] != padded[1:, :-1], padded[:-1, :-1] != padded[:-1, 1:]
    turns = (left | right) & (up | down)
    lines = np.concatenate([_runs(turns, right)[..., ::-1], _runs(turns.T, down.T)])
    faces = shapely.get_parts(shapely.polygonize(shapely.linestrings(lines + corner)))
    xs, ys = (shapely.get_coordinates(shapely.point_on_surface(faces)) - corner).astype(int).T
    values = labels[ys, xs]
    return zip(values[values > 0].tolist(), faces[values > 0], strict=True)


def _runs(turns: NDArray[np.bool_], onward: NDArray[np.bool_]) -> NDArray:
    """Return the straight edges along rows, each from one turn to the next, as (n, 2, 2)."""
    points = np.argwhere(turns)
    starts = np.flatnonzero(onward[turns])
    return np.stack([points[starts], points[starts + 1]], axis=1)
