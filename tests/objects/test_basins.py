"""Growing objects from chances, against shapes whose answer is known."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import draw, measure

from napari_texture_annotate.objects.apprentice import Form
from napari_texture_annotate.objects.basins import grow, irregularity
from napari_texture_annotate.objects.growing import interpolated

ROUND = Form(usual_area=450, least_area=40, longest=200, irregularity=0, solid=True)
Y, X = np.ogrid[:60, :120]


def grown(mask, form=ROUND):
    """Grow a mask as a classifier would show it that sees no border between touching objects."""
    core = ndimage.distance_transform_edt(mask) > 4
    numbers, scores = grow(np.float32(~mask), np.float32(core), form)
    return numbers * np.r_[False, scores >= 0.5][numbers]


@pytest.mark.parametrize(("apart", "count"), [(4, 1), (20, 2), (30, 2)])
def test_two_discs_part_where_they_have_a_neck(apart, count):
    mask = np.hypot(Y - 30, abs(X - 60) - apart / 2) < 12
    numbers = grown(mask)
    assert len(np.unique(numbers[numbers > 0])) == count
    assert (numbers[30, 60 - apart // 2] != numbers[30, 60 + apart // 2]) == (count == 2)
    assert ((numbers > 0) != mask).sum() < 0.05 * mask.sum()


@pytest.mark.parametrize("seed", range(5))
def test_an_ellipse_at_any_angle_is_one_object(seed):
    random, mask = np.random.default_rng(seed), np.zeros((120, 120), bool)
    radii = random.uniform((8, 15), (14, 50))
    mask[draw.ellipse(60, 60, *radii, rotation=random.uniform(-3, 3))] = True
    assert len(np.unique(grown(mask))) == 2


def test_specks_and_what_is_too_long_are_left_out():
    assert not grown(np.hypot(Y - 30, X - 60) < 3).any()
    assert not grown(np.ones((30, 300), bool) & (abs(np.arange(30) - 15) < 10)[:, None]).any()
    assert not grown(np.zeros((1, 1), bool)).any()


@pytest.mark.parametrize("seed", range(3))
def test_irregularity_compares_a_shape_with_scikit_images_ellipse(seed):
    mask = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(90, 90)), 4) > 0
    region = measure.regionprops(mask.astype(int))[0]
    ellipse = np.pi / 4 * region.axis_major_length * region.axis_minor_length
    assert irregularity(mask) == pytest.approx(ellipse / region.area - 1, abs=0.002)


def test_interpolation_is_scipys():
    random = np.random.default_rng(0)
    values, places = (
        random.random((7, 9), np.float32),
        [random.uniform(-2, 11, n) for n in (20, 30)],
    )
    mesh = np.meshgrid(*places, indexing="ij")
    wanted = ndimage.map_coordinates(values, mesh, order=1, mode="nearest")
    np.testing.assert_allclose(interpolated(values[None], places)[0], wanted, atol=1e-6)
