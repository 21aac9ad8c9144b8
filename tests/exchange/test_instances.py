"""Objects from Cellpose, StarDist and QuPath: read, measured, taught and scored against."""

import json

import numpy as np
import PIL.Image
import pytest
import tifffile
from skimage.measure import regionprops_table

from napari_texture_annotate import InputError, Project, exchange
from napari_texture_annotate.exchange.reading import label_files


def squares(*corners, side=10, values=None):
    masks = np.zeros((60, 90), np.int32)
    for value, (y, x) in zip(values or range(1, len(corners) + 1), corners, strict=True):
        masks[y : y + side, x : x + side] = value
    return masks


MASKS = squares((5, 5), (5, 15), (28, 28), (45, 70), values=(3, 300, 7, 60_000))
PIXELS = np.uint8(np.random.default_rng(0).integers(10, 30, MASKS.shape) + 150 * (MASKS > 0))


@pytest.fixture
def project():
    project = Project()
    project.add_image(PIXELS, name="a")
    project.add_image(PIXELS[::-1], name="b")
    return project


def measured(project, sources, **options):
    found = exchange.read_objects(project.state, sources, **options)
    return exchange.measure_objects(project.state, found)


def square(y, x, side):
    ring = [(x, y), (x + side, y), (x + side, y + side), (x, y + side), (x, y)]
    return {"type": "Polygon", "coordinates": [ring]}


@pytest.mark.parametrize("name", ["a_cp_masks.png", "a_cp_masks.tif", "a.tif", "a_stardist.tif"])
def test_masks_are_measured_under_their_own_numbers(project, tmp_path, monkeypatch, name):
    monkeypatch.setattr(label_files, "_TILE", 32)  # One object lies in four tiles.
    if name.endswith("png"):
        PIL.Image.fromarray(MASKS.astype(np.uint16)).save(tmp_path / name)
    else:
        tifffile.imwrite(tmp_path / name, MASKS)
    tables = measured(project, tmp_path)
    truth = regionprops_table(MASKS, PIXELS, ["label", "area", "intensity_mean"])
    table = tables["objects.csv"]
    assert table["object"].tolist() == truth["label"].tolist()
    assert table["pixels"].tolist() == truth["area"].tolist()
    assert np.allclose(table["intensity_mean:Channel 1"], truth["intensity_mean"])
    assert tables["counts.csv"][["image", "count"]].values.tolist() == [["a", 4]]


def test_a_plain_mask_gives_its_regions_and_an_empty_one_a_count_of_none(project):
    tables = measured(project, {"a": MASKS > 0, "b": MASKS * 0})
    assert tables["counts.csv"]["count"].tolist() == [3, 0]


def test_spots_in_one_set_of_masks_know_their_nucleus_in_another(project):
    nuclei = exchange.read_objects(project.state, {"a": MASKS}, "nucleus")
    spots = exchange.read_objects(project.state, {"a": squares((7, 17), (50, 5), side=2)}, "spot")
    table = exchange.measure_objects(project.state, nuclei, spots)["objects.csv"]
    assert table["inside:nucleus"].dropna().tolist() == [300]
    assert table["count:spot"].dropna().tolist() == [0, 0, 1, 0]


def test_qupath_cells_keep_their_class_and_nucleus_and_lose_their_parent(project, tmp_path):
    cells = [
        {
            "type": "Feature",
            "geometry": square(5, x, 10),
            "nucleusGeometry": square(8, x + 3, 4),
            "properties": {"objectType": "cell"} | named,
        }
        for x, named in ((5, {}), (15, {"classification": {"name": "Positive"}}))
    ]
    parent = {"type": "Feature", "geometry": square(0, 0, 50), "properties": {}}
    (tmp_path / "a.geojson").write_text(json.dumps([parent, *cells]))
    table = measured(project, tmp_path)["objects.csv"]
    wanted = ["class", "left", "pixels", "nucleus:pixels", "cytoplasm:pixels"]
    assert table[wanted].values.tolist() == [
        ["object", 5, 100, 16, 84],
        ["Positive", 15, 100, 16, 84],
    ]
    exchange.import_objects(project, tmp_path, "cell")
    assert [each.areas["nucleus"].area for each in project.specimens] == [16, 16]


def test_what_is_no_mask_is_refused_with_what_to_do(project, tmp_path):
    np.save(tmp_path / "a_seg.npy", {"masks": MASKS})
    for source in tmp_path, tmp_path / "a_seg.npy", {"a": tmp_path / "a_seg.npy"}:
        with pytest.raises(InputError, match="--save_tif"):
            exchange.import_objects(project, source)
    with pytest.raises(InputError, match="whole number"):
        exchange.import_objects(project, {"a": MASKS, "b": MASKS / 7})
    with pytest.raises(InputError, match="needs labels of shape"):
        exchange.import_objects(project, {"a": MASKS[1:]})
    assert not project.object_classes


def test_imported_objects_are_one_step_and_are_found_elsewhere(project):
    exchange.import_objects(project, {"a": MASKS}, "cell")
    result = project.propagate()
    assert exchange.score(result, {"a": MASKS}).f1 == 1
    assert exchange.score(result, {"b": MASKS[::-1]}).f1 > 0.5
    project.undo()
    assert not project.object_classes


def test_thousands_are_imported_and_importing_them_again_replaces_them(project):
    every_pixel = np.arange(MASKS.size).reshape(MASKS.shape)
    for _ in range(2):
        exchange.import_objects(project, {"a": every_pixel})
        assert len(project.specimens) == MASKS.size - 1


def test_a_match_needs_over_half_the_union_and_the_count_has_its_own_error(project, tmp_path):
    exchange.import_objects(project, {"a": MASKS, "b": MASKS * 0}, "cell")
    result = project.propagate()
    # Shifts of 3 and 4 pixels give intersections over union of 0.54 and 0.43.
    truth = {"a": squares((5, 5), (31, 28), (49, 70), (45, 5), (45, 30)), "b": squares((5, 5))}
    scores = exchange.score(result, truth, objects="cell")
    assert scores.counts[["true", "found", "matched"]].values.tolist() == [[5, 4, 2], [1, 0, 0]]
    assert (scores.f1, scores.count_error) == pytest.approx((0.4, 0.6))
    assert scores.by_image["count_error"].tolist() == [-0.2, -1]
    assert "F1 0.400 and a count error of 60.0% on 2 image(s). You marked" in str(scores)

    exchange.export(result, tmp_path, exchange.Outputs(("geojson",)))
    for own in tmp_path, tmp_path / "a.objects.geojson":
        assert exchange.score(result, [own]).f1 == 1
