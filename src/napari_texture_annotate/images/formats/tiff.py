"""TIFF with its dialects: ImageJ, OME, pyramids and Aperio slides."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPageSeries

from ..header import UNUSED, Header, Index, Shape, guess_axes, tidy_axes
from .colours import from_cmyk, from_ycbcr, plain_palette
from .positions import at_position
from .tiff_file import check_whole, contents
from .tiff_level import Level, reopened
from .tiff_metadata import read_metadata

_LARGEST_SEGMENT = 2**26
"""Pixels in a tile or strip, past which the file counts as stored in one piece."""
_COLOURS = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED)
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.APERIO_JP2000_YCBC)


class Reader:
    def __init__(self, path: Path, indices: bool, position: int) -> None:
        tiff, lock, positions = contents(path)
        with lock, reopened(tiff):
            chosen = at_position(positions, position)
            series = tiff.series[chosen]
            check_whole(tiff, series)
            page = series.keyframe
            levels = [Level(each, lock) for each in (series, *series.levels[1:])]
            self._levels = [level for level in levels if len(level.shape) == len(levels[0].shape)]
            metadata = read_metadata(tiff, page, chosen)
            # In these dialects a palette is only a way of showing measurements or labels.
            scientific = tiff.is_imagej or tiff.is_ome or tiff.is_lsm
            palette = page.photometric == PHOTOMETRIC.PALETTE and not (indices or scientific)
            self._palette = _palette(page.colormap) if palette else None
        stored = self._levels[0]
        self._samples_axis = -5 if stored.shape[-5] > 1 else -1
        self._inks = page.photometric == PHOTOMETRIC.SEPARATED and page.samplesperpixel > 3
        self._white = _white(stored.dtype, page.bitspersample)
        self._inverted = page.photometric == PHOTOMETRIC.MINISWHITE and not indices
        self._luma = page.photometric == PHOTOMETRIC.YCBCR and page.compression not in _JPEG
        shapes = tuple(self._shown(level.shape) for level in self._levels)
        axes = _axes(series, stored.shape, shapes[0])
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
            position=position,
            positions=len(positions),
            **metadata._asdict(),
        )

    def read(self, level: int, index: Index) -> NDArray:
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


def _axes(series: TiffPageSeries, stored: Shape, shown: Shape) -> str:
    """Name the axes of a `Level`, by pairing its long ones with those of the series."""
    letters = series.axes
    if series.kind == "shaped" and "Q" in letters and "S" not in letters:
        # Written from a bare array, so it is read as that array would be.
        letters = guess_axes(series.shape)
    long = [letter for letter, n in zip(letters, series.shape, strict=True) if n > 1]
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


def _palette(colormap: NDArray | None) -> NDArray | None:
    if colormap is None:
        return None
    # The standard asks for 16 bits, but some writers store 8.
    colours = colormap.T >> 8 if colormap.max() > 255 else colormap.T
    return plain_palette(colours.astype(np.uint8))


def _white(dtype: np.dtype, bits: int) -> int:
    return 2**bits - 1 if dtype.kind == "u" else 1
