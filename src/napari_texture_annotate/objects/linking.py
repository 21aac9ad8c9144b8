"""Joining cross-sections that were found or drawn plane by plane into the objects of a volume."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.sparse import csgraph

from ..images.pixel_set import PixelSet
from .detection import Match
from .necks import Lobes, distances
from .pixels import intersection, pieces, steps, union
from .sifting import SPECK_SHARE, Nearby, usual_size
from .voxels import VoxelSet, sections_at, stacked_areas

OVERLAP = 0.5
"""Cross-sections are of one object if they share over this much of the smaller."""
BROAD = 0.9
"""A lobe is broad where it has this share of its largest cross-section."""
SHEET = 1 / 3
"""What has under this share of the thickness that its width suggests is no part of an object."""
THICK = 0.9
"""That thickness is read at this quantile of a volume's objects, since false ones are thin."""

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


def linked(
    sections: Mapping[int, Sequence[Match]], spacing: Sequence[float], depth: int
) -> list[Match]:
    """Return the objects of a volume of `depth` planes, whose voxels have sides (z, y, x)."""
    solids = _joined(sections)
    aspect = min(_usual_aspect([each.pixels for each in solids]), 1 / spacing[0])
    parted = [
        replace(solid, areas=_areas_in(solid, voxels))
        for solid in solids
        for piece in _stacked_objects(solid.pixels, spacing)
        if (voxels := _steadied(piece, aspect, depth) or (piece if solid.taught else None))
    ]
    least = SPECK_SHARE**1.5 * usual_size([each.pixels for each in parted])
    return [each for each in parted if each.taught or each.pixels.area >= least]


def _joined(sections: Mapping[int, Sequence[Match]]) -> list[Match]:
    solids = []
    for members in chains({z: [each.pixels for each in own] for z, own in sections.items()}):
        chain: Chain = defaultdict(list)
        for z, number in members:
            chain[z].append(sections[z][number])
        solids.append(_solid(chain))
    return solids


def _width(voxels: VoxelSet) -> float:
    """Return the diameter of the largest disc in the widest cross-section."""
    section = np.pad(voxels.mask[voxels.widest - voxels.origin[0]], 1)
    return 2 * float(distances(section, (1, 1)).max()) * voxels.step


def _usual_aspect(solids: Sequence[VoxelSet]) -> float:
    """Return for how many planes a sound object lasts, for each pixel of its width."""
    if not solids:
        return 0
    aspects = [each.mask.sum(axis=0).max() / _width(each) for each in solids]
    volumes = [each.area for each in solids]
    return float(np.quantile(aspects, THICK, weights=volumes, method="inverted_cdf"))


def _steadied(voxels: VoxelSet, aspect: float, depth: int) -> VoxelSet | None:
    """Let each voxel follow its neighbours along Z, or return None for a mere sheet.

    A membrane that lies flat in a plane looks like an object there, but not for long.
    """
    least = SHEET * aspect * _width(voxels)
    own, mask, reach = voxels.bounds[0], voxels.mask, max(int(least) - 1, 0)
    ends = [mask[at] & at_end for at, at_end in ((0, own.start == 0), (-1, own.stop == depth))]
    if mask.sum(axis=0).max() < least / (1 + np.any(ends)):
        return None
    before, after = (np.repeat(each[None], reach, axis=0) for each in ends)
    padded = np.concatenate([before, mask, after])
    votes = ndimage.uniform_filter1d(padded, 2 * reach + 1, 0, np.float32, "constant")
    return VoxelSet.crop(votes[reach:][: len(mask)] > 0.5, voxels.origin, voxels.step)


def _stacked_objects(voxels: VoxelSet, spacing: Sequence[float]) -> list[VoxelSet]:
    """Cut at the necks between objects that lie on one another.

    Lobes that are both broad in one plane stay together, since they were found there as one.
    """
    sides = np.multiply(spacing, steps(voxels)) / voxels.step
    numbers = Lobes.of(np.pad(voxels.mask, 1), sides).cut()[1:-1, 1:-1, 1:-1]
    if (count := numbers.max() + 1) == 2:
        return [voxels]
    areas = np.array([np.bincount(plane.ravel(), minlength=count)[1:] for plane in numbers])
    broad = (areas > BROAD * areas.max(axis=0)).astype(int)
    groups = csgraph.connected_components(broad.T @ broad)[1]
    return list(pieces(np.r_[0, groups + 1][numbers], voxels))


def _areas_in(solid: Match, share: VoxelSet) -> dict[str, VoxelSet]:
    """Divide some voxels as an object is divided. Its largest area gets those that it lacks."""
    areas = {name: intersection(each, share) for name, each in solid.areas.items()}
    largest = max(solid.areas, key=lambda name: solid.areas[name].area)
    areas[largest] = None
    others = [each for each in areas.values() if each]
    areas[largest] = next(iter(share.without(union(others))), None) if others else share
    return {name: each for name, each in areas.items() if each}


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
    like = _best_known(matches)
    return replace(like, areas=stacked_areas(sections), score=score, memberships=memberships)


def _best_known(matches: Iterable[Match]) -> Match:
    """Return one that was taught, and with its class, if there is any."""
    return max(matches, key=lambda each: (each.taught, not each.sortable))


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
    return answer + _joined(loose)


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
        areas = _areas_in(solid, share)
        sections = {z: sections_at(areas, z) for z in share.levels}
        sections |= {z: dict(outline.areas) for z, outline in owned[number]}
        like = _best_known([*(each for _, each in owned[number]), solid])
        yield replace(like, areas=stacked_areas(sections))
