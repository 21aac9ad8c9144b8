"""Whatever is marked lands on the pixels where it is seen, and counts as it is shown."""

import json

import numpy as np
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from napari.layers import Labels
from plugin.scenes import LEFT, Hand, add_image, dab, examples_picture, halves
from shapely.geometry import shape

from napari_texture_annotate.folders import APP
from napari_texture_annotate.plugin.layers.objects.tools import object_tools_for
from napari_texture_annotate.plugin.layers.region import limit_to_region
from napari_texture_annotate.plugin.layers.user_layers import (
    importer,
    labels_on_image,
    vertices_on_image,
)

STACK = (6, 40, 60)
SQUARE = np.array([(19.5, 19.5), (19.5, 79.5), (79.5, 79.5), (79.5, 19.5)])


@pytest.fixture
def no_search(workspace):
    """These tests are about examples, and need not wait for their results."""
    workspace.session.edited.disconnect(workspace.propagation.start)


def volume(session):
    planes = range(session.image.planes)
    return np.array([examples_picture(session.project, session.image.name, at) for at in planes])


def as_examples(session, layer):
    with session.edit() as project:
        importer(layer, session)(project)


def random_transform(random, units):
    per_um = {"um": 1, "nm": 1000}[units]
    affine = np.eye(3)
    affine[:2] += random.uniform(-0.2, 0.2, (2, 3)) * (1, 1, 10 * per_um)
    return {
        "scale": random.uniform(0.5, 2, 2) * per_um,
        "translate": random.uniform(-10, 10, 2) * per_um,
        "rotate": random.uniform(-30, 30),
        "shear": [random.uniform(-0.3, 0.3)],
        "affine": affine,
        "units": units,
    }


@settings(max_examples=6, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 999), st.sampled_from(["um", "nm"]), st.sampled_from(["um", "nm"]))
def test_any_layer_is_carried_through_any_transform(workspace, session, seed, ours, theirs):
    """The oracle is napari's own transform of each layer, with the units converted by hand."""
    random, viewer = np.random.default_rng(seed), session.viewer
    viewer.layers.clear()
    image = add_image(workspace, halves(shape=(20, 30)), **random_transform(random, ours))
    values, place = random.integers(1, 99, (25, 25)), random_transform(random, theirs)
    labels, points = viewer.add_labels(values, **place), viewer.add_points([(3, 7)], **place)
    factor = {"um": 1000, "nm": 1}[ours] / {"um": 1000, "nm": 1}[theirs]

    expected = np.zeros((20, 30), int)
    for pixel in np.ndindex(expected.shape):
        at = labels.world_to_data(np.multiply(image.data_to_world(pixel), factor)).round()
        expected[pixel] = values[*at.astype(int)] if ((at >= 0) & (at < 25)).all() else 0
    np.testing.assert_array_equal(labels_on_image(labels, session), expected)
    seen = image.world_to_data(np.divide(points.data_to_world((3, 7)), factor))
    np.testing.assert_allclose(vertices_on_image(points, session)[0][0], seen, atol=1e-5)


@pytest.mark.usefixtures("no_search")
def test_a_moved_labels_layer_is_taken_where_it_is_seen(workspace, session):
    add_image(workspace, name="a")
    values, expected = np.zeros((128, 192), int), np.zeros((128, 192), int)
    values[5:15, 10:30] = expected[55:65, 110:130] = 3
    layer = session.viewer.add_labels(values, translate=(50, 100))
    as_examples(session, layer)
    limit_to_region(session, layer)
    session.jobs.wait()
    np.testing.assert_array_equal(volume(session)[0], expected)
    region = session.state.regions["a"]
    assert (region.origin, region.area) == ((55, 110), 200)


@pytest.mark.usefixtures("no_search")
def test_layers_with_other_axes_land_on_the_planes_where_they_are_seen(workspace, session):
    add_image(workspace, halves(shape=(2, *STACK)), name="a", scale=(1, 2, 1, 1))
    session.viewer.dims.set_point((0, 1), (1, 8))
    deep = session.viewer.add_labels(np.ones((2, 4, 4), int), scale=(2, 1, 1), translate=(2, 0, 0))
    for layer in deep, session.viewer.add_labels(np.full((4, 4), 2)):
        as_examples(session, layer)
    assert [(each.plane, each.value) for each in session.state.examples] == [
        (7, 1),
        (8, 1),
        (10, 2),
    ]


@pytest.mark.usefixtures("no_search")
def test_a_layer_in_other_units_leaves_the_plane_and_the_brush_in_place(workspace, session):
    add_image(workspace, halves(shape=(8, 40, 60)), name="a", scale=(2, 0.5, 0.5), units="um")
    viewer = session.viewer
    viewer.dims.set_point(0, 10)
    other = viewer.add_points([(0, 0, 0)], units="nm")
    assert (session.plane, viewer.dims.point[0]) == (5, pytest.approx(10_000))
    viewer.dims.set_point(0, 6000)
    # As napari's mouse does it, which converts no units.
    dab(workspace, workspace.brush.layer.world_to_data((6000, 10_000, 15_000)))
    assert np.argwhere(volume(session)).mean(axis=0).tolist() == [3, 20, 30]
    viewer.layers.remove(other)
    session.jobs.wait()
    assert (session.plane, viewer.dims.point[0]) == (3, pytest.approx(6))
    assert workspace.results.labels.layer.scale.tolist() == [2, 0.5, 0.5]


@pytest.mark.usefixtures("no_search")
def test_the_examples_layer_cannot_be_moved_off_the_image(workspace, session):
    add_image(workspace, name="a")
    layer = workspace.brush.layer
    layer.translate, layer.rotate = (50, 100), 20
    dab(workspace, layer.world_to_data(LEFT))
    assert np.argwhere(volume(session)[0]).mean(axis=0).tolist() == list(LEFT)


def test_a_layer_s_whole_transform_gives_the_spacing(workspace, session):
    place = {"scale": (3, 0.5, 0.5), "affine": np.diag([1, 2, 4, 1]), "units": "um"}
    add_image(workspace, halves(shape=STACK), **place)
    assert (session.image.z_spacing, *session.image.pixel_size) == (3, 1, 2)


@pytest.mark.usefixtures("no_search")
@pytest.mark.parametrize("order", [(1, 0, 2), (2, 1, 0)])
def test_paint_in_a_side_view_lands_on_the_planes_it_crosses(workspace, session, order):
    add_image(workspace, halves(shape=STACK), name="a")
    viewer = session.viewer
    viewer.dims.set_point(range(3), (1, 20, 30))
    workspace.brush.layer.brush_size = 3
    dab(workspace, (20, 30), 1)
    expected = volume(session)
    viewer.dims.order = order
    layer = workspace.brush.layer
    assert (viewer.layers.selection.active, layer.mode, layer.brush_size) == (layer, "paint", 3)
    assert layer.get_value((1, 20, 30), world=True) == 1

    dab(workspace, (4, 20, 30), 2)

    across = (20, slice(29, 32)) if order[0] == 1 else (slice(19, 22), 30)
    expected[3:6, *across] = 2
    np.testing.assert_array_equal(volume(session), expected)
    viewer.dims.order = (0, 1, 2)
    viewer.dims.set_point(0, 4)
    np.testing.assert_array_equal(workspace.brush.layer.data, expected)


def test_a_finished_stack_is_corrected_from_the_side_and_flat_layers_step_aside(workspace, session):
    add_image(workspace, halves(shape=STACK), name="a")
    with session.edit() as project:
        project.add_label("one")
        project.finish("a", np.zeros(STACK, int))
    for view in workspace.grid, workspace.results.patches:
        view.switch(True)
    workspace.tools.take("shape")
    flat = {layer.name for layer in session.viewer.layers if layer.ndim == 2}
    session.viewer.dims.order = (1, 0, 2)
    session.viewer.dims.set_point(1, 7)
    assert {layer.ndim for layer in session.viewer.layers} == {3}

    workspace.finishing.layer.fill((0, 7, 0), 1)
    session.jobs.wait()

    expected = np.zeros(STACK)
    expected[:, 7] = 1
    np.testing.assert_array_equal(session.result.labels("a"), expected)
    session.viewer.dims.order = (0, 1, 2)
    assert {layer.name for layer in session.viewer.layers if layer.ndim == 2} == flat


@pytest.mark.usefixtures("no_search")
def test_the_brush_follows_a_transposed_view_of_a_large_plane(workspace, session):
    add_image(workspace, np.zeros((300, 6000), np.uint8), name="a")
    camera, session.viewer.dims.order = session.viewer.scene.camera, (1, 0)
    camera.center, camera.zoom = (5000, 100), 4
    session.jobs.wait()
    dab(workspace, workspace.brush.layer.world_to_data((100, 5000)))
    assert np.argwhere(volume(session)[0]).mean(axis=0).tolist() == [100, 5000]


def test_where_paint_and_shapes_overlap_the_one_shown_counts(workspace, session):
    def shown_and_counted(point):
        session.jobs.wait()
        return workspace.brush.layer.data[point], workspace.results.labels.layer.data[point]

    add_image(workspace, name="a")
    dab(workspace, (30, 30), 2)
    workspace.tools.take("shape")
    shapes, layers = workspace.shapes.layer, session.viewer.layers
    session.choose(1)
    shapes.add(SQUARE)
    assert shown_and_counted((30, 30)) == (0, 1), "a shape covers older paint"
    dab(workspace, (60, 60), 2)
    assert shown_and_counted((60, 60)) == (2, 2)
    assert layers.index(shapes) < layers.index(workspace.brush.layer)

    shapes.data = [np.add(SQUARE, (25, 0))]
    assert shown_and_counted((30, 30)) == (2, 2), "and uncovers it when it moves on"
    assert shown_and_counted((60, 60)) == (2, 2), "but stays under newer paint"

    session.choose(2)
    shapes.add(np.add(SQUARE, (25, 0)))
    assert shown_and_counted((90, 40)) == (0, 2)
    shapes.selected_data = {0}
    shapes.move_to_front()
    assert shown_and_counted((90, 40)) == (0, 1)


@pytest.mark.usefixtures("no_search")
def test_an_object_is_drafted_across_views_and_survives_renaming(workspace, session):
    add_image(workspace, np.zeros((300, 6000), np.uint8), name="a")
    with session.edit() as project:
        project.define_object("cell", ["body"])
    tools, camera = object_tools_for(session), session.viewer.scene.camera
    tools.take("paint")
    for x in 3000, 3400:
        camera.center, camera.zoom = (100, x), 4
        session.jobs.wait()
        layer = tools.draft.layer
        ys, xs = np.mgrid[90:110, x - 40 : x + 40].reshape(2, -1) - np.c_[layer.translate]
        layer.data_setitem((ys.astype(int), xs.astype(int)), 1)
    with session.edit() as project:
        project.rename_part("cell", "body", "soma")
    tools.draft.add()
    drafted = [specimen.areas["soma"] for specimen in session.project.specimens]
    assert [(each.origin, each.area) for each in drafted] == [
        ((90, 2960), 1600),
        ((90, 3360), 1600),
    ]


def test_in_a_window_strokes_from_the_side_and_saved_layers_land_in_place(window, tmp_path):
    add_image(window, halves(shape=(30, 40, 60)), name="a", scale=(2, 0.5, 0.5), units="um")
    session, viewer, hand = window.session, window.session.viewer, Hand(window)
    session.edited.disconnect(window.propagation.start)
    place = {"scale": (1000, 1000), "translate": (5250, 10_250), "units": "nm"}
    viewer.dims.set_point(0, 6)
    moved = viewer.add_labels(np.ones((3, 4), int), **place)
    for ending in ".ome.tif", ".geojson":
        moved.save(str(tmp_path / f"moved{ending}"), plugin=APP)
    expected = np.zeros((30, 40, 60))
    expected[3, 10:16, 20:28] = 1
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "moved.ome.tif"), expected)
    [feature] = json.loads((tmp_path / "moved.geojson").read_text())["features"]
    assert shape(feature["geometry"]).bounds == (20, 10, 28, 16)

    window.tools.take("brush")
    window.brush.layer.brush_size = 1
    hand.stroke((20, 30))
    viewer.dims.order = (1, 0, 2)
    viewer.dims.set_point(1, 4000)
    hand.settle()
    hand.stroke((10, 8, 45), (20, 8, 45))
    marked = np.argwhere(volume(session)).tolist()
    assert marked == [[3, 20, 30], *([z, 8, 45] for z in range(10, 21))]


def test_a_layer_beside_the_image_is_saved_whole(window, tmp_path):
    add_image(window)
    values = np.eye(50, dtype=int)
    layer = window.session.viewer.add_layer(Labels(values, translate=(100, 0)))
    layer.save(str(tmp_path / "a.ome.tif"), plugin=APP)
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.ome.tif"), values)
