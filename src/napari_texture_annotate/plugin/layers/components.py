"""The layer with one label's connected regions, numbered for other plugins to measure."""

from __future__ import annotations

from typing import TYPE_CHECKING

from napari.layers import Labels
from numpy.typing import NDArray

from ... import exchange
from ...parallel import Progress
from ..jobs.answering import with_result
from ..session import Session
from ..wording import counted
from .display import display_order
from .managed import RESULT, ManagedLayer

if TYPE_CHECKING:
    from ...project.result import Result


class Components:
    """The layer is a snapshot, which goes when another image comes into view."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._regions = ManagedLayer(session.viewer, Labels, RESULT)
        self._split_of: str | None = None
        session.moved.connect(self._on_moved)

    def split(self) -> None:
        """Split the label being taught, in the image in view."""
        session, image, label = self._session, self._session.image, self._session.label
        if not (image and label):
            session.warn("Choose a label that has examples first.")
            return

        def work(result: Result, progress: Progress) -> tuple[NDArray, int]:
            regions = exchange.split_regions(result, image.name, label.name, progress)
            return regions.transpose(display_order(image)), int(regions.max())

        def done(answer: tuple[NDArray, int]) -> None:
            if session.image is image and session.placement:
                self._split_of, name = image.name, f"Regions of {label.name}"
                self._regions.show(answer[0], session.placement.transform(), name=name)
                regions = counted(answer[1], "connected region")
                session.say(f"{label.name} has {regions} in {image.name}.")

        with_result(session, "split", work, done, "Splitting")

    def _on_moved(self) -> None:
        image, placement = self._session.image, self._session.placement
        if not (image and placement and image.name == self._split_of):
            self._regions.clear()
        elif self._regions.layer is not None:
            self._regions.place(placement.transform())
