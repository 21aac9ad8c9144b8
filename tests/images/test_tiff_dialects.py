"""What instruments and programs write into TIFFs besides pixels."""

import struct
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from image_writers import noise, planes, write_micro_manager, write_ome_set
from PIL import Image as Pillow
from PIL import ImageDraw

from napari_texture_annotate import InputError
from napari_texture_annotate.images import Image, find_images, open_image, open_images
from napari_texture_annotate.images.files import FileSource
from napari_texture_annotate.images.header import Header
from napari_texture_annotate.images.identity import fingerprint_of, stamp_of

ALL = slice(None)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


def text_tag(code, text):
    return [(code, "s", 0, text, True)]


def near_grey_palette():
    palette = np.tile(np.arange(256), (3, 1))
    palette[:, [1, 2, 200]] = 255 * np.eye(3)
    return palette


@pytest.mark.parametrize(
    ("unit", "resolution", "expected"),
    [
        ("inch", 72, None),
        ("inch", 300, None),
        ("cm", 72 / 2.54, None),
        ("inch", 50800, 0.5),
        ("mm", 2, 500),
    ],
)
def test_imagejs_dots_per_inch_are_no_pixel_size(path, unit, resolution, expected):
    options = {"resolution": (resolution,) * 2, "metadata": {"unit": unit, "axes": "ZYX"}}
    tifffile.imwrite(path, noise(2, 8, 8), imagej=True, **options)
    image = open_image(path)
    assert image.pixel_size == (expected and (expected, expected))
    assert bool(image.z_spacing) == bool(expected)


@pytest.mark.parametrize(
    ("labels", "kept"),
    [(["DAPI", "GFP"], True), (["c:1/2 - a", "c:2/2 - a"], False), (["a1.tif", "a2.tif"], False)],
)
def test_imagejs_labels_name_channels_unless_they_name_files(path, labels, kept):
    tifffile.imwrite(path, noise(2, 8, 8), imagej=True, metadata={"Labels": labels})
    assert open_image(path).header.channel_names == (tuple(labels) if kept else ())


@pytest.mark.parametrize(
    ("dialect", "metadata"),
    [
        ("imagej", {"finterval": 90}),
        ("imagej", {"finterval": 1.5, "tunit": "min"}),
        ("ome", {"TimeIncrement": 90000, "TimeIncrementUnit": "ms"}),
    ],
)
def test_the_time_step(path, dialect, metadata):
    tifffile.imwrite(path, noise(2, 8, 8), metadata={"axes": "TYX", **metadata}, **{dialect: True})
    assert open_image(path).time_step == 90


@pytest.mark.parametrize("files", ["one", "one a position", "split by time"])
def test_micro_manager_positions_are_images(tmp_path, files):
    array = noise(4, 2, 8, 9, dtype=np.uint16)
    parts = {}
    for time, position in np.ndindex(4, 2):
        part = {"one": 0, "one a position": position, "split by time": time // 2}[files]
        parts.setdefault(part, {})[time, position] = array[time, position]
    for part, frames in parts.items():
        write_micro_manager(tmp_path / f"run_MMStack_{part}.ome.tif", frames, 2, 4)
    images = [image for path in find_images(tmp_path) for image in open_images(path)]
    for image, expected in zip(images, array.swapaxes(0, 1), strict=True):
        assert (image.axes, image.pixel_size, image.time_step) == ("TYX", (5.2, 5.2), 5)
        np.testing.assert_array_equal(planes(image)[:, 0], expected)


def test_a_run_that_was_stopped_has_no_planes_of_zeros(tmp_path):
    array = noise(3, 2, 8, 9, dtype=np.uint16)
    frames = {place: array[place] for place in list(np.ndindex(3, 2))[:-1]}
    path = write_micro_manager(tmp_path / "run_MMStack.ome.tif", frames, 2, 10)
    assert [image.planes for image in open_images(path)] == [3, 2]


@pytest.mark.parametrize("companion", [False, True])
def test_a_set_of_ome_files_is_one_image(tmp_path, companion):
    files = write_ome_set(tmp_path, volume := noise(3, 8, 9), companion)
    assert find_images(tmp_path) == find_images(files[::-1]) == files[:1]
    for source in tmp_path, *tmp_path.iterdir():
        image = open_image(source)
        assert (image.path, image.pixel_size) == (files[0], None)
        np.testing.assert_array_equal(planes(image)[:, 0], volume)
    files[2].unlink()
    with pytest.raises(InputError, match=r"companion files part2\.ome\.tif"):
        open_image(files[0])


def test_a_missing_companion_file_is_named(tmp_path):
    files = write_ome_set(tmp_path, noise(3, 8, 9), companion=True)
    (tmp_path / "set.companion.ome").unlink()
    with pytest.raises(InputError, match=r"set\.companion\.ome"):
        open_image(files[1])


def test_four_dyes_are_four_channels_when_the_axes_say_so(path):
    array = noise(8, 8, 4) // 60
    tifffile.imwrite(path, array, photometric="rgb")
    values, valid = open_image(path, axes="YXC").read(0, ALL, ALL)
    np.testing.assert_array_equal(values, np.moveaxis(array, -1, 0))
    assert valid is None
    Pillow.fromarray(array).save(path)
    assert open_image(path, axes="YXC").channels == 3


@pytest.mark.parametrize("bar", ["[Image]\r\nResolutionY=40", "[PrivateFei]\r\nDatabarHeight=8"])
def test_feis_pixel_size_and_data_bar(path, bar):
    text = f"[Scan]\r\nPixelWidth=2.5e-009\r\nPixelHeight=2.5e-009\r\n{bar}\r\n"
    tifffile.imwrite(path, noise(48, 64), extratags=text_tag(34682, text), metadata=None)
    image = open_image(path)
    assert (image.pixel_size, image.may_have_gaps) == ((0.0025, 0.0025), True)
    assert image.read(0, ALL, ALL).valid.sum(axis=1).tolist() == [64] * 40 + [0] * 8
    assert image.read(0, ALL, ALL, (24, 32)).valid[:, 0].tolist() == [True] * 20 + [False] * 4


@pytest.mark.parametrize("bottom", ["sample", "vacuum", "bar"])
@pytest.mark.parametrize(
    "text",
    [
        "AP_IMAGE_PIXEL_SIZE\r\nImage Pixel Size = 20.0 nm",
        "AP_PIXEL_SIZE\r\nPixel Size = 40 nm\r\nDP_IMAGE_STORE\r\nStore resolution = 2048 * 1536",
    ],
)
def test_zeisss_pixel_size_and_data_bar(path, text, bottom):
    picture = Pillow.fromarray(noise(200, 256))
    draw = ImageDraw.Draw(picture)
    draw.fontmode = "1"
    if bottom != "sample":
        draw.rectangle((2, 170, 253, 196), 255 * (bottom == "bar"), outline=0)
    if bottom == "bar":
        draw.text((10, 178), "EHT = 5.00 kV   WD = 4.1 mm", 0)
    tags = text_tag(34118, f"0\r\n{text}\r\n")
    tifffile.imwrite(path, np.asarray(picture), extratags=tags, metadata=None)
    image = open_image(path)
    assert (image.pixel_size, image.header.data_bar) == ((0.02, 0.02), 30 * (bottom == "bar"))


def test_qptiff_channels_are_named_by_marker_or_dye(path):
    array = noise(2, 32, 32)
    with tifffile.TiffWriter(path) as tiff:
        names = "<Name>DAPI</Name>", "<Name>Cy5</Name><Biomarker>CD8</Biomarker>"
        for plane, name in zip(array, names, strict=True):
            xml = f'<?xml version="1.0" encoding="utf-16"?><Description>{name}</Description>'
            size = {"resolution": (2e4, 2e4), "resolutionunit": "CENTIMETER"}
            tiff.write(plane, description=xml, software="PerkinElmer-QPI", metadata=None, **size)
    image = open_image(path)
    assert (image.channel_names, image.pixel_size) == (("DAPI", "CD8"), (0.5, 0.5))


def test_scn_gives_the_scan_and_not_the_overview(tmp_path):
    def described(page, side, length):
        return (
            f'<image name="{page}"><pixels sizeX="{side}" sizeY="{side}"><dimension sizeX="{side}" '
            f'sizeY="{side}" r="0" ifd="{page}"/></pixels><view sizeX="{length}" sizeY="{length}"/>'
            "</image>"
        )

    xml = (
        '<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01"><collection sizeX="9000000" '
        f'sizeY="9000000">{described(0, 48, 9000000)}{described(1, 32, 16000)}</collection></scn>'
    )
    with tifffile.TiffWriter(tmp_path / "a.scn", bigtiff=True) as tiff:
        tiff.write(noise(48, 48, 3), description=xml, tile=(16, 16), metadata=None)
        tiff.write(noise(32, 32, 3), tile=(16, 16), metadata=None)
    image = open_image(*find_images(tmp_path))
    assert (image.shape, image.pixel_size) == ((32, 32), (0.5, 0.5))


def test_ndpi_gives_the_scan_and_not_the_macro(path):
    with tifffile.TiffWriter(path) as tiff:
        for shape, magnification in ((64, 96), 20), ((32, 48), 10), ((40, 70), -1), ((30, 70), -2):
            tags = [(65420, "I", 1, 1), (65421, "f", 1, magnification), (271, "s", 0, "Hamamatsu")]
            size = {"resolution": (2e4, 2e4), "resolutionunit": "CENTIMETER"}
            tiff.write(noise(*shape, 3), extratags=tags, tile=(16, 16), metadata=None, **size)
    image = open_image(path)
    assert (image.sizes, image.pixel_size) == (((64, 96), (32, 48)), (0.5, 0.5))


def test_stk_with_its_calibration(tmp_path):
    array, at = noise(3, 8, 9, dtype=np.uint16), 8
    extras = struct.pack("<4I", 1, 4, 1, 2) + struct.pack("<I4s", 3, b"um\0\0")
    first = struct.pack("<8I", 3, 1, 4, at, 5, at + 8, 6, at + 16)
    second = struct.pack("<6I", 3, 2, 2450000, 0, 2450000, 0) * 3
    uic1, uic2, pixels = np.cumsum([at + len(extras), len(first), len(second)]).tolist()
    plain = {256: 9, 257: 8, 258: 16, 259: 1, 262: 1, 273: pixels, 278: 8, 279: 144}
    tags = [(code, 4, 1, value) for code, value in plain.items()]
    tags += [(33628, 4, 4, uic1), (33629, 5, 3, uic2)]
    page = struct.pack("<H", len(tags)) + b"".join(struct.pack("<HHII", *tag) for tag in tags)
    start = b"II*\0" + struct.pack("<I", pixels + array.nbytes)
    content = start + extras + first + second + array.tobytes() + page + bytes(4)
    (tmp_path / "a.stk").write_bytes(content)
    image = open_image(*find_images(tmp_path))
    assert (image.pixel_size, image.z_spacing) == ((0.5, 0.25), 1.5)
    np.testing.assert_array_equal(planes(image)[:, 0], array)


@pytest.mark.parametrize("suffix", [".tif", ".png", ".bmp"])
def test_a_grey_ramp_that_reserves_a_few_colours_is_grey(tmp_path, suffix):
    picture = Pillow.frombytes("P", (16, 16), bytes(range(256)))
    picture.putpalette(near_grey_palette().T.astype(np.uint8).tobytes())
    picture.save(path := tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(planes(open_image(path)), np.arange(256).reshape(1, 1, 16, 16))


@pytest.mark.parametrize("preview_first", [True, False])
@pytest.mark.parametrize("side", [16, 32, 200])
def test_an_rgb_preview_beside_deeper_data_is_passed_over(path, preview_first, side):
    pages = [noise(side, side, 3), noise(32, 32, dtype=np.uint16)]
    for page in pages[:: 1 if preview_first else -1]:
        tifffile.imwrite(path, page, append=True, metadata=None)
    np.testing.assert_array_equal(planes(open_image(path))[0, 0], pages[1])


@pytest.mark.parametrize(
    ("dtype", "gap", "tag"),
    [
        ("i2", -9999, "-9999"),
        ("u1", 0, "0"),
        ("f4", -99.9, "-99.9"),
        ("f4", np.finfo("f4").min, "-3.4028234663852886e+38"),
        ("f4", -3.4e38, None),
        ("f8", 9.97e36, None),
    ],
)
def test_no_data_is_outside_the_image(path, dtype, gap, tag):
    array = noise(16, 16, dtype=dtype)
    array[:4] = gap
    tifffile.imwrite(path, array, extratags=text_tag(42113, tag) if tag else [])
    image = open_image(path)
    assert image.may_have_gaps
    assert image.read(0, ALL, ALL).valid[:, 0].tolist() == [False] * 4 + [True] * 12
    values, valid = image.read(0, ALL, ALL, (7, 7))
    assert 1 <= values[:, valid].min() <= values[:, valid].max() <= 120


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_is_turned_as_a_png_is(path, monkeypatch, orientation):
    monkeypatch.setattr("napari_texture_annotate.images.files._SMALL_PLANE", 0)
    array, exif = noise(40, 56, 3), Pillow.Exif()
    exif[274] = orientation
    Pillow.fromarray(array).save(path.with_suffix(".png"), exif=exif)
    size = {"resolution": (1e4, 2e4), "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(path, array, tile=(16, 16), extratags=[(274, "H", 1, orientation)], **size)
    image, expected = open_image(path), planes(open_image(path.with_suffix(".png")))[0]
    assert image.pixel_size == ((1, 0.5) if orientation > 4 else (0.5, 1))
    window = image.read(0, slice(3, 37), slice(5, 22)).values
    np.testing.assert_array_equal(window, expected[:, 3:37, 5:22])


def as_stored(path, shape, axes, dtype="|u1", **fields):
    """Return the image that a project of format version 1 holds, with its header of that time."""
    header = Header((shape,), axes, dtype, **fields)
    return Image("a", FileSource(path, header, fingerprint_of(path), stamp_of(path)), header)


def test_older_projects_keep_the_pixels_that_their_examples_were_drawn_on(tmp_path):
    square = noise(8, 8)
    tifffile.imwrite(path := tmp_path / "turned.tif", square, extratags=[(274, "H", 1, 6)])
    np.testing.assert_array_equal(planes(as_stored(path, (1, 1, 8, 8, 1), "..YX."))[0, 0], square)

    colours = near_grey_palette().astype(np.uint16)
    tifffile.imwrite(path := tmp_path / "palette.tif", square, colormap=colours * 257)
    image = as_stored(path, (1, 1, 8, 8, 3), "..YXS")
    np.testing.assert_array_equal(planes(image)[0], colours[:, square])

    _, path, _ = write_ome_set(tmp_path, volume := noise(3, 8, 9), companion=True)
    np.testing.assert_array_equal(
        planes(as_stored(path, (1, 1, 8, 9, 1), "..YX."))[0, 0], volume[1]
    )

    array = noise(3, 2, 8, 9, dtype=np.uint16)
    frames = {place: array[place] for place in np.ndindex(3, 2)}
    path = write_micro_manager(tmp_path / "run_MMStack.ome.tif", frames, 2, 3)
    image = as_stored(path, (3, 2, 1, 1, 8, 9, 1), "TZ..YX.", "<u2")
    np.testing.assert_array_equal(planes(image), array.reshape(6, 1, 8, 9))


def test_an_older_projects_turned_png_stays_turned(tmp_path):
    exif = Pillow.Exif()
    exif[274] = 6
    Pillow.fromarray(array := noise(8, 9)).save(path := tmp_path / "a.png", exif=exif)
    header = replace(open_image(path).header, orientation=1)
    image = as_stored(path, header.shapes[0], header.axes)
    np.testing.assert_array_equal(planes(image)[0, 0], np.rot90(array, -1))
