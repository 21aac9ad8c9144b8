import os
import shutil

import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr

from napari_texture_annotate import InputError, Project
from napari_texture_annotate.images import open_image, stack_channels
from napari_texture_annotate.project.saving import ConflictError, ImageWarning, is_project
from napari_texture_annotate.project.state import Outline

pytestmark = pytest.mark.filterwarnings(
    "error::napari_texture_annotate.project.saving.ImageWarning"
)

NAMES = ["B - 08(x) [1].v2.tif", "b.tif"]
LABELS = ["Gefäß", 'a,b/"c"', "=1+1", "<b>x</b>"]


def pixels(seed, shape=(32, 40)):
    return np.random.default_rng(seed).integers(0, 255, shape, np.uint8)


def read(project, name):
    return project.images[name].read(0, slice(None), slice(None)).values.squeeze()


def examples(project):
    return [
        (e.image, e.plane, e.value, e.negative, e.outline, e.pixels.origin, e.pixels.mask.tolist())
        for e in project.examples
    ]


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "试样 ü"


@pytest.fixture
def project(folder):
    project = Project(spread="everything", patch_size=16)
    (folder / "images").mkdir(parents=True)
    for seed, name in enumerate(NAMES):
        tifffile.imwrite(folder / "images" / name, pixels(seed))
        project.add_image(folder / "images" / name, pixel_size=(0.5, 0.25))
    for number, label in enumerate(LABELS):
        project.add_label(label, 7 + 100 * number)
        project.add_example(
            NAMES[number % 2], label, mask=pixels(number) > 200, negative=number > 2
        )
    project.save(folder / "study")
    return project


def test_three_rounds_of_saving_change_nothing(project, folder):
    outline = Outline("polygon", ((0.0, 0.5), (9.0, 0.0), (9.0, 9.0)))
    project.add_example("b.tif", "=1+1", mask=pixels(9) > 9, outline=outline)
    project.add_image(pixels(5), name="in memory")
    project.set_region("b.tif", pixels(3) > 50)
    project.set_group("b.tif", "treated")
    project.add_category("odd", ["b.tif"])
    project.finish("b.tif", (pixels(4) > 99) * 307)
    project.save()
    stored = (folder / "study").read_bytes()
    for _ in range(3):
        again = Project.open(folder / "study")
        assert (again.unsaved, again.path, again.can_undo) == (False, folder / "study", False)
        again.save()
        assert (folder / "study").read_bytes() == stored
    assert sorted(path.name for path in folder.iterdir()) == ["images", "study"]
    assert examples(again) == examples(project)
    for part in "settings", "labels", "groups", "categories":
        assert getattr(again.state, part) == getattr(project.state, part)
    np.testing.assert_array_equal(again.state.finished["b.tif", 0], (pixels(4) > 99) * 307)
    np.testing.assert_array_equal(again.state.regions["b.tif"].mask, pixels(3) > 50)
    np.testing.assert_array_equal(read(again, "in memory"), pixels(5))
    for name, image in project.images.items():
        assert (again.images[name].version, again.images[name].header) == (
            image.version,
            image.header,
        )


def test_a_deleted_label_stays_deleted(project):
    project.remove_label("Gefäß")
    assert project.unsaved
    project.save()
    again = Project.open(project.path)
    assert (list(again.labels), len(again.examples)) == (LABELS[1:], 3)


def test_undoing_back_to_the_save_is_saved(project):
    project.clear_examples()
    project.undo()
    assert not project.unsaved


def test_links_are_relative(project, folder, tmp_path, monkeypatch):
    project.save(folder / "deeper" / "copy.texproj")
    moved = folder.rename(tmp_path / "moved")
    monkeypatch.chdir(moved / "images")
    for path in "../study", "../deeper/copy.texproj":
        assert is_project(path)
        again = Project.open(path)
        assert again.images["b.tif"].path == moved / "images" / "b.tif"
        np.testing.assert_array_equal(read(again, "b.tif"), pixels(1))


def test_a_project_moved_alone_finds_its_images(project, folder, tmp_path):
    again = Project.open((folder / "study").rename(tmp_path / "alone"))
    np.testing.assert_array_equal(read(again, "b.tif"), pixels(1))


def test_one_folder_relinks_all_whatever_they_are_called(project, folder, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    moved = (folder / "images").rename(tmp_path / "elsewhere" / "new")
    (moved / "b.tif").rename(moved / "renamed.tif")
    tifffile.imwrite(moved / "b.tif", pixels(8))
    with pytest.warns(ImageWarning, match="2 image.* not found"):
        Project.open(folder / "study").save()
    with pytest.warns(ImageWarning):
        again = Project.open(folder / "study")
    assert (list(again.missing), examples(again)) == (NAMES, examples(project))
    with pytest.raises(InputError, match="relink"):
        read(again, "b.tif")
    again.add_label("later")
    assert list(again.relink(tmp_path / "elsewhere")) == NAMES
    again.undo()
    assert (again.missing, again.changed, again.unsaved) == ((), (), True)
    np.testing.assert_array_equal(read(again, "b.tif"), pixels(1))


def test_examples_follow_content_when_files_swap_names(project, folder):
    first, second = (folder / "images" / name for name in NAMES)
    spare = first.rename(folder / "spare")
    second.rename(first)
    spare.rename(second)
    np.testing.assert_array_equal(read(Project.open(folder / "study"), "b.tif"), pixels(1))


def test_changed_content_is_noticed_and_nothing_is_lost(project, folder):
    path = folder / "images" / "b.tif"
    times = path.stat().st_atime_ns, path.stat().st_mtime_ns
    tifffile.imwrite(folder / "new", pixels(8))
    os.utime((folder / "new").replace(path), ns=times)
    with pytest.warns(ImageWarning, match=r"changed on disk.*'b\.tif'"):
        again = Project.open(folder / "study")
    assert (again.changed, examples(again)) == (("b.tif",), examples(project))
    assert again.images["b.tif"].pixel_size == (0.5, 0.25)
    np.testing.assert_array_equal(read(again, "b.tif"), pixels(8))


def test_a_replacement_of_another_shape_is_missing(project, folder):
    tifffile.imwrite(folder / "images" / "b.tif", pixels(1, (9, 9)))
    with pytest.warns(ImageWarning, match="not found"):
        again = Project.open(folder / "study")
    assert (again.missing, examples(again)) == (("b.tif",), examples(project))


def test_a_copied_study_uses_its_own_images(project, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    assert Project.open(copy / "study").images["b.tif"].path == copy / "images" / "b.tif"


def test_two_windows_do_not_overwrite_each_other(project):
    other = Project.open(project.path)
    project.add_label("first")
    project.save()
    other.add_label("second")
    with pytest.raises(ConflictError, match="saved from elsewhere"):
        other.save(project.path)
    assert other.unsaved
    assert "first" in Project.open(project.path).labels
    other.save(overwrite=True)
    with pytest.raises(ConflictError):
        project.save()


def test_saving_never_overwrites_an_image(project):
    with pytest.raises(InputError, match="one of the project's images"):
        project.save(project.images["b.tif"].path)
    with pytest.raises(InputError, match="needs a path"):
        Project().save()


def test_channels_of_files_and_arrays_move_with_the_project(project, folder, tmp_path):
    parts = [project.images["b.tif"], da.from_array(pixels(5)), pixels(6)]
    stacked = Project()
    stacked.add_image(open_image(stack_channels(parts, "all"), channels=[1, 0]))
    stacked.save(folder / "stacked")
    again = Project.open(folder.rename(tmp_path / "moved") / "stacked")
    np.testing.assert_array_equal(read(again, "all"), [pixels(5), pixels(1)])


def test_giants_are_linked_or_named_and_never_computed(tmp_path):
    shape, project = (100_000, 100_000), Project()
    stored = zarr.create_array(tmp_path / "a.zarr", shape=shape, chunks=(256, 256), dtype="u1")
    project.add_image(stored, name="on disk")
    project.add_image(da.zeros(shape, dtype="u1", chunks=1000), name="computed")
    with pytest.warns(ImageWarning, match="too large.*'computed'"):
        project.save(tmp_path / "study")
    with pytest.warns(ImageWarning):
        again = Project.open(tmp_path / "study")
    assert (again.missing, again.images["on disk"].path) == (("computed",), tmp_path / "a.zarr")
    again.replace_images([project.images["computed"]])
    assert not again.missing


def test_taught_objects_are_kept(project):
    project.define_object("cell", parts=["nucleus", "rim"])
    project.add_object("b.tif", "cell", parts={"nucleus": pixels(1) > 200, "rim": pixels(1) < 50})
    project.mark_complete("b.tif", "cell")
    project.save()
    again = Project.open(project.path)
    assert again.object_classes == project.object_classes
    (specimen,) = again.specimens
    assert specimen.areas["rim"].area == (pixels(1) < 50).sum()


def test_a_reopened_project_gives_the_same_labels(project):
    again = Project.open(project.path)
    for name in NAMES:
        np.testing.assert_array_equal(
            again.propagate().labels(name), project.propagate().labels(name)
        )
