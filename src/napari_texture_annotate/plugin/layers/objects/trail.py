"""The line that follows the mouse while an object is split, merged or outlined."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import numpy as np
from napari.layers import Vectors
from numpy.typing import NDArray

from ...session import Session
from ..clicks import CLICK_SLACK
from ..managed import DRAFT, ManagedLayer

_SCREEN_PIXELS = 2


class Lines:
    """Thin lines over the image, with the axes of `Session.flat` or else with all."""

    def __init__(self, session: Session, name: str, colour: str) -> None:
        self._session = session
        self._managed = ManagedLayer(
            session.viewer, Vectors, DRAFT, name=name, edge_color=colour, vector_style="line"
        )

    def draw(self, starts: NDArray, ends: NDArray) -> None:
        if placement := self._session.flat or self._session.placement:
            width = _SCREEN_PIXELS / (
                self._session.viewer.scene.camera.zoom * placement.pixel_width
            )
            steps = np.stack([starts, ends - starts], axis=1).reshape(-1, 2, placement.ndim)
            self._managed.show(steps, placement.transform(), edge_width=width)

    def clear(self) -> None:
        self._managed.clear()


class Trail(Lines):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "Line", "yellow")

    def switch(self, on: bool) -> None:
        """Add the layer ahead of the first drag, which it would hold up; or remove it."""
        if on and self._session.in_section:
            self.draw(np.empty(0), np.empty(0))
        else:
            self.clear()

    def follow(self, event: Any) -> Generator[None, None, NDArray]:
        """Draw a drag until it ends, and return its path in pixels. That of a click is one point.

        Points are (y, x) or, in a side view, have all the image's axes.
        """
        placement = self._session.flat or self._session.placement
        assert placement is not None
        path, start, dragged = [placement.to_pixel(event.position)], np.array(event.pos), False
        while event.type != "mouse_release":
            yield
            path.append(placement.to_pixel(event.position))
            if dragged := dragged or abs(event.pos - start).max() > CLICK_SLACK:
                self.draw(np.array(path[:-1]), np.array(path[1:]))
        self.switch(True)
        return np.array(path if dragged else path[:1])
