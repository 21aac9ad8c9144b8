"""Small colour pictures of images and their labels, for thumbnails and reports."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ..images import Image, Pixels
from ..project.state import Label
from .legend import palette

if TYPE_CHECKING:
    import PIL.Image

    from ..project.result import Result
    from .raster import Raster

Picture = NDArray[np.uint8]
"""(height, width, 3)."""

SIDE = 512
_CHANNEL_COLOURS = np.array([(1, 0, 1), (0, 1, 0), (0, 0.5, 1), (1, 0.5, 0), (0, 1, 1), (1, 1, 0)])
_INVALID_GREY = 96
_RIM_COLOUR = np.array([255, 240, 0], np.uint8)


def to_picture(pixels: Pixels, *, rgb: bool, contrast: Pixels | None = None) -> Picture:
    """Show any dtype and number of channels. Only 8-bit photographs keep their own contrast.

    `contrast` is where the range is taken from, such as the overview of a patch's image.
    """
    values = np.moveaxis(pixels.values, 0, -1)
    if rgb and values.dtype == np.uint8:
        picture = values.copy()
    else:
        low, high = _range(contrast or pixels, together=rgb)
        scaled = np.clip(np.nan_to_num((values - low) / np.where(high > low, high - low, 1)), 0, 1)
        picture = np.round(255 * np.minimum(scaled @ _colours(len(low), rgb), 1)).astype(np.uint8)
    if pixels.valid is not None:
        picture[~pixels.valid] = _INVALID_GREY
    return picture


def plane_picture(image: Image, plane: int, side: int = SIDE) -> Picture:
    """Show a plane. A stack's middle shares in the contrast, so that an empty end stays dark."""
    pixels, middle = image.overview(plane, side), image.planes // 2
    if plane == middle:
        return to_picture(pixels, rgb=image.rgb)
    both = np.concatenate([_counted(pixels), _counted(image.overview(middle, side))], axis=1)
    return to_picture(pixels, rgb=image.rgb, contrast=Pixels(both[:, None], None))


def _counted(pixels: Pixels) -> NDArray:
    """Return the valid values, as (channels, n)."""
    values, valid = pixels
    return values.reshape(len(values), -1) if valid is None else values[:, valid]


def _range(pixels: Pixels, *, together: bool) -> NDArray:
    """Return the low and high ends for each channel, leaving out the rare extremes."""
    flat = _counted(pixels)
    if not flat.size:
        return np.zeros((2, len(flat)))
    ends = np.percentile(flat.astype(float), (0.2, 99.8), axis=None if together else 1)
    return np.broadcast_to(ends.reshape(2, -1), (2, len(flat)))


def _colours(channels: int, rgb: bool) -> NDArray:
    if channels == 1:
        return np.ones((1, 3))
    if rgb:
        return np.eye(3)
    # Channels past the sixth share colours, and so share the brightness.
    return np.resize(_CHANNEL_COLOURS, (channels, 3)) / -(-channels // len(_CHANNEL_COLOURS))


def tint(
    picture: Picture, labels: NDArray, legend: Iterable[Label], opacity: float = 0.5
) -> Picture:
    """Lay the colours of a plane's `labels`, at any resolution, over its picture."""
    values = _fitted(labels, picture)
    tinted = picture + opacity * (palette(legend, 2**16)[values] - picture.astype(np.float32))
    return np.where(values[..., None] > 0, tinted.round().astype(np.uint8), picture)


def outlined(picture: Picture, objects: NDArray) -> Picture:
    """Draw the rims of a plane's numbered `objects`, so that two that touch are seen as two."""
    values = _fitted(objects, picture)
    rims = np.diff(values, axis=0, prepend=values[:1]) | np.diff(values, prepend=values[:, :1])
    return np.where(rims[..., None], _RIM_COLOUR, picture)


def _fitted(labels: NDArray, picture: Picture) -> NDArray:
    ys, xs = (
        (2 * np.arange(shown) + 1) * held // (2 * shown)
        for shown, held in zip(picture.shape[:2], labels.shape, strict=True)
    )
    return labels[np.ix_(ys, xs)]


def overlay_step(image: Image, side: int = SIDE) -> int:
    """Return how many pixels apart the labels of an overlay are taken."""
    return max(max(image.height, image.width) // side, 1)


def overlay(
    result: Result, name: str, plane: int = 0, side: int = SIDE, raster: Raster | None = None
) -> tuple[Picture, Picture]:
    """Return a plane at most `side` long, without and with its labels, or those of `raster`."""
    image = result.state.image(name)
    picture = plane_picture(image, plane, side)
    values = raster.values if raster else result.labels(name)
    labels = values.every(overlay_step(image, side)).plane(plane)
    return picture, tint(picture, labels, raster.legend if raster else result.state.labels.values())


def contact_sheet(result: Result, side: int = 320) -> PIL.Image.Image:
    """Return a few images in a row, with their labels in a row below, and a key to the colours."""
    import PIL.Image
    from PIL import ImageDraw

    pairs = [overlay(result, name, side=side) for name in result.state.images]
    gap = side // 32
    lefts = np.cumsum([gap, *(plain.shape[1] + gap for plain, _ in pairs)]).tolist()
    sheet = PIL.Image.new("RGB", (lefts[-1], 2 * side + 6 * gap), "white")
    for left, pair in zip(lefts, pairs, strict=False):
        for row, picture in enumerate(pair):
            sheet.paste(PIL.Image.fromarray(picture), (left, gap + row * (side + gap)))
    pen, x, y = ImageDraw.Draw(sheet), float(gap), 2 * side + 3 * gap
    for label in result.state.labels.values():
        pen.rectangle((x, y, x + 2 * gap, y + 2 * gap), label.colour)
        pen.text((x + 3 * gap, y + gap), label.name, "black", anchor="lm", font_size=2 * gap)
        x += 6 * gap + pen.textlength(label.name, font_size=2 * gap)
    return sheet
