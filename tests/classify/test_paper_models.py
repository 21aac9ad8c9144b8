"""The paper's six models, each against a plain version of it or a property that it promises."""

import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from skimage.transform import downscale_local_mean
from sklearn.decomposition import PCA

from napari_texture_annotate.features.models import (
    autoregressive,
    eigenvectors,
    histograms,
    invariants,
    wavelets,
)
from napari_texture_annotate.features.models.base import Piece

seeds = st.integers(0, 2**32 - 1)


def noise(seed, *shape):
    return np.random.default_rng(seed).random(shape, dtype=np.float32)


def piece_of(patch):
    channels, size, _ = patch.shape
    corner, core = np.array([0]), slice(0, size)
    return Piece(patch, (core, core), size, (corner, corner), np.zeros(channels), np.eye(channels))


def plain_histograms(patch):
    if len(patch) != 3:
        return [np.histogram(channel, 16, (0, 1))[0] / channel.size for channel in patch]
    r, g, b = patch
    signed = np.linspace(-0.25, 0.25, 17) - 1 / 64
    signed[[0, -1]] = -1, 1
    components = [((r + g + b) / 3, np.linspace(0, 1, 17))]
    components += [((r - b) / 2, signed), ((2 * g - r - b) / 4, signed)]
    return [np.histogram(values, edges)[0] / r.size for values, edges in components]


@given(seeds, st.sampled_from([1, 2, 3, 5]), st.integers(4, 40))
def test_hist_d_and_hist_ee(seed, channels, size):
    patch = noise(seed, channels, size, size)
    expected = plain_histograms(patch)
    one_pixel = 1.01 / size**2
    found = histograms.HIST_D.describe(piece_of(patch))[:, 0, 0]
    np.testing.assert_allclose(found, np.concatenate(expected), atol=one_pixel)
    shares = found.reshape(channels, -1)
    np.testing.assert_allclose(
        histograms.HIST_EE.describe(piece_of(patch))[:, 0, 0],
        [*(shares**2).sum(axis=1), *stats.entropy(shares, axis=1)],
        rtol=1e-4,
    )


@given(seeds, st.integers(2, 6))
def test_hist_i_matches_whitening_by_eigenvectors(seed, channels):
    patch = noise(seed, channels, 24, 24) ** 3
    white = PCA(whiten=True).fit_transform(patch.reshape(channels, -1).T.astype(float))
    white /= white.std(axis=0)
    r = np.linalg.norm(white, axis=1)
    lengths = [np.linalg.norm((white * r[:, None] ** power).mean(axis=0)) for power in (1, 2)]
    expected = [r.mean(), *np.log1p([(r**3).mean(), (r**4).mean(), *lengths])]
    np.testing.assert_allclose(invariants.invariants(patch[None])[0], expected, atol=1e-3)


@given(seeds)
def test_hist_i_ignores_a_linear_change_of_illumination(seed):
    patch = noise(seed, 3, 32, 32) ** 2
    light = np.eye(3) * (0.5 + noise(seed + 1, 3)) + 0.15 * noise(seed + 2, 3, 3)
    relit = (np.einsum("ab,byx->ayx", light, patch) + 0.1).astype(np.float32)
    before, after, other = invariants.invariants(np.stack([patch, relit, patch**3]))
    np.testing.assert_allclose(after, before, atol=1e-3)
    assert np.abs(other - before).max() > 0.1


def test_ev_projects_on_each_channels_principal_components():
    patches = noise(0, 300, 2, 32, 32)
    patches += 3 * noise(1, 300, 2, 1, 1) * np.linspace(0, 1, 32, dtype=np.float32)
    reduced = eigenvectors.reduced(patches)
    plain = downscale_local_mean(patches, (1, 1, 4, 4)).reshape(300, 2, 64)
    np.testing.assert_allclose(reduced, plain.reshape(300, -1), atol=1e-5)
    found = eigenvectors.EV.metric(reduced.astype(float), reduced)(reduced.T).T
    expected = [PCA(21, svd_solver="full").fit_transform(plain[:, c].astype(float)) for c in (0, 1)]
    np.testing.assert_allclose(np.abs(found), np.abs(np.hstack(expected)), atol=2e-3)


@given(seeds, st.integers(16, 45))
def test_msar_is_least_squares(seed, size):
    patch = noise(seed, size, size)
    centred, expected = patch - patch.mean(), []
    for d in autoregressive.DISTANCES:
        inner = (slice(d, -d), slice(d, -d))
        pairs = [
            (np.roll(centred, shift, (0, 1)) + np.roll(centred, np.negative(shift), (0, 1)))[inner]
            for shift in ((0, d), (d, 0), (d, d), (d, -d))
        ]
        design, target = np.reshape(pairs, (4, -1)).T, centred[inner].ravel()
        weights = np.linalg.lstsq(design, target)[0]
        expected += [*weights, np.log(np.mean((target - design @ weights) ** 2)) / 2]
    np.testing.assert_allclose(autoregressive.coefficients(patch[None])[0], expected, atol=1e-3)


def test_msar_recovers_known_coefficients():
    known = [0.3, 0.12, -0.05, 0.08]
    v, u = np.meshgrid(*[2 * np.pi * np.fft.fftfreq(256)] * 2, indexing="ij")
    neighbours = 2 * np.tensordot(known, np.cos([u, v, u + v, u - v]), 1)
    white = np.fft.fft2(np.random.default_rng(0).normal(0, 0.05, (256, 256)))
    field = np.fft.ifft2(white / np.sqrt(1 - neighbours)).real.astype(np.float32)
    found = autoregressive.coefficients(field[None])[0]
    np.testing.assert_allclose(found[:4], known, atol=0.015)
    assert np.exp(found[4]) == pytest.approx(0.05, rel=0.03)


def plain_wavelet_tree(patch, levels):
    def split(band):
        low, (down, across, both) = pywt.dwt2(band, "db2", "periodization")
        return [low, across, down, both]

    leaves = [(patch - patch.mean(), 0.0, True)]
    for _ in range(levels):
        leaves = [
            (part, np.abs(part).mean() if is_open else energy, is_open)
            for band, energy, is_open in leaves
            for part in split(band)
        ]
        largest = max(energy for _, energy, is_open in leaves if is_open)
        leaves = [(band, e, is_open and e >= 0.3 * largest) for band, e, is_open in leaves]
    return [energy for _, energy, _ in leaves]


@pytest.mark.parametrize(("size", "levels"), [(4, 1), (16, 2), (32, 3), (64, 4), (128, 4)])
def test_tsw_matches_pywavelets(size, levels):
    stripes = np.sin(np.arange(size) * 0.9, dtype=np.float32)
    patches = np.stack([noise(0, size, size), 0.2 * noise(1, size, size) + stripes])
    expected = [plain_wavelet_tree(patch.astype(float), levels) for patch in patches]
    np.testing.assert_allclose(wavelets.energy_map(patches), expected, atol=1e-4)
