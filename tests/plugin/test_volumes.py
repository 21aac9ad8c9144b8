"""A stack is painted and seen face on, from both sides and in 3D."""

import threading

import dask.array as da
import numpy as np
import pytest
import zarr
from plugin.scenes import Hand, add_image, dab, examples_picture, halves
from qtpy import QtCore, QtTest

from napari_texture_annotate import Project
from napari_texture_annotate.features.depth import z_step
from napari_texture_annotate.images import open_image
from napari_texture_annotate.plugin.docks.annotate.labels_panel import MARKS
from napari_texture_annotate.plugin.jobs import areas
from napari_texture_annotate.plugin.layers import crop, image_switcher, placement, stand_ins
from napari_texture_annotate.plugin.marked import jump, marked_along
from napari_texture_annotate.plugin.strips import Strip
from napari_texture_annotate.project.labelling import Labelling
from napari_texture_annotate.project.place import Place

STACK = (12, 40, 60)
XY, XZ, YZ = (0, 1, 2), (1, 0, 2), (2, 0, 1)


@pytest.fixture
def no_search(workspace):
    workspace.session.edited.disconnect(workspace.propagation.start)
    for layer in workspace.results:
        layer.outdated.disconnect()


def volume(session):
    planes = range(session.image.planes)
    return np.array([examples_picture(session.project, session.image.name, at) for at in planes])


def ball(centre, radius, spacing=(1, 1, 1), shape=STACK):
    offsets = (np.moveaxis(np.indices(shape), 0, -1) - centre) * spacing
    return np.linalg.norm(offsets, axis=-1) <= radius


def teach(session):
    """Dark on the left and bright on the right, as `halves` is."""
    with session.edit() as project:
        for name, x in ("dark", 5), ("bright", 45):
            project.add_label(name)
            project.add_example("a", name, mask=np.ones((9, 9)), origin=(15, x), plane=4)
    session.jobs.wait()


@pytest.mark.usefixtures("no_search")
@pytest.mark.parametrize("whole", [2**24, 0], ids=["small", "large"])
@pytest.mark.parametrize("order", [XY, XZ, YZ])
def test_the_3d_brush_paints_and_erases_a_ball(workspace, session, monkeypatch, order, whole):
    monkeypatch.setattr(crop, "VOLUME", whole)
    add_image(workspace, halves(shape=STACK), name="a", scale=(2, 1, 1))
    dims, centre = session.viewer.dims, (6, 20, 30)
    dims.order, dims.point = order, (12, 20, 30)
    layer = workspace.brush.layer
    layer.n_edit_dimensions, layer.brush_size = 3, 9
    dab(workspace, layer.world_to_data(dims.point), 1)
    layer.brush_size = 5
    dab(workspace, layer.world_to_data(dims.point), 0)

    large, small = (ball(centre, radius, (2, 1, 1)) for radius in (4.5, 2.5))
    np.testing.assert_array_equal(volume(session), large & ~small)
    session.undo()
    np.testing.assert_array_equal(volume(session), large)
    for dims.order in XY, XZ, YZ:
        assert workspace.brush.layer.get_value(dims.point, world=True) == 1
    session.undo()
    assert not session.state.examples


@pytest.mark.usefixtures("no_search")
@pytest.mark.parametrize("order", [XZ, YZ])
def test_a_shape_drawn_from_the_side_lands_there(workspace, session, order):
    add_image(workspace, halves(shape=STACK), name="a", scale=(2, 1, 1))
    dims, expected = session.viewer.dims, np.zeros(STACK)
    dims.order, dims.point = order, (0, 17, 17)
    workspace.tools.take("shape")
    corners = np.array([(2.5, 17, 9.5), (2.5, 17, 29.5), (7.5, 17, 29.5), (7.5, 17, 9.5)])
    workspace.shapes.layer.add_rectangles([corners if order == XZ else corners[:, [0, 2, 1]]])
    session.jobs.wait()

    expected[(slice(3, 8), *[17, slice(10, 30)][:: 1 if order == XZ else -1])] = 1
    np.testing.assert_array_equal(volume(session), expected)
    np.testing.assert_array_equal(workspace.brush.layer.data, expected)
    dims.point = (0, 3, 3)
    session.undo()
    assert not session.state.examples
    assert dims.point[order[0]] == 17, "undo goes to what it changed"


def test_every_result_layer_is_seen_from_the_side_and_in_3d(workspace, session, monkeypatch):
    add_image(workspace, halves(shape=STACK), name="a")
    results, dims = workspace.results, session.viewer.dims
    for layer in results.mask, results.confidence, results.scores, results.patches:
        layer.switch(True)
    teach(session)
    result = session.result
    expected = {
        results.labels: np.asarray(result.labels("a")),
        results.mask: np.asarray(result.mask("a", "dark")),
        results.confidence: np.asarray(result.confidence("a")),
        results.scores: np.asarray(result.scores("a", "dark")),
    }
    patches = [result.patch_labels("a", plane) for plane in range(STACK[0])]
    threads, plane = set(), Labelling.plane
    monkeypatch.setattr(
        Labelling, "plane", lambda *at: threads.add(threading.current_thread()) or plane(*at)
    )
    dims.point = (0, 7, 50)
    for dims.order, dims.ndisplay, box in (XZ, 2, np.s_[:, 7:8]), (YZ, 2, np.s_[..., 50:51]):
        session.jobs.wait()
        for layer, values in expected.items():
            np.testing.assert_array_equal(layer.on_screen, values[box])
        np.testing.assert_array_equal(results.patches.layer.data, patches)
    dims.ndisplay = 3
    session.jobs.wait()
    np.testing.assert_array_equal(results.labels.on_screen, expected[results.labels])
    dims.ndisplay, dims.order = 2, XY
    session.jobs.wait()
    assert results.labels.on_screen.shape == (1, *STACK[1:]), "the volume is no longer computed"
    assert threading.main_thread() not in threads


@pytest.mark.parametrize("own_layer", [True, False])
def test_a_large_volume_is_seen_coarsely_and_never_read_whole(
    workspace, session, monkeypatch, own_layer
):
    for module in placement, stand_ins:
        monkeypatch.setattr(module, "VOLUME", 6 * 20 * 30)
    data, on_qt_thread = halves(shape=STACK), []

    def read(block):
        on_qt_thread.append(threading.current_thread() is threading.main_thread())
        return block

    lazy = da.from_array(data, (1, -1, -1)).map_blocks(read, meta=data[:0, :0, :0])
    viewer, results = session.viewer, workspace.results
    if own_layer:
        add_image(workspace, lazy, name="a", contrast_limits=(0, 255), cache=False)
    else:
        with session.edit() as project:
            project.add_image(lazy, "a", axes="ZYX")
    session.jobs.wait()
    teach(session)
    image, labels = viewer.layers["a"], np.asarray(session.result.labels("a"))
    before, viewer.mouse_over_canvas, viewer.cursor.viewbox = len(on_qt_thread), True, (0, 0)
    viewer.dims.ndisplay = 3
    assert not any(on_qt_thread[before:])
    session.jobs.wait()

    stand_in = viewer.layers["a in this view"]
    np.testing.assert_array_equal(stand_in.data, data[::2, ::2, ::2])
    assert (image.visible, tuple(stand_in.scale)) == (False, (2, 2, 2))
    np.testing.assert_array_equal(results.labels.on_screen, labels[::2, ::2, ::2])
    np.testing.assert_array_equal(results.labels.layer.data[0], labels)
    assert np.unique(workspace.brush.layer.data).tolist() == [0, 1, 2]
    assert list(session.state.images) == ["a"]

    viewer.dims.ndisplay = 2
    session.jobs.wait()
    assert (image.visible, results.labels.layer.visible) == (True, True)
    assert stand_in not in viewer.layers
    np.testing.assert_array_equal(results.labels.layer.data, labels)


@pytest.mark.usefixtures("no_search")
def test_a_large_file_is_read_from_the_side_by_a_job(workspace, session, monkeypatch, tmp_path):
    for module in stand_ins, image_switcher:
        monkeypatch.setattr(module, "VOLUME", 1000)
    data, dims = halves(shape=STACK), session.viewer.dims
    for name in "ab":
        zarr.create_array(tmp_path / f"{name}.zarr", data=data + (name == "b"), chunks=(4, 16, 16))
    workspace.loader.add_paths(sorted(tmp_path.iterdir()))
    session.jobs.wait()
    dims.order = XZ
    for name, row in ("a", 7), ("a", 33), ("b", 5):
        session.show(f"{name}.zarr")
        session.jobs.wait()
        session.slide(1, row)
        session.jobs.wait()
        [shown] = [each for each in session.viewer.layers if each.visible and "zarr" in each.name]
        np.testing.assert_array_equal(shown.data[:, 0], data[:, row] + (name == "b"))
        assert tuple(shown.translate) == (0, row, 0)
    shown.gamma, dims.order = 0.5, XY
    assert (session.viewer.layers["b.zarr"].visible, session.viewer.layers[0].gamma) == (True, 0.5)


@pytest.mark.usefixtures("no_search")
def test_a_scale_without_units_gives_the_planes_distance(workspace, session, tmp_path):
    layer = add_image(workspace, halves(shape=STACK), name="a", scale=(3, 0.5, 0.5))
    assert (z_step(session.image), session.image.z_spacing) == (6, None)
    layer.scale = (2, 0.5, 0.5)
    session.jobs.wait()
    assert (z_step(session.image), tuple(layer.scale)) == (4, (2, 0.5, 0.5))
    session.project.save(tmp_path / "p.texproj")
    session.open(Project.open(tmp_path / "p.texproj"))
    session.jobs.wait()
    assert (z_step(session.image), tuple(session.placement.scale)) == (4, (4, 1, 1))


def test_a_vast_stack_s_shares_come_from_a_sample_of_its_planes(workspace, session, monkeypatch):
    monkeypatch.setattr(areas, "VAST_PIXELS", 0)
    monkeypatch.setattr(areas, "VOLUME", 3 * 40 * 60)
    add_image(workspace, halves(shape=STACK), name="a")
    teach(session)
    counts = 4 * np.bincount(session.result.labels("a")[2::4].ravel())
    assert [workspace.areas.totals[value] for value in range(3)] == counts.tolist()
    assert not workspace.areas.complete


def test_in_3d_the_label_around_the_others_is_clear(workspace, session):
    inside = ball((6, 20, 49), 8)
    add_image(workspace, np.where(inside, 200, halves(shape=(12, 40, 120))[..., :60]), name="a")
    teach(session)
    for session.viewer.dims.ndisplay, opaque in (3, [0, 1]), (2, [1, 1]):
        session.jobs.wait()
        assert [workspace.results.labels.layer.get_color(n)[3] for n in (1, 2)] == opaque


@pytest.mark.usefixtures("no_search")
def test_jumps_go_through_the_marked_sections_of_any_axis(workspace, session):
    add_image(workspace, halves(shape=(2, *STACK)), name="a")
    with session.edit() as project:
        project.add_label("one")
        for origin in (0, 3, 5, 20), (0, 9, 30, 40), (1, 7, 11, 0):
            project.add_example("a", "one", mask=np.ones((1, 1, 3, 1)), origin=origin)
    dims = session.viewer.dims
    dims.point = (0, 0, 0, 0)
    assert [sorted(marked_along(session, axis)) for axis in (0, 1)] == [[0, 1], [3, 9]]

    def visits(by, axes):
        return [jump(session, by) or [dims.current_step[a] for a in axes] for _ in range(4)]

    assert visits(1, (0, 1)) == [[0, 3], [0, 9], [1, 7], [0, 3]]
    dims.order = (0, 2, 1, 3)
    assert sorted(marked_along(session, 2)) == [5, 6, 7, 30, 31, 32]
    assert visits(-1, (0, 2)) == [[1, 12], [0, 31], [0, 6], [1, 12]]


@pytest.mark.usefixtures("no_search")
@pytest.mark.parametrize(("order", "ndisplay"), [(XY, 2), (XZ, 2), (YZ, 2), (XY, 3)])
def test_a_place_is_framed_on_its_section(workspace, session, order, ndisplay):
    add_image(workspace, halves(shape=STACK), name="a", scale=(2, 1, 1))
    dims = session.viewer.dims
    dims.order, dims.ndisplay = order, ndisplay
    session.pick(Place("a", 9, 31, 7), go=True)
    assert (dims.ndisplay, dims.point[order[0]]) == (2, (18, 31, 7)[order[0]])
    starts = workspace.marker.layer.data[:, 0]
    assert len(starts) == 8
    assert order == XY or set(starts[:, order[0]]) == {(9, 31, 7)[order[0]]}


def test_the_job_on_a_stack_in_a_window(window):
    inside = ball((15, 20, 40), 9, shape=(30, 40, 60))
    layer = add_image(
        window, np.where(inside, 200, halves(shape=(30, 40, 120))[..., :60]), name="a"
    )
    session, hand = window.session, Hand(window)
    dims, row, labels = session.viewer.dims, hand.dock.images.stack, hand.dock.label_list
    window.brush.layer.brush_size = 3

    hand.click(row.views.buttons["XZ"])
    dims.set_point(1, 20)
    hand.stroke((4, 20, 8), (20, 20, 8))
    hand.click(labels.background)
    session.choose(2)
    hand.click(row.views.buttons["YZ"])
    dims.set_point(2, 40)
    hand.stroke((15, 17, 40), (15, 23, 40))
    hand.settle()
    assert volume(session)[[4, 20, 15], 20, [8, 8, 40]].tolist() == [1, 1, 2]
    assert [labels.table.native.item(at, MARKS).text() for at in (0, 1)] == ["1", "1"]
    strips = [each for each in hand.window.findChildren(Strip) if each.isVisible()]
    assert [sorted(each.ticks) for each in strips] == [[7, 8, 9, 40]]
    hand.key(",")
    assert dims.point[2] == 8

    hand.click(row.views.buttons["3D"])
    before, shown = volume(session), window.results.labels.on_screen
    assert (shown[15, 20, 40], shown[4, 20, 8]) == (2, 0)
    session.choose(1)
    hand.stroke((12, 17, 40))
    painted = np.argwhere(volume(session) != before)
    assert len(painted), "on the body, where there was no example"
    assert shown[*painted.T].all()
    ahead = session.viewer.scene.camera.view_direction
    assert np.linalg.norm(np.cross(painted - (12, 17, 40), ahead), axis=1).max() < 3, "under it"
    assert ((painted - (15, 20, 40)) @ ahead).max() < 0, "on the near side"
    hand.key("Ctrl+Z")
    np.testing.assert_array_equal(volume(session), before)

    hand.click(row.views.buttons["XY"])
    for field, typed in (row.z_spacing, "1,5"), (row.pixel_size, "0.5"):
        QtTest.QTest.keyClicks(field.native, typed)
        QtTest.QTest.keyClick(field.native, QtCore.Qt.Key.Key_Return)
    hand.settle()
    assert (session.image.z_spacing, session.image.pixel_size) == (1.5, (0.5, 0.5))
    assert {tuple(each.scale) for each in session.viewer.layers} == {(1.5, 0.5, 0.5)}
    hand.stroke((2, 30))
    assert volume(session)[session.plane, 2, 30] == 1
    session.undo()
    session.undo()
    hand.settle()
    assert (tuple(layer.scale), row.z_spacing.value) == ((1, 1, 1), "")


def test_the_plane_under_the_slider_is_shown_when_z_becomes_t_and_back(session):
    numbered = np.arange(9, dtype=np.uint8)[:, None, None] + np.zeros((32, 32), np.uint8)
    with session.edit() as project:
        project.add_image(numbered, "a", axes="ZYX", pixel_size=(1, 0.5, 0.5))
    for axes in "TYX", "ZYX":
        session.jobs.wait()
        with session.edit() as project:
            project.replace_images([open_image(project.images["a"], axes=axes)])
        session.jobs.wait()
        assert session.viewer.layers["a"].get_value((0, 4, 4), world=True) == session.plane == 4
