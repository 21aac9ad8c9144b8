"""Lines over the image: the patch grid, and a frame around the patch being explained."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from napari.layers import Vectors
from numpy.typing import NDArray
from psygnal import Signal

from ...features.resolution import patch_size, patch_window
from ...project.place import Place
from ..scales import as_zoomed
from ..session import Session
from . import keys
from .managed import GUIDE, ManagedLayer


def _line_layer(session: Session, name: str, opacity: float) -> ManagedLayer[Vectors]:
    made = partial(keys.bind_common, session=session)
    style = {"vector_style": "line", "opacity": opacity}
    return ManagedLayer(session.viewer, Vectors, GUIDE, made, name=name, **style)


def _lattice(ys: NDArray, xs: NDArray) -> NDArray:
    """Return napari's vectors for lines along these edges between pixels."""
    across = [((y, xs[0]), (0, xs[-1] - xs[0])) for y in ys]
    down = [((ys[0], x), (ys[-1] - ys[0], 0)) for x in xs]
    return np.array(across + down, float) - [[0.5], [0]]


class Grid:
    switched = Signal(bool)

    def __init__(self, session: Session) -> None:
        self.on = False
        self._session, self._managed = session, _line_layer(session, "Grid", 0.6)
        self._size: tuple[float, float] | None = None
        session.moved.connect(self._draw)
        session.edited.connect(self._follow_scale)
        session.panned.connect(self._follow_scale)
        session.viewer.layers.events.removed.connect(self._on_removed)

    @property
    def layer(self) -> Vectors | None:
        return self._managed.layer

    def switch(self, on: bool) -> None:
        if on != self.on:
            self.on = on
            self._draw()
            self.switched.emit(on)

    def _patch_size(self) -> tuple[float, float] | None:
        """Return None if there is nothing to draw. With no marks yet, the zoom sets the scale."""
        session = self._session
        image, state = session.image, session.state
        if not (self.on and image and session.flat and image.name in state.images):
            return None
        return patch_size(state if state.examples else as_zoomed(session), image)

    def _follow_scale(self) -> None:
        if self._patch_size() != self._size:
            self._session.jobs.soon(self._draw)

    def _on_removed(self, event: Any) -> None:
        if self._managed.holds(event.value):
            self.switch(False)

    def _draw(self) -> None:
        session = self._session
        image, size = session.image, self._patch_size()
        self._size = size
        if not (size and image and session.flat):
            self._managed.clear()
            return
        ys, xs = (
            np.append(np.arange(0, length, step), length)
            for length, step in zip(image.sizes[0], size, strict=True)
        )
        transform = session.flat.transform()
        self._managed.show(
            _lattice(ys, xs), transform, edge_color="black", edge_width=min(size) / 32
        )


class Marker:
    """Frames the picked patch, until the next example is given."""

    def __init__(self, session: Session) -> None:
        self._session, self._managed = session, _line_layer(session, "Here", 1)
        self._shown = False
        session.picked.connect(self._on_picked)
        session.moved.connect(self._draw)
        session.edited.connect(self._on_edited)

    @property
    def layer(self) -> Vectors | None:
        return self._managed.layer

    def _on_picked(self) -> None:
        self._shown = True
        self._draw()

    def _on_edited(self) -> None:
        if self._shown:
            self._shown = False
            self._draw()

    def _draw(self) -> None:
        session = self._session
        image, place, state = session.image, session.place, session.state
        placement, dims = session.flat or session.placement, session.viewer.dims
        if not (image and placement and session.in_section):
            self._managed.clear()
            return
        transform, axes = placement.transform(), sorted(placement.displayed(dims))
        if not (self._shown and place and self._is_in_view(place)):
            if self.layer is not None:
                self._managed.show(np.zeros((0, 2, placement.ndim)), transform)
            return
        pixel = np.array([*np.unravel_index(place.plane, image.plane_shape), place.y, place.x])
        pixel, size = pixel[-placement.ndim :], max(patch_size(state, image))
        if session.flat:
            ys, xs = (np.array([a.start, a.stop]) for a in patch_window(state, image, place[2:]))
        else:
            half = size / 2 * placement.pixel_width / placement.spacing
            ends = (pixel + 0.5 + np.outer([-1, 1], half)).clip(0, placement.shape)
            ys, xs = ends[:, axes].T
        grown = np.array([-size, size]) / 16
        across = grown * placement.pixel_width / placement.spacing[axes, None]
        # Black beside white, to be seen on any image.
        frames = np.concatenate([_lattice(ys + across[0], xs + across[1]), _lattice(ys, xs)])
        lines = np.tile([pixel, 0.0 * pixel], (len(frames), 1, 1))
        lines[..., axes] = frames
        colours = ["black"] * 4 + ["white"] * 4
        self._managed.show(lines, transform, edge_color=colours, edge_width=size / 16)

    def _is_in_view(self, place: Place) -> bool:
        """napari slices the frame of a side view itself."""
        session = self._session
        here = session.image is not None and place.image == session.image.name
        return here and (place.plane == session.plane or session.flat is None)
