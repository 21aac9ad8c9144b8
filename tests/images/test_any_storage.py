"""One picture gives the same labels and areas however it is stored, or else is refused."""

import image_writers as write
import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

from napari_texture_annotate import InputError, Model, Project
from napari_texture_annotate.exchange.tables import area_rows

NAMES = ["CK", "CD45", "DAPI"]
SIZE, Z_SPACING = 0.5, 2
VOXEL = Z_SPACING, SIZE, SIZE
TYPES = {
    "bytes": lambda a: a,
    "times 257": lambda a: a.astype(np.uint16) * 257,
    "fractions": lambda a: a.astype(np.float32) / 255,
    "widened": lambda a: a.astype(np.uint16),
    "twelve bits": lambda a: a.astype(np.uint16) * 16,
}


def picture(channels):
    """Return (Z, C, Y, X). Its halves differ only in which channel has which texture."""
    brick, grass = data.brick()[:64, :64], data.grass()[:64, :64]
    plane = np.block([[[brick, grass]], [[grass, brick]], [[grass // 2, grass // 2]]])
    return np.stack([plane, plane[..., ::-1]])[:, :channels]


def ordered(array, axes):
    return array.transpose(["ZCYX".index(axis) for axis in axes])


def ome_tiff(folder, array, names, axes):
    axes = axes.replace("Y", "").replace("X", "") + "YX"
    sizes = {"PhysicalSizeX": SIZE, "PhysicalSizeY": SIZE, "PhysicalSizeZ": Z_SPACING}
    metadata = {"axes": axes, "Channel": {"Name": names}, **sizes}
    path = folder / "a.ome.tif"
    tifffile.imwrite(path, ordered(array, axes), photometric="minisblack", metadata=metadata)
    return path, {}


def imagej(folder, array, names, axes):
    metadata = {"axes": "ZCYX", "unit": "nm", "spacing": 1000 * Z_SPACING}
    options = {"resolution": (1 / 500, 1 / 500), "metadata": metadata}
    tifffile.imwrite(folder / "a.tif", array, imagej=True, **options)
    return folder / "a.tif", {}


def bare_tiff(folder, array, names, axes):
    tifffile.imwrite(folder / "a.tif", ordered(array, axes), photometric="minisblack")
    return folder / "a.tif", {"axes": axes, "pixel_size": VOXEL}


def slices(folder, array, names, axes):
    return write.write_slices(folder, array[:, 0]), {"slices": True, "pixel_size": VOXEL}


NAMED = {
    "OME-TIFF": ome_tiff,
    "OME-Zarr": lambda folder, a, names, _: (
        write.write_zarr(folder / "a.zarr", a, SIZE, names),
        {},
    ),
    "CZI": lambda folder, a, names, _: (write.write_czi(folder / "a.czi", [a], SIZE, names), {}),
}
UNNAMED = {
    "ImageJ": imagej,
    "TIFF": bare_tiff,
    "array": lambda folder, a, _, axes: (ordered(a, axes), {"axes": axes, "pixel_size": VOXEL}),
    "LIF": lambda folder, a, *_: (write.write_lif(folder / "a.lif", [a[None]]), {}),
    "HDF5": lambda folder, a, _, axes: (write.write_hdf5(folder / "a.h5", a, axes.lower()), {}),
}
GREY = {
    "MRC": lambda folder, a, *_: (write.write_mrc(folder / "a.mrc", a[:, 0]), {}),
    "NIfTI": lambda folder, a, *_: (write.write_nifti(folder / "a.nii.gz", a[:, 0]), {}),
    "DICOM": lambda folder, a, *_: (
        write.write_dicom(folder, a[:, 0], depths=[0, Z_SPACING / 1000]),
        {},
    ),
    "slices": slices,
}
FORMATS = NAMED | UNNAMED | GREY


def answer(model, source, **reading):
    """Return the labels as (Z, Y, X), and the areas."""
    result = model.apply(source, **reading)
    [(name, image)] = result.state.images.items()
    areas = [row["area_um2"] for row in area_rows(result, name)]
    return image.to_planes(result.labels(name)), areas


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """By the number of channels: a saved model, and its answer on its own picture."""
    found = {}
    for channels in 1, 3:
        folder, project = tmp_path_factory.mktemp("taught"), Project()
        path, _ = ome_tiff(folder, picture(channels), NAMES[:channels], "ZCYX")
        project.add_image(path, name="a")
        for label, x in ("left", 16), ("right", 112):
            project.add_label(label)
            project.add_example("a", label, point=(16, x), plane=0)
        project.propagate().save_model(folder / "a.texmodel")
        model = Model.load(folder / "a.texmodel")
        found[channels] = model, answer(model, path)
        assert {1, 2} <= set(np.unique(found[channels][1][0]))
    return found


@pytest.mark.parametrize("kind", FORMATS)
@settings(max_examples=8)
@given(
    stored_as=st.sampled_from(list(TYPES)),
    axes=st.permutations("ZCYX").map("".join),
    order=st.permutations(range(3)),
)
def test_any_storage_gives_the_same_labels_and_areas(
    taught, tmp_path_factory, kind, stored_as, axes, order
):
    if kind == "DICOM" and stored_as == "fractions":
        stored_as = "times 257"
    order = order if kind in NAMED else [0] if kind in GREY else [0, 1, 2]
    model, (labels, areas) = taught[len(order)]
    array, names = TYPES[stored_as](picture(3)[:, order]), [NAMES[at] for at in order]
    source, reading = FORMATS[kind](tmp_path_factory.mktemp("stored"), array, names, axes)
    if stored_as == "twelve bits":
        with pytest.raises(InputError, match=r"uint16 values .* uint8 values"):
            model.apply(source, **reading)
    else:
        found_labels, found_areas = answer(model, source, **reading)
        np.testing.assert_array_equal(found_labels, labels)
        assert found_areas == pytest.approx(areas)
