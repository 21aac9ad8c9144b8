"""A layer that the plugin adds, updates and removes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from napari.components import LayerList, ViewerModel
from napari.layers import Layer
from numpy.typing import NDArray

from .placement import TRANSFORM

Kind = TypeVar("Kind", bound=Layer)

RANK = "texture_annotate_rank"
"""The key in `metadata` that gives a managed layer's height among the others, and its `id`."""

IMAGE, RESULT, GUIDE, SHAPES, PAINTED, DRAFT = range(6)

FIXED = ("rgb", "multiscale")
"""Attributes that only a new layer can change."""
HANDED_ON = ("opacity", "brush_size", "n_edit_dimensions", "mode", "visible")
"""What a new layer takes over from the one that it replaces."""


def rank_of(layer: Layer | None) -> int | None:
    """Return the rank of a managed layer. A duplicate has its metadata, but is the user's."""
    rank, identity = (None, None) if layer is None else layer.metadata.get(RANK, (None, None))
    return rank if identity == id(layer) else None


def place_for(layers: LayerList, rank: int) -> int:
    """Return the index under all managed layers of a higher rank."""
    above = (at for at, layer in enumerate(layers) if (rank_of(layer) or IMAGE) > rank)
    return next(above, len(layers))


class ManagedLayer(Generic[Kind]):
    """Holds one layer by identity, so that the user may rename, reorder or delete it.

    Adding and removing layers is slow in napari, so the layer is reused wherever it can be. One
    that lies over the image stays there, since it would mislead anywhere else.
    """

    def __init__(
        self,
        viewer: ViewerModel,
        kind: type[Kind],
        rank: int = RESULT,
        made: Callable[[Kind], object] | None = None,
        **style: Any,
    ) -> None:
        """`made` is called with each new layer, and `style` is given to its constructor."""
        self._viewer, self._kind, self._rank, self._made = viewer, kind, rank, made
        # Or in 3D, the image's brightest voxels would hide what lies behind them.
        self._style = {"blending": "translucent_no_depth"} | style if rank > IMAGE else style
        self._layer: Kind | None = None
        self._layout: object = None
        self._transform: dict[str, Any] = {}
        self._placing = False

    @property
    def layer(self) -> Kind | None:
        """The layer, unless there is none yet or the user has deleted it."""
        return self._layer if self._layer in self._viewer.layers else None

    def holds(self, layer: Layer) -> bool:
        """Tell whether a layer is this one. One that `clear` removes no longer is."""
        return layer is self._layer

    def show(self, data: Any, transform: dict[str, Any], **attributes: Any) -> Kind:
        """Show `data` under a `Placement.transform`, leaving the selection as it is."""
        layer = self.layer
        fixed = {key: attributes.pop(key) for key in FIXED if key in attributes}
        layout = len(transform["scale"]), fixed
        if layer is None or layout != self._layout:
            self._layout, self._transform = layout, transform
            new = self._kind(data, **{**self._style, **transform, **fixed, **attributes})
            self._replace(layer, new)
            return new
        if data is not layer.data:
            layer.data = data
        self.place(transform)
        for key, value in attributes.items():
            setattr(layer, key, value)
        return layer

    def write(self, values: NDArray, transform: dict[str, Any]) -> Kind:
        """Show a copy of `values`, in the layer's own array if they fit it.

        Assigning `data` would have napari rebuild its shaders.
        """
        layer = self.layer
        if layer is None or not _alike(layer.data, values):
            return self.show(values.copy(), transform, multiscale=False)
        self.place(transform)
        if not np.array_equal(layer.data, values):
            layer.data[...] = values
            layer.refresh(extent=False)
        return layer

    def place(self, transform: dict[str, Any]) -> None:
        """Move the layer. Only what differs is set, since each change makes napari slice again."""
        old, self._transform = self._transform, transform
        for key in TRANSFORM:
            if key in transform and not np.array_equal(transform[key], old[key]):
                self._set(key)

    def clear(self) -> None:
        """Remove the layer."""
        layer, self._layer = self.layer, None
        if layer is not None:
            self._viewer.layers.remove(layer)

    def _set(self, key: str) -> None:
        self._placing = True
        try:
            setattr(self._layer, key, self._transform[key])
        finally:
            self._placing = False

    def _on_moved(self, event: Any) -> None:
        if self.holds(event.source) and not self._placing:
            self._set(event.type)

    def _replace(self, old: Kind | None, layer: Kind) -> None:
        layers = self._viewer.layers
        active = layers.selection.active
        handed_on = {key: getattr(old, key) for key in HANDED_ON if hasattr(old, key)}
        self.clear()
        self._layer, layer.metadata[RANK] = layer, (self._rank, id(layer))
        layers.append(layer)  # Inserting lower down makes Qt warn about napari's layer list.
        layers.move(len(layers) - 1, place_for(layers, self._rank))
        if active is not None and old is None:
            layers.selection.active = active
        for key in TRANSFORM if self._rank > IMAGE else ():
            layer.events[key].connect(self._on_moved)
        if self._made:
            self._made(layer)
        if old is not None:
            layers.selection.active = layer if active is old else active
        for key, value in handed_on.items():
            if getattr(layer, key) != value:
                setattr(layer, key, value)


def _alike(old: Any, new: NDArray) -> bool:
    return isinstance(old, np.ndarray) and (old.shape, old.dtype) == (new.shape, new.dtype)
