"""The measurements of a plane's or a volume's objects and their parts, as rows of a table."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import permutations
from typing import Any

from ...features.depth import is_volume, volume_of
from ...images import Image, PlaneArray
from ...images.pixel_set import PixelSet
from ...parallel import Progress, silent
from ..detection import Detection
from ..hierarchy import ObjectClass
from ..pixels import centre
from ..sifting import on_border
from ..voxels import VoxelSet
from .contents import STATISTICS, as_stored, contents_by_plane
from .nesting import holders
from .shape import SHAPE_COLUMNS, shape_of
from .solid_shape import SOLID_COLUMNS, solid_shape_of

PLACE_COLUMNS = ("class", "score", "taught", "y", "x", "top", "left", "bottom", "right")
DEPTH_COLUMNS = ("z_first", "z_last")


def columns(classes: Sequence[ObjectClass], images: Iterable[Image], *, labels: bool) -> list[str]:
    """Return the columns that `measure` may fill for objects of these classes in these images."""
    images = list(images)
    intensities = dict.fromkeys(name for image in images for name in _intensity_columns(image))
    solid = any(map(is_volume, images)) and not all(c.planar or c.among for c in classes)
    own = [*SHAPE_COLUMNS, *SOLID_COLUMNS * solid, "touches_border", *intensities]
    own += ["label"] * labels
    kinds = [each.name for each in classes] if len(classes) > 1 else []
    parts = dict.fromkeys(part.name for each in classes for part in each.parts)
    return [
        *PLACE_COLUMNS,
        *DEPTH_COLUMNS * solid,
        *own,
        *(f"{relation}:{kind}" for relation in ("inside", "count") for kind in kinds),
        *(f"{part}:{column}" for part in parts for column in ("membership", *own)),
    ]


def measure(
    detections: Sequence[Detection],
    kinds: Sequence[str],
    *,
    numbers: Sequence[int] = (),
    only: Sequence[int] | None = None,
    region: PixelSet | None = None,
    labels: PlaneArray | None = None,
    label_names: Mapping[int, str] | None = None,
    progress: Progress = silent,
) -> list[dict[str, Any]]:
    """Return a row for each of the objects in a plane or a volume, or for `only` some by index.

    Their classes are among `kinds`. Places are in pixels, and sizes in micrometres are NaN where
    the pixel size is unknown. `inside:CLASS` is one of the detections' `numbers`, which count from
    1 unless they are given. `label` names the commonest of the `labels`.
    """
    if not (
        chosen := {n: detections[n] for n in (range(len(detections)) if only is None else only)}
    ):
        return []
    image = detections[0].source
    parts = {
        index: {part.name: each.part_extent(part.name) for part in each.definition.parts}
        for index, each in chosen.items()
    }
    # An object of one part is that part, and is measured once.
    sets = {
        extent: each.stack or [each.plane]
        for index, each in chosen.items()
        for extent in (each.extent, *filter(None, parts[index].values()))
    }
    contents = contents_by_plane(sets, as_stored(image), labels=labels, progress=progress)
    intensities = _intensity_columns(image)

    def described(extent: Any, solid: bool) -> dict[str, Any]:
        row: dict[str, Any] = (
            solid_shape_of(extent, image) if solid else shape_of(extent, image.pixel_size)
        )
        if extent:
            row["touches_border"] = on_border(extent, image, region)
            row |= zip(intensities, contents[extent].statistics.T.ravel().tolist(), strict=True)
        if extent and label_names:
            counts = contents[extent].labels
            row["label"] = label_names.get(max(sorted(counts), key=counts.__getitem__))
        return row

    rows = {}
    for index, detection in chosen.items():
        extent, solid = detection.extent, bool(detection.solid)
        *z, y, x = centre(extent).tolist()
        place = detection.kind, detection.score, detection.taught, y, x, *detection.box
        whole = described(extent, solid)
        row = dict(zip(PLACE_COLUMNS, place, strict=True)) | whole
        if solid:
            row |= {"z": z[0], "z_first": extent.levels[0], "z_last": extent.levels[-1]}
        for name, part in parts[index].items():
            row[f"{name}:membership"] = detection.memberships.get(name, math.nan)
            of_part = whole if part is extent else described(part, solid)
            row |= {f"{name}:{column}": value for column, value in of_part.items()}
        rows[index] = row
        progress("Measuring shapes", len(rows), len(chosen))
    related = _relations(detections, kinds, numbers or range(1, len(detections) + 1))
    return [row | related[index] for index, row in rows.items()]


def _relations(
    detections: Sequence[Detection], kinds: Sequence[str], numbers: Sequence[int]
) -> dict[int, dict[str, int]]:
    """Return by index `inside:CLASS` and `count:CLASS`, for each class but an object's own."""
    members, related = defaultdict(list), defaultdict[int, dict[str, int]](dict)
    for index, each in enumerate(detections):
        members[each.kind].append(index)
    flat = all(not each.solid and each.plane == detections[0].plane for each in detections)

    def extent(each: Detection) -> Any:
        if flat or each.solid:
            return each.extent
        return VoxelSet.stacked({volume_of(each.source, each.plane).index(each.plane): each.pixels})

    sets = {kind: [extent(detections[index]) for index in members[kind]] for kind in kinds}
    for inner, outer in permutations(kinds, 2):
        held = holders(sets[inner], sets[outer])
        for small, large in held.items():
            related[members[inner][small]][f"inside:{outer}"] = numbers[members[outer][large]]
        counts = Counter(held.values())
        for large, index in enumerate(members[outer]):
            related[index][f"count:{inner}"] = counts[large]
    return related


def _intensity_columns(image: Image) -> list[str]:
    names = as_stored(image).channel_names
    distinct = (
        f"{name} ({number})" if names.count(name) > 1 else name
        for number, name in enumerate(names, 1)
    )
    return [f"intensity_{statistic}:{name}" for name in distinct for statistic in STATISTICS]
