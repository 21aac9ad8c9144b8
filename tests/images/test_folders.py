"""Folders that are images, folders that hold them, and links to both."""

import os
import shutil

import image_writers as write
import numpy as np
import pytest
import tifffile
from image_writers import noise, planes

from napari_texture_annotate import InputError, Project
from napari_texture_annotate.images import find_images, open_image, open_images, suggests_slices
from napari_texture_annotate.images.finding import SkippedWarning

VOLUME = noise(4, 20, 30, dtype=np.uint16)
STACK = VOLUME[:, None]
WRITERS = {
    "slices": lambda folder: write.write_slices(folder / "stack", VOLUME),
    "dicom": lambda folder: write.write_dicom(folder / "ct", VOLUME),
    "companion": lambda folder: write.write_ome_set(folder, VOLUME, companion=True)[0],
    "plate": lambda folder: write.write_plate(folder / "a.zarr", {"B/3": [STACK + 1, STACK]}),
    "czi": lambda folder: write.write_czi(folder / "a.czi", [STACK + 1, STACK]),
    "lif": lambda folder: write.write_lif(folder / "a.lif", [np.stack([STACK + 1, STACK])]),
    "nifti": lambda folder: write.write_nifti(folder / "a.nii.gz", VOLUME),
    "hdf5": lambda folder: write.write_hdf5(folder / "a.h5", STACK, "xyzc"),
    "mrc": lambda folder: write.write_mrc(folder / "a.mrc", VOLUME),
}


def test_numbered_slices_are_a_volume_only_when_the_user_says_so(tmp_path):
    folder = write.write_slices(tmp_path / "stack", VOLUME)
    tifffile.imwrite(folder / "overview.tif", noise(5, 5))
    assert len(find_images(tmp_path)) == 5
    with pytest.raises(InputError, match="slices of one volume"):
        open_image(folder)
    assert find_images(tmp_path, slices=True) == [folder, folder / "overview.tif"]
    image = open_image(folder, slices=True, pixel_size=(3, 1, 2))
    assert (image.name, image.axes, image.z_spacing, image.pixel_size) == (
        "stack",
        "ZYX",
        3,
        (1, 2),
    )
    np.testing.assert_array_equal(planes(image), STACK)


@pytest.mark.parametrize(
    ("name", "shape", "cause"),
    [
        ("slice_13.tif", (20, 30), "missing or doubled from slice_11.tif to slice_13.tif"),
        ("slice_09.tif", (20, 30), "missing or doubled"),
        ("slice_12.tif", (20, 31), r"slice_12.tif is uint16 of shape .*31"),
    ],
)
def test_slices_that_make_no_volume_are_refused(tmp_path, name, shape, cause):
    tifffile.imwrite(write.write_slices(tmp_path, VOLUME) / name, noise(*shape, dtype=np.uint16))
    with pytest.raises(InputError, match=cause):
        open_image(tmp_path, slices=True)


@pytest.mark.parametrize(
    ("name", "count", "suggested"),
    [
        ("embryo2_z{:03}.tif", 3, True),
        ("Slice {}.png", 5, True),
        ("recon{:04}.tif", 40, True),
        ("mouse{}.tif", 8, False),
        ("quartz{}.tif", 8, False),
        ("z{0}_c{0}.tif", 8, False),
        ("take{}.wav", 40, False),
    ],
)
def test_names_that_suggest_slices(tmp_path, name, count, suggested):
    for number in range(count):
        (tmp_path / name.format(number)).touch()
    assert suggests_slices(tmp_path) == suggested


def test_stacks_and_sets_are_never_taken_for_slices(tmp_path):
    first, *_ = write.write_ome_set(tmp_path / "set", noise(40, 8, 8), companion=True)
    stacks = write.write_slices(tmp_path / "stacks", noise(3, 5, 20, 30))
    assert not any(map(suggests_slices, [first.parent, stacks]))
    assert find_images(tmp_path, slices=True) == [first, *find_images(stacks)]


def test_a_plates_fields_are_grouped_by_well(tmp_path):
    wells = {"A/1": [STACK, STACK + 1], "B/12": [STACK + 2]}
    plate = write.write_plate(tmp_path / "plate.zarr", wells)
    project = Project()
    images = project.add_images(find_images(tmp_path))
    assert [project.state.group(image.name) for image in images] == ["A1", "A1", "B12"]
    np.testing.assert_array_equal(planes(images[2]), STACK + 2)
    assert open_image(plate / "B" / "12").group == "B12"


def test_ome_zarrs_translation_and_time_step(tmp_path):
    options = {"time_scale": 1.5, "translation": [2, 0, 0, -3000, 250]}
    image = open_image(write.write_zarr(tmp_path / "a.zarr", np.stack([STACK] * 2), **options))
    assert (image.time_step, image.translation) == (90, (120, 0, -3, 0.25))


@pytest.mark.parametrize("stray", ["zarr.json", ".zgroup"])
def test_a_stray_zarr_json_hides_no_image(tmp_path, stray):
    (tmp_path / stray).write_text('{"attributes": {}, "zarr_format": 3, "node_type": "group"}')
    tifffile.imwrite(tmp_path / "a.tif", VOLUME[0])
    write.write_zarr(tmp_path / "b", STACK)
    assert find_images(tmp_path) == [tmp_path / "a.tif", tmp_path / "b"]


def test_formats_that_cannot_be_read_are_named(tmp_path):
    for name in "a.tif", "b.vsi", "c.DM3", "notes.txt":
        (tmp_path / name).touch()
    with pytest.warns(SkippedWarning, match=r"b\.vsi, c\.DM3\. .*convert"):
        assert find_images(tmp_path) == [tmp_path / "a.tif"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no named pipes among its files")
def test_a_pipe_in_place_of_a_file_never_hangs(tmp_path):
    files = write.write_ome_set(tmp_path, VOLUME)
    project = Project()
    project.add_image(files[0])
    project.save(tmp_path / "a.texproj")
    os.mkfifo(tmp_path / "2062")
    for file in files[1], files[0]:
        file.unlink()
        os.mkfifo(file)
        assert files[0] in find_images(tmp_path)
        with pytest.raises(InputError, match="no regular file"):
            open_image(files[0])
    with pytest.raises(InputError, match="which is no file"):
        Project.open(tmp_path / "a.texproj")


@pytest.mark.parametrize("kind", WRITERS)
def test_every_kind_survives_saving_and_relinking(tmp_path, kind):
    (folder := tmp_path / "data").mkdir()
    path, project = WRITERS[kind](folder), Project()
    image = project.add_images(open_images(path, slices=True))[-1]
    # Even a project that is saved among the slices is none of them.
    project.save((path if kind in ("slices", "dicom") else folder) / "inside.texproj")
    project.save(saved := tmp_path / "a.texproj")
    assert Project.open(saved).images[image.name].version == image.version
    shutil.copytree(folder, tmp_path / "moved" / "renamed")
    shutil.rmtree(folder)
    with pytest.warns(UserWarning, match="need relinking"):
        project = Project.open(saved)
    project.relink(tmp_path / "moved")
    assert project.images[image.name].header == image.header
    np.testing.assert_array_equal(planes(project.images[image.name]), STACK)


@pytest.mark.filterwarnings("ignore:1 image")
@pytest.mark.parametrize("kind", ["slices", "dicom", "companion"])
def test_a_project_takes_up_one_replaced_file_among_many(tmp_path, kind):
    (folder := tmp_path / "data").mkdir()
    project, volume = Project(), VOLUME.copy()
    image = project.add_image(WRITERS[kind](folder), slices=True)
    version = image.version
    np.testing.assert_array_equal(planes(image), STACK)
    volume[2] += 1
    if kind == "companion":
        replacement = write.write_ome_set(tmp_path / "other", volume, companion=True)[2]
        shutil.move(replacement, folder / replacement.name)
    else:
        getattr(write, f"write_{kind}")(image.path, volume)
    project.refresh()
    assert project.images[image.name].version != version
    np.testing.assert_array_equal(planes(project.images[image.name])[:, 0], volume)
