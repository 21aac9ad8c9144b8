"""The layer on which the user corrects a finished image by hand."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from napari.layers import Labels
from numpy.typing import NDArray

from ...errors import InputError
from ...parallel import Progress
from ...project.state import State
from ..jobs.answering import with_result
from ..session import Session
from . import keys
from .editable import Strokes
from .label_style import layer_style
from .managed import INPUT, ManagedLayer
from .result_layer import WHOLE_PLANE

if TYPE_CHECKING:
    from ...project.result import Result

LARGEST_FINISHED = 2**28
"""Pixels in all planes together, since the project holds them in memory."""


class FinishedLabels:
    """Keeps the layer and the project's finished plane equal, whichever of them changes."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._managed = ManagedLayer(
            session.viewer, Labels, INPUT, self._watch, name="Finished", opacity=0.3
        )
        self._where: tuple[str, int] | None = None
        self._shown: NDArray | None = None
        self._strokes = Strokes(session.jobs, self._collect)
        session.settling.connect(self._collect)
        session.edited.connect(self._on_edited)
        session.moved.connect(self._show)
        session.chosen.connect(self._on_chosen)

    @property
    def layer(self) -> Labels | None:
        return self._managed.layer

    @property
    def finished(self) -> bool:
        """Whether the plane in view is."""
        return self._shown is not None

    def finish(self) -> None:
        """Fix the labels of the image in view, and take up the brush on them."""
        session, image = self._session, self._session.image
        if self.finished:
            self._take_brush()
            return
        if image is None:
            session.warn("Open an image first.")
            return

        def work(result: Result, progress: Progress) -> NDArray:
            plane = image.height * image.width
            if plane > WHOLE_PLANE or image.planes * plane > LARGEST_FINISHED:
                raise InputError(
                    f"Image {image.name!r} is past the limit for finishing, {WHOLE_PLANE:,} pixels "
                    f"a plane and {LARGEST_FINISHED:,} in all: correct it with examples instead."
                )
            return np.asarray(result.labels(image.name))

        def done(labels: NDArray) -> None:
            with session.edit() as project:
                project.finish(image.name, labels)
            self._take_brush()

        with_result(session, "finish", work, done, "Finishing")

    def reopen(self) -> None:
        """Let the image in view follow the examples again. Undo brings its corrections back."""
        if image := self._session.image:
            with self._session.edit() as project:
                project.unfinish(image.name)

    def _take_brush(self) -> None:
        self._show()
        if (layer := self.layer) is not None:
            self._session.viewer.layers.selection.active = layer
            layer.visible, layer.mode = True, "paint"
            self._session.say("Correct the labels on the Finished layer. Reruns leave it alone.")

    def _watch(self, layer: Labels) -> None:
        self._strokes.watch(layer)
        layer.events.selected_label.connect(self._on_selected_label)
        keys.bind_undo(layer, self._session)

    def _collect(self) -> None:
        layer, touched = self.layer, self._strokes.take()
        if layer is None or self._where is None or not touched:
            return
        if not np.array_equal(layer.data, self._shown):  # type: ignore[arg-type]
            with self._session.edit() as project:
                project.finish(self._where[0], layer.data, self._where[1])
            self._show()  # A refused edit is taken back.

    def _on_edited(self, before: State) -> None:
        state = self._session.state
        if state.finished is not before.finished:
            self._show()
        if state.labels is not before.labels and self.layer is not None:
            for key, value in layer_style(state.labels.values()).items():
                setattr(self.layer, key, value)

    def _show(self) -> None:
        session = self._session
        where = (session.image.name, session.plane) if session.image else None
        self._shown = session.state.finished.get(where) if where else None
        self._where = where if self.finished else None
        if self._shown is None or session.placement is None:
            self._managed.clear()
            return
        layer, transform = self.layer, session.placement.flat.transform()
        if layer is None or not np.array_equal(layer.data, self._shown):
            self._renew(self._shown.astype(np.uint16), transform)
        else:
            self._managed.place(transform)

    def _renew(self, data: NDArray, transform: dict[str, Any]) -> None:
        """Make a new layer, since the old one's own undo steps would corrupt other data."""
        selection, old = self._session.viewer.layers.selection, self.layer
        in_hand = old is not None and selection.active is old
        tool = (old.mode, old.brush_size) if old is not None and in_hand else None
        self._managed.clear()
        style = layer_style(self._session.state.labels.values())
        layer = self._managed.show(data, transform, multiscale=False, **style)
        self._on_chosen()
        if tool:
            selection.active = layer
            layer.mode, layer.brush_size = tool

    def _on_selected_label(self, event: Any) -> None:
        if (value := int(event.source.selected_label)) > 0:
            self._session.choose(value)

    def _on_chosen(self) -> None:
        if (layer := self.layer) is not None:
            layer.selected_label = self._session.value
