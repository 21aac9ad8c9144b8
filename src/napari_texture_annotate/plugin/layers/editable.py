"""Noticing that a Labels layer may have been painted on, by whichever tool."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from napari.layers import Labels

from ..jobs.runner import Jobs


class Strokes:
    """Calls `collect` after each change, but not while the mouse is still down."""

    def __init__(self, jobs: Jobs, collect: Callable[[], object]) -> None:
        self._jobs, self._collect = jobs, collect
        self.pressed = False
        self._touched = False

    def watch(self, layer: Labels) -> None:
        layer.events.paint.connect(self._look_again)
        layer.events.set_data.connect(self._look_again)
        layer.mouse_drag_callbacks.append(self._on_drag)

    def take(self) -> bool:
        """Tell whether the layer may have changed since this was last asked."""
        touched, self._touched = self._touched, False
        return touched

    def _on_drag(self, layer: Labels, event: Any) -> Iterator[None]:
        self.pressed = True
        try:
            yield
            while event.type == "mouse_move":
                yield
        finally:
            self.pressed = False
            self._jobs.soon(self._collect_stroke)

    def _look_again(self) -> None:
        # Later, since some tools announce their change before they make it.
        self._touched = True
        self._jobs.soon(self._collect_stroke)

    def _collect_stroke(self) -> None:
        if not self.pressed:
            self._collect()
