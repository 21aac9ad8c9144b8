"""Objects of volumes: measured, exported, imported and scored."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile
from balls import BALLS, VOXEL, ball, numbered, painted, stained
from skimage import measure, morphology

from napari_texture_annotate import Project, exchange
from napari_texture_annotate.exchange.objects import object_labels, object_rows

TRUTH = numbered()


def blank(pixels=None, **reading):
    project = Project()
    pixels = stained(TRUTH > 0) if pixels is None else pixels
    project.add_image(pixels, "v", **{"axes": "ZYX", "pixel_size": VOXEL} | reading)
    return project


def measured(project, masks):
    found = exchange.read_objects(project.state, {"v": masks})
    return exchange.measure_objects(project.state, found)


@pytest.mark.parametrize("radius", [4, 6.3, 12])
def test_a_ball_has_the_volume_and_surface_of_the_formula(radius):
    [row] = measured(blank(), ball((20.3, 24.1, 30.2), radius))["objects.csv"].to_dict("records")
    assert row["volume_um3"] == pytest.approx(4 / 3 * np.pi * radius**3, rel=0.03)
    assert row["surface_um2"] == pytest.approx(4 * np.pi * radius**2, rel=0.04)
    assert [row["length_um"], row["thickness_um"]] == pytest.approx([2 * radius] * 2, rel=0.05)
    assert min(row["sphericity"], row["solidity"]) > 0.95


def test_measures_are_those_of_scikit_image():
    masks = np.where(TRUTH <= 4, (TRUTH + 1) // 2, TRUTH) * 10
    pixels = stained(TRUTH > 0)
    table = measured(blank(pixels), masks)["objects.csv"]
    regions = measure.regionprops(masks, pixels, spacing=VOXEL)
    assert table["object"].tolist() == [each.label for each in regions]
    for column, name, tolerance in [
        ("volume_um3", "area", 1e-9),
        ("intensity_mean:Channel 1", "intensity_mean", 1e-9),
        ("intensity_std:Channel 1", "intensity_std", 1e-9),
        ("length_um", "axis_major_length", 0.02),
    ]:
        np.testing.assert_allclose(table[column], [each[name] for each in regions], tolerance)
    hulls = [morphology.convex_hull_image(each.image, offset_coordinates=False) for each in regions]
    np.testing.assert_allclose(table["pixels"] / table["solidity"], [*map(np.sum, hulls)], 0.005)
    np.testing.assert_allclose(table[["z", "y", "x"]] * VOXEL, [each.centroid for each in regions])
    assert table["touches_border"].tolist() == [False] * 4 + [True]


def test_spots_know_their_ball_and_not_the_one_below():
    project = blank()
    spots = ball(BALLS[3][0], 1.6) | ball((22, 30, 14), 1.6) | ball((36, 34, 14), 1.6)
    sets = (
        exchange.read_objects(project.state, {"v": masks}, kind)
        for kind, masks in (("ball", TRUTH), ("spot", spots))
    )
    table = exchange.measure_objects(project.state, *sets)["objects.csv"]
    assert table["count:spot"].dropna().tolist() == [0, 0, 0, 2, 0, 0, 0]
    assert table["inside:ball"].dropna().tolist() == [4, 4]


def test_masks_that_number_each_plane_afresh_are_joined_by_overlap():
    truth = TRUTH * (TRUTH != 4)
    afresh = np.array([np.unique(p, return_inverse=True)[1].reshape(p.shape) for p in truth])
    sizes = measured(blank(), afresh)["objects.csv"]["pixels"]
    assert sorted(sizes) == sorted(np.unique(truth, return_counts=True)[1][1:])


def test_an_export_holds_each_object_once_and_is_its_own_truth(tmp_path):
    result = painted(TRUTH > 0).propagate()
    assert not exchange.export(result, tmp_path, exchange.Outputs(("ome-tiff", "geojson"))).failed
    numbers = tifffile.imread(tmp_path / "v.objects.ome.tif")
    table = pd.read_csv(tmp_path / "objects.csv")
    assert table["object"].tolist() == list(range(1, len(BALLS) + 1))
    assert table["pixels"].tolist() == np.bincount(numbers.ravel())[1:].tolist()
    assert pd.read_csv(tmp_path / "counts.csv")["count"].tolist() == [len(BALLS)]
    features = json.loads((tmp_path / "v.objects.geojson").read_text())["features"]
    volumes = [each["properties"]["measurements"].get("volume_um3", 0) for each in features]
    assert sum(volumes) == pytest.approx((TRUTH > 0).sum() * np.prod(VOXEL))
    for truth in TRUTH, tmp_path / "v.objects.ome.tif", tmp_path / "v.objects.geojson":
        counts = exchange.score(result, {"v": truth}, objects=True).counts
        assert counts[["true", "found", "matched"]].values.tolist() == [[len(BALLS)] * 3]
    fewer = exchange.score(result, {"v": TRUTH * (TRUTH > 2)}, objects=True)
    assert fewer.count_error == pytest.approx(2 / 5)


def test_flat_objects_beside_solid_ones_have_numbers_of_their_own():
    project = painted(TRUTH == 5)
    project.define_object("spot", planar=True)
    for plane in 18, 20, 27:
        project.add_object("v", "spot", mask=np.ones((3, 3)), origin=(27, 87), plane=plane)
    project.mark_complete("v", "spot")
    finder = project.finder()
    table = exchange.object_table(finder).set_index("object")
    numbers = np.asarray(object_labels(finder, "v"))
    assert table.loc[numbers[[18, 20, 27], 28, 88], "plane"].tolist() == [18, 20, 27]
    assert table["count:spot"].dropna().tolist() == [2]
    assert [row["class"] for row in object_rows(finder, "v", [18])] == ["spot", "ball"]


def test_a_time_lapse_is_counted_frame_by_frame(tmp_path):
    frames = np.stack([TRUTH, TRUTH * (TRUTH > 4)])
    sizes = dict(zip(("PhysicalSizeZ", "PhysicalSizeY", "PhysicalSizeX"), VOXEL, strict=True))
    metadata = {"axes": "TZYX", "TimeIncrement": 30, **sizes}
    tifffile.imwrite(tmp_path / "v.ome.tif", np.uint8(frames > 0), metadata=metadata)
    project = Project()
    project.add_image(tmp_path / "v.ome.tif", "v")
    exchange.import_objects(project, {"v": frames}, "ball")
    assert len(project.specimens) == 10
    counts = exchange.count_table(project.finder())
    assert counts[["time_s", "count"]].values.tolist() == [[0, 7], [30, 3]]
    table = exchange.object_table(project.finder())
    assert table["time_s"].tolist() == [0] * 7 + [30] * 3
    assert table["object"].tolist()[-4:] == [7, 1, 2, 3]
