"""Objects and scenes as functions of a state."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from ..errors import InputError, unknown
from ..objects.apprentice import Apprentice, Detector, RegionSettings, SceneDetector
from ..objects.detection import Detection, Match
from ..objects.hierarchy import as_names
from ..objects.lessons import PlaneTag
from ..objects.pixels import shared_area
from ..objects.scenes import Scene, find_scene, learn_scene
from ..parallel import Progress, parallel_map, silent
from .collection import check_plane
from .state import State

if TYPE_CHECKING:
    from ..objects.material import TaughtPlane


class ObjectFinder:
    """Learns and detects on demand. It is cheap to make, and any thread may use it.

    The work is cached by what it depends on, so a finder for a later state repeats none that the
    edits left alone. The method is imported on first use, which keeps `Project()` quick.
    """

    def __init__(self, state: State) -> None:
        self.state, self._lessons = state, state.objects
        self._detectors: dict[str, Detector] = {}
        self._scenes: dict[str, SceneDetector] = {}

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        """The object classes that have enough examples to detect with."""
        return tuple(kind for kind in self._lessons.classes if not self._lessons.lacking(kind))

    def detect(
        self, image: str, kind: str, plane: int | None = None, progress: Progress = silent
    ) -> list[Detection]:
        """Return the objects of a class in one plane or all: by plane, then best first.

        Taught objects are among them as they were taught, and rejected ones are not.
        """
        source, definition = self.state.image(image), self._lessons.object_class(kind)
        planes = range(source.planes) if plane is None else [check_plane(source, plane)]
        detector = self.detector(kind, progress)
        inner = progress if len(planes) == 1 else silent
        found = parallel_map(
            lambda index: self._matches(detector, PlaneTag(image, index, kind), inner),
            planes,
            progress,
            f"Finding {kind}",
        )
        return [
            Detection.placed(match, definition, source, index)
            for index, matches in zip(planes, found, strict=True)
            for match in matches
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
            self.detector(kind, progress)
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
        detectors = {kind: self.detector(kind, progress) for kind in self.kinds}
        lacking = {k: advice for k in self._lessons.classes if (advice := self._lessons.lacking(k))}
        scenes = {}
        for kind in self._lessons.scenes:
            try:
                scenes[kind] = self.scene_detector(kind, progress)
            except InputError as error:
                lacking[kind] = str(error)
        return Apprentice(detectors, scenes, lacking)

    def detector(self, kind: str, progress: Progress = silent) -> Detector:
        from ..objects.learning import learn

        if kind not in self._detectors:
            if advice := self._lessons.lacking(kind):
                raise InputError(advice)
            self._detectors[kind] = self._lessons.learned.detectors.get(kind) or learn(
                self._lessons.classes[kind], self._taught(kind), progress
            )
        return self._detectors[kind]

    def scene_detector(self, kind: str, progress: Progress = silent) -> SceneDetector:
        if kind not in self._scenes:
            definition = self._lessons.scene(kind)
            for each in definition.objects:
                self.detector(each, progress)
            shown = sorted(tag for tag in self._lessons.shown if tag.kind == kind)
            self._scenes[kind] = self._lessons.learned.scenes.get(kind) or learn_scene(
                definition, [self._cast(m.image, definition.objects, m.plane) for m in shown]
            )
        return self._scenes[kind]

    def region_settings(self, kind: str, image: str) -> RegionSettings:
        """Return how a class cuts images into regions. `image` decides until there are examples."""
        from ..objects.suggesting import region_settings_for

        if learned := self._lessons.learned.detectors.get(kind):
            return learned.region_settings
        definition = self._lessons.object_class(kind)
        return region_settings_for(definition, self._taught(kind), self.state.image(image))

    def _taught(self, kind: str) -> tuple[TaughtPlane, ...]:
        from ..objects.material import taught_planes

        return taught_planes(self._lessons, kind, self.state.images, self.state.regions)

    def _matches(self, detector: Detector, tag: PlaneTag, progress: Progress) -> list[Match]:
        from ..objects.detecting import detect, disjoint

        definition, specimens = detector.definition, self._lessons.on(tag)
        region = self.state.regions.get(tag.image)
        taught = [
            Match(s.areas, 1.0, {definition.part_of(area).name: 1.0 for area in s.areas}, (), True)
            for s in specimens
            if not s.rejected and (not region or 2 * shared_area(s.pixels, region) > s.pixels.area)
        ]
        found = []
        if tag not in self._lessons.complete:
            found = detect(detector, self.state.images[tag.image], tag.plane, region, progress)
        return disjoint([*taught, *found], tuple(s.pixels for s in specimens if s.rejected))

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
        return image_score(self.detector(kind), self.state.images[image], plane, best)
