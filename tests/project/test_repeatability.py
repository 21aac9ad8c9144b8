"""A result depends on the images, examples and settings alone: every route gives the same."""

import shutil

import dask.array as da
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data
from textures import NAMES, SIDE, dab, labels_of, strip, taught

from napari_texture_annotate import InputError, Model, Project, parallel
from napari_texture_annotate.classify import vote
from napari_texture_annotate.features import cache, grid, store
from napari_texture_annotate.project import engine

dabs = st.lists(
    st.tuples(
        st.sampled_from("ab"),
        st.sampled_from(NAMES),
        st.integers(0, SIDE - 1),
        st.integers(0, 3 * SIDE - 1),
        st.booleans(),
    ),
    min_size=2,
    max_size=8,
)


@settings(max_examples=8)
@given(dabs, st.randoms(use_true_random=False), st.sampled_from(["covers", "similar"]))
def test_the_order_of_images_labels_and_examples_does_not_matter(marks, random, spread):
    def run(shuffled, after_each):
        project = Project(spread=spread)
        for name, offset in shuffled([("a", 0), ("b", 300)]):
            project.add_image(strip(offset)[0], name=name)
        for value, name in shuffled(list(enumerate(NAMES, 1))):
            project.add_label(name, value)
        for image, label, y, x, negative in shuffled(marks):
            dab(project, image, label, y, x, negative=negative)
            after_each(project)
        return labels_of(project), np.asarray(project.propagate().confidence("b"))

    cold = run(list, lambda project: None)
    stepwise = run(lambda items: random.sample(items, len(items)), labels_of)
    np.testing.assert_equal(stepwise, cold)


def test_how_pixels_are_cut_into_strokes_does_not_matter():
    strokes, merged = taught(), taught(labels=[])
    whole = (slice(0, SIDE), slice(0, 3 * SIDE))
    for name, label in strokes.labels.items():
        masks = [e.pixels.within(whole) for e in strokes.examples if e.value == label.value]
        merged.add_label(name)
        merged.add_example("a", name, mask=np.any(masks, axis=0))
    np.testing.assert_array_equal(labels_of(merged, "b"), labels_of(strokes, "b"))


def test_a_hundred_strokes_all_keep_their_pixels():
    project, expected = taught(labels=[]), np.zeros((SIDE, 3 * SIDE), int)
    for name in NAMES[:2]:
        project.add_label(name)
    for number, pixel in enumerate(np.random.default_rng(0).permutation(expected.size)[:150]):
        at = np.unravel_index(pixel, expected.shape)
        project.add_example("a", NAMES[number % 2], mask=[[True]], origin=at)
        expected[at] = 1 + number % 2
    np.testing.assert_array_equal(labels_of(project) * (expected > 0), expected)


def test_adding_and_removing_an_image_leaves_no_trace():
    project = taught()
    before = labels_of(project)
    project.add_image(data.camera(), name="c")
    labels_of(project)
    project.remove_image("c")
    np.testing.assert_array_equal(labels_of(project), before)


def test_files_arrays_lazy_arrays_and_one_thread_agree(tmp_path, monkeypatch):
    image = strip()[0]
    tifffile.imwrite(tmp_path / "a.tif", image)
    expected = labels_of(taught(image))
    for source in tmp_path / "a.tif", da.from_array(image, 50):
        np.testing.assert_array_equal(labels_of(taught(source)), expected)
    np.testing.assert_array_equal(labels_of(taught(image[..., None], axes="YXC")), expected)
    monkeypatch.setattr(parallel, "_THREAD_NAME", "MainThread")
    np.testing.assert_array_equal(labels_of(taught(image)), expected)


@pytest.mark.parametrize("spread", ["covers", "similar"])
def test_a_saved_model_gives_the_projects_labels_outside_the_examples(tmp_path, spread):
    result = taught(spread=spread).propagate()
    result.save_model(tmp_path / "model")
    model = Model.load(tmp_path / "model")
    np.testing.assert_array_equal(model.labels(strip(300)[0]), result.labels("b"))
    np.testing.assert_array_equal(model.confidence(strip(300)[0]), result.confidence("b"))
    unmarked = result.confidence("a") < 1
    np.testing.assert_array_equal(model.labels(strip()[0])[unmarked], result.labels("a")[unmarked])
    with pytest.raises(InputError, match="3 channel"):
        model.labels(data.astronaut())


@pytest.mark.parametrize("patch_size", [32, 45])
def test_tiles_leave_no_seams_and_windows_are_parts_of_the_whole(monkeypatch, patch_size):
    model, large = taught(patch_size=patch_size).propagate().model, np.tile(strip(100)[0], (4, 2))
    whole = np.asarray(model.labels(large))
    monkeypatch.setattr(grid, "TILE", 256)
    assert np.mean(model.labels(large) != whole) < 1e-5
    whole = np.asarray(model.labels(large))
    for window in np.s_[250:260, 500:], np.s_[3::7, 255:770:2], np.s_[511, 512]:
        np.testing.assert_array_equal(model.labels(large)[window], whole[window])


def test_the_inside_of_a_crop_keeps_its_labels():
    model, image = taught().propagate().model, strip(300)[0]
    inside = np.s_[20:-20, 20:-20]
    cropped, whole = model.labels(image[:, 96:400]), model.labels(image)[:, 96:400]
    assert np.mean(cropped[inside] == whole[inside]) > 0.93


def test_past_the_bounds_the_order_still_does_not_matter(monkeypatch):
    monkeypatch.setattr(vote, "MAX_POINTS", 10)
    project = taught()
    before, examples = labels_of(project, "b"), project.examples
    assert len(project.propagate().model.classifier.contests[0].vote.voters.points) == 10
    assert np.mean(before == strip()[1]) > 0.7
    project.clear_examples()
    project.add_examples(examples[::-1])
    np.testing.assert_array_equal(labels_of(project, "b"), before)


def test_the_disk_cache_saves_work_and_its_damage_costs_only_time(private_home, monkeypatch):
    monkeypatch.setattr(engine, "DISK_PIXELS", 0)
    expected, folder = labels_of(taught()), private_home / "cache" / "features"
    with monkeypatch.context() as broken:
        broken.delattr(store, "_describe")
        np.testing.assert_array_equal(labels_of(taught()), expected)
    for number, path in enumerate(sorted(folder.iterdir())):
        content = path.read_bytes()
        middle = len(content) // 2
        path.write_bytes(content[:middle] + (b"\1" * 8 + content[middle + 8 :]) * (number % 2))
    np.testing.assert_array_equal(labels_of(taught()), expected)
    shutil.rmtree(folder)
    folder.write_text("not a folder")
    np.testing.assert_array_equal(labels_of(taught()), expected)


def test_the_disk_cache_keeps_to_its_bound(private_home, monkeypatch):
    monkeypatch.setattr(cache, "DISK_BYTES", 50_000)
    monkeypatch.setattr(cache, "_SWEEP_BYTES", 5_000)
    shelf = cache.DiskCache()
    for key in range(30):
        shelf.put(key, {"values": np.full(500, key)})
    assert sum(path.stat().st_size for path in private_home.glob("cache/*/*")) <= 50_000
    assert shelf.get(0) is None
    assert shelf.get(29)["values"][0] == 29


def test_a_window_of_a_giant_reads_only_a_little_of_it():
    blocks, texture = set(), np.tile(strip()[0], (7, 3))[:1000, :1000]

    def block(block_id=None):
        blocks.add(block_id)
        return texture

    giant = da.map_blocks(block, chunks=((1000,) * 100,) * 2, meta=np.empty((0, 0), np.uint8))
    labels = taught(giant, downsample=1, models=["region patterns"]).propagate().labels("a")
    assert labels.shape == (100_000, 100_000)
    assert np.mean(labels[70_000 : 70_000 + SIDE, 50_000 : 50_000 + 3 * SIDE] == strip()[1]) > 0.7
    assert len(blocks) < 150


def test_a_brought_label_works_without_a_click_and_goes_on_learning(tmp_path):
    taught().propagate().save_model(tmp_path / "model")
    project = Project()
    project.add_image(strip(150)[0], name="a")
    project.bring_label(tmp_path / "model", "grass")
    grass = strip()[1] == 2
    assert np.mean((labels_of(project) == 2) == grass) > 0.88
    project.add_example("a", "grass", mask=np.ones((100, 100)), origin=(30, 30))
    assert np.mean(labels_of(project)[:, :SIDE] == 2) > 0.8
