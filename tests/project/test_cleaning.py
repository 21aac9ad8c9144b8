"""Removing specks and holes: against a plain version on whole arrays, and through a project."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import draw, measure
from textures import labels_of, strip, taught

from napari_texture_annotate import InputError, Model, Project
from napari_texture_annotate.features.grid import Plane
from napari_texture_annotate.images import open_image
from napari_texture_annotate.project import cleaning, learner
from napari_texture_annotate.project.cleaning import SPECK_SPAN, Cleaner, Predictions


def region_sizes(labels):
    regions = measure.label(labels.astype(int) + 1)
    return np.bincount(regions.ravel())[regions]


def plainly_cleaned(volume, min_sizes, span):
    regions = measure.label(volume.astype(int) + 1)
    sides = [[axis.stop - axis.start for axis in box] for box in ndimage.find_objects(regions)]
    compact = (np.array(sides) <= (span[0], span[1], span[1])).all(axis=1)
    small = (region_sizes(volume) < min_sizes[volume]) & compact[regions - 1]
    out, cross = np.where(small, -1, volume.astype(int)), ndimage.generate_binary_structure(2, 1)
    for _ in range(32):
        out = np.where(out < 0, ndimage.grey_dilation(out, footprint=cross[None]), out)
    return np.where(out < 0, volume, out)


def blotches(rng, shape, grain):
    return ndimage.gaussian_filter(rng.random((4, *shape)), (0, 0.4, grain, grain)).argmax(axis=0)


def windows_of(volume, cleaner, asked=None, axes="ZYX"):
    """Return a function that cleans one window of a plane, and notes the planes that it reads."""
    image = open_image(volume.astype(np.uint8), axes=axes, pixel_size=(1, 1, 1))
    planes, kept = image.to_planes(volume), Predictions(np.uint8)

    def source(plane, ys, xs):
        if asked is not None:
            asked.add(plane.index)
        return planes[plane.index][np.ix_(ys, xs)]

    def window(index, rows=slice(None), columns=slice(None)):
        mesh = np.arange(image.height)[rows], np.arange(image.width)[columns]
        plane = Plane(image, index, planes.shape[1:])
        return cleaner.clean(lambda *where: kept.box(None, source, *where), plane, *mesh)

    return window


@pytest.mark.parametrize("seed", range(12))
def test_any_window_is_that_part_of_the_plainly_cleaned_whole(seed, monkeypatch):
    monkeypatch.setattr(cleaning, "CHUNK", 50)
    rng = np.random.default_rng(seed)
    volume = blotches(rng, (rng.choice([1, 7]), 70, 90), rng.choice([0.5, 1, 2]))
    sizes, span = rng.choice([0, 2, 9, 64, 200], 4), [SPECK_SPAN, (99, 99)][seed % 2]
    expected = plainly_cleaned(volume, sizes, span)
    assert (expected != volume).any()
    window = windows_of(volume, Cleaner(sizes, span))
    for _ in range(12):
        index, (top, left) = rng.integers(len(volume)), rng.integers(60, size=2)
        part = tuple(slice(at, at + rng.integers(1, 60), rng.choice([1, 5])) for at in (top, left))
        np.testing.assert_array_equal(window(index, *part), expected[index][part])
    np.testing.assert_array_equal([window(at) for at in range(len(volume))], expected)


def test_a_long_thin_region_is_followed_far_from_the_window_and_across_tiles():
    labels = np.zeros((1, 9, 1300), int)
    labels[0, 2, 1000:1299], labels[0, 6, 1000:1300] = 1, 1
    window = windows_of(labels, Cleaner(np.array([300, 300])))
    assert window(0, slice(2, 7, 4), slice(1000, 1001)).tolist() == [[0], [1]]


def test_a_cap_of_a_ball_stays_and_few_planes_are_looked_at():
    volume, asked = np.zeros((40, 30, 30), int), set()
    volume[10:21, :11, :11] = np.linalg.norm(np.mgrid[-5:6, -5:6, -5:6], axis=0) <= 5
    volume[10, 20, 20] = volume[:, 25, 25] = 1
    window = windows_of(volume, Cleaner(np.array([64, 64]), SPECK_SPAN), asked)
    assert np.argwhere(window(10)).tolist() == [[5, 5], [25, 25]]
    assert asked == {9, 10, 11, 12}


def test_regions_never_join_across_time():
    frames = np.zeros((3, 2, 9, 9), int)
    frames[:, 0, 2, 2] = frames[1, :, 6, 6] = 1
    window = windows_of(frames, Cleaner(np.array([2, 2])), axes="TZYX")
    assert np.argwhere(window(2)).tolist() == [[6, 6]]


def test_broad_marks_leave_no_specks_by_default():
    raw, result = labels_of(taught(min_size=0), "b"), taught().propagate()
    assert region_sizes(raw).min() < 5
    assert result.min_sizes == {"brick": 64, "grass": 64, "gravel": 64}
    assert region_sizes(np.asarray(result.labels("b"))).min() > 12


@pytest.mark.parametrize("downsample", [1, 2])
def test_a_chosen_size_holds_for_all_labels_and_learns_nothing_again(downsample, monkeypatch):
    project = taught(downsample=downsample)
    assert region_sizes(labels_of(project, "b")).min() < 2000
    monkeypatch.setattr(learner, "train", None)
    project.configure(min_size=2000)
    result, labels = project.propagate(), labels_of(project, "b")
    assert region_sizes(labels).min() >= 2000
    np.testing.assert_array_equal(result.mask("b", "grass"), labels == 2)
    assert result.areas("b") == dict(enumerate(np.bincount(labels.ravel())))


def test_an_example_keeps_its_own_pixels():
    project = taught(min_size=500)
    project.add_example("a", "gravel", mask=np.ones((1, 1)), origin=(5, 5))
    assert labels_of(project)[5, 5] == 3


def spots_and_lines(seed):
    """Return a noisy picture with spots of five pixels (2) and slanted lines one wide (3)."""
    rng, truth = np.random.default_rng(seed), np.ones((200, 200), int)
    for y, x in rng.integers(-4, 5, (25, 2)) + 10 + 20 * np.argwhere(np.ones((5, 5))):
        truth[draw.disk((y, x), 1.2)] = 2
    for y in range(110, 190, 20):
        truth[draw.line(y, 20 + seed, y + 15, 36 + seed)] = 3
    return (np.choose(truth, [0, 120, 230, 20]) + rng.normal(0, 5, truth.shape)).astype("u1"), truth


def test_taught_spots_and_lines_are_not_lost_nor_in_a_model_nor_when_brought(tmp_path):
    (image, truth), (other, wanted) = spots_and_lines(0), spots_and_lines(1)
    project, marked = Project(), np.zeros(truth.shape, bool)
    marked[:40, :60] = marked[105:150, :50] = marked[100:, 120:130] = True
    project.add_images([image, other])
    first, second = project.images
    for value, name in enumerate(["ground", "spot", "line"], 1):
        project.add_label(name)
        project.add_example(first, name, mask=marked & (truth == value))
    labels = labels_of(project, second)
    assert project.propagate().min_sizes == {"ground": 64, "spot": 2, "line": 8}
    assert np.mean(labels[wanted > 1] == wanted[wanted > 1]) > 0.95
    project.propagate().save_model(tmp_path / "model")
    np.testing.assert_array_equal(Model.load(tmp_path / "model").labels(other), labels)
    new = Project()
    new.add_image(other)
    new.bring_label(tmp_path / "model", "spot")
    assert new.propagate().min_sizes == {"spot": 2}


@pytest.mark.parametrize(("spacing", "size"), [((1, 1, 1), 30), (None, 1)])
def test_a_stroke_in_a_side_view_is_one_mark_unless_the_pages_are_unrelated(spacing, size):
    project, noise = Project(), np.random.default_rng(0).random((20, 40, 40))
    project.add_image(noise, name="v", axes="ZYX", pixel_size=spacing)
    for name, y in ("a", 5), ("b", 30):
        project.add_label(name)
        project.add_example("v", name, mask=np.ones((20, 1, 3)), origin=(0, y, 9))
    result = project.propagate()
    assert result.min_sizes == {"a": size, "b": size}
    counts = np.bincount(np.ravel(result.labels("v")))
    assert result.areas("v", None) == dict(enumerate(counts))


def test_a_chosen_size_is_kept_in_the_project_and_the_model(tmp_path):
    project = taught(min_size=900)
    project.save(tmp_path / "study")
    assert Project.open(tmp_path / "study").settings.min_size == 900
    project.propagate().save_model(tmp_path / "model")
    labels = Model.load(tmp_path / "model").labels(strip(300)[0])
    np.testing.assert_array_equal(labels, labels_of(project, "b"))


@pytest.mark.parametrize("size", [-1, 2.5, "9", float("nan"), 10**7])
def test_a_size_that_is_none_is_refused(size):
    with pytest.raises(InputError, match="smallest size must be a whole number"):
        Project(min_size=size)
