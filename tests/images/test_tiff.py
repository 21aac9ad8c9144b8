from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import tifffile
from image_writers import noise, planes
from PIL import Image as Pillow
from skimage import data

from napari_texture_annotate import InputError
from napari_texture_annotate.images import open_image

ALL = slice(None)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "B - 08(x) [1].v2.tif"


@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"byteorder": ">"},
        {"bigtiff": True, "compression": "lzw", "predictor": True, "rowsperstrip": 7},
        {"tile": (16, 32), "compression": "zstd"},
        {"tile": (16, 16)},
        {"compression": "packbits", "metadata": None},
    ],
)
@pytest.mark.parametrize("whole_planes", [True, False])
def test_every_storage_gives_the_same_windows(path, planar, storage, whole_planes, monkeypatch):
    if not whole_planes:
        monkeypatch.setattr("napari_texture_annotate.images.files._SMALL_PLANE", 0)
    array = noise(2, 3, 45, 70, dtype=np.uint16)
    stored = array if planar == "separate" else np.moveaxis(array, 1, -1)
    tifffile.imwrite(path, stored, photometric="rgb", planarconfig=planar, **storage)
    image = open_image(path)
    assert (image.shape, image.rgb, image.dtype) == ((2, 45, 70), True, np.uint16)
    window = image.read(1, slice(13, 45), slice(15, 66)).values
    np.testing.assert_array_equal(window, array[1, :, 13:45, 15:66])


@pytest.mark.parametrize(
    "shape", [(1, 500), (500, 1), (1, 1), (5, 40, 30), (40, 48, 7), (40, 30, 1)]
)
def test_a_bare_array_reads_as_it_would_in_memory(path, shape):
    array = noise(*shape)
    tifffile.imwrite(path, array, photometric="minisblack")
    np.testing.assert_array_equal(planes(open_image(path)), planes(open_image(array)))


def test_an_imagej_hyperstack(path):
    array = noise(2, 5, 3, 20, 30, dtype=np.float32)
    metadata = {"axes": "TZCYX", "unit": "\\u00B5m", "spacing": 0.4}
    tifffile.imwrite(path, array, imagej=True, resolution=(4, 10), metadata=metadata, byteorder=">")
    image = open_image(path)
    assert (image.axes, image.rgb, image.pixel_size, image.z_spacing) == (
        "TZYX",
        False,
        (0.1, 0.25),
        0.4,
    )
    np.testing.assert_array_equal(planes(image), array.reshape(10, 3, 20, 30))


def test_a_hyperstack_with_only_its_first_page_listed(path):
    array = noise(6, 20, 30)
    tifffile.imwrite(path, array, imagej=True, truncate=True, metadata={"axes": "ZYX"})
    np.testing.assert_array_equal(planes(open_image(path))[:, 0], array)


def test_ome_metadata_and_overrides(path):
    array = noise(2, 4, 20, 30)
    sizes = {"PhysicalSizeX": 500, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5}
    metadata = {"axes": "CZYX", "Channel": {"Name": ["DAPI", "Gefäß"]}, **sizes}
    tifffile.imwrite(path, array, ome=True, metadata=metadata, compression="zlib")
    image = open_image(path)
    assert (image.pixel_size, image.channel_names) == ((0.5, 0.5), ("DAPI", "Gefäß"))
    np.testing.assert_array_equal(planes(image), array.swapaxes(0, 1))
    other = open_image(path, axes="ZCYX", pixel_size=(2, 3))
    assert (other.planes, other.channels, other.pixel_size) == (2, 4, (2, 3))


@pytest.mark.parametrize(
    ("resolution", "unit", "expected"),
    [(72, "inch", None), (300, "inch", None), (1, "none", None), (2e4, "centimeter", (0.5, 0.5))],
)
def test_only_a_microscopes_resolution_is_a_pixel_size(path, resolution, unit, expected):
    tifffile.imwrite(path, noise(8, 8), resolution=(resolution,) * 2, resolutionunit=unit.upper())
    assert open_image(path).pixel_size == expected


@pytest.mark.parametrize(
    ("mode", "shown"), [("P", "RGB"), ("CMYK", "RGB"), ("YCbCr", "RGB"), ("1", "L")]
)
def test_colour_models_read_as_pillow_shows_them(path, mode, shown):
    picture = Pillow.fromarray(data.astronaut()[:64, 200:280]).convert(mode)
    picture.save(path)
    expected = np.atleast_3d(picture.convert(shown)) // (255 if mode == "1" else 1)
    np.testing.assert_allclose(planes(open_image(path))[0].transpose(1, 2, 0), expected, atol=1)


def test_min_is_white_is_dark_where_values_are_high(path):
    array = noise(8, 8)
    tifffile.imwrite(path, array, photometric="miniswhite")
    np.testing.assert_array_equal(planes(open_image(path))[0, 0], 255 - array)


def test_imagejs_lookup_table_leaves_the_measurements_alone(path):
    array, green = noise(8, 8), np.outer([0, 257, 0], np.arange(256)).astype(np.uint16)
    tifffile.imwrite(path, array, imagej=True, colormap=green)
    np.testing.assert_array_equal(planes(open_image(path))[0], array[None])


@pytest.mark.parametrize(("mode", "channels"), [("RGBA", 3), ("LA", 1)])
def test_alpha_is_no_channel(path, mode, channels):
    array = noise(8, 8, channels + 1)
    array[:2, :, -1] = 0
    Pillow.fromarray(array, mode).save(path)
    values, valid = open_image(path).read(0, ALL, ALL)
    assert (len(values), valid.sum()) == (channels, 48)


def test_four_measured_channels_are_not_taken_for_rgba(path):
    tifffile.imwrite(path, np.zeros((8, 8, 4), np.uint16), photometric="rgb")
    assert open_image(path).channels == 4


def write_slide(path, kind):
    levels = [data.astronaut()[::step, ::step] for step in (1, 2, 4)]
    options = {"tile": (64, 64), "compression": "zlib", "photometric": "rgb"}
    with tifffile.TiffWriter(path, ome=kind == "ome") as tiff:
        for number, level in enumerate(levels):
            if kind == "ome":
                role = {"subfiletype": 1} if number else {"subifds": 2}
            elif kind == "svs":
                role = {"description": "Aperio Image Library|MPP = 0.2520", "metadata": None}
            else:
                role = {"subfiletype": int(number > 0), "metadata": None}
            tiff.write(level, **options, **role)
            if kind == "svs" and number == 0:
                tiff.write(levels[2][::2, ::2], **role)
    return levels


@pytest.mark.parametrize("kind", ["ome", "svs", "plain"])
def test_pyramids(path, kind):
    levels = write_slide(path, kind)
    image = open_image(path)
    assert (image.lazy, image.sizes) == (True, ((512, 512), (256, 256), (128, 128)))
    assert image.pixel_size == ((0.252, 0.252) if kind == "svs" else None)
    for level, shown in zip(levels, image.display_levels(), strict=True):
        np.testing.assert_array_equal(shown, level)
    np.testing.assert_array_equal(image.overview(side=128).values.transpose(1, 2, 0), levels[2])


def test_jpeg_tiles_are_read_from_many_threads_and_leave_no_file_open(path):
    tifffile.imwrite(path, data.astronaut(), tile=(64, 64), compression="jpeg", photometric="rgb")
    image, expected = open_image(path), np.moveaxis(tifffile.imread(path), -1, 0)
    with ThreadPoolExecutor(8) as pool:
        rows = pool.map(lambda y: image.read(0, slice(y, y + 32), ALL).values, range(0, 512, 32))
    np.testing.assert_array_equal(np.concatenate(list(rows), axis=1), expected)
    assert str(path) not in [file.path for file in psutil.Process().open_files()]


def test_a_slide_is_read_tile_by_tile(path):
    side, tile = 51_200, noise(1024, 1024, 3)
    tiles = (tile if number in (0, 51) else None for number in range(50 * 50))
    options = {"tile": (1024, 1024), "compression": "zlib", "bigtiff": True}
    tifffile.imwrite(path, tiles, shape=(side, side, 3), dtype="u1", **options)
    window = open_image(path).read(0, slice(1000, 1100), slice(1024, 1100)).values
    assert not window[:, :24].any()
    np.testing.assert_array_equal(window[:, 24:].transpose(1, 2, 0), tile[:76, :76])


@pytest.mark.parametrize("kept", [0.001, 0.3, 0.9])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"imagej": True},
        {"ome": True},
        {"compression": "zlib"},
        {"metadata": None, "compression": "zlib"},
    ],
)
def test_a_truncated_file_is_an_error_and_never_zeros_or_fewer_planes(path, options, kept):
    tifffile.imwrite(path, noise(5, 64, 64), **options)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match=r"Cannot read .*08"):
        planes(open_image(path))


def test_planes_written_one_by_one_are_a_stack(path):
    array = noise(4, 20, 30)
    for plane in array:
        tifffile.imwrite(path, plane, append=True)
    np.testing.assert_array_equal(planes(open_image(path))[:, 0], array)
