"""Images, labels, examples and undo."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from napari_texture_annotate import InputError, Project
from napari_texture_annotate.images.pixel_set import PixelSet


@pytest.fixture
def project():
    project = Project()
    project.add_image(np.zeros((40, 70), np.uint8), name="a")
    project.add_label("sky")
    return project


def painted(project):
    window = (slice(0, 40), slice(0, 70))
    return np.any(
        [np.zeros((40, 70)), *(e.pixels.within(window) for e in project.examples)], axis=0
    )


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda p: p.add_image("nowhere.png"), "nowhere.png"),
        (lambda p: p.add_image(np.full((40, 70, 3), (9, 0, 0), np.uint8)), "3 channel"),
        (lambda p: p.add_image(np.zeros((9, 9)), name="a"), "already has an image named 'a'"),
        (lambda p: p.add_example("a", "sea", point=(1, 1)), "no label named 'sea'.*'sky'"),
        (lambda p: p.add_example("b", "sky", point=(1, 1)), "no image named 'b'"),
        (lambda p: p.add_example("a", "sky", mask=np.ones((70, 40))), r"\(70, 40\).*\(40, 70\)"),
        (lambda p: p.add_example("a", "sky", mask=np.zeros((40, 70))), "holds no pixel"),
        (lambda p: p.add_example("a", "sky", point=(40, 0)), "inside image 'a'"),
        (lambda p: p.add_example("a", "sky", point=(np.nan, 0)), "inside image 'a'"),
        (lambda p: p.add_example("a", "sky", point=(0, 0), plane=1), "planes 0 to 0"),
        (lambda p: p.add_example("a", "sky"), "a mask or a point"),
        (lambda p: p.add_label("sky"), "already has a label"),
        (lambda p: p.add_label("sea", value=1), "belongs to label 'sky'"),
        (lambda p: p.add_label("sea", value=0), "from 1 to 65535"),
        (lambda p: p.add_label(" "), "needs a name"),
        (lambda p: p.edit_label("sky", colour="red"), "#e69f00"),
        (lambda p: p.configure(models=["MSRA"]), "no texture model named 'MSRA'"),
        (lambda p: p.configure(spread="all"), "no spread named 'all'"),
        (lambda p: p.configure(patch_size=2), "from 4 to 512"),
        (lambda p: p.finish("a", np.full((40, 70), 9)), "No label has the value 9"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(project, edit, cause):
    before = project.state
    with pytest.raises(InputError, match=cause):
        edit(project)
    assert project.state is before


def test_a_point_marks_its_patch_even_a_ragged_one(project):
    project.add_example("a", "sky", point=(39, 65))
    assert project.examples[0].pixels.bounds == (slice(32, 40), slice(64, 70))


def test_a_placed_mask_is_cut_at_the_images_edge_and_copied(project):
    mask = np.ones((5, 5), bool)
    project.add_example("a", "sky", mask=mask, origin=(-2, 68))
    mask[:] = False
    assert np.argwhere(painted(project)).tolist() == [[y, x] for y in range(3) for x in (68, 69)]


def test_undo_and_redo_cover_every_edit_but_keep_added_images(project):
    project.add_example("a", "sky", point=(0, 0))
    project.add_image(np.ones((9, 9)), name="b")
    project.remove_image("a")
    assert (list(project.images), project.examples) == (["b"], ())
    project.undo()
    assert (list(project.images), len(project.examples)) == (["a", "b"], 1)
    while project.undo():
        pass
    assert (list(project.images), project.labels) == (["a", "b"], {})
    while project.redo():
        pass
    assert (list(project.images), list(project.labels)) == (["b"], ["sky"])


def test_a_step_is_undone_whole_and_leaves_nothing_if_it_fails(project):
    def mark_twice(second_label):
        with project.step():
            project.add_example("a", "sky", point=(0, 0))
            project.add_example("a", second_label, point=(0, 40))

    with pytest.raises(InputError):
        mark_twice("sea")
    assert not project.examples
    mark_twice("sky")
    project.undo()
    assert (project.examples, list(project.labels)) == ((), ["sky"])


@pytest.fixture
def photos(tmp_path):
    random = np.random.default_rng(0)
    grey, colour = tmp_path / "grey.png", tmp_path / "colour.png"
    Image.fromarray(random.integers(256, size=(40, 40), dtype=np.uint8)).save(grey)
    Image.fromarray(random.integers(256, size=(40, 40, 3), dtype=np.uint8)).save(colour)
    return grey, colour


def test_unmarked_grey_photos_are_read_as_rgb_among_colour_ones_in_any_order(photos):
    grey, colour = photos
    for batches in [[grey, grey, colour]], [[colour], [grey, grey]], [[grey, grey], [colour]]:
        project = Project()
        for batch in batches:
            project.add_images(batch)
            project.add_label(str(len(project.labels)))
        while project.undo():
            assert [image.channels for image in project.images.values()] == [3, 3, 3]


def test_a_colour_photo_is_read_as_grey_once_grey_ones_are_marked(photos, tmp_path):
    grey, colour = photos
    project = Project(patch_size=8)
    first = project.add_image(grey)
    project.add_label("a")
    project.add_example("grey.png", "a", point=(5, 5))
    before = np.asarray(project.propagate().labels("grey.png"))

    project.add_image(colour)

    assert project.images["grey.png"] is first
    np.testing.assert_array_equal(project.propagate().labels("grey.png"), before)
    project.save(tmp_path / "p")
    for each in project, Project.open(tmp_path / "p"):
        [read] = each.images["colour.png"].overview().values
        np.testing.assert_allclose(read, Image.open(colour).convert("L"), atol=1)


pixel_sets = st.builds(
    lambda seed, origin, step: PixelSet.crop(
        np.random.default_rng(seed).random((6, 7)) < 0.6, origin, step
    ),
    st.integers(0, 1000),
    st.tuples(st.integers(0, 15), st.integers(0, 15)),
    st.sampled_from([1, 2, 3, 4]),
)


def dense(pixels):
    out = np.zeros((50, 50), bool)
    out[pixels.bounds] = np.kron(pixels.mask, np.ones((pixels.step, pixels.step)))
    return out


@given(pixel_sets, pixel_sets)
def test_erasing_is_exact_whatever_the_steps(marked, erased):
    left = sum((dense(piece) for piece in marked.without(erased)), np.zeros((50, 50), int))
    np.testing.assert_array_equal(left, dense(marked) & ~dense(erased))
