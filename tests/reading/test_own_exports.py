import json

import numpy as np
import pytest
import zarr

from napari_texture_annotate import Project
from napari_texture_annotate.exchange.legend import result_legend
from napari_texture_annotate.exchange.outputs import FORMATS, example_raster, write_raster
from napari_texture_annotate.exchange.raster import Raster
from napari_texture_annotate.exchange.reading import import_examples

NAMES = ["Gefäß", 'a,b/"c"', "<b>x</b>"]


@pytest.mark.parametrize("values", [(2, 3, 7), (2, 7, 300)])
@pytest.mark.parametrize("endings", [*([ending] for ending in FORMATS.values()), FORMATS.values()])
def test_exported_examples_come_back_with_names_and_colours(
    stack, painted, tmp_path, endings, values
):
    array = np.random.default_rng(0).choice([0, *values], (2, 3, 8, 10)).repeat(4, 2).repeat(4, 3)
    for name, value in zip(NAMES, values, strict=True):
        stack.add_label(name, value)
        stack.add_example("s", name, mask=array == value)
    stack.add_example("s", NAMES[0], point=(9, 9), plane=4, negative=True)
    array[1, 1, 8:16, 8:16] *= array[1, 1, 8:16, 8:16] != values[0]
    for ending in endings:
        for kind, negative in ("examples", False), ("negatives", True), ("labels", True):
            raster = example_raster(stack.state, "s", negative=negative)
            write_raster(tmp_path / f"s.{kind}{ending}", raster)
    fresh = Project()
    fresh.add_image(stack.images["s"])
    assert not import_examples(fresh, tmp_path).notes
    assert fresh.labels == stack.labels
    np.testing.assert_array_equal(painted(fresh, "s"), array)
    negatives = [(e.plane, e.pixels.origin, e.pixels.area) for e in fresh.examples if e.negative]
    assert negatives == [(4, (8, 8), 64)]


def test_a_positive_painted_over_a_negative_comes_back_positive(project, tmp_path):
    project.add_label("a")
    project.add_example("a.png", "a", mask=np.ones((64, 96), bool), negative=True)
    project.add_example("a.png", "a", point=(9, 9))
    for kind, negative in ("examples", False), ("negatives", True):
        raster = example_raster(project.state, "a.png", negative=negative)
        write_raster(tmp_path / f"a.{kind}.png", raster)
    project.clear_examples()
    import_examples(project, tmp_path)
    assert np.sum(example_raster(project.state, "a.png").values) == 64


def test_names_that_qupath_would_refuse_are_respelled_and_come_back(project, tmp_path):
    names = ["a::b", "a__b", ":x", "x: ", "a:b", "a: b", "two\nlines", ":"]
    for number, name in enumerate(names):
        project.add_label(name)
        project.add_example("a.png", name, point=(9, 8 * number))
    [path] = write_raster(tmp_path / "a.geojson", example_raster(project.state, "a.png"))

    features = json.loads(path.read_text())["features"]
    classes = [each["properties"]["classification"]["name"] for each in features]
    # QuPath splits a class at colons, strips the parts, and refuses a blank one or a line break.
    parts = {tuple(part.strip() for part in name.split(":")) for name in classes}
    assert len(parts) == len(names)
    assert all(part and "\n" not in part for each in parts for part in each)
    fresh = Project()
    fresh.add_image(project.images["a.png"])
    import_examples(fresh, path)
    assert fresh.labels == project.labels


def test_the_labels_inside_an_ome_zarr_image_are_imported_and_not_its_pixels(project, tmp_path):
    project.add_label("a")
    project.add_example("a.png", "a", point=(9, 9))
    [path] = write_raster(tmp_path / "a.ome.zarr", example_raster(project.state, "a.png"))
    zarr.open_group(path)["0"][:] = 99
    project.clear_examples()
    assert import_examples(project, path).labels == ("a",)


def test_the_background_of_exported_labels_comes_back_but_not_what_was_outside(project, tmp_path):
    project.add_label("tumour")
    project.add_label("glass", background=True)
    values = np.repeat(np.uint8([[1, 2]] * 64), 48, axis=1)
    project.finish("a.png", values)
    for number, region in enumerate([None, values == 1]):
        project.set_region("a.png", region)
        legend = result_legend(project.state, "a.png")
        raster = Raster(project.propagate().labels("a.png"), project.images["a.png"], legend)
        [path] = write_raster(tmp_path / f"a.png.{number}.png", raster)
        fresh = Project()
        fresh.add_image(project.images["a.png"])
        import_examples(fresh, path, image="a.png")
        expected = values if region is None else values == 1
        np.testing.assert_array_equal(example_raster(fresh.state, "a.png").values, expected)
        assert [*fresh.labels.values()] == [*project.labels.values()][: 2 - number]
