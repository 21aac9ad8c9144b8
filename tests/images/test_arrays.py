import pickle

import dask.array as da
import numpy as np
import pytest
import zarr

from napari_texture_annotate import InputError
from napari_texture_annotate.images import open_image, stack_channels

ALL = slice(None)


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(1, 200, shape).astype(dtype)


@pytest.mark.parametrize(
    ("shape", "axes", "channels", "planes"),
    [
        ((64, 64), "YX", 1, 1),
        ((1, 500), "YX", 1, 1),
        ((64, 64, 1), "YX", 1, 1),
        ((1, 64, 64), "ZYX", 1, 1),
        ((3, 64, 64), "ZYX", 1, 3),
        ((64, 64, 3), "YX", 3, 1),
        ((64, 64, 7), "YX", 7, 1),
        ((5, 64, 64, 3), "ZYX", 3, 5),
        ((2, 5, 64, 64), "TZYX", 1, 10),
        ((2, 3, 5, 64, 64), "TZYX", 3, 10),
        ((1, 1, 5, 1, 64, 64), "ZYX", 1, 5),
    ],
)
def test_axes_are_guessed_from_the_shape(shape, axes, channels, planes):
    image = open_image(noise(*shape))
    assert (image.axes, image.channels, image.planes) == (axes, channels, planes)


@pytest.mark.parametrize("axes", ["TZCYX", "CZTYX", "YXZCT", "XCYTZ"])
def test_any_order_of_axes_reads_the_right_plane(axes):
    canonical = noise(2, 3, 4, 10, 12)
    image = open_image(np.einsum(f"TZCYX->{axes}", canonical), axes=axes)
    planes = np.einsum(f"TZCYX->{image.plane_axes}CYX", canonical).reshape(6, 4, 10, 12)
    for plane in range(6):
        window = image.read(plane, slice(2, 9), slice(1, 7)).values
        np.testing.assert_array_equal(window, planes[plane, :, 2:9, 1:7])
    labels = np.einsum(f"TZCYX->{image.axes}C", canonical)
    np.testing.assert_array_equal(image.to_planes(labels[..., 0]), planes[:, 0])
    np.testing.assert_array_equal(image.display_levels()[0], labels)


def test_length_one_axes_need_not_be_named():
    for shape in (1, 64, 48), (64, 48, 1):
        assert open_image(noise(*shape), axes="YX").shape == (64, 48)
    assert open_image(noise(64, 48)).to_planes(noise(1, 64, 48, 1)).shape == (1, 64, 48)


def test_a_mismatch_names_both_layouts():
    with pytest.raises(InputError, match=r"'a'.*\(3, 64, 64\).*ZYX.*TCYX"):
        open_image(noise(3, 64, 64), name="a", axes="TCYX")
    with pytest.raises(InputError, match=r"\(48, 64\).*\(64, 48\)"):
        open_image(noise(64, 48)).to_planes(noise(48, 64))


def test_an_array_is_copied_once_and_then_read_as_views():
    array = noise(32, 32, 3)
    image = open_image(array)
    before, array[:] = array.copy(), 0
    first, second = (image.read(0, ALL, ALL).values for _ in range(2))
    np.testing.assert_array_equal(first, np.moveaxis(before, -1, 0))
    assert np.shares_memory(first, second)
    assert not first.flags.writeable


def test_transparent_nan_and_infinite_pixels_are_invalid():
    rgba = noise(8, 8, 4)
    rgba[0, :, 3] = 0
    values, valid = open_image(rgba).read(0, ALL, ALL)
    assert values.shape == (3, 8, 8)
    np.testing.assert_array_equal(valid, rgba[..., 3] > 0)
    assert open_image(rgba, axes="YXC").channels == 4
    floats = noise(8, 8, dtype=float)
    floats[1, 2], floats[3, 4] = np.nan, -np.inf
    np.testing.assert_array_equal(open_image(floats).read(0, ALL, ALL).valid, np.isfinite(floats))
    assert open_image(floats).read(0, slice(4, 8), ALL).valid is None


@pytest.mark.parametrize(("given", "read"), [(">u2", "uint16"), (bool, "uint8"), ("f2", "float32")])
def test_awkward_types_are_made_plain(given, read):
    array = noise(8, 8, dtype=given)
    values = open_image(array).read(0, ALL, ALL).values
    assert values.dtype == read
    np.testing.assert_array_equal(values[0], array)


def test_identity_follows_content_and_the_version_follows_the_reading():
    array = noise(2, 16, 16)
    image = open_image(array, name="a", axes="CYX")
    assert image.version == open_image(array.copy(), name="b", axes="CYX").version
    others = [open_image(image, channels=[1]), open_image(image, axes="ZYX")]
    assert {other.fingerprint for other in others} == {image.fingerprint}
    assert len({each.version for each in (image, *others)}) == 3
    array[1, 15, 15] += 1
    assert open_image(array, axes="CYX").fingerprint != image.fingerprint
    assert open_image(da.from_array(array)).version is None


def test_channels_are_stacked_and_chosen():
    arrays = noise(3, 4, 20, 24)
    parts = [open_image(array, name=name) for array, name in zip(arrays, "abc", strict=True)]
    image = open_image(stack_channels(parts, "all"), channels=["c", 0])
    assert (image.channel_names, image.shape) == (("c", "a"), (4, 20, 24))
    np.testing.assert_array_equal(image.read(2, ALL, ALL).values, arrays[[2, 0], 2])
    with pytest.raises(InputError, match="cannot be channels"):
        stack_channels([arrays[0], arrays[1, :2]], "bad")


def test_a_lazy_giant_is_read_only_where_asked():
    computed = []

    def chunk(block_id):
        computed.append(block_id)
        return np.full((1000, 1000), sum(block_id), np.uint8)

    giant = da.map_blocks(chunk, chunks=((1000,) * 100,) * 2, meta=np.empty((0, 0), np.uint8))
    image = open_image(giant)
    assert (image.lazy, image.shape, computed) == (True, (100_000, 100_000), [])
    window = image.read(0, slice(49_990, 50_010), slice(3000, 3001)).values
    assert window.ravel().tolist() == [52] * 10 + [53] * 10
    overview = image.overview().values[0]
    assert overview.shape == (256, 256)
    assert overview[0, 0] < overview[128, 128] < overview[-1, -1]
    assert image.display_levels()[0].shape == image.shape
    assert len(computed) < 100


def test_zarr_and_broadcast_arrays_stay_lazy():
    empty = zarr.zeros((100_000, 100_000), chunks=(512, 512), dtype="u1")
    for giant in empty, np.broadcast_to(np.uint8(0), empty.shape):
        image = open_image(giant)
        assert image.lazy
        assert not image.read(0, slice(0, 10), slice(0, 10), (25_000, 25_000)).values.any()


def test_an_image_can_be_sent_to_another_process():
    image = open_image(noise(8, 8), pixel_size=0.5)
    copy = pickle.loads(pickle.dumps(image))
    assert (copy.version, copy.pixel_size) == (image.version, (0.5, 0.5))


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (np.zeros(5), {}, "two axes"),
        (np.zeros((0, 5)), {}, "no pixels"),
        (np.zeros((5, 5), complex), {}, "real numbers"),
        (np.zeros((5, 5), object), {}, "real numbers"),
        (np.zeros((8,) * 6, np.uint8), {}, "at most the axes"),
        (np.zeros((257, 4, 4)), {"axes": "CYX"}, "257 channels; the limit is 256"),
        (np.zeros((5, 5)), {"axes": "YY"}, "written like"),
        (np.zeros((5, 5)), {"pixel_size": (1, 0)}, "above 0"),
        (np.zeros((5, 5)), {"channels": [1]}, "channels 0 to 0"),
        (np.zeros((5, 5)), {"channels": []}, "At least one"),
        ([np.zeros((5, 5))] * 2, {}, "pyramid"),
        (None, {}, "a path or an array"),
    ],
)
def test_bad_input_is_named(source, options, cause):
    with pytest.raises(InputError, match=cause):
        open_image(source, **options)
