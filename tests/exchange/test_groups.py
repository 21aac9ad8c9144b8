"""Volumes, the background and the statistics of groups, against pandas and NumPy."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from painted import GRASS, ROAD, SKY, bands, painted

from napari_texture_annotate import InputError, Project, exchange
from napari_texture_annotate.exchange.groups import group_rows, image_rows


def test_a_volume_sums_over_its_planes_and_each_frame_has_its_seconds(tmp_path, out):
    metadata = {"axes": "TZYX", "TimeIncrement": 30}
    path, labels = tmp_path / "a.ome.tif", np.zeros((2, 5, 20, 20), np.uint8)
    tifffile.imwrite(path, labels, ome=True, metadata=metadata)
    labels[0, 1:3, :10], labels[1, :4, :10] = 1, 1
    project = Project()
    project.add_image(path, "a", pixel_size=(1.5, 0.5, 0.25))
    project.add_label("ball")
    project.finish("a", labels)

    exchange.export(project.propagate(), out, report=True)

    volumes = [labels[frame].sum() * 1.5 * 0.5 * 0.25 for frame in (0, 1)]
    areas = pd.read_csv(out / "areas.csv").query("label == 'ball'")
    assert areas.groupby("time_s")["volume_um3"].sum().to_dict() == {0: volumes[0], 30: volumes[1]}
    images = pd.read_csv(out / "images.csv").query("name == 'ball'")
    assert images[["time_s", "volume_um3"]].values.tolist() == [[0, 75], [30, 150]]
    page = (out / "report.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("75 µm³", "150 µm³", "30 s", "1.5 µm"))
    with tifffile.TiffFile(out / "a.labels.ome.tif") as tiff:
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
    assert (pixels["PhysicalSizeZ"], pixels["TimeIncrement"]) == (1.5, 30)


def test_the_background_is_zero_in_files_and_has_no_share(out):
    labels = {"a": bands((SKY, 50), (GRASS, 10), (ROAD, 30), (0, 10)), "bare": bands((SKY, 100))}
    project = painted(labels)
    project.edit_label("sky", background=True)
    result = project.propagate()

    exchange.export(result, out, exchange.Outputs(masks=True, scores=True), report=True)

    written = tifffile.imread(out / "a.labels.ome.tif")
    np.testing.assert_array_equal(written, labels["a"] * (labels["a"] != SKY))
    np.testing.assert_array_equal(tifffile.imread(out / "a.scores-sky.ome.tif"), labels["a"] == SKY)
    assert not list(out.glob("*mask-sky*"))
    assert pd.read_csv(out / "labels.csv")["value"].tolist() == [0, GRASS, ROAD]
    shares = pytest.approx([np.nan, 0.2, 0.6, 0.2], nan_ok=True)
    for table in exchange.area_table(result), pd.read_csv(out / "areas.csv"):
        assert table.query("image == 'a'")["share"].tolist() == shares
        assert table.query("image == 'bare'")["share"].isna().all()
        assert exchange.totals(table)["share"].tolist() == shares
        assert exchange.totals(table)["pixels"].tolist() == [15000, 1000, 3000, 1000]
    [grass] = exchange.group_table(out).query("name == 'grass' and measure == 'share'").itertuples()
    assert (grass.n, grass.mean) == (1, 0.2)


def test_an_image_counts_once_whatever_its_size(out):
    sizes = {"a": (10, 100), "b": (900, 1000), "007": (30, 100), "=d": (7, 100)}
    project = painted({name: bands((SKY, n), (GRASS, all - n)) for name, (n, all) in sizes.items()})
    for name, group in zip(sizes, ["+", "+", "+", "NA"], strict=True):
        project.set_group(name, group)
    result = project.propagate()
    exchange.export(result, out)

    for study in result, out:
        table = exchange.group_table(study).query("name == 'sky' and measure == 'share'")
        rows = table.set_index("group")[["n", "mean", "std"]]
        shares = [0.1, 0.9, 0.3]
        assert rows.loc["+"].tolist() == pytest.approx([3, np.mean(shares), np.std(shares, ddof=1)])
        assert rows.loc["NA"].tolist() == pytest.approx([1, 0.07, np.nan], nan_ok=True)
        assert set(exchange.image_table(study, ["007", "=d"])["image"]) == {"007", "=d"}


@given(st.lists(st.lists(st.floats(1, 1e6), max_size=5), min_size=1, max_size=6))
def test_objects_are_averaged_in_each_image_first(sizes):
    keys = [{"image": str(n), "group": n % 2, "t": 0, "class": "c"} for n in range(len(sizes))]
    pairs = list(zip(keys, sizes, strict=True))
    counts = [key | {"count": len(own)} for key, own in pairs]
    objects = [key | {"y": 3, "area_um2": size} for key, own in pairs for size in own]

    rows = group_rows(image_rows({"counts.csv": counts, "objects.csv": objects}))

    expected = {"count": pd.DataFrame(counts).groupby("group")["count"]}
    if objects:
        means = pd.DataFrame(objects).groupby(["group", "image"])["area_um2"].mean()
        expected["mean_area_um2"] = means.groupby("group")
    assert len(rows) == sum(map(len, expected.values()))
    for row in rows:
        own = expected[row["measure"]].get_group(row["group"])
        assert [row["n"], row["mean"], row["std"]] == pytest.approx(
            [len(own), own.mean(), own.std()], nan_ok=True, abs=1e-6
        )


def test_films_with_other_time_steps_are_compared_at_the_same_times():
    counts = [
        {"image": name, "group": "", "t": t, "time_s": t * step, "class": "c", "count": t * step}
        for name, step in {"a": 29.99, "b": 30.01, "c": 60}.items()
        for t in range(3)
    ]
    rows = group_rows(image_rows({"counts.csv": counts}))
    found = [(round(row["time_s"]), row["n"], round(row["mean"]), row["t"]) for row in rows]
    assert found == [(0, 3, 0, 0), (30, 2, 30, 1), (60, 3, 60, None), (120, 1, 120, 2)]


def test_a_folder_without_tables_is_named(tmp_path):
    with pytest.raises(InputError, match="holds no tables"):
        exchange.group_table(tmp_path)
