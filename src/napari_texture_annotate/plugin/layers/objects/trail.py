"""The line that follows the mouse while an object is split, merged or outlined."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import numpy as np
from napari.layers import Vectors
from numpy.typing import NDArray

from ...session import Session
from ..managed import DRAFT, ManagedLayer

_SCREEN_PIXELS = 2


class Trail:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._managed = ManagedLayer(
            session.viewer, Vectors, DRAFT, name="Line", edge_color="yellow", vector_style="line"
        )

    def switch(self, on: bool) -> None:
        """Add the layer ahead of the first drag, which it would hold up; or remove it."""
        if on:
            self._draw(np.empty((0, 2)))
        else:
            self._managed.clear()

    def follow(self, event: Any) -> Generator[None, None, NDArray]:
        """Draw a drag until it ends, and return its path as (n, 2) pixels (y, x)."""
        flat = self._session.flat
        assert flat is not None
        path = [flat.to_pixel(event.position)]
        while event.type != "mouse_release":
            yield
            path.append(flat.to_pixel(event.position))
            self._draw(np.array(path))
        self._draw(np.empty((0, 2)))
        return np.array(path)

    def _draw(self, path: NDArray) -> None:
        if flat := self._session.flat:
            width = _SCREEN_PIXELS / (self._session.viewer.scene.camera.zoom * flat.pixel_width)
            steps = np.stack([path[:-1], np.diff(path, axis=0)], axis=1)
            self._managed.show(steps, flat.transform(), edge_width=width)
