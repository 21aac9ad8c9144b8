"""The plugin among napari's own menus, other plugins and the user's scripts."""

import gc
import sys
import weakref

import numpy as np
import pytest
import tifffile
from magicgui import magicgui
from napari.components import ViewerModel
from napari.layers._layer_actions import _convert_dtype, _convert_to_image, _duplicate_layer
from napari.qt import QtViewer
from napari.types import LayerDataTuple
from npe2 import PluginManager
from PIL import Image
from plugin.scenes import LEFT, RIGHT, Hand, add_image, dab, halves, teach_halves
from qtpy import QtCore
from skimage import morphology

from napari_texture_annotate import Project
from napari_texture_annotate.folders import APP
from napari_texture_annotate.plugin import dialogs
from napari_texture_annotate.plugin.layers.components import split_label
from napari_texture_annotate.plugin.layers.user_layers import user_layers

INTERPRETER = sys.getswitchinterval(), gc.get_threshold(), gc.get_freeze_count()


@pytest.fixture
def stack(workspace, session):
    """A stack's Result layer, selected, and the labels that it should hold."""
    add_image(workspace, np.stack([halves(), halves(1), halves(2, flipped=True)]), name="a")
    teach_halves(workspace)
    session.viewer.layers.selection.active = layer = workspace.results.labels.layer
    return layer, np.asarray(session.result.labels("a"))


def test_a_stack_s_result_is_an_array_to_scripts_and_to_napari_skimage(session, stack):
    layer, expected = stack
    np.testing.assert_array_equal(layer.data == 1, expected == 1)
    assert (layer.data.max(), len(layer.data), layer.data.nbytes) == (2, 3, expected.nbytes)
    session.viewer.dims.set_point(0, 2)
    np.testing.assert_array_equal(layer.data[2], expected[2], "before the screen has it")
    layer.visible = False
    session.viewer.dims.set_point(0, 0)
    np.testing.assert_array_equal(layer.data[0, :, :], expected[0])

    pytest.importorskip("napari_skimage")
    from napari_skimage import skimage_detection_widget, skimage_morphology_widget

    cleaned, *_ = skimage_morphology_widget.remove_small_objects_widget()(layer, max_size=9)
    np.testing.assert_array_equal(cleaned, morphology.remove_small_objects(expected, max_size=9))
    with session.edit() as project:
        project.set_region("a", np.tri(128, 192))
    session.jobs.wait()
    (vertices, _), *_ = skimage_detection_widget.marching_cubes_labels_widget()(layer)
    assert abs(vertices[:, 2] - vertices[:, 1] - 0.5).max() <= 0.5


def test_a_duplicate_of_a_stack_s_result_keeps_its_labels_and_is_the_user_s(workspace, stack):
    session, (_, expected) = workspace.session, stack
    _duplicate_layer(session.viewer.layers)
    copy = session.viewer.layers["Result copy"]
    dab(workspace, RIGHT, 1)
    copy.paint((0, 0, 0), 7)
    expected[0][np.asarray(copy.data[0]) == 7] = 7
    assert expected[0, 0, 0] == 7
    np.testing.assert_array_equal(copy.data, expected)
    assert user_layers(session) == [copy]


@pytest.mark.parametrize("convert", [_convert_dtype, _convert_to_image])
def test_a_stack_s_result_is_converted_and_still_follows_the_examples(workspace, stack, convert):
    session, (_, expected) = workspace.session, stack
    convert(session.viewer.layers)
    session.viewer.dims.set_point(0, 2)
    converted = session.viewer.layers["Result"]
    assert converted.get_value((2, 20, 20)) == 2
    np.testing.assert_array_equal(converted.data, expected)
    dab(workspace, LEFT, 3)
    assert workspace.results.labels.layer.get_value((2, *LEFT)) == 3
    assert list(session.state.images) == ["a"]


def test_display_settings_are_kept_and_shared(workspace, session):
    with session.edit() as project:
        for name, gain in ("a", 1), ("b", 2):
            project.add_image(halves(shape=(2, 40, 50)) * np.uint16(gain), name, axes="CYX")
    session.jobs.wait()
    first, second = session.viewer.layers[:2]
    automatic = second.contrast_limits
    first.contrast_limits, first.colormap, second.visible = (10, 90), "red", False
    limits = []
    for name in "ba":
        session.show(name)
        session.jobs.wait()
        assert (first.contrast_limits, first.colormap.name) == ([10, 90], "red")
        assert (first.visible, second.visible) == (True, False)
        limits.append(second.contrast_limits)
    np.testing.assert_allclose(limits, [np.multiply(automatic, 2), automatic])

    own = add_image(workspace, halves(3, (2, 40, 50)).astype(np.uint16), channel_axis=0)
    assert list(session.state.images)[2:] == [session.image.name]
    own[0].gamma = 0.5
    session.show("a")
    session.jobs.wait()
    assert session.viewer.layers["Channel 1"].colormap.name == "red"


def test_the_user_s_own_image_layers_share_what_is_set_on_one(workspace, session):
    first, second = (add_image(workspace, halves(seed), name=str(seed)) for seed in range(2))
    second.contrast_limits, second.gamma = (20, 99), 0.5
    session.show("0")
    assert (first.contrast_limits, first.gamma) == ([20, 99], 0.5)


def test_outputs_and_split_labels_belong_to_their_image(workspace, session):
    viewer = session.viewer
    viewer.add_image(halves(), name="a")
    truth = viewer.add_labels(np.ones((128, 192), int))
    add_image(workspace, halves(1), name="b")
    teach_halves(workspace)
    split_label(session, workspace.derived)
    session.jobs.wait()
    regions, hidden = viewer.layers["Regions of label 2"], viewer.add_points(visible=False)
    assert [each.visible for each in (truth, regions, hidden)] == [False, True, False]
    session.show("a")
    assert [each.visible for each in (truth, regions, hidden)] == [True, False, False]
    regions.visible = True
    assert session.image.name == "b"
    assert [each.visible for each in (truth, regions, hidden)] == [False, True, False]


def test_a_widget_s_output_goes_with_the_image_that_it_was_last_run_on(window):
    session = window.session
    for name in "ab":
        add_image(window, name=name)

    @magicgui
    def invert() -> LayerDataTuple:
        return 255 - halves(), {"name": "inverted"}, "image"

    session.viewer.window.add_dock_widget(invert)
    invert()
    session.show("a")
    assert not (output := session.viewer.layers["inverted"]).visible
    invert()
    assert output.visible
    session.show("b")
    assert (output.visible, list(session.state.images)) == (False, ["a", "b"])


def test_scripts_open_files_and_folders_without_naming_a_reader(tmp_path):
    manager = PluginManager.instance()
    manager.discover()
    tifffile.imwrite(tmp_path / "a.tif", halves())
    assert ViewerModel().open(tmp_path / "a.tif", plugin=None)[0].data.shape == (128, 192)
    assert APP not in {each.plugin_name for each in manager.iter_compatible_readers(tmp_path)}
    ours, napari_s = (
        {
            each
            for reader in manager[name].contributions.readers
            for each in reader.filename_patterns
        }
        for name in (APP, "napari")
    )
    assert ours.isdisjoint(napari_s)


def test_with_a_dock_open_the_interpreter_is_as_it_was(window):
    class Cycle:
        def __init__(self):
            self.itself = self

    cycle = Cycle()
    watched = weakref.ref(cycle)
    gc.collect()
    del cycle
    gc.collect()
    assert watched() is None
    assert (sys.getswitchinterval(), gc.get_threshold(), gc.get_freeze_count()) == INTERPRETER
    assert sys.modules.get("triton", "absent") is not None


def test_a_dropped_folder_joins_the_collection_and_its_bad_files_are_named(window, tmp_path):
    Image.fromarray(halves()).save(tmp_path / "good.png")
    for name in "bad.png", "worse.tif":
        (tmp_path / name).write_bytes(b"no picture")
    hand = Hand(window)
    hand.drop(tmp_path)
    status = hand.dock.status
    assert hand.session.image.name == "good.png"
    assert status.message.value.startswith("2 images could not be added.")
    hand.click(status.more)
    assert all(name in status.whole.detailedText() for name in ("bad.png", "worse.tif"))
    status.whole.close()


def test_the_keyboard_picks_a_label_and_saves_the_project(window, tmp_path, monkeypatch):
    add_image(window)
    hand, session = Hand(window), window.session
    with session.edit() as project:
        for value in 5, 6, 7, 300:
            project.add_label(str(value), value)
    monkeypatch.setattr(dialogs, "file_to_save", lambda *_: tmp_path / "p.texproj")
    saved_layers = []
    monkeypatch.setattr(QtViewer, "_save_layers_dialog", lambda *_, **__: saved_layers.append(1))
    hand.window.activateWindow()
    hand.canvas.setFocus(QtCore.Qt.FocusReason.MouseFocusReason)
    hand.settle()

    hand.key("4")
    hand.key("Ctrl+S")

    assert (session.value, window.brush.layer.mode, saved_layers) == (300, "paint", [])
    assert len(Project.open(tmp_path / "p.texproj").labels) == 4
    session.viewer.layers.selection.active = window.results.labels.layer
    hand.key("Ctrl+S")
    assert len(saved_layers) == 1, "any other layer is saved as ever"
