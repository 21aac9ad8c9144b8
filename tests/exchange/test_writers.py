"""Each format is read back by a reader that shares no code with its writer."""

import json
from dataclasses import replace

import imagecodecs
import numpy as np
import ome_types
import PIL.Image
import PIL.ImageSequence
import pytest
import shapely
import tifffile
import yaozarrs
import zarr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from napari_texture_annotate import InputError
from napari_texture_annotate.exchange import Raster, write_raster
from napari_texture_annotate.exchange import raster as rasters
from napari_texture_annotate.exchange.filenames import distinct_names, folded, safe_name
from napari_texture_annotate.exchange.legend import LEGEND_KEY
from napari_texture_annotate.images import PlaneArray, open_image
from napari_texture_annotate.project.state import Label

SMALL = (Label("Gefäß", 2, "#e69f00"), Label('a,b/"c"', 3, "#56b4e9"), Label("<b>", 7, "#009e73"))
LARGE = (*SMALL, Label("=1+1 试样", 300, "#0072b2"))


def raster_of(values, axes="YX", legend=SMALL, pixel_size=(0.1, 0.25)):
    image = open_image(values, axes=axes, pixel_size=pixel_size, name="a & <b> ü.tif")
    planes = image.to_planes(values)
    lazy = PlaneArray(image, values.dtype, lambda plane, *window: planes[plane][window])
    return Raster(lazy, image, legend)


def random_labels(shape, legend=SMALL):
    values = np.array([0, *(label.value for label in legend)], np.uint16)
    return np.random.default_rng(0).choice(values, shape)


def stored(legend):
    return [{"value": each.value, "name": each.name, "colour": each.colour} for each in legend]


@pytest.fixture
def small_pyramids(monkeypatch):
    monkeypatch.setattr(rasters, "LARGEST_FLAT_PLANE", 1024 * 1024)


@pytest.mark.parametrize("legend", [SMALL, LARGE])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((40, 50), "YX"),
        ((1, 500), "YX"),
        ((500, 1), "YX"),
        ((3, 64, 64), "ZYX"),
        ((5, 6, 3), "TYX"),
        ((2, 3, 8, 9), "TZYX"),
        ((1030, 1100), "YX"),
    ],
)
def test_ome_tiff_keeps_values_axes_pixel_size_and_legend(tmp_path, shape, axes, legend):
    values = random_labels(shape, legend)
    [path] = write_raster(tmp_path / "a.ome.tif", raster_of(values, axes, legend))

    with PIL.Image.open(path) as file:
        assert file.mode == ("P" if legend is SMALL else "I;16")
        planes = [np.array(page) for page in PIL.ImageSequence.Iterator(file)]
    np.testing.assert_array_equal(np.reshape(planes, shape), values)

    ome = ome_types.from_tiff(path, validate=True)
    pixels, lengths = ome.images[0].pixels, dict(zip(axes, shape, strict=True))
    assert (pixels.size_t, pixels.size_z) == (lengths.get("T", 1), lengths.get("Z", 1))
    assert (pixels.size_c, pixels.physical_size_y, pixels.physical_size_x) == (1, 0.1, 0.25)
    [comment] = ome.structured_annotations.comment_annotations
    assert (comment.namespace, json.loads(comment.value)) == (LEGEND_KEY, stored(legend))


@pytest.mark.parametrize("ending", [".ome.tif", ".png"])
def test_an_ordinary_viewer_shows_the_labels_colours(tmp_path, ending):
    [path] = write_raster(tmp_path / f"a{ending}", raster_of(np.array([[0, 2], [3, 7]])))
    with PIL.Image.open(path) as file:
        shown = np.array(file.convert("RGB")).reshape(4, 3).tolist()
        assert file.info["dpi"] == pytest.approx((101_600, 254_000))
    assert shown == [[0, 0, 0], [230, 159, 0], [86, 180, 233], [0, 158, 115]]


@pytest.mark.parametrize("legend", [SMALL, LARGE])
def test_png_gives_a_file_a_plane(tmp_path, legend):
    values = random_labels((11, 9, 4), legend)
    paths = write_raster(tmp_path / "a.png", raster_of(values, "ZYX", legend))
    assert [path.name for path in paths] == [f"a.z{z:02}.png" for z in range(11)]
    for path, plane in zip(paths, values, strict=True):
        with PIL.Image.open(path) as file:
            np.testing.assert_array_equal(file, plane)
            assert json.loads(file.text[LEGEND_KEY]) == stored(legend)


def test_16_bit_png_has_a_gamma_that_makes_it_visible(tmp_path):
    [path] = write_raster(tmp_path / "a.png", raster_of(np.array([[0, 300]]), legend=LARGE))
    with PIL.Image.open(path) as file:
        assert (300 / 65535) ** (1 / file.info["gamma"]) > 0.5


def test_16_bit_tiff_has_a_profile_that_makes_it_visible(tmp_path):
    values = np.array([[0, 7, 300]])
    [path] = write_raster(tmp_path / "a.ome.tif", raster_of(values, legend=LARGE))
    with PIL.Image.open(path) as file:
        stored, profile = np.array(file), file.info["icc_profile"]
        assert (file.tag_v2[280], file.tag_v2[281]) == ((0,), (300,))
    screen, exact = imagecodecs.cms_profile("srgb"), imagecodecs.CMS.FLAGS.NOOPTIMIZE
    shown = imagecodecs.cms_transform(
        stored, profile, screen, colorspace="gray", outcolorspace="rgb", flags=exact
    )
    np.testing.assert_array_equal(stored, values)
    black, dim, bright = shown[0, :, 0] / 65535
    assert black < 0.01 < 0.5 < dim < bright - 0.1


@pytest.mark.parametrize(("axes", "order"), [("TZYX", (0, 1, 2, 3)), ("YZTX", (2, 1, 0, 3))])
def test_ome_zarr_is_a_valid_label_image(tmp_path, axes, order):
    values = random_labels((2, 3, 8, 9), LARGE)
    [path] = write_raster(tmp_path / "a.ome.zarr", raster_of(values, axes, LARGE))

    yaozarrs.validate_zarr_store(path)
    path /= "labels/a"
    metadata = yaozarrs.open_group(path).ome_metadata()
    [multiscale] = metadata.multiscales
    assert [axis.name for axis in multiscale.axes] == list("tzyx")
    assert [axis.unit for axis in multiscale.axes[2:]] == ["micrometer"] * 2
    assert multiscale.datasets[0].scale_transform.scale == [1, 1, 0.1, 0.25]
    assert metadata.image_label.colors[-1].rgba == [0, 114, 178, 255]
    written = zarr.open_group(path)
    assert written.attrs["ome"]["image-label"]["properties"][-1] == {
        "label-value": 300,
        "name": "=1+1 试样",
    }
    np.testing.assert_array_equal(written["0"], values.transpose(order))


@pytest.mark.parametrize("part", ["", "labels/a.labels"])
def test_napari_ome_zarr_opens_the_labels_and_writes_nothing(tmp_path, part):
    from napari.components import ViewerModel
    from napari_ome_zarr import napari_get_reader

    values, folder = random_labels((2, 8, 9)), tmp_path / "study" / "out"
    folder.mkdir(parents=True)
    [path] = write_raster(folder / "a.labels.ome.zarr", raster_of(values, "ZYX"))
    files = set(tmp_path.rglob("*"))

    viewer = ViewerModel()
    for data, about, kind in napari_get_reader(str(path / part))():
        getattr(viewer, f"add_{kind}")(data[0], **about)

    image, labels = viewer.layers
    np.testing.assert_array_equal(labels.data, values)
    assert (list(labels.scale), image.contrast_limits) == ([1, 0.1, 0.25], [0, 7])
    assert list(labels.features["name"]) == [label.name for label in SMALL]
    assert set(tmp_path.rglob("*")) == files


def test_labels_keep_their_sources_translation_and_time_scale(tmp_path):
    values = random_labels((2, 8, 9))
    axes = [{"name": "t", "type": "time", "unit": "minute"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
    transforms = [
        {"type": "scale", "scale": [5, 0.5, 0.25]},
        {"type": "translation", "translation": [10, -20, 300]},
    ]
    datasets = [{"path": "0", "coordinateTransformations": transforms}]
    ome = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": datasets}]}
    source = tmp_path / "source.ome.zarr"
    zarr.create_group(source, attributes={"ome": ome}).create_array("0", data=values)
    raster = replace(raster_of(values, "TYX"), image=open_image(source))

    [path] = write_raster(tmp_path / "a.ome.zarr", raster)

    yaozarrs.validate_zarr_store(path)
    for group in path, path / "labels" / "a":
        [written] = zarr.open_group(group).attrs["ome"]["multiscales"]
        scale, translation = written["datasets"][0]["coordinateTransformations"]
        assert written["axes"][0]["unit"] == "second"
        assert (scale["scale"], translation["translation"]) == ([300, 0.5, 0.25], [600, -20, 300])
    [path] = write_raster(tmp_path / "a.ome.tif", raster)
    assert ome_types.from_tiff(path).images[0].pixels.time_increment == 300
    with pytest.raises(InputError, match="the image itself"):
        write_raster(source, raster)


@pytest.mark.usefixtures("small_pyramids")
@pytest.mark.parametrize("ending", [".ome.tif", ".ome.zarr"])
def test_large_planes_stream_into_a_pyramid_computing_each_pixel_once(tmp_path, ending):
    values = random_labels((2, 30, 300)).repeat(37, 1).repeat(7, 2)[:, :1101, :2099]
    image, asked = open_image(values, axes="ZYX"), []

    def compute(plane, rows, columns):
        asked.append(values[plane, rows, columns].size)
        return values[plane, rows, columns]

    raster = Raster(PlaneArray(image, np.uint16, compute), image, SMALL)
    [path] = write_raster(tmp_path / f"a{ending}", raster)

    assert (max(asked), sum(asked)) == (1024 * 1024, values.size)
    assert list(tmp_path.iterdir()) == [path]
    if ending == ".ome.tif":
        levels = [tifffile.imread(path, level=level) for level in range(3)]
        assert len(ome_types.from_tiff(path, validate=True).images) == 1
    else:
        yaozarrs.validate_zarr_store(path)
        levels = [zarr.open_group(path)[str(level)] for level in range(3)]
    for level, step in zip(levels, (1, 2, 4), strict=True):
        np.testing.assert_array_equal(level, values[:, ::step, ::step])


def test_measurements_keep_their_fractions(tmp_path):
    values = np.random.default_rng(0).random((20, 30), np.float32)
    raster = raster_of(values, legend=(), pixel_size=None)
    [path] = write_raster(tmp_path / "a.ome.tif", raster)
    with PIL.Image.open(path) as file:
        np.testing.assert_array_equal(file, values)
    assert ome_types.from_tiff(path).images[0].pixels.physical_size_x is None
    with pytest.raises(InputError, match="whole numbers"):
        write_raster(tmp_path / "a.png", raster)


def painted(features, shape):
    """Fill each annotation by asking which pixel centres it contains."""
    canvas = np.zeros(shape, int)
    ys, xs = np.indices(shape) + 0.5
    for feature in features:
        polygon = shapely.geometry.shape(feature["geometry"])
        assert polygon.is_valid
        inside = shapely.contains_xy(polygon, xs, ys)
        assert polygon.area == inside.sum()
        canvas[inside] += feature["properties"]["measurements"]["Label value"]
    return canvas


@given(
    arrays(
        np.uint8,
        array_shapes(min_dims=2, max_dims=2, min_side=1, max_side=14),
        elements=st.sampled_from([0, 2, 2, 3]),
        fill=st.nothing(),
    ),
    st.sampled_from([4, 1024]),
)
def test_geojson_holds_each_region_exactly_whatever_the_tiling(tmp_path_factory, values, tile):
    from skimage.measure import label

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rasters, "TILE", tile)
        [path] = write_raster(tmp_path_factory.mktemp("out") / "a.geojson", raster_of(values))
    features = json.loads(path.read_text())["features"]
    np.testing.assert_array_equal(painted(features, values.shape), values)
    assert len(features) == label(values).max()


def test_geojson_has_qupaths_classes_and_planes(tmp_path):
    values = np.zeros((2, 3, 5, 5), np.uint8)
    values[1, 2, 1:3, 2:5] = 2
    [path] = write_raster(tmp_path / "a.geojson", raster_of(values, "TZYX"))
    [feature] = json.loads(path.read_text())["features"]
    assert feature["properties"]["classification"] == {"name": "Gefäß", "color": [230, 159, 0]}
    assert feature["geometry"]["plane"] == {"c": -1, "z": 2, "t": 1}
    assert shapely.geometry.shape(feature["geometry"]).equals(shapely.box(2, 1, 5, 3))


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    raster = raster_of(random_labels((8, 8)))
    [path] = write_raster(tmp_path / "a.ome.tif", raster)
    before = path.read_bytes()

    def cancel(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_raster(path, raster, cancel)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], before)


def test_unknown_endings_and_other_folders_are_refused(tmp_path):
    raster = raster_of(random_labels((8, 8)))
    with pytest.raises(InputError, match=r"'\.jpg'"):
        write_raster(tmp_path / "a.jpg", raster)
    (tmp_path / "mine.zarr").mkdir()
    with pytest.raises(InputError, match="folder of other files"):
        write_raster(tmp_path / "mine.zarr", raster)


@given(st.lists(st.text(max_size=120) | st.sampled_from(["a", "A", "a/", "a?", "..", "CON", ""])))
def test_names_from_any_text_make_distinct_files_in_the_folder(tmp_path_factory, texts):
    folder, names = tmp_path_factory.mktemp("names"), distinct_names(texts)
    for name in names:
        (folder / f"{name}.{name}.ome.tif").touch(exist_ok=False)
        assert not set(name) & set('<>:"/\\|?*')
        assert not name.startswith(".")
    assert len(set(map(folded, names))) == len(texts) == len(list(folder.iterdir()))


def test_safe_names_stay_readable():
    assert safe_name("B - 08(x) [1].v2 试样 Gefäß") == "B - 08(x) [1].v2 试样 Gefäß"
    assert [safe_name(each) for each in ('a,b/"c"', "nul.x", "../up")] == [
        "a,b__c_",
        "_nul.x",
        "_up",
    ]
