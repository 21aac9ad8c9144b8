"""The chosen class's regions over the draft's crop: shown live, and picked by clicking."""

from __future__ import annotations

from functools import partial

import numpy as np
from napari.layers import Labels
from numpy.typing import NDArray
from psygnal import Signal

from ....objects.apprentice import RegionSettings
from ....parallel import Progress
from ....project.finding import ObjectFinder
from ...session import Session
from ..crop import Crop
from ..label_style import colormap
from ..managed import GUIDE, ManagedLayer
from .draft import Draft
from .selection import ObjectSelection


class RegionPreview:
    switched = Signal(bool)
    measured = Signal(object)
    """The `Segmentation` that is in use."""

    def __init__(self, session: Session, chosen: ObjectSelection, draft: Draft) -> None:
        self._session, self._chosen, self._draft = session, chosen, draft
        self._managed = ManagedLayer(session.viewer, Labels, GUIDE, name="Regions", opacity=0.6)
        self.on = False
        self.regions: NDArray | None = None
        """Each element's region, on the draft's crop."""
        self._shown: tuple[Crop, RegionSettings] | None = None
        for signal in session.edited, session.moved, chosen.changed, draft.restored:
            signal.connect(self._outdate)

    @property
    def layer(self) -> Labels | None:
        return self._managed.layer

    def switch(self, on: bool) -> None:
        self.on = on
        if on and self._draft.layer is None:
            self._draft.take("pan_zoom")
        self._outdate()
        self.switched.emit(on)

    def _outdate(self) -> None:
        if not (self.on and self._shown and self._shown[0] == self._draft.face):
            self.regions = self._shown = None
            self._managed.clear()
        self._session.jobs.soon(self._start, 0.05)

    def _start(self) -> None:
        mark, crop = self._chosen.mark, self._draft.face if self.on else None
        if not (mark and self._chosen.definition):
            return
        finder, shown = ObjectFinder(self._session.state), self._shown if self.layer else None

        def work(progress: Progress) -> tuple:
            from ....objects.segmented import region_map

            settings = finder.region_settings(mark.kind, mark.image)
            if crop is None or (crop, settings) == shown:
                return settings, None
            ys, xs = crop.centres
            return settings, region_map(settings, crop.image, crop.planes[0], ys, xs, progress)

        then = partial(self._show, crop)
        self._session.jobs.start("regions", work, then, activity="Cutting regions", quiet=not crop)

    def _show(self, crop: Crop | None, answer: tuple) -> None:
        settings, regions = answer
        self.measured.emit(settings.segmentation)
        placement = self._session.placement
        if regions is None or not (self.on and placement and crop and crop == self._draft.face):
            return
        self.regions, self._shown = regions, (crop, settings)
        lines = np.zeros(regions.shape, np.uint8)
        lines[1:] |= regions[1:] != regions[:-1]
        lines[:, 1:] |= regions[:, 1:] != regions[:, :-1]
        transform = crop.transform(placement)
        self._managed.show(lines, transform, multiscale=False, colormap=colormap({1: "#808080"}))
