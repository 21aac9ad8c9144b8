"""End to end, in a real window, with Qt's own mouse and key events."""

import gc
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from npe2 import PluginManifest
from plugin.scenes import LEFT, RIGHT, Hand, add_image, halves
from qtpy import QtCore, QtTest, QtWidgets

from napari_texture_annotate.folders import APP
from napari_texture_annotate.images import open_image
from napari_texture_annotate.plugin.docks.annotate.labels_panel import (
    ALL,
    HERE,
    MARKS,
    MODELS,
    NAME,
)
from napari_texture_annotate.plugin.docks.widgets.basic import tip
from napari_texture_annotate.project.result import Result
from napari_texture_annotate.samples import demo_project

MANIFEST = Path(__file__).parents[2] / "napari.yaml"


@pytest.fixture
def hand(window):
    add_image(window, halves(1, flipped=True), name="b")
    add_image(window, name="a")
    hand = Hand(window)
    hand.settle()
    return hand


def teach(hand):
    hand.stroke(LEFT, (90, 40))
    hand.click(hand.dock.label_list.add)
    hand.stroke(RIGHT, (30, 150))
    hand.settle()


def open_dock(hand, name):
    hand.click(hand.dock.docks[name])
    return hand.session.viewer.window.dock_widgets[f"{name} (Texture Annotate)"]


def test_the_main_job(window, hand):
    session, dock, table = hand.session, hand.dock, hand.dock.label_list.table.native
    hand.stroke(LEFT)
    assert window.results.labels.layer.data[20, 20] == 1, "one click gives a result"
    teach(hand)
    assert window.results.labels.layer.data[20, [20, 170]].tolist() == [1, 2]
    assert [table.item(row, MARKS).text() for row in range(2)] == ["2", "1"]
    for column in HERE, ALL:
        assert int(table.item(0, column).text().rstrip("%")) == pytest.approx(50, abs=10)
    assert table.item(0, MODELS).text() == session.result.explain("label 1").summary != ""

    canvas = session.viewer.screenshot(flash=False).astype(int)
    left, right = canvas[len(canvas) // 2 - 60, [canvas.shape[1] // 3, -canvas.shape[1] // 3]]
    assert left[0] > left[2] + 30, "orange"
    assert right[2] > right[0] + 30, "blue"
    thumbnail = dock.images.thumbnails.thumbnail("b").shown.toImage()
    assert thumbnail.pixelColor(85, 10).red() > thumbnail.pixelColor(85, 10).blue() + 30

    hand.key("PgDown")
    assert session.image.name == "b"
    assert window.results.labels.layer.data[20, [20, 170]].tolist() == [2, 1]
    hand.click(dock.suggest)
    assert session.place == session.result.suggestions(1)[0]
    assert (session.image.name, window.tools.current) == (session.place.image, "brush")


def test_a_background_is_clear_and_specks_and_scores_follow_at_once(window, hand):
    session, dock, table = hand.session, hand.dock, hand.dock.label_list.table.native
    teach(hand)
    hand.click(dock.label_list.background)
    labels = window.results.labels.layer
    assert labels.data[20, [20, 170]].tolist() == [1, 0]
    assert window.brush.layer.get_color(window.brush.layer.data[RIGHT])[3] == 1
    assert int(table.item(0, ALL).text().rstrip("%")) > 80
    assert table.item(1, ALL).text() == ""

    hand.click(dock.views["scores"])
    scores = window.results.scores.layer
    np.testing.assert_array_equal(scores.data, session.result.scores("a", "label 2"))
    assert scores.name == "Scores of label 2"

    sizes = [dock.specks.stepBy(by) or session.state.settings.min_size for by in (1, 1, 1, -1)]
    assert sizes == [0, 2, 4, 2]
    dock.specks.setValue(5000)
    hand.settle()
    np.testing.assert_array_equal(labels.data, session.result.labels("a"))
    assert session.result.state.settings.min_size == 5000
    hand.click(dock.undo)
    assert dock.specks.value() == 2


def test_ten_labels_of_a_stack_keep_their_place_on_a_laptop_s_screen(window):
    add_image(window, name="a")
    hand = Hand(window)
    table = hand.dock.label_list.table.native
    open_dock(hand, "Settings")
    hand.dock.native.parent().raise_()
    hand.window.resize(1366, 700)  # What 768 rows leave beside a title bar and a task bar.
    hand.settle()
    place = table.mapTo(hand.window, QtCore.QPoint())
    add_image(window, halves(shape=(3, 128, 192)), name="b")
    with hand.session.edit() as project:
        for number in range(10):
            project.add_label(f"tissue {number}")
    hand.settle()
    assert hand.dock.images.stack.visible
    assert (hand.window.height(), table.mapTo(hand.window, QtCore.QPoint())) == (700, place)
    assert table.viewport().rect().contains(table.visualItemRect(table.item(9, NAME)))


def test_a_drag_is_one_example_and_keys_negate_and_undo(window, hand):
    session = hand.session
    hand.stroke((20, 20), (60, 20), (60, 60))
    assert window.brush.layer.data[[20, 40, 60, 60], [20, 20, 20, 50]].all()
    hand.key("N")
    assert hand.dock.negative.native.isChecked()
    hand.stroke(RIGHT)
    assert [each.negative for each in session.project.examples] == [False, True]
    hand.key("Ctrl+Z")
    assert (len(session.project.examples), window.brush.layer.data[RIGHT]) == (1, 0)
    hand.key("Ctrl+Shift+Z")
    assert (len(session.project.examples), window.brush.layer.data[RIGHT]) == (2, -1)
    hand.click(hand.dock.tools.buttons["erase"])
    window.brush.layer.brush_size = 20
    hand.stroke(RIGHT)
    assert len(session.project.examples) == 1


def test_one_history_runs_through_both_kinds_of_example(window, hand):
    def examples():
        return [(each.outline and each.outline.kind) for each in hand.session.project.examples]

    hand.click(hand.dock.tools.buttons["patch"])
    hand.stroke(LEFT)
    assert hand.session.project.examples[0].pixels.area == 32 * 32
    hand.click(hand.dock.tools.buttons["shape"])
    hand.key("R")
    hand.stroke((10, 10), (20, 30), (40, 60))
    assert examples() == [None, "rectangle"]
    assert hand.session.project.examples[1].pixels.area == pytest.approx(30 * 50, rel=0.1)
    hand.key("S")
    hand.stroke((25, 35), (35, 35), (45, 35))
    assert hand.session.project.examples[1].pixels.origin[0] == pytest.approx(30, abs=2)
    for left in [None, "rectangle"], [None], []:
        hand.key("Ctrl+Z")
        assert examples() == left
        assert window.shapes.layer.nshapes == left.count("rectangle")
    assert not window.brush.layer.data.any()


def test_a_half_drawn_polygon_does_not_count(window):
    add_image(window, halves(shape=(3, 128, 192)))
    hand = Hand(window)
    hand.click(hand.dock.tools.buttons["shape"])
    hand.key("P")

    def outline():
        for corner in (10, 10), (10, 60), (60, 60), (60, 10):
            hand.hover(corner)
            hand.stroke(corner)

    outline()
    assert not hand.session.project.examples
    hand.key("Right")
    assert (hand.session.project.examples, window.shapes.layer.nshapes) == ((), 0)
    outline()
    hand.key("Return")
    assert [each.plane for each in hand.session.project.examples] == [2]


def test_labels_are_renamed_and_deleted_and_names_stay_text(hand):
    teach(hand)
    project, panel = hand.session.project, hand.dock.label_list
    panel.table.native.item(0, NAME).setText("<b>x</b>")
    assert list(project.labels) == ["<b>x</b>", "label 2"]
    panel.table.native.item(1, NAME).setText("<b>x</b>")
    assert panel.table.native.item(1, NAME).text() == "label 2"
    message = hand.dock.status.message
    assert message.value == "The project already has a label named '<b>x</b>'."
    assert message.visible
    assert message.native.textFormat() == QtCore.Qt.TextFormat.PlainText
    hand.session.viewer.status = "name: <b>x</b>"
    shown = hand.window.statusBar().findChildren(QtWidgets.QLabel)
    formats = {label.textFormat() for label in shown if "<b>" in label.text()}
    assert formats == {QtCore.Qt.TextFormat.PlainText}
    hand.click(panel.delete)
    assert [each.value for each in project.examples] == [1]
    hand.click(hand.dock.undo)
    assert [each.value for each in project.examples] == [1, 2]


def test_a_new_label_is_named_by_typing_and_the_keys_go_back_to_the_canvas(hand):
    hand.window.activateWindow()
    hand.click(hand.dock.label_list.add)
    QtTest.QTest.keyClicks(hand.window.focusWidget(), "stroma\r")
    hand.settle()
    assert hand.session.label.name == "stroma"
    assert hand.window.focusWidget() is hand.canvas


def test_no_accuracy_is_claimed_from_a_few_marks(hand):
    teach(hand)
    hand.stroke((110, 170))
    hand.settle()
    assert "%" not in hand.dock.status.message.value
    for y in 10, 35, 60, 85, 110:
        hand.stroke((y, 125))
    hand.settle()
    assert hand.dock.status.message.value.startswith(f"{hand.session.result.accuracy():.0%} of")


def test_thumbnails_keep_the_canvas_s_greys_and_what_tells_names_apart(window):
    for number in 17, 18:
        add_image(window, halves(number), name=f"a_long_name_of_a_study_{number}_of_many_more")
    hand = Hand(window)
    hand.settle()
    thumbnails, (first, second) = hand.dock.images.thumbnails, hand.session.order
    assert [thumbnails.caption(name)[:3] for name in (first, second)] == ["…17", "…18"]
    assert thumbnails.thumbnail(second).plain[:, :20].mean() == pytest.approx(60, abs=2)


def test_the_image_stays_in_view_when_its_pixel_size_is_set(window):
    session = window.session
    with session.edit() as project:
        project.add_image(halves(), "a")
    session.jobs.wait()
    zoom = session.viewer.scene.camera.zoom
    with session.edit() as project:
        project.replace_images([open_image(session.image, pixel_size=0.05)])
    session.jobs.wait()
    assert session.viewer.scene.camera.zoom * 0.05 == pytest.approx(zoom, rel=0.05)


def test_ten_label_rows_keep_their_place_and_stay_visible_on_a_laptop(hand):
    def place(widget):
        return widget.mapTo(hand.window, QtCore.QPoint())

    hand.window.resize(1366, 700)
    hand.settle()
    panel, brush = hand.dock.label_list, hand.dock.tools.buttons["brush"].native
    table = panel.table.native
    before = place(table), place(brush)
    for _ in range(9):
        panel.add.native.click()
    hand.session.warn("A long sentence. " * 20)
    hand.settle()
    assert (place(table), place(brush), hand.window.height()) == (*before, 700)
    assert (table.rowCount(), table.rowViewportPosition(0)) == (10, 0)
    assert table.viewport().rect().contains(table.visualItemRect(table.item(9, NAME)))


def test_undo_goes_to_the_object_that_it_takes_back(hand):
    with hand.session.edit() as project:
        project.define_object("cell")
    with hand.session.edit() as project:
        project.add_object("b", "cell", mask=np.hypot(*np.ogrid[-64:64, -96:96]) < 20)
    hand.key("Ctrl+Z")
    assert hand.session.image.name == "b"


def test_a_pixel_and_a_label_are_explained(window, hand):
    teach(hand)
    dock, result = open_dock(hand, "Explain"), hand.session.result
    hand.click(dock.ask)
    hand.stroke((110, 120))
    hand.settle()
    place = hand.session.place
    assert (place.y, place.x) == pytest.approx((110, 120), abs=1)
    assert len(hand.session.project.examples) == 2, "asking paints nothing"
    reason, explanation = result.why("a", place[2:]), result.explain("label 2")
    assert (dock.reason.value, dock.terms.values) == (reason.sentence, reason.terms)
    assert dock.nearest.places == [place for _, place in reason.nearest]
    assert dock.summary.value == explanation.sentence
    assert reason.model in explanation.models
    assert (dock.terms.isVisible(), dock.shares.isVisible()) == (False, False)
    for folded in dock.all_terms, dock.all_shares:
        hand.click(folded.opener)
    assert dock.terms.isVisible()
    assert dock.shares.isVisible()
    assert dock.shares.values == explanation.shares
    hand.click(dock.by_model)
    assert all(name.replace(" ", "&nbsp;") in dock.key.value for name in explanation.models)

    with hand.session.edit() as project:
        project.configure(spread="covers")
    assert dock.reason.value != reason.sentence, "it may no longer be true"
    hand.settle()
    explanation = hand.session.result.explain("label 2")
    cover = next(cover for cover in explanation.covers if cover.size > 1)
    assert dock.cover_choice.current_choice == f"1. {cover.model}: {cover.size} patches"
    assert dock.patches.places == list(cover.patches[:48])

    first = dock.patches.view.visualItemRect(dock.patches.view.item(0)).center()
    QtTest.QTest.mouseClick(
        dock.patches.view.viewport(), QtCore.Qt.MouseButton.LeftButton, pos=first
    )
    assert hand.session.place == dock.patches.places[0]


def test_the_dock_states_the_working_scale_and_pins_it(hand):
    scale = hand.dock.scale
    teach(hand)
    assert scale.current_choice == "full resolution (follows the marks)"
    scale.value = 2
    hand.settle()
    assert scale.current_choice == "1/2 resolution (pinned)"
    assert hand.session.result.working_scale.downsample == 2
    hand.key("Ctrl+Z")
    hand.settle()
    assert scale.current_choice == "full resolution (follows the marks)"


def test_nothing_is_explained_during_a_stroke_and_nothing_stale_is_shown(window, hand, monkeypatch):
    window.results.models.switch(True)
    teach(hand)
    session, cell = hand.session, hand.dock.label_list.table.native.item(0, MODELS)
    assert cell.toolTip() == tip(session.result.explain("label 1").sentence)
    assert window.results.models.layer.data.any()
    explained, explain = [], Result.explain
    monkeypatch.setattr(Result, "explain", lambda *on: explained.append(on[0]) or explain(*on))

    hand.press((110, 120))
    hand.release((110, 120))
    session.settling.emit()
    hand.press((20, 120))
    session.jobs.wait()
    assert session.result.state is session.state
    assert (explained, cell.text(), window.results.models.layer.data.any()) == ([], "…", False)

    hand.release((20, 120))
    session.jobs.wait()
    assert explained == [session.result] * 2
    assert cell.text() == explain(session.result, "label 1").summary


def test_settings_reach_the_project_and_follow_undo(window):
    add_image(window, np.stack([halves(), halves(1), halves(2)]), channel_axis=0)
    hand = Hand(window)
    project = hand.session.project
    hand.click(hand.dock.spread.buttons["everything"])
    dock = open_dock(hand, "Settings")
    dock.patch_size.value, dock.resolution.value = 16, 2
    hand.click(dock.society.buttons["paper"])
    dock.models["TSW"].native.click()
    dock.channels[1].native.click()
    hand.settle()
    settings = project.settings
    assert (settings.spread, settings.patch_size, settings.downsample) == ("everything", 16, 2)
    assert set(settings.models) == {"HIST-D", "HIST-EE", "HIST-I", "EV", "MSAR"}
    assert hand.session.image.chosen == (0, 2)
    hand.key("Ctrl+Z")
    hand.key("Ctrl+Z")
    hand.settle()
    assert dock.models["TSW"].value
    assert all(box.value for box in dock.channels)


def test_layers_come_and_go_without_taking_the_selection(window, hand):
    teach(hand)
    for shown in True, False:
        for name, switch in hand.dock.views.items():
            hand.click(switch)
            view = window.grid if name == "grid" else getattr(window.results, name)
            assert (view.layer is not None) == shown
            assert window.tools.current == "brush"
    assert len(hand.session.viewer.layers) == 4


def test_long_work_shows_progress_and_can_be_cancelled(hand, qtbot):
    def endless(progress):
        while True:
            progress("Counting", 3, 7)
            QtCore.QThread.msleep(5)

    status, place = hand.dock.status, hand.dock.suggest.native.mapTo(hand.window, QtCore.QPoint())
    hand.session.jobs.start("endless", endless)
    qtbot.waitUntil(status.bar.isVisible)
    assert status.message.value == "Counting: 3 of 7"
    hand.session.warn("Something went wrong.")
    qtbot.wait(50)
    assert hand.dock.suggest.native.mapTo(hand.window, QtCore.QPoint()) == place, "nothing moves"
    hand.click(status.cancel)
    assert not status.bar.isVisible()


def test_closing_the_dock_in_mid_run_loses_nothing_and_doubles_nothing(window, hand):
    session, main = hand.session, hand.session.viewer.window
    hand.press(LEFT)
    hand.release(LEFT)
    main.remove_dock_widget(hand.dock.native)
    hand.dock = None
    gc.collect()
    session.jobs.wait()
    main.add_plugin_dock_widget(APP, "Annotate")
    hand, answers = Hand(window), []
    session.answered.connect(lambda: answers.append(session.result))
    hand.stroke((20, 20))
    hand.settle()
    assert (len(session.project.examples), len(answers)) == (2, 1)
    assert hand.dock.label_list.table.native.item(0, MARKS).text() == "2"


CLOSE_IN_MID_RUN = """
from napari_texture_annotate.plugin.launch import open_window
from napari_texture_annotate.samples import demo_project
from qtpy.QtCore import QTimer
import napari

session = open_window().session
session.open(demo_project())

def endless(progress):
    while True:
        progress("", 0, 0)

session.jobs.start("endless", endless)
session.jobs.soon(print, 60)
QTimer.singleShot(100, session.viewer.close)
napari.run()
"""


def test_closing_the_viewer_in_mid_run_exits_cleanly():
    run = subprocess.run([sys.executable, "-c", CLOSE_IN_MID_RUN], capture_output=True, timeout=300)
    assert (run.returncode, b"Traceback" in run.stderr) == (0, False), run.stderr


LOAD_DEEP = """
import pathlib, sys, tempfile
from napari_texture_annotate import InputError
from napari_texture_annotate.features.models import deep
from napari_texture_annotate.plugin.launch import open_window

open_window()
with tempfile.TemporaryDirectory() as folder:
    pathlib.Path(folder, deep.WEIGHTS_FILE).touch()
    try:
        deep.load(folder)
    except InputError as error:
        assert "weights could not be loaded" in str(error)
assert "timm" in sys.modules and "triton" not in sys.modules
"""


def test_the_deep_model_s_libraries_load_beside_the_canvas():
    if find_spec("timm") is None:
        pytest.skip("needs the deep extra")
    assert subprocess.run([sys.executable, "-c", LOAD_DEEP], timeout=300).returncode == 0


def test_the_demo_labels_the_tissue_and_the_dock_fits_a_laptop(window):
    window.session.open(demo_project())
    hand = Hand(window)
    hand.settle()
    assert window.results.labels.layer.data[[400, 170], [320, 100]].tolist() == [1, 1]
    assert window.results.labels.layer.data[260, 290] == 2
    needed = hand.dock.native.minimumSizeHint()
    assert needed.width() <= 360
    assert needed.height() <= 625


def test_every_sample_and_dock_in_the_manifest_opens(window):
    contributions = PluginManifest.from_file(MANIFEST).contributions
    session, hand = window.session, Hand(window)
    for sample in contributions.sample_data:
        layers = session.viewer.open_sample(APP, sample.key)
        hand.settle()
        assert list(session.project.images) == [layer.name for layer in layers]
        assert session.image.name == layers[0].name
        session.viewer.layers.clear()
    for widget in contributions.widgets[1:]:
        assert open_dock(hand, widget.display_name).visible
