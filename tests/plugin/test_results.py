"""Result layers equal a clean run on the last state, wherever the image lies."""

import threading

import dask.array as da
import numpy as np
import pytest
from plugin.scenes import LEFT, RIGHT, add_image, dab, halves, teach_halves

from napari_texture_annotate import Project
from napari_texture_annotate.features.resolution import working_scale
from napari_texture_annotate.plugin.jobs.propagation import PROPAGATE
from napari_texture_annotate.plugin.layers.result_layer import TOO_MANY_PATCHES
from napari_texture_annotate.project.explaining import Explanation
from napari_texture_annotate.project.result import Result


def clean_run(session):
    return Project().propagate(state=session.project.state)


def shown(workspace):
    workspace.session.jobs.wait()
    return workspace.results.labels.layer.data


CHANGES = {
    "more strokes": lambda session: None,
    "a label deleted": lambda session: session.project.remove_label("label 2"),
    "another patch size": lambda session: session.project.configure(patch_size=16),
    "another spread": lambda session: session.project.configure(spread="covers"),
    "another image": lambda session: session.show("b"),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_the_last_result_is_that_of_a_clean_run(workspace, session, change):
    add_image(workspace, halves(1, flipped=True), name="b")
    add_image(workspace, name="a")
    for number in range(20):
        dab(workspace, (6 * number + 5, (30, 160)[number % 2]), 1 + number % 2, wait=False)
        session.settling.emit()
    assert any(job.key == PROPAGATE for job in session.jobs.active)
    with session.edit():
        change(session)
    np.testing.assert_array_equal(shown(workspace), clean_run(session).labels(session.image.name))
    assert session.result.state is session.project.state


def test_undoing_every_example_clears_the_result(workspace, session):
    add_image(workspace)
    dab(workspace, LEFT)
    assert shown(workspace).any()
    session.undo()
    assert not shown(workspace).any()
    assert session.result is None


def test_a_cancelled_search_shows_nothing_and_the_next_change_searches_again(workspace, session):
    add_image(workspace)
    dab(workspace, LEFT, wait=False)
    session.settling.emit()
    session.jobs.cancel()
    assert not shown(workspace).any()
    dab(workspace, RIGHT, 2)
    assert shown(workspace)[20, [20, 170]].tolist() == [1, 2]


def test_a_failed_search_is_reported_and_loses_nothing(workspace, session, messages, monkeypatch):
    add_image(workspace)
    with monkeypatch.context() as patch:
        patch.setattr(session.project, "propagate", lambda *_, **__: 1 / 0)
        dab(workspace, LEFT)
    assert messages == ["Searching failed (ZeroDivisionError: division by zero)."]
    dab(workspace, RIGHT, 2)
    assert shown(workspace)[20, [20, 170]].tolist() == [1, 2]


def test_every_view_of_the_result_equals_the_api(workspace, session):
    add_image(workspace, name="a")
    results = workspace.results
    for layer in results:
        layer.switch(True)
    teach_halves(workspace)
    result = clean_run(session)
    np.testing.assert_array_equal(results.confidence.layer.data, result.confidence("a"))
    np.testing.assert_array_equal(results.patches.layer.data, result.patch_labels("a"))
    names = results.models.layer.features.set_index("index")["name"]
    expected = np.array(["unlabelled", *result.models])[result.patch_models("a")]
    assert names[results.models.layer.data.ravel()].tolist() == expected.ravel().tolist()
    for value in 2, 1:
        session.choose(value)
        session.jobs.wait()
        mask = np.asarray(result.mask("a", f"label {value}"))
        np.testing.assert_array_equal(results.mask.layer.data, mask * value)
    assert session.viewer.layers.selection.active is workspace.brush.layer


def test_deleting_an_optional_layer_switches_it_off(workspace, session):
    add_image(workspace)
    for view in workspace.grid, workspace.results.confidence:
        view.switch(True)
        session.viewer.layers.remove(view.layer)
        dab(workspace, LEFT)
        assert (view.on, view.layer) == (False, None)


def test_all_layers_follow_the_image_s_transform(workspace, session):
    image = add_image(workspace, scale=(0.1, 0.25), translate=(50, -20), rotate=30)
    workspace.results.patches.switch(True)
    workspace.grid.switch(True)
    workspace.tools.take("shape")
    teach_halves(workspace)
    for _ in range(2):
        pixel = (32 + 15.5, 64 + 15.5)
        world = image.data_to_world(pixel)
        for part in workspace.brush, workspace.shapes, workspace.grid, workspace.results.labels:
            np.testing.assert_allclose(part.layer.data_to_world(pixel), world)
        np.testing.assert_allclose(workspace.results.patches.layer.data_to_world((1, 2)), world)
        image.translate, image.rotate, image.scale = (3, 4), -70, (2, 3)
        session.jobs.wait()


def test_the_grid_runs_between_the_patches(workspace, session):
    add_image(workspace, halves(shape=(40, 70)))
    workspace.grid.switch(True)
    starts, directions = workspace.grid.layer.data.transpose(1, 0, 2)
    assert starts[directions[:, 0] == 0, 0].tolist() == [-0.5, 31.5, 39.5]
    assert starts[directions[:, 1] == 0, 1].tolist() == [-0.5, 31.5, 63.5, 69.5]


def test_shares_fill_in_for_the_whole_collection(workspace, session):
    add_image(workspace, halves(1, (64, 96)), name="b")
    add_image(workspace, name="a")
    teach_halves(workspace)
    labels = np.concatenate([np.ravel(clean_run(session).labels(name)) for name in "ab"])
    counts = {value: count for value, count in enumerate(np.bincount(labels)) if count}
    assert (+workspace.areas.totals, workspace.areas.complete) == (counts, True)


@pytest.mark.parametrize(
    "data",
    [
        np.zeros((16, 16)),
        halves(shape=(1, 500)),
        np.where(np.eye(40), np.nan, halves(shape=(40, 40))),
    ],
    ids=["tiny and flat", "one row", "holes"],
)
def test_degenerate_images_work(workspace, messages, data):
    add_image(workspace, data)
    dab(workspace, (0, 8))
    assert (shown(workspace)[0, 8], messages) == (1, [])
    assert not shown(workspace)[np.isnan(data)].any()


def test_a_stack_s_plane_in_view_is_computed_off_the_qt_thread(workspace, session, monkeypatch):
    add_image(workspace, np.stack([halves(), halves(1), halves(2, flipped=True)]), name="a")
    teach_halves(workspace)
    threads, labels = set(), type(session.result).labels

    def watched(*arguments):
        threads.add(threading.current_thread())
        return labels(*arguments)

    monkeypatch.setattr(type(session.result), "labels", watched)
    layer = workspace.results.labels.layer
    for plane, expected in (2, 2), (0, 1):
        session.viewer.dims.set_current_step(0, plane)
        assert layer.get_value((plane, 20, 20)) == 0
        session.jobs.wait()
        assert layer.get_value((plane, 20, 20)) == expected
    assert threads
    assert threading.main_thread() not in threads


def test_a_large_plane_shows_the_stroke_s_tile_first_and_has_no_seams(workspace, session):
    add_image(workspace, halves(shape=(100, 2200)), name="a")
    dab(workspace, (50, 30), 1)
    layer, seen = workspace.results.labels.layer, []
    layer.events.set_data.connect(lambda: seen.append(layer.data[20, [1500, 2150]].tolist()))
    dab(workspace, (50, 2100), 2)
    assert [0, 2] in seen
    np.testing.assert_array_equal(layer.data, clean_run(session).labels("a"))


@pytest.fixture
def giant():
    """A lazy pyramid of 65,536 pixels a side, whose left half is dark."""

    def level(side):
        tile = min(side // 2, 1024)
        dark, bright = halves(shape=(tile, 2 * tile)).reshape(tile, 2, tile).transpose(1, 0, 2)
        chunks = ((tile,) * (side // tile),) * 2

        def block(block_id):
            return dark if block_id[1] < side // tile // 2 else bright

        return da.map_blocks(block, chunks=chunks, dtype=np.uint8, meta=np.empty((0, 0), np.uint8))

    return [level(65536 // 4**n) for n in range(5)]


def test_a_giant_is_painted_at_any_zoom(workspace, session, giant):
    with session.edit() as project:
        project.configure(downsample=256)
    add_image(workspace, giant, name="a")
    camera = session.viewer.scene.camera

    def dab_at(pixel, value):
        layer = workspace.brush.layer
        assert layer.data.size < 3e6
        dab(workspace, layer.world_to_data(pixel), value)
        return session.project.examples[-1].pixels

    coarse = dab_at((30000, 10000), 1)
    assert np.count_nonzero(workspace.brush.layer.data) == coarse.mask.sum() < coarse.mask.size
    camera.center, camera.zoom = (20000, 50000), 2
    session.jobs.wait()
    assert workspace.brush.layer.cursor_size == workspace.brush.layer.brush_size
    fine = dab_at((20000, 50000), 2)
    assert coarse.step >= 64
    assert coarse.sample(np.array([30000]), np.array([10000])).all()
    assert (fine.step, fine.origin) == (1, (19995, 49995))

    session.viewer.reset_view()
    session.jobs.wait()
    layer = workspace.brush.layer
    assert [layer.get_value(at, world=True) for at in [(30000, 10000), (20000, 50000)]] == [1, 2]
    result = workspace.results.labels.layer
    assert result.multiscale
    assert result.data[0][40000, [5000, 60000]].tolist() == [1, 2]
    assert result.data[-1][39, [5, 58]].tolist() == [1, 2]
    assert (result.data[0] == 1)[40000, 5000].compute(), "too large for NumPy, so dask's"

    dab(workspace, layer.world_to_data((20000, 50000)), 0)
    assert [example.value for example in session.project.examples] == [1]


@pytest.fixture
def slide(workspace, giant, monkeypatch):
    """The giant, with marks that are answered by nothing: its tiles would take too long."""
    monkeypatch.setattr(Project, "index", lambda *_, **__: None)
    add_image(workspace, giant, name="a")
    workspace.session.edited.disconnect(workspace.propagation.start)
    return workspace.session.image


@pytest.mark.parametrize("tool", ["brush", "patch", "shape"])
@pytest.mark.parametrize(("zoom", "downsample"), [(1 / 128, 16), (1 / 4, 4), (2, 1)])
def test_a_mark_on_a_slide_is_as_coarse_as_the_zoom(workspace, slide, tool, zoom, downsample):
    session, place = workspace.session, np.array([20000, 10000])
    session.viewer.scene.camera.center, session.viewer.scene.camera.zoom = place, zoom
    workspace.grid.switch(True)
    session.jobs.wait()
    workspace.tools.take(tool)
    if tool == "shape":
        workspace.shapes.layer.add_rectangles([[place, place + 12 / zoom]])
        session.jobs.wait()
    else:
        dab(workspace, workspace.brush.layer.world_to_data(place))

    [example] = session.state.examples
    assert working_scale(session.state).downsample == downsample
    assert np.sqrt(example.pixels.area) * zoom >= 4, "it can be seen"
    assert len(workspace.grid.layer.data) == 2 * (65536 // (32 * downsample) + 1)


def test_a_finely_marked_slide_is_labelled_only_where_it_is_seen(
    workspace, session, giant, messages, monkeypatch
):
    monkeypatch.setattr(Project, "index", lambda *_, **__: None)
    monkeypatch.setattr(Result, "explain", lambda _, name, progress: Explanation(name))
    add_image(workspace, giant, name="a")
    camera, place = session.viewer.scene.camera, (20000, 10000)
    camera.center, camera.zoom = place, 4
    session.jobs.wait()
    dab(workspace, workspace.brush.layer.world_to_data(place))
    assert session.result.working_scale.downsample == 1
    assert (workspace.areas.by_plane, workspace.areas.complete) == ({("a", 0): {}}, False)
    workspace.results.patches.switch(True)
    session.jobs.wait()
    assert (workspace.results.patches.on, messages) == (False, [TOO_MANY_PATCHES])


def test_every_layer_follows_a_change_of_scale(workspace, session):
    add_image(workspace, name="a")
    for layer in workspace.results:
        layer.switch(True)
    teach_halves(workspace)
    with session.edit() as project:
        project.configure(downsample=2)
    np.testing.assert_array_equal(shown(workspace), clean_run(session).labels("a"))
    for each in workspace.results.patches, workspace.results.models:
        assert (each.layer.data.shape, tuple(each.layer.scale)) == ((2, 3), (64, 64))
