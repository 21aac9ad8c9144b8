"""The other compiled loops, each against a plain version."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.spatial.distance import cdist
from skimage.transform import downscale_local_mean
from sklearn.kernel_ridge import KernelRidge

from napari_texture_annotate.classify import distances
from napari_texture_annotate.classify import upsampling as edges
from napari_texture_annotate.classify.vote import Fitting
from napari_texture_annotate.features import smoothing
from napari_texture_annotate.features.colour_codes import CODEBOOK, ColourCodes, Guide
from napari_texture_annotate.features.models import measures

seeds = st.integers(0, 2**32 - 1)
sides = st.integers(1, 4).map(lambda cells: 8 * cells)


def noise(seed, *shape):
    return np.random.default_rng(seed).random(shape, dtype=np.float32)


def shifted(plane, dy, dx):
    height, width = plane.shape
    return np.pad(plane, 1, "edge")[1 + dy : 1 + dy + height, 1 + dx : 1 + dx + width]


@given(seeds, sides, sides)
def test_blur_halve_and_block_means(seed, height, width):
    planes = noise(seed, 2, height, width)

    def filtered(taps):
        square = np.outer(taps, taps)[None]
        return ndimage.correlate(planes, square / square.sum(), mode="nearest")

    np.testing.assert_allclose(smoothing.blur(planes), filtered([1, 2, 1]), atol=1e-6)
    halved = filtered([1, 3, 3, 1])[:, 1::2, 1::2]
    np.testing.assert_allclose(smoothing.halve(planes), halved, atol=1e-6)
    means = downscale_local_mean(planes, (1, 4, 4))
    np.testing.assert_allclose(smoothing.block_means(planes, 4), means, atol=1e-6)


@given(seeds, st.integers(1, 9), st.integers(1, 9), st.integers(1, 4))
def test_smoothing_within_regions(seed, height, width, reach):
    planes, guide = noise(seed, 2, height, width), 2 * noise(seed + 1, 3, height, width)
    places = np.indices((height, width)).reshape(2, -1).T
    near = np.isin(np.abs(places[:, None] - places), (0, reach)).all(axis=2)
    weights = near / (1 + cdist(*[guide.reshape(3, -1).T] * 2, "sqeuclidean")) ** 2
    expected = planes.reshape(2, -1) @ weights / weights.sum(axis=0)
    found = smoothing.smooth_within_regions(planes, guide, (reach,))
    np.testing.assert_allclose(found.reshape(2, -1), expected, atol=1e-5)


@given(seeds, sides, sides, st.sampled_from([1, 2, 4, 8]))
def test_local_shapes(seed, height, width, side):
    plane = noise(seed, height, width)
    at = {(y, x): shifted(plane.astype(float), y, x) for y in (-1, 0, 1) for x in (-1, 0, 1)}
    gradient = (at[0, 1] - at[0, -1] + 1j * (at[1, 0] - at[-1, 0])) / 2
    xx, yy = at[0, 1] + at[0, -1] - 2 * at[0, 0], at[1, 0] + at[-1, 0] - 2 * at[0, 0]
    xy = (at[1, 1] + at[-1, -1] - at[1, -1] - at[-1, 1]) / 4
    low, high = np.linalg.eigvalsh(np.array([[xx, xy], [xy, yy]]).T).T
    edge = np.abs(gradient) * np.exp(2j * np.angle(gradient))
    line = np.sign(xx + yy) * ((xx - yy) / 2 + 1j * xy)
    parts = np.maximum([high, -low, low, -high], 0)
    expected = np.array([np.abs(gradient), *parts, edge.real, edge.imag, line.real, line.imag])
    expected = downscale_local_mean(expected, (1, side, side))
    np.testing.assert_allclose(measures.local_shapes(plane, side), expected, atol=1e-5)


@given(seeds, sides, sides, st.sampled_from([2, 8]))
def test_binary_patterns(seed, height, width, side):
    plane = (noise(seed, height, width) * 8).round()
    ring = [(-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1)]
    bits = np.array([shifted(plane, *offset) > plane for offset in ring])
    uniform = (bits != np.roll(bits, 1, axis=0)).sum(axis=0) <= 2
    classes = np.where(uniform, bits.sum(axis=0), 9) == np.arange(10)[:, None, None]
    expected = downscale_local_mean(classes.astype(float), (1, side, side))
    np.testing.assert_allclose(measures.binary_patterns(plane, side), expected)


@given(seeds, st.integers(1, 11), st.sampled_from([1, 37, 1100]))
def test_likeness_and_nearest(seed, dimensions, count):
    many, points = noise(seed, dimensions, count), noise(seed + 1, 5, dimensions)
    gaps, found = cdist(points, many.T), np.ones((5, count), np.float32)
    distances.likeness(many, points, 0.25, found)
    expected = 1 + 0.25 * (1 + distances.SHARPNESS * gaps / 8) ** -8
    np.testing.assert_allclose(found, expected, atol=1e-5)
    nearest = gaps[distances.nearest(many, points), np.arange(count)]
    np.testing.assert_allclose(nearest, gaps.min(axis=0), atol=1e-6)


@pytest.mark.parametrize("channels", [1, 2, 3, 7])
def test_codes_stand_for_the_pixels_principal_components(channels):
    pixels = ndimage.gaussian_filter(noise(0, channels, 64, 64), (0, 4, 4))
    guide = Guide.fit(pixels.reshape(channels, -1))
    detail = ColourCodes.take(pixels, (slice(0, 64), slice(0, 64)), guide)
    components = np.einsum("ac,cyx->ayx", guide.axes, pixels - guide.centre[:, None, None])
    decoded = CODEBOOK[:, detail.codes]
    errors = np.abs(decoded - components[guide.sources].clip(-3, 3)).mean(axis=(1, 2))
    assert (errors < [0.07, 0.2, 0.4]).all()
    means = downscale_local_mean(decoded[:, ::2, 1::2], (1, 4, 4))
    np.testing.assert_allclose(detail.looks[:3], means, atol=1e-5)
    np.testing.assert_allclose(
        guide.components(guide.channels(decoded[:, 0].T))[:, :1], decoded[:1, 0].T, atol=1e-3
    )


@given(seeds, st.integers(2, 6))
def test_pixel_scores_mix_four_cells_and_pruning_changes_no_winner(seed, layers):
    scores, looks = 3 * noise(seed, 5, 6, layers), noise(seed + 1, 5, 6, 4)
    by_code = 0.3 * noise(seed + 2, CODEBOOK.shape[1], layers)
    codes = (noise(seed + 3, 24, 32) * CODEBOOK.shape[1]).astype(np.uint16)
    field, ys, xs = edges.Field(scores, looks, by_code, codes, (0, 0)), np.arange(24), np.arange(32)
    down, across = (
        np.maximum(1 - np.abs((pixels[:, None] + 4.5) / 8 - np.arange(cells)), 0)
        for pixels, cells in ((ys, 5), (xs, 6))
    )
    spread = looks[..., 3] + edges.SOFTNESS
    gaps = np.square(CODEBOOK.T[codes][:, :, None, None] - looks[..., :3]).sum(axis=-1)
    weights = np.einsum("yr,xc->yxrc", down, across) * spread / (spread + gaps) ** 2
    weights /= weights.sum(axis=(2, 3), keepdims=True)
    expected = np.einsum("yxrc,rcl->yxl", weights, scores) + by_code[codes]
    np.testing.assert_allclose(field.values(ys, xs), expected, atol=1e-4)
    winners = field.decider(np.arange(layers, dtype=np.uint8))(ys, xs)
    won = np.take_along_axis(expected, winners[..., None].astype(int), axis=2)[..., 0]
    np.testing.assert_allclose(won, expected.max(axis=2), atol=1e-4)


def test_the_vote_is_kernel_ridge_and_leaving_out_is_refitting():
    points, marks = noise(0, 30, 4), np.arange(30) // 3
    kernel = np.exp(-cdist(points, points))
    targets = np.eye(3)[marks % 3]
    targets[:3] = [-1, np.nan, np.nan]
    fitting = Fitting(kernel + 0.05 * np.eye(30), targets)

    def refitted(label, rows):
        rows = rows & ~np.isnan(targets[:, label])
        ridge = KernelRidge(alpha=0.05, kernel="precomputed")
        return ridge.fit(kernel[np.ix_(rows, rows)], targets[rows, label]).predict(kernel[:, rows])

    for label in range(3):
        np.testing.assert_allclose(
            kernel @ fitting.coefficients()[:, label], refitted(label, marks >= 0)
        )
        np.testing.assert_allclose(
            fitting.left_out(marks)[marks == 4, label], refitted(label, marks != 4)[marks == 4]
        )
