"""Telling from their names which of an image's channels stand for those of other images."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .image import Image
from .sources import ChannelSource

_PLACEHOLDER = re.compile(
    r"(c|ch|chan|channel|w|band|image|default)?[\W\d_]*|red|green|blue|gr[ae]y|[rgb]"
)


def stated_names(image: Image) -> tuple[str, ...]:
    """Return the names of the channels that count; none if they have only numbers."""
    header = image.header
    named = header.rgb or len(header.channel_names) == header.channels
    return image.channel_names if named else ()


def names_dyes(image: Image) -> bool:
    """Tell whether the names say what was imaged, unlike "Ch1" or the names of napari layers."""
    names = _folded(stated_names(image))
    if isinstance(image.source, ChannelSource) or len(set(names)) < image.channels:
        return False
    return not any(map(_PLACEHOLDER.fullmatch, names))


def places_of(wanted: Sequence[str], names: Sequence[str]) -> list[int] | None:
    """Return where each wanted name is among `names`; None unless each is there just once."""
    wanted, names = _folded(wanted), _folded(names)
    if not wanted or len(set(wanted)) < len(wanted) or any(names.count(n) != 1 for n in wanted):
        return None
    return [names.index(name) for name in wanted]


def _folded(names: Sequence[str]) -> list[str]:
    return [" ".join(name.casefold().split()) for name in names]
