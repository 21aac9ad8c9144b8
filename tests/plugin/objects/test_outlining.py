"""Outlines that a click proposes, and edits that run behind the window."""

import threading

import numpy as np
import pytest
from cells import GRID, cell, disc, iou, picture
from plugin.scenes import Hand, add_image
from qtpy import QtCore, QtGui

from napari_texture_annotate import Project
from napari_texture_annotate.plugin import dialogs
from napari_texture_annotate.plugin.docks.objects.dock import ObjectsDock
from napari_texture_annotate.plugin.docks.opening import open_dock
from napari_texture_annotate.plugin.jobs.editing import edit_behind

LEFT, RIGHT, ALONE = (50, 60), (50, 86), (110, 180)
Key = QtCore.Qt.KeyboardModifier


def nuclei():
    bright = np.any([disc(at, 14) for at in (LEFT, RIGHT, ALONE)], axis=0)
    return np.uint8(40 + 120 * bright + np.random.default_rng(0).normal(0, 4, bright.shape))


def taught(session):
    whole = tuple(slice(0, length) for length in session.image.sizes[0])
    return [each.pixels.within(whole) for each in session.project.specimens if not each.rejected]


@pytest.fixture
def dock(workspace, session):
    add_image(workspace, nuclei(), name="a")
    dock = ObjectsDock(session.viewer)
    dock.hierarchy.add_object.native.click()
    session.jobs.wait()
    return dock


def test_clicks_and_a_loop_teach_with_the_mouse(window, monkeypatch):
    add_image(window, nuclei(), name="a")
    hand, session = Hand(window), window.session
    dock = open_dock(session.viewer, "Objects")
    hand.click(dock.hierarchy.add_object)

    def click(point, key):
        plain = QtGui.QMouseEvent
        with monkeypatch.context() as patch:
            patch.setattr(QtGui, "QMouseEvent", lambda *given: plain(*given[:-1], key))
            hand.stroke(point)

    hand.stroke(LEFT)
    assert iou(*taught(session), disc(LEFT, 14)) > 0.85
    click(RIGHT, Key.ShiftModifier)
    assert iou(*taught(session), disc(LEFT, 14) | disc(RIGHT, 14)) > 0.85
    hand.key("Ctrl+Z")
    assert iou(*taught(session), disc(LEFT, 14)) > 0.85
    click((50, 70), Key.ControlModifier)
    (trimmed,) = taught(session)
    assert (trimmed[LEFT], trimmed[50, 70]) == (True, False)
    angles = np.linspace(0, 2 * np.pi, 9)
    hand.stroke(*np.add(ALONE, 20 * np.c_[np.sin(angles), np.cos(angles)]))
    assert iou(taught(session)[1], disc(ALONE, 14)) > 0.85
    assert len(session.project.specimens) == 2


def test_no_click_is_lost_to_the_next_and_touching_objects_stay_two(session, dock, messages):
    tools = dock.object_tools
    for point in LEFT, RIGHT, ALONE:
        tools.proposals.begin(np.array([point]), tools.target())
    session.jobs.wait()
    for point in LEFT, RIGHT, ALONE:
        assert max(iou(each, disc(point, 14)) for each in taught(session)) > 0.85
    dock.complete.native.click()
    tools.proposals.mend(np.array(LEFT), inside=True)
    assert "just proposed" in messages[-1]
    tools.proposals.begin(np.array([(-9, 0)]), tools.target())
    assert "outside" in messages[-1]


def test_an_outline_is_one_part_of_a_draft(workspace, session):
    add_image(workspace, picture([cell(at) for at in GRID]), name="a")
    with session.edit() as project:
        project.define_object("cell", ["body", "core"])
    tools = ObjectsDock(session.viewer).object_tools
    tools.take("outline")
    angles = np.linspace(0, 2 * np.pi, 9)
    for area, radius in ("body", 27), ("core", 12):
        tools.chosen.choose_area(area)
        loop = np.add(GRID[0], radius * np.c_[np.sin(angles), np.cos(angles)])
        tools.proposals.begin(loop, tools.target())
        session.jobs.wait()
    tools.draft.add()
    whole = slice(0, session.image.height), slice(0, session.image.width)
    for area, pixels in session.project.specimens[0].areas.items():
        assert iou(pixels.within(whole), cell(GRID[0])[area]) > 0.8


def test_an_outline_is_an_example_of_a_label(window):
    add_image(window, nuclei(), name="a")
    hand = Hand(window)
    hand.click(hand.dock.tools.buttons["outline"])
    hand.stroke(LEFT)
    window.tools.proposals.mend(np.array(RIGHT), inside=True)
    hand.settle()
    assert iou(window.brush.layer.data == 1, disc(LEFT, 14) | disc(RIGHT, 14)) > 0.85
    hand.click(hand.dock.label_list.add)
    assert window.tools.current == "outline"


def test_an_outline_leaves_its_class_to_those_among_its_own(session, dock):
    tools = dock.object_tools
    with session.edit() as project:
        project.define_object("dividing", among=tools.chosen.kind)
    for _ in "added", "redrawn":
        tools.proposals.begin(np.array([ALONE]), tools.target())
        session.jobs.wait()
        assert [each.chosen for each in project.specimens if not each.rejected] == [False]


def test_a_lone_part_has_the_name_of_its_class(session, dock):
    dock.hierarchy.tree.topLevelItem(0).setText(0, "nucleus")
    session.jobs.wait()
    assert session.project.object_classes["nucleus"].areas == ("nucleus",)
    dock.hierarchy.add_part.native.click()
    assert session.project.object_classes["nucleus"].areas == ("part 1", "part 2")


def test_sam_is_loaded_only_when_it_is_chosen(session, dock, messages, monkeypatch, tmp_path):
    monkeypatch.setattr(dialogs, "folder", lambda _: None)
    dock.outliner.widget.native.activated.emit(2)
    assert dock.object_tools.proposals.outliner == "edges"
    monkeypatch.setattr(dialogs, "folder", lambda _: tmp_path)
    dock.outliner.widget.native.activated.emit(2)
    session.jobs.wait()
    assert messages == [f"The folder {tmp_path} has no config.json of facebook/sam2.1-hiera-tiny."]


def test_an_edit_behind_the_window_is_one_step_and_keeps_what_was_done_meanwhile(session):
    threads = []

    def edit(draft: Project, _):
        threads.append(threading.current_thread())
        draft.define_object("one")
        draft.define_object("two")

    edit_behind(session, "test", edit, "Testing")
    with session.edit() as project:
        project.add_label("meanwhile")
    session.jobs.wait()
    assert threading.main_thread() not in threads
    assert (list(project.labels), list(project.object_classes)) == (["meanwhile"], ["one", "two"])
    session.undo()
    assert (list(project.labels), list(project.object_classes)) == (["meanwhile"], [])
