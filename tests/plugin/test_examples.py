"""The examples always equal what the layers show."""

import numpy as np
import pytest
from plugin.scenes import LEFT, RIGHT, add_image, dab, examples_picture, halves, teach_halves

SQUARE = np.array([(9.5, 9.5), (9.5, 29.5), (29.5, 29.5), (29.5, 9.5)])


@pytest.fixture
def layer(workspace):
    add_image(workspace, name="a")
    return workspace.brush.layer


def agree(workspace, name="a", plane=0):
    workspace.session.jobs.wait()
    expected = examples_picture(workspace.session.project, name, plane)
    shown = workspace.brush.layer.data
    np.testing.assert_array_equal(shown[plane] if shown.ndim == 3 else shown, expected)
    return expected


def test_one_dab_makes_a_label_and_a_result_and_the_brush_stays(workspace, session, layer):
    dab(workspace, LEFT)
    assert list(session.project.labels) == ["label 1"]
    assert workspace.results.labels.layer.data[20, 20] == 1
    assert session.viewer.layers.selection.active is layer
    assert session.viewer.layers[-1] is layer
    assert layer.mode == "paint"


EDITS = {
    "paint": lambda layer: layer.paint((90, 90), 2),
    "paint over": lambda layer: layer.paint((66, 33), 2),
    "negative": lambda layer: layer.paint((66, 33), -1),
    "fill": lambda layer: layer.fill(LEFT, 2),
    "polygon": lambda layer: layer.paint_polygon([(0, 0), (0, 50), (50, 0)], 1),
    "erase": lambda layer: layer.paint((66, 33), 0),
    "set items": lambda layer: layer.data_setitem((np.arange(5), np.arange(5)), 1),
    "the layer's undo": lambda layer: layer.undo(),
    "assign": lambda layer: setattr(layer, "data", np.eye(128, 192, dtype=np.int64) * 2),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_no_edit_is_missed_and_each_is_one_undo_step(workspace, session, layer, edit):
    dab(workspace, LEFT)
    before = agree(workspace)
    edit(layer)
    painted = np.array(layer.data)
    assert not np.array_equal(painted, before)
    np.testing.assert_array_equal(agree(workspace), painted)
    session.undo()
    np.testing.assert_array_equal(agree(workspace), before)
    session.redo()
    np.testing.assert_array_equal(agree(workspace), painted)


def test_any_run_of_edits_keeps_layer_and_project_equal(workspace, session, layer):
    random = np.random.default_rng(0)
    for action in random.integers(6, size=40):
        if action < 4:
            layer.brush_size = random.integers(1, 30)
            layer.paint(random.integers(60, size=2), int(random.choice([0, 1, 2, -1])))
        else:
            (session.undo if action == 4 else session.redo)()
        session.settling.emit()
        np.testing.assert_array_equal(layer.data, examples_picture(session.project, "a"))


def test_data_of_another_shape_is_refused(workspace, layer, messages):
    dab(workspace, LEFT)
    before = agree(workspace)
    layer.data = np.ones((5, 5), np.uint8)
    np.testing.assert_array_equal(agree(workspace), before)
    assert messages == ["The Examples layer needs shape (128, 192), not (5, 5)."]


def test_the_patch_tool_marks_whole_patches_even_ragged_ones(workspace, session):
    add_image(workspace, halves(shape=(100, 100)), name="a")
    workspace.tools.take("patch")
    dab(workspace, (40, 70))
    dab(workspace, (98, 3))
    expected = np.zeros((100, 100))
    expected[32:64, 64:96] = expected[96:, :32] = 1
    np.testing.assert_array_equal(agree(workspace), expected)


def test_negatives_are_darker_than_their_label(workspace, session, layer):
    dab(workspace, LEFT)
    session.choose(negative=True)
    dab(workspace, RIGHT)
    assert [(each.value, each.negative) for each in session.project.examples] == [
        (1, False),
        (1, True),
    ]
    colours = layer.colormap.map(layer.data[64, [30, 160]])
    assert 0 < colours[1, :3].sum() < colours[0, :3].sum() / 2
    assert colours[1, 3] == 1


@pytest.mark.parametrize("values", [[1], [1, 2, 3], [7, 300], range(1, 128), [255], [2, 65535]])
def test_every_value_has_its_label_s_colour_on_both_layers(workspace, session, layer, values):
    with session.edit() as project:
        labels = [project.add_label(str(value), value) for value in values]
    dab(workspace, LEFT, values[0])
    expected = np.array([list(bytes.fromhex(label.colour[1:])) for label in labels]) / 255
    for each, sign, shade in (
        (layer, 1, 1),
        (layer, -1, 0.35),
        (workspace.results.labels.layer, 1, 1),
    ):
        codes = (sign * np.array(values)).astype(each.data.dtype)
        np.testing.assert_allclose(each.colormap.map(codes)[:, :3], shade * expected, atol=0.01)


def test_paint_spares_a_label_that_overlaps(workspace, session, layer):
    with session.edit() as project:
        project.add_label("tissue")
        project.add_label("stained", overlaps=True)
    dab(workspace, LEFT, 1)
    dab(workspace, LEFT, 2)
    first, second = session.project.examples
    assert (first.value, second.value) == (1, 2)
    assert first.pixels.area == second.pixels.area


def test_label_values_never_shift(workspace, session, layer):
    with session.edit() as project:
        for name, value in ("unused", 1), ("a,b/<b>x</b>", 7), ("Gefäß", 300):
            project.add_label(name, value)
    for value, point in (7, LEFT), (300, RIGHT):
        session.choose(value)
        dab(workspace, point)
    result = workspace.results.labels.layer
    assert set(np.unique(agree(workspace))) == {0, 7, 300}
    assert result.data[20, [20, 170]].tolist() == [7, 300]
    assert result.features.set_index("index")["name"][[7, 300]].tolist() == [
        "a,b/<b>x</b>",
        "Gefäß",
    ]


def test_nothing_of_one_image_reaches_another(workspace, session, layer):
    add_image(workspace, halves(1), name="b")
    session.show("a")
    dab(workspace, LEFT, wait=False)
    session.show("b")  # At once, before the stroke has been looked at.
    workspace.brush.layer.undo()
    assert not agree(workspace, "b").any()
    assert [each.image for each in session.project.examples] == ["a"]
    session.undo()
    assert session.image.name == "a"
    assert not agree(workspace).any()
    session.redo()
    assert agree(workspace).any()


def test_layers_may_be_renamed_reordered_and_deleted(workspace, session, layer):
    teach_halves(workspace)
    layers, before = session.viewer.layers, agree(workspace)
    for each in layers:
        each.name = "Examples"
    layers.reverse()
    dab(workspace, (10, 10), 1)
    session.undo()
    layers.remove(layer)
    layers.remove(workspace.results.labels.layer)
    workspace.tools.take("brush")
    np.testing.assert_array_equal(agree(workspace), before)
    dab(workspace, (10, 10), 1)
    assert workspace.results.labels.layer.data[20, [20, 170]].tolist() == [1, 2]


def test_examples_belong_to_their_plane_and_label_every_plane(workspace, session):
    add_image(workspace, halves(shape=(3, 128, 192)), name="a")
    session.viewer.dims.set_current_step(0, 2)
    teach_halves(workspace)
    assert agree(workspace, plane=2).any()
    session.viewer.dims.set_current_step(0, 0)
    assert not agree(workspace, plane=0).any()
    assert {each.plane for each in session.project.examples} == {2}
    labels = np.asarray(workspace.results.labels.layer.data)
    assert labels[:, 20, [20, 170]].tolist() == [[1, 2]] * 3


@pytest.fixture
def shapes(workspace, layer):
    workspace.tools.take("shape")
    return workspace.shapes.layer


@pytest.mark.parametrize(
    ("kind", "vertices", "area"),
    [("rectangle", SQUARE, 400), ("ellipse", SQUARE, 100 * np.pi), ("polygon", SQUARE[:3], 200)],
)
def test_a_shape_becomes_an_example(session, shapes, kind, vertices, area):
    session.choose(3, negative=True)
    shapes.add(vertices, shape_type=kind)
    session.jobs.wait()
    (example,) = session.project.examples
    assert (example.value, example.negative, example.outline.kind) == (3, True, kind)
    assert example.pixels.area == pytest.approx(area, rel=0.06)


def test_shapes_follow_moves_deletion_and_undo(workspace, session, shapes):
    def corners():
        session.jobs.wait()
        drawn = sorted(tuple(np.ceil(each[0])) for each in workspace.shapes.layer.data)
        assert drawn == sorted(each.pixels.origin for each in session.project.examples)
        return drawn

    shapes.add(SQUARE)
    assert corners() == [(10, 10)]
    shapes.data = [SQUARE + 40]
    assert corners() == [(50, 50)]
    shapes.remove([0])
    assert corners() == []
    session.undo()
    assert corners() == [(50, 50)]
    session.viewer.layers.remove(shapes)
    session.undo()
    assert corners() == [(10, 10)]


def test_shapes_stay_with_their_image(workspace, session, shapes):
    shapes.add(SQUARE)
    add_image(workspace, halves(1), name="b")
    assert workspace.shapes.layer.nshapes == 0
    session.show("a")
    np.testing.assert_allclose(workspace.shapes.layer.data, [SQUARE])
    assert len(session.project.examples) == 1


@pytest.mark.parametrize(
    ("kind", "vertices", "cause"),
    [("line", SQUARE[:2], "has no inside"), ("rectangle", SQUARE - 100, "holds no pixel")],
)
def test_a_useless_shape_is_taken_back(session, shapes, messages, kind, vertices, cause):
    shapes.add(vertices, shape_type=kind)
    session.jobs.wait()
    assert cause in messages[0]
    assert (shapes.nshapes, session.project.examples) == (0, ())
