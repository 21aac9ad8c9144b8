"""Four made sound textures, and recordings of them in any order and loudness."""

import numpy as np
import soundfile
from scipy import signal

from napari_texture_annotate import Project


def _noise(rng, time, rate, low, high):
    band = signal.butter(2, (low, high), "bandpass", fs=rate, output="sos")
    return signal.sosfilt(band, rng.standard_normal(len(time)))


def _rain(rng, time, rate):
    return _noise(rng, time, rate, 400, 3600)


def _applause(rng, time, rate):
    """Bursts of the same noise as rain, so that only their course in time tells them apart."""
    claps = (rng.random(len(time)) < 14 / rate) * rng.uniform(0.4, 1, len(time))
    decay = np.exp(-1 / (0.012 * rate))
    return _rain(rng, time, rate) * (signal.lfilter([1], [1, -decay], claps) + 0.03)


def _engine(rng, time, rate):
    pitch = rng.uniform(95, 115)
    tones = sum(np.sin(2 * np.pi * n * pitch * time + rng.uniform(0, 7)) / n for n in range(1, 13))
    return tones + 0.1 * _noise(rng, time, rate, 100, 3000)


def _birds(rng, time, rate):
    phase = (time * rng.uniform(5, 7) + rng.random()) % 1
    sweep = np.sin(2 * np.pi * np.cumsum(rng.uniform(1700, 2100) + 1400 * phase) / rate)
    return sweep * np.sin(np.pi * phase) ** 2 + 0.05 * _noise(rng, time, rate, 100, 3600)


TEXTURES = {"rain": _rain, "applause": _applause, "engine": _engine, "birds": _birds}


def record(path, seed, *, rate=16000, rounds=2, gain=1.0, subtype="PCM_16"):
    """Write each texture `rounds` times, within 30 dB. Returns (start, end, name) in seconds."""
    rng, parts, truth, start = np.random.default_rng(seed), [], [], 0.0
    names = [str(name) for _ in range(rounds) for name in rng.permutation(list(TEXTURES))]
    for name in names:
        time = np.arange(round(rng.uniform(2, 4) * rate)) / rate
        sound = TEXTURES[name](rng, time, rate)
        parts.append(sound / np.abs(sound).max() * 10 ** rng.uniform(-1.55, -0.05))
        truth.append((start, start := start + len(time) / rate, name))
    soundfile.write(path, gain * np.concatenate(parts), rate, subtype)
    return truth


def taught(path, truth):
    """Return a project with a click in the middle of each stretch of a recording."""
    project = Project()
    image = project.add_image(path)
    for name in TEXTURES:
        project.add_label(name)
    for start, end, name in truth:
        project.add_example(image.name, name, point=(100, 100 * (start + end) / 2))
    return project


def share_right(labels, truth):
    """Return the share of the time for which a row of labels, 100 a second, names the truth."""
    ends, values = [end for _, end, _ in truth], [list(TEXTURES).index(n) + 1 for *_, n in truth]
    moments = (np.arange(len(labels)) + 0.5) / 100
    return float(np.mean(labels == np.take(values, np.searchsorted(ends, moments), mode="clip")))
