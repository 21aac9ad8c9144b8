import json

import numpy as np
import pytest
from napari.layers import Points, Shapes
from napari_builtins.io import napari_write_points, napari_write_shapes

from napari_texture_annotate import InputError, Project
from napari_texture_annotate.exchange import example_raster
from napari_texture_annotate.exchange.reading import (
    import_examples,
    import_points,
    import_shapes,
    shapes,
)


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def feature(kind, coordinates, classification=None, **more):
    geometry = {"type": kind, "coordinates": coordinates, **more}
    return {
        "type": "Feature",
        "geometry": geometry,
        "properties": {"classification": classification},
    }


@pytest.fixture
def load(tmp_path):
    def load(project, data, **options):
        (tmp_path / "a.geojson").write_text(json.dumps(data), "utf-8-sig")
        return import_examples(project, tmp_path / "a.geojson", **options)

    return load


def test_qupath_counts_x_and_y_from_the_corner(project, painted, load):
    tumour = {"name": "Tumor", "color": [200, 0, 0]}
    stroma = {"names": ["Stroma", "Positive"], "colorRGB": -6895466}
    features = [
        feature("Polygon", [box(10, 2, 40, 12), box(12, 4, 14, 6)], tumour),
        feature("MultiPolygon", [[box(0, 30, 1, 31)], [box(90, 60, 200, 200)]], stroma),
        feature("Point", [55.9, 16.0], tumour),
        feature("Point", [1, 1]),
    ]
    imported = load(project, {"type": "FeatureCollection", "features": features})
    expected = np.zeros((64, 96), int)
    expected[2:12, 10:40] = expected[16:24, 48:56] = 2
    expected[4:6, 12:14] = 0
    expected[30, 0] = expected[60:, 90:] = 1
    np.testing.assert_array_equal(painted(project, "a.png"), expected)
    colours = {name: label.colour for name, label in project.labels.items()}
    assert colours == {"Tumor": "#c80000", "Stroma: Positive": "#96c896"}
    assert imported.notes == ("Left out 1 without a class (feature 4).",)


def test_qupaths_planes_and_a_label_for_the_unclassified(stack, load):
    plane = {"c": -1, "z": 1, "t": 1}
    load(stack, [feature("Point", [1, 1], plane=plane), feature("Point", [1, 1])], label="sky")
    assert [example.plane for example in stack.examples] == [4, 0]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (7, "no GeoJSON features"),
        ({"name": "x"}, "feature 1 is not valid"),
        ([feature("Polygon", [[[1, "a"]]], "sky")], "feature 1 is not valid"),
        ([feature("Point", [1, float("nan")], "sky")], "feature 1 is not valid"),
        ([feature("Point", [1, 1])], "without a class"),
        ([feature("Polygon", [box(500, 500, 600, 600)], "sky")], "outside the image"),
    ],
)
def test_bad_geojson(project, load, data, cause):
    with pytest.raises(InputError, match=cause):
        load(project, data)
    assert not project.labels


def test_many_huge_shapes_share_a_budget(load, monkeypatch):
    monkeypatch.setattr(shapes, "_MASK_BUDGET", 2**20)
    project = Project()
    project.add_image(np.broadcast_to(np.uint8(0), (50_000, 50_000)))
    load(project, [feature("Polygon", [box(n, 0, n + 30_000, 30_000)], "a") for n in range(20)])
    assert sum(example.pixels.mask.size for example in project.examples) <= 2**20
    assert project.examples[0].pixels.area == pytest.approx(30_000**2, rel=0.02)


def test_the_shapes_that_napari_saves(project, painted, tmp_path):
    data = [
        [(4, 4), (20, 30)],
        [(40, 20), (10, 15)],
        [(-5, 60), (30, 99), (30, 60)],
        [(60, 5), (60, 50)],
    ]
    layer = Shapes(
        list(map(np.array, data)), shape_type=["rectangle", "ellipse", "polygon", "line"]
    )
    napari_write_shapes(str(tmp_path / "cells.csv"), *layer.as_layer_data_tuple()[:2])
    assert import_examples(project, tmp_path / "cells.csv", image="a.png").labels == ("cells",)
    import_shapes(project, "试样 [1].tif", layer.data, layer.shape_type, "cells")
    mask = painted(project, "a.png") > 0
    np.testing.assert_array_equal(mask, painted(project, "试样 [1].tif"))
    theirs = layer.to_labels((64, 96)) > 0
    assert (mask & theirs).sum() / (mask | theirs).sum() > 0.85
    kinds = [example.outline and example.outline.kind for example in project.examples[:4]]
    assert kinds == ["polygon", "ellipse", "rectangle", None]  # The largest first.


def test_the_points_that_napari_saves(stack, tmp_path):
    points = [(1, 2, 7.6, 7.4), (0, 0, 20, 20), (0, 0, -3, 20), (0, 9, 5, 5)]
    layer = Points(points, features={"class": ["ä", "b", "b", "b"]})
    napari_write_points(str(tmp_path / "points.csv"), *layer.as_layer_data_tuple()[:2])
    imported = import_examples(stack, tmp_path / "points.csv")
    assert (sorted(imported.labels), len(imported.notes)) == (["b", "ä"], 2)
    assert [(e.plane, e.pixels.origin) for e in stack.examples] == [(5, (8, 0)), (0, (16, 16))]


def test_points_in_memory(stack):
    imported = import_points(stack, "s", [(1, 1), (9, 9)], ["sky", np.nan], plane=3)
    assert (imported.labels, stack.examples[0].plane) == (("sky",), 3)
    assert "without a label (point 2)" in imported.summary
    with pytest.raises(InputError, match=r"axes TZYX.*3 coordinates"):
        import_points(stack, "s", [(0, 1, 1)], "sky")


def test_a_class_without_a_name_is_no_class(project, load):
    classes = {"name": "Tumor"}, {"name": None, "color": [9, 9, 9]}
    imported = load(project, [feature("Polygon", [box(1, 1, 9, 9)], each) for each in classes])
    assert imported.labels == ("Tumor",)
    assert imported.notes == ("Left out 1 without a class (feature 2).",)


@pytest.mark.parametrize("inner", ["Tumor", "Necrosis"])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("route", ["geojson", "layer"])
def test_the_innermost_shape_wins_whatever_the_names_and_order(project, load, inner, order, route):
    nested = [("Stroma", 4, 60), (inner, 16, 48), ("Stroma", 24, 32)]
    expected = np.full((64, 96), "", object)
    for name, start, stop in nested:
        expected[start:stop, start:stop] = name
    names = [name for name, *_ in nested][::order]
    rings = [box(start, start, stop, stop) for _, start, stop in nested][::order]
    if route == "geojson":
        load(project, [feature("Polygon", [r], n) for r, n in zip(rings, names, strict=True)])
    else:
        import_shapes(project, "a.png", np.array(rings) - 0.5, "polygon", names)
    result = project.propagate()
    labels = np.asarray(result.labels("a.png"))
    for name, label in project.labels.items():
        assert (labels[expected == name] == label.value).all()
    np.testing.assert_array_equal(
        example_raster(project.state, "a.png").values, labels * (expected != "")
    )
