"""WAV and FLAC files, as spectrograms whose columns are computed when they are asked for."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray
from scipy import fft, sparse

from ...errors import InputError
from ..header import Header, Index
from ..spectrogram import COLUMNS_PER_SECOND, ROWS, frequency_at

MAX_HOURS = 24
RATES = range(1000, 768_001)
WINDOW_SECONDS = 0.032
DEPTH = 70
"""In decibels under a column's strongest row. Below that lies the noise of the file's own bits."""
SILENCE = -200
_LEVEL_FACTOR, _COARSEST = 4, 2048
_RUN_SAMPLES = 1 << 18
_SEEK_WINDOWS = 8
"""About how many windows can be decoded in the time of one seek."""


class Reader:
    """Gives power per hertz, averaged over the channels, in decibels of full scale.

    Each coarser level has every fourth column, so a view of hours reads little of the file.
    """

    def __init__(self, path: Path, indices: bool, position: int) -> None:
        self._path = path
        with self._open() as sound:
            rate, frames, channels = sound.samplerate, sound.frames, sound.channels
        if not frames:
            raise InputError("it holds no sound")
        if rate not in RATES:
            raise InputError(f"its sample rate of {rate:,} Hz is not from 1 to 768 kHz")
        if frames > MAX_HOURS * 3600 * rate:
            raise InputError(f"it is longer than {MAX_HOURS} hours, or does not say how long it is")
        self._rate, self._frames, self._channels = rate, frames, channels
        self._widths = widths = [-(-frames * COLUMNS_PER_SECOND // rate)]
        while widths[-1] > _COARSEST:
            widths.append(-(-widths[-1] // _LEVEL_FACTOR))
        shapes = tuple((ROWS, width) for width in widths)
        self.header = Header(shapes, "YX", "<f4", lazy=True, duration=frames / rate)
        taper = np.hanning(round(WINDOW_SECONDS * rate) + 2)[1:-1]
        self._taper = (taper * np.sqrt(2 / rate / np.square(taper).sum())).astype(np.float32)
        self._length = fft.next_fast_len(len(taper), real=True)
        self._bands = _band_means(self._length, rate)

    def read(self, level: int, index: Index) -> NDArray:
        rows, columns = index
        stride = self._widths[0] / self._widths[level]
        middles = (np.arange(columns.start, columns.stop) + 0.5) * stride / COLUMNS_PER_SECOND
        side = len(self._taper)
        starts = (middles * self._rate - side / 2).round().astype(int)
        starts = starts.clip(0, max(self._frames - side, 0))
        # Windows that lie close are read in one piece, and those far apart one by one.
        hop = stride * self._rate / COLUMNS_PER_SECOND
        close = hop < _SEEK_WINDOWS * side
        run = max(int(_RUN_SAMPLES / self._channels / (hop if close else side)), 1)
        out = np.empty((ROWS, len(starts)), np.float32)
        with self._open() as sound:
            for at in range(0, len(starts), run):
                pieces = [starts[at : at + run]] if close else starts[at : at + run, None]
                windows = np.concatenate([self._windows(sound, piece) for piece in pieces])
                out[:, at : at + run] = self._decibels(windows)
        return out[rows]

    def _open(self) -> soundfile.SoundFile:
        try:
            return soundfile.SoundFile(self._path)
        except soundfile.LibsndfileError as error:
            raise InputError(f"it seems damaged ({error.error_string.rstrip('.')})") from error

    def _windows(self, sound: soundfile.SoundFile, starts: NDArray) -> NDArray:
        """Return (windows, channels, samples)."""
        side = len(self._taper)
        sound.seek(int(starts[0]))
        count = int(starts[-1] - starts[0]) + side
        samples = sound.read(count, "float32", always_2d=True, fill_value=0)
        return np.lib.stride_tricks.sliding_window_view(samples, side, axis=0)[starts - starts[0]]

    def _decibels(self, windows: NDArray) -> NDArray:
        with np.errstate(invalid="ignore", over="ignore"):
            # An offset is no sound, and would outweigh a quiet one.
            centred = windows - windows.mean(axis=-1, keepdims=True)
            spectra = fft.rfft(centred * self._taper, self._length)
            power = self._bands @ (spectra.real**2 + spectra.imag**2).mean(axis=1).T
            floor = np.maximum(power.max(axis=0) * 10 ** (-DEPTH / 10), 10 ** (SILENCE / 10))
            return 10 * np.log10(np.maximum(power, floor))


def _band_means(length: int, rate: int) -> sparse.csr_array:
    """Return (rows, bins): the weights that average a spectrum over each row's frequencies."""
    edges = frequency_at(np.arange(ROWS + 1))[:, None] * length / rate
    bins = np.arange(length // 2 + 1)
    overlaps = np.minimum(edges[:-1], bins + 0.5) - np.maximum(edges[1:], bins - 0.5)
    return sparse.csr_array((overlaps.clip(0) / (edges[:-1] - edges[1:])).astype(np.float32))
