import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from napari_texture_annotate import InputError
from napari_texture_annotate.images import PlaneArray, open_image

SHAPE = (2, 3, 7, 9)
DENSE = np.arange(np.prod(SHAPE)).reshape(SHAPE)
LAZY = PlaneArray(
    open_image(DENSE, axes="TZYX"), DENSE.dtype, lambda p, *at: DENSE.reshape(6, 7, 9)[p][at]
)


@settings(max_examples=300)
@given(arrays.basic_indices(SHAPE, allow_newaxis=True) | arrays.integer_array_indices(SHAPE))
def test_indexing_is_numpys(index):
    np.testing.assert_array_equal(LAZY[index], DENSE[index], strict=True)


@pytest.mark.parametrize(
    "index",
    [
        np.s_[1, :, [1, 5]],
        np.s_[[0, 1], ..., [1, 5]],
        np.s_[DENSE % 5 == 0],
        np.s_[:, :, DENSE[0, 0] % 2 == 0],
        np.s_[0, 0, []],
    ],
)
def test_mixed_and_boolean_indexing_is_numpys(index):
    np.testing.assert_array_equal(LAZY[index], DENSE[index], strict=True)


@given(st.integers(1, 10), st.integers(1, 3))
def test_every_is_a_lazy_step(step, more):
    np.testing.assert_array_equal(
        LAZY.every(step).every(more), DENSE[..., :: step * more, :: step * more]
    )
    window = slice(1, 3), slice(0, 2)
    np.testing.assert_array_equal(
        LAZY.every(step).plane(4, window), DENSE[1, 1, ::step, ::step][window]
    )


def test_it_behaves_as_an_array():
    assert (LAZY == DENSE).all()
    assert (LAZY > 5).sum() == (DENSE > 5).sum()
    assert (LAZY.max(), LAZY.astype(float).dtype, len(LAZY)) == (DENSE.max(), float, 2)
    assert np.unique(LAZY).size == DENSE.size
    with pytest.raises(IndexError):
        LAZY[0, 3]


def test_a_slide_computes_only_what_is_asked():
    asked = []

    def compute(plane, rows, columns):
        ys, xs = np.ogrid[rows, columns]
        asked.append(ys.size * xs.size)
        return ys + xs

    slide = PlaneArray(open_image(np.broadcast_to(0, (10**5, 10**5))), int, compute)
    assert slide[[5, 90_000], [1, 80_000]].tolist() == [6, 170_000]
    assert slide[::50_000, -1].tolist() == [99_999, 149_999]
    assert sum(asked) == 4
    with pytest.raises(InputError, match="ask for a window"):
        np.asarray(slide)
