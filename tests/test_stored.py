"""What was stored in each format version opens whole. Never regenerate these files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from cells import iou
from inventory import held
from sklearn.neighbors import KNeighborsClassifier

from napari_texture_annotate import Model, Project, register_classifier
from napari_texture_annotate.folders import autosave_folder
from napari_texture_annotate.project.autosave import leftovers

FIRST = Path(__file__).parent / "stored" / "version-1"
STUDIES = sorted(path.parent.name for path in FIRST.glob("*/study.texproj"))
LEAST_KEPT = 0.95


def test_a_project_of_version_1():
    project = Project.open(FIRST / "study.texproj")
    state, result = project.state, project.propagate()
    assert (list(project.images), project.settings.patch_size) == (["yard.png", "array"], 16)
    assert project.images["array"].pixel_size == (0.5, 0.5)
    assert {name: (label.value, label.colour) for name, label in project.labels.items()} == {
        "brick": (7, "#e69f00"),
        "Gefäß": (300, "#112233"),
    }
    assert [(e.value, e.negative, e.pixels.origin, e.pixels.area) for e in project.examples] == [
        (300, False, (10, 60), 400),
        (7, False, (0, 16), 256),
        (7, True, (48, 80), 256),
    ]
    assert project.examples[0].outline.kind == "rectangle"
    assert (state.group("array"), state.categories) == ("treated", {"paved": {"array"}})
    assert result.areas("array") == {0: 0, 7: 32 * 96, 300: 0}
    assert [cell.mask[48, 24] for cell in project.detect("yard.png", "spot")] == [True]


def test_a_model_of_version_1_gives_the_labels_that_it_gave():
    model = Model.load(FIRST / "study.texmodel")
    result = model.apply(FIRST / "yard.png")
    with np.load(FIRST / "labels.npz") as then:
        assert np.mean(result.labels("yard.png") == then["labels"]) >= LEAST_KEPT
    assert [cell.mask[48, 24] for cell in result.detect("yard.png", "spot")] == [True]
    assert set(model.memories) == {"brick", "Gefäß"}


def gave(study, what):
    """Return by image what the release gave: "model labels", "project labels" and so on."""
    with np.load(FIRST / study / "gave.npz") as arrays:
        names = [name for name in arrays if name.startswith(what)]
        return {name.removeprefix(f"{what} "): arrays[name] for name in names}


def assert_whole(project, folder):
    then, now = (
        json.loads((folder / "held.json").read_text()),
        json.loads(json.dumps(held(project))),
    )
    # The order of examples changes, so that those which counted in version 1 lie on top.
    assert sorted(now.pop("examples"), key=str) == sorted(then.pop("examples"), key=str)
    assert now == then
    assert not project.missing
    assert not project.changed


@pytest.mark.parametrize("study", STUDIES)
def test_a_study_of_version_1_is_whole_and_stays_so_when_saved_again(study, tmp_path):
    project = Project.open(FIRST / study / "study.texproj")
    assert_whole(project, FIRST / study)
    project.save(tmp_path / "again.texproj")
    assert_whole(Project.open(tmp_path / "again.texproj"), FIRST / study)


def test_unsaved_work_of_version_1_is_offered_back_whole():
    shutil.copytree(FIRST / "autosave", autosave_folder() / ("0" * 16))
    [leftover] = leftovers()
    assert (leftover.images, leftover.examples) == (1, 2)
    assert_whole(leftover.restore(Project), FIRST / "autosave")


@pytest.mark.parametrize("study", STUDIES)
def test_a_model_of_version_1_gives_what_it_gave(study, tmp_path):
    register_classifier("neighbours", lambda: KNeighborsClassifier(1))
    Model.load(FIRST / study / "study.texmodel").save(tmp_path / "again.texmodel")
    model = Model.load(tmp_path / "again.texmodel")
    images = Project.open(FIRST / study / "study.texproj").images
    labels, objects = gave(study, "model labels"), gave(study, "model objects")
    assert set(labels or objects) == set(images)
    for name, then in labels.items():
        now = np.asarray(model.labels(images[name]))
        assert np.mean(now == then) >= LEAST_KEPT, name
        # Sparse labels would vanish unnoticed in the share of all pixels.
        for value in np.unique(then[then > 0]):
            if np.count_nonzero(then == value) >= 200:
                assert np.mean(now[then == value] == value) >= 0.9, (name, value)
    for name, then in objects.items():
        now = [each.mask for each in model.apply(images[name]).detect(name, "cell")]
        assert len(now) == len(then) > 0
        assert min(max(iou(old, new) for new in now) for old in then) >= LEAST_KEPT


def test_overlapping_examples_of_version_1_keep_their_meaning():
    project = Project.open(FIRST / "overlaps" / "study.texproj")
    then = gave("overlaps", "project labels")["a.png"]
    now, whole = np.asarray(project.propagate().labels("a.png")), np.s_[0:96, 0:128]
    positive, negative = np.zeros((2, 4, *then.shape), bool)
    for example in project.examples:
        (negative if example.negative else positive)[example.value] |= example.pixels.within(whole)
    pinned = (positive & ~negative).any(axis=0)
    assert np.count_nonzero(positive.sum(axis=0) > 1) > 100
    assert np.array_equal(now[pinned], then[pinned])
    assert not any((now[mask] == value).any() for value, mask in enumerate(negative))


def test_a_label_that_was_brought_in_version_1_still_labels():
    project = Project.open(FIRST / "brought" / "study.texproj")
    labels = np.asarray(project.propagate().labels("a.png"))
    truth = np.repeat([project.labels["gravel"].value, project.labels["brick"].value], 64)[:, None]
    then = gave("brought", "project labels")["a.png"]
    assert np.mean(labels == truth) >= LEAST_KEPT * np.mean(then == truth) > 0.8
