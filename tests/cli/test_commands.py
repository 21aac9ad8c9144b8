import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import soundfile
import tifffile
from typer.testing import CliRunner
from yards import save_yard, truth, yard, yard_project

from napari_texture_annotate import Model, Project
from napari_texture_annotate.cli import app
from napari_texture_annotate.project.result import Result

POINTS = "image,y,x,label\n" + "".join(
    f"a.tif,{y},{x},{name}\n" for name, x in (("brick", 40), ("grass", 150)) for y in (30, 90)
)


def run(line, *more, status=0):
    done = CliRunner().invoke(app, [*line.split(), *more], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


@pytest.fixture(autouse=True)
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("ab"):
        save_yard(tmp_path / "in" / f"{name}.tif", 10 * seed)
    (tmp_path / "points.csv").write_text(POINTS)
    return tmp_path


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from napari_texture_annotate.cli import app;"
        "app(['label', '--help'], standalone_mode=False);"
        "print(sorted({'numpy', 'rich', 'dask', 'napari'} & set(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "--examples" in output
    assert output.endswith("[]\n")


def test_label_export_apply_and_the_api_agree(study):
    run("label in --examples points.csv --out one --save-project p --save-model m --report")
    run("index p")
    run("export p --out two --examples --format png --format ome-tiff")
    run("apply m in --out three")
    run("apply p in --out four")

    project = Project()
    project.add_images(sorted(study.glob("in/*")))
    for name, x in ("brick", 40), ("grass", 150):
        project.add_label(name)
        for y in 30, 90:
            project.add_example("a.tif", name, point=(y, x))
    expected = project.propagate().labels("b.tif")
    assert np.mean(expected == (truth() == 300) + 1) > 0.8
    for folder in "one", "two", "three", "four":
        np.testing.assert_array_equal(tifffile.imread(f"{folder}/b.labels.ome.tif"), expected)
    assert {"report.html", "a.examples.png"} <= {path.name for path in study.glob("two/*")}


def test_commands_state_the_working_scale_and_only_a_report_explains(monkeypatch):
    monkeypatch.delattr(Result, "explain")
    label = "label in --examples points.csv"
    assert "full resolution" in (said := run(f"{label} --out one").output)
    assert "(follows the marks)" in said
    said = run(f"{label} --out two --downsample 2 --save-model m").output
    assert "1/2 resolution" in said
    assert "(pinned)" in said
    assert "1/2 resolution" in run("apply m in --out three").output


def test_another_process_resumes(study):
    run("label in --examples points.csv --out in --save-model m")
    run("apply m in --out out")
    for line in "label in --examples points.csv --out in", "apply m in --out out":
        command = [sys.executable, "-m", "napari_texture_annotate.cli", *line.split()]
        assert "0 images written, 2 already done" in subprocess.check_output(command, text=True)


@pytest.mark.parametrize("line", ["label in -e points.csv", "apply m in"])
def test_a_bad_file_is_listed_and_sets_the_status(study, line):
    yard_project().propagate().save_model("m")
    (study / "in" / "cut [1].tif").write_bytes((study / "in" / "a.tif").read_bytes()[:9000])
    done = run(line, "--out", "out", status=1)
    assert "cut [1].tif" in done.stderr
    assert "2 images written, 1 failed" in done.stdout
    assert len(list(study.glob("out/*.tif"))) == 2


def test_the_odd_ones_out_fail_even_if_they_come_first(study):
    tifffile.imwrite("in/0.tif", np.stack([yard(), yard()]), metadata={"axes": "CYX"})
    soundfile.write("in/1.wav", np.zeros(8000), 8000)
    done = run("label in -e points.csv -o out", status=1)
    assert "2 images written, 2 failed" in done.stdout
    assert "'0.tif' is read as CYX with 2 channel(s)" in done.stderr
    assert "'1.wav' is a sound" in done.stderr


def test_examples_for_an_unreadable_image_come_with_the_cause(study):
    (study / "in" / "a.tif").write_bytes(b"")
    assert "the file is empty" in run("label in -e points.csv -o out", status=1).stderr


def test_a_label_image_among_the_images_is_no_image(study):
    tifffile.imwrite("in/a_mask.tif", truth())
    run("label in --examples in/a_mask.tif --out out")
    assert sorted(path.name[:2] for path in study.glob("out/*.tif")) == ["a.", "b."]
    np.testing.assert_array_equal(tifffile.imread("out/a.labels.ome.tif"), truth())


def test_axes_pixel_size_and_channels_can_be_overridden(study):
    tifffile.imwrite("a.tif", np.stack([yard() * 0, yard()]))
    options = "--axes CYX --pixel-size 2,4 --channels 1"
    run(f"label a.tif -e points.csv -o one --save-model m --patch-size 16 {options}")
    run(f"apply m a.tif -o two {options}")
    assert Model.load("m").settings.patch_size == 16
    for folder in "one", "two":
        assert tifffile.imread(f"{folder}/a.labels.ome.tif").shape == (128, 192)
        assert pd.read_csv(f"{folder}/areas.csv")["area_um2"].sum() == 128 * 192 * 8


def test_files_in_a_format_that_cannot_be_read_are_named(study):
    (study / "in" / "slide.vsi").write_bytes(b"x")
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        assert "slide.vsi" in run("label in -e points.csv -o one --save-model m").stderr
        assert "slide.vsi" in run("apply m in -o two").stderr


def test_slices_are_offered_as_a_volume_and_counted_once_either_way(study):
    run("label in -e points.csv -o one --save-model m")
    for z in range(3):
        save_yard(study / "stack" / f"slice_{z}.tif", z)
    for option, images in ("", 3), ("--slices", 1), ("", 3):
        done = run(f"apply m stack -o out {option}")
        areas = pd.read_csv("out/areas.csv")
        assert (areas["image"].nunique(), areas["pixels"].sum()) == (images, 3 * 128 * 192)
        assert ("add --slices" in done.stderr) == (not option)
    (study / "z.csv").write_text("z,y,x,label\n1,30,40,brick\n1,30,150,grass\n")
    run("label stack --slices --pixel-size 2,0.5,0.5 -e z.csv -o taught")
    assert tifffile.imread("taught/stack.labels.ome.tif").shape == (3, 128, 192)


def test_moved_images_fail_until_they_are_relinked(study):
    yard_project(*sorted(study.glob("in/*"))).save(study / "projects" / "p")
    (study / "in").rename(study / "elsewhere")
    assert "relink" in run("export projects/p -o out", status=1).stderr
    assert "2 images written" in run("export projects/p -o out --relink elsewhere").stdout


def test_score_prints_and_saves_its_tables(study):
    project = yard_project(*sorted(study.glob("in/*")))
    project.finish("b.tif", np.roll(truth(), 48, axis=1))
    project.save("p")
    tifffile.imwrite("b_truth.tif", truth())
    assert "Mean IoU 0.333 on 1 image" in run("score p b_truth.tif --out out").stdout
    assert pd.read_csv("out/scores.csv")["recall"].tolist() == [0.5, 0.5]
    assert pd.read_csv("out/confusion.csv", index_col=0).values.sum() == 128 * 192


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("label in -e nowhere.csv -o out", "nowhere.csv"),
        ("label nowhere -e points.csv -o out", "nowhere"),
        ("label in -e points.csv -o points.csv", "Cannot write"),
        ("label in -e points.csv -o out --spread far", "'far'"),
        ("label in -e points.csv -o out --models MSRA", "'MSRA'"),
        ("label in -e points.csv -o out --pixel-size big", "'big'"),
        ("label in -e points.csv -o out --axes ZYX", "ZYX"),
        ("label in -e points.csv -o out --save-model in/a.tif --overwrite", "is no model"),
        ("apply points.csv in -o out", "points.csv"),
        ("export in/a.tif -o out", "a.tif"),
        ("index nowhere", "nowhere"),
        ("open nowhere", "nowhere"),
    ],
)
def test_an_error_is_one_sentence(line, cause):
    *_, sentence = run(line, status=1).stderr.splitlines()
    assert sentence.startswith("Error: ")
    assert cause in sentence


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can be without a display")
def test_without_a_display_the_demo_writes_labels_and_a_picture(study, monkeypatch):
    for name in "DISPLAY", "WAYLAND_DISPLAY":
        monkeypatch.delenv(name, raising=False)
    assert "no display" in run("open in", status=1).stderr
    run("demo")
    folder = study / "texture-annotate-demo"
    assert set(np.unique(tifffile.imread(folder / "field 1.labels.ome.tif"))) >= {1, 2, 3}
    assert np.array(PIL.Image.open(folder / "overview.png")).std() > 20


def test_the_background_the_smallest_size_and_scores_can_be_asked_for(study):
    run("label in -e points.csv -o one --background grass --min-size 9 --save-model m --scores")
    run("label in -e points.csv -o plain --save-project p --save-model plain.model")
    run("export p -o two --background grass --min-size 9 --no-report")
    run("apply plain.model in -o three --background grass --min-size 9 --report")

    model = Model.load("m")
    assert (model.label_table["grass"].background, model.settings.min_size) == (True, 9)
    scores = tifffile.imread("one/b.scores-grass.ome.tif")
    np.testing.assert_array_equal(scores, model.scores("in/b.tif", "grass"))
    for folder in "one", "two", "three":
        labels = tifffile.imread(f"{folder}/b.labels.ome.tif")
        np.testing.assert_array_equal(labels, model.labels("in/b.tif"))
        assert np.unique(labels).tolist() == [0, 1]
        assert pd.read_csv(f"{folder}/areas.csv").query("label == 'grass'")["share"].isna().all()
    assert "Look at these first" in (study / "three" / "report.html").read_text("utf-8")
    assert "no label named 'glass'" in run("apply m in -o x --background glass", status=1).output


def test_a_pixel_size_of_three_numbers_gives_volumes(study):
    tifffile.imwrite("stack.tif", np.stack([yard(), yard(1)]))
    yard_project().propagate().save_model("m")
    run("apply m stack.tif -o out --axes ZYX --pixel-size 2,0.5,0.5")
    assert pd.read_csv("out/areas.csv")["volume_um3"].sum() == 2 * 128 * 192 * 2 * 0.5 * 0.5


def test_a_folder_and_a_project_are_checked_and_plotted_alike(study):
    tifffile.imwrite("in/noise.tif", np.random.default_rng(0).integers(0, 256, (99, 99), np.uint8))
    run("label in -e points.csv -o out --save-project p")
    for source in "out", "p":
        assert run(f"check {source} --count 1").stdout.split("\n")[1].split()[1] == "noise.tif"
        run(f"plot {source} share --of grass -o {source}.svg -o {source}.png")
    assert (study / "out.png").read_bytes() == (study / "p.png").read_bytes()
    assert ">grass</text>" in (study / "p.svg").read_text("utf-8")
    assert "--overwrite" in run("plot out share -o p.svg", status=1).output
    assert "kind of picture" in run("plot out share -o p.gif", status=1).output


def test_the_demo_writes_the_images_of_the_worked_jobs(study):
    folders = run("demo --samples jobs").stdout.split()
    assert len(folders) == 3
    assert all(any((study / folder).rglob("*.tif")) for folder in folders)
