"""How the user likes each channel shown, for all images of the collection."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from napari.layers import Image as ImageLayer

from ...images import Image

SHARED = ("contrast_limits", "colormap", "gamma", "opacity", "blending", "interpolation2d")


class DisplaySettings:
    """Only what the user changes is shared, so contrast stays automatic until it is set."""

    def __init__(self) -> None:
        self._chosen: dict[Hashable, Any] = {}
        self._applied: list[tuple[Hashable, ImageLayer, str, Any]] = []
        """The layers in view, with each attribute's value as they were first shown."""

    def remember(self) -> None:
        """Take what the user has changed on the layers in view, before they show another image."""
        for key, layer, attribute, value in self._applied:
            if getattr(layer, attribute) != value:
                self._chosen[key] = getattr(layer, attribute)
        self._applied = []

    def apply(self, image: Image, layers: Sequence[ImageLayer]) -> None:
        """Show an image's layers in the way that the user has chosen."""
        settings = list(_settings(image, layers))
        for key, layer, attribute in settings:
            value = self._chosen.get(key, True if attribute == "visible" else None)
            if value is not None and getattr(layer, attribute) != value:
                setattr(layer, attribute, value)
        if not any(layer.visible for layer in layers):
            layers[0].visible = True
        self._applied = [(key, layer, name, getattr(layer, name)) for key, layer, name in settings]


def _settings(image: Image, layers: Sequence[ImageLayer]) -> Iterator[tuple[Hashable, Any, str]]:
    """Yield each attribute of each layer, with a key that is equal for that channel elsewhere."""
    # The user's own layers show all channels, and the plugin's only those that count.
    every = replace(image, chosen=None).channel_names
    channels = every if len(layers) == len(every) else image.channel_names
    for channel, layer in zip(channels if len(layers) > 1 else [""], layers, strict=False):
        for attribute in SHARED + ("visible",) * (len(layers) > 1):
            # Limits that suit bytes would hide an image of 16 bits.
            values = image.dtype if attribute == "contrast_limits" else None
            yield (channel, attribute, values), layer, attribute
