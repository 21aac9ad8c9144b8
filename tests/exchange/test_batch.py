"""A batch must never spoil itself, its inputs, or what was in the folder before."""

import gc
import os
import shutil
import signal
import socket
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image
import pytest
import tifffile
import zarr
from yards import BRICK, GRASS, save_yard, truth, yard, yard_project

from napari_texture_annotate import InputError, Project, exchange
from napari_texture_annotate.classify.sampling import MAX_PLANES
from napari_texture_annotate.exchange import Outputs, apply_model, export, scheduling
from napari_texture_annotate.exchange.ledger import FolderInUseError
from napari_texture_annotate.features.models.base import Piece

TABLES = ["areas.csv", "doubts.csv", "groups.csv", "images.csv", "labels.csv"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def names(outcome_part):
    return sorted(Path(name).name for name in outcome_part)


def test_every_kind_of_output_holds_the_results_values(project, out):
    project.edit_label(GRASS, overlaps=True)
    project.add_example("image", BRICK, point=(100, 170), negative=True)
    result = project.propagate()
    outputs = Outputs(("ome-tiff", "ome-zarr", "png"), masks=True, confidence=True, examples=True)

    outcome = export(result, out, outputs, report=True)

    examples = np.zeros((128, 192), int)
    for example in project.examples:
        examples[example.pixels.bounds] = -example.value if example.negative else example.value
    expected = {
        "labels": result.labels("image"),
        "mask-Gefäß _b_x__b_": result.mask("image", BRICK) * 7,
        "mask-=a,b__c_": result.mask("image", GRASS) * 300,
        "confidence": result.confidence("image"),
        "examples": examples.clip(0),
        "negatives": (-examples).clip(0),
    }
    for kind, values in expected.items():
        np.testing.assert_array_equal(tifffile.imread(out / f"image.{kind}.ome.tif"), values)
        np.testing.assert_array_equal(zarr.open(out / f"image.{kind}.ome.zarr")["0"], values)
        if kind != "confidence":
            np.testing.assert_array_equal(PIL.Image.open(out / f"image.{kind}.png"), values)
    assert len(outcome.written["image"]) == 17
    assert names(outcome.summaries) == [*TABLES, "report.html"]
    legend = pd.read_csv(out / "labels.csv").values.tolist()
    assert legend == [[7, BRICK, "#e69f00"], [300, f"'{GRASS}", "#56b4e9"]]


@pytest.mark.parametrize("name", ["ome-tiff", "ome-zarr", "png", "geojson"])
def test_an_export_imports_back_with_its_names_and_colours(project, out, name):
    result = project.propagate()
    [path] = export(result, out, Outputs((name,))).written["image"]
    again = Project()
    again.add_image(yard())
    exchange.import_examples(again, path)
    assert dict(again.labels) == dict(project.labels)
    painted = exchange.example_raster(again.state, "image").values
    np.testing.assert_array_equal(painted, result.labels("image"))


def test_an_export_resumes_but_replaces_another_only_when_told(project, out):
    export(project.propagate(), out, Outputs(masks=True))
    assert export(project.propagate(), out).already_done == ["image"]
    before = contents(out)
    project.finish("image", truth()[:, ::-1])

    with pytest.raises(FolderInUseError):
        export(project.propagate(), out)
    assert contents(out) == before

    export(project.propagate(), out, overwrite=True)
    np.testing.assert_array_equal(tifffile.imread(out / "image.labels.ome.tif"), truth()[:, ::-1])
    assert sorted(contents(out)) == sorted([*TABLES, "image.labels.ome.tif"])


def test_a_project_without_examples_has_nothing_to_export(project, out):
    project.clear_examples()
    with pytest.raises(InputError, match="mark at least one example"):
        export(project.propagate(), out)


def test_objects_are_exported_and_applied_without_texture_labels(tmp_path, out):
    project, (ys, xs) = Project(), np.ogrid[:96, :96]
    project.define_object("cell", parts=["nucleus", "cytoplasm"])
    for number in range(3):
        distance = np.hypot(ys - 40 - 3 * number, xs - 50)
        parts = np.select([distance < 10, distance < 25], [1, 2])
        pixels = np.uint8([20, 220, 120])[parts] + yard(number, 96, 96) // 32
        tifffile.imwrite(path := tmp_path / f"{number}.tif", pixels)
        if number < 2:
            name = project.add_image(path).name
            project.add_object(name, "cell", parts={"nucleus": parts == 1, "cytoplasm": parts == 2})
            project.mark_complete(name, "cell")
    result = project.propagate()

    export(result, tmp_path / "own", report=True)
    apply_model(result.model, [path], out)

    assert "nucleus, cytoplasm" in (tmp_path / "own" / "report.html").read_text(encoding="utf-8")
    tables = [
        "counts.csv",
        "doubts.csv",
        "group_counts.csv",
        "groups.csv",
        "images.csv",
        "objects.csv",
    ]
    assert sorted(contents(out)) == ["2.objects.ome.tif", "2.parts.ome.tif", *tables]
    assert np.mean(tifffile.imread(out / "2.parts.ome.tif") == parts) > 0.97
    [pixels] = pd.read_csv(out / "objects.csv")["pixels"]
    assert pixels == np.sum(tifffile.imread(out / "2.objects.ome.tif") == 1)


def test_apply_goes_on_past_bad_inputs_and_gives_the_models_labels(model, inputs, out):
    odd = save_yard(inputs / "试样 ü" / "B - 08(x) [1].v2.tif", 9)
    (inputs / "b.tif").write_bytes((inputs / "b.tif").read_bytes()[:9000])
    tifffile.imwrite(inputs / "two.tif", np.stack([yard()] * 2), metadata={"axes": "CYX"})

    outcome = apply_model(model, [inputs, inputs / "nowhere.tif", inputs / "a.tif"], out)

    assert names(outcome.failed) == ["b.tif", "nowhere.tif", "two.tif"]
    assert all(Path(name).name in why for name, why in outcome.failed.items())
    for path in inputs / "a.tif", inputs / "c.tif", odd:
        written = tifffile.imread(out / f"{path.stem}.labels.ome.tif")
        np.testing.assert_array_equal(written, model.labels(path))
    areas = pd.read_csv(out / "areas.csv")
    assert set(areas["group"]) == {"in", "试样 ü"}
    assert areas.groupby("output")["area_um2"].sum().tolist() == [128 * 192 / 4] * 3


def test_inputs_of_one_name_get_a_file_each(model, tmp_path, out):
    paths = ["ko/a.tif", "wt/a.tif", "wt/A.tiff", "x/wt/a.tif"]
    for seed, path in enumerate(paths):
        save_yard(tmp_path / "in" / path, 20 * seed)

    written = apply_model(model, [tmp_path / "in"], out).written

    assert len({files[0].name.lower() for files in written.values()}) == 4
    for source, [path] in written.items():
        np.testing.assert_array_equal(tifffile.imread(path), model.labels(source))
    later = save_yard(tmp_path / "later" / "ko" / "a.tif", 99)
    before = contents(out)
    [[path]] = apply_model(model, [later], out).written.values()
    assert path.name not in before
    assert pd.read_csv(out / "areas.csv")["output"].nunique() == 5


def test_outputs_are_never_taken_for_inputs(model, inputs):
    outputs = Outputs(("ome-tiff", "ome-zarr", "png"), confidence=True)
    apply_model(model, [inputs], inputs, outputs)
    before = contents(inputs)

    for given in [inputs], sorted(inputs.glob("*.tif")):
        outcome = apply_model(model, given, inputs, outputs)
        assert (names(outcome.already_done), outcome.written) == (["a.tif", "b.tif", "c.tif"], {})
    assert contents(inputs) == before
    for folder in "first", "second":
        assert len(apply_model(model, [inputs], inputs / folder).written) == 3


def test_other_files_and_corrected_outputs_are_never_replaced(model, inputs):
    save_yard(inputs / "a.labels.ome.tif", 30)
    (inputs / "areas.csv").write_text("mine")
    before = contents(inputs)
    assert len(apply_model(model, [inputs], inputs).written) == 4
    assert before.items() <= contents(inputs).items()

    tifffile.imwrite(inputs / "b.labels.ome.tif", truth())
    outcome = apply_model(model, [inputs], inputs, overwrite=True)

    assert [names(files) for files in outcome.written.values()] == [["b (2).labels.ome.tif"]]
    np.testing.assert_array_equal(tifffile.imread(inputs / "b.labels.ome.tif"), truth())


def test_a_rerun_does_only_what_is_missing_or_changed(model, inputs, out, tmp_path):
    apply_model(model, [inputs], out)
    tifffile.imwrite(inputs / "a.tif", yard()[:, ::-1])
    (out / "b.labels.ome.tif").unlink()
    for folder in inputs, out:
        shutil.copytree(folder, tmp_path / "moved" / folder.name)
    inputs, out = tmp_path / "moved" / "in", tmp_path / "moved" / "out"

    assert names(apply_model(model, [inputs], out).written) == ["a.tif", "b.tif"]

    labels = tifffile.imread(out / "a.labels.ome.tif")
    np.testing.assert_array_equal(labels, model.labels(inputs / "a.tif"))
    assert len(apply_model(model, [inputs], out, pixel_size=1).written) == 3
    assert len(apply_model(model, [inputs], out, Outputs(("png",)), pixel_size=1).written) == 3
    assert len(apply_model(model, [inputs], out, pixel_size=1).already_done) == 3


def test_an_output_that_was_cut_short_is_written_again(model, inputs, out):
    apply_model(model, [inputs], out)
    before = contents(out)
    (out / "b.labels.ome.tif").write_bytes(before["b.labels.ome.tif"][:300])
    assert names(apply_model(model, [inputs], out).written) == ["b.tif"]
    assert contents(out) == before


def test_another_models_outputs_are_not_taken_for_done(project, model, inputs, out):
    apply_model(model, [inputs], out)
    project.add_example("image", GRASS, point=(60, 10))
    other = project.propagate().model
    with pytest.raises(FolderInUseError, match="another model"):
        apply_model(other, [inputs], out)
    assert len(apply_model(other, [inputs], out, overwrite=True).written) == 3


def test_an_interrupted_batch_resumes_to_the_same_files(model, inputs, out, tmp_path):
    def interrupt(*_):
        if any(out.glob("*.tif")):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        apply_model(model, [inputs], out, progress=interrupt)
    # What a kill leaves behind.
    (out / ".texture-annotate" / "partial-x").mkdir()
    with (out / ".texture-annotate" / "ledger.jsonl").open("a") as ledger:
        ledger.write('\n{"source": "../in/c')

    outcome = apply_model(model, [inputs], out)

    assert len(outcome.already_done) >= 1
    apply_model(model, [inputs], tmp_path / "whole")
    assert contents(out) == contents(tmp_path / "whole")
    assert not list(out.glob(".texture-annotate/partial-*"))


def test_a_batch_keeps_nothing_of_a_finished_image(model, inputs, tmp_path):
    apply_model(model, [inputs], tmp_path / "first")
    # Python's collector is blind to the size of arrays, so a batch must not wait for it.
    gc.disable()
    tracemalloc.start()
    try:
        apply_model(model, [inputs], tmp_path / "second")
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert kept < peak / 5


def test_two_runs_cannot_share_a_folder(model, inputs, out):
    def second_run(*_):
        apply_model(model, [inputs], out)

    with pytest.raises(InputError, match="Another run is writing"):
        apply_model(model, [inputs], out, progress=second_run)


def test_a_cluster_that_loses_a_worker_writes_the_same_files(model, cluster, tmp_path, out):
    inputs = [save_yard(tmp_path / "in" / f"{seed}.tif", seed) for seed in range(16)]
    with cluster.get_client() as client:
        victim = next(iter(client.run(os.getpid).values()))
    killed = threading.Event()

    def kill_once(activity, done, total):
        if done and not killed.is_set():
            os.kill(victim, getattr(signal, "SIGKILL", signal.SIGTERM))
            killed.set()

    address = cluster.scheduler_address
    outcome = apply_model(model, inputs, out, scheduler=address, progress=kill_once)

    assert (killed.is_set(), len(outcome.written), outcome.failed) == (True, 16, {})
    apply_model(model, inputs, tmp_path / "threads")
    assert contents(out) == contents(tmp_path / "threads")


def test_a_lost_scheduler_is_one_sentence_and_the_batch_resumes(model, cluster, tmp_path, out):
    inputs = [save_yard(tmp_path / "in" / f"{seed}.tif", seed) for seed in range(16)]
    address = cluster.scheduler_address

    def lose_it(activity, done, total):
        if done and any(out.glob("*.tif")):
            cluster.sync(cluster.scheduler.close)

    with pytest.raises(InputError, match=r"^The Dask scheduler at \S+ was lost: run this again"):
        apply_model(model, inputs, out, scheduler=address, progress=lose_it)

    done = pd.read_csv(out / "areas.csv")["image"].nunique()
    outcome = apply_model(model, inputs, out)
    assert (len(outcome.already_done), len(outcome.written)) == (done, 16 - done)


def test_a_cluster_indexes_into_the_cache(cluster, tmp_path, monkeypatch):
    # More images than the fit looks at, so that only the workers can have described the rest.
    project, count = Project(models=["TSW"]), MAX_PLANES + 6
    for seed in range(count):
        tifffile.imwrite(path := tmp_path / f"{seed}.tif", yard(seed, 32, 64))
        project.add_image(path)
    project.save(tmp_path / "p")

    assert exchange.index_project(tmp_path / "p", scheduler=cluster.scheduler_address) == count

    monkeypatch.setattr(Piece, "each_patch", lambda *_: pytest.fail("It was described again."))
    Project.open(tmp_path / "p").index()


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(scheduling, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*deaf.getsockname())
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            scheduling.run_tasks([print], print, "Waiting", scheduler=address)


@pytest.mark.filterwarnings("ignore:1 image")
def test_a_result_never_passes_for_that_of_a_file_replaced_since(inputs, out):
    project = yard_project(*sorted(inputs.iterdir()))
    result = project.propagate()
    exchange.area_table(result)
    os.utime(inputs / "c.tif", (1, 1))
    save_yard(inputs / "b.tif", 77)

    outcome = export(result, out)

    assert (list(outcome.failed), sorted(outcome.written)) == (["b.tif"], ["a.tif", "c.tif"])
    for table in exchange.area_table, exchange.group_table, exchange.doubt_table:
        with pytest.raises(InputError, match=r"b\.tif has changed on disk"):
            table(result)
    project.refresh()
    assert not export(project.propagate(), out, overwrite=True).failed
