"""Finding objects: candidates are judged at the area, part and object levels."""

from __future__ import annotations

import threading
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from cachetools import LRUCache, cached
from numpy.typing import NDArray
from scipy import ndimage

from ..errors import InputError
from ..images import Image
from ..images.pixel_set import PixelSet
from ..parallel import Progress, serial_blas, silent, spread
from . import joint, paper
from .apprentice import Detector, JointSearch
from .detection import Match, part_pixels
from .edges import Sketch
from .features import PaperFeatures
from .field import Field, Tile, check_size, field_of, tiles_of
from .hierarchy import ObjectClass
from .pixels import centre, shared_area, union
from .regions import Regions

_CACHE_BYTES = 200 * 2**20
_SEAM = 8
"""A tile also reports objects centred this far outside its core, lest both tiles disown one."""


def detect(
    detector: Detector,
    image: Image,
    plane: int,
    region: PixelSet | None = None,
    progress: Progress = silent,
) -> list[Match]:
    """Return the disjoint objects in a plane, or in a region of it, best first."""
    name = detector.definition.name
    if image.channels != detector.channels:
        raise InputError(
            f"Image {image.name!r} has {image.channels} channel(s), but {name!r} was taught on "
            f"{detector.channels}."
        )
    tiles = tiles_of(detector.optics, image, plane, region.bounds if region else None)
    check_size(tiles)
    found = spread(
        lambda tile: _in_tile(detector, tile, region), tiles, progress, f"Finding {name}"
    )
    return disjoint(sorted((each for tile in found for each in tile), key=lambda m: -m.score))


def disjoint(matches: list[Match], taken: tuple[PixelSet, ...] = ()) -> list[Match]:
    """Give contested pixels to `taken` or the earlier match.

    A match that would lose a third is dropped, unless it was taught.
    """
    sets = [*taken, *(match.pixels for match in matches)]
    boxes = np.reshape([[(a.start, a.stop) for a in each.bounds] for each in sets], (-1, 2, 2))
    kept, answer = np.arange(len(sets)) < len(taken), []
    for number, match in enumerate(matches, len(taken)):
        starts, stops = boxes[number].T
        near = kept & ((boxes[..., 0] < stops) & (starts < boxes[..., 1])).all(axis=1)
        shared = {sets[n]: shared_area(match.pixels, sets[n]) for n in np.flatnonzero(near)}
        if sum(shared.values()) > match.pixels.area / 3 and not match.taught:
            continue
        for rival in (rival for rival, area in shared.items() if area):
            left = {name: pixels.without(rival) for name, pixels in match.areas.items()}
            match = replace(match, areas={name: union(each) for name, each in left.items() if each})
        if match.areas:
            kept[number] = True
            answer.append(match)
    return answer


def area_features(
    definition: ObjectClass, field: Field, owners: NDArray, areas: NDArray, count: int
) -> list[dict[str, NDArray]]:
    """Return for each of `count` objects the paper's features of each perceptual area that it has.

    `owners` and `areas` give each pixel's object and area, counted from 1.
    """
    names, place, oriented = definition.areas, definition.place, bool(definition.oriented)
    labels = ((owners - 1) * len(names) + areas) * ((owners > 0) & (areas > 0))
    regions = Regions(labels, count * len(names) + 1)
    rows = PaperFeatures(field, regions)(regions.each(), place=place, oriented=oriented)
    return [
        {name: rows[n] for n, name in enumerate(names, first) if regions.area[n]}
        for first in range(1, regions.count, len(names))
    ]


def _weight(matches: list[Match]) -> int:
    return 500 + sum(1000 + 3 * match.pixels.mask.size for match in matches)


@cached(LRUCache(_CACHE_BYTES, _weight), lock=threading.Lock())
def _in_tile(detector: Detector, tile: Tile, region: PixelSet | None) -> list[Match]:
    if region and not tile.sample(region).any():
        return []
    definition, search = detector.definition, detector.search
    with serial_blas():
        field = field_of(tile)
        valid = field.valid & tile.sample(region) if region else field.valid
        if isinstance(search, JointSearch):
            candidates = joint.propose(definition, search, field, valid)
        else:
            candidates = paper.propose(definition, search, detector.areas, field, valid)
        if not candidates:
            return []
        owners, areas = np.zeros((2, *valid.shape), np.int32)
        for number, (sketch, _) in enumerate(candidates, 1):
            owners[sketch.box][sketch.body] = number
            areas[sketch.box][sketch.body] = sketch.labels()[sketch.body]
        measured = area_features(definition, field, owners, areas, len(candidates))
        judged = (
            _judge(detector, tile, region, sketch, score, features)
            for (sketch, score), features in zip(candidates, measured, strict=True)
        )
        return [match for match in judged if match and _answers_for(tile, match)]


def _answers_for(tile: Tile, match: Match) -> bool:
    place = tile.plane.to_working(*centre(match.pixels))
    return all(
        a.start - _SEAM <= at < a.stop + _SEAM for a, at in zip(tile.core, place, strict=True)
    )


def _judge(
    detector: Detector,
    tile: Tile,
    region: PixelSet | None,
    sketch: Sketch,
    score: float,
    features: Mapping[str, NDArray],
) -> Match | None:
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
    definition: ObjectClass, tile: Tile, region: PixelSet | None, sketch: Sketch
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
        _keep_one_piece(labels, [definition.areas.index(area) + 1 for area in part.areas])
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
