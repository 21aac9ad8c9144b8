"""TIFF with its dialects: ImageJ, OME, Micro-Manager, slides and electron microscopes."""

from __future__ import annotations

import math
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPageSeries

from ...errors import InputError
from ..header import UNUSED, Header, Index, Shape, guess_axes, tidy_axes
from .colours import from_cmyk, from_ycbcr, plain_palette
from .orientation import read_turned, turned
from .positions import at_position
from .tiff_file import Position, check_whole, contents
from .tiff_level import Level, reopened
from .tiff_metadata import no_data, read_metadata

_LARGEST_SEGMENT = 2**26
"""Pixels in a tile or strip, past which the file counts as stored in one piece."""
_COLOURS = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED)
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.APERIO_JP2000_YCBC)


class Reader:
    def __init__(self, path: Path, indices: bool, position: int) -> None:
        tiff, lock, positions, _ = contents(path)
        with lock, reopened(tiff):
            chosen = at_position(positions, position)
            self._open(tiff, lock, chosen, indices, literal=False)
            self.files = chosen.files()
            orientation = chosen.series.keyframe.tags.valueof("Orientation", 1)
        self.header: Header = replace(
            turned(self.header, orientation),
            position=position,
            positions=len(positions),
            companions=len(self.files) - 1,
        )

    def _open(
        self, tiff: TiffFile, lock: threading.Lock, position: Position, indices: bool, literal: bool
    ) -> None:
        check_whole(tiff, position)
        series, page = position.series, position.series.keyframe
        coarser = map(Position.whole, series.levels[1:])
        levels = [Level(each, lock) for each in (position, *coarser)]
        self._levels = [level for level in levels if len(level.shape) == len(levels[0].shape)]
        # In these dialects a palette is only a way of showing measurements or labels.
        scientific = tiff.is_imagej or tiff.is_ome or tiff.is_lsm or tiff.is_stk
        palette = page.photometric == PHOTOMETRIC.PALETTE and not (indices or scientific)
        self._palette = _palette(page.colormap, literal) if palette else None
        stored = self._levels[0]
        self._samples_axis = -5 if stored.shape[-5] > 1 else -1
        self._inks = page.photometric == PHOTOMETRIC.SEPARATED and page.samplesperpixel > 3
        self._white = _white(stored.dtype, page.bitspersample)
        self._inverted = page.photometric == PHOTOMETRIC.MINISWHITE and not indices
        self._luma = page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEG
        shapes = tuple(self._shown(level.shape) for level in self._levels)
        axes = _axes(position, stored.shape, shapes[0])
        samples = shapes[0][axes.index("S")] if "S" in axes else 1
        extra = page.extrasamples[-1:]
        alpha = samples in (2, 4) and extra in [
            (EXTRASAMPLE.ASSOCALPHA,),
            (EXTRASAMPLE.UNASSALPHA,),
        ]
        # tifffile tags any four planes as RGBA unless told otherwise, so its tag proves little.
        doubtful = series.kind == "shaped" and samples == 4
        if doubtful:
            alpha &= stored.dtype == np.uint8 and self._samples_axis == -1
        self.header = Header(
            shapes,
            axes,
            (stored.dtype if self._palette is None else self._palette.dtype).str,
            lazy=stored.smallest_read <= _LARGEST_SEGMENT
            and stored.smallest_read < math.prod(stored.shape[-3:-1]),
            rgb=(page.photometric in _COLOURS or palette) and samples - alpha == 3,
            alpha=alpha,
            alpha_guessed=alpha and doubtful,
            no_data=None if palette or self._inverted else no_data(page),
            **read_metadata(tiff, series),
        )

    def read(self, level: int, index: Index) -> NDArray:
        return read_turned(self.header, level, index, self._stored)

    def _stored(self, level: int, index: Index) -> NDArray:
        stored, axis = self._levels[level], self._samples_axis
        whole = list(index)
        whole[axis] = slice(0, stored.shape[axis])
        window = [part.stop - part.start for part in index[-3:-1]] != list(stored.shape[-3:-1])
        values = stored.read(tuple(whole), keep=window)
        if self._palette is not None:
            values = self._palette.take(values[..., 0], axis=0)
        elif self._inks:
            values = from_cmyk(values, axis)
        elif self._luma:
            values = from_ycbcr(values, axis)
        elif self._inverted:
            grey = np.moveaxis(values, axis, 0)[:1]
            grey[...] = ~grey if values.dtype.kind in "bi" else self._white - grey
        return values.swapaxes(0, axis)[index[axis]].swapaxes(0, axis)

    def _shown(self, stored: Shape) -> Shape:
        """Return the shape once palettes and inks are turned into colours."""
        shape = list(stored)
        if self._palette is not None:
            shape[-1] = self._palette.shape[1]
        shape[self._samples_axis] -= self._inks
        return tuple(shape)


class _Literal(Reader):
    def __init__(self, tiff: TiffFile, series: TiffPageSeries, lock: threading.Lock) -> None:
        self._open(tiff, lock, Position.whole(series), False, literal=True)


def literal_readers(path: Path) -> list[Reader]:
    """Return a reader for each series just as tifffile gives it: whole, alone and unturned."""
    lock = threading.Lock()
    readers: list[Reader] = []
    with TiffFile(path) as tiff:
        for series in tiff.series:
            with suppress(InputError):
                readers.append(_Literal(tiff, series, lock))
    return readers


def _axes(position: Position, stored: Shape, shown: Shape) -> str:
    """Name the axes of a `Level`, by pairing its long ones with those of the series."""
    series, letters, shape, _ = position
    if series.kind == "shaped" and "Q" in letters and "S" not in letters:
        # Written from a bare array, so it is read as that array would be.
        letters = guess_axes(shape)
    long = [letter for letter, n in zip(letters, shape, strict=True) if n > 1]
    if len(long) != sum(n > 1 for n in stored):
        long = [a for a, n in zip("SZYXS".rjust(len(stored), "Q"), stored, strict=True) if n > 1]
    names = iter(long)
    axes = [next(names) if length > 1 else UNUSED for length in stored]
    if shown[-1] > stored[-1]:
        axes[-1] = "S"
    for letter, usual in ("Y", -3), ("X", -2):
        if letter not in axes:
            axes[usual if axes[usual] == UNUSED else axes.index(UNUSED)] = letter
    return tidy_axes("".join(axes), shown)


def _palette(colormap: NDArray | None, literal: bool) -> NDArray | None:
    if colormap is None:
        return None
    # The standard asks for 16 bits, but some writers store 8.
    colours = colormap.T >> 8 if colormap.max() > 255 else colormap.T
    return plain_palette(colours.astype(np.uint8), literal)


def _white(dtype: np.dtype, bits: int) -> int:
    return 2**bits - 1 if dtype.kind == "u" else 1
