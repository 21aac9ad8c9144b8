import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from skimage.draw import line

from napari_texture_annotate import InputError
from napari_texture_annotate.images.rasterising import MAX_ELEMENTS, rasterise

SIZE = (40, 50)
YS, XS = np.indices(SIZE)


def drawn(*shape, **options):
    pixels = rasterise(*shape, SIZE, **options)
    return pixels.sample(YS[:, 0], XS[0]) if pixels else np.zeros(SIZE, bool)


@given(st.integers(0, 10**6))
def test_a_polygon_with_a_hole_holds_the_centres_that_shapely_finds(seed):
    random = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 9, endpoint=False)
    star = np.stack([np.cos(angles), np.sin(angles)], 1) * random.uniform(8, 35, (9, 1))
    centre = random.uniform(0, 45, 2)
    outer, hole = centre + star, centre + star / 3
    expected = shapely.contains_xy(shapely.Polygon(outer, [hole]), YS, XS)
    np.testing.assert_array_equal(drawn("polygon", outer, holes=[hole]), expected)


def test_shapes_that_share_an_edge_share_no_pixel():
    lower = drawn("polygon", [(5, 5), (25, 25), (25, 5)])
    upper = drawn("polygon", [(5, 5), (5, 25), (25, 25)])
    assert not (lower & upper).any()
    np.testing.assert_array_equal(lower | upper, drawn("rectangle", [(5, 5), (25, 25)]))
    assert (lower | upper).sum() == 400


def test_a_turned_ellipse():
    centre, long, short = np.array([20, 25]), np.array([9, 12]), np.array([4, -3])
    corners = [centre + a * long + b * short for a, b in [(-1, -1), (-1, 1), (1, 1), (1, -1)]]
    offsets = np.stack([YS, XS], -1) - centre
    radius = np.hypot(offsets @ long / 15**2, offsets @ short / 5**2)
    mask = drawn("ellipse", corners)
    assert mask[radius < 0.99].all()
    assert not mask[radius > 1].any()


def test_a_line_is_one_pixel_wide_and_stops_at_the_border():
    expected = np.zeros(SIZE, bool)
    expected[line(3, 4, 14, 35)] = True
    np.testing.assert_array_equal(drawn("line", [(3, 4), (14, 35)]), expected)
    assert drawn("path", [(7, -1e9), (7, 1e9)]).sum() == SIZE[1]


def test_half_a_slide_is_held_coarsely():
    pixels = rasterise("polygon", [(0, 0), (50_000, 0), (0, 50_000)], (50_000, 50_000))
    assert pixels.mask.size <= MAX_ELEMENTS
    assert pixels.area == pytest.approx(50_000**2 / 2, rel=1e-3)


def test_outside_and_broken_shapes():
    assert rasterise("rectangle", [(-9, -9), (-2, 30)], SIZE) is None
    with pytest.raises(InputError, match="finite"):
        rasterise("polygon", [(0, 0), (np.nan, 3), (4, 4)], SIZE)
