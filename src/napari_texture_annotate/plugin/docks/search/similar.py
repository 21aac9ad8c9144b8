"""More like this: the collection's patches, ranked by likeness to a clicked one."""

from __future__ import annotations

from ....project.place import Place
from ...jobs.answering import with_result
from ...wording import counted
from ...workspace import Workspace
from ..widgets.basic import column, text, toggle
from ..widgets.gallery import Gallery

COUNT = 48
HOW = "Press the button, and click on the image."


class SimilarPanel:
    def __init__(self, workspace: Workspace) -> None:
        self._tools, self._session = workspace.tools, workspace.session
        self._asking = False
        self.ask = toggle(
            "More like this", self._take_tool, "Click a patch to see its likes in all images"
        )
        self.caption, self.patches = text(HOW), Gallery(self._session, rows=3, limit=COUNT)
        self.widget = column(self.ask, self.caption, self.patches)
        self.patches.visible = False
        self._tools.changed.connect(self._on_tool)
        self._session.picked.connect(self._on_picked)
        self._session.opened.connect(self._on_opened)

    def _take_tool(self, asking: bool) -> None:
        self._tools.take("why" if asking else "brush")
        self._asking = self._tools.current == "why"
        self._on_tool()

    def _on_tool(self) -> None:
        # No tool is in hand for a moment whenever a layer is added.
        self._asking &= self._tools.current in ("why", None)
        self.ask.native.setChecked(self._asking and self._tools.current == "why")

    def _on_opened(self) -> None:
        self.caption.value, self.patches.visible = HOW, False

    def _on_picked(self) -> None:
        place = self._session.place
        # Going to one of the answers picks it too, and must leave the others to go to.
        if place and self._asking and place not in self.patches.places:
            with_result(
                self._session,
                "similar",
                lambda result, progress: result.similar(
                    place.image, (place.y, place.x), place.plane, COUNT, progress
                ),
                self._show,
                "Comparing patches",
            )

    def _show(self, places: list[Place]) -> None:
        images = len({place.image for place in places})
        self.caption.value = (
            f"The {len(places)} most alike lie in {counted(images, 'image')}. "
            "Click one to go there."
            if places
            else "There is no other patch."
        )
        self.patches.visible = bool(places)
        self.patches.show_places(places)
