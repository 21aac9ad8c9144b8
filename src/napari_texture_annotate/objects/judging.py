"""Judging a candidate at the area, part and object levels."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..images.pixel_set import PixelSet
from .apprentice import Detector
from .detection import Match, part_pixels
from .edges import Sketch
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
    return _arranged(detector, {a: areas[a] for a in memberships if a in areas}, memberships, score)


def _arranged(
    detector: Detector,
    areas: Mapping[str, PixelSet],
    memberships: Mapping[str, float],
    score: float,
) -> Match | None:
    """Judge the parts and then the object. Optional parts that do not fit are left out."""
    definition = detector.definition
    rules: dict[str, tuple[str, ...]] = {}
    for part in definition.parts:
        nodes = [areas.get(area) for area in part.areas if area in detector.areas]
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
    origin, step, places = tile.image_grid(sketch.box)
    maps = np.array([sketch.body, *sketch.chances], np.float32)
    for axis, at in enumerate(places, 1):
        at = at.clip(0, maps.shape[axis] - 1)
        share = np.float32(at % 1).reshape(-1, *[1] * (2 - axis))
        before, after = (maps.take(each(at).astype(int), axis) for each in (np.floor, np.ceil))
        maps = before + (after - before) * share
    # The chances place the outline between working pixels; the body fills holes and drops specks.
    inside = (maps[0] > 0.75) | ((maps[0] > 0.25) & (maps[1] < 0.5))
    if region:
        sides = zip(origin, inside.shape, strict=True)
        inside &= region.sample(*(start + step * np.arange(count) for start, count in sides))
    labels = (maps[2:].argmax(axis=0) + 1) * inside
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
