"""The search as the paper has it: positives only, each area on its own, and no redrawing."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..features.grid import grown
from .apprentice import Fuzzy, PaperSearch
from .classifiers import Custom, some
from .edges import Sketch
from .evolution import evolve
from .features import PaperFeatures, tolerances
from .hierarchy import ObjectClass
from .material import Sheet
from .neighbours import FuzzyNeighbours
from .regions import Groups, groups_of
from .segmented import SegmentedTile


def learn(definition: ObjectClass, sheets: list[Sheet], targets: NDArray) -> PaperSearch:
    features = np.vstack(
        [_measure(definition, s.segmented)(s.segmented.regions.each()) for s in sheets]
    )
    allowed = tolerances([sheet.segmented for sheet in sheets])

    def fit(areas: tuple[str, ...], among: NDArray) -> Fuzzy | None:
        wanted = np.isin(targets, definition.numbers(areas))
        positives, negatives = features[wanted], some(features[among & ~wanted], 3000)
        if not wanted.any():
            return None
        if name := definition.classifiers.get("region"):
            return Custom.binary(name, positives, negatives)
        return FuzzyNeighbours.fit(positives, negatives, allowed)

    parts = {part.name: fit(part.areas, targets >= 0) for part in definition.parts}
    divided = (part for part in definition.parts if len(part.areas) > 1)
    areas = {area: fit((area,), targets > 0) for part in divided for area in part.areas}
    return PaperSearch(*({name: c for name, c in each.items() if c} for each in (parts, areas)))


def propose(
    definition: ObjectClass,
    search: PaperSearch,
    judges: Mapping[str, Fuzzy],
    segmented: SegmentedTile,
    valid: NDArray,
) -> list[tuple[Sketch, float]]:
    """Return each set of adjoining perceptual areas, with their least membership."""
    regions, measure = segmented.regions, _measure(definition, segmented)
    features, usable = measure(regions.each()), regions.mostly(valid)
    best, areas = np.zeros(regions.count), np.zeros(regions.count, int)
    # The focus of attention: without the part that is easiest to tell, no other is looked for.
    for name, classifier in sorted(search.parts.items(), key=lambda item: item[1].error):
        part, membership = definition.part(name), classifier.membership(features) * usable
        for area in (area for area in part.areas if area in judges):
            members = membership > 0
            if area in search.areas:
                members &= search.areas[area].membership(features) > 0
            groups = regions.connect(members)
            groups *= (np.bincount(groups, membership >= classifier.strong) > 0)[groups]
            fitness = partial(_worth, judges[area], measure, segmented)
            groups = evolve(regions, groups, groups > 0, fitness, regions.borders)
            fit = np.r_[0, judges[area].membership(measure(groups_of(groups)))][groups] > 0
            if part.required and not fit.any():
                return []
            # Areas are disjoint, so a region goes to the one of which it is the better member.
            wins = fit & (membership > best)
            best[wins], areas[wins] = membership[wins], definition.number(area)
    owners = regions.connect(areas > 0)
    pixels, chances = owners[regions.labels], np.eye(len(definition.areas) + 1, dtype=np.float32)
    candidates = []
    for number, box in enumerate(ndimage.find_objects(pixels), 1):
        box = grown(box, 1, pixels.shape)
        labels = areas[regions.labels[box]] * (pixels[box] == number)
        score = float(np.average(best, weights=regions.area * (owners == number)))
        candidates.append((Sketch(segmented, box, chances[:, labels], valid[box]), score))
    return candidates


def _measure(definition: ObjectClass, segmented: SegmentedTile) -> partial[NDArray]:
    features = PaperFeatures(segmented, segmented.regions)
    return partial(features, place=definition.place, oriented=definition.oriented is not False)


def _worth(
    judge: Fuzzy, measure: partial[NDArray], segmented: SegmentedTile, groups: Groups
) -> NDArray:
    # The small constant keeps a group that is no member yet from being given up at once.
    return groups @ segmented.regions.area * (judge.membership(measure(groups)) + 0.01)
