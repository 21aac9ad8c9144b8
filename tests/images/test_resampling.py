import tracemalloc

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from skimage.transform import resize

from napari_texture_annotate.images import open_image

ALL = slice(None)
sides = st.integers(1, 40)


@given(sides, sides, st.data())
def test_shrinking_is_the_mean_over_each_pixels_area(height, width, data):
    size = data.draw(st.integers(1, height)), data.draw(st.integers(1, width))
    array = np.random.default_rng(0).random((height, width))
    fine = array.repeat(size[0], 0).repeat(size[1], 1)
    expected = fine.reshape(size[0], height, size[1], width).mean(axis=(1, 3))
    got = open_image(array).read(0, ALL, ALL, size).values[0]
    np.testing.assert_allclose(got, expected, atol=1e-6)


def test_enlarging_is_linear():
    array = np.random.default_rng(0).random((9, 13))
    got = open_image(array).read(0, ALL, ALL, (31, 20)).values[0]
    np.testing.assert_allclose(got, resize(array, (31, 20), order=1, mode="edge"), atol=1e-6)


@given(st.integers(1, 150), st.integers(1, 150), st.data())
def test_any_window_equals_that_part_of_the_whole(height, width, data):
    array = np.random.default_rng(0).random((70, 90, 2), np.float32)
    array[20:35, 30:50] = np.nan
    image, size = open_image(array), (height, width)
    window = tuple(
        slice(*sorted(data.draw(st.tuples(st.integers(0, n), st.integers(0, n))))) for n in size
    )
    whole, part = image.read(0, ALL, ALL, size), image.read(0, *window, size)
    np.testing.assert_array_equal(part.values, whole.values[:, *window])
    valid = np.ones(size, bool) if whole.valid is None else whole.valid
    assert np.all(valid[window] == (True if part.valid is None else part.valid))


def test_invalid_pixels_do_not_bleed_into_their_neighbours():
    array = np.full((12, 12), 7.0)
    array[:5] = np.nan
    values, valid = open_image(array).read(0, ALL, ALL, (3, 3))
    assert valid[:, 0].tolist() == [False, True, True]
    np.testing.assert_allclose(values[0][valid], 7)


def test_the_coarsest_level_that_is_fine_enough_is_read():
    image = open_image([np.full((n, n), n, np.uint8) for n in (201, 100, 50)])
    read = [image.read(0, ALL, ALL, (n, n)).values.max() for n in (150, 101, 60, 50, 10)]
    assert read == [201, 100, 100, 50, 50]


def test_a_large_window_is_shrunk_block_by_block():
    rows = np.arange(8192, dtype=np.float64)
    image = open_image(np.broadcast_to(rows[:, None], (8192, 8192)))
    image.read(0, slice(0, 1), slice(0, 1), (128, 128))
    tracemalloc.start()
    values = image.read(0, ALL, ALL, (128, 128)).values[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(values[:, 77], rows.reshape(128, 64).mean(axis=1))
    assert peak < 8192**2 * 8 / 10
