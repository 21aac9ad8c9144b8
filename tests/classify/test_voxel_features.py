"""The filters along Z, against SciPy on the whole volume."""

import numpy as np
import pytest
from scipy import ndimage

from napari_texture_annotate.features.stack import Slices, Stack
from napari_texture_annotate.features.voxel_features import Pyramid

VOLUME = np.random.default_rng(0).random((20, 32, 64), np.float32)


def stack_of(volume, spacing):
    return Stack(lambda z: volume[z][None], len(volume), spacing, Slices())


def whole(stack):
    return np.stack(stack.run(0, stack.depth), axis=1)


def filtered(volume, weights, axes=(0, 1, 2)):
    for axis in axes:
        volume = ndimage.correlate1d(volume, np.divide(weights, sum(weights)), axis, mode="nearest")
    return volume


def test_an_isotropic_volume_is_filtered_alike_along_all_axes():
    stack = stack_of(VOLUME, 1)
    assert np.allclose(whole(stack.blurred())[0], filtered(VOLUME, [1, 2, 1]), atol=1e-6)
    halved = filtered(VOLUME, [1, 3, 3, 1])[1::2, 1::2, 1::2]
    assert np.allclose(whole(stack.halved("values"))[0], halved, atol=1e-6)


def test_thick_sections_are_merged_only_once_the_pixels_are_as_wide():
    stack, depths = stack_of(VOLUME, 4), []
    for _ in range(4):
        stack = stack.halved("values")
        depths.append(stack.depth)
    assert depths == [20, 20, 10, 5]


def test_a_coarse_slice_is_found_at_the_plane_that_it_lies_on():
    ramp = np.broadcast_to(np.arange(32, dtype=np.float32)[:, None, None], (32, 8, 8)).copy()
    stack = stack_of(ramp, 1).halved("values").halved("values")
    assert [stack.at(z)[0, 0, 0] for z in range(8, 24)] == pytest.approx(range(8, 24))


@pytest.mark.parametrize("spacing", [1, 3])
def test_derivatives_are_those_of_the_smoothed_volume_in_physical_units(spacing):
    pyramid = Pyramid.of(stack_of(VOLUME, spacing), 1, np.zeros(1), np.ones(1))
    smooth, found = whole(pyramid.values[1])[0], whole(pyramid.derivatives[1])
    steps = pyramid.values[1].spacing, 1, 1

    def along(values, axis, weights=(-0.5, 0, 0.5), order=1):
        return ndimage.correlate1d(values, weights, axis, mode="nearest") / steps[axis] ** order

    gradient = np.array([along(smooth, axis) for axis in range(3)])
    hessian = np.array([[along(first, axis) for axis in range(3)] for first in gradient])
    for axis in range(3):
        hessian[axis, axis] = along(smooth, axis, (1, -2, 1), 2)
    eigenvalues = np.linalg.eigvalsh(hessian.T).T[::-1]
    mean, square = eigenvalues.mean(axis=0), np.square(gradient).sum(axis=0)
    bend = np.einsum("i...,ij...,j...", gradient, hessian, gradient) / (square + 1e-10) - mean
    found[4:6] *= abs(found[4:6])
    diagonal = [hessian[axis, axis] for axis in range(3)]
    assert np.allclose(
        found, [square**0.5, *eigenvalues, mean, bend, *gradient, *diagonal], atol=1e-4
    )
