"""Objects from other programs, on the command line."""

import balls
import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
from cells import disc
from typer.testing import CliRunner

from napari_texture_annotate import Project, exchange
from napari_texture_annotate.cli import app


def run(line, status=0):
    done = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    """Two folders as Cellpose leaves them, with three cells in "wt" and two in "ko"."""
    monkeypatch.chdir(tmp_path)
    for group, count in ("wt", 3), ("ko", 2):
        masks = sum(n * disc((30, 30 * n), 10, (64, 128)) for n in range(1, count + 1))
        noise = np.random.default_rng(count).integers(10, 30, masks.shape)
        (folder := tmp_path / "in" / group).mkdir(parents=True)
        tifffile.imwrite(folder / f"{group}1.tif", np.uint8(noise + 150 * (masks > 0)))
        PIL.Image.fromarray(np.uint16(masks)).save(folder / f"{group}1_cp_masks.png")
        np.save(folder / f"{group}1_seg.npy", {"masks": masks})
    return tmp_path


def test_masks_beside_their_images_are_measured():
    run("measure in --objects cell=in --pixel-size 0.5 --out out")
    objects, groups = pd.read_csv("out/objects.csv"), pd.read_csv("out/group_counts.csv")
    assert objects["area_um2"].tolist() == [disc((30, 30), 10).sum() / 4] * 5
    assert groups[["group", "class", "count"]].values.tolist() == [
        ["ko", "cell", 2],
        ["wt", "cell", 3],
    ]
    assert pd.read_csv("out/groups.csv").query("measure == 'count'")["mean"].tolist() == [2, 3]
    assert "named after ko1.tif" in run("measure in --objects in/wt/wt1_cp_masks.png -o some", 1)
    assert "--save_tif" in run("measure in --objects in/wt/wt1_seg.npy --out none", 1)


def test_one_mask_teaches_the_others_and_the_rest_score_it():
    run("label in --out out", 2)
    run("label in --objects cell=in/wt/wt1_cp_masks.png --out out --save-project p")
    assert pd.read_csv("out/counts.csv")["count"].tolist() == [2, 3]
    assert "F1 1.000 and a count error of 0.0% on 1 image(s)." in run("score p in/ko --out scores")
    assert pd.read_csv("scores/object_scores.csv")["matched"].tolist() == [2]
    assert "cell" in run("score p in/ko --class cel", 1)


def test_masks_of_a_volume_teach_measure_and_score_it():
    truth = balls.numbered()
    for name, masks in ("a", truth), ("b", truth[::-1, ::-1]):
        for file, array in (name, balls.stained(masks > 0)), (f"{name}_masks", np.uint8(masks)):
            tifffile.imwrite(f"{file}.tif", array, metadata={"axes": "ZYX"})
    size = "--pixel-size 1.5,0.5,0.5"
    run(f"measure a.tif --objects a_masks.tif {size} --out measured")
    volumes = pd.read_csv("measured/objects.csv")["volume_um3"]
    assert volumes.tolist() == (np.bincount(truth.ravel())[1:] * 0.375).tolist()
    run(f"label a.tif b.tif --objects ball=a_masks.tif {size} -o out --report --save-project p")
    assert pd.read_csv("out/counts.csv")["count"].tolist() == [7, 7]
    assert "F1 1.000" in run("score p b_masks.tif")


def test_the_objects_of_a_painted_label_are_counted_and_plotted(study):
    for stray in [*study.rglob("*.png"), *study.rglob("*.npy")]:
        stray.unlink()
    marks = np.zeros((64, 128), np.uint8)
    marks[27:33, 25:35], marks[27:33, 55:65], marks[20:60, 43:47], marks[5:15] = 1, 1, 2, 2
    project = Project()
    project.add_image("in/wt/wt1.tif")
    for value, name in enumerate(("cell", "ground"), 1):
        project.add_label(name)
        project.add_example("wt1.tif", name, mask=marks == value)
    exchange.write_raster("wt1.png", exchange.example_raster(project.state, "wt1.tif"))

    run("label in -e wt1.png --count cell --exclude-border --histogram solidity -o out")
    run("label in -e wt1.png --count cell --max-object 100 -o none")

    groups = pd.read_csv("out/groups.csv").query("measure == 'count'")
    assert groups[["group", "mean"]].values.tolist() == [["ko", 2], ["wt", 3]]
    assert pd.read_csv("none/counts.csv")["count"].tolist() == [0, 0]
    assert "Solidity" in (study / "out" / "report.html").read_text("utf-8")
    assert "pooled" in run("plot out pixels --kind histogram -o sizes.png")
    assert "no label named 'x'" in run("label in -e wt1.png --count x -o x", 1)
