"""Through napari's own menus and drops, and on to another plugin."""

import numpy as np
import ome_types
import pytest
import tifffile
from napari.layers import Labels, Layer
from plugin.scenes import Hand
from scipy import ndimage
from skimage.measure import regionprops_table
from yards import BRICK, save_yard, teach, truth, yard, yard_project

from napari_texture_annotate.folders import APP
from napari_texture_annotate.plugin.docks.opening import open_dock
from napari_texture_annotate.plugin.layers.label_style import layer_style
from napari_texture_annotate.plugin.readers import layer_data
from napari_texture_annotate.project.state import Label

LEGEND = [Label(BRICK, 7, "#123456"), Label("grass", 300, "#abcdef")]


@pytest.mark.parametrize("ending", [".ome.tif", ".ome.zarr", ".png"])
def test_a_labels_layer_is_saved_and_dropped_back(tmp_path, ending):
    layer = Labels(truth().astype(int), scale=(100, 250), units="nm", **layer_style(LEGEND))
    [path] = layer.save(str(tmp_path / f"a{ending}"), plugin=APP)

    [back] = [Layer.create(*each) for each in layer_data(path)]

    np.testing.assert_array_equal(back.data, truth())
    assert list(back.features["name"][1:]) == [BRICK, "grass"]
    np.testing.assert_allclose(back.get_color(300), layer.get_color(300))
    if ending != ".png":
        np.testing.assert_allclose(back.scale, (0.1, 0.25))


def test_any_labels_layer_keeps_its_values_and_spacing(tmp_path):
    values = np.arange(3 * 8 * 8).reshape(3, 8, 8) * 1000
    Labels(values, scale=(2, 0.5, 0.5), units="um").save(str(tmp_path / "a.ome.tif"), plugin=APP)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.ome.tif"), values)
    pixels = ome_types.from_tiff(tmp_path / "a.ome.tif", validate=True).images[0].pixels
    assert (pixels.size_z, pixels.physical_size_z) == (3, 2)
    with pytest.raises(OSError, match="below 0"):
        Labels(-values).save(str(tmp_path / "b.ome.tif"), plugin=APP)


def test_a_dropped_file_is_one_image_with_its_channels(window, tmp_path):
    session = window.session
    metadata = {"axes": "ZCYX", "PhysicalSizeX": 0.2, "PhysicalSizeY": 0.2}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.array([[yard()] * 2] * 5), metadata=metadata)
    Hand(window).drop(tmp_path / "a.ome.tif")
    layers = window.switcher.layers["a.ome.tif"]
    [image] = session.state.images.values()
    assert (len(layers), image.channels, image.planes, image.pixel_size) == (2, 2, 5, (0.2, 0.2))
    assert image.path == tmp_path / "a.ome.tif"


def test_a_dropped_project_opens_and_another_plugin_measures_it(window, tmp_path):
    pytest.importorskip("napari_skimage")
    session, viewer = window.session, window.session.viewer
    yard_project(save_yard(tmp_path / "a.tif")).save(tmp_path / "p.texproj")
    save_yard(tmp_path / "more" / "b.tif")
    viewer.open(tmp_path / "p.texproj", plugin=APP)
    session.jobs.wait()
    dock = open_dock(viewer, "Study")
    dock.measure.split.native.click()
    session.jobs.wait()
    result, regions = window.results.labels.layer, viewer.layers[f"Regions of {BRICK}"]
    _, plugin = viewer.window.add_plugin_dock_widget("napari-skimage", "Regionprops (labels)")

    for layer, values in (
        (result, result.data),
        (regions, ndimage.label(result.data == 7, np.ones((3, 3)))[0]),
    ):
        plugin(labels_layer=layer, image_layer=viewer.layers[0], properties=["label", "area"])
        table = plugin.results_table.to_dataframe()
        counts = np.bincount(values.ravel())
        assert table["area"].tolist() == [counts[value] / 4 for value in np.unique(values) if value]

    Hand(window).drop(tmp_path / "more")
    assert list(session.state.images) == ["a.tif", "b.tif"]
    assert not regions.visible


def test_a_stacks_lazy_result_layer_is_saved_and_measured_whole(workspace, tmp_path):
    session = workspace.session
    with session.edit() as project:
        project.add_image(np.stack([yard(), yard(9)[:, ::-1], yard(20)]), "a", axes="ZYX")
        teach(project, "a", plane=0)
    session.jobs.wait()
    layer, expected = workspace.results.labels.layer, np.asarray(session.result.labels("a"))

    [path] = layer.save(str(tmp_path / "a.ome.tif"), plugin=APP)

    np.testing.assert_array_equal(tifffile.imread(path), expected)
    areas = regionprops_table(layer.data, properties=["area"])["area"]
    assert areas.tolist() == [np.sum(expected == 7), np.sum(expected == 300)]


def test_finishing_by_mouse_goes_on_with_the_dock_closed(window, tmp_path):
    session, hand = window.session, Hand(window)
    session.open(yard_project(save_yard(tmp_path / "a.tif")))
    dock = open_dock(session.viewer, "Study")
    dock.tabs.setCurrentIndex(1)
    hand.settle()
    assert dock.measure.table.item(0, 0).text() == BRICK
    hand.click(dock.measure.finish)
    session.viewer.window.remove_dock_widget(dock.native)
    hand.settle()

    session.choose(300)
    hand.stroke((60, 10), (60, 30))

    assert (session.state.finished["a.tif", 0][60, 10:30] == 300).all()
    hand.key("Ctrl+Z")
    assert (session.state.finished["a.tif", 0][60, 10:30] == 7).all()
    assert len(session.state.examples) == 4
