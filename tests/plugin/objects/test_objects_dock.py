"""The objects dock: on a viewer model, and once from end to end in a real window."""

import gc

import numpy as np
import pytest
from cells import GRID, cell, disc, field, iou, picture, taught_project
from plugin.scenes import Hand, add_image
from qtpy import QtCore, QtTest, QtWidgets

from napari_texture_annotate.objects.hierarchy import Part
from napari_texture_annotate.plugin.docks.objects.dock import ObjectsDock
from napari_texture_annotate.plugin.docks.opening import open_dock


@pytest.fixture
def dock(session):
    session.open(taught_project())
    dock = ObjectsDock(session.viewer)
    session.jobs.wait()
    return dock


def row_of(dock, name):
    return next(item for item in dock.hierarchy.items() if item.text(0) == name)


def choose(dock, name):
    dock.hierarchy.tree.setCurrentItem(row_of(dock, name))


def press(session, button):
    button.native.click()
    session.jobs.wait()


def test_teaching_and_reviewing_with_the_mouse(window):
    cells = [cell(at) for at in GRID]
    add_image(window, picture(cells), name="cells")
    hand, session = Hand(window), window.session
    dock = open_dock(session.viewer, "Objects")
    tools, tree = dock.object_tools, dock.hierarchy.tree

    def name_it(name):
        editor = tree.findChildren(QtWidgets.QLineEdit)[-1]
        QtTest.QTest.keyClicks(editor, name)
        QtTest.QTest.keyClick(editor, QtCore.Qt.Key.Key_Return)
        hand.settle()

    hand.click(dock.hierarchy.add_object)
    name_it("<b>cell</b>")
    hand.click(dock.hierarchy.add_part)
    name_it("core")
    assert "Teach at least one '<b>cell</b>'" in dock.summary.value

    choose(dock, "part 1")
    hand.click(dock.tools.buttons["paint"])
    tools.draft.layer.brush_size = 45
    hand.stroke(GRID[0])
    hand.click(dock.add)
    assert "no pixels for 'core'" in dock.status.message.value
    choose(dock, "core")
    hand.click(dock.tools.buttons["regions"])
    view = session.viewer.scene.camera.center
    hand.stroke(
        (33, 37),
        (33, 43),
        (37, 47),
        (43, 47),
        (47, 43),
        (47, 37),
        (43, 33),
        (37, 33),
        (37, 42),
        (43, 42),
        (43, 37),
    )
    assert session.viewer.scene.camera.center == view
    assert iou(tools.draft.layer.data == 2, cells[0]["core"]) > 0.8
    hand.key("A")
    assert not tools.draft.layer.data.any()
    assert dock.summary.value == "<b>cell</b>: 6 here, 1 of them taught."
    assert tools.found.parts.layer.data[*np.transpose(GRID)].tolist() == [2] * 6
    assert len(tools.found.boxes.layer.data) == 6

    hand.click(dock.tools.buttons["inspect"])
    hand.stroke(GRID[4])
    assert "core is inside part 1" in dock.why.value
    hand.click(dock.accept)
    assert row_of(dock, "<b>cell</b>").text(1) == "2"
    hand.stroke(GRID[5])
    hand.click(dock.reject)
    assert tools.found.objects.layer.data[GRID[5]] == 0
    hand.key("Ctrl+Z")
    assert tools.found.objects.layer.data[GRID[5]] > 0
    hand.stroke(GRID[4])
    assert dock.reject.text == "Forget"
    hand.click(dock.reject)
    assert len(session.project.specimens) == 1


def test_closing_the_dock_keeps_the_draft_and_doubles_nothing(window):
    session = window.session
    session.open(taught_project())
    session.jobs.wait()
    dock = open_dock(session.viewer, "Objects")
    dock.object_tools.take("regions")
    dock.object_tools.draft.toggle(disc((80, 80), 9))
    session.viewer.window.remove_dock_widget(dock.native)
    del dock
    QtCore.QCoreApplication.sendPostedEvents(None, QtCore.QEvent.Type.DeferredDelete)
    session.undo()
    session.jobs.wait()
    gc.collect()
    dock = open_dock(session.viewer, "Objects")
    session.jobs.wait()
    assert dock.summary.value == "cell: 6 here, 2 of them taught."
    assert dock.object_tools.draft.layer.data[80, 80] == 1
    assert sum(layer.name.startswith("Boxes") for layer in session.viewer.layers) == 1


def test_layers_follow_the_image_and_hold_the_table(session, dock):
    session.show("b")
    session.jobs.wait()
    found, detections = dock.object_tools.found, session.project.detect("b", "cell")
    features = found.objects.layer.features.set_index("index")
    for number, each in enumerate(detections, 1):
        assert np.array_equal(found.objects.layer.data == number, each.mask)
        assert features.loc[number, "core:pixels"] == each.parts["core"].sum()
        corners = found.boxes.layer.data[number - 1]
        assert (*corners.min(axis=0) + 0.5, *corners.max(axis=0) + 0.5) == each.box
    assert found.boxes.layer.features["class"].tolist() == ["cell"] * 6
    press(session, dock.complete)
    assert not found.objects.layer.data.any()
    press(session, dock.classify)
    assert session.order == ["a"]
    press(session, dock.hierarchy.delete)
    assert found.objects.layer is None
    session.undo()
    session.jobs.wait()
    assert found.objects.layer.data.max() == 3


def test_a_draft_waits_on_its_own_image(session, dock):
    draft = dock.object_tools.draft
    dock.object_tools.take("paint")
    draft.toggle(disc((80, 80), 9))
    session.show("b")
    session.jobs.wait()
    assert not draft.layer.data.any()
    session.show("a")
    session.jobs.wait()
    assert np.array_equal(draft.layer.data == 1, disc((80, 80), 9))


def test_the_preview_follows_the_settings_which_are_kept_with_the_class(session, dock):
    press(session, dock.regions.show_regions)
    before = dock.object_tools.preview.regions.max()
    dock.regions.side.value = 12
    session.jobs.wait()
    assert session.project.object_classes["cell"].segmentation.size == 12
    assert dock.object_tools.preview.regions.max() == pytest.approx(before / 4, rel=0.3)
    press(session, dock.regions.suggested)
    assert dock.object_tools.preview.regions.max() == before


def test_a_piece_of_a_texture_label_is_taken(session, dock):
    with session.edit() as project:
        for name, mask in {"ground": disc((80, 80), 12), **field(0)[0]}.items():
            project.add_label(name)
            project.add_example("a", name, mask=mask)
    session.jobs.wait()
    choose(dock, "core")
    dock.object_tools.take("texture")
    core = field(0)[4]["core"]
    dock.object_tools.take_texture(tuple(np.argwhere(core).mean(axis=0).astype(int)))
    session.jobs.wait()
    assert iou(dock.object_tools.draft.layer.data == 2, core) > 0.4


def test_the_tree_edits_every_level(session, dock, messages):
    project = session.project
    choose(dock, "core")
    press(session, dock.node_options.optional)
    press(session, dock.hierarchy.add_area)
    assert project.object_classes["cell"].parts[1] == Part(
        "core", False, True, ("area 1", "area 2")
    )
    assert list(project.specimens[0].areas) == ["body", "area 1"]
    press(session, dock.hierarchy.delete)
    row_of(dock, "body").setText(0, "core")
    session.jobs.wait()
    assert "listed twice" in messages[-1]
    assert row_of(dock, "body").text(1) == "3"
    press(session, dock.hierarchy.add_scene)
    press(session, dock.shows_scene)
    assert row_of(dock, "scene 1").text(1) == "1, scene"
    assert list(project.classify("scene 1")) == ["a", "b"]
