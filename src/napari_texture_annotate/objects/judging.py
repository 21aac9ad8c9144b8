"""Judging a candidate at the area, part and object levels."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..features.grid import relative
from ..images.pixel_set import PixelSet
from .apprentice import CoreDetector, Detector
from .detection import Match, part_pixels
from .edges import Sketch
from .growing import image_mesh, interpolated
from .hierarchy import ObjectClass
from .tiles import SearchTile


def judge(
    detector: Detector,
    tile: SearchTile,
    region: PixelSet | None,
    sketch: Sketch,
    score: float,
    features: Mapping[str, NDArray],
) -> Match | None:
    """Return the object that a sketch is, if any, given its areas' `features`."""
    definition = detector.definition
    memberships: dict[str, float] = {}
    # The focus of attention: the most reliable classifier goes first, and one failure is the end.
    for area, classifier in sorted(detector.areas.items(), key=lambda item: item[1].error):
        membership = classifier.membership(features[area][None])[0] if area in features else 0
        if membership > 0:
            memberships[area] = float(membership)
        elif definition.part_of(area).required:
            return None
    areas = _image_pixels(definition, tile, region, sketch)
    return arranged(detector, {a: areas[a] for a in memberships if a in areas}, memberships, score)


def arranged(
    detector: Detector | CoreDetector,
    areas: Mapping[str, PixelSet],
    memberships: Mapping[str, float],
    score: float,
) -> Match | None:
    """Judge the parts and then the object. Optional parts that do not fit are left out."""
    definition = detector.definition
    rules: dict[str, tuple[str, ...]] = {}
    for part in definition.parts:
        nodes = [areas.get(area) for area in detector.parts[part.name].names]
        rule = detector.parts[part.name].rule(nodes) if nodes and all(nodes) else None
        if rule is not None:
            rules[part.name] = rule
        elif part.required:
            return None
    pixels = {name: part_pixels(definition, areas, name) for name in rules}

    def whole(names: list[str]) -> tuple[str, ...] | None:
        return detector.whole.rule(
            [pixels[p.name] if p.name in names else None for p in definition.parts]
        )

    names = [part.name for part in definition.parts if part.required]
    if (rule := whole(names)) is None:
        return None
    for name in [name for name in rules if name not in names]:
        if (wider := whole([*names, name])) is not None:
            names, rule = [*names, name], wider
    kept = {name: [a for a in definition.part(name).areas if a in areas] for name in names}
    return Match(
        {area: areas[area] for name in names for area in kept[name]},
        score,
        {name: min(memberships[area] for area in kept[name]) for name in names},
        (*rule, *(words for name in names for words in rules[name])),
    )


def _image_pixels(
    definition: ObjectClass, tile: SearchTile, region: PixelSet | None, sketch: Sketch
) -> dict[str, PixelSet]:
    """Carry a sketch to the image's own pixels, with smooth outlines."""
    box = relative(sketch.box, relative(tile.plane.whole, tile.window))
    origin, step, places = image_mesh(tile.plane, box)
    maps = interpolated(np.array([sketch.body, *sketch.chances], np.float32), places)
    # The chances place the outline between working pixels; the body fills holes and drops specks.
    inside = (maps[0] > 0.75) | ((maps[0] > 0.25) & (maps[1] < 0.5))
    if region:
        sides = zip(origin, inside.shape, strict=True)
        inside &= region.sample(*(start + step * np.arange(count) for start, count in sides))
    return areas_of(definition, (maps[2:].argmax(axis=0) + 1) * inside, origin, step)


def areas_of(
    definition: ObjectClass, labels: NDArray, origin: tuple[int, int], step: int
) -> dict[str, PixelSet]:
    """Return the areas that `labels` numbers, after mending there the parts that fell to pieces."""
    for part in (part for part in definition.parts if not part.pieces):
        _keep_one_piece(labels, definition.numbers(part.areas))
    cut = {a: PixelSet.crop(labels == n, origin, step) for n, a in enumerate(definition.areas, 1)}
    return {area: pixels for area, pixels in cut.items() if pixels}


def _keep_one_piece(labels: NDArray, values: list[int]) -> None:
    """Give all but the largest piece of a part to whatever is nearest."""
    pieces, count = ndimage.label(np.isin(labels, values), np.ones((3, 3)))
    if count > 1:
        lesser = (pieces > 0) & (pieces != np.bincount(pieces[pieces > 0]).argmax())
        nearest = ndimage.distance_transform_edt(
            pieces, return_distances=False, return_indices=True
        )
        labels[lesser] = labels[*nearest][lesser]
