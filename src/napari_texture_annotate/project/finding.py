"""Objects and scenes as functions of a state."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
from cachetools import LRUCache, cached, cachedmethod

from ..errors import InputError, unknown
from ..features.depth import is_volume, volume_of
from ..features.store import FeatureStore
from ..images import Image
from ..objects.apprentice import (
    Apprentice,
    CoreDetector,
    Detector,
    RegionSettings,
    SceneDetector,
    looks_along_z,
)
from ..objects.classifiers import some
from ..objects.competing import contestants, settle
from ..objects.detection import Detection, Match
from ..objects.hierarchy import ObjectClass, as_names
from ..objects.lessons import PlaneTag, Specimen
from ..objects.precedents import Precedents
from ..objects.referee import Referee
from ..objects.scenes import Scene, find_scene, learn_scene
from ..objects.sifting import has_size, on_border
from ..objects.voxels import volumes_of
from ..parallel import Progress, parallel_map, silent
from .candidates import Candidates, Same, Scope, recent
from .collection import check_plane
from .state import State

if TYPE_CHECKING:
    from ..objects.material import TaughtPlane
    from .labelling import Labelling


def _volume_key(
    finder: ObjectFinder, scope: Scope, roots: tuple[str, ...], _: Progress
) -> Hashable:
    return Same(finder.state), scope, roots


def _precedents_key(specimens: Sequence[Specimen], images: Mapping[str, Image]) -> Hashable:
    return tuple(specimens), Same(images)


_fit_precedents = cached(LRUCache(8), _precedents_key, threading.Lock())(Precedents.fit)


class ObjectFinder:
    """Learns and detects on demand. It is cheap to make, and any thread may use it.

    The work is cached by what it depends on, so a finder for a later state repeats none that the
    edits left alone. The method is imported on first use, which keeps `Project()` quick.
    """

    def __init__(
        self,
        state: State,
        labelling: Callable[[Progress], Labelling] | None = None,
        store: FeatureStore | None = None,
    ) -> None:
        """Only classes that are made of a painted label need the state's `labelling`.

        The `store` is the one that labels use, so that both share features and one bound on memory.
        """
        self._labelling, self._store = labelling, store or FeatureStore()
        self.state, self._lessons = state, state.objects
        self._detectors: dict[tuple[str, bool], Detector | CoreDetector] = {}
        self._referee: list[Referee | None] | None = None
        self._settled: LRUCache[Hashable, list[Match]] = LRUCache(4)
        self._lock = threading.Lock()
        self._scenes: dict[str, SceneDetector] = {}
        self._precedents: dict[str, Precedents | None] = {}

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        """The object classes that have enough examples to detect with."""
        classes = self._lessons.classes
        ready = (kind for kind in classes if not self._lessons.lacking(kind))
        return tuple(sorted(ready, key=lambda kind: classes[kind].derived))  # as in a model

    def learn(self, kind: str, progress: Progress = silent) -> None:
        """Learn what a class needs now, so that threads which then detect do not each do so."""
        self._lessons.object_class(kind)
        if not self._lessons.classes[root := self._lessons.root(kind)].label:
            self.detector(root, progress)
        self.referee(progress)

    def learn_all(self, progress: Progress = silent) -> None:
        """Do that for every class that has enough examples."""
        for kind in self.kinds:
            self.learn(kind, progress)

    def referee(self, progress: Progress = silent) -> Referee | None:
        """Return what decides between the classes that compete, if any do."""
        if self._referee is None:
            self._referee = [self._lessons.learned.referee or self._learn_referee(progress)]
        return self._referee[0]

    def _learn_referee(self, progress: Progress) -> Referee | None:
        lessons, images = self._lessons, self.state.images

        def competes(kind: str) -> bool:
            root = lessons.root(kind)
            try:
                detector = None if lessons.classes[root].label else self.detector(root, progress)
            except InputError:  # It says so itself when asked, and must not stop the others.
                return False
            sorts_whole_images = isinstance(detector, Detector) and detector.setting is not None
            return bool(lessons.among(root)) or not sorts_whole_images

        if len(examples := contestants(lessons)) < 2:
            return None
        taught = {
            kind: [(images[each.image], each.plane, each.whole) for each in own]
            for kind, own in examples.items()
            if competes(kind)
        }
        return Referee.fit(taught) if len(taught) > 1 else None

    def precedents(self, kind: str) -> Precedents | None:
        """Return what its edits teach the class of a painted label, if it has any."""
        if kind not in self._precedents:
            lessons = self._lessons
            own = [
                each
                for each in sorted(lessons.specimens, key=lambda s: (s.tag, s.pixels.origin))
                if lessons.root(each.kind) == kind
                and (each.solid or not self.is_solid(each.image, kind))
            ]
            self._precedents[kind] = lessons.learned.precedents.get(kind) or (
                _fit_precedents(own, self.state.images) if own else None
            )
        return self._precedents[kind]

    def is_solid(self, image: str, kind: str) -> bool:
        """Tell whether a class's objects in an image have three dimensions."""
        return self._lessons.is_solid(self.state.image(image), kind)

    def detect(
        self,
        image: str,
        kind: str,
        plane: int | None = None,
        progress: Progress = silent,
        *,
        border: bool = False,
        whole_volume: bool = False,
    ) -> list[Detection]:
        """Return the objects of a class in one plane or all: by plane, then best first.

        An object of a volume is given once: as it is seen in `plane`, or else where it is widest.
        With `whole_volume`, all objects of the volume that holds `plane` are given.
        Taught objects are among them as they were taught, and rejected ones are not. With
        `border`, those on the border are given even if the class leaves them out.
        """
        source, definition = self.state.image(image), self._lessons.object_class(kind)
        if plane is not None:
            plane = check_plane(source, plane)
        if not self.is_solid(image, kind):
            planes = range(source.planes) if plane is None else [plane]
            scopes = [Scope(image, range(each, each + 1), solid=False) for each in planes]
        else:
            stacks = volumes_of(source) if plane is None else [volume_of(source, plane)]
            scopes = [Scope(image, stack, solid=True) for stack in stacks]
        self.learn(kind, progress)
        inner = progress if len(scopes) == 1 else silent

        def search(scope: Scope) -> list[Detection]:
            matches = self._matches(scope, kind, inner, border)
            if not scope.solid:
                seen = [(each, scope.planes[0]) for each in matches]
            elif plane is None or whole_volume:
                seen = [(each, scope.planes[each.pixels.widest]) for each in matches]
            else:
                z = scope.planes.index(plane)
                seen = [(each, plane) for each in matches if each.pixels.reaches(z)]
            return [Detection.placed(each, definition, source, at) for each, at in seen]

        found = parallel_map(search, scopes, progress, f"Finding {kind}")
        return sorted((each for own in found for each in own), key=lambda each: each.plane)

    def _matches(self, scope: Scope, kind: str, progress: Progress, border: bool) -> list[Match]:
        """Return a class's objects in a plane or a volume that are within its limits."""
        lessons, referee, root = self._lessons, self.referee(), self._lessons.root(kind)
        rivals = dict.fromkeys(map(lessons.root, referee.examples if referee else ()))
        roots = [each for each in rivals if self.is_solid(scope.image, each) == scope.solid]
        claimed = self._in_volume if scope.solid else self._in_plane
        source, region = self.state.images[scope.image], self.state.regions.get(scope.image)
        limits = lessons.classes[kind], lessons.classes[root]
        whole_only = any(each.exclude_border for each in limits) and not border
        return [
            match
            for match in claimed(scope, tuple(roots) if root in roots else (root,), progress)
            if match.claimant == kind
            and all(has_size(each, match.pixels) for each in limits)
            and not (whole_only and on_border(match.pixels, source, region))
        ]

    def count(self, image: str, kind: str) -> int:
        return len(self.detect(image, kind))

    def scene(self, image: str, kind: str, plane: int | None = None) -> Scene | None:
        """Return the best instance of a scene in a plane, if there is one."""
        plane = check_plane(self.state.image(image), plane)
        detector = self.scene_detector(kind)
        return find_scene(detector, self._cast(image, detector.definition.objects, plane))

    def classify(
        self, kind: str, images: Iterable[str] | None = None, progress: Progress = silent
    ) -> dict[str, float]:
        """Return the images that show an object class or a scene, with scores, best first."""
        if kind in self._lessons.scenes:
            self.scene_detector(kind, progress)
        elif kind in self._lessons.classes:
            self.learn(kind, progress)
        else:
            raise unknown("class", kind, [*self._lessons.classes, *self._lessons.scenes])
        names = list(self.state.images if images is None else as_names(images))

        def best(name: str) -> float:
            planes = range(self.state.image(name).planes)
            return max(self._score(PlaneTag(name, plane, kind)) for plane in planes)

        scores = parallel_map(best, names, progress, f"Finding {kind}")
        ranked = sorted(zip(names, scores, strict=True), key=lambda item: -item[1])
        return {name: score for name, score in ranked if score > 0}

    def apprentice(self, progress: Progress = silent) -> Apprentice:
        """Learn every class that has enough examples, as a value that a saved model can hold."""
        classes = {kind: self._lessons.classes[kind] for kind in self.kinds}
        derived = {kind: each for kind, each in classes.items() if each.derived}
        detectors = {
            kind: replace(self.detector(kind, progress), definition=each)
            for kind, each in classes.items()
            if kind not in derived
        }
        flat = {
            kind: replace(self.detector(kind, progress, flat=True), definition=each.definition)
            for kind, each in detectors.items()
            if looks_along_z(each)
        }
        lacking = {k: advice for k in self._lessons.classes if (advice := self._lessons.lacking(k))}
        scenes = {}
        for kind in self._lessons.scenes:
            try:
                scenes[kind] = self.scene_detector(kind, progress)
            except InputError as error:
                lacking[kind] = str(error)
        painted = (kind for kind, each in derived.items() if each.label)
        precedents = {kind: own for kind in painted if (own := self.precedents(kind))}
        images = self.state.images
        outer = {k: part for k in detectors if (part := self._lessons.outer_part(k, images))}
        referee = self.referee(progress)
        return Apprentice(detectors, scenes, lacking, derived, referee, precedents, outer, flat)

    def detector(
        self, kind: str, progress: Progress = silent, *, flat: bool = False
    ) -> Detector | CoreDetector:
        """Return what finds a class. With `flat`, it is the one for images that are no volumes."""
        if (kind, flat) not in self._detectors:
            if flat and not looks_along_z(usual := self.detector(kind, progress)):
                return usual
            learned = self._detectors[kind, flat] = self._learn_detector(kind, flat, progress)
            if looks_along_z(learned) and not all(map(is_volume, self.state.images.values())):
                self.detector(kind, progress, flat=True)  # now, and not in each thread that detects
        return self._detectors[kind, flat]

    def _learn_detector(self, kind: str, flat: bool, progress: Progress) -> Detector | CoreDetector:
        from ..objects.sources import learn

        if advice := self._lessons.lacking(kind):
            raise InputError(advice)
        definition, given = self._searched(kind), self._lessons.learned
        if learned := (given.flat_detectors if flat else given.detectors).get(kind):
            same = learned.definition.parts == definition.parts
            return learned if same else replace(learned, definition=definition)
        planes = self._taught(kind)
        volumetric = not flat and all(self._lessons.is_solid(each.image, kind) for each in planes)
        return learn(self._store, definition, self.state.settings, planes, volumetric, progress)

    def _searched(self, kind: str) -> ObjectClass:
        """Return a class as it is looked for in a plane, which may miss a cell's nucleus."""
        definition = self._lessons.object_class(kind).unlimited
        if not (outer := self._lessons.outer_part(kind, self.state.images)):
            return definition
        parts = (replace(part, required=part.name == outer) for part in definition.parts)
        return replace(definition, parts=tuple(parts))

    def scene_detector(self, kind: str, progress: Progress = silent) -> SceneDetector:
        if kind not in self._scenes:
            definition = self._lessons.scene(kind)
            for each in definition.objects:
                self.learn(each, progress)
            shown = sorted(tag for tag in self._lessons.shown if tag.kind == kind)
            self._scenes[kind] = self._lessons.learned.scenes.get(kind) or learn_scene(
                definition, [self._cast(m.image, definition.objects, m.plane) for m in shown]
            )
        return self._scenes[kind]

    def region_settings(self, kind: str, image: str) -> RegionSettings:
        """Return how a class cuts images into regions. `image` decides until there are examples."""
        from ..objects.suggesting import region_settings_for

        kind = self._lessons.root(kind)
        if isinstance(learned := self._lessons.learned.detectors.get(kind), Detector):
            return learned.region_settings
        definition = self._searched(kind)
        return region_settings_for(definition, self._taught(kind), self.state.image(image))

    def _taught(self, kind: str) -> tuple[TaughtPlane, ...]:
        from ..objects.material import taught_planes
        from ..objects.whole_images import MIN_PLANES

        lessons = self._lessons.in_sections(self._searched(kind))
        planes = taught_planes(lessons, kind, self.state.images, self.state.regions)
        # Any volume has empty planes, and many would be taken for images that lack the class.
        empty = [p for p in planes if not p.specimens and lessons.is_solid(p.image, kind)]
        spare = set(empty) - {empty[n] for n in some(np.arange(len(empty)), MIN_PLANES - 1)}
        return tuple(plane for plane in planes if plane not in spare)

    @cachedmethod(lambda self: self._settled, lambda _, *args: args[:2], lambda self: self._lock)
    def _in_plane(self, scope: Scope, roots: tuple[str, ...], progress: Progress) -> list[Match]:
        return self._contest(scope, roots, progress)

    # Each plane that is looked at asks for the whole volume, often from a new finder.
    @cached(
        recent(lambda own: (m.pixels for m in own)), _volume_key, condition=threading.Condition()
    )
    def _in_volume(self, scope: Scope, roots: tuple[str, ...], progress: Progress) -> list[Match]:
        return self._contest(scope, roots, progress)

    def _contest(self, scope: Scope, roots: tuple[str, ...], progress: Progress) -> list[Match]:
        """Return the objects that some classes find, each under the one class that it gets."""
        candidates = Candidates(
            self.state, self._store, self._labelling, self.detector, self.precedents
        )
        claims = [claim for root in roots for claim in candidates.claims(scope, root, progress)]
        every = {kind: self._lessons.root(kind) for kind in self._lessons.classes}
        if not (referee := self.referee()) or roots[0] not in map(every.get, referee.examples):
            return claims
        traits = partial(referee.traits, self.state.images[scope.image], scope.planes[0])
        return settle(claims, every, referee, traits)

    def _cast(self, image: str, kinds: Iterable[str], plane: int) -> list[list[Detection]]:
        return [self.detect(image, kind, plane) for kind in kinds]

    def _score(self, tag: PlaneTag) -> float:
        from ..objects.whole_images import image_score

        image, plane, kind = tag.image, tag.plane, tag.kind
        if kind in self._lessons.scenes:
            return scene.score if (scene := self.scene(image, kind, plane)) else 0.0
        best = max((each.score for each in self.detect(image, kind, plane)), default=0.0)
        # Where the user has spoken, or has set the surroundings aside, those have no say.
        if tag in self._lessons.complete or self._lessons.on(tag) or image in self.state.regions:
            return best
        if self._lessons.classes[kind].derived:
            return best
        return image_score(self.detector(kind), self.state.images[image], plane, best)
