"""Objects' measurements, counts and outlines, against scikit-image and Shapely."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from cells import disc
from skimage.measure import regionprops

from napari_texture_annotate import Project, exchange
from napari_texture_annotate.images import open_image
from napari_texture_annotate.images.pixel_set import PixelSet
from napari_texture_annotate.objects.detection import Detection
from napari_texture_annotate.objects.hierarchy import ObjectClass, Part
from napari_texture_annotate.objects.measuring.rows import measure


def detection(image, mask, kind="cell", **placement):
    areas = {kind: PixelSet.crop(mask, **placement)}
    definition = ObjectClass(kind, (Part(kind),))
    return Detection(areas, 1.0, {}, definition=definition, source=image, plane=0)


@pytest.mark.parametrize("step", [1, 3])
def test_intensities_are_exact_for_objects_across_tiles(step):
    values = np.random.default_rng(0).integers(60_000, 2**16, (2, 600, 1100), np.uint16)
    image = open_image(values, axes="CYX", pixel_size=0.5)
    masks = [disc(at, 20, (600, 1100)) for at in ((30, 40), (510, 515), (300, 1020))]
    found = [detection(image, mask[::step, ::step], step=step) for mask in masks]
    for each, row in zip(found, measure(found, ["cell"]), strict=True):
        [truth] = regionprops(each.mask.astype(int), np.moveaxis(values, 0, -1))
        for at, name in enumerate(image.channel_names):
            for statistic in "mean", "min", "max", "std":
                expected = truth[f"intensity_{statistic}"][at]
                assert row[f"intensity_{statistic}:{name}"] == pytest.approx(expected)
            assert row[f"cell:intensity_sum:{name}"] == values[at][each.mask].sum()
        assert row["length_px"] == pytest.approx(truth.axis_major_length, rel=0.01)
        assert row["length_um"] == pytest.approx(row["length_px"] / 2)


def test_every_channel_of_the_file_is_measured_in_its_own_units():
    values = np.uint16([1000, 3000])[:, None, None] + np.zeros((2, 40, 40), np.uint16)
    image = open_image(values, axes="CYX", channels=[1])
    image = replace(image, header=replace(image.header, converted_to="uint8", gain=1 / 16))
    [row] = measure([detection(image, disc((20, 20), 5, (40, 40)))], ["cell"])
    assert (row["intensity_mean:Channel 1"], row["intensity_max:Channel 2"]) == (1000, 3000)


def test_the_border_is_that_of_the_image_and_its_region_and_gaps_have_no_intensity():
    values = np.ones((60, 200), np.float32)
    values[30, 105] = np.nan
    image, region = open_image(values), PixelSet(np.ones((50, 200), bool))
    centres = {(5, 20): True, (6, 40): False, (44, 60): True, (43, 80): False, (30, 194): True}
    found = [detection(image, disc(at, 5, values.shape)) for at in (*centres, (30, 105))]
    *rows, holed = measure(found, ["cell"], region=region)
    assert [row["touches_border"] for row in rows] == list(centres.values())
    assert holed["intensity_sum:Channel 1"] == holed["pixels"] - 1


def test_spots_know_their_nucleus_and_nuclei_count_their_spots():
    image = open_image(np.zeros((160, 240), np.uint8))
    nuclei = [detection(image, disc(at, 30), "nucleus") for at in ((50, 50), (50, 150))]
    spots = [detection(image, disc(at, 3), "spot") for at in ((50, 140), (50, 178), (50, 182))]
    table = pd.DataFrame(measure([*nuclei, *spots], ["nucleus", "spot"]))
    assert table["inside:nucleus"].fillna(0).tolist() == [0, 0, 2, 2, 0]
    assert table["count:spot"][:2].tolist() == [0, 2]
    assert "inside:spot" not in table


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    """Three images with 3, 1 and 0 outlined cells, of which two touch and one is in pieces."""
    folder, project = tmp_path_factory.mktemp("counted"), Project()
    objects = np.zeros((3, 64, 96), np.uint8)
    objects[0, 10:30, 10:30], objects[0, 10:30, 30:50], objects[1, :20, 60:80] = 1, 2, 1
    objects[0, 40:55, 60:70] = objects[0, 40:55, 72:80] = 3
    objects[0, 15:18, 15:18] = 0
    project.define_object("cell")
    project.add_label("left")
    project.add_label("right")
    for name, group, own in zip("abc", ("wt", "wt", "ko"), objects, strict=True):
        (folder / group).mkdir(exist_ok=True)
        tifffile.imwrite(path := folder / group / f"{name}.tif", own * 50 + 20)
        name = project.add_image(path).name
        for number in range(1, own.max() + 1):
            project.add_object(name, "cell", mask=own == number)
        project.mark_complete(name, "cell")
        project.add_example(name, "left", mask=np.indices(own.shape)[1] < 45)
        project.add_example(name, "right", mask=np.indices(own.shape)[1] >= 45)
    result = project.propagate()
    outputs = exchange.Outputs(("ome-tiff", "geojson"))
    assert not exchange.export(result, folder / "out", outputs, report=True).failed
    return result, folder / "out"


def test_counts_are_given_for_each_image_and_group_even_where_there_are_none(counted):
    result, out = counted
    for table in exchange.count_table(result), pd.read_csv(out / "counts.csv"):
        assert table["count"].tolist() == [3, 1, 0]
    for table in exchange.count_table(result, by_group=True), pd.read_csv(out / "group_counts.csv"):
        rows = table.set_index("group")[["images", "count", "mean", "std"]]
        assert rows.loc["wt"].tolist() == pytest.approx([2, 4, 2, 2**0.5])
        assert rows.loc["ko"].tolist() == pytest.approx([1, 0, 0, np.nan], nan_ok=True)


def test_the_report_has_the_counts_of_groups_and_images(counted):
    page = (counted[1] / "report.html").read_text(encoding="utf-8")
    words = " ".join(re.sub("<[^>]*>", " ", page).split())
    assert re.search(r"ko 1 [^a-z]* 0 0 in all wt 2 [^a-z]* 2 ± 1.414 4 in all", words)
    assert re.search(r"a.tif wt .* 3 b.tif wt .* 1 c.tif ko .* 0 ", words)


def test_an_object_lies_in_the_label_that_most_of_it_has(counted):
    table = pd.read_csv(counted[1] / "objects.csv").sort_values(["image", "x"])
    assert table["label"].tolist() == ["left", "left", "right", "right"]
    assert table["touches_border"].tolist() == [False, False, False, True]


@pytest.mark.parametrize("kind", ["objects", "parts"])
def test_geojson_has_a_detection_for_each_object_with_its_measurements(counted, kind):
    out = counted[1]
    labels = tifffile.imread(out / "a.objects.ome.tif")
    features = json.loads((out / f"a.{kind}.geojson").read_text(), parse_constant=pytest.fail)
    ys, xs = np.indices(labels.shape) + 0.5
    assert len(features["features"]) == 3
    for each in features["features"]:
        outline, measured = shapely.geometry.shape(each["geometry"]), each["properties"]
        assert measured["objectType"] == "detection"
        assert (
            measured["classification"]["name"] == {"objects": "cell", "parts": "cell: cell"}[kind]
        )
        measured = measured["measurements"]
        assert outline.is_valid
        assert np.array_equal(shapely.contains_xy(outline, xs, ys), labels == measured["object"])
        assert outline.area == measured["pixels"]
        assert measured["intensity_mean:Channel 1"] in (70, 120, 170)
        assert all(type(value) in (int, float) for value in measured.values())
