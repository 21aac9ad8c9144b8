import numpy as np
import pandas as pd
import pytest
import tifffile
from yards import BRICK, GRASS, save_yard, teach, truth, yard

from napari_texture_annotate import Model, Project, exchange


def enter(field, words, session):
    field.value = words
    field.native.returnPressed.emit()
    session.jobs.wait()


def marked(session, name="a.tif"):
    return np.asarray(exchange.example_raster(session.state, name).values)


def cells(tab, session):
    tab.refresh()
    session.jobs.wait()
    table = tab.table
    return [
        [table.item(row, column).text() for column in range(table.columnCount())]
        for row in range(table.rowCount())
    ]


@pytest.fixture
def cleared(study, session):
    with session.edit() as project:
        project.clear_examples()


def test_pixel_size_and_group_are_set_for_one_image_or_all(study, session, messages):
    tab = study.dock.prepare
    enter(tab.pixel_size, "0,25", session)
    assert [i.pixel_size for i in session.state.images.values()] == [(0.25, 0.25), (0.5, 0.5)]
    tab.for_all.value = True
    enter(tab.pixel_size, "1, 2", session)
    enter(tab.group, "treated", session)
    enter(tab.pixel_size, "big", session)
    assert {image.pixel_size for image in session.state.images.values()} == {(1, 2)}
    assert session.state.groups == {"a.tif": "treated", "b.tif": "treated"}
    assert ("'big'" in messages[0], tab.pixel_size.value) == (True, "1, 2")


def test_axes_change_unless_marks_would_be_lost(study, session, messages):
    project = Project()
    project.add_image(np.stack([yard(), yard(5)]), "stack")
    session.open(project)
    session.jobs.wait()
    enter(study.dock.prepare.axes, "CYX", session)
    assert (session.image.channels, session.image.planes) == (2, 1)

    with session.edit():
        project.add_label("sky")
        project.add_example("stack", "sky", point=(5, 5))
    enter(study.dock.prepare.axes, "ZYX", session)
    assert "would not fit" in messages[0]
    assert (session.image.channels, len(project.examples)) == (2, 1)


@pytest.mark.usefixtures("cleared")
def test_a_labels_layer_becomes_examples_in_one_undo_step(study, session):
    values = np.where(truth() == 7, 7, 2)
    session.viewer.add_labels(values, features={"index": [2], "name": ["moss"]})
    study.click(study.dock.prepare.as_examples)
    np.testing.assert_array_equal(marked(session), values)
    assert list(session.state.labels) == [BRICK, GRASS, "moss"]
    session.undo()
    assert (session.state.examples, len(session.state.labels)) == ((), 2)


@pytest.mark.usefixtures("cleared")
def test_shapes_and_points_land_where_they_are_seen(study, session):
    # The image's pixels are 0.5 µm, and these layers' are not.
    place = {"units": "um", "scale": (2, 2), "translate": (4.75, -0.25)}
    session.choose(300)
    session.viewer.add_shapes([[(0, 1), (0, 6), (5, 6), (5, 1)]], **place)
    study.click(study.dock.prepare.as_examples)
    session.viewer.layers.remove(study.dock.prepare.layer.value)
    session.viewer.add_points([(20, 30)], features={"Class": [BRICK]}, **place)
    study.click(study.dock.prepare.as_examples)

    expected = np.zeros((128, 192))
    expected[10:30, 4:24], expected[64:96, 96:128] = 300, 7
    np.testing.assert_array_equal(marked(session), expected)


@pytest.mark.usefixtures("cleared")
def test_a_file_goes_to_the_image_of_its_name_or_else_the_one_in_view(study, session, tmp_path):
    tifffile.imwrite(tmp_path / "b_mask.tif", truth())
    (tmp_path / "clicks.csv").write_text("y,x,label\n3,3,moss\n")
    for name in "b_mask.tif", "clicks.csv":
        study.click(study.dock.prepare.from_file, tmp_path / name)
    np.testing.assert_array_equal(marked(session, "b.tif"), truth())
    assert marked(session)[3, 3] == session.state.labels["moss"].value


@pytest.mark.parametrize("kind", ["shapes", "labels"])
def test_a_region_limits_labels_and_areas(study, workspace, kind):
    session, inside = workspace.session, np.zeros((128, 192), bool)
    inside[20:120, 30:180] = True
    place = {"units": "um", "scale": (0.5, 0.5)}
    if kind == "shapes":
        session.viewer.add_shapes([[(19.5, 29.5), (119.5, 179.5)]], **place)
    else:
        session.viewer.add_labels(inside * 5, **place)

    study.click(study.dock.prepare.as_region)

    np.testing.assert_array_equal(workspace.shade.layer.data, ~inside)
    assert not workspace.results.labels.layer.data[~inside].any()
    areas = [float(row[-1].replace(",", "")) for row in cells(study.dock.measure, session)]
    assert sum(areas) == pytest.approx(inside.sum() / 4, abs=1.5)
    study.click(study.dock.prepare.lift)
    assert workspace.shade.layer is None


def test_finished_labels_are_edited_kept_and_exported(study, workspace, messages, tmp_path):
    session, tab = workspace.session, study.dock.measure
    expected = np.array(workspace.results.labels.layer.data)
    study.click(tab.finish)
    assert session.viewer.layers.selection.active is workspace.finishing.layer
    for value in 300, 99:
        workspace.finishing.layer.data_setitem((np.arange(9), np.arange(9)), value)
        session.jobs.wait()
    assert "99" in messages[0]
    session.undo()
    np.testing.assert_array_equal(workspace.finishing.layer.data, expected)
    session.redo()
    expected[np.arange(9), np.arange(9)] = 300
    with session.edit() as project:
        project.add_example("a.tif", GRASS, point=(60, 10))
    for name, shown in ("b.tif", False), ("a.tif", True):
        session.show(name)
        session.jobs.wait()
        assert (workspace.finishing.layer is not None) == shown

    study.click(study.dock.export.export, tmp_path / "out")

    np.testing.assert_array_equal(workspace.finishing.layer.data, expected)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out" / "a.labels.ome.tif"), expected)
    study.click(tab.reopen)
    assert workspace.results.labels.layer.data[60, 10] == 300


def test_the_table_shows_groups_and_scores_and_saves_them(study, session, tmp_path):
    tab = study.dock.measure
    with session.edit() as project:
        project.set_group("b.tif", "=ko")
        project.finish("b.tif", truth())
    study.click(tab.views.buttons["group"])
    assert cells(tab, session)[:2] == [["=ko", name, "1", "50.0%", "-"] for name in (BRICK, GRASS)]
    with session.edit() as project:
        project.set_group("a.tif", "=ko")
    shown = cells(tab, session)
    study.click(tab.save, tmp_path / "groups.csv")
    saved = pd.read_csv(tmp_path / "groups.csv").query("measure == 'share'")
    assert saved["group"].tolist() == ["'=ko"] * 3
    written = [[str(row.n), f"{row.mean:.1%}", f"{row.std:.1%}"] for row in saved.itertuples()]
    assert written[:2] == [row[2:] for row in shown[:2]]

    tab = study.dock.check
    (tmp_path / "truth").mkdir()
    tifffile.imwrite(tmp_path / "truth" / "b.tif", np.roll(truth(), 48, axis=1))
    study.click(tab.truth, tmp_path / "truth")
    assert cells(tab, session)[0][:2] == [BRICK, "0.333"]
    study.click(tab.views.buttons["confusion.csv"])
    assert cells(tab, session)[0] == [BRICK, "6,144", "6,144", "0"]


def test_a_time_lapse_is_measured_frame_by_frame(study, session):
    project, labels = Project(), np.zeros((2, 128, 192), int)
    labels[0, :32], labels[1, :64] = 1, 1
    project.add_image(np.stack([yard(), yard(5)]), "film", axes="TYX")
    project.add_label("wound")
    project.finish("film", labels)
    session.open(project)
    session.jobs.wait()
    assert cells(study.dock.measure, session)[::2] == [
        ["0", "wound", "25.0%", "6,144"],
        ["1", "wound", "50.0%", "12,288"],
    ]


def test_a_second_export_asks_before_it_replaces_the_first(study, session, tmp_path):
    labels = tmp_path / "out" / "b.labels.ome.tif"
    study.click(study.dock.export.export, labels.parent)
    before = labels.read_bytes()
    with session.edit() as project:
        project.finish("b.tif", truth() * 0)
    study.click(study.dock.export.export, labels.parent)
    assert labels.read_bytes() == before
    study.answer("Replace them")
    assert not tifffile.imread(labels).any()


@pytest.mark.filterwarnings("ignore:1 image")
def test_a_file_replaced_on_disk_is_exported_with_its_new_labels(study, session, tmp_path):
    study.click(study.dock.export.export, tmp_path / "old")
    path = session.state.images["b.tif"].path
    tifffile.imwrite(path, tifffile.imread(path)[:, ::-1])
    study.click(study.dock.export.report, tmp_path / "new.html")
    assert (tmp_path / "new.html").exists()
    study.click(study.dock.export.export, tmp_path / "new")
    old, new = (tifffile.imread(tmp_path / each / "b.labels.ome.tif") for each in ("old", "new"))
    assert (new == old[:, ::-1]).mean() > 0.8 > (new == old).mean()


@pytest.mark.filterwarnings("ignore:.*have changed on disk")
def test_a_file_replaced_on_disk_is_measured_again_and_an_export_names_it(
    study, session, messages, tmp_path
):
    tab = study.dock.measure
    session.show("b.tif")
    session.jobs.wait()
    before = cells(tab, session)
    path = session.state.images["b.tif"].path
    tifffile.imwrite(path, np.zeros_like(tifffile.imread(path)))
    study.click(tab.save)
    assert "changed on disk" in messages[-1]
    assert cells(tab, session) != before
    study.click(study.dock.export.export, tmp_path / "out")
    assert "b.tif is 100% unlabelled" in messages[-1]


def test_a_model_is_saved_applied_and_brings_its_label(study, workspace, tmp_path):
    tab, session, model = study.dock.export, workspace.session, tmp_path / "m"
    new = save_yard(tmp_path / "new" / "c.tif", 40)
    study.click(tab.report, tmp_path / "r.html")
    study.click(tab.save_model, model)
    study.click(tab.apply, new.parent, tmp_path / "one")
    study.click(tab.apply_saved, model, new.parent, tmp_path / "two")
    assert "Estimated accuracy" in (tmp_path / "r.html").read_text(encoding="utf-8")
    for folder in "one", "two":
        written = tifffile.imread(tmp_path / folder / "c.labels.ome.tif")
        np.testing.assert_array_equal(written, Model.load(model).labels(new))

    project = Project()
    project.add_image(new)
    session.open(project)
    session.jobs.wait()
    study.click(study.dock.prepare.from_model, model, GRASS)
    assert workspace.results.labels.layer.data[60, 150] == 300


def test_new_images_are_read_with_the_projects_axes_and_channels(study, session, tmp_path):
    (folder := tmp_path / "new").mkdir()
    for seed in range(2):
        tifffile.imwrite(folder / f"{seed}.tif", np.stack([yard() * 0, yard(seed)]))
    project = Project()
    project.add_image(folder / "0.tif", axes="CYX", channels=[1])
    session.open(teach(project, "0.tif"))
    session.jobs.wait()

    study.click(study.dock.export.apply, folder, tmp_path / "out")

    written = tifffile.imread(tmp_path / "out" / "1.labels.ome.tif")
    np.testing.assert_array_equal(written, session.result.model.labels(yard(1)))
