"""An output folder's tables show what it holds now, whatever is done to it or to its inputs."""

import json
import os
import shutil
import stat
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from yards import GRASS, save_yard, yard

from napari_texture_annotate import InputError
from napari_texture_annotate.exchange import Outputs, apply_model, export
from napari_texture_annotate.exchange.receipts import LEDGER

ZARR = Outputs(("ome-zarr",))


def tabled(out):
    """Each image's group, name and stem, as often as areas.csv counts it."""
    rest = pd.read_csv(out / "areas.csv").query("value == 0")
    return sorted(rest["group"] + "/" + rest["image"] + " " + rest["output"])


def stems(out):
    return sorted(path.name.split(".labels")[0] for path in out.glob("*.labels.*"))


def expected(group, names="abc"):
    return [f"{group}/{name}.tif {name}" for name in names]


@pytest.mark.parametrize("moved", ["inputs", "outputs", "both apart", "outputs inside inputs"])
def test_a_batch_resumes_after_folders_have_moved(model, inputs, out, tmp_path, moved):
    out = inputs / "out" if moved == "outputs inside inputs" else out
    apply_model(model, [inputs], out)
    if moved != "outputs":
        inputs = inputs.rename(tmp_path / "treated")
    if moved == "outputs inside inputs":
        out = inputs / "out"
    elif moved != "inputs":
        (tmp_path / "far").mkdir()
        out = out.rename(tmp_path / "far" / "away")
    save_yard(inputs / "b.tif", 50)
    (inputs / "c.tif").unlink()

    for written in 1, 0:
        outcome = apply_model(model, [inputs], out)
        assert (len(outcome.written), len(outcome.already_done)) == (written, 2 - written)
        assert tabled(out) == expected(inputs.name, "ab")
        assert stems(out) == ["a", "b", "c"]


def test_a_file_under_another_spelling_of_its_path_is_counted_once(model, inputs, out, tmp_path):
    apply_model(model, [inputs], out)
    # As "In" and "in" are on macOS, or two mounts of one share.
    again = shutil.copytree(inputs, tmp_path / "again", copy_function=os.link)
    assert len(apply_model(model, [again], out).already_done) == 3
    assert tabled(out) == expected("again")


def test_a_renamed_file_is_counted_once_under_its_new_name(model, inputs, out):
    apply_model(model, [inputs], out)
    for old, new in "az", "za":
        (inputs / f"{old}.tif").rename(inputs / f"{new}.tif")
        assert not apply_model(model, [inputs], out).deleted
        assert stems(out) == sorted(f"bc{new}")
        assert tabled(out) == expected("in", stems(out))


def test_deleted_inputs_and_outputs_lose_their_rows_and_an_unplugged_folder_does_not(
    model, inputs, out, tmp_path
):
    other = save_yard(tmp_path / "drive" / "d.tif", 40)
    apply_model(model, [inputs, other], out)
    shutil.rmtree(other.parent)
    (inputs / "b.tif").unlink()
    (out / "c.labels.ome.tif").unlink()

    outcome = apply_model(model, [inputs / "a.tif"], out)

    assert tabled(out) == ["drive/d.tif d", "in/a.tif a"]
    assert outcome.notes == [f"{inputs / 'b.tif'} is gone, so the tables leave it out."]
    assert stems(out) == ["a", "b", "d"]


def test_another_image_of_the_same_name_never_takes_an_archived_ones_place(model, tmp_path, out):
    for day in 1, 2:
        path = save_yard(tmp_path / f"day {day}" / "a.tif", day)
        apply_model(model, [path], out)
        shutil.rmtree(path.parent)
    assert tabled(out) == ["day 1/a.tif a", "day 2/a.tif day 2_a"]


def test_a_file_whose_positions_change_is_counted_as_it_is_now(model, inputs, out):
    with tifffile.TiffWriter(inputs / "a.tif", ome=True) as tiff:
        for seed in 1, 2:
            tiff.write(yard(seed))
    apply_model(model, [inputs / "a.tif"], out)
    save_yard(inputs / "a.tif")
    apply_model(model, [inputs / "a.tif"], out)
    assert tabled(out) == ["in/a.tif a"]


def test_the_rows_of_an_image_that_fails_stay_out(model, inputs, out):
    apply_model(model, [inputs], out)
    (inputs / "b.tif").write_bytes(b"broken")
    for given in inputs, inputs / "a.tif":
        apply_model(model, [given], out)
        assert tabled(out) == expected("in", "ac")


def test_a_table_that_a_spreadsheet_has_saved_again_is_not_passed_off_as_current(
    model, inputs, out
):
    apply_model(model, [inputs / "a.tif"], out)
    pd.read_csv(out / "areas.csv").to_csv(out / "areas.csv")
    [note] = apply_model(model, [inputs], out).notes
    assert note.startswith("Read areas (2).csv")


def test_overwriting_leaves_no_table_or_report_of_the_earlier_project(project, out):
    project.add_category("walled", "image")
    export(project.propagate(), out, report=True)
    project.remove_category("walled")
    export(project.propagate(), out, overwrite=True)
    kept = sorted(path.name for path in out.glob("[!.]*"))
    tables = "areas.csv", "doubts.csv", "groups.csv", "images.csv", "labels.csv"
    assert set(kept) == {"image.labels.ome.tif", *tables}


@pytest.mark.parametrize("held", ["b.labels.ome.tif", "areas.csv"])
@pytest.mark.parametrize("readable", [True, False])
def test_an_output_that_is_held_open_fails_alone(project, model, inputs, out, held, readable):
    apply_model(model, [inputs], out)
    project.add_example("image", GRASS, point=(60, 10))
    other = project.propagate().model

    def refusing(method, at):
        def call(*arguments, **options):
            if Path(arguments[at]) == out / held:
                raise PermissionError(13, "The file is in use by another process")
            return method(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as windows:
        windows.setattr(Path, "replace", refusing(Path.replace, 1))
        if not readable:
            windows.setattr(Path, "open", refusing(Path.open, 0))
        outcome = apply_model(other, [inputs], out, overwrite=True)

    [sentence] = outcome.failed.values()
    assert f"{held}: The file is in use" in sentence
    assert len(outcome.written) == (3 if held == "areas.csv" else 2)
    assert not apply_model(other, [inputs], out, overwrite=True).failed
    assert (tabled(out), stems(out)) == (expected("in"), ["a", "b", "c"])
    np.testing.assert_array_equal(
        tifffile.imread(out / "b.labels.ome.tif"), other.labels(inputs / "b.tif")
    )


def test_what_a_file_manager_leaves_in_a_zarr_output_is_no_edit(model, inputs, out):
    apply_model(model, [inputs / "a.tif"], out, ZARR)
    for name in ".DS_Store", "0/._zarr.json", "labels/Thumbs.db":
        (out / "a.labels.ome.zarr" / name).write_bytes(b"x")
    assert apply_model(model, [inputs / "a.tif"], out, ZARR).already_done
    save_yard(inputs / "a.tif", 50)
    assert apply_model(model, [inputs / "a.tif"], out, ZARR).written
    assert stems(out) == ["a"]


@pytest.mark.skipif(sys.platform == "win32", reason="It has no group permissions")
def test_outputs_are_drafted_and_left_with_the_folders_usual_permissions(model, inputs, out):
    def modes(*_):
        for parent, _, _ in os.walk(out):
            if "levels" not in parent and Path(parent).exists():
                seen.add(stat.S_IMODE(Path(parent).stat().st_mode))

    seen = set()
    apply_model(model, [inputs / "a.tif"], out, ZARR, progress=modes)
    assert seen == {stat.S_IMODE(inputs.stat().st_mode)}
    assert (out / "areas.csv").stat().st_mode == (inputs / "a.tif").stat().st_mode


@pytest.mark.parametrize(
    "damage",
    [
        {"stem": "../outside"},
        {"stem": "..\\outside"},
        {"stem": 7},
        {"files": {"..": "0"}},
        {"files": ["a"]},
        {"tables": {"../outside.csv": [{"a": 1}]}},
        {"tables": {"areas.csv": [3]}},
        {"tables": {"areas.csv": [{"pixels": "many"}]}},
        {"kinds": [[]]},
        {"location": "\0"},
        {"source": None},
    ],
    ids=str,
)
def test_a_damaged_ledger_writes_nothing_outside_its_folder(model, inputs, out, tmp_path, damage):
    apply_model(model, [inputs / "a.tif"], out)
    lines = [json.loads(line) | damage for line in (out / LEDGER).read_text().split("\n")[1:]]
    (out / LEDGER).write_text("\n".join(map(json.dumps, lines)))

    for _ in "as it is", "with its output gone":
        assert not apply_model(model, [inputs / "a.tif"], out).failed
        (out / "a.labels.ome.tif").unlink()

    assert sorted(tmp_path.iterdir()) == [inputs, out]
    assert tabled(out) == ["in/a.tif a"]


@pytest.mark.skipif(sys.platform == "win32", reason="Links need a privilege there")
def test_a_ledger_that_links_to_another_file_is_refused(model, inputs, out):
    (out / LEDGER).parent.mkdir(parents=True)
    (out / LEDGER).symlink_to(inputs / "a.tif")
    before = (inputs / "a.tif").read_bytes()
    with pytest.raises(InputError, match="is a link"):
        apply_model(model, [inputs], out)
    assert (inputs / "a.tif").read_bytes() == before


def test_a_folder_of_the_first_release_is_rewritten_in_place(model, inputs, out):
    apply_model(model, [inputs], out)
    fields = "source", "version", "kinds", "tables", "stem", "files"
    lines = map(json.loads, (out / LEDGER).read_text().split("\n")[1:])
    first = ({"maker": "0.1"} | {key: line[key] for key in fields} for line in lines)
    (out / LEDGER).write_text("\n".join(map(json.dumps, first)))
    with pytest.raises(InputError, match="another version"):
        apply_model(model, [inputs], out)
    assert len(apply_model(model, [inputs], out, overwrite=True).written) == 3
    assert (tabled(out), stems(out)) == (expected("in"), ["a", "b", "c"])


def test_every_image_that_comes_out_nearly_all_unlabelled_is_named(project, out):
    for name, labelled in ("bare", 2), ("sparse", 20):
        project.add_image(yard(9), name)
        project.finish(name, np.tile(np.arange(192) < labelled, (128, 1)) * 7)
    for _ in "written", "already done":
        outcome = export(project.propagate(), out)
        assert outcome.notes == ["bare is 99% unlabelled: it may be unlike the examples."]
        assert "1 nearly all unlabelled" in outcome.sentence
