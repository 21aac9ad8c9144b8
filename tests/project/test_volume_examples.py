"""Examples with any voxels, against a plain array that is painted alike."""

import numpy as np
import pytest

from napari_texture_annotate import InputError, Project


def volume(shape, axes):
    project = Project()
    project.add_image(np.zeros(shape, np.uint8), name="v", axes=axes)
    for name in "ab":
        project.add_label(name)
    return project


def marked(project):
    image = project.images["v"]
    planes = np.zeros((image.planes, image.height, image.width), int)
    for example in project.examples:
        planes[example.plane][example.pixels.bounds][example.pixels.mask] = example.value
    return planes


@pytest.mark.parametrize("axes", ["ZYX", "YXZ", "TZYX"])
def test_small_masks_are_painted_and_erased_where_their_origin_says(axes):
    rng, shape, rim = np.random.default_rng(0), (7, 8, 9, 10)[-len(axes) :], 4
    project, canvas = volume(shape, axes), np.zeros(np.add(shape, 2 * rim), int)
    for turn in range(30):
        mask = rng.random((4,) * len(axes)) < 0.7
        origin = rng.integers(-2, np.subtract(shape, 1))
        canvas[tuple(slice(at + rim, at + rim + 4) for at in origin)][mask] = turn % 3
        if turn % 3:
            project.add_example("v", "ab"[turn % 3 - 1], mask=mask, origin=origin)
        else:
            project.erase("v", mask, origin=origin)
    inside = canvas[(slice(rim, -rim),) * len(axes)]
    np.testing.assert_array_equal(marked(project), project.images["v"].to_planes(inside))


def test_a_side_slice_is_one_step_of_undo():
    project, mask = volume((30, 20, 10), "ZYX"), np.zeros((30, 20, 10), bool)
    mask[2:, 7, 3:6] = True
    project.add_example("v", "a", mask=mask)
    np.testing.assert_array_equal(marked(project), mask)
    project.undo()
    assert not project.examples


def test_a_point_names_its_plane():
    project, other = volume((5, 70, 70), "ZYX"), volume((5, 70, 70), "ZYX")
    project.add_example("v", "a", point=(3.2, 40, 10))
    other.add_example("v", "a", point=(40, 10), plane=3)
    np.testing.assert_array_equal(marked(project), marked(other))


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ({"point": (5, 0, 0)}, "outside image"),
        ({"point": (1, 0, 0), "plane": 1}, r"not a \(y, x\)"),
        ({"mask": np.ones((2, 2)), "origin": (0, 0, 0)}, r"along its axes \(ZYX\)"),
        ({"mask": np.ones((2, 2, 2)), "origin": (0, 0, 0), "plane": 1}, "without a plane"),
        ({"mask": np.ones((2, 2, 2)), "origin": (5, 0, 0)}, "holds no pixel"),
    ],
)
def test_a_place_that_makes_no_sense_is_refused(where, cause):
    with pytest.raises(InputError, match=cause):
        volume((5, 70, 70), "ZYX").add_example("v", "a", **where)
