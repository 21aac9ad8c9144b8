import numpy as np
import pytest
from painted import GRASS, SKY, bands, painted
from plugin.scenes import LEFT, Hand, add_image, halves, teach_halves
from qtpy import QtCore, QtTest
from recordings import record

from napari_texture_annotate.plugin import dialogs
from napari_texture_annotate.plugin.docks.opening import open_dock
from napari_texture_annotate.plugin.layers.sound_axes import clock

SCENES = {f"sky {n}": bands((SKY, n), (GRASS, 100 - n)) for n in (2, 4, 40, 60)}


def _type(hand, box, query):
    box.clear()
    QtTest.QTest.keyClicks(box, query)
    QtTest.QTest.keyClick(box, QtCore.Qt.Key.Key_Return)
    hand.settle()


def test_the_box_narrows_the_list_follows_edits_and_points_at_mistakes(window):
    session, hand = window.session, Hand(window)
    session.open(painted(SCENES))
    box = hand.dock.images.search
    _type(hand, box, "sky > 20%")
    assert (session.order, session.image.name) == (["sky 60", "sky 40"], "sky 60")
    with session.edit() as project:
        project.finish("sky 2", bands((SKY, 100)))
    hand.settle()
    assert session.order == ["sky 2", "sky 60", "sky 40"]
    _type(hand, box, "sky and gras > 5%")
    assert (box.selectedText(), session.order) == ("gras", list(SCENES))
    assert "did you mean 'grass'" in hand.dock.status.message.value
    _type(hand, box, "sky = 0")
    assert session.order == []
    box.clear()
    assert session.order == list(SCENES)


def test_categories_are_taught_listed_and_saved(window, tmp_path, monkeypatch):
    session, hand = window.session, Hand(window)
    session.open(painted(SCENES))
    panel = open_dock(session.viewer, "Search").categories
    for category, image in ("<b>open</b>", "sky 40"), ("lawn", "sky 2"):
        session.show(image)
        hand.settle()
        panel.name.setEditText(category)
        hand.click(panel.teach)
    entry = panel.entries["<b>open</b>"]
    assert entry.rule.value.endswith(session.project.propagate().rules()["<b>open</b>"])
    hand.click(entry.members)
    assert (entry.members.text, session.order) == ("List 2", ["sky 60", "sky 40"])
    assert panel.verdict.value == "This image is <b>open</b>."
    monkeypatch.setattr(dialogs, "file_to_save", lambda *_: tmp_path / "table.csv")
    hand.click(panel.save)
    assert (tmp_path / "table.csv").read_text("utf-8").count("<b>open</b>") == 2
    session.undo()
    assert list(panel.entries) == ["<b>open</b>"]


def test_more_like_this_and_the_plot_of_specialists(window):
    session, hand = window.session, Hand(window)
    add_image(window, halves(1, flipped=True), name="flipped")
    add_image(window, name="plain")
    session.show("plain")
    hand.settle()
    teach_halves(window)
    dock = open_dock(session.viewer, "Search")
    hand.click(dock.similar.ask)
    hand.stroke(LEFT)
    hand.settle()
    best = dock.similar.patches.places[:16]
    assert {(place.image, place.x < 96) for place in best} == {("plain", True), ("flipped", False)}
    session.pick(best[-1], go=True)
    hand.settle()
    assert dock.similar.patches.places[:16] == best

    result, table = session.result, dock.specialists.table
    shares = result.explain(table.horizontalHeaderItem(1).text()).shares
    shown = [int(table.item(row, 1).text()) for row in range(table.rowCount())]
    assert shown == [round(100 * shares.get(model, 0)) for model in result.models]


def test_a_sound_is_shown_with_axes_labelled_by_a_dab_and_saved(window, tmp_path, monkeypatch):
    session, hand = window.session, Hand(window)
    (start, end, _), *_ = record(tmp_path / "garden.wav", 0, rounds=5)
    window.loader.add_paths([tmp_path / "garden.wav"])
    hand.settle()
    axes = window.axes.layer
    captions = dict(zip(axes.text.values, axes.data[:, 1] + 0.5, strict=True))
    assert captions["0:00"] == 0
    assert "0:30" not in captions
    assert all(x == 100 * int(time[2:]) for time, x in captions.items() if time.startswith("0:"))
    hand.stroke((128, 50 * (start + end)))
    assert np.asarray(window.brush.layer.data).any(axis=1).all()
    assert np.asarray(window.results.labels.layer.data)[:, 20 : int(100 * end) - 30].all()
    monkeypatch.setattr(dialogs, "file_to_save", lambda _, path: tmp_path / path.name)
    panel = open_dock(session.viewer, "Search").intervals
    hand.click(panel.track)
    hand.click(panel.table)
    first = (tmp_path / "garden.labels.txt").read_text().split("\t")
    assert [float(time) for time in first[:2]] == pytest.approx([start, end], abs=0.3)
    assert "garden.wav" in (tmp_path / "intervals.csv").read_text("utf-8")


def test_times_are_written_as_on_a_clock():
    cases = {(5, 1): "0:05", (59.999999, 0.2): "1:00.0", (3723.05, 0.05): "1:02:03.05"}
    assert {case: clock(*case) for case in cases} == cases
