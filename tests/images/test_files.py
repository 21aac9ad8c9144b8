import os
import shutil
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import zarr
from PIL import ExifTags, ImageOps
from PIL import Image as Pillow

from napari_texture_annotate import InputError
from napari_texture_annotate.images import find_images, match_channels, open_image
from napari_texture_annotate.images.formats import picture

ALL = slice(None)


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(1, np.iinfo(dtype).max, shape).astype(dtype)


def shown(image, plane=0):
    return np.moveaxis(image.read(plane, ALL, ALL).values, 0, -1)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize(("samples", "channels"), [(1, 1), (2, 1), (3, 3), (4, 3)])
def test_png_keeps_all_its_bits_and_alpha_is_no_channel(tmp_path, dtype, samples, channels):
    array = noise(10, 12, samples, dtype=dtype)
    array[0, :, channels:] = 0
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(array))
    image = open_image(tmp_path / "a.png")
    np.testing.assert_array_equal(shown(image), array[..., :channels], strict=True)
    valid = image.read(0, ALL, ALL).valid
    assert valid is None if samples == channels else valid.sum() == 9 * 12


@pytest.mark.parametrize("suffix", [".png", ".gif", ".bmp"])
def test_a_palette_gives_its_colours(tmp_path, suffix):
    indexed = Pillow.fromarray(noise(20, 20, 3)).quantize(16)
    indexed.save(path := tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(shown(open_image(path)), indexed.convert("RGB"))


@pytest.mark.parametrize("mode", ["P", "L"])
def test_a_transparent_index_is_outside_the_image(tmp_path, mode):
    array = noise(20, 20) % 4
    indexed = Pillow.frombytes(mode, (20, 20), array.tobytes())
    if mode == "P":
        indexed.putpalette(noise(12).tobytes())
    indexed.save(tmp_path / "a.png", transparency=2)
    np.testing.assert_array_equal(
        open_image(tmp_path / "a.png").read(0, ALL, ALL).valid, array != 2
    )


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(tmp_path, suffix, orientation):
    exif = Pillow.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Pillow.fromarray(noise(16, 24, 3)).save(path := tmp_path / f"a{suffix}", exif=exif)
    with Pillow.open(path) as stored:
        np.testing.assert_array_equal(shown(open_image(path)), ImageOps.exif_transpose(stored))


def test_cmyk_and_a_wrong_suffix(tmp_path):
    Pillow.new("CMYK", (16, 16), (255, 0, 0, 0)).save(tmp_path / "a.tif", "JPEG")
    np.testing.assert_allclose(shown(open_image(tmp_path / "a.tif"))[8, 8], (0, 255, 255), atol=2)


def test_a_grey_photo_joins_colour_ones(tmp_path):
    Pillow.fromarray(grey := noise(8, 8)).save(tmp_path / "a.png")
    image = match_channels(open_image(tmp_path / "a.png"), rgb=True)
    assert image.rgb
    np.testing.assert_array_equal(shown(image), np.dstack([grey] * 3))
    assert match_channels(open_image(grey), rgb=True).channels == 1


def test_opening_decodes_nothing_and_tiles_decode_once(tmp_path, monkeypatch):
    decoded, read = [], picture.Reader.read
    monkeypatch.setattr(picture.Reader, "read", lambda *args: decoded.append(1) or read(*args))
    Pillow.fromarray(noise(64, 64)).save(tmp_path / "a.png")
    image = open_image(tmp_path / "a.png")
    assert not decoded
    for top in range(0, 64, 8):
        image.read(0, slice(top, top + 8), ALL)
    assert len(decoded) == 1


def test_identity_is_content_and_a_change_is_noticed(tmp_path):
    Pillow.fromarray(noise(8, 8)).save(path := tmp_path / "a.png")
    image, copy = open_image(path), open_image(shutil.copy(path, tmp_path / "b.png"))
    assert (image.fingerprint, image.version) == (copy.fingerprint, copy.version)
    Pillow.fromarray(noise(8, 8).T).save(path)
    assert open_image(path).version != image.version
    with pytest.raises(InputError, match="has changed"):
        shown(image)


def test_a_plane_past_the_limit_is_refused_by_its_header(tmp_path):
    Pillow.new("L", (1, 1)).save(path := tmp_path / "a.png")
    stored = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 30_000, 30_000) + stored[24:29]
    path.write_bytes(stored[:12] + header + zlib.crc32(header).to_bytes(4) + stored[33:])
    with pytest.raises(InputError, match="the limit is 400,000,000"):
        open_image(path)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.mp4", "a.txt"])
@pytest.mark.parametrize("content", [b"", b"no image at all", None])
def test_a_bad_file_is_named(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"Cannot read .*{name}"):
        open_image(tmp_path / name)


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_a_truncated_picture_fails_when_read(tmp_path, suffix):
    Pillow.fromarray(noise(128, 128, 3)).save(path := tmp_path / f"a{suffix}")
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="truncated"):
        shown(open_image(path))


def write_ome_zarr(path, array, version):
    axes = [{"name": "t", "type": "time"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "nanometer"} for name in "zyx"]
    datasets = [
        {
            "path": f"s{n}",
            "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 500, 50 * n, 100 * n]}],
        }
        for n in (1, 2)
    ]
    twice = [{"type": "scale", "scale": [1, 1, 1, 2, 2]}]
    metadata = {
        "multiscales": [{"axes": axes, "datasets": datasets, "coordinateTransformations": twice}],
        "omero": {"channels": [{"label": "DAPI"}, {"label": "GFP"}]},
        "version": version,
    }
    new = version == "0.5"
    group = zarr.create_group(
        path, zarr_format=2 + new, attributes={"ome": metadata} if new else metadata
    )
    for n in 1, 2:
        group.create_array(f"s{n}", data=array[..., ::n, ::n], chunks=(1, 1, 1, 16, 16))


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_ome_zarr(tmp_path, version):
    array = noise(1, 2, 3, 32, 40, dtype=np.uint16)
    write_ome_zarr(path := tmp_path / "试样 [1]#.ome.zarr", array, version)
    image = open_image(path)
    assert (image.axes, image.sizes) == ("ZYX", ((32, 40), (16, 20)))
    assert (image.pixel_size, image.z_spacing) == ((0.1, 0.2), 0.5)
    assert image.channel_names == ("DAPI", "GFP")
    np.testing.assert_array_equal(image.read(2, ALL, slice(5, 30)).values, array[0, :, 2, :, 5:30])
    write_ome_zarr(tmp_path / "other.zarr", array // 2, version)
    assert open_image(tmp_path / "other.zarr").fingerprint != image.fingerprint
    assert open_image(shutil.copytree(path, tmp_path / "copy")).fingerprint == image.fingerprint


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        (".mp4", "libx264"),
        (".avi", "mpeg4"),
        (".mkv", "libx264"),
        (".mpg", "mpeg2video"),
        (".avi", "libx264"),
        (".avi", "flv"),
        (".webm", "libvpx"),
    ],
)
def test_video_frames_in_any_order(tmp_path, suffix, codec):
    av = pytest.importorskip("av")
    path = tmp_path / f"a: b{suffix}"
    with av.open(str(path), "w") as container:
        stream = container.add_stream(
            codec, 25, {"g": "6", "bf": "0" if codec == "flv" else "2"}, width=64, height=48
        )
        for number in range(40):
            frame = np.roll(noise(6, 8, 3).repeat(8, 0).repeat(8, 1), number, axis=1)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode())
    with av.open(str(path)) as container:
        expected = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    image = open_image(path)
    assert (image.axes, image.shape, image.rgb) == ("TYX", (40, 48, 64), True)
    for number in np.random.default_rng(0).permutation(40).tolist():
        np.testing.assert_array_equal(shown(image, number), expected[number])


def test_folders_are_listed_in_natural_order(tmp_path):
    folder = tmp_path / "试样 ü [1]"
    wanted = ["a2.png", "A10.PNG", "b.zarr", "sub/c.tif"]
    for name in ["a2.png", "A10.PNG", "b.zarr/.zgroup", "sub/c.tif", "._a2.png", "notes.txt"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    (folder / "sub" / "loop").symlink_to(folder)
    assert find_images([folder, folder / "a2.png"]) == [folder / name for name in wanted]
    with pytest.raises(InputError, match="no file or folder"):
        find_images([folder / "gone"])


def test_any_changed_chunk_changes_the_version(tmp_path):
    array = zarr.create_array(tmp_path / "a.zarr", shape=(64, 64), chunks=(8, 8), dtype="u1")
    array[:] = 1
    for file in (tmp_path / "a.zarr").rglob("*"):
        os.utime(file, (1, 1))
    before = open_image(tmp_path / "a.zarr").version
    array[0, 0] = 2
    assert open_image(tmp_path / "a.zarr").version != before


def test_a_link_keeps_its_own_name(tmp_path):
    Pillow.fromarray(noise(8, 8)).save(tmp_path / "3f2a", "PNG")
    (tmp_path / "a.png").symlink_to(tmp_path / "3f2a")
    assert open_image(tmp_path / "a.png").name == "a.png"
