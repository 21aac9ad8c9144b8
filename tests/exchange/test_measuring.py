"""Tables, scores and regions, against counts made directly on the arrays."""

import csv
import json

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
from shapely.geometry import box, mapping
from skimage.measure import label as connected
from sklearn.metrics import confusion_matrix, jaccard_score
from yards import BRICK, GRASS, save_yard, teach, truth, yard, yard_project

from napari_texture_annotate import InputError, Project, exchange
from napari_texture_annotate.exchange import components


def test_areas_are_counted_by_plane_in_physical_units_inside_the_region():
    stack = np.stack([yard(0), yard(9)[:, ::-1]]).astype(np.float32)
    stack[1, :10] = np.nan
    project = Project()
    project.add_image(stack, "a", axes="ZYX", pixel_size=(0.5, 0.25))
    teach(project, "a", plane=0).add_label("absent")
    region = np.ones((128, 192), bool)
    region[:, 180:] = False
    project.set_region("a", region)
    project.set_group("a", "treated")
    result = project.propagate()

    table = exchange.area_table(result)

    labels, valid = np.asarray(result.labels("a")), np.isfinite(stack) & region
    assert list(table["label"]) == [BRICK, GRASS, "absent", "(unlabelled)"] * 2
    assert (set(table["group"]), list(table["z"])) == ({"treated"}, [0] * 4 + [1] * 4)
    for row in table.itertuples():
        pixels = np.sum((labels[row.plane] == row.value) & valid[row.plane])
        assert (row.pixels, row.area_um2) == (pixels, pixels * 0.125)
        assert row.share == pytest.approx(pixels / valid[row.plane].sum())


def test_totals_by_group_take_folders_for_groups_and_never_guess_an_area(tmp_path):
    paths = [save_yard(tmp_path / folder / "a.tif", n) for n, folder in enumerate(["ko", "wt"])]
    project = yard_project(*paths, yard(5))
    project.set_group("image", "wt")
    table = exchange.area_table(project.propagate())

    summed = exchange.totals(table, "group").set_index(["group", "value"])

    assert summed["pixels"].groupby("group").sum().to_dict() == {"ko": 24576, "wt": 49152}
    assert summed["share"].groupby("group").sum().tolist() == pytest.approx([1, 1])
    assert summed.loc["ko", "area_um2"].sum() == 24576 / 4
    assert summed.loc["wt", "area_um2"].isna().all()


def test_a_time_lapse_has_one_value_a_frame_in_totals_and_the_report(tmp_path):
    metadata = {"axes": "TZYX", "TimeIncrement": 30, "PhysicalSizeX": 1, "PhysicalSizeY": 1}
    tifffile.imwrite(tmp_path / "a.tif", np.tile(yard(), (3, 2, 1, 1)), ome=True, metadata=metadata)
    project = Project()
    project.add_image(tmp_path / "a.tif")
    project.add_label("brick")
    project.finish("a.tif", np.arange(192) < np.full((3, 2, 128, 1), [[[[1]]], [[[2]]], [[[3]]]]))
    result = project.propagate()
    table = exchange.area_table(result)

    assert table["time_s"].unique().tolist() == [0, 30, 60]
    for by in (), ("image",), ("group",):
        summed = exchange.totals(table, *by).query("value == 1")
        assert summed[["t", "area_um2"]].values.tolist() == [[0, 256], [1, 512], [2, 768]]
        assert summed["share"].tolist() == pytest.approx(np.array([1, 2, 3]) / 192)
    exchange.write_report(tmp_path / "report.html", result)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert [f"{area} µm²" in page for area in (256, 512, 768, "1,536")] == [True] * 3 + [False]


def test_csv_cells_stay_under_their_own_headings(tmp_path):
    exchange.write_csv(tmp_path / "a.csv", [{"a": 1, "b": 2}, {"c": 5, "a": 3}])
    assert pd.read_csv(tmp_path / "a.csv").fillna(0).values.tolist() == [[1, 2, 0], [3, 0, 5]]


def test_csv_text_stays_text(tmp_path):
    names = ["=1+1", "+1", "-2", "@x", "\t=1", 'a,b/"c"', "Gefäß 试样", "two\nlines"]
    exchange.write_csv(tmp_path / "a.csv", pd.DataFrame({"=name": names, "n": -1.5, "no": np.nan}))

    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "n", "no"]
    assert rows == [[f"'{name}" if at < 5 else name, "-1.5", ""] for at, name in enumerate(names)]


@pytest.mark.parametrize("background", [False, True])
def test_scores_agree_with_scikit_learn(background):
    result = yard_project().propagate()
    true = np.roll(truth(), 20, axis=1)
    true[:30], true[100:, :50] = 0, 9

    scores = exchange.score(result, {"image": true}, background=background)

    scored = np.ones_like(true, bool) if background else true > 0
    pair = true[scored], np.asarray(result.labels("image"))[scored]
    assert list(scores.confusion.index) == [BRICK, GRASS, "value 9", "(unlabelled)"]
    np.testing.assert_array_equal(scores.confusion, confusion_matrix(*pair, labels=[7, 300, 9, 0]))
    ious = jaccard_score(*pair, labels=[7, 300, 9], average=None)
    np.testing.assert_allclose(scores.by_label["iou"], ious)
    assert scores.mean_iou == pytest.approx(ious.mean())


def test_truth_files_are_matched_by_name_and_their_labels_by_legend_or_colour(tmp_path):
    project = yard_project(*(save_yard(tmp_path / f"{name}.tif") for name in "abc"))
    result, folder = project.propagate(), tmp_path / "truth"
    folder.mkdir()
    other = Project()
    other.add_image(yard(), "a")
    for name in GRASS, BRICK:
        other.add_label(name)
    other.add_example("a", BRICK, mask=truth() == 7)
    other.add_example("a", GRASS, mask=truth() == 300)
    exchange.write_raster(folder / "a.ome.tif", exchange.example_raster(other.state, "a"))
    colours = [list(bytes.fromhex(label.colour[1:])) for label in project.labels.values()]
    PIL.Image.fromarray(np.uint8(colours)[(truth() == 300) * 1]).save(folder / "b.png")
    tifffile.imwrite(folder / "stray.tif", truth())

    scores = exchange.score(result, [folder])

    assert scores.images == ("a.tif", "b.tif")
    assert scores.confusion.equals(
        exchange.score(result, dict.fromkeys(scores.images, truth())).confusion
    )
    assert "1 file(s) match no image" in scores.sentence
    assert scores.taught == ("a.tif",)


def test_values_saved_as_rgb_are_still_values(tmp_path):
    result = yard_project().propagate()
    PIL.Image.fromarray(np.uint8(truth() == 7) * 7).convert("RGB").save(tmp_path / "a.png")
    expected = exchange.score(result, {"image": (truth() == 7) * 7}).confusion
    assert exchange.score(result, tmp_path / "a.png").confusion.equals(expected)


def test_a_score_says_which_label_each_value_of_an_unnamed_truth_stood_for():
    project = Project()
    project.add_image(yard(), "a")
    for name in "brick", "grass":
        project.add_label(name)
    project.finish("a", np.where(truth() == 7, 1, 2))
    swapped = exchange.score(project.propagate(), {"a": np.where(truth() == 7, 2, 1)})
    assert swapped.mean_iou == 0
    assert swapped.sentence.endswith("its values were taken: 1 for brick, 2 for grass.")


def test_a_plain_mask_is_the_truth_of_a_projects_only_label():
    project = Project()
    project.add_image(yard(), "a")
    project.add_label("brick")
    project.finish("a", (truth() == 7) * 1)
    mask = np.roll(truth() == 7, 48, axis=1) * 255
    scores = exchange.score(project.propagate(), {"a": mask}, background=True)
    assert scores.by_label["iou"].to_dict() == {"brick": pytest.approx(1 / 3)}


def test_in_geojson_truth_a_pixel_counts_once_for_the_smallest_shape(tmp_path):
    project = yard_project()
    boxes = (BRICK.upper(), (10, 20, 120, 60)), (GRASS, (0, 0, 192, 100)), (GRASS, (150, 0, 192, 9))
    features = [
        {"type": "Feature", "geometry": mapping(box(*corners)), "properties": {"class": name}}
        for name, corners in boxes
    ]
    (tmp_path / "image.geojson").write_text(json.dumps(features))
    true = np.zeros((128, 192), int)
    true[:100], true[20:60, 10:120] = 300, 7
    result = project.propagate()
    expected = exchange.score(result, {"image": true}).confusion
    assert exchange.score(result, [tmp_path]).confusion.equals(expected)


def test_bad_truth_is_named():
    result = yard_project().propagate()
    with pytest.raises(InputError, match=r"\(4, 4\).*\(128, 192\)"):
        exchange.score(result, {"image": np.ones((4, 4), np.uint8)})
    with pytest.raises(InputError, match="labels no valid pixel"):
        exchange.score(result, {"image": truth() * 0})
    with pytest.raises(InputError, match=r"\(value 255\) match none.*value 7"):
        exchange.score(result, {"image": (truth() == 7) * 255})


@pytest.mark.parametrize("axes", ["ZYX", "TYX"])
def test_regions_join_across_depth_but_not_time(axes, monkeypatch):
    project = Project()
    project.add_image(np.stack([yard(), yard(3)]), "a", axes=axes)
    mask = np.random.default_rng(0).random((2, 128, 192)) < 0.15
    teach(project, "a", plane=0).finish("a", mask * 7)
    result = project.propagate()

    split = exchange.split_regions(result, "a", BRICK)

    first, second = map(connected, mask)
    apart = [first, np.where(second, second + first.max(), 0)]
    np.testing.assert_array_equal(split, connected(mask) if axes == "ZYX" else apart)
    monkeypatch.setattr(components, "LARGEST_SPLIT", 1000)
    with pytest.raises(InputError, match="more than 1,000 pixels"):
        exchange.split_regions(result, "a", BRICK)
