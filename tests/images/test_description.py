import warnings

import numpy as np
import pytest
import tifffile
from PIL import Image as Pillow
from skimage import data

from napari_texture_annotate import InputError
from napari_texture_annotate.images import Description, MismatchWarning, open_image
from napari_texture_annotate.images.description import joining

ALL = slice(None)
PICTURE = data.camera()[100:260, 150:300]
DYES = {"CK": PICTURE, "CD45": PICTURE // 2, "DAPI": PICTURE[::-1], "FITC": PICTURE // 3}
FORMS = {
    "bytes": lambda a: a,
    "times 257": lambda a: a.astype(np.uint16) * 257,
    "times 256": lambda a: a.astype(np.uint16) * 256,
    "single fractions": lambda a: a.astype(np.float32) / 255,
    "double fractions": lambda a: a / 255,
}

pytestmark = pytest.mark.filterwarnings("error")


def values(image):
    return image.read(0, ALL, ALL).values


@pytest.fixture
def write(tmp_path):
    def write(array=None, names=None, size=None):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.ome.tif"
        array = np.stack([DYES[name] for name in names]) if array is None else array
        metadata = {"axes": "CYX"[-array.ndim :]}
        metadata |= {"Channel": {"Name": names}} if names else {}
        metadata |= {"PhysicalSizeX": size, "PhysicalSizeY": size} if size else {}
        tifffile.imwrite(path, array, photometric="minisblack", metadata=metadata)
        return path

    return write


@pytest.mark.parametrize("names", [["CD45", "CK", "DAPI"], ["FITC", "DAPI", "CD45", "CK"]])
def test_named_channels_are_matched_by_name(write, names):
    own = open_image(write(names=["CK", "CD45", "DAPI"]))
    description, new = Description.of([own]), open_image(write(names=names))
    once = description.adapt(new)
    for image in once, description.adapt(once), *joining([new], [own]), joining([own, new], [])[1]:
        np.testing.assert_array_equal(values(image), values(own))


def test_other_names_are_refused_until_the_channels_are_given(write):
    description = Description.of([open_image(write(names=["CK", "DAPI"]))])
    path = write(names=["DAPI", "FITC"])
    with pytest.raises(InputError, match=r"DAPI, FITC, but those of the model are CK, DAPI"):
        description.adapt(open_image(path))
    for channels in [1, 0], [0, 1]:
        image = description.adapt(open_image(path, channels=channels))
        assert image.channel_names == tuple(["DAPI", "FITC"][at] for at in channels)


@pytest.mark.parametrize("names", [None, ["Ch1", "Ch2"], ["Channel:0:0", "Channel:0:1"], ["a"] * 2])
def test_channels_without_telling_names_go_by_their_order(write, names):
    named = open_image(write(names=["CK", "DAPI"]))
    plain = open_image(write(values(named), names))
    assert Description.of([named]).adapt(plain) is plain
    assert Description.of([plain]).adapt(named) is named


def test_a_reordered_file_passes_no_order_on_to_unnamed_ones(write):
    own, swapped = (open_image(write(names=n)) for n in (["CK", "DAPI"], ["DAPI", "CK"]))
    plain = open_image(values(own), axes="CYX")
    assert Description.of(joining([swapped], [own])).adapt(plain) is plain


def test_new_files_are_read_with_the_own_files_pixel_size(write):
    path = write(PICTURE, size=6.45)
    description = Description.of([open_image(path, pixel_size=0.645)])
    assert description.adapt(open_image(path)).pixel_size == (0.645, 0.645)
    assert description.adapt(open_image(path, pixel_size=6.45)).pixel_size == (6.45, 6.45)
    assert description.adapt(open_image(write(PICTURE, size=0.645))).pixel_size == (0.645, 0.645)
    with pytest.raises(InputError, match=r"3\.2 µm, .* said 6\.45 µm and were read as 0\.645 µm"):
        description.adapt(open_image(write(PICTURE, size=3.2)))


def test_a_supplied_pixel_size_yields_to_a_files_own(write):
    description = Description.of([open_image(write(PICTURE), pixel_size=0.5)])
    assert description.adapt(open_image(write(PICTURE))).pixel_size == (0.5, 0.5)
    assert description.adapt(open_image(write(PICTURE, size=2))).pixel_size == (2, 2)


def test_sizes_that_differ_from_image_to_image_are_not_passed_on():
    own = [open_image(PICTURE, pixel_size=size) for size in (0.5, 1)]
    assert joining([open_image(PICTURE)], own)[0].pixel_size is None


@pytest.mark.parametrize("axes", ["CYX", "YXC"])
def test_new_files_are_read_with_the_own_files_axes_and_channels(tmp_path, axes):
    stack = np.stack(list(DYES.values()), axis=axes.index("C"))
    colours = "rgb" if axes == "YXC" else "minisblack"
    tifffile.imwrite(path := tmp_path / "a.tif", stack, photometric=colours)
    for source in path, stack:
        description = Description.of([open_image(source, axes=axes, channels=[3, 0])])
        image = description.adapt(open_image(source))
        np.testing.assert_array_equal(values(image), [DYES["FITC"], DYES["CK"]])
        assert image.read(0, ALL, ALL).valid is None


def test_other_axes_are_refused_with_both_layouts():
    stack = np.stack([PICTURE] * 3)
    description = Description.of([open_image(stack, axes="CYX")])
    with pytest.raises(InputError, match=r"ZYX with 1 channel.* 3 \(CYX\)"):
        description.adapt(open_image(stack, axes="ZYX"))


@pytest.mark.parametrize("own", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("other", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("dimming", [1, 10])
def test_the_same_picture_in_another_type_gets_the_own_range(own, other, dimming):
    description = Description.of([open_image(own(PICTURE))])
    picture = PICTURE // dimming
    image = description.adapt(description.adapt(open_image(other(picture))))
    np.testing.assert_allclose(values(image)[0], own(picture), rtol=0.004)


@pytest.mark.parametrize(
    ("dtype", "white"), [(np.uint16, 65535), (np.uint16, 255), (float, 1), (float, 255)]
)
def test_a_finer_picture_that_fills_its_range_is_brought_to_bytes(dtype, white):
    fine = (PICTURE + np.random.default_rng(0).uniform(0, 0.4, PICTURE.shape)).clip(0, 255)
    image = open_image((fine * white / 255).astype(dtype))
    adapted = values(Description.of([open_image(PICTURE)]).adapt(image))[0]
    np.testing.assert_allclose(adapted, PICTURE, atol=0.5)


def test_twelve_bits_against_eight_is_refused_by_a_model_and_named_by_a_project():
    own, deep = open_image(PICTURE), open_image(PICTURE.astype(np.uint16) * 16 + 1)
    both_ranges = r"uint16 values from \d+ to 40\d\d, .* uint8 values from \d+ to 25\d"
    with pytest.raises(InputError, match=both_ranges):
        Description.of([own]).adapt(deep)
    with pytest.warns(MismatchWarning, match=both_ranges):
        assert joining([deep], [own]) == [deep]


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.float32])
def test_dim_bright_and_blank_fields_are_left_as_they_are(dtype):
    rng = np.random.default_rng(0)
    fields = [rng.poisson(PICTURE * gain + 100) for gain in (0, 0.1, 10.0, 200.0)]
    fields = [*fields, np.zeros_like(PICTURE), np.full(PICTURE.shape, 65535)]
    for own in fields:
        description = Description.of([open_image(own.astype(np.uint16))])
        for field in fields:
            image = open_image(field.astype(dtype))
            assert description.adapt(image) is image


def test_floats_of_one_kind_are_never_scaled():
    rng = np.random.default_rng(0)
    bright, blank = PICTURE + rng.normal(0, 0.2, PICTURE.shape), rng.normal(0, 0.2, PICTURE.shape)
    description, image = Description.of([open_image(bright)]), open_image(blank)
    assert description.adapt(image) is image
    with pytest.raises(InputError, match="nothing says how the two compare"):
        description.adapt(open_image(bright.clip(0) / bright.max()))


def test_gaps_stay_gaps_in_another_type():
    fractions = PICTURE / 255
    fractions[:5] = np.nan
    image = Description.of([open_image(PICTURE)]).adapt(open_image(fractions))
    assert (image.dtype, image.may_have_gaps) == (np.uint8, True)
    np.testing.assert_array_equal(image.read(0, ALL, ALL).valid, ~np.isnan(fractions))


def test_grey_and_rgb_stand_in_for_each_other(tmp_path):
    Pillow.fromarray(PICTURE).save(path := tmp_path / "a.png")
    grey, colour = open_image(path), open_image(data.astronaut()[:64, :64])
    assert Description.of([colour]).adapt(grey).rgb
    adapted = Description.of([grey]).adapt(open_image(np.dstack([PICTURE] * 3)))
    np.testing.assert_array_equal(values(adapted), PICTURE[None])
    with pytest.raises(InputError, match="3 channel"):
        Description.of([grey]).adapt(colour)


def test_a_model_without_a_pixel_size_names_each_size_that_it_meets():
    description = Description.of([open_image(PICTURE)])
    with warnings.catch_warnings(record=True, action="default") as caught:
        for size in 0.5, 0.5, None, 2:
            description.adapt(open_image(PICTURE, pixel_size=size))
    half, two = (str(each.message) for each in caught)
    assert "no pixel size, so those with pixels of 0.5 µm" in half
    assert "2 µm" in two
