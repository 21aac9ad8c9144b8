"""PNG, JPEG and other files of one plane."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, ImageFile, ImageMode
from PIL import Image as Pillow

from ...errors import InputError
from ..header import Header, Index, tidy_axes
from .colours import plain_palette
from .orientation import read_turned, turned

_PLUGINS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP")


class Reader:
    def __init__(self, path: Path, indices: bool, position: int, literal: bool = False) -> None:
        self._path = path
        with open_picture(path) as picture:
            width, height = picture.size
            # The base class's method reads the header alone, where PNG's decodes the whole file.
            orientation = Pillow.Image.getexif(picture).get(ExifTags.Base.Orientation, 1)
            # Pillow would cut colour of 16 bits down to 8.
            self._deep = picture.format == "PNG" and str(picture.tile[0].args).endswith(";16B")
            self._palette = None if indices else _palette(picture, literal)
            self._mode = _mode(picture, indices)
            if self._palette is not None:
                samples = self._palette.shape[1]
            elif self._deep:
                samples = len(str(picture.tile[0].args).split(";")[0])
                samples += "transparency" in picture.info
            else:
                samples = Pillow.getmodebands(self._mode)
        shape = (height, width, samples)
        stored = Header(
            (shape,),
            tidy_axes("YXS", shape),
            "<u2" if self._deep else ImageMode.getmode(self._mode).typestr,
            rgb=samples > 2,
            alpha=samples in (2, 4),
        )
        self.header = turned(stored, orientation)

    def read(self, level: int, index: Index) -> NDArray:
        return read_turned(self.header, level, index, self._stored)

    def _stored(self, level: int, index: Index) -> NDArray:
        if self._deep:
            from imagecodecs import png_decode

            values = png_decode(self._path.read_bytes())
        else:
            with open_picture(self._path) as picture:
                same = picture.mode == self._mode
                values = np.asarray(picture if same else picture.convert(self._mode))
        if self._palette is not None:
            values = self._palette.take(values, axis=0)
        return np.atleast_3d(values)[index]


def literal_readers(path: Path) -> list[Reader]:
    """Return the reading in which a palette with any colour is colour."""
    return [Reader(path, False, 0, literal=True)]


def open_picture(path: Path) -> ImageFile.ImageFile:
    """Open as `PIL.Image.open` does, but with our own limit on size in place of its global one."""
    with path.open("rb") as file:
        start = file.read(16)
    Pillow.preinit()
    for name in _PLUGINS:
        if name not in Pillow.OPEN:
            Pillow.init()
        factory, accept = Pillow.OPEN[name]
        if accept and accept(start) is True:
            return factory(path, None)  # type: ignore[arg-type]
    raise InputError("its content is no image")


def _mode(picture: ImageFile.ImageFile, indices: bool) -> str:
    """Return the mode to decode in."""
    keyed = "transparency" in picture.info and not indices
    if picture.mode in ("1", "L"):
        return "LA" if keyed else "L"
    if picture.mode in ("RGB", "CMYK", "YCbCr"):
        return "RGBA" if keyed else "RGB"
    return picture.mode


def _palette(picture: ImageFile.ImageFile, literal: bool) -> NDArray | None:
    if picture.mode != "P" or picture.palette is None:
        return None
    # A strip of every index, so that Pillow reads the palette without decoding the picture.
    strip = Pillow.frombytes("P", (256, 1), bytes(range(256)))
    strip.putpalette(picture.palette.palette, picture.palette.rawmode or picture.palette.mode)
    strip.info = picture.info
    return plain_palette(
        np.asarray(strip.convert("RGBA" if strip.has_transparency_data else "RGB"))[0], literal
    )
