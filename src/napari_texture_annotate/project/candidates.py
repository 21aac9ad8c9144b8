"""What one class of objects claims in a plane or a volume, before classes compete."""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from cachetools import LRUCache, cached

from ..errors import InputError
from ..features.depth import is_volume
from ..features.store import FeatureStore
from ..objects.apprentice import CoreDetector, Detector
from ..objects.detection import Match
from ..objects.lessons import PlaneTag, Specimen
from ..objects.pixels import mostly_in
from ..objects.precedents import Precedents
from ..objects.sifting import disjoint, has_parts
from ..objects.voxels import voxel_size
from ..parallel import Progress, parallel_map, silent
from .state import State

if TYPE_CHECKING:
    from .labelling import Labelling

_RECENT, _RECENT_BYTES = 8, 256 << 20


class Scope(NamedTuple):
    """The part of an image whose objects are found together: a plane or, if `solid`, a volume."""

    image: str
    planes: range
    solid: bool


class Same:
    """A key that equals another of the very same values, which need not be hashable."""

    def __init__(self, *values: object) -> None:
        self._values = values

    def __hash__(self) -> int:
        return hash(tuple(map(id, self._values)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and all(map(operator.is_, self._values, other._values))


def recent(sets: Callable[[Any], Iterable[Any]]) -> LRUCache:
    """Return a cache for the objects of a few scopes: of fewer if large, but always of two.

    `sets` gives the pixel sets or voxel sets of a value.
    """

    def size(value: Any) -> int:
        held = sum(each.mask.nbytes for each in sets(value))
        return min(max(held, _RECENT_BYTES // _RECENT), _RECENT_BYTES // 2)

    return LRUCache(_RECENT_BYTES, size)


def _painted_key(candidates: Candidates, label: str, scope: Scope, _: Progress) -> Hashable:
    state = candidates.state
    taught = state.settings, state.labels, state.examples, state.memories, state.objects.learned
    return Same(*taught, state.images, state.regions, state.finished), label, scope


@dataclass(frozen=True)
class Candidates:
    state: State
    store: FeatureStore
    labelling: Callable[[Progress], Labelling] | None
    detector: Callable[..., Detector | CoreDetector]
    precedents: Callable[[str], Precedents | None]

    def claims(self, scope: Scope, kind: str, progress: Progress) -> list[Match]:
        """Return what a class finds, and what was taught of it and of those among it."""
        lessons = self.state.objects
        tags = [PlaneTag(scope.image, plane, kind) for plane in scope.planes]
        if not scope.solid:
            found = [] if tags[0] in lessons.complete else self._found(scope, kind, progress)
            return self._corrected(kind, self._whole(kind, found), lessons.on(tags[0]))
        from ..objects.linking import drawn_over, linked

        outlines = [lessons.outlines_on(tag, scope.planes) for tag in tags]
        if lessons.classes[kind].label or lessons.complete.issuperset(tags):
            found = [] if lessons.complete.issuperset(tags) else self._found(scope, kind, progress)
        else:

            def in_plane(z: int) -> list[Match]:
                plane = Scope(scope.image, scope.planes[z : z + 1], solid=False)
                known = tags[z] in lessons.complete
                own = [] if known else self._found(plane, kind, silent)
                return self._corrected(kind, own, lessons.on(tags[z]) if known else outlines[z])

            sections = parallel_map(in_plane, range(len(tags)), progress, f"Finding {kind}")
            spacing = voxel_size(self.state.images[scope.image])
            found = linked(dict(enumerate(sections)), spacing, len(tags))
            found = [replace(each, taught=False, sortable=False, claimant="") for each in found]
            found = self._whole(kind, found)
        found.sort(key=lambda each: -each.score)
        solids = self._corrected(kind, found, lessons.solids_in(tags[0], scope.planes), "whole")
        drawn = {z: self._corrected(kind, [], own) for z, own in enumerate(outlines) if own}
        if not drawn:
            return solids
        return disjoint(sorted(drawn_over(solids, drawn), key=lambda m: (not m.taught, -m.score)))

    def _whole(self, kind: str, found: list[Match]) -> list[Match]:
        """Leave out what lacks a required part, which a mere cross-section may."""
        definition = self.state.objects.classes[kind]
        return [each for each in found if has_parts(definition, each.areas)]

    def _corrected(
        self, kind: str, found: list[Match], specimens: Sequence[Specimen], areas: str = "areas"
    ) -> list[Match]:
        """Put the specimens, by their attribute `areas`, in the place of what they overlap."""
        definition = self.state.objects.classes[kind]
        taught, rejected = [], []
        for each in specimens:
            own = getattr(each, areas)
            memberships = {definition.part_of(area).name: 1.0 for area in own}
            sortable = each.kind == kind and not each.chosen
            match = Match(own, 1.0, memberships, taught=True, claimant=each.kind, sortable=sortable)
            if each.rejected:
                rejected.append(match.pixels)
            elif mostly_in(match.pixels, self.state.regions.get(each.image)):
                taught.append(match)
        kept = disjoint([*taught, *found], tuple(rejected))
        return [match if match.taught else replace(match, claimant=kind) for match in kept]

    def _found(self, scope: Scope, kind: str, progress: Progress) -> list[Match]:
        from ..objects.detecting import detect

        definition, image = self.state.objects.classes[kind], self.state.images[scope.image]
        plane = scope.planes[0]
        if not definition.label:
            region = self.state.regions.get(scope.image)
            detector = self.detector(kind, flat=not is_volume(image))
            return detect(self.store, detector, image, plane, region, progress)
        objects, speck = self._painted(definition.label, scope, progress)
        least = speck if definition.min_pixels is None else 0
        if precedents := self.precedents(kind):
            objects = precedents.followed(objects, least, image, plane)
        else:
            objects = [each for each in objects if each.area >= least]
        area, part = definition.areas[0], definition.parts[0].name
        return [Match({area: each}, 1.0, {part: 1.0}) for each in objects]

    @cached(recent(operator.itemgetter(0)), _painted_key, threading.Lock())
    def _painted(self, label: str, scope: Scope, progress: Progress) -> tuple[list[Any], float]:
        """Return a label's objects, and the size below which they are specks."""
        from ..objects.painted import painted_objects, painted_solids, speck_limit

        if self.labelling is None:
            raise InputError(f"The objects of the label {label!r} need `Project.finder()`.")
        labelling, region = self.labelling(progress), self.state.regions.get(scope.image)
        planes = [labelling.plane(scope.image, index) for index in scope.planes]
        mask = partial(labelling.mask, self.state.label(label))
        objects = (
            painted_solids(planes, mask, region, progress)
            if scope.solid
            else painted_objects(planes[0], partial(mask, planes[0]), region, progress)
        )
        return objects, speck_limit(planes[0], objects)
