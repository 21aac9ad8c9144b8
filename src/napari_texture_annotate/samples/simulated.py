"""Seeded pictures that look like microscopy, each with its true labels. None shows a specimen."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

TISSUES = ("glass", "stroma", "tumour")
_STAINS = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
"""The optical density of haematoxylin and of eosin, in red, green and blue."""
_TRIES = 200


def section(seed: int, tumour: float, side: int = 512) -> tuple[NDArray, NDArray]:
    """Return an RGB section in H&E, and its `TISSUES`, which count from 1.

    `tumour` is the share of the tissue that is tumour. The amount of glass around it varies.
    """
    random, shape = np.random.default_rng(seed), (side, side)
    places = np.indices(shape)
    outward = np.hypot(*(places / side - 0.5)) + 0.035 * _clouds(random, shape, 30)
    tissue = outward < random.uniform(0.38, 0.55)
    nests = _clouds(random, shape, 22)
    nests = tissue & (nests > np.quantile(nests[tissue], 1 - tumour))
    stroma = tissue & ~nests

    warp = places + 25 * np.array([_clouds(random, shape, 45) for _ in places])
    fibres, spindles = (
        ndimage.map_coordinates(_clouds(random, shape, grain), warp, order=1, mode="reflect")
        for grain in ((0.9, 7), (1.3, 3.5))
    )
    haematoxylin = nests * (0.3 + 1.1 * (_clouds(random, shape, 1.9) > 0.45))
    haematoxylin += stroma * (0.12 + 1.2 * (spindles > 1.9))
    eosin = nests * 0.35 + stroma * (0.5 + 0.2 * fibres).clip(0.05)
    amounts = np.stack([haematoxylin, eosin], axis=-1) * random.uniform(0.85, 1.15, 2)
    amounts *= 1 + 0.12 * _clouds(random, shape, 12)[..., None]
    light = 242 * np.exp(-ndimage.gaussian_filter(amounts, (0.8, 0.8, 0)) @ _STAINS)
    picture = random.normal(light, 3).clip(0, 255).astype(np.uint8)
    return picture, (1 + tissue.astype(np.uint8) + nests).astype(np.uint8)


def nuclei(
    seed: int, count: int, radius: float, shape: tuple[int, ...], spacing: tuple[float, ...]
) -> tuple[NDArray, NDArray]:
    """Return a plane or a volume of fluorescent nuclei, and a number from 1 for each.

    `radius` and the pixels' `spacing` are in micrometres. Some nuclei touch, and none is cut by
    the border.
    """
    random, extent = np.random.default_rng(seed), np.multiply(shape, spacing)
    numbers, nearness = np.zeros(shape, np.uint16), np.ones(shape)
    for number, centre in enumerate(_scattered(random, count, extent, radius), 1):
        box = tuple(
            slice(max(int((at - 2 * radius) / step), 0), int((at + 2 * radius) / step) + 1)
            for at, step in zip(centre, spacing, strict=True)
        )
        corner = np.array([axis.start for axis in box])
        offsets = (np.moveaxis(np.indices(numbers[box].shape), 0, -1) + corner) * spacing - centre
        turn = np.linalg.qr(random.normal(size=(len(shape), len(shape))))[0]
        axes = radius * random.uniform(0.75, 1.25, len(shape))
        distance = np.linalg.norm(offsets @ turn / axes, axis=-1)
        own = distance < nearness[box]
        numbers[box][own], nearness[box][own] = number, distance[own]
    brightness = np.r_[0, random.uniform(300, 600, count)][numbers] * (1 - 0.35 * nearness**4)
    chromatin = 1 + 0.15 * _clouds(random, shape, tuple(np.divide(0.8, spacing)))
    haze = 100 + 12 * _clouds(random, shape, tuple(np.divide(12, spacing)))
    light = ndimage.gaussian_filter(brightness * chromatin, 0.8) + haze
    return (4 * random.poisson(light / 4)).astype(np.uint16), numbers


def _scattered(random: Generator, count: int, extent: NDArray, radius: float) -> list[NDArray]:
    """Choose centres that are nearly two radii apart at least."""
    centres: list[NDArray] = []
    for place in random.uniform(1.5 * radius, extent - 1.5 * radius, (_TRIES * count, len(extent))):
        if not centres or np.linalg.norm(centres - place, axis=1).min() > 1.9 * radius:
            centres.append(place)
        if len(centres) == count:
            return centres
    raise ValueError(f"{count} nuclei do not fit.")


def _clouds(random: Generator, shape: tuple[int, ...], grain: float | tuple[float, ...]) -> NDArray:
    """Return smooth noise with a standard deviation of 1, and features of `grain` pixels."""
    waves = np.fft.rfftn(random.standard_normal(shape))
    axes = range(len(shape))
    noise = np.fft.irfftn(ndimage.fourier_gaussian(waves, grain, shape[-1]), shape, axes)
    return (noise - noise.mean()) / noise.std()
