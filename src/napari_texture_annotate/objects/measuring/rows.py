"""The measurements of a plane's objects and their parts, as rows of a table."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import permutations
from typing import Any

from ...images import Image, PlaneArray
from ...images.pixel_set import PixelSet
from ...parallel import Progress, silent
from ..detection import Detection
from ..hierarchy import ObjectClass
from ..pixels import centre
from ..sifting import on_border
from .contents import STATISTICS, as_stored, contents_of
from .nesting import holders
from .shape import SHAPE_COLUMNS, shape_of

PLACE_COLUMNS = ("class", "score", "taught", "y", "x", "top", "left", "bottom", "right")


def columns(classes: Sequence[ObjectClass], images: Iterable[Image], *, labels: bool) -> list[str]:
    """Return the columns that `measure` may fill for objects of these classes in these images."""
    intensities = dict.fromkeys(name for image in images for name in _intensity_columns(image))
    own = [*SHAPE_COLUMNS, "touches_border", *intensities]
    kinds = [each.name for each in classes] if len(classes) > 1 else []
    parts = dict.fromkeys(part.name for each in classes for part in each.parts)
    return [
        *PLACE_COLUMNS,
        *own,
        *(["label"] if labels else []),
        *(f"{relation}:{kind}" for relation in ("inside", "count") for kind in kinds),
        *(f"{part}:{column}" for part in parts for column in ("membership", *own)),
    ]


def measure(
    detections: Sequence[Detection],
    kinds: Sequence[str],
    *,
    numbers: Sequence[int] = (),
    region: PixelSet | None = None,
    labels: PlaneArray | None = None,
    label_names: Mapping[int, str] | None = None,
    progress: Progress = silent,
) -> list[dict[str, Any]]:
    """Return a row for each of the objects in one plane, whose classes are among `kinds`.

    Places are in pixels, and sizes in micrometres are NaN where the pixel size is unknown.
    `inside:CLASS` is one of the detections' `numbers`, which count from 1 unless they are given.
    `label` names the commonest of the `labels`.
    """
    if not detections:
        return []
    image, plane = detections[0].source, detections[0].plane
    parts = [
        {p.name: each.part_pixels(p.name) for p in each.definition.parts} for each in detections
    ]
    wholes = [each.pixels for each in detections]
    # An object of one part is that part, and is measured once.
    sets = list(dict.fromkeys([*wholes, *(p for each in parts for p in each.values() if p)]))
    found = contents_of(sets, as_stored(image), plane, labels=labels, progress=progress)
    contents, intensities = dict(zip(sets, found, strict=True)), _intensity_columns(image)

    def described(pixels: PixelSet | None) -> dict[str, Any]:
        row: dict[str, Any] = shape_of(pixels, image.pixel_size)
        if pixels:
            row["touches_border"] = on_border(pixels, image, region)
            row |= zip(intensities, contents[pixels].statistics.T.ravel().tolist(), strict=True)
        return row

    rows = []
    for detection, own_parts in zip(detections, parts, strict=True):
        pixels = detection.pixels
        place = detection.kind, detection.score, detection.taught, *centre(pixels).tolist()
        whole = described(pixels)
        row = dict(zip(PLACE_COLUMNS, (*place, *detection.box), strict=True)) | whole
        if label_names:
            counts = contents[pixels].labels
            row["label"] = label_names.get(max(sorted(counts), key=counts.__getitem__))
        for name, part in own_parts.items():
            row[f"{name}:membership"] = detection.memberships.get(name, math.nan)
            of_part = whole if part is pixels else described(part)
            row |= {f"{name}:{column}": value for column, value in of_part.items()}
        rows.append(row)
        progress("Measuring shapes", len(rows), len(detections))
    _relate(rows, detections, kinds, numbers or range(1, len(rows) + 1))
    return rows


def _relate(
    rows: list[dict[str, Any]],
    detections: Sequence[Detection],
    kinds: Sequence[str],
    numbers: Sequence[int],
) -> None:
    """Add `inside:CLASS` and `count:CLASS` for each class but an object's own."""
    members = defaultdict(list)
    for index, each in enumerate(detections):
        members[each.kind].append(index)
    sets = {kind: [detections[index].pixels for index in members[kind]] for kind in kinds}
    for inner, outer in permutations(kinds, 2):
        held = holders(sets[inner], sets[outer])
        for small, large in held.items():
            rows[members[inner][small]][f"inside:{outer}"] = numbers[members[outer][large]]
        counts = Counter(held.values())
        for large, index in enumerate(members[outer]):
            rows[index][f"count:{inner}"] = counts[large]


def _intensity_columns(image: Image) -> list[str]:
    names = as_stored(image).channel_names
    distinct = (
        f"{name} ({number})" if names.count(name) > 1 else name
        for number, name in enumerate(names, 1)
    )
    return [f"intensity_{statistic}:{name}" for name in distinct for statistic in STATISTICS]
