"""Stacks whose planes belong together are labelled in three dimensions."""

import gc
import weakref

import numpy as np
import pytest
import volumes as made
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_texture_annotate import Model, Project
from napari_texture_annotate.features.depth import volume_of, z_step
from napari_texture_annotate.images import open_image


@pytest.fixture(scope="module")
def grains():
    volume, truth = made.two_grains()
    return volume, truth, made.taught(volume, truth, 32)


def test_textures_that_differ_only_along_z_are_told_apart_from_two_strokes():
    volume, truth = made.columns_and_flakes((24, 128, 128))
    project = made.taught(volume, truth, np.s_[12, 63:66, np.r_[8:56, 72:120]])
    assert np.mean(made.labels_of(project) == truth) > 0.9
    assert "in 3D" in project.propagate().working_scale.sentence


def test_time_is_no_spatial_axis():
    volume, truth = made.columns_and_flakes((8, 64, 128))
    project = made.taught(volume, truth, 4, "TYX")
    alone = made.taught(volume[4], truth[4], np.s_[:], "YX")
    alone.add_image(volume[5], name="next")
    assert np.array_equal(made.labels_of(project)[5], made.labels_of(alone, "next"))


def test_balls_marked_from_the_side_get_their_volume():
    volume, truth = made.balls()
    project = made.taught(volume, truth, np.s_[:, 64], pixel_size=(1.5, 0.5, 0.5))
    assert np.sum(made.labels_of(project) == 2) == pytest.approx(np.sum(truth == 2), rel=0.1)


def test_a_stroke_through_many_planes_is_one_mark():
    volume, truth = made.columns_and_flakes((16, 64, 128))
    result = made.taught(volume, truth, np.s_[:, 32, np.r_[8:56, 72:120]]).propagate()
    assert result.accuracy() is None


def test_exchanging_the_axes_changes_few_voxels(grains):
    volume, truth, project = grains
    turned = made.taught(volume.swapaxes(0, 1), truth.swapaxes(0, 1), np.s_[:, 32])
    assert np.mean(made.labels_of(turned).swapaxes(0, 1) == made.labels_of(project)) > 0.92


@pytest.mark.parametrize("axes", ["TZYX", "ZTYX"])
def test_time_points_are_not_mixed(grains, axes):
    volume, _, project = grains
    model = project.propagate().model
    series = np.stack([volume[::-1], volume], axis=axes.index("T"))
    found = np.asarray(model.labels(series, axes=axes))
    alone = np.asarray(model.labels(volume, axes="ZYX"))
    assert np.array_equal(found.take(1, axes.index("T")), alone)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.tuples(*[st.tuples(st.integers(0, 60), st.integers(1, 20))] * 3))
def test_any_box_computed_alone_is_that_part_of_the_whole(grains, runs):
    volume, _, project = grains
    model, box = project.propagate().model, tuple(slice(at, at + n) for at, n in runs)
    alone, whole = model.labels(volume, axes="ZYX")[box], made.labels_of(project)
    unmarked = np.arange(64)[box[0]] != 32
    assert np.array_equal(alone[unmarked], whole[box][unmarked])


def test_tiles_of_a_volume_leave_no_seam(grains, monkeypatch):
    model, wide = grains[2].propagate().model, np.tile(grains[0][:12], (1, 1, 6))
    whole = np.asarray(model.scores(wide, "1", axes="ZYX"))
    monkeypatch.setattr("napari_texture_annotate.features.grid.TILE", 128)
    assert np.allclose(model.scores(wide, "1", axes="ZYX"), whole, atol=0.02)


def test_a_flat_image_is_labelled_as_if_the_volume_were_taught_plane_by_plane(grains, tmp_path):
    volume, truth, project = grains
    planar, mixed = made.taught(volume, truth, 32, "TYX"), Project.of_state(project.state)
    expected = made.labels_of(planar)[10]
    mixed.add_image(volume[10], name="flat")
    assert np.array_equal(made.labels_of(mixed), made.labels_of(project))
    assert np.array_equal(made.labels_of(mixed, "flat"), expected)
    reasons = mixed.propagate().why("flat", (30, 30)), planar.propagate().why("v", (30, 30), 10)
    assert reasons[0].terms == reasons[1].terms

    project.propagate().save_model(tmp_path / "model")
    model = Model.load(tmp_path / "model")
    assert np.array_equal(model.labels(volume[10]), expected)
    assert np.array_equal(model.labels(volume, axes="ZYX")[10], made.labels_of(project)[10])


def test_a_label_taught_on_a_volume_is_brought_to_volumes_and_to_flat_images(grains):
    def brought(teacher, pixels, axes):
        project = Project()
        project.add_image(pixels, name="v", axes=axes)
        for name in "1", "2":
            project.bring_label(teacher.propagate().model, name)
        return made.labels_of(project)

    (volume, truth), planar = made.two_grains(seed=7), made.taught(*grains[:2], 32, "TYX")
    assert np.mean(brought(grains[2], volume, "ZYX") == truth) > 0.8
    assert np.array_equal(brought(grains[2], volume[10], "YX"), brought(planar, volume[10], "YX"))


def test_the_terms_of_a_voxel_between_two_layers_of_cells_sum_to_its_score(grains):
    reason = grains[2].propagate().why("v", (20, 20), plane=11)
    assert sum(reason.terms.values()) == pytest.approx(reason.score, abs=0.02)


@pytest.mark.parametrize(("every", "expected"), [(1, 1), (2, 2), (4, 4), (60, None)])
def test_without_a_spacing_the_planes_likeness_gives_it(every, expected):
    volume = made.as_bytes(made.noise((6 * every, 96, 96), 3, 0) + made.noise((96, 96), 30, 1) / 9)
    assert z_step(open_image(volume[::every], axes="ZYX")) == expected


def test_pages_that_share_only_their_lighting_are_unrelated():
    lighting = np.hypot(*np.ogrid[-1:1:256j, -1:1:256j])
    pages = made.as_bytes(made.noise((6, 256, 256), (0, 2, 2), 0) - 2 * lighting)
    assert z_step(open_image(pages, axes="ZYX")) is None


def test_a_volume_is_the_planes_of_one_time_point():
    numbers = np.arange(12).reshape(4, 3)
    image = open_image(np.zeros((4, 3, 8, 8), np.uint8), axes="ZTYX")
    assert list(volume_of(image, 7)) == numbers[:, 1].tolist()


@pytest.mark.parametrize("axes", ["ZYX", "TYX"])
def test_a_dropped_project_frees_its_features_without_the_garbage_collector(grains, axes):
    gc.disable()
    try:
        project = made.taught(*grains[:2], 32, axes)
        project.propagate().labels("v")[30]
        store = weakref.ref(project.propagate().labelling.store)
        del project
        assert store() is None
    finally:
        gc.enable()
