"""Painting in napari's 3D display, on the surfaces that it shows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from napari.layers import Labels
from numpy.typing import NDArray

from ..session import Session
from .brush import Brush


class SurfaceBrush:
    """Paints the example under the mouse or else the labelled body there, and nothing clear.

    napari's own 3D brush finds only what its layer holds, and grows towards the camera as it moves.
    """

    def __init__(self, session: Session, brush: Brush, bodies: Callable[[], NDArray | None]):
        """`bodies` tells where the result in view is not clear."""
        self._session, self._brush, self._bodies = session, brush, bodies
        self._replaced: list[Callable] = []
        brush.made.connect(self._watch)
        session.viewer.dims.events.ndisplay.connect(self._take_over)

    def _watch(self, layer: Labels) -> None:
        layer.rendering = "translucent"  # Shaded, a thin example is as dark as a negative.
        layer.events.mode.connect(self._on_mode)
        layer.mouse_drag_callbacks.append(self._on_drag)
        self._on_mode()

    def _applies(self, layer: Labels) -> bool:
        return self._session.viewer.dims.ndisplay == 3 <= layer.ndim and layer.mode == "paint"

    def _on_mode(self) -> None:
        self._replaced = []
        self._take_over()

    def _take_over(self) -> None:
        if (layer := self._brush.layer) is None:
            return
        callbacks = layer.mouse_drag_callbacks
        callbacks += self._replaced
        ours = self._applies(layer)
        self._replaced = [each for each in callbacks if ours and _is_napari_s_brush(each)]
        for each in self._replaced:
            callbacks.remove(each)

    def _on_drag(self, layer: Labels, event: Any) -> Iterator[None]:
        if not self._applies(layer):
            return
        marked, bodies = np.asarray(layer.data) != 0, self._bodies()
        solid = marked if bodies is None or bodies.shape != marked.shape else marked | bodies
        last = None
        with layer.block_history():
            while event.type != "mouse_release":
                here = np.array(event.position)
                for position in _between(here if last is None else last, here, layer):
                    ray = _ray(layer, position, event)
                    if (hit := _first(marked, ray)) is None:
                        hit = _first(solid, ray)
                    if hit is not None:
                        ball = _ball(layer, hit, solid)
                        layer.data_setitem(ball, layer.selected_label)
                last = here
                yield


def _is_napari_s_brush(callback: Callable) -> bool:
    return getattr(callback, "__name__", "") == "draw" and callback.__module__.startswith("napari.")


def _between(start: NDArray, end: NDArray, layer: Labels) -> NDArray:
    """Return positions in the world up to `end`, near enough for their dabs to join."""
    gap = max(layer.brush_size * abs(layer.scale).min() / 2, abs(layer.scale).min())
    return np.linspace(start, end, 2 + int(np.linalg.norm(end - start) / gap))[1:]


def _ray(layer: Labels, position: NDArray, event: Any) -> NDArray:
    """Return the elements, (steps, axes), behind a position on screen, the nearest first."""
    origin = np.array(layer.world_to_data(position))
    direction = np.subtract(layer.world_to_data(position + event.view_direction), origin)
    direction /= abs(direction).max()
    shape = np.array(layer.data.shape)
    middle = (shape / 2 - origin) @ direction / (direction @ direction)
    way = origin + np.outer(middle + np.arange(-shape.max(), shape.max(), 0.5), direction)
    elements = way.round().astype(int)
    return elements[((elements >= 0) & (elements < shape)).all(axis=1)]


def _first(mask: NDArray, ray: NDArray) -> NDArray | None:
    hits = ray[mask[*ray.T]]
    return hits[0] if len(hits) else None


def _ball(layer: Labels, centre: NDArray, solid: NDArray) -> tuple[NDArray, ...]:
    """Return the indices of the solid elements under a brush that is round in the world."""
    sizes = abs(layer.scale) / abs(layer.scale)[np.array(solid.shape) > 1].min()
    radius = layer.brush_size // 2 + 0.5
    reach = (radius / sizes).astype(int)
    starts = np.maximum(centre - reach, 0)
    places = np.argwhere(solid[*map(slice, starts, centre + reach + 1)]) + starts
    return tuple(places[np.linalg.norm((places - centre) * sizes, axis=1) <= radius].T)
