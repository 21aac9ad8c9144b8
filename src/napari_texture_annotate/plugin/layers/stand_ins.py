"""What the 3D view shows of an image that is too large for it."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from napari.components import Dims
from napari.layers import Image as ImageLayer
from numpy.typing import NDArray

from ...parallel import Progress
from ..jobs.blocks import is_due
from ..session import Session
from .managed import IMAGE, ManagedLayer
from .placement import VOLUME, Placement

STAND_IN = "stand in"
IN_MEMORY = 2**28
"""A volume that need not be read is left to napari up to so many elements."""
SLAB = 64
"""So many sections are read at once, lest a file's chunks be unpacked for each."""
LOOK = ("rgb", "contrast_limits", "colormap", "gamma", "opacity", "blending", "rendering")


class Sampling(NamedTuple):
    """Which elements of which level of a layer's data the 3D view shows."""

    level: Any
    box: list[range]
    factors: NDArray
    """For each axis, how many pixels an element of the level spans."""

    @classmethod
    def of(cls, layer: ImageLayer, placement: Placement, dims: Dims) -> Sampling:
        steps, index = np.array(placement.steps_in_view(dims)), placement.index_at(dims.point)
        levels = layer.data if layer.multiscale else [layer.data]
        pairs = ((each, np.divide(placement.shape, each.shape[: layer.ndim])) for each in levels)
        level, factors = [pair for pair in pairs if (pair[1].round() <= steps).all()][-1]
        box = [range(int(at), int(at) + 1) for at in index / factors]
        for axis in placement.displayed(dims):
            box[axis] = range(0, level.shape[axis], math.ceil(steps[axis] / factors[axis].round()))
        return cls(level, box, factors)

    def transform(self, placement: Placement) -> dict[str, Any]:
        origin = [each.start for each in self.box] * self.factors
        return placement.transform(origin, [each.step for each in self.box] * self.factors)

    def zeros(self) -> NDArray:
        colours = self.level.shape[len(self.box) :]
        return np.zeros((*map(len, self.box), *colours), self.level.dtype)

    def slabs(self) -> list[tuple[tuple[slice, ...], tuple[slice, ...]]]:
        """Cut the box along its first long axis: where each part goes, and where it comes from."""
        axis = next(axis for axis, each in enumerate(self.box) if len(each) > 1)
        count, slabs = max(SLAB // self.box[axis].step, 1), []
        for start in range(0, len(self.box[axis]), count):
            part = (*[slice(None)] * axis, slice(start, start + count))
            box = [*self.box[:axis], self.box[axis][part[-1]], *self.box[axis + 1 :]]
            slabs.append((part, tuple(slice(each.start, each.stop, each.step) for each in box)))
        return slabs


class StandIns:
    """Hides the layers that napari would read whole, and shows coarser ones as they are read."""

    def __init__(self, session: Session) -> None:
        self._session, self._dims = session, session.viewer.dims
        self._hidden: list[ImageLayer] = []
        self._managed: dict[ImageLayer, ManagedLayer[ImageLayer]] = {}
        self._shown: list[tuple[ImageLayer, list[range]]] = []
        session.moved.connect(self._show)

    @property
    def in_use(self) -> bool:
        return bool(self._hidden)

    def hide(self, layers: Sequence[ImageLayer]) -> None:
        """Take the layers that are too large for the coming view out of it."""
        for layer in layers:
            if layer.visible and self._is_too_large(layer):
                self._hidden.append(layer)
                layer.visible = False

    def _is_too_large(self, layer: ImageLayer) -> bool:
        coarsest = layer.data[-1] if layer.multiscale else layer.data
        size = math.prod(coarsest.shape[a] for a in Placement.of(layer).displayed(self._dims))
        limit = IN_MEMORY if type(coarsest) is np.ndarray else VOLUME
        return self._dims.ndisplay == 3 and layer.ndim > 2 and size > limit

    def _show(self) -> None:
        session, placement = self._session, self._session.placement
        for layer in [each for each in self._hidden if not self._is_too_large(each)]:
            self._hidden.remove(layer)
            if managed := self._managed.pop(layer, None):
                managed.clear()
            layer.visible = True
        if not (self._hidden and placement):
            self._shown = []
            session.jobs.cancel(STAND_IN)
            return
        samplings = {layer: Sampling.of(layer, placement, self._dims) for layer in self._hidden}
        if (wanted := [(layer, each.box) for layer, each in samplings.items()]) == self._shown:
            for layer, sampling in samplings.items():
                self._managed[layer].place(sampling.transform(placement))
            return
        self._shown = wanted
        for layer, sampling in samplings.items():
            if layer not in self._managed:
                look = {key: getattr(layer, key) for key in LOOK}
                name = f"{layer.name} in 3D"
                self._managed[layer] = ManagedLayer(
                    session.viewer, ImageLayer, IMAGE, name=name, **look
                )
            self._managed[layer].write(sampling.zeros(), sampling.transform(placement))
        session.jobs.start(STAND_IN, partial(self._read, samplings), activity="Reading the volume")

    def _read(self, samplings: dict[ImageLayer, Sampling], progress: Progress) -> None:
        for layer, sampling in samplings.items():
            values, slabs, shown = sampling.zeros(), sampling.slabs(), time.monotonic()
            for done, (part, index) in enumerate(slabs, 1):
                values[part] = np.asarray(sampling.level[index])
                progress("", done, len(slabs))
                if done == len(slabs) or is_due(shown, values):
                    self._session.jobs.post(partial(self._fill, layer, values.copy()))
                    shown = time.monotonic()

    def _fill(self, layer: ImageLayer, values: NDArray) -> None:
        if (stand_in := self._managed[layer].layer) is not None:
            stand_in.data[...] = values
            stand_in.refresh(extent=False)
