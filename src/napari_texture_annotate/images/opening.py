"""Making images from whatever holds pixels."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, unknown
from . import limits
from .files import FileSource, image_name, reading
from .finding import first_file
from .formats import family
from .header import Header
from .identity import located
from .image import Image
from .sources import ArraySource, ChannelSource, Source


def open_image(
    source: Any,
    *,
    name: str | None = None,
    axes: str | None = None,
    pixel_size: float | Sequence[float] | None = None,
    channels: Iterable[int | str] | None = None,
    position: int | None = None,
    slices: bool = False,
) -> Image:
    """Open a file by its header, or wrap an array, a list of pyramid levels or an `Image`.

    Parameters
    ----------
    name
        By default the file's name, or "image".
    axes
        Such as "ZCYX", in place of the metadata's or a guess. "YXS" says that the last axis is
        RGB or RGBA.
    pixel_size
        (y, x), (z, y, x) or one number, in micrometres, in place of the metadata's.
    channels
        Those that count, by their index or name in the source.
    position
        Which image, from 0, of a file that holds several. `open_images` gives them all.
    slices
        Whether a folder of numbered images is one volume. Any other source is read as usual.
    """
    if isinstance(source, str | PathLike) and not slices:
        _check_not_slices(located(source))
    if position is not None:
        if not isinstance(source, str | PathLike):
            raise InputError("Only a file has positions to choose from.")
        source = FileSource.open(source, position=position)
    if isinstance(source, Image):
        if name is None and axes is None and pixel_size is None and channels is None:
            return source
        image = source
    else:
        stored = _source(source, axes)
        image = Image("image", stored, stored.header)
        if image.path:
            image = replace(image, name=image_name(image.path, image.position))
    if name is not None:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"An image needs a name, not {name!r}.")
        image = replace(image, name=name)
    if image.sound and (pixel_size is not None or str(axes or "YX").upper() != "YX"):
        raise InputError(f"{image.name!r} is a sound, which has no pixel size or other axes.")
    if axes is not None and (header := image.header.with_axes(axes, image.name)) != image.header:
        image = replace(image, header=replace(header, greyed=False), chosen=None)
    if pixel_size is not None:
        image = replace(image, header=_with_spacing(image.header, pixel_size))
    if channels is not None:
        image = replace(image, header=replace(image.header, greyed=False))
        image = replace(image, chosen=_chosen(image, channels))
    _check(image)
    overrides = {"axes": axes, "pixel_size": pixel_size, "channels": channels}
    given = {key for key, value in overrides.items() if value is not None}
    return replace(image, given=image.given | given)


def with_z_aspect(image: Image, aspect: float | None) -> Image:
    """Say how many pixel widths apart a stack's planes lie, as a scale without units does."""
    same = "Z" not in image.axes or image.z_aspect == aspect
    return image if same else replace(image, header=replace(image.header, z_aspect=aspect))


def open_images(source: Any, **options: Any) -> list[Image]:
    """Open as `open_image` does, but give every position of a file that holds several."""
    if not isinstance(source, str | PathLike):
        return [open_image(source, **options)]
    first = open_image(source, position=0, **options)
    rest = range(1, first.header.positions)
    return [first, *(open_image(source, position=at, **options) for at in rest)]


def stack_channels(images: Iterable[Any], name: str) -> Image:
    """Make one image whose channels are those of several, which must have one shape."""
    parts = tuple(map(open_image, images))
    if not parts:
        raise InputError("An image needs at least one channel.")
    for part in parts:
        if (part.shape, part.axes) != (parts[0].shape, parts[0].axes):
            raise InputError(
                f"{part.name!r} has shape {part.shape} and {parts[0].name!r} has "
                f"{parts[0].shape}, so they cannot be channels of one image."
            )
    return open_image(ChannelSource(parts), name=name)


def match_channels(image: Image, *, rgb: bool) -> Image:
    """Read a grey photo as RGB if its company is `rgb`. Any other image is returned as it is."""
    return replace(image, chosen=(0, 0, 0)) if rgb and is_grey_photo(image) else image


def is_grey_photo(image: Image) -> bool:
    return _is_photo(image) and image.channels == image.header.channels == 1


def greyed(image: Image) -> Image:
    """Read a colour photo by its luminance. Any other image is returned as it is."""
    if not (_is_photo(image) and image.rgb and image.chosen is None):
        return image
    return replace(image, header=replace(image.header, greyed=True), chosen=(0,))


def _is_photo(image: Image) -> bool:
    return bool(image.path) and image.planes == 1 and image.dtype == np.uint8


def _check_not_slices(path: Path) -> None:
    with reading(path):
        if path.is_dir() and family(first_file(path)) == "slices":
            raise InputError(
                "it is a folder, and no OME-Zarr image or DICOM series: add the images in it, or "
                "say that they are the slices of one volume"
            )


def _source(source: Any, axes: str | None) -> Source:
    if isinstance(source, FileSource | ChannelSource):
        return source
    if isinstance(source, str | PathLike):
        return FileSource.open(source)
    if isinstance(source, Sequence) and len(source) and all(map(_is_array, source)):
        if len(source) > 1 and math.prod(source[1].shape) >= math.prod(source[0].shape):
            raise InputError(
                "A list of arrays is a pyramid, so each must be smaller than the last."
            )
        return ArraySource.of(list(source), axes)
    if _is_array(source):
        return ArraySource.of([source], axes)
    if hasattr(source, "__array_interface__"):
        return ArraySource.of([np.asarray(source)], axes)
    raise InputError(f"An image is a path or an array, not {type(source).__name__}.")


def _is_array(source: Any) -> bool:
    return all(hasattr(source, name) for name in ("shape", "dtype", "__getitem__"))


def _with_spacing(header: Header, given: Any) -> Header:
    try:
        sizes = np.asarray(given, float)
        *z, y, x = np.broadcast_to(sizes, max(sizes.size, 2)).tolist()
    except (TypeError, ValueError):
        z, y, x = [], math.nan, math.nan
    if len(z) > 1 or not all(0 < size < math.inf for size in (*z, y, x)):
        raise InputError(
            f"A pixel size is (y, x) or (z, y, x) in micrometres, all above 0, not {given!r}."
        )
    return replace(header, pixel_size=(y, x), z_spacing=z[0] if z else header.z_spacing)


def _chosen(image: Image, channels: Iterable[int | str]) -> tuple[int, ...] | None:
    names = replace(image, chosen=None).channel_names
    chosen = []
    for channel in channels:
        if isinstance(channel, str):
            if channel not in names:
                raise unknown("channel", channel, names)
            chosen.append(names.index(channel))
        elif channel in range(len(names)):
            chosen.append(int(channel))
        else:
            raise InputError(
                f"Image {image.name!r} has channels 0 to {len(names) - 1}, not {channel!r}."
            )
    if not chosen:
        raise InputError(f"At least one channel of image {image.name!r} must count.")
    return None if chosen == list(range(len(names))) else tuple(chosen)


def _check(image: Image) -> None:
    header: Header = image.header
    if np.dtype(header.dtype).kind not in "buif":
        raise InputError(f"Image {image.name!r} holds {np.dtype(header.dtype)}, not real numbers.")
    if 0 in header.shapes[0]:
        raise InputError(f"Image {image.name!r} has no pixels: its shape is {header.shapes[0]}.")
    whole = 0 if image.lazy or not image.path else image.height * image.width
    for amount, limit, what in (
        (image.channels, limits.MAX_CHANNELS, "channels"),
        (image.planes, limits.MAX_PLANES, "planes"),
        (
            0 if image.sound else max(image.height, image.width),
            limits.MAX_SIDE,
            "pixels along a side",
        ),
        (whole, limits.MAX_WHOLE_PLANE, "pixels in a plane that is not stored in tiles"),
    ):
        if amount > limit:
            raise InputError(f"Image {image.name!r} has {amount:,} {what}; the limit is {limit:,}.")
