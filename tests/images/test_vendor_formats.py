"""The readers of the `formats` extra."""

import struct
import sys
from types import SimpleNamespace

import image_writers as write
import numpy as np
import psutil
import pytest
from image_writers import noise, planes

from napari_texture_annotate import InputError, Project
from napari_texture_annotate.exchange.reading import import_examples
from napari_texture_annotate.images import find_images, open_image, open_images

ALL = slice(None)
VOLUME = noise(5, 20, 30, dtype=np.uint16)
WRITERS = {
    "a.czi": lambda path: write.write_czi(path, [VOLUME[:, None]]),
    "a.lif": lambda path: write.write_lif(path, [VOLUME[None, :, None]]),
    "a.mrc": lambda path: write.write_mrc(path, VOLUME),
    "a.nii": lambda path: write.write_nifti(path, VOLUME),
    "a.nii.gz": lambda path: write.write_nifti(path, VOLUME),
    "a.h5": lambda path: write.write_hdf5(path, VOLUME[:, None], "xyzc"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_volume_keeps_its_voxels_and_spacing_and_no_file_stays_open(tmp_path, name):
    path = WRITERS[name](tmp_path / f"试样 [1].{name}")
    assert find_images(tmp_path) == [path]
    image = open_image(path)
    assert (image.axes, image.pixel_size, image.z_spacing) == ("ZYX", (0.5, 0.5), 2)
    np.testing.assert_array_equal(planes(image)[:, 0], VOLUME, strict=True)
    assert str(path) not in [file.path for file in psutil.Process().open_files()]


@pytest.mark.parametrize("name", WRITERS)
def test_a_window_is_that_part_of_the_plane(tmp_path, monkeypatch, name):
    monkeypatch.setattr("napari_texture_annotate.images.files._SMALL_PLANE", 0)
    window = open_image(WRITERS[name](tmp_path / name)).read(3, slice(4, 17), slice(9, 30))
    np.testing.assert_array_equal(window.values[0], VOLUME[3, 4:17, 9:])


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("kept", [0.02, 0.7])
def test_a_truncated_file_is_named(tmp_path, name, kept):
    path = WRITERS[name](tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match=f"Cannot read .*{name}"):
        planes(open_image(path))


@pytest.mark.parametrize(
    ("name", "library", "reader"),
    [
        ("a.czi", "czifile", "czi"),
        ("a.lif", "liffile", "lif"),
        ("a.nd2", "nd2", "nd2"),
        ("a.map", "mrcfile", "mrc"),
        ("a.nii.gz", "nibabel", "nifti"),
        ("a.h5", "h5py", "hdf5"),
        ("2062", "pydicom", "dicom"),
    ],
)
def test_without_the_extra_a_file_is_listed_and_names_it(
    tmp_path, monkeypatch, name, library, reader
):
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"napari_texture_annotate.images.formats.{reader}", False)
    (tmp_path / name).write_bytes(bytes(128) + b"DICM" * (reader == "dicom"))
    [path] = find_images(tmp_path)
    with pytest.raises(InputError, match=rf"{name}: .*napari-texture-annotate\[formats\]"):
        open_image(path)


@pytest.mark.parametrize(
    "compression", [None, "zstd0:", "zstd1:", "zstd1:PreProcess=HiLoByteUnpack"]
)
def test_czi_scenes_with_named_channels(tmp_path, compression):
    scenes = [noise(3, 2, 20, 30, dtype=np.uint16) * 300, noise(3, 2, 25, 16, dtype=np.uint16)]
    path = write.write_czi(
        tmp_path / "a.czi", scenes, names=["DAPI", "Gefäß"], compression_options=compression
    )
    for image, scene in zip(open_images(path), scenes, strict=True):
        assert image.channel_names == ("DAPI", "Gefäß")
        np.testing.assert_array_equal(planes(image), scene)


@pytest.mark.parametrize("compression", [None, "zstd1:"])
def test_czi_tiles_lie_as_zeiss_lays_them_and_gaps_are_outside(tmp_path, monkeypatch, compression):
    czi = pytest.importorskip("pylibCZIrw.czi")
    monkeypatch.setattr("napari_texture_annotate.images.files._SMALL_PLANE", 0)
    path = str(tmp_path / "a.czi")
    with czi.create_czi(path, compression_options=compression) as file:
        for tile, corner in zip(noise(3, 20, 30, 3), [(-5, -9), (20, -7), (-4, 8)], strict=True):
            file.write(tile, corner)
    with czi.open_czi(path) as file:
        expected = np.moveaxis(file.read()[..., ::-1], -1, 0)
    image = open_image(path)
    assert (image.rgb, image.lazy, image.shape) == (True, True, (37, 55))
    for window in (ALL, ALL), (slice(15, 33), slice(22, 41)):
        values, valid = image.read(0, *window)
        np.testing.assert_array_equal(values, expected[:, *window])
        np.testing.assert_array_equal(valid, expected[0][window] > 0)


def test_a_czi_pyramid_is_its_levels(tmp_path):
    czi = pytest.importorskip("pylibCZIrw.czi")
    whole, path = noise(40, 64, 1), tmp_path / "a.czi"
    with czi.create_czi(str(path)) as file:
        file.write(whole[:, :34].copy(), (6, 2))
        file.write(whole[:, 34:].copy(), (40, 2))
        file.write(whole[::2, ::2] + 1, (6, 2))
    # The writer makes no pyramids, so the last tile is declared to cover twice its size.
    content = path.read_bytes()
    for axis, start, size in (b"X", 6, 32), (b"Y", 2, 20):
        old, new = (struct.pack("<4sii", axis, start, size * times) for times in (1, 2))
        content = content.replace(old, new)
    path.write_bytes(content)
    image = open_image(path)
    assert image.sizes == ((40, 64), (20, 32))
    np.testing.assert_array_equal(planes(image)[0, 0], whole[..., 0])
    np.testing.assert_array_equal(image.overview(side=32).values[0], whole[::2, ::2, 0] + 1)


def test_lif_series_and_tiles_are_positions(tmp_path):
    pytest.importorskip("liffile")
    scan, line, single = noise(2, 3, 2, 20, 30), noise(1, 1, 1, 1, 30), noise(1, 1, 1, 8, 9)
    images = open_images(write.write_lif(tmp_path / "a.lif", [scan, line, single]))
    for image, expected in zip(images, [*scan, *single], strict=True):
        np.testing.assert_array_equal(planes(image), expected)


def test_nd2_loops_become_positions_times_and_planes(tmp_path, monkeypatch):
    """No writer of ND2 exists, so this stands in for the library, with its own structures."""
    structures = pytest.importorskip("nd2.structures")
    array = noise(2, 3, 4, 8, 9, 3)
    volume = SimpleNamespace(axesCalibration=(0.3, 0.4, 1), axesCalibrated=(True, True, False))
    timing = structures.TimeLoopParams(0, 0, 0, structures.PeriodDiff(250, 260, 240))

    class File:
        sizes, dtype = dict(zip("TPZYXS", array.shape, strict=True)), array.dtype
        experiment = (structures.TimeLoop(2, 0, timing),)
        metadata = SimpleNamespace(
            channels=[SimpleNamespace(volume=volume, channel=SimpleNamespace(name="Colour"))]
        )

        def __enter__(self):
            return self

        def __exit__(self, *error):
            pass

        def read_frame(self, number):
            return array.reshape(-1, 8, 9, 3)[number]

    monkeypatch.setattr("napari_texture_annotate.images.formats.nd2.ND2File", lambda path: File())
    (tmp_path / "a.nd2").write_bytes(b"stands in")
    _, image, _ = open_images(tmp_path / "a.nd2")
    assert (image.pixel_size, image.z_spacing, image.time_step) == ((0.4, 0.3), None, 0.25)
    expected = array[:, 1, ..., ::-1].reshape(8, 8, 9, 3)
    np.testing.assert_array_equal(planes(image), np.moveaxis(expected, -1, 1))


def test_nifti_with_times_and_scaled_values(tmp_path):
    nibabel = pytest.importorskip("nibabel")
    volume = nibabel.Nifti1Image(noise(9, 8, 3, 2) / 7, np.diag([2, 3, 4, 1]), dtype=np.int16)
    volume.header.set_xyzt_units(t="sec")
    nibabel.save(volume, path := tmp_path / "a.nii.gz")
    image = open_image(path)
    assert (image.axes, image.pixel_size, image.time_step) == ("TZYX", (3000, 2000), 1)
    expected = nibabel.load(path).get_fdata().T.reshape(6, 1, 8, 9)
    np.testing.assert_allclose(planes(image), expected, rtol=1e-6)


def test_hdf5_datasets_are_positions_and_tables_are_none(tmp_path):
    h5py = pytest.importorskip("h5py")
    named, bare = noise(4, 2, 20, 30), noise(20, 30, 3)
    path = write.write_hdf5(tmp_path / "a.h5", named, "cxzy", name="a/raw")
    with h5py.File(path, "a") as file:
        file["b"], file["table"], file["note"] = bare, np.eye(3), "text"
        file["b"].attrs["element_size_um"] = np.float32([1, 0.3, 0.2])
    first, second = open_images(path)
    np.testing.assert_array_equal(planes(first), named)
    np.testing.assert_array_equal(planes(second), planes(open_image(bare)))
    assert (second.rgb, second.pixel_size) == (True, (0.3, 0.2))


def test_a_dicom_series_is_one_image_in_the_order_of_its_places(tmp_path):
    folder = write.write_dicom(
        tmp_path / "ct", VOLUME, 400, depths=[8, 6, 4, 2, 0], RescaleSlope=2, RescaleIntercept=-1024
    )
    files = sorted(folder.iterdir())
    (folder / "README").write_text("no image")
    assert find_images(tmp_path) == find_images(files) == [folder]
    for source in folder, files[2]:
        image = open_image(source)
        assert (image.name, image.pixel_size, image.z_spacing) == ("ct", (400, 400), 2000)
        np.testing.assert_array_equal(planes(image)[:, 0], 2 * VOLUME[::-1].astype(int) - 1024)


def test_several_dicom_series_in_one_folder(tmp_path):
    write.write_dicom(tmp_path, VOLUME)
    write.write_dicom(tmp_path, VOLUME[:4] + 1, series="1.2.4", depths=[0, 3, 0, 3])
    stack, film = map(open_image, find_images(tmp_path))
    assert (stack.axes, film.axes, film.shape) == ("ZYX", "TZYX", (2, 2, 20, 30))
    np.testing.assert_array_equal(planes(film)[:, 0], VOLUME[:4] + 1)
    with pytest.raises(InputError, match="2 DICOM series"):
        open_image(tmp_path)


def test_a_dicom_series_with_a_slice_missing_is_refused(tmp_path):
    write.write_dicom(tmp_path, VOLUME, depths=[0, 1, 2, 4, 5])
    with pytest.raises(InputError, match="1 to 2 mm apart, so some are missing"):
        open_image(tmp_path)


def test_a_dicom_film_of_inverted_frames(tmp_path):
    pydicom = pytest.importorskip("pydicom")
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.FrameTime = pydicom.uid.XRayAngiographicImageStorage, 40
    dataset.set_pixel_data(VOLUME, "MONOCHROME1", 12)
    dataset.save_as(tmp_path / "a.dcm", enforce_file_format=True)
    image = open_image(tmp_path / "a.dcm")
    assert (image.axes, image.time_step, image.pixel_size) == ("TYX", 0.04, None)
    np.testing.assert_array_equal(planes(image)[:, 0], 4095 - VOLUME)


def test_a_nifti_segmentation_imports_as_examples(tmp_path):
    project, labels = Project(), np.zeros_like(VOLUME)
    project.add_image(write.write_nifti(tmp_path / "a.nii", VOLUME))
    labels[3, 4:9, 5:20] = 2
    import_examples(project, write.write_nifti(tmp_path / "a_seg.nii.gz", labels))
    [example] = project.examples
    assert (example.plane, example.value, example.pixels.origin) == (3, 2, (4, 5))
