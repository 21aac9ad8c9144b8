"""From painted labels or masks to a corrected count and its table."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from cells import GRID, SHAPE, cell, disc, iou, taught_project
from plugin.scenes import Hand
from qtpy import QtCore, QtTest

from napari_texture_annotate import Project
from napari_texture_annotate.plugin import dialogs
from napari_texture_annotate.plugin.docks.objects.dock import ObjectsDock
from napari_texture_annotate.plugin.docks.opening import open_dock

CENTRES = {"wt": [(40, 40), (40, 120), (120, 60), (120, 232)], "ko": [(60, 60), (100, 160)]}


def nuclei(group):
    return sum(n * disc(at, 13 + n) for n, at in enumerate(CENTRES[group], 1))


def painted_project():
    """Two images whose labels are finished, so that their objects are known exactly."""
    project = Project()
    project.add_label("nucleus")
    for group in CENTRES:
        project.add_image(np.uint8(20 + 40 * nuclei(group)), name=group)
        project.set_group(group, group)
        project.finish(group, np.uint8(nuclei(group) > 0))
    return project


@pytest.fixture
def dock(session):
    session.open(painted_project())
    dock = ObjectsDock(session.viewer)
    session.jobs.wait()
    dock.painted.buttons[0].native.click()
    session.jobs.wait()
    return dock


def shown(dock):
    dock.object_tools.session.jobs.wait()
    return dock.object_tools.found.objects.layer.data


def count(dock):
    return len(np.unique(shown(dock))) - 1


def loop(centre, radius):
    angles = np.linspace(0, 2 * np.pi, 12)
    return np.add(centre, radius * np.c_[np.sin(angles), np.cos(angles)])


def test_a_count_is_corrected_and_saved_with_the_mouse(window, tmp_path, monkeypatch):
    session = window.session
    session.open(painted_project())
    session.jobs.wait()
    hand, dock = Hand(window), open_dock(session.viewer, "Objects")
    hand.click(dock.painted.buttons[0])
    assert count(dock) == 4
    view = session.viewer.scene.camera.center
    gestures = {
        "split": ([(30, 40), (40, 40), (50, 40)], 5),
        "merge": ([(40, 33), (40, 40), (40, 47)], 4),
        "delete": ([(40, 120)], 3),
        "draw": (loop((90, 150), 15), 4),
    }
    for tool, (path, expected) in gestures.items():
        hand.click(dock.tools.buttons[tool])
        hand.stroke(*path)
        assert count(dock) == expected, tool
    assert session.viewer.scene.camera.center == view
    assert np.array_equal(shown(dock) == shown(dock)[40, 40], nuclei("wt") == 1)
    hand.key("Ctrl+Z")
    assert count(dock) == 3

    dock.tabs.setCurrentIndex(1)
    hand.click(dock.table.views.buttons["all"])
    table = dock.table.table
    table.sortByColumn(0, QtCore.Qt.SortOrder.AscendingOrder)
    place = table.visualRect(table.rows.index(1, 0)).center()
    QtTest.QTest.mouseClick(table.viewport(), QtCore.Qt.MouseButton.LeftButton, pos=place)
    hand.settle()
    picked, row = dock.object_tools.found.picked, table.rows.frame.iloc[1]
    assert (session.image.name, picked.pixels.area) == ("ko", row["pixels"])

    monkeypatch.setattr(dialogs, "file_to_save", lambda _, path: tmp_path / path.name)
    hand.click(dock.table.views.buttons["groups"])
    hand.click(dock.table.save)
    saved = pd.read_csv(tmp_path / "group_counts.csv")
    assert saved[["group", "count"]].values.tolist() == [["wt", 3], ["ko", 2]]


def test_the_limits_are_live_and_belong_to_the_project(session, dock):
    dock.limits.border.native.click()
    assert count(dock) == 3
    dock.limits.smallest.value = 650
    assert count(dock) == 2
    dock.limits.largest.value = 750
    assert count(dock) == len(session.project.detect("wt", "nucleus")) == 1
    dock.limits.largest.value = 5  # Below the smallest, and refused.
    assert dock.limits.largest.value == 750
    session.undo()
    assert (count(dock), dock.limits.largest.value) == (2, 0)


def test_corrections_of_examples_replace_them_and_keep_a_plane_complete(session, dock, messages):
    tools = dock.object_tools
    for radius in 20, 10:
        tools.correct("draw", loop((40, 40), radius))
    with session.edit() as project:
        project.mark_complete("wt", "nucleus")
    assert iou(shown(dock) > 0, disc((40, 40), 10)) > 0.85
    tools.correct("split", np.array([(35.0, 35.0), (45.0, 45.0)]))
    assert count(dock) == sum(not each.rejected for each in session.project.specimens) == 2
    tools.correct("merge", np.array([(40.0, 45.0), (40.0, 46.0)]))
    assert "into another" in messages[-1]
    tools.correct("delete", np.array([(40.0, 45.0), (40.0, 45.0)]))
    assert count(dock) == 1


def test_a_finished_plane_keeps_its_objects_whatever_becomes_of_the_label(session, dock):
    dock.limits.border.native.click()
    before = shown(dock) > 0
    dock.finish.native.click()
    session.jobs.wait()
    with session.edit() as project:
        project.finish("wt", np.uint8(nuclei("ko") > 0))
    assert np.array_equal(shown(dock) > 0, before)
    dock.limits.border.native.click()
    assert count(dock) == 4


def test_a_click_for_each_class_sorts_all_objects_and_the_dock_says_why(session, dock):
    tools = dock.object_tools
    for point in CENTRES["wt"][0], CENTRES["wt"][2]:
        dock.hierarchy.add_class.native.click()
        session.jobs.wait()
        tools.correct(tools.tool, np.array([point, point], float))
    session.show("ko")
    session.jobs.wait()
    assert dock.summary.value.startswith("In all: 2 here.\nclass 1: ")
    tools.found.pick_at(CENTRES["ko"][0])
    assert tools.found.picked.kind == "class 1"
    assert tools.found.picked.reason in dock.why.value
    assert "class 2" in dock.why.value


def test_separate_marks_of_one_part_are_separate_examples(session, dock):
    dock.object_tools.take("paint")
    dock.object_tools.draft.toggle(nuclei("wt") > 0)
    dock.object_tools.draft.add()
    assert len(session.project.specimens) == 4


def test_the_objects_layer_can_never_be_painted(session, dock):
    layer = dock.object_tools.found.objects.layer
    for change in lambda: session.show("ko"), lambda: setattr(layer, "data", layer.data.copy()):
        change()
        for _ in range(2):
            layer.mode = "erase"
            assert layer.mode == "pan_zoom"
            session.jobs.wait()


def test_masks_are_imported_for_the_image_they_are_named_after(
    session, dock, tmp_path, monkeypatch
):
    tifffile.imwrite(path := tmp_path / "ko_cp_masks.tif", np.uint16(nuclei("ko")))
    monkeypatch.setattr(dialogs, "file_to_open", lambda *_: path)
    dock.import_masks.native.click()
    session.jobs.wait()
    assert [each.taught for each in session.project.detect("ko", "nucleus")] == [True, True]


def test_separate_marks_are_separate_examples_and_the_paper_shows_what_it_learned(session):
    session.open(taught_project())
    dock = ObjectsDock(session.viewer)
    session.show("b")
    session.jobs.wait()
    tools = dock.object_tools
    tools.take("paint")
    crumb = disc((40, 67), 2, SHAPE)
    for area in "body", "core":
        tools.chosen.choose_area(area)
        tools.draft.toggle(np.any([cell(at)[area] for at in GRID[:4]], axis=0))
    tools.chosen.choose_area("body")
    tools.draft.toggle(crumb)
    tools.draft.add()
    whole = disc(GRID[0], 22).sum()
    areas = [each.pixels.area for each in session.project.specimens[3:]]
    assert areas == [whole + crumb.sum(), whole, whole, whole]

    dock.learned.method.native.activated.emit(1)
    dock.learned.refresh()
    session.jobs.wait()
    assert session.project.object_classes["cell"].method == "paper"
    assert "core is inside body" in dock.learned.text.value
    chosen = dock.learned.text.value.split("Features chosen for regions\n• body: ")[1]
    assert len(chosen.splitlines()[0].split(", ")) == 8
