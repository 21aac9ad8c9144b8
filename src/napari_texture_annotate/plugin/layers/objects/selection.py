"""Which node of the hierarchy the user is working on."""

from __future__ import annotations

from psygnal import Signal

from ....objects.hierarchy import ObjectClass, Part, SceneClass
from ....objects.lessons import PlaneTag
from ...session import Session


class ObjectSelection:
    """Follows the project, so that it always names a node that exists, if any does."""

    changed = Signal()

    def __init__(self, session: Session) -> None:
        self._session = session
        self.kind = ""
        """The name of an object class or a scene."""
        self.part_name: str | None = None
        self.area_name: str | None = None
        session.edited.connect(self._follow)
        self._follow()

    @property
    def definition(self) -> ObjectClass | None:
        return self._session.state.objects.classes.get(self.kind)

    @property
    def family(self) -> list[str]:
        """The class that finds the chosen one's objects, and all those among it."""
        lessons = self._session.state.objects
        root = lessons.root(self.kind)
        return [root, *lessons.among(root)]

    @property
    def scene(self) -> SceneClass | None:
        return self._session.state.objects.scenes.get(self.kind)

    @property
    def part(self) -> Part | None:
        parts = self.definition.parts if self.definition else ()
        return next((part for part in parts if part.name == self.part_name), None)

    @property
    def area(self) -> str | None:
        """The perceptual area that is marked next: the first under the chosen node."""
        node = self.part or self.definition
        if node is None:
            return None
        return self.area_name if self.area_name in node.areas else node.areas[0]

    @property
    def mark(self) -> PlaneTag | None:
        """The plane in view, for the chosen class."""
        session = self._session
        if session.image and session.image.name in session.state.images and self.kind:
            return PlaneTag(session.image.name, session.plane, self.kind)
        return None

    def choose(self, kind: str, part: str | None = None, area: str | None = None) -> None:
        if (kind, part, area) != (self.kind, self.part_name, self.area_name):
            self.kind, self.part_name, self.area_name = kind, part, area
            self.changed.emit()

    def choose_area(self, area: str) -> None:
        if self.definition:
            part = self.definition.part_of(area)
            self.choose(self.kind, part.name, area if len(part.areas) > 1 else None)

    def _follow(self) -> None:
        if not (self.definition or self.scene):
            self.choose(next(iter(self._session.state.objects.classes), ""))
