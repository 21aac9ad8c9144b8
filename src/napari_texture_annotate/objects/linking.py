"""Joining cross-sections that were found or drawn plane by plane into the objects of a volume."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..images.pixel_set import PixelSet
from .detection import Match
from .pixels import intersection, pieces, union
from .sifting import Nearby
from .voxels import VoxelSet, sections_at, stacked_areas

OVERLAP = 0.5
"""Cross-sections are of one object if they share over this much of the smaller."""
WAIST = 0.85
"""An object is cut across Z where it is at most this share as wide as on both sides."""
WHOLE, SLIVER = 0.6, 1 / 3
"""Of the thickness that its width suggests: each side of a waist has the first, and an object
with less than the second is noise."""

Chain = dict[int, list[Match]]
"""By z: the cross-sections of one object."""


def chains(sections: Mapping[int, Sequence[PixelSet]]) -> list[list[tuple[int, int]]]:
    """Group cross-sections into objects. Each is named by its z and its place in that plane.

    The greatest overlaps are joined first. Lying side by side in a plane speaks against being one
    object, so a plane that is cut wrongly is outvoted by the others.
    """
    groups = {
        (z, n): ([(z, n)], Counter({z: each.area}))
        for z, own in sections.items()
        for n, each in enumerate(own)
    }
    pull: dict[tuple[int, int], dict] = defaultdict(Counter)
    for one, other, shared in _overlaps(sections):
        pull[one][other] = pull[other][one] = shared
    queue = [(-area, a, b) for a, near in pull.items() for b, area in near.items() if a < b]
    heapq.heapify(queue)
    while queue:
        area, one, other = heapq.heappop(queue)
        if pull[one][other] != -area:
            continue
        one, other = sorted((one, other), key=lambda key: -len(groups[key][0]))
        (members, areas), (others, theirs) = groups[one], groups[other]
        if -area <= sum(min(areas[z], size) for z, size in theirs.items()):
            continue
        members += others
        areas.update(theirs)
        del groups[other]
        for third, shared in pull.pop(other).items():
            del pull[third][other]
            if third != one:
                pull[one][third] = pull[third][one] = pull[one][third] + shared
                heapq.heappush(queue, (-pull[one][third], one, third))
    return [sorted(members) for members, _ in groups.values()]


def _overlaps(
    sections: Mapping[int, Sequence[PixelSet]],
) -> Iterator[tuple[tuple[int, int], tuple[int, int], float]]:
    """Yield what overlaps in the next plane, and at half the weight in the one after."""
    for z, own in sections.items():
        nearby = Nearby(own)
        for gap in 1, 2:
            for n, pixels in enumerate(sections.get(z + gap, ())):
                for m, shared in nearby.sharing(pixels).items():
                    smaller, larger = sorted((pixels.area, own[m].area))
                    # Across a gap only like ones count: two tips that face each other do too.
                    if shared > OVERLAP * (smaller if gap == 1 else larger):
                        yield (z, m), (z + gap, n), shared / gap


def linked(sections: Mapping[int, Sequence[Match]], z_step: float, depth: int) -> list[Match]:
    """Return the objects of a volume of `depth` planes, which are `z_step` pixels apart."""
    grouped: list[Chain] = []
    for members in chains({z: [each.pixels for each in own] for z, own in sections.items()}):
        grouped.append(defaultdict(list))
        for z, number in members:
            grouped[-1][z].append(sections[z][number])
    aspect = _usual_aspect([_profile(chain) for chain in grouped], z_step)
    solids = []
    while grouped:
        chain = grouped.pop()
        widths, cut_off = _profile(chain), (min(chain) == 0, max(chain) == depth - 1)
        if waist := _waist(widths, aspect, cut_off):
            below = {z: own for z, own in chain.items() if z < min(chain) + waist}
            grouped += [below, {z: own for z, own in chain.items() if z not in below}]
            continue
        taught = any(each.taught for own in chain.values() for each in own)
        if taught or any(cut_off) or len(widths) > SLIVER * aspect * widths.max():
            solids.append(_solid(chain))
    return solids[::-1]


def _profile(chain: Chain) -> NDArray:
    """Return an object's width in each plane from its first to its last."""
    areas = np.zeros(max(chain) - min(chain) + 1)
    for z, own in chain.items():
        areas[z - min(chain)] = sum(each.pixels.area for each in own)
    return 2 * np.sqrt(areas / np.pi)


def _usual_aspect(profiles: Sequence[NDArray], z_step: float) -> float:
    """Return the planes that the usual object has for each pixel of width: a ball's at most."""
    if not profiles:
        return 0
    aspects = [len(each) / each.max() for each in profiles]
    volumes = [np.square(each).sum() for each in profiles]
    return min(float(np.quantile(aspects, 0.5, weights=volumes, method="inverted_cdf")), 1 / z_step)


def _waist(widths: NDArray, aspect: float, cut_off: tuple[bool, bool]) -> int | None:
    """Return the place in a profile at which a second object begins, if one does.

    A side that is `cut_off` by the end of the volume may be of any thickness.
    """
    before, after = np.maximum.accumulate(widths), np.maximum.accumulate(widths[::-1])[::-1]
    planes = (np.arange(len(widths)) + 0.5) / (WHOLE * aspect)
    thick = ((planes >= before) | cut_off[0]) & ((planes[::-1] >= after) | cut_off[1])
    shares = np.where(thick, widths / np.minimum(before, after), 1)
    if shares[at := int(shares.argmin())] > WAIST:
        return None
    return at + int(widths[at - 1] < widths[at + 1])  # It is the tip of the side that tapers.


def _solid(chain: Chain) -> Match:
    """Put cross-sections together. A plane that was missed gets what both its neighbours have."""
    matches = [each for own in chain.values() for each in own]
    names = list(dict.fromkeys(name for each in matches for name in each.areas))
    sections = {
        z: {n: union(sets) for n in names if (sets := [m.areas[n] for m in own if n in m.areas])}
        for z, own in chain.items()
    }
    for z in range(min(chain), max(chain)):
        if z not in chain:
            below, above = sections[z - 1], sections[z + 1]
            shared = {n: intersection(below[n], above[n]) for n in below if n in above}
            sections[z] = {name: pixels for name, pixels in shared.items() if pixels}
    sizes = [each.pixels.area for each in matches]
    score = float(np.average([each.score for each in matches], weights=sizes))
    ranked = sorted(matches, key=lambda each: each.pixels.area)
    memberships = {part: share for each in ranked for part, share in each.memberships.items()}
    return replace(ranked[-1], areas=stacked_areas(sections), score=score, memberships=memberships)


def drawn_over(solids: Sequence[Match], outlines: Mapping[int, Sequence[Match]]) -> list[Match]:
    """Make each outline the cross-section of the object that it lies in, which is then taught.

    An object with several outlines in one plane is shared out among them. Outlines that lie in no
    object are objects themselves.
    """
    nearby = Nearby(each.pixels for each in solids)
    held: dict[int, list[tuple[int, Match]]] = defaultdict(list)
    loose: dict[int, list[Match]] = defaultdict(list)
    for z, outline in ((z, each) for z, own in outlines.items() for each in own):
        if shared := nearby.sharing(VoxelSet.stacked({z: outline.pixels})):
            best = max(shared, key=shared.__getitem__)
            section = solids[best].pixels.section(z)
            if shared[best] > OVERLAP * min(section.area, outline.pixels.area):
                held[best].append((z, outline))
                continue
        loose[z].append(outline)
    answer = [each for number, each in enumerate(solids) if number not in held]
    for number, drawn in held.items():
        answer += _redrawn(solids[number], drawn)
    for members in chains({z: [each.pixels for each in own] for z, own in loose.items()}):
        chain: Chain = defaultdict(list)
        for z, number in members:
            chain[z].append(loose[z][number])
        answer.append(_solid(chain))
    return answer


def _redrawn(solid: Match, outlines: list[tuple[int, Match]]) -> Iterator[Match]:
    voxels, planes = solid.pixels, Counter(z for z, _ in outlines)
    fullest = max(planes, key=planes.__getitem__)
    shares = [voxels]
    if planes[fullest] > 1:
        seeds = np.zeros(voxels.mask.shape[1:], np.int32)
        window = [slice(axis.start, axis.stop, voxels.step) for axis in voxels.bounds[1:]]
        for number, outline in enumerate((each for z, each in outlines if z == fullest), 1):
            seeds[outline.pixels.within(window)] = number
        nearest = ndimage.distance_transform_edt(seeds == 0, None, False, True)
        shares = list(pieces(seeds[*nearest] * voxels.mask, voxels))
    nearby, owned = Nearby(shares), defaultdict(list)
    for z, outline in outlines:
        shared = nearby.sharing(VoxelSet.stacked({z: outline.pixels}))
        owned[max(shared, key=shared.__getitem__)].append((z, outline))
    for number, share in enumerate(shares):
        areas = {n: own for n, each in solid.areas.items() if (own := intersection(each, share))}
        sections = {z: sections_at(areas, z) for z in share.levels}
        sections |= {z: dict(outline.areas) for z, outline in owned[number]}
        spoken = [*(each for _, each in owned[number]), solid]
        like = max(spoken, key=lambda each: (each.taught, not each.sortable))
        yield replace(like, areas=stacked_areas(sections))
