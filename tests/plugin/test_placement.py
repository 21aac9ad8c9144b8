"""napari's own transforms are the oracle."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from napari.layers import Image, Labels

from napari_texture_annotate.plugin.layers.placement import Placement


def random_layer(seed, ndim):
    random = np.random.default_rng(seed)
    affine = np.eye(ndim + 1)
    affine[-3:-1, -3:] += random.uniform(-0.3, 0.3, (2, 3))
    shear = np.eye(ndim)
    shear[-2, -1] = random.uniform(-0.5, 0.5)
    return Image(
        np.zeros((5, 6, 40, 50)[-ndim:]),
        scale=random.uniform(0.1, 3, ndim),
        translate=random.uniform(-50, 50, ndim),
        rotate=random.uniform(-180, 180),
        shear=shear,
        affine=affine,
        units=["um"] * ndim,
    )


@given(st.integers(0, 999), st.integers(2, 4), st.integers(1, 32), st.integers(0, 99))
def test_an_element_lies_over_the_middle_of_its_pixels(seed, ndim, step, start):
    image = random_layer(seed, ndim)
    placement, leading = Placement.of(image), (1,) * (ndim - 2)
    origin, element = np.array([start, 2 * start]), np.array([3, 5])
    middle = origin + element * step + (step - 1) / 2
    expected = image.data_to_world((*leading, *middle))

    whole = Labels(np.zeros((2,) * ndim, int), **placement.transform(tuple(origin), step))
    flat = Labels(np.zeros((2, 2), int), **placement.flat.transform(tuple(origin), step))
    np.testing.assert_allclose(whole.data_to_world((*leading, *element)), expected, atol=1e-6)
    np.testing.assert_allclose(flat.data_to_world(element), expected[-2:], atol=1e-6)
    np.testing.assert_allclose(placement.flat.to_pixel(expected), middle, atol=1e-6)
    assert flat.units == image.units[-2:]


def test_planes_count_flat_and_stop_at_the_ends():
    image = random_layer(0, 4)
    placement = Placement.of(image)
    assert placement.plane_at(image.data_to_world((2, 3, 0, 0))) == 2 * 6 + 3
    assert placement.plane_at(image.data_to_world((9, -4, 0, 0))) == 4 * 6
