"""Objects that another program outlined: masks with a number for each, or QuPath's shapes."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ...errors import InputError
from ...features.grid import length
from ...images import Image, open_image
from ...images.formats import is_zarr
from ...images.pixel_set import PixelSet
from ...images.rasterising import rasterise
from ...objects.pixels import frame, pieces, union
from ...objects.voxels import VoxelSet, volumes_of
from .examples import MAX_EXAMPLES, MAX_MASK_BYTES, LabelRef, Skipped
from .files import annotation_files, is_geojson
from .geojson import feature_shapes, geojson_features
from .label_files import LabelFile, label_image_in, open_label_file, target_plane, value_tiles
from .matching import OBJECT_ROLE, pair_files
from .shapes import PlacedShape
from .solids import as_solids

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
    pixels: Any
    """A `PixelSet` or, for an object of a volume, a `VoxelSet`."""
    kind: str | None = None
    """The class that the file gives it."""
    nucleus: Any = None
    """Of one of QuPath's cells."""


Instances = dict[int, list[Instance]]
"""By plane, for each plane that a file speaks for, even if that has none. The objects of a
volume are under its first plane."""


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


def read_instances(image: Image, sources: Iterable[Any], *, solid: bool = False) -> Instances:
    """Read an image's objects from arrays and files, each of which may be for one plane.

    With `solid`, the image is a volume, and an object may span planes.
    """
    found: Instances = {}
    masked = set()
    for source in sources:
        if not isinstance(source, str | PathLike):
            own = _of_masks(LabelFile(open_image(source, name="The masks")), image)
        elif is_geojson(path := _check_readable(Path(source))):
            found |= _of_geojson(path, image)
            continue
        else:
            own = _of_masks(open_label_file(label_image_in(path)), image)
        found |= own
        masked |= set(own)
    for planes in volumes_of(image) if solid else ([plane] for plane in masked):
        if not masked.isdisjoint(planes):
            found |= _regions({plane: found.get(plane) for plane in planes}, image.name)
    return as_solids(image, found) if solid else found


def _regions(own: Mapping[int, list[Instance] | None], name: str) -> Instances:
    """Number the connected regions of a plane or a volume, if its mask has only one value."""
    if len({each.number for some in own.values() for each in some or ()}) != 1:
        return {}
    planes = list(own)
    whole = VoxelSet.stacked({z: some[0].pixels for z, some in enumerate(own.values()) if some})
    regions, count = ndimage.label(whole.mask, np.ones((3, 3, 3)))
    if count == 1:
        return {}
    _check_count(count, name)
    _check_boxes(ndimage.find_objects(regions), name)
    found: Instances = {plane: [] for plane, some in own.items() if some}
    for number, region in enumerate(pieces(regions, whole), 1):
        for z in region.levels:
            found[planes[z]].append(Instance(number, region.section(z)))
    return found


def _check_readable(path: Path) -> Path:
    if why := _UNREADABLE.get(path.suffix.lower()):
        raise InputError(f"{path.name} {why}")
    return path


def _of_masks(file: LabelFile, image: Image) -> Instances:
    own, found = file.fitted(image).image, {}
    for index in range(own.planes):
        parts = defaultdict(list)
        for values, origin in value_tiles(own, index):
            for value, pixels in _pieces(values, origin, own.name):
                parts[value].append(pixels)
            _check_count(len(parts), own.name)
        _check_boxes((frame(each) for each in parts.values()), own.name)
        objects = {value: union(each) for value, each in sorted(parts.items())}
        plane = target_plane(own, index, image, None)
        found[plane] = [Instance(*each) for each in objects.items()]
    return found


def _pieces(values: NDArray, origin: tuple[int, int], name: str) -> Iterator[tuple[int, PixelSet]]:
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
        corner = origin[0] + box[0].start, origin[1] + box[1].start
        if pixels := PixelSet.crop(ranks[box] == rank, corner):
            yield int(value), pixels


def _check_count(count: int, name: str) -> None:
    if count > MAX_EXAMPLES:
        raise InputError(f"{name} has over {MAX_EXAMPLES:,} objects in a plane, the limit.")


def _check_boxes(boxes: Iterable[tuple[slice, ...]], name: str) -> None:
    if sum(math.prod(map(length, box)) for box in boxes) > MAX_MASK_BYTES:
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
            _solid_number(feature) or number,
            pixels,
            first.label.name or None,
            nucleus[1] if nucleus else None,
        )
        found.setdefault(first.plane or 0, []).append(instance)
    if features and not any(found.values()):
        raise InputError(f"{path.name} outlines no object inside image {image.name!r}.")
    return found


def _is_detection(feature: Any) -> bool:
    stated = _entry(feature, "properties")
    return stated.get("objectType", stated.get("object_type")) in _DETECTIONS


def _solid_number(feature: Any) -> int | None:
    """Return the number that our own export gives all cross-sections of one object."""
    measured = _entry(_entry(feature, "properties"), "measurements")
    number = measured.get("object") if "z_first" in measured else None
    return number if isinstance(number, int) else None


def _entry(parent: Any, key: str) -> dict:
    entry = parent.get(key) if isinstance(parent, dict) else None
    return entry if isinstance(entry, dict) else {}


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
