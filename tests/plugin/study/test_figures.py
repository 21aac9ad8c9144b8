"""Counts, plots and the ranking, from the dock."""

import lxml.html
import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
from cells import disc
from qtpy import QtCore, QtTest
from yards import BRICK, save_yard, yard

from napari_texture_annotate import Project, exchange

NOISE = np.random.default_rng(0).integers(0, 256, (128, 192), np.uint8)


def cells(tab):
    table, columns = tab.table, range(tab.table.columnCount())
    return [[table.item(row, at).text() for at in columns] for row in range(table.rowCount())]


def choose(menu, key, session):
    menu.activated.emit(menu.findData(key))
    session.jobs.wait()


@pytest.fixture
def counted(study, session):
    """Three fields of 1, 2 and 3 discs, of which the first two are one group."""
    project = Project()
    project.add_label("dot")
    for count, group in (1, "wt"), (2, "wt"), (3, "ko"):
        dots = sum(disc((30, 30 * n + 30), 4 + count, (64, 128)) for n in range(count))
        project.add_image(np.uint8(200 * dots), f"{count} dots", pixel_size=0.5)
        project.set_group(f"{count} dots", group)
        project.finish(f"{count} dots", dots)
    project.define_object("cell", label="dot")
    session.open(project)
    session.jobs.wait()
    return study.dock.measure


def test_objects_are_counted_by_image_and_by_group(study, session, counted):
    study.click(counted.views.buttons["image"])
    assert cells(counted) == [[f"{n} dots", "cell", str(n)] for n in (1, 2, 3)]
    counted.table.cellClicked.emit(2, 0)
    session.jobs.wait()
    assert session.image.name == "3 dots"
    study.click(counted.views.buttons["group"])
    assert cells(counted) == [["ko", "cell", "1", "3", "-"], ["wt", "cell", "2", "1.5", "0.7071"]]
    choose(counted.measures, "mean_area_um2", session)
    areas = [disc((30, 30), radius, (64, 128)).sum() / 4 for radius in (5, 6)]
    assert float(cells(counted)[1][3]) == pytest.approx(np.mean(areas), abs=0.01)


def test_a_click_on_a_point_goes_to_its_image_and_plots_are_saved(
    study, session, counted, tmp_path
):
    study.click(counted.views.buttons["plot"])
    [spot] = [each for each in counted.plot.drawing.spots if each.image == "2 dots"]
    place = counted.plot.centre(spot).toPoint()
    QtTest.QTest.mouseClick(counted.plot, QtCore.Qt.MouseButton.LeftButton, pos=place)
    session.jobs.wait()
    assert session.image.name == "2 dots"

    choose(counted.measures, "mean_circularity", session)
    choose(counted.kinds, "histogram", session)
    study.click(counted.save_svg, tmp_path / "a.svg")
    study.click(counted.save_png, tmp_path / "a.png")
    study.click(study.dock.export.report, tmp_path / "a.html")

    expected = exchange.plot(session.result, "circularity", kind="histogram")
    assert (tmp_path / "a.svg").read_bytes() == expected.svg()
    assert PIL.Image.open(tmp_path / "a.png").info["dpi"] == pytest.approx((300, 300), abs=0.1)
    assert "cell: Circularity" in lxml.html.parse(tmp_path / "a.html").xpath("//@alt")


def test_volumes_are_shown_by_the_second_and_a_point_goes_to_its_frame(study, session, tmp_path):
    metadata, labels = {"axes": "TZYX", "TimeIncrement": 30}, np.zeros((2, 3, 20, 20), np.uint8)
    tifffile.imwrite(path := tmp_path / "a.ome.tif", labels, ome=True, metadata=metadata)
    labels[0, :1], labels[1, :2] = 1, 1
    project, tab = Project(), study.dock.measure
    project.add_image(path, "a", pixel_size=(2, 0.5, 0.5))
    project.add_label("ball")
    project.finish("a", labels)
    session.open(project)
    session.jobs.wait()

    study.click(tab.views.buttons["here"])
    assert cells(tab)[::2] == [["0", "ball", "33.3%", "200"], ["30", "ball", "66.7%", "400"]]
    assert study.dock.prepare.pixel_size.value == "2, 0.5, 0.5"
    study.click(tab.views.buttons["plot"])
    tab.plot.picked.emit(tab.plot.drawing.spots[-1])
    session.jobs.wait()
    assert session.plane == 4


def test_the_worst_image_comes_first_and_the_list_outlasts_a_correction(study, session, tmp_path):
    tab = study.dock.check
    with session.edit() as project:
        project.add_image(np.stack([yard(3), NOISE]), "film", axes="TYX")
    session.jobs.wait()
    tab.refresh()

    study.click(tab.rank)

    order = [row[0] for row in cells(tab)]
    assert (order[0], session.image.name, session.plane) == ("film", "film", 1)
    assert not tab.previous.enabled
    with session.edit() as project:
        project.add_example("film", BRICK, point=(60, 60), plane=1)
    for name in order[1:]:
        study.click(tab.next)
        assert session.image.name == f"{name}.tif"
    assert not tab.next.enabled
    assert "rank again" in tab.note.value
    study.click(tab.save, tmp_path / "doubts.csv")
    assert pd.read_csv(tmp_path / "doubts.csv")["rank"].tolist() == [1, 2, 3]


def test_an_image_of_a_batch_joins_the_project_when_it_is_visited(
    study, session, messages, tmp_path
):
    tab, batch = study.dock.check, save_yard(tmp_path / "batch" / "fine.tif", 30).parent
    tifffile.imwrite(batch / "a.tif", NOISE)
    study.dock.export.boxes["scores"].value = True
    study.click(study.dock.export.apply, batch, tmp_path / "out")
    assert len([*tmp_path.glob("out/fine.scores-*"), *tmp_path.glob("out/report.html")]) == 3

    study.click(tab.open_batch, tmp_path / "out")
    assert ([row[0] for row in cells(tab)], len(session.state.images)) == (["a", "fine"], 2)
    for button in tab.next, tab.next, tab.previous:
        study.click(button)

    assert (session.image.path, len(session.state.images)) == (batch / "a.tif", 4)
    study.click(tab.open_batch, batch)
    assert "No model was applied" in messages[-1]
