"""A place in the layer list that the plugin fills."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from napari.components import ViewerModel
from napari.layers import Layer

Kind = TypeVar("Kind", bound=Layer)

RANK = "texture_annotate_rank"
"""The key in `metadata` that marks a layer as the plugin's, and gives its height among them."""

IMAGE, RESULT, GUIDE, INPUT = range(4)

FIXED = ("rgb", "multiscale")
"""Attributes that only a new layer can change."""


class ManagedLayer(Generic[Kind]):
    """Holds one layer by identity, so that the user may rename, move or delete it.

    Adding and removing layers is slow in napari, so the layer is reused wherever it can be.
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
        self._style = style
        self._layer: Kind | None = None
        self._layout: object = None
        self._transform: dict[str, Any] = {}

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
            self.clear()
            layer = self._kind(data, **{**self._style, **transform, **fixed, **attributes})
            self._layer, self._layout, self._transform = layer, layout, transform
            self._insert(layer)
            return layer
        if data is not layer.data:
            layer.data = data
        self.place(transform)
        for key, value in attributes.items():
            setattr(layer, key, value)
        return layer

    def place(self, transform: dict[str, Any]) -> None:
        """Move the layer. Only what differs is set, since each change makes napari slice again."""
        for key, value in transform.items():
            if not np.array_equal(value, self._transform[key]):
                setattr(self._layer, key, value)
        self._transform = transform

    def clear(self) -> None:
        """Remove the layer."""
        layer, self._layer = self.layer, None
        if layer is not None:
            self._viewer.layers.remove(layer)

    def _insert(self, layer: Kind) -> None:
        layers = self._viewer.layers
        active = layers.selection.active
        layer.metadata[RANK] = self._rank
        above = (i for i, other in enumerate(layers) if other.metadata.get(RANK, -1) > self._rank)
        place = next(above, None)
        layers.append(layer)  # Inserting lower down makes Qt warn about napari's layer list.
        if place is not None:
            layers.move(len(layers) - 1, place)
        if active is not None:
            layers.selection.active = active
        if self._made:
            self._made(layer)
