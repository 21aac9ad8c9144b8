"""Reading an image of the project into what napari's Image layers take."""

from __future__ import annotations

import functools
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...images import Image
from ...images.header import Index
from ...images.lazy import LazyArray, by_planes

MAX_SHOWN_CHANNELS = 8
CHANNEL_COLOURS = ("magenta", "green", "bop blue", "bop orange", "cyan", "yellow", "red", "gray")
"""In the order in which thumbnails, patches and the report colour channels."""
SINGLE_SCALE = 4096
"""A pyramid is continued until its coarsest level is no longer than this."""
SOUND_RANGE = 80
"""In decibels."""
_OVERVIEW = 1024
_FINE_ENOUGH = 4
"""How many times longer than a missing level a stored one may be, to be read in its place."""


class Display(NamedTuple):
    data: Any
    attributes: dict[str, Any]


def display_order(image: Image) -> list[int]:
    """Return the order of the image's axes in layers, which is planes first."""
    return [image.axes.index(axis) for axis in image.plane_axes + "YX"]


def own_transform(image: Image) -> dict[str, Any]:
    """Return the keywords that give an image's layers its physical size, where that is known."""
    lengths: dict[str, float | None] = {"Z": image.z_spacing if image.pixel_size else None}
    lengths |= dict(zip("YX", image.pixel_size or (None, None), strict=True))
    sizes = [lengths.get(axis) for axis in image.plane_axes + "YX"]
    # Planes whose distance is not known are shown a pixel apart, lest a side view be a mere line.
    guessed = {"Z": (image.z_aspect or 1) * (lengths["X"] or 1)}
    return {
        "scale": [lengths.get(axis) or guessed.get(axis, 1) for axis in image.plane_axes + "YX"],
        "units": tuple("um" if size else "pixel" for size in sizes),
    }


def box_levels(image: Image, channel: int) -> list[LazyArray]:
    """Return the levels of a channel's layer as arrays that read just the box that is asked for."""
    order, part = display_order(image), slice(None) if image.rgb else channel
    colours = (3,) if image.rgb else ()

    def fetch(level: int, box: Index) -> NDArray:
        values = image.block(level, tuple(box[order.index(axis)] for axis in range(len(order))))
        values = values.transpose(*np.add(order, 1), 0)[..., part]
        return values[..., box[-1]] if colours else values

    return [
        LazyArray((*image.plane_shape, *size, *colours), image.dtype, functools.partial(fetch, at))
        for at, size in enumerate(image.sizes)
    ]


def read_display(image: Image) -> list[Display]:
    """Return one layer for a grey or RGB image, or else one for each of the first channels."""
    order = display_order(image) + [len(image.axes)] * (image.channels > 1)
    levels = [level.transpose(order) for level in image.display_levels()]
    if image.rgb:
        parts: list[Any] = [slice(None)]
    else:
        parts = list(range(min(image.channels, MAX_SHOWN_CHANNELS)))
    overview = functools.cache(lambda plane: image.overview(plane, _OVERVIEW).values)
    displays = []
    for part, colour in zip(parts, cycle(CHANNEL_COLOURS)):
        pyramid = [level[..., part] if image.channels > 1 else level for level in levels]
        pyramid += _coarser_levels(image, part, overview)
        attributes: dict[str, Any] = {
            "name": image.name,
            "rgb": image.rgb,
            "multiscale": len(pyramid) > 1,
            "contrast_limits": (0, 255),
        }
        if image.plane_axes:
            attributes["axis_labels"] = tuple(image.plane_axes + "YX")
        if image.dtype != np.uint8:
            attributes["contrast_limits"] = _limits(overview(image.planes // 2)[part])
        if image.sound:  # Digital silence lies far below anything that can be heard.
            low, high = attributes["contrast_limits"]
            attributes["contrast_limits"] = max(low, high - SOUND_RANGE), high
        if len(parts) > 1:
            name = image.channel_names[part]
            attributes |= {"name": name, "colormap": colour, "blending": "additive"}
        displays.append(Display(pyramid if len(pyramid) > 1 else pyramid[0], attributes))
    return displays


def _limits(values: NDArray) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    low, high = np.percentile(finite, (0.05, 99.95)).tolist() if finite.size else (0, 1)
    return low, high if high > low else low + max(abs(low), 1)


def _coarser_levels(image: Image, channels: int | slice, overview: Any) -> list[Any]:
    """Continue a pyramid that ends too early for a screen, lest napari read a giant whole."""
    stored = size = image.sizes[-1]
    if max(size) <= SINGLE_SCALE:
        return []
    overview(0)
    levels = []
    while max(size) > _OVERVIEW:
        size = -(-size[0] // 2), -(-size[1] // 2)
        sharp = max(size) > _OVERVIEW and max(stored) <= _FINE_ENOUGH * max(size)
        levels.append(_level(image, size, channels, None if sharp else overview))
    return levels


def _level(image: Image, size: tuple[int, int], channels: int | slice, overview: Any) -> LazyArray:
    """Return the image at `size`: resampled or, given an `overview`, enlarged from that."""

    def read(plane: int, rows: slice, columns: slice) -> NDArray:
        if overview is None:
            window = slice(rows.start, rows.stop), slice(columns.start, columns.stop)
            values = image.read(plane, *window, size).values[:, :: rows.step, :: columns.step]
        else:
            values = overview(plane)
            for axis, part in (1, rows), (2, columns):
                places = np.arange(part.start, part.stop, part.step)
                values = values.take(places * values.shape[axis] // size[axis - 1], axis)
        return values[channels]

    order = display_order(image)
    colours = (3,) if image.rgb else ()

    def fetch(box: Index) -> NDArray:
        index = tuple(box[order.index(axis)] for axis in range(len(order)))
        values = by_planes(image, index, read, colours, image.dtype)
        if not colours:
            return values.transpose(order)
        return values.transpose(*np.add(order, 1), 0)[..., box[-1]]

    return LazyArray((*image.plane_shape, *size, *colours), image.dtype, fetch)
