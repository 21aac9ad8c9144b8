"""Layers that were made of one image, by the user or by another plugin."""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from napari.layers import Image as ImageLayer
from napari.layers import Layer

from ..session import Session
from .image_layers import is_input
from .image_switcher import ImageSwitcher
from .managed import rank_of


class DerivedLayers:
    """A layer belongs to the image that was in view when it was added, and is hidden with it.

    Making it visible goes to its image.
    """

    def __init__(self, session: Session, switcher: ImageSwitcher) -> None:
        self._session, self._switcher = session, switcher
        self._owners: WeakKeyDictionary[Layer, str | ImageLayer] = WeakKeyDictionary()
        """An image's name or, if that was still being read, its layer."""
        self._hidden: WeakSet[Layer] = WeakSet()
        self._in_view: str | ImageLayer = ""
        session.viewer.layers.events.inserted.connect(self._on_inserted)
        session.moved.connect(self._on_moved)
        session.opened.connect(self._on_opened)

    def image_of(self, layer: Layer) -> str | None:
        """Return the name of the image that a layer belongs to, if that is in the collection."""
        owner = self._owners.get(layer)
        name = self._switcher.image_of(owner) if isinstance(owner, Layer) else owner
        return name if name in self._session.state.images else None

    def assign(self, layer: Layer, image: str) -> None:
        """Say which image a layer belongs to."""
        self._owners[layer] = image
        self._update(layer)

    def _on_inserted(self, event: Any) -> None:
        layer = event.value
        if is_input(layer):
            self._in_view = layer
        elif rank_of(layer) is None:
            self._owners[layer] = self._in_view
            layer.events.visible.connect(self._on_visible)
            layer.events.data.connect(self._on_data)

    def _on_moved(self) -> None:
        self._in_view = self._session.image.name if self._session.image else ""
        for layer in list(self._owners):
            self._update(layer)

    def _update(self, layer: Layer) -> None:
        image, owner = self._session.image, self.image_of(layer)
        here = image is not None and image.name == owner
        if here and layer in self._hidden:
            self._hidden.discard(layer)
            layer.visible = True
        elif not here and layer.visible and (owner or self._lost_its_image(layer)):
            self._hidden.add(layer)
            layer.visible = False

    def _lost_its_image(self, layer: Layer) -> bool:
        owner = self._owners[layer]
        return isinstance(owner, str) and bool(owner)

    def _on_visible(self, event: Any) -> None:
        image, owner = self._session.image, self.image_of(event.source)
        if event.source.visible and owner and not (image and image.name == owner):
            self._session.show(owner)

    def _on_data(self, event: Any) -> None:
        """A widget that is run again writes over its earlier output, of whichever image."""
        if event.source in self._hidden and self._session.image:
            self.assign(event.source, self._session.image.name)

    def _on_opened(self) -> None:
        self._owners.clear()
        self._hidden.clear()
