"""The layer on which the user corrects a finished image by hand."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...parallel import Progress
from ...project.state import Label, State
from ..jobs.answering import with_result
from ..session import Session
from .crop import Crop
from .editable import EditableLabels, Stroke
from .label_style import cleared
from .lazy_levels import WHOLE_RESULT

if TYPE_CHECKING:
    from ...project.result import Result

LARGEST_FINISHED = 2**28
"""Pixels in all planes together, since the project holds them in memory."""


class FinishedLabels(EditableLabels):
    """The layer is there while a finished plane is in view."""

    whole_plane = math.inf
    all_axes = True

    def __init__(self, session: Session) -> None:
        super().__init__(session, "Finished", opacity=0.3)
        session.edited.connect(self._on_edited)
        session.chosen.connect(self._restyle)

    @property
    def finished(self) -> bool:
        """Whether the plane in view is."""
        image, finished = self._session.image, self._session.state.finished
        return image is not None and (image.name, self._session.plane) in finished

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
            if plane > WHOLE_RESULT or image.planes * plane > LARGEST_FINISHED:
                raise InputError(
                    f"Image {image.name!r} is past the limit for finishing, {WHOLE_RESULT:,} "
                    f"pixels a plane and {LARGEST_FINISHED:,} in all: correct it with examples."
                )
            return np.asarray(result.labels(image.name, background=True))

        def done(labels: NDArray) -> None:
            with session.edit() as project:
                project.finish(image.name, labels, background=True)
            self._take_brush()

        with_result(session, "finish", work, done, "Finishing")

    def reopen(self) -> None:
        """Let the image in view follow the examples again. Undo brings its corrections back."""
        if image := self._session.image:
            with self._session.edit() as project:
                project.unfinish(image.name)

    def _take_brush(self) -> None:
        self.restore()
        if (layer := self.layer) is not None:
            self._session.viewer.layers.selection.active = layer
            layer.visible, layer.mode = True, "paint"
            self._session.say("Correct the labels on the Finished layer. Reruns leave it alone.")

    def _is_wanted(self, crop: Crop) -> bool:
        return any((crop.image.name, at) in self._session.state.finished for at in crop.planes)

    def _legend(self) -> list[Label]:
        labels = self._session.state.labels.values()
        return [cleared(label) if label.background else label for label in labels]

    def _selected(self) -> int:
        return self._session.value

    def _select(self, value: int) -> None:
        self._session.choose(abs(value))

    def _store(self, crop: Crop, strokes: list[Stroke]) -> None:
        name, planes = crop.image.name, dict[int, NDArray]()
        with self._session.edit() as project:
            for value, plane, pixels in strokes:
                if (name, plane) not in project.state.finished:
                    raise InputError(f"Plane {plane} of image {name!r} is not finished.")
                if plane not in planes:
                    planes[plane] = project.state.finished[name, plane].astype(np.int32)
                part, mask = pixels.locate(*map(np.arange, crop.image.sizes[0]))
                planes[plane][part][mask] = value or next(iter(project.state.background), 0)
            for plane, labels in planes.items():
                project.finish(name, labels, plane, background=True)

    def _draw(self, crop: Crop, values: NDArray) -> None:
        for plane, picture in zip(crop.planes, values, strict=True):
            if (labels := self._session.state.finished.get((crop.image.name, plane))) is not None:
                picture[...] = labels[crop.window][:: crop.step, :: crop.step]

    def _on_edited(self, before: State) -> None:
        if self._session.state.finished is before.finished:
            self._restyle()
        else:
            self.restore()
