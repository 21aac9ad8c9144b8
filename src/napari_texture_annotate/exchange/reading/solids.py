"""The objects of a volume, from those that a file gives plane by plane."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

from ...features.grid import grown
from ...images import Image
from ...objects.linking import chains
from ...objects.pixels import union
from ...objects.voxels import VoxelSet, volumes_of

if TYPE_CHECKING:
    from .instances import Instance, Instances

MOST_JUMPS = 0.05
"""If more of the numbers than this turn up elsewhere in the next plane, each plane has its own."""

Sections = Sequence[tuple[int, "Instance"]]
"""Of one object, each with its z."""


def as_solids(image: Image, instances: Instances) -> Instances:
    """Join cross-sections by their numbers or, where those do not go on along Z, by overlap.

    A volume's objects are listed under its first plane. Outlines on single planes stay as they are.
    """
    joined = dict(instances)
    for stack in volumes_of(image):
        own = {z: instances[plane] for z, plane in enumerate(stack) if plane in instances}
        objects = _by_number(image, own) or _by_overlap(own)
        if any(len(each) > 1 for each in objects.values()):
            joined |= {plane: [] for plane in stack if plane in instances}
            joined[stack[0]] = [_solid(number, objects[number]) for number in sorted(objects)]
    return joined


def _by_number(image: Image, own: Mapping[int, list[Instance]]) -> Mapping[int, Sections] | None:
    objects = defaultdict(list)
    for z, instances in own.items():
        for each in instances:
            objects[each.number].append((z, each))
    jumps = [
        not one.pixels.meets(grown(other.pixels.bounds, 1, image.sizes[0]))
        for sections in objects.values()
        for (_, one), (_, other) in pairwise(sections)
    ]
    adjoining = any(b[0] - a[0] == 1 for each in objects.values() for a, b in pairwise(each))
    return objects if adjoining and sum(jumps) <= MOST_JUMPS * len(jumps) else None


def _by_overlap(own: Mapping[int, list[Instance]]) -> Mapping[int, Sections]:
    linked = sorted(chains({z: [each.pixels for each in some] for z, some in own.items()}))
    return {n: [(z, own[z][at]) for z, at in members] for n, members in enumerate(linked, 1)}


def _solid(number: int, sections: Sections) -> Instance:
    def stacked(sets: Iterable) -> VoxelSet | None:
        by_z: dict[int, list] = defaultdict(list)
        for (z, _), pixels in zip(sections, sets, strict=True):
            by_z[z] += [pixels] if pixels else []
        present = {z: union(each) for z, each in by_z.items() if each}
        return VoxelSet.stacked(present) if present else None

    widest = max((each for _, each in sections), key=lambda each: each.pixels.area)
    return widest._replace(
        number=number,
        pixels=stacked(each.pixels for _, each in sections),
        nucleus=stacked(each.nucleus for _, each in sections),
    )
