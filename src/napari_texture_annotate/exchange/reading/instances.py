"""Objects that another program outlined: masks with a number for each, or QuPath's shapes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ...errors import InputError
from ...images import Image, open_image
from ...images.formats import is_zarr
from ...images.pixel_set import PixelSet
from ...images.rasterising import rasterise
from ...objects.pixels import frame, union
from .examples import MAX_EXAMPLES, MAX_MASK_BYTES, LabelRef, Skipped
from .files import annotation_files, is_geojson
from .geojson import feature_shapes, geojson_features
from .label_files import LabelFile, label_image_in, open_label_file, target_plane, value_tiles
from .matching import OBJECT_ROLE, pair_files
from .shapes import PlacedShape

Sources = Mapping[str, Any] | Iterable[str | PathLike] | str | PathLike
"""Files named after the images, or their folders; or an array or a file by image name."""

_UNREADABLE = {
    ".npy": "is Cellpose's pickle, which could run any code if it were opened. Save the masks as "
    "PNG or TIFF instead: File > Save masks as PNG/tif, or --save_tif on its command line.",
    ".zip": "may hold ImageJ's outlines, which are not read. Save a label image instead.",
}
_DETECTIONS = ("detection", "cell")
_UNCLASSIFIED = LabelRef("")


class Instance(NamedTuple):
    number: int
    """Its value in a mask, or its place among a GeoJSON file's features, from 1."""
    pixels: PixelSet
    kind: str | None = None
    """The class that the file gives it."""
    nucleus: PixelSet | None = None
    """Of one of QuPath's cells."""


Instances = dict[int, list[Instance]]
"""By plane, for each plane that a file speaks for, even if that has none."""


def instance_sources(
    images: Mapping[str, Image], sources: Sources
) -> tuple[dict[str, list[Any]], list[Path]]:
    """Return the files or the array of each image, and the files that are named after none."""
    if isinstance(sources, Mapping):
        return {name: [source] for name, source in sources.items()}, []
    listed = [sources] if isinstance(sources, str | PathLike) else sources
    paths = [Path(each).expanduser() for each in listed]
    for path in paths:
        _check_readable(path)
    files = dict.fromkeys(file for path in paths for file in annotation_files(path))
    paired, unmatched = pair_files(images, files, "objects", OBJECT_ROLE)
    if not paired:
        for folder in (path for path in paths if path.is_dir() and not is_zarr(path)):
            for pickled in folder.rglob("*_seg.npy"):
                _check_readable(pickled)
        raise InputError("No mask or GeoJSON is named after any of the images.")
    return dict(paired), unmatched


def read_instances(image: Image, sources: Iterable[Any]) -> Instances:
    """Read an image's objects from arrays and files, each of which may be for one plane."""
    found: Instances = {}
    for source in sources:
        if not isinstance(source, str | PathLike):
            found |= _of_masks(LabelFile(open_image(source, name="The masks")), image)
        elif is_geojson(path := _check_readable(Path(source))):
            found |= _of_geojson(path, image)
        else:
            found |= _of_masks(open_label_file(label_image_in(path)), image)
    return found


def _check_readable(path: Path) -> Path:
    if why := _UNREADABLE.get(path.suffix.lower()):
        raise InputError(f"{path.name} {why}")
    return path


def _of_masks(file: LabelFile, image: Image) -> Instances:
    own, found = file.fitted(image).image, {}
    for index in range(own.planes):
        pieces = defaultdict(list)
        for values, origin in value_tiles(own, index):
            for value, pixels in _pieces(values, origin, 1, own.name):
                pieces[value].append(pixels)
            _check_count(len(pieces), own.name)
        _check_boxes((frame(each) for each in pieces.values()), own.name)
        objects = {value: union(each) for value, each in sorted(pieces.items())}
        if len(objects) == 1:  # A plain mask, whose objects are its connected regions.
            [whole] = objects.values()
            regions = ndimage.label(whole.mask, np.ones((3, 3)))[0]
            if regions.max() > 1:
                objects = dict(_pieces(regions, whole.origin, whole.step, own.name))
        plane = target_plane(own, index, image, None)
        found[plane] = [Instance(*each) for each in objects.items()]
    return found


def _pieces(
    values: NDArray, origin: tuple[int, int], step: int, name: str
) -> Iterator[tuple[int, PixelSet]]:
    """Yield the pixels of each value but 0, in one pass however many there are."""
    distinct = np.unique(values[values != 0])
    if (bad := distinct[(distinct < 0) | (distinct % 1 != 0)]).size:
        raise InputError(
            f"{name} holds the value {bad[0]:g}, but masks have a whole number from 1 for each "
            "object, and 0 for none."
        )
    _check_count(len(distinct), name)
    ranks = distinct.searchsorted(values, side="right")
    boxes = ndimage.find_objects(ranks)
    _check_boxes(boxes, name)
    for rank, (value, box) in enumerate(zip(distinct.tolist(), boxes, strict=True), 1):
        corner = origin[0] + box[0].start * step, origin[1] + box[1].start * step
        if pixels := PixelSet.crop(ranks[box] == rank, corner, step):
            yield int(value), pixels


def _check_count(count: int, name: str) -> None:
    if count > MAX_EXAMPLES:
        raise InputError(f"{name} has over {MAX_EXAMPLES:,} objects in a plane, the limit.")


def _check_boxes(boxes: Iterable[tuple[slice, ...]], name: str) -> None:
    if sum((y.stop - y.start) * (x.stop - x.start) for y, x in boxes) > MAX_MASK_BYTES:
        raise InputError(
            f"The boxes of the objects in {name} cover over {MAX_MASK_BYTES:,} pixels, the limit. "
            "Is it a mask, with one value for each object?"
        )


def _of_geojson(path: Path, image: Image) -> Instances:
    features = geojson_features(path)
    _check_count(len(features), path.name)
    # QuPath exports the annotation in which it detected cells along with them.
    detected = any(map(_is_detection, features))
    found: Instances = {0: []} if image.planes == 1 else {}
    for number, feature in enumerate(features, 1):
        if detected and not _is_detection(feature):
            continue
        shapes = feature_shapes(path, feature, number, image, _UNCLASSIFIED, None)
        if not (outlined := _outlined(shapes)):
            continue
        first, pixels = outlined
        inner = {"type": "Feature", "geometry": feature.get("nucleusGeometry")}
        nucleus = _outlined(feature_shapes(path, inner, number, image, first.label, first.plane))
        instance = Instance(
            number, pixels, first.label.name or None, nucleus[1] if nucleus else None
        )
        found.setdefault(first.plane or 0, []).append(instance)
    if features and not any(found.values()):
        raise InputError(f"{path.name} outlines no object inside image {image.name!r}.")
    return found


def _is_detection(feature: Any) -> bool:
    properties = feature.get("properties") if isinstance(feature, dict) else None
    stated = properties if isinstance(properties, dict) else {}
    return stated.get("objectType", stated.get("object_type")) in _DETECTIONS


def _outlined(shapes: Iterable[PlacedShape | Skipped]) -> tuple[PlacedShape, PixelSet] | None:
    """Return the first of one feature's polygons, and the pixels of them all."""
    polygons = [
        each
        for each in shapes
        if isinstance(each, PlacedShape) and each.kind == "polygon" and each.plane is not None
    ]
    drawn = (
        rasterise(each.kind, each.vertices, each.image.sizes[0], each.holes) for each in polygons
    )
    sets = [pixels for pixels in drawn if pixels]
    return (polygons[0], union(sets)) if sets else None
