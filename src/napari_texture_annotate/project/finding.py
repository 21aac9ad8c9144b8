"""Objects and scenes as functions of a state."""

from __future__ import annotations

import operator
import threading
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from cachetools import LRUCache, cached, cachedmethod

from ..errors import InputError, unknown
from ..images.pixel_set import PixelSet
from ..objects.apprentice import Apprentice, CoreDetector, Detector, RegionSettings, SceneDetector
from ..objects.competing import contestants, settle
from ..objects.detection import Detection, Match
from ..objects.hierarchy import as_names
from ..objects.lessons import PlaneTag
from ..objects.pixels import shared_area
from ..objects.referee import Referee
from ..objects.scenes import Scene, find_scene, learn_scene
from ..objects.sifting import disjoint, has_size, on_border
from ..parallel import Progress, parallel_map, silent
from .collection import check_plane
from .state import State

if TYPE_CHECKING:
    from ..objects.material import TaughtPlane
    from .labelling import Labelling

_RECENT_PLANES = 8


class _Same:
    """A key that equals another of the very same values, which need not be hashable."""

    def __init__(self, *values: object) -> None:
        self._values = values

    def __hash__(self) -> int:
        return hash(tuple(map(id, self._values)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and all(map(operator.is_, self._values, other._values))


def _painted_key(finder: ObjectFinder, label: str, image: str, plane: int, _: Progress) -> Hashable:
    state = finder.state
    taught = state.settings, state.labels, state.examples, state.memories, state.objects.learned
    return _Same(*taught, state.images, state.regions, state.finished), label, image, plane


class ObjectFinder:
    """Learns and detects on demand. It is cheap to make, and any thread may use it.

    The work is cached by what it depends on, so a finder for a later state repeats none that the
    edits left alone. The method is imported on first use, which keeps `Project()` quick.
    """

    def __init__(
        self, state: State, labelling: Callable[[Progress], Labelling] | None = None
    ) -> None:
        """Only classes that are made of a painted label need the state's `labelling`."""
        self._labelling = labelling
        self.state, self._lessons = state, state.objects
        self._detectors: dict[str, Detector | CoreDetector] = {}
        self._referee: list[Referee | None] | None = None
        self._settled: LRUCache[tuple[str, int], list[Match]] = LRUCache(2)
        self._lock = threading.Lock()
        self._scenes: dict[str, SceneDetector] = {}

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

        kinds = [kind for kind in contestants(lessons) if competes(kind)]
        taught: dict[str, list] = {kind: [] for kind in kinds}
        # Sorted, so that what is learned does not depend on the order of teaching.
        for each in sorted(lessons.specimens, key=lambda s: (s.tag, s.pixels.origin)):
            if each.kind in taught and not each.rejected:
                taught[each.kind].append((images[each.image], each.plane, each.areas))
        return Referee.fit(taught) if len(kinds) > 1 else None

    def detect(
        self,
        image: str,
        kind: str,
        plane: int | None = None,
        progress: Progress = silent,
        *,
        border: bool = False,
    ) -> list[Detection]:
        """Return the objects of a class in one plane or all: by plane, then best first.

        Taught objects are among them as they were taught, and rejected ones are not. With
        `border`, those on the border are given even if the class leaves them out.
        """
        source, definition = self.state.image(image), self._lessons.object_class(kind)
        planes = range(source.planes) if plane is None else [check_plane(source, plane)]
        self.learn(kind, progress)
        inner = progress if len(planes) == 1 else silent
        found = parallel_map(
            lambda index: self._matches(PlaneTag(image, index, kind), inner),
            planes,
            progress,
            f"Finding {kind}",
        )
        region = self.state.regions.get(image)
        limits = definition, self._lessons.classes[self._lessons.root(kind)]
        whole_only = any(each.exclude_border for each in limits) and not border
        return [
            Detection.placed(match, definition, source, index)
            for index, matches in zip(planes, found, strict=True)
            for match in matches
            if all(has_size(each, match.pixels) for each in limits)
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
        lacking = {k: advice for k in self._lessons.classes if (advice := self._lessons.lacking(k))}
        scenes = {}
        for kind in self._lessons.scenes:
            try:
                scenes[kind] = self.scene_detector(kind, progress)
            except InputError as error:
                lacking[kind] = str(error)
        return Apprentice(detectors, scenes, lacking, derived, self.referee(progress))

    def detector(self, kind: str, progress: Progress = silent) -> Detector | CoreDetector:
        from ..objects.sources import learn

        if kind not in self._detectors:
            if advice := self._lessons.lacking(kind):
                raise InputError(advice)
            self._detectors[kind] = self._lessons.learned.detectors.get(kind) or learn(
                self._lessons.classes[kind].unlimited, self._taught(kind), progress
            )
        return self._detectors[kind]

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
        definition = self._lessons.object_class(kind).unlimited
        return region_settings_for(definition, self._taught(kind), self.state.image(image))

    def _taught(self, kind: str) -> tuple[TaughtPlane, ...]:
        from ..objects.material import taught_planes

        return taught_planes(self._lessons, kind, self.state.images, self.state.regions)

    def _matches(self, tag: PlaneTag, progress: Progress) -> list[Match]:
        referee, root = self.referee(), self._lessons.root(tag.kind)
        if referee and root in map(self._lessons.root, referee.examples):
            claims = self._contest(referee, tag.image, tag.plane, progress)
        else:
            claims = self._claims(self._lessons.pooled(tag), progress)
        return [match for match in claims if match.claimant == tag.kind]

    @cachedmethod(lambda self: self._settled, lambda _, *args: args[1:3], lambda self: self._lock)
    def _contest(self, referee: Referee, image: str, plane: int, progress: Progress) -> list[Match]:
        roots = {kind: self._lessons.root(kind) for kind in self._lessons.classes}
        claims = [
            claim
            for root in dict.fromkeys(roots[kind] for kind in referee.examples)
            for claim in self._claims(PlaneTag(image, plane, root), progress)
        ]
        traits = partial(referee.traits, self.state.images[image], plane)
        return settle(claims, roots, referee, traits)

    def _claims(self, tag: PlaneTag, progress: Progress) -> list[Match]:
        """Return what a class finds in a plane, and what was taught of it and those among it."""
        definition, specimens = self._lessons.classes[tag.kind], self._lessons.on(tag)
        region = self.state.regions.get(tag.image)
        taught = [
            Match(
                s.areas,
                1.0,
                {definition.part_of(a).name: 1.0 for a in s.areas},
                taught=True,
                claimant=s.kind,
            )
            for s in specimens
            if not s.rejected and (not region or 2 * shared_area(s.pixels, region) > s.pixels.area)
        ]
        found = [] if tag in self._lessons.complete else self._found(tag, progress)
        kept = disjoint([*taught, *found], tuple(s.pixels for s in specimens if s.rejected))
        return [match if match.taught else replace(match, claimant=tag.kind) for match in kept]

    def _found(self, tag: PlaneTag, progress: Progress) -> list[Match]:
        from ..objects.detecting import detect

        definition = self._lessons.classes[tag.kind]
        if not definition.label:
            image, region = self.state.images[tag.image], self.state.regions.get(tag.image)
            return detect(self.detector(tag.kind), image, tag.plane, region, progress)
        objects, speck = self._painted(definition.label, tag.image, tag.plane, progress)
        least = speck if definition.min_pixels is None else 0
        area, part = definition.areas[0], definition.parts[0].name
        return [Match({area: each}, 1.0, {part: 1.0}) for each in objects if each.area >= least]

    @cached(LRUCache(_RECENT_PLANES), _painted_key, threading.Lock())
    def _painted(
        self, label: str, image: str, index: int, progress: Progress
    ) -> tuple[list[PixelSet], float]:
        """Return a label's objects in one plane, and the area below which they are specks."""
        from ..objects.painted import painted_objects, speck_limit

        if self._labelling is None:
            raise InputError(f"The objects of the label {label!r} need `Project.finder()`.")
        labelling = self._labelling(progress)
        plane = labelling.plane(image, index)
        mask = partial(labelling.mask, self.state.label(label), plane)
        objects = painted_objects(plane, mask, self.state.regions.get(image), progress)
        return objects, speck_limit(plane, objects)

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
