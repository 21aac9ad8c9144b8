"""The other compiled loops, each against a plain version."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, optimize, special
from scipy.spatial.distance import cdist
from skimage.transform import downscale_local_mean
from sklearn.kernel_ridge import KernelRidge

from napari_texture_annotate.classify import distances, edges
from napari_texture_annotate.classify.kernel_cache import KernelCache
from napari_texture_annotate.classify.pixel_model import PixelModel, PixelTask
from napari_texture_annotate.classify.pixel_scores import ScoreField
from napari_texture_annotate.classify.vote import Regression
from napari_texture_annotate.classify.weighting import (
    AREA_TO_LOWER,
    AREA_TO_RAISE,
    prior_weights,
    stage_weights,
)
from napari_texture_annotate.features import pixel_features, smoothing
from napari_texture_annotate.features.grid import Grid
from napari_texture_annotate.features.models import measures
from napari_texture_annotate.features.normalisation import Normalisation
from napari_texture_annotate.features.pixel_features import PixelFeatures
from napari_texture_annotate.features.store import Recipe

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
    ends, weights = np.array([dimensions // 2, dimensions]), np.float32([0.25, 0.5])
    distances.likeness(many, points, ends, weights, found)
    expected = 1 + sum(
        weight * (1 + distances.SHARPNESS * cdist(points[:, part], many[part].T) / 8) ** -8
        for weight, part in zip(weights, (slice(ends[0]), slice(ends[0], None)), strict=True)
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)
    nearest = gaps[distances.nearest(many, points), np.arange(count)]
    np.testing.assert_allclose(nearest, gaps.min(axis=0), atol=1e-6)


def test_the_kernel_cache_sums_rows_and_computes_each_once():
    table, asked, cache = noise(0, 50, 1300), [], KernelCache(1300)

    def likeness(points):
        asked.extend(points[:, 0].tolist())
        return table[points[:, 0]]

    for wanted in np.arange(10), np.arange(50)[::-1], np.arange(5, 12):
        rows, floors = cache.rows(wanted[:, None], wanted, likeness), noise(1, len(wanted))
        coefficients = noise(2, len(wanted), 3)
        expected = coefficients.T @ (table[wanted] - floors[:, None]).clip(0)
        np.testing.assert_allclose(rows.weighted_sums(coefficients, floors), expected, atol=1e-3)
        np.testing.assert_allclose(rows.nearest(), table[wanted].max(axis=0), atol=1e-4)
    assert sorted(asked) == list(range(50))


def described(channels, height=64, width=96):
    pixels = noise(channels, channels, height, width)
    core = (slice(0, height), slice(0, width))
    return pixels, PixelFeatures.compute(pixels, core, pixels.reshape(channels, -1))


def layers_of(features, level):
    return (features.levels[level].astype(np.uint32) << 16).view(np.float32)


@pytest.mark.parametrize("channels", [1, 2, 3, 9])
def test_pixel_features_are_values_and_derivatives_of_the_smoothed_planes(channels):
    pixels, features = described(channels)
    planes = np.tensordot(pixel_features.components(channels), pixels, 1)
    smooth = ndimage.correlate(planes, np.outer([1, 2, 1], [1, 2, 1])[None] / 16, mode="nearest")
    np.testing.assert_allclose(features.values(0)[:, 1:-1, 1:-1], smooth, atol=3e-3)

    at = {(y, x): shifted(smooth[0], y, x) for y in (-1, 0, 1) for x in (-1, 0, 1)}
    at = {offset: plane / features.spread[0] for offset, plane in at.items()}
    gradient = np.array([at[0, 1] - at[0, -1], at[1, 0] - at[-1, 0]]) / 2
    xy = (at[1, 1] + at[-1, -1] - at[1, -1] - at[-1, 1]) / 4
    xx, yy = at[0, 1] + at[0, -1] - 2 * at[0, 0], at[1, 0] + at[-1, 0] - 2 * at[0, 0]
    hessian, length = np.array([[xx, xy], [xy, yy]]), np.hypot(*gradient)
    low, high = np.linalg.eigvalsh(hessian.T).T
    along = np.einsum("iyx,ijyx,jyx->yx", gradient, hessian, gradient) / length**2
    found = layers_of(features, 0)[len(planes) :, 1:-1, 1:-1]
    found[3:] *= np.abs(found[3:])
    expected = [length, high, low, (xx + yy) / 2, along - (xx + yy) / 2]
    np.testing.assert_allclose(found, expected, rtol=0.01, atol=2e-3)


def test_pixel_features_are_interpolated_between_each_levels_samples():
    features, (ys, xs) = described(3)[1], np.indices((64, 96)).reshape(2, -1)[:, ::7]
    expected = [
        ndimage.map_coordinates(layer, (np.array([ys, xs]) + 0.5) / 2**level + 0.5, order=1)
        for level in range(pixel_features.LEVELS)
        for layer in layers_of(features, level)
    ]
    found = features.at(ys, xs)
    assert found.shape[1] == len(pixel_features.feature_levels(3))
    np.testing.assert_allclose(found[:, : len(expected)].T, expected, atol=1e-5)


def doubled(layers):
    """Enlarge bilinearly, keeping a ring of one."""
    return ndimage.zoom(layers, (1, 2, 2), order=1, grid_mode=True, mode="nearest")[:, 1:-1, 1:-1]


@given(seeds, st.integers(1, 5), st.sampled_from([3, 8]), st.sampled_from([96, 544]))
def test_pixel_scores_are_the_network_on_enlarged_features_plus_the_cells(
    seed, labels, units, width
):
    features, count = described(3, 32, width)[1], len(pixel_features.feature_levels(3))
    shapes = (count, units), (units,), (units, labels), (labels,)
    model = PixelModel(*(noise(seed + n, *shape) - 0.5 for n, shape in enumerate(shapes)))
    cells, looks = (noise(seed + n, n, 6, width // 8 + 2) for n in (labels + 1, 4))
    colours, cells = noise(seed, 3, 18, width // 2 + 2), 4 * cells - 2

    down, across = (
        np.maximum(1 - np.abs((np.arange(places)[:, None] + 1.5) / 4 - np.arange(n)), 0)
        for places, n in zip(colours.shape[1:], cells.shape[1:], strict=True)
    )
    spread = looks[3] + edges.SOFTNESS
    gaps = np.square(colours[..., None, None] - looks[:3, None, None]).sum(axis=0)
    weights = np.einsum("yr,xc->yxrc", down, across) * spread / (spread + gaps) ** 2
    expected = doubled(np.einsum("yxrc,lrc->lyx", weights, cells) / weights.sum(axis=(2, 3)))
    inputs = []
    views = [(level, layers_of(features, level)) for level in range(pixel_features.LEVELS)]
    for level, layers in views + [(n, features.values(n)) for n in pixel_features.ABSOLUTE_LEVELS]:
        for _ in range(level):
            layers = doubled(layers)
        inputs.extend(layers)
    expected[:-1] += model.scores(np.reshape(inputs, (count, -1)).T).T.reshape(labels, 34, -1)
    expected = expected[:, 1:-1, 1:-1]

    field = ScoreField.of((slice(0, 32), slice(0, width)), cells, looks, colours, model, features)
    ys, xs = np.arange(32), np.arange(width)
    np.testing.assert_allclose(field.values(ys, xs), expected, atol=1e-4)
    np.testing.assert_array_equal(
        field.values(ys[5::3], xs[70:]), field.values(ys, xs)[:, 5::3, 70:]
    )
    answers = np.concatenate([np.maximum(-expected[-1:], 0), expected[:-1]])
    winners = field.winners(ys, xs, np.arange(labels + 1, dtype=np.uint8))
    won = np.take_along_axis(answers, winners[None].astype(int), axis=0)[0]
    np.testing.assert_allclose(won, answers.max(axis=0), atol=1e-4)


def test_the_pixel_model_learns_what_no_straight_border_can_and_heeds_negatives():
    features = noise(0, 4000, len(pixel_features.feature_levels(1))) - 0.5
    truth = 1 + (features[:, 0] * features[:, 1] > 0)
    truth[features[:, 2] > 0.3] = 0
    # Where there is no label, each example only rules one of the two out.
    allowed = np.where(truth[:, None], np.eye(3)[truth], 1 - np.eye(3)[1 + np.arange(4000) % 2])
    grey = Recipe((), 32, Normalisation((0.0,), (1.0,)))
    model = PixelTask.prepare(
        features, allowed > 0, np.full(4000, 500, np.float32), features, grey
    ).train()
    assert np.mean(np.insert(model.scores(features), 0, 0, axis=1).argmax(axis=1) == truth) > 0.9


@pytest.mark.parametrize("useful", [0, 1])
def test_stage_weights_minimise_the_cross_entropy_under_their_prior(useful):
    random, prior = np.random.default_rng(0), prior_weights(2)
    truth, scores = random.integers(2, size=400), 3 + 0.4 * random.normal(size=(2, 400, 2))
    scores[useful] += 0.5 * np.eye(2)[truth]

    def loss(fitted):
        total = np.insert(np.tensordot(fitted[:2] * prior, scores, 1) + fitted[2:], 0, 0, axis=1)
        wrongness = -special.log_softmax(total, axis=1)[np.arange(400), truth + 1].mean()
        rising = (fitted > 1) & [True, True, False, False]
        stiffness = np.where(rising, AREA_TO_RAISE, AREA_TO_LOWER) / 120_000
        return wrongness + stiffness @ np.square(fitted - [1, 1, 0, 0]) / 2

    best = optimize.minimize(loss, [1, 1, 0, 0], bounds=[(0.1, 3)] * 2 + [(None, None)] * 2).x
    allowed = np.eye(3, dtype=bool)[truth + 1]
    weights, offsets = stage_weights(scores, allowed, np.full(400, 1 / 400), 120_000, prior)
    np.testing.assert_allclose([*weights / prior, *offsets], best, atol=0.03)
    assert (weights / prior)[useful] > (weights / prior)[1 - useful]


@given(st.lists(st.tuples(st.integers(1, 30), st.integers(1, 4)), min_size=2, max_size=3))
def test_a_grid_of_two_or_three_dimensions_gives_each_pixel_one_tile_and_one_cell(axes):
    shape, cell = zip(*axes, strict=True)
    grid = Grid(shape, (1.0,) * len(shape), cell, tuple(3 * side for side in cell))
    seen = np.zeros(shape, int)
    for position in grid.tile_positions(grid.whole):
        core = grid.core(position)
        seen[core] += 1
        own = grid.elements(core, cell, grid.centres(core, cell))
        firsts = seen[core][tuple(slice(None, None, side) for side in cell)]
        np.testing.assert_array_equal(own, np.arange(firsts.size))
    assert (seen == 1).all()
    cells = np.ravel_multi_index(
        [at // n for at, n in zip(np.indices(shape), cell, strict=True)], grid.count(cell)
    )
    np.testing.assert_array_equal(
        grid.elements(grid.whole, cell, tuple(np.indices(shape))), cells.ravel()
    )


def test_the_vote_is_kernel_ridge_and_leaving_out_is_refitting():
    points, marks = noise(0, 30, 4), np.arange(30) // 3
    kernel = np.exp(-cdist(points, points))
    targets = np.eye(3)[marks % 3]
    targets[:3] = [-1, np.nan, np.nan]
    fitting = Regression(kernel + 0.05 * np.eye(30), targets)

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
