"""Damaged and foreign files are refused at once, in a sentence that names what is wrong."""

import io
import json
import os
import shutil
import tracemalloc
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import numpy as np
import psutil
import pytest
from tampering import Stored

from napari_texture_annotate import InputError, Model, Project
from napari_texture_annotate.folders import autosave_folder
from napari_texture_annotate.project.autosave import leftovers
from napari_texture_annotate.project.saving import is_project

FIRST = Path(__file__).parents[1] / "stored" / "version-1"
needs_pipes = pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="There are no named pipes.")


@pytest.fixture(params=[1, 2])
def version(request):
    return request.param


@pytest.fixture
def project(version, tmp_path):
    path = shutil.copytree(FIRST / "stack", tmp_path / "study") / "study.texproj"
    if version == 2:
        Project.open(path).save()
    return Stored(path)


@pytest.fixture
def state(version):
    return ("value", "state") if version == 1 else ("value",)


def model(study, version, tmp_path):
    if version == 1:
        return Stored(FIRST / study / "study.texmodel")
    Model.load(FIRST / study / "study.texmodel").save(tmp_path / "model")
    return Stored(tmp_path / "model")


def refusal(load, path):
    """Return the sentence, having checked that next to no memory was taken."""
    tracemalloc.start()
    try:
        with pytest.raises(InputError) as caught:
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()
    return str(caught.value)


def test_a_missing_and_an_unknown_field_are_named(project, state, tmp_path):
    fields, path = project.at(state), tmp_path / "study" / "damaged"
    fields["marks"] = fields["examples"]
    assert "'marks' is unknown" in refusal(Project.open, project.write(path))
    del fields["examples"]
    assert "'examples' is missing" in refusal(Project.open, project.write(path))


def test_a_mask_far_larger_than_its_image_is_not_unpacked(project, state, tmp_path):
    project.put_array((*state, "examples", 0, "pixels", "mask"), np.ones((6000, 6000), bool))
    sentence = refusal(Project.open, project.write(tmp_path / "bomb", ZIP_DEFLATED))
    assert "reaches far outside image 'a.tif'" in sentence


def test_an_array_that_declares_more_than_it_holds_is_not_allocated(project, state, tmp_path):
    header = {"descr": "|b1", "fortran_order": False, "shape": (50_000, 50_000)}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    project.put_entry((*state, "examples", 0, "pixels", "mask"), content.getvalue(), (9, 9), "|b1")
    assert "wrong length" in refusal(Project.open, project.write(tmp_path / "bomb"))


def test_a_document_that_unpacks_a_thousandfold_is_not_unpacked(project, tmp_path):
    with ZipFile(tmp_path / "bomb", "w", ZIP_DEFLATED) as file:
        file.writestr("document.json", json.dumps(project.document) + " " * 2**25)
    assert "would unpack to" in refusal(Project.open, tmp_path / "bomb")


def test_a_method_of_packing_that_has_no_bound_is_not_used(project, tmp_path):
    assert "damaged" in refusal(Project.open, project.write(tmp_path / "bomb", ZIP_BZIP2))


def test_a_file_that_unpacks_to_more_than_the_memory_is_refused(monkeypatch):
    memory = psutil.virtual_memory()._replace(total=1000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    assert "this machine's memory" in refusal(Project.open, FIRST / "study.texproj")


def test_a_pickle_is_not_read(project, tmp_path):
    project.put_array(("value", "images", 1, "levels", 0), np.array([{}]))
    assert "Cannot open" in refusal(Project.open, project.write(tmp_path / "foreign"))


@needs_pipes
@pytest.mark.parametrize("link", ["relative", "absolute"])
def test_a_link_to_a_pipe_is_refused(project, link, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.tif")
    places = {"relative": pipe.name, "absolute": str(pipe)}
    project.at(("value", "images", 0, "link"))[link] = places[link]
    assert "pipe.tif, which is no file" in refusal(Project.open, project.write(tmp_path / "a"))


@needs_pipes
def test_a_pipe_is_no_project_and_no_model(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    assert not is_project(pipe)
    for load in Project.open, Model.load:
        assert "not a regular file" in refusal(load, pipe)


@pytest.mark.parametrize(
    ("study", "place", "value"),
    [
        ("covers", "TREES.TSW.ancestors", 10**9),
        ("covers", "TREES.TSW.ancestors", -1),
        ("covers", "TREES.TSW.sizes", 0),
        ("covers", "HYPOTHESES.0.covers", 10**6),
        ("paper", "LABELS", 5),
        ("paper", "VOTE.coefficients", np.nan),
        ("parts", "objects.detectors.cell.whole.classifier.attribute", 7),
        ("parts", "objects.detectors.cell.whole.classifier.low", 0),
        ("parts", "objects.detectors.cell.whole.classifier.high", 99),
        ("parts", "objects.detectors.cell.search.build.forms", 60),
        ("own-classifier", "objects.detectors.cell.search.regions.targets", 3),
    ],
)
def test_a_learned_array_out_of_its_range_is_named(study, place, value, version, tmp_path):
    stored = model(study, version, tmp_path)
    homes = {
        "TREES": ("labeller.society.trees", "classifier.covers.clustering.trees"),
        "HYPOTHESES": ("labeller.hypotheses", "classifier.covers.hypotheses"),
        "LABELS": ("labeller.vote.vouches", "classifier.contests.0.vote.voters.labels"),
        "VOTE": ("labeller.vote", "classifier.contests.0.vote"),
    }
    head, *rest = place.split(".")
    keys = [*(homes[head][version - 1].split(".") if head in homes else [head]), *rest]
    keys = ("value", *(int(key) if key.isdigit() else key for key in keys))
    array = stored.array(keys)
    array.flat[0] = value
    stored.put_array(keys, array)
    named = "classifier." if head in homes else place.rpartition(".")[0]
    assert f"the field '{named}" in refusal(Model.load, stored.write(tmp_path / "damaged"))


def test_a_model_that_was_learned_under_another_constant_is_refused(tmp_path):
    stored = model("parts", 2, tmp_path)
    stored.at(("value", "objects", "detectors", "cell", "constants"))["region_side"] = 5
    sentence = refusal(Model.load, stored.write(tmp_path / "other"))
    assert "region_side' is 5.0, where this release has 6" in sentence


def test_an_array_that_is_not_the_declared_one_is_refused(tmp_path):
    stored, place = model("paper", 2, tmp_path), ("value", "memories", "brick", "cells", "EV")
    declared = dict(stored.at(place))
    stored.put_array(place, stored.array(place)[:, 1:])
    stored.at(place)["shape"] = declared["shape"]
    assert "memories.brick.cells.EV" in refusal(Model.load, stored.write(tmp_path / "damaged"))


@pytest.fixture
def autosave():
    return shutil.copytree(FIRST / "autosave", autosave_folder() / ("0" * 16))


@pytest.mark.parametrize("about", [{"folder": "elsewhere"}, {"path": 1}, [], "[" * 10**5])
def test_a_false_summary_of_an_autosave_neither_misleads_nor_loses_it(autosave, about):
    (autosave / "about.json").write_text(about if isinstance(about, str) else json.dumps(about))
    [leftover] = leftovers()
    assert (leftover.folder, leftover.path) == (autosave, None)
    assert len(leftover.restore(Project).examples) == 2


def test_a_damaged_autosave_is_refused_and_kept(autosave):
    document = autosave / "document.json"
    text = document.read_text()
    document.write_text(text.replace('"examples"', '"marks"'))
    assert "'examples' is missing" in refusal(leftovers()[0].restore, Project)
    document.write_text(text)
    min(autosave.glob("*.zip")).unlink()
    assert ".npy is missing" in refusal(leftovers()[0].restore, Project)
    assert document.exists()


@needs_pipes
@pytest.mark.parametrize("name", ["document.json", "more.zip"])
def test_a_pipe_in_an_autosave_is_refused(autosave, name):
    for each in name, "about.json":
        (autosave / each).unlink(missing_ok=True)
        os.mkfifo(autosave / each)
    assert "not a regular file" in refusal(leftovers()[0].restore, Project)
