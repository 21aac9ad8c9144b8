"""What a side view or the 3D view shows of a volume that is too large to be read at once."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from napari.components import Dims
from napari.layers import Image as ImageLayer
from numpy.typing import NDArray

from ...images import Image
from ...parallel import Progress
from ..session import Session
from .display import box_levels
from .image_layers import READ_FROM
from .managed import IMAGE, ManagedLayer, rank_of
from .placement import VOLUME, Placement

STAND_IN = "stand in"
IN_MEMORY = 2**28
"""A volume that need not be read is left to napari up to so many elements."""
SLAB = 64
"""So many sections are read at once, lest a file's chunks be unpacked for each."""
LOOK = ("contrast_limits", "colormap", "gamma", "opacity", "blending", "rendering")


class Sampling(NamedTuple):
    """Which elements of which level of a layer's data the view shows."""

    level: Any
    box: list[range]
    factors: NDArray
    """For each axis, how many pixels an element of the level spans."""

    @classmethod
    def of(cls, levels: Sequence[Any], placement: Placement, dims: Dims) -> Sampling:
        steps, index = np.array(placement.steps_in_view(dims)), placement.index_at(dims.point)
        pairs = ((each, np.divide(placement.shape, each.shape[: len(steps)])) for each in levels)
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
    """Hides the layers that napari would read whole, and shows others that are read behind it."""

    def __init__(self, session: Session) -> None:
        self._session, self._dims = session, session.viewer.dims
        self._hidden: dict[ImageLayer, Sequence[Any]] = {}
        """Each with the levels to read."""
        self._managed: dict[ImageLayer, ManagedLayer[ImageLayer]] = {}
        self._shown: list[tuple[ImageLayer, list[range]]] = []
        session.moved.connect(self._show)

    @property
    def in_use(self) -> bool:
        return bool(self._hidden)

    def hide(self, layers: Sequence[ImageLayer]) -> None:
        """Take those of an image's layers that are too large for the coming view out of it."""
        for channel, layer in enumerate(layers):
            if layer.visible and self._is_too_large(layer):
                image = self._read_from(layer)
                own = layer.data if layer.multiscale else [layer.data]
                self._hidden[layer] = box_levels(image, channel) if image else own
                layer.visible = False

    def _read_from(self, layer: ImageLayer) -> Image | None:
        """Return the image that the plugin made a layer's data from, plane by plane."""
        return layer.metadata.get(READ_FROM) if rank_of(layer) is None else self._session.image

    def _is_too_large(self, layer: ImageLayer) -> bool:
        placement = Placement.of(layer)
        displayed, coarsest = placement.displayed(self._dims), _coarsest(layer)
        if min(displayed) >= layer.ndim - 2:
            return False
        if len(displayed) == 2:
            shape, section = placement.shape, [placement.shape[axis] for axis in displayed]
            read = shape[min(displayed)] * math.prod(shape[-2:])
            return bool(self._read_from(layer)) and read > VOLUME >= math.prod(section)
        limit = IN_MEMORY if type(coarsest) is np.ndarray else VOLUME
        return math.prod(coarsest.shape[axis] for axis in displayed) > limit

    def _show(self) -> None:
        session, placement = self._session, self._session.placement
        for layer in [each for each in self._hidden if not self._is_too_large(each)]:
            del self._hidden[layer]
            if managed := self._managed.pop(layer, None):
                _hand_back(managed.layer, layer)
                managed.clear()
            layer.visible = True
        if not (self._hidden and placement):
            self._shown = []
            session.jobs.cancel(STAND_IN)
            return
        samplings = {
            layer: Sampling.of(levels, placement, self._dims)
            for layer, levels in self._hidden.items()
        }
        for layer, sampling in samplings.items():
            self._lay_out(layer, sampling, sampling.transform(placement))
        if (wanted := [(layer, each.box) for layer, each in samplings.items()]) == self._shown:
            return
        self._shown = wanted
        session.jobs.start(STAND_IN, partial(self._read, samplings), activity="Reading the volume")

    def _lay_out(self, layer: ImageLayer, sampling: Sampling, transform: dict[str, Any]) -> None:
        """As a slider moves, the last section stays until the next is read."""
        if layer not in self._managed:
            style = {key: getattr(layer, key) for key in ("rgb", *LOOK)}
            style["name"] = f"{layer.name} in this view"
            self._managed[layer] = ManagedLayer(self._session.viewer, ImageLayer, IMAGE, **style)
        managed, zeros = self._managed[layer], sampling.zeros()
        if managed.layer is not None and managed.layer.data.shape == zeros.shape:
            managed.place(transform)
        else:
            self._shown = []
            managed.show(zeros, transform)

    def _read(self, samplings: dict[ImageLayer, Sampling], progress: Progress) -> None:
        for layer, sampling in samplings.items():
            values, slabs, fill = sampling.zeros(), sampling.slabs(), partial(self._fill, layer)
            for done, (part, index) in enumerate(slabs):
                progress("", done, len(slabs))
                if done:
                    self._session.jobs.offer(fill, values)
                values[part] = np.asarray(sampling.level[index])
            self._session.jobs.post(partial(fill, values))

    def _fill(self, layer: ImageLayer, values: NDArray) -> None:
        if (stand_in := self._managed[layer].layer) is not None:
            stand_in.data[...] = values
            stand_in.refresh(extent=False)


def _coarsest(layer: ImageLayer) -> Any:
    return layer.data[-1] if layer.multiscale else layer.data


def _hand_back(stand_in: ImageLayer | None, layer: ImageLayer) -> None:
    """Keep what the user has set on a stand-in."""
    for key in LOOK:
        if stand_in is not None and getattr(stand_in, key) != getattr(layer, key):
            setattr(layer, key, getattr(stand_in, key))
