"""Every route by which an image meets a project or a model reads it as their own were read."""

import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from skimage import data
from typer.testing import CliRunner
from yards import teach, truth, yard

from napari_texture_annotate import InputError, Model, Project, exchange
from napari_texture_annotate.cli import app
from napari_texture_annotate.errors import ImageWarning
from napari_texture_annotate.images import open_image
from napari_texture_annotate.images.description import MismatchWarning

pytestmark = pytest.mark.filterwarnings("error::UserWarning:napari_texture_annotate")

FIRST = Path(__file__).parents[1] / "stored" / "version-1"
DYES = ["CK", "CD45", "DAPI"]
SWAPPED = ["CD45", "CK", "DAPI"]


def save_dyes(path, order=DYES, names=None, pixel_size=0.5):
    """CK is on the left and CD45 on the right, so that swapping them swaps the labels."""
    left = truth() == 7
    noise = np.random.default_rng(0).integers(100, 140, (3, *left.shape))
    planes = dict(zip(DYES, noise + 900 * np.array([left, ~left, 0 * left]), strict=True))
    metadata = {"axes": "CYX", "Channel": {"Name": names or order}}
    metadata |= {"PhysicalSizeX": pixel_size, "PhysicalSizeY": pixel_size}
    tifffile.imwrite(path, np.uint16([planes[name] for name in order]), ome=True, metadata=metadata)
    return path


def taught(source, **reading):
    project = Project()
    return teach(project, project.add_image(source, **reading).name)


def reloaded(project):
    project.propagate().save_model("model")
    return Model.load("model")


def right(labels):
    return np.mean(np.asarray(labels) == truth()) > 0.95


def run(command, status=0):
    done = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("points.csv").write_text(
        "image,y,x,label\n"
        + "".join(f"a.tif,{y},{x},{n}\n" for y in (30, 90) for x, n in ((40, 7), (150, 300)))
    )


def test_named_channels_are_matched_by_name_on_every_route():
    project, swapped = taught(save_dyes("a.tif")), save_dyes("b.tif", SWAPPED)
    model = reloaded(project)
    assert right(model.labels(swapped))
    project.add_image(save_dyes("c.tif"))
    project.replace_images([open_image(swapped, name="c.tif")])
    project.add_images([swapped])
    project.save("study")
    result = Project.open("study").propagate()
    assert right(result.labels("b.tif"))
    assert right(result.labels("c.tif"))
    before, after = Project(), Project()
    before.add_image(swapped)
    for other in before, after:
        for name in project.labels:
            other.bring_label(model, name)
    after.save("empty")
    (after := Project.open("empty")).add_image(swapped)
    assert right(before.propagate().labels("b.tif"))
    assert right(after.propagate().labels("b.tif"))


def test_other_names_are_refused_on_every_route_with_both_sides():
    project, foreign = taught(save_dyes("a.tif")), save_dyes("b.tif", names=["GFP", "CK", "DAPI"])
    model, other = reloaded(project), Project()
    project.add_image(save_dyes("c.tif"))
    other.add_image(foreign)
    states = project.state, other.state
    for route in (
        lambda: model.labels(foreign),
        lambda: project.add_image(foreign),
        lambda: project.replace_images([open_image(foreign, name="c.tif")]),
        lambda: other.bring_label(model, next(iter(project.labels))),
    ):
        with pytest.raises(InputError, match=r"GFP, CK, DAPI, but .* CK, CD45, DAPI"):
            route()
    assert (project.state, other.state) == states


def test_a_label_from_a_model_with_another_order_of_channels_is_not_brought_beside_one():
    project = Project()
    project.add_image(save_dyes("a.tif"))
    first, second = taught("a.tif"), taught(save_dyes("b.tif", SWAPPED))
    project.bring_label(first.propagate().model, next(iter(first.labels)))
    with pytest.raises(InputError, match=r"CD45, CK, DAPI.*before it on CK, CD45, DAPI"):
        project.bring_label(second.propagate().model, list(second.labels)[1])


def test_label_matches_names_within_a_folder_and_names_the_foreign_file():
    save_dyes("a.tif"), save_dyes("b.tif", SWAPPED), save_dyes("c.tif", names=["x1y", "CK", "DAPI"])
    output = run("label a.tif b.tif c.tif -e points.csv -o out", status=1)
    assert "2 images written, 1 failed" in output
    assert right(tifffile.imread("out/b.labels.ome.tif"))


@pytest.mark.parametrize("option", ["--pixel-size 0.645", "--channels CD45,CK", "--axes CYX"])
def test_apply_reads_new_files_as_label_was_told_to_read_its_own(option):
    save_dyes("a.tif", pixel_size=6.45)
    if "axes" in option:
        tifffile.imwrite("a.tif", tifffile.imread("a.tif"), photometric="minisblack")
    shutil.copy("a.tif", "b.tif")
    run(f"label a.tif -e points.csv -o own {option} --save-project study --save-model model")
    own = pd.read_csv("own/areas.csv")
    for saved in "study", "model":
        run(f"apply {saved} b.tif -o from-{saved}")
        assert right(tifffile.imread(f"from-{saved}/b.labels.ome.tif"))
        areas = pd.read_csv(f"from-{saved}/areas.csv")
        np.testing.assert_allclose(areas.area_um2.sum(), own.area_um2.sum())


def test_an_8_bit_model_labels_the_same_picture_in_other_types_or_names_both_ranges():
    model = reloaded(taught(yard()))
    for same in yard().astype(np.uint16) * 257, yard() / 255, yard().astype(np.float32):
        np.testing.assert_array_equal(model.labels(same), model.labels(yard()))
    tifffile.imwrite("far.tif", yard().astype(np.uint16) * 13 + 1000)
    output = run("apply model far.tif -o out", status=1)
    assert "uint16 values from" in output
    assert "uint8 values from" in output


def test_a_colour_model_of_version_1_knows_that_it_was_taught_on_bytes():
    model = Model.load(FIRST / "colour" / "study.texmodel")
    picture = data.immunohistochemistry()[:256:2, :320:2]
    np.testing.assert_array_equal(model.labels(picture / 255), model.labels(picture))


def test_an_uncalibrated_model_names_each_scale_that_it_cannot_match():
    model = reloaded(taught(yard()))
    with pytest.warns(MismatchWarning, match="no pixel size.* 2 µm"):
        model.apply(yard(), pixel_size=2)
    for size in 0.5, 2:
        metadata = {"PhysicalSizeX": size, "PhysicalSizeY": size}
        tifffile.imwrite(f"{size}.tif", yard(), ome=True, metadata=metadata)
    with warnings.catch_warnings(action="default"):
        output = run("apply model 0.5.tif 2.tif -o out")
    assert "0.5 µm" in output
    assert " 2 µm" in output


def test_an_unmarked_image_changes_neither_how_the_others_are_read_nor_what_a_model_takes():
    project = taught(yard())
    images, description = dict(project.images), project.propagate().model.description
    for seed in range(3):
        wide = project.add_image(yard(seed).astype(np.uint16) * 257)
        np.testing.assert_array_equal(wide.overview().values[0], yard(seed))
    assert images.items() <= project.images.items()
    assert project.propagate().model.description == description


def test_a_file_that_is_replaced_while_the_project_is_open_is_exported_with_its_new_labels():
    project = taught(yard())
    tifffile.imwrite("b.tif", yard(9))
    project.add_image("b.tif")
    exchange.export(project.propagate(), "out")
    tifffile.imwrite("b.tif", yard(9)[:, ::-1])
    with pytest.warns(ImageWarning, match=r"changed on disk.*b\.tif"):
        result = project.propagate()
    exchange.export(result, "out", overwrite=True)
    assert right(tifffile.imread("out/b.labels.ome.tif")[:, ::-1])
    assert project.changed == ("b.tif",)


def test_a_file_that_is_only_touched_leaves_the_project_saved():
    project = taught(save_dyes("a.tif"))
    project.save("study")
    Path(shutil.copy("a.tif", "copy")).replace("a.tif")
    project.refresh()
    assert (project.unsaved, project.changed, project.missing) == (False, (), ())


@pytest.mark.parametrize("reopened", [False, True])
def test_the_new_content_of_a_file_is_fitted_afresh_or_left_missing(reopened):
    project = taught(save_dyes("a.tif"))
    project.add_images([save_dyes("b.tif", SWAPPED), save_dyes("c.tif")])
    project.save("study")
    save_dyes("b.tif", ["DAPI", "CK", "CD45"])
    save_dyes("c.tif", names=["GFP", "CK", "DAPI"])
    with pytest.warns(ImageWarning) as told:
        project = Project.open("study") if reopened else project.refresh() or project
    assert any("GFP, CK, DAPI" in str(each.message) for each in told)
    assert (project.changed, project.missing) == (("b.tif",), ("c.tif",))
    assert project.images["b.tif"].channel_names == tuple(DYES)
