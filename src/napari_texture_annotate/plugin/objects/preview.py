"""The chosen class's regions over the draft's canvas: shown live, and picked by clicking."""

from __future__ import annotations

from functools import partial

import numpy as np
from napari.layers import Labels
from numpy.typing import NDArray
from psygnal import Signal

from ...objects.apprentice import Optics
from ...parallel import Progress
from ...project.finding import Finder
from ..brush import Canvas
from ..label_style import colormap
from ..session import Session
from ..slot import GUIDE, Slot
from .choice import Chosen
from .draft import Draft


class Preview:
    switched = Signal(bool)
    measured = Signal(object)
    """The `Segmentation` that is in use."""

    def __init__(self, session: Session, chosen: Chosen, draft: Draft) -> None:
        self._session, self._chosen, self._draft = session, chosen, draft
        self._slot = Slot(session.viewer, Labels, GUIDE, name="Regions", opacity=0.6)
        self.on = False
        self.regions: NDArray | None = None
        """Each element's region, on the draft's canvas."""
        self._shown: tuple[Canvas, Optics] | None = None
        for signal in session.edited, session.moved, chosen.changed, draft.laid:
            signal.connect(self._outdate)

    @property
    def layer(self) -> Labels | None:
        return self._slot.layer

    def switch(self, on: bool) -> None:
        self.on = on
        if on and self._draft.layer is None:
            self._draft.take("pan_zoom")
        self._outdate()
        self.switched.emit(on)

    def _outdate(self) -> None:
        if not (self.on and self._shown and self._shown[0] == self._draft.canvas):
            self.regions = self._shown = None
            self._slot.clear()
        self._session.jobs.soon(self._start, 0.05)

    def _start(self) -> None:
        mark, canvas = self._chosen.mark, self._draft.canvas if self.on else None
        if not (mark and self._chosen.definition):
            return
        finder, shown = Finder(self._session.state), self._shown if self.layer else None

        def work(progress: Progress) -> tuple:
            from ...objects.field import region_map

            optics = finder.optics(mark.kind, mark.image)
            if canvas is None or (canvas, optics) == shown:
                return optics, None
            ys, xs = canvas.centres
            return optics, region_map(optics, canvas.image, canvas.plane, ys, xs, progress)

        then = partial(self._show, canvas)
        self._session.jobs.start(
            "regions", work, then, activity="Cutting regions", quiet=not canvas
        )

    def _show(self, canvas: Canvas | None, answer: tuple) -> None:
        optics, regions = answer
        self.measured.emit(optics.segmentation)
        placement = self._session.placement
        if regions is None or not (
            self.on and placement and canvas and canvas == self._draft.canvas
        ):
            return
        self.regions, self._shown = regions, (canvas, optics)
        lines = np.zeros(regions.shape, np.uint8)
        lines[1:] |= regions[1:] != regions[:-1]
        lines[:, 1:] |= regions[:, 1:] != regions[:, :-1]
        transform = placement.flat.transform(canvas.origin, canvas.step)
        self._slot.show(lines, transform, multiscale=False, colormap=colormap({1: "#808080"}))
