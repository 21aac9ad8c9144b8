"""No work is lost, and none is discarded without asking."""

import subprocess
import sys

import numpy as np
import pytest
from napari.components import ViewerModel
from yards import BRICK, yard_project

from napari_texture_annotate import Project
from napari_texture_annotate.plugin.workspace import workspace_for
from napari_texture_annotate.project.autosave import leftovers

CRASH = """
import os, time
import numpy as np
from napari.components import ViewerModel
from qtpy.QtCore import QCoreApplication
from napari_texture_annotate.folders import autosave_folder
from napari_texture_annotate.plugin.workspace import session_for
from napari_texture_annotate.project.storage.archive import DOCUMENT

app, viewer = QCoreApplication([]), ViewerModel()
with session_for(viewer).edit() as project:
    project.add_image(np.eye(64), "a")
    project.add_label("sky")
    project.add_example("a", "sky", mask=np.eye(64))
while not list(autosave_folder().glob("*/" + DOCUMENT)):
    time.sleep(0.05)
os._exit(0)
"""


def test_saving_and_opening_give_the_same_labels(study, workspace, tmp_path):
    session, path = workspace.session, tmp_path / "试样.texproj"
    before = np.array(workspace.results.labels.layer.data)
    study.click(study.dock.save, path)
    study.click(study.dock.new)
    assert not session.state.images

    study.click(study.dock.open, path)

    np.testing.assert_array_equal(workspace.results.labels.layer.data, before)
    assert not leftovers()


@pytest.mark.parametrize("choice", ["Cancel", "Discard them", "Save them"])
def test_unsaved_work_is_asked_about(study, session, tmp_path, choice):
    yard_project().save(tmp_path / "other")
    study.click(study.dock.open, tmp_path / "other")
    assert "a.tif" in session.state.images

    study.answer(choice, tmp_path / "mine")

    assert ("a.tif" in session.state.images) == (choice == "Cancel")
    assert (tmp_path / "mine").exists() == (choice == "Save them")
    assert not leftovers()


def test_a_file_that_fails_to_open_discards_nothing(study, session, messages, tmp_path):
    study.click(study.dock.open, tmp_path / "in" / "a.tif")
    study.answer("Discard them")
    assert "a.tif" in messages[0]
    assert len(session.state.examples) == 4


def test_work_swapped_out_without_a_question_is_kept(study, session):
    session.open(Project())
    assert [each.examples for each in leftovers()] == [4]


def test_another_windows_save_is_not_silently_overwritten(study, session, tmp_path):
    study.click(study.dock.save, path := tmp_path / "p")
    other = Project.open(path)
    other.add_label("theirs")
    other.save()
    with session.edit() as project:
        project.add_example("b.tif", BRICK, point=(5, 5))

    study.click(study.dock.save)
    assert "theirs" in Project.open(path).labels
    study.answer("Overwrite it")
    assert len(Project.open(path).examples) == 5


def test_a_crash_with_no_dock_open_is_offered_back(qapp):
    subprocess.run([sys.executable, "-c", CRASH], check=True, timeout=120)
    workspace = workspace_for(ViewerModel())
    session = workspace.session
    session.jobs.wait()
    workspace.project_file.question.answers["Later"].click()
    assert len(leftovers()) == 1

    workspace.project_file.offer_recovery()
    workspace.project_file.question.answers["Recover it"].click()
    session.jobs.wait()

    [example] = session.state.examples
    np.testing.assert_array_equal(example.pixels.mask, np.eye(64))
    assert session.project.unsaved_work


@pytest.mark.filterwarnings("ignore::napari_texture_annotate.project.saving.ImageWarning")
def test_one_folder_relinks_all(study, workspace, messages, tmp_path):
    study.click(study.dock.save, path := tmp_path / "projects" / "p")
    (tmp_path / "in").rename(tmp_path / "moved")
    study.click(study.dock.open, path)
    assert any("Missing: a.tif and 1 other image." in each for each in messages)

    study.click(study.dock.relink, tmp_path / "moved")

    assert not workspace.session.project.missing
    assert workspace.results.labels.layer.data[30, 40] == 7
